"""For each edge point of the first image, the edge points of the others that could be the same, and how alike.

Depth is carried as the disparity that the longest baseline would show, so that tolerances are in pixels.
"""

import math
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.rig import StereoPair
from objrec_ros.boundary.types import Edges
from objrec_ros.compiled import kernel

CELL = 16  # columns that share a list of crossings
LEAST_CROSSING = 0.35  # sine of the least angle between an edge and an epipolar line that fixes a depth
MOST_CANDIDATES = 8
MOST_TURN = 22  # between matched edges, in 256ths of a circle
NEAR, MIDDLE, FAR = 1.5, 3.5, 6.0  # pixels to each side of an edge at which its grey levels are read
BIAS = 0.35
UNSEEN = 0.15

CANDIDATE = np.dtype(
    [("disparity", "f4"), ("weight", "f4"), ("similarity", "f4"), ("partners", "i4", 2)], align=True
)
CROSSING = np.dtype([("column", "f4"), ("point", "i4")], align=True)


class Other(NamedTuple):
    """Another camera, as the search needs it."""

    points: Array
    normals: Array
    index: Array
    profiles: Array
    crossings: Array  # of its chains with whole rectified rows
    cell_starts: Array  # into `crossings`, by row, direction of travel and cell
    cells: int  # in a row
    rectified_from_first: Array
    line_from_first: Array  # takes lines where `rectified_from_first` takes points
    other_from_first: Array
    epipole: Array  # for each pixel of disparity
    share: float  # of the longest baseline


def describe(edges: Edges, roll: float, greys: Array) -> Array:
    """Eight bytes a point: direction, contrast, and three grey levels a side. `greys` undoes the exposure."""
    profiles = np.empty((len(edges.points), 8), np.uint8)
    turn = round(roll * 128 / math.pi)
    _describe(edges.points, edges.normals, edges.strengths, edges.smoothed, greys, turn, profiles)
    return profiles


def prepare(edges: Edges, pair: StereoPair, greys: Array, disparity_at_1m: float) -> Other:
    cells = pair.size[0] // CELL + 1
    return Other(
        edges.points,
        edges.normals,
        edges.index,
        describe(edges, pair.roll, greys),
        *_crossings(edges.points, edges.starts, pair.rectified_from_other, cells, pair.size[1]),
        cells,
        pair.rectified_from_first,
        np.ascontiguousarray(np.linalg.inv(pair.rectified_from_first).T),
        pair.other_from_first,
        pair.epipole / disparity_at_1m,
        pair.disparity_at_1m / disparity_at_1m,
    )


@kernel
def _apply(matrix: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@kernel
def _grey(image: Array, x: float, y: float) -> int:
    x, y = min(max(x, 0.0), image.shape[1] - 1.001), min(max(y, 0.0), image.shape[0] - 1.001)
    column, row, one = np.uint64(np.int32(x)), np.uint64(np.int32(y)), np.uint64(1)
    right, down = x - np.int32(x), y - np.int32(y)
    upper = image[row, column] * (1 - right) + image[row, column + one] * right
    lower = image[row + one, column] * (1 - right) + image[row + one, column + one] * right
    return np.uint8(upper + (lower - upper) * down + 0.5)


@kernel
def _describe(
    points: Array, normals: Array, strengths: Array, image: Array, greys: Array, turn: int, profiles: Array
) -> None:
    for i in range(len(points)):
        x, y, nx, ny = points[i, 0], points[i, 1], normals[i, 0], normals[i, 1]
        sine = min(abs(nx), abs(ny))
        angle = sine * (40.1 + 10.2 * sine * sine)  # the arcsine in 256ths of a circle
        angle = 64 - angle if abs(ny) > abs(nx) else angle
        angle = 128 - angle if nx < 0 else angle
        profiles[i, 0] = (int(256.5 + math.copysign(angle, ny)) - turn) & 255
        for place, reach in enumerate((NEAR, MIDDLE, FAR)):
            profiles[i, 2 + place] = greys[_grey(image, x + reach * nx, y + reach * ny)]
            profiles[i, 5 + place] = greys[_grey(image, x - reach * nx, y - reach * ny)]
        profiles[i, 1] = max(np.int64(profiles[i, 2]) - np.int64(profiles[i, 5]), 0)


@kernel
def _crossings(points: Array, starts: Array, rectified: Array, cells: int, rows: int) -> tuple[Array, Array]:
    found, keys = np.empty(2 * len(points), CROSSING), np.empty(2 * len(points), np.int32)
    cell_starts, count = np.zeros(2 * rows * cells + 2, np.int32), 0
    for chain in range(len(starts) - 1):
        last_u, last_v = 0.0, 0.0
        for i in range(starts[chain], starts[chain + 1]):
            u, v, w = _apply(rectified, points[i, 0], points[i, 1], 1.0)
            u, v = u / w, v / w
            if i > starts[chain] and w > 0 and 0 <= min(u, last_u) and max(u, last_u) < cells * CELL:
                for row in range(max(math.ceil(min(v, last_v)), 0), min(math.ceil(max(v, last_v)), rows)):
                    along = (row - last_v) / (v - last_v)
                    if count < len(keys):
                        column = last_u + along * (u - last_u)
                        found[count].column, found[count].point = column, i - (along < 0.5)
                        keys[count] = (2 * row + (v < last_v)) * cells + int(column) // CELL
                        cell_starts[keys[count] + 2] += 1
                        count += 1
            last_u, last_v = u, v
    for cell in range(2, len(cell_starts)):
        cell_starts[cell] += cell_starts[cell - 1]
    crossings = np.empty(count, CROSSING)
    for i in range(count):
        crossings[cell_starts[keys[i] + 1]] = found[i]
        cell_starts[keys[i] + 1] += 1
    return crossings, cell_starts


@kernel
def _likeness(own: Array, i: int, others: Array, j: int) -> float:
    """1 - dI / I_max of eq. 3. One side of an outline is background that shifts, so the better side counts most."""
    a, b = np.uint32(i), np.uint32(j)
    turn = abs(np.int64(np.int8(own[a, 0] - others[b, 0])))
    if turn > MOST_TURN:
        return -1.0
    bright = dark = 0
    for place in range(3):
        bright += abs(np.int32(own[a, 2 + place]) - np.int32(others[b, 2 + place]))
        dark += abs(np.int32(own[a, 5 + place]) - np.int32(others[b, 5 + place]))
    most = 24.0 + 0.4 * own[a, 1] + 0.1 * own[a, 2]
    return 1.0 - (min(bright, dark) + 0.3 * min(max(bright, dark), most)) / most - turn * (0.5 / MOST_TURN)


@kernel
def _rectify(other: Other, x: float, y: float, nx: float, ny: float) -> tuple[float, float, float, float, float]:
    """Column, row, rectified depth for each unit of depth, and the unit normal."""
    u, v, w = _apply(other.rectified_from_first, x, y, 1.0)
    across, down, _ = _apply(other.line_from_first, nx, ny, -nx * x - ny * y)
    scale = 1 / math.sqrt(across * across + down * down)
    return u / w, v / w, w, across * scale, down * scale


@kernel
def _confirm(
    other: Other, profiles: Array, i: int, x: float, y: float, disparity: float, weight: float
) -> tuple[int, float, float, float]:
    """The edge point where the remaining camera should see this one: index, likeness, new disparity and weight."""
    u, v, w = _apply(other.other_from_first, x, y, 1.0)
    ex, ey, ez = other.epipole[0], other.epipole[1], other.epipole[2]
    w = 1 / (w + disparity * ez)
    u, v = (u + disparity * ex) * w, (v + disparity * ey) * w
    if not (w > 0 and 3 < u < other.index.shape[1] - 4 and 3 < v < other.index.shape[0] - 4):
        return -1, 0.0, disparity, weight
    column, row = int(u + 0.5), int(v + 0.5)
    best, most, moved, gained = -1, -UNSEEN, 0.0, 0.0
    for dx, dy in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)):
        j = other.index[np.uint32(row + dy), np.uint32(column + dx)]
        if j < 0:
            continue
        likeness = _likeness(profiles, i, other.profiles, np.int64(j))
        if likeness > 0:
            nx, ny = other.normals[j, 0], other.normals[j, 1]
            off = nx * (other.points[j, 0] - u) + ny * (other.points[j, 1] - v)
            rate = (nx * (ex - u * ez) + ny * (ey - v * ez)) * w
            likeness -= off * off * weight / (weight + rate * rate)
            if likeness > most:
                best, most, moved, gained = j, likeness, off * rate, rate * rate
                break
    return best, most, disparity + moved / (weight + gained), weight + gained


@kernel
def find_candidates(
    points: Array, normals: Array, profiles: Array, right: Other, third: Other, cameras: int, least: float, most: float
) -> tuple[Array, Array]:
    """Candidates with disparities from `least` to `most`, and where each point's start."""
    found, starts = np.empty(MOST_CANDIDATES * len(points), CANDIDATE), np.zeros(len(points) + 1, np.int32)
    count = 0
    for i in range(len(points)):
        x, y, nx, ny = points[i, 0], points[i, 1], normals[i, 0], normals[i, 1]
        in_right, in_third = _rectify(right, x, y, nx, ny), _rectify(third, x, y, nx, ny)
        # The camera whose epipolar lines cross the edge more squarely proposes; of two alike, the nearer.
        lead = int(abs(in_third[3]) - abs(in_right[3]) > 0.1 * (third.share - right.share))
        first, settled = count, False
        for attempt in range(cameras - 1):
            camera = lead ^ attempt
            u, v, depth, across, down = in_third if camera else in_right
            proposer, checker = (third, right) if camera else (right, third)
            row = int(v + 0.5)
            if settled or abs(across) < LEAST_CROSSING or depth <= 0 or v < 0:
                continue
            line = (2 * row + (across > 0)) * proposer.cells
            if line >= len(proposer.cell_starts) - 2:
                continue
            u -= (row - v) * down / across
            rate = proposer.share / depth
            low, high = u - most * rate, u - least * rate
            begin = proposer.cell_starts[line + min(max(int(low) // CELL, 0), proposer.cells)]
            end = proposer.cell_starts[line + min(max(int(high) // CELL + 1, 0), proposer.cells)]
            for slot in range(begin, end):
                crossing = proposer.crossings[np.uint32(slot)]
                if not low <= crossing.column <= high:
                    continue
                similarity = _likeness(profiles, i, proposer.profiles, np.int64(crossing.point))
                if similarity <= 0:
                    continue
                disparity, weight, partner = (u - crossing.column) / rate, (across * rate) ** 2, -1
                if cameras == 3:
                    partner, more, disparity, weight = _confirm(checker, profiles, i, x, y, disparity, weight)
                    similarity += more
                    settled |= similarity > 1
                similarity -= BIAS
                place = count
                for earlier in range(first, count):
                    if abs(found[earlier].disparity - disparity) < 1:
                        place = earlier
                if place == first + MOST_CANDIDATES:
                    place = first
                    for earlier in range(first, count):
                        place = earlier if found[earlier].similarity < found[place].similarity else place
                if place == count or similarity > found[place].similarity:
                    new = found[place]
                    new.disparity, new.weight, new.similarity = disparity, weight, similarity
                    new.partners[camera], new.partners[1 - camera] = crossing.point, partner
                    count += place == count
        starts[i + 1] = count
    return found[:count], starts
