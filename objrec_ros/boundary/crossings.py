"""Where an image's chains cross the epipolar lines, filed so that a stretch of one line is one run of an array."""

import math
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.rig import StereoPair, apply
from objrec_ros.boundary.types import Edges
from objrec_ros.compiled import kernel

CELL = 16  # rectified columns
CROSSING = np.dtype([("column", "f4"), ("point", "i4")], align=True)


class Crossings(NamedTuple):
    found: Array
    starts: Array  # (rows, 2, cells + 1): by rectified row, whether the brighter side is on the right, and cell


def find_crossings(edges: Edges, pair: StereoPair) -> Crossings:
    starts = np.zeros((pair.size[1], 2, pair.size[0] // CELL + 2), np.int32)
    return Crossings(_file(edges.points, edges.starts, pair.rectified_from_other, starts), starts)


@kernel
def stretch(starts: Array, row: int, rightwards: bool, low: float, high: float) -> tuple[int, int]:
    """The run that holds a row's crossings between two columns, and a few beyond. The row must exist."""
    line, side, last = np.uint32(row), np.uint32(rightwards), starts.shape[2] - 1
    first, end = min(max(int(low) // CELL, 0), last), min(max(int(high) // CELL + 1, 0), last)
    return starts[line, side, np.uint32(first)], starts[line, side, np.uint32(end)]


@kernel
def _file(points: Array, chain_starts: Array, rectified: Array, starts: Array) -> Array:
    """A counting sort of the crossings, which leaves `starts` filled in."""
    rows, _, cells = starts.shape
    unsorted, keys = np.empty(3 * len(points), CROSSING), np.empty(3 * len(points), np.uint32)
    counts, count = starts.reshape(-1), 0
    for chain in range(len(chain_starts) - 1):
        last_u, last_v = -1.0, 0.0
        for i in range(chain_starts[chain], chain_starts[chain + 1]):
            u, v, w = apply(rectified, points[np.uint32(i), 0], points[np.uint32(i), 1], 1.0)
            u, v = u / w, v / w
            if w > 0 and min(u, last_u) >= 0 and max(u, last_u) < (cells - 1) * CELL:
                first = max(math.ceil(min(v, last_v)), 0)
                for row in range(first, min(math.ceil(max(v, last_v)), rows, first + 3)):
                    along, slot = (row - last_v) / (v - last_v), np.uint32(count)
                    column = last_u + along * (u - last_u)
                    unsorted[slot].column, unsorted[slot].point = column, i - (along < 0.5)
                    keys[slot] = (2 * row + (v < last_v)) * cells + int(column) // CELL
                    counts[keys[slot]] += 1
                    count += 1
            last_u, last_v = u, v
    total = 0
    for cell in range(len(counts)):
        total += counts[cell]
        counts[cell] = total
    found = np.empty(count, CROSSING)
    for i in range(count):
        counts[keys[i]] -= 1
        slot = np.uint32(counts[keys[i]])
        found[slot].column, found[slot].point = unsorted[i].column, unsorted[i].point
    return found
