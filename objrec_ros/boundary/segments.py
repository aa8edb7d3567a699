"""Chains cut at their feature points into straight, convex and concave segments.

A chain's heading against its length is flat on a line, a ramp on an arc and a step at a corner.
"""

import math

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.types import Edges, PointKind, SegmentKind, Segments
from objrec_ros.compiled import kernel

STRAIGHT, CONVEX, CONCAVE = (int(kind) for kind in SegmentKind)
END, CORNER, INFLECTION, TRANSITION, BRANCH = (int(kind) for kind in PointKind)

REACH = 2  # points to each side over which smoothing spreads a corner
PAD = 3 * REACH  # points that the heading goes on for, beyond each end of a chain
CORNER_TURN = 0.45  # radians within that reach, beyond what the curve to either side explains
HEADING_TOLERANCE = 0.13  # radians from a ramp
CURVED_TURN = 0.35  # radians; or less, on an arc so long that it bulges by a pixel
SHORTEST = 4  # points


def cut_segments(edges: Edges) -> Segments:
    return Segments(*_cut_chains(edges.points, edges.normals, edges.branches, edges.starts, edges.closed))


@kernel
def _unroll(points: Array, normals: Array, closed: bool, heading: Array, length: Array) -> None:
    """Heading and length so far. Point i is at `PAD + i`; the pads wrap round a loop and are flat otherwise."""
    count, turned, travelled, last = len(points), 0.0, 0.0, 0
    for slot in range(count + 2 * PAD):
        i = slot - PAD
        if not 0 <= i < count:
            i = i % count if closed else min(max(i, 0), count - 1)
        if slot > 0:
            sine = normals[last, 0] * normals[i, 1] - normals[last, 1] * normals[i, 0]
            dx, dy = points[i, 0] - points[last, 0], points[i, 1] - points[last, 1]
            turned += sine + sine * sine * sine / 5  # near enough to the arcsine
            travelled += math.sqrt(dx * dx + dy * dy)
        heading[slot], length[slot], last = turned, travelled, i


@kernel
def _turn(heading: Array, slot: int) -> float:
    return heading[np.uint32(slot + REACH)] - heading[np.uint32(slot - REACH)]


@kernel
def _is_corner(heading: Array, slot: int) -> bool:
    turn = _turn(heading, slot)
    if abs(turn) < CORNER_TURN:
        return False
    sign = math.copysign(1.0, turn)
    if sign * _turn(heading, slot - 1) >= sign * turn or sign * _turn(heading, slot + 1) > sign * turn:
        return False
    beside = max(sign * _turn(heading, slot - 2 * REACH), 0.0) + max(sign * _turn(heading, slot + 2 * REACH), 0.0)
    return sign * turn - beside / 2 > CORNER_TURN


@kernel
def _first_knot(heading: Array, length: Array, first: int, last: int) -> int:
    """Where the first ramp of a polygon through the heading ends: Douglas and Peucker's split, leftmost first."""
    while last - first >= 2 * SHORTEST:
        slope = (heading[last] - heading[first]) / max(length[last] - length[first], 1e-6)
        worst, knot = 3 * HEADING_TOLERANCE, -1
        for slot in range(first + SHORTEST, last - SHORTEST + 1):
            ramp = heading[first] + slope * (length[slot] - length[first])
            off = abs(heading[slot - 1] + heading[slot] + heading[slot + 1] - 3 * ramp)
            if off > worst:
                worst, knot = off, slot
        if knot < 0:
            break
        last = knot
    return last


@kernel
def _kind(heading: Array, length: Array, first: int, last: int) -> int:
    if last - first < SHORTEST:
        return STRAIGHT
    turn = heading[last] - heading[first]
    if abs(turn) < CURVED_TURN and (abs(turn) < CURVED_TURN / 2 or abs(turn) * (length[last] - length[first]) < 8):
        return STRAIGHT
    return CONVEX if turn > 0 else CONCAVE


@kernel
def _smooth_join(before: int, after: int) -> int:
    if before == after:
        return END
    return TRANSITION if before == STRAIGHT or after == STRAIGHT else INFLECTION


@kernel
def _cut_chains(
    points: Array, normals: Array, branches: Array, chain_starts: Array, closed: Array
) -> tuple[Array, Array, Array, Array]:
    room = len(points) // 2 + 1
    starts, following = np.empty(room + 1, np.int32), np.empty(room, np.int32)
    kinds, ends = np.empty(room, np.uint8), np.empty((room, 2), np.uint8)
    heading, length = np.empty(len(points) + 2 * PAD), np.empty(len(points) + 2 * PAD)
    made = 0
    for chain in range(len(closed)):
        origin, count, head = chain_starts[chain], chain_starts[chain + 1] - chain_starts[chain], made
        _unroll(points[origin : origin + count], normals[origin : origin + count], closed[chain], heading, length)
        opening = BRANCH if branches[origin] else END
        if closed[chain] and opening == END:
            for slot in range(PAD, PAD + 2):
                opening = CORNER if _is_corner(heading, slot) else opening
            opening = CORNER if _turn(heading, PAD) ** 2 > (3 * CORNER_TURN) ** 2 else opening
        first, cut = 0, opening
        for i in range(SHORTEST - 1, count + 1):
            if i == count:
                next_cut = opening if closed[chain] else BRANCH if branches[origin + count - 1] else END
            elif i - first < SHORTEST - 1 or count - i < SHORTEST - 1:
                continue
            elif branches[origin + i]:
                next_cut = BRANCH
            elif _is_corner(heading, PAD + i):
                next_cut = CORNER
                for near in range(i + 1, i + SHORTEST - 1):
                    next_cut = BRANCH if branches[origin + near] else next_cut
            else:
                continue
            # Between two sharp cuts, and clear of their rounding, the chain is smooth.
            slot, last, stretch = PAD + first + REACH, PAD + i - 1 - REACH, made
            while made == stretch or slot < last:
                knot = _first_knot(heading, length, slot, last)
                kind = _kind(heading, length, slot, knot)
                if made > stretch:
                    cut = _smooth_join(np.int64(kinds[made - 1]), kind)
                    first = slot - PAD
                if made == stretch or cut != END:
                    starts[made], kinds[made], ends[made, 0], following[made] = origin + first, kind, cut, made + 1
                    made += 1
                slot = knot
            first, cut = i, next_cut
        if closed[chain] and cut == END:
            cut = ends[head, 0] = _smooth_join(np.int64(kinds[made - 1]), np.int64(kinds[head]))
        for segment in range(head, made - 1):
            ends[segment, 1] = ends[segment + 1, 0]
        ends[made - 1, 1], following[made - 1] = cut, head if closed[chain] else -1
    starts[made] = len(points)
    return starts[: made + 1], kinds[:made], ends[:made], following[:made]
