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
SURE_TURN = 1.35  # radians within that reach that are a corner in any case
BLUNT_TURN = 0.2  # radians between two lines that make a corner too
HEADING_TOLERANCE = 0.13  # radians from a ramp
CURVED_TURN = 0.35  # radians; or less, on an arc so long that it bulges by a pixel
SHORTEST = 4  # points


def cut_segments(edges: Edges) -> Segments:
    cuts = _cut_chains(edges.points, edges.normals, edges.branches, edges.starts, edges.closed)
    return Segments(
        cuts[:, 0].copy(), cuts[:-1, 1].astype(np.uint8), cuts[:-1, 2:4].astype(np.uint8), cuts[:-1, 4].copy()
    )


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
def _knot(heading: Array, length: Array, first: int, last: int) -> int:
    """Where the heading is furthest from the ramp between two slots; `last` if it keeps to that ramp."""
    slope = (heading[last] - heading[first]) / max(length[last] - length[first], 1e-6)
    worst, knot = 3 * HEADING_TOLERANCE, last
    for slot in range(first + SHORTEST, last - SHORTEST + 1):
        ramp = heading[first] + slope * (length[slot] - length[first])
        off = abs(heading[slot - 1] + heading[slot] + heading[slot + 1] - 3 * ramp)
        if off > worst:
            worst, knot = off, slot
    return knot


@kernel
def _ramp_end(heading: Array, length: Array, first: int, last: int) -> int:
    """Douglas and Peucker's splitting, of the leftmost part only."""
    knot = _knot(heading, length, first, last)
    while knot < last:
        last, knot = knot, _knot(heading, length, first, knot)
    return last


@kernel
def _shape(heading: Array, length: Array, first: int, last: int) -> tuple[int, float]:
    """The kind of a ramp, from the means of its halves, which a badly placed end hardly changes; and its heading."""
    if last - first < SHORTEST:
        return STRAIGHT, math.nan
    half, early, late = (last - first + 1) // 2, 0.0, 0.0
    for step in range(half):
        early, late = early + heading[first + step] / half, late + heading[last - step] / half
    turn = min(2 * abs(late - early), abs(heading[last] - heading[first]))
    if turn < CURVED_TURN and (turn < CURVED_TURN / 2 or turn * (length[last] - length[first]) < 8):
        return STRAIGHT, (early + late) / 2 if half >= SHORTEST else math.nan
    return CONVEX if late > early else CONCAVE, math.nan


@kernel
def _smooth_join(before: int, after: int) -> int:
    if before == after:
        return END
    return TRANSITION if before == STRAIGHT or after == STRAIGHT else INFLECTION


@kernel
def _next_sharp_cut(heading: Array, branches: Array, first: int) -> tuple[int, int]:
    """The next corner or branch point of a chain, and its kind; past the last point if there is none."""
    for i in range(first + SHORTEST - 1, len(branches) - SHORTEST + 2):
        if branches[i] or _is_corner(heading, PAD + i):
            return i, BRANCH if branches[i] | branches[i + 1] | branches[i + 2] else CORNER
    return len(branches), BRANCH if branches[-1] else END


@kernel
def _cut_smooth(heading: Array, length: Array, slot: int, last: int, cut: int, cuts: Array, made: int) -> int:
    """Cut between two slots. Adds rows of slot, SegmentKind and PointKind to `cuts`, and returns their new number."""
    stretch, bearing = made, math.nan
    while made == stretch or slot < last:
        knot = _ramp_end(heading, length, slot, last)
        if knot < last:  # place it again, between its own neighbours
            knot = _knot(heading, length, slot, _ramp_end(heading, length, knot, last))
        kind, own_bearing = _shape(heading, length, slot, knot)
        if made > stretch and knot - slot < 2 * SHORTEST and abs(heading[knot] - heading[slot]) < CORNER_TURN:
            slot = knot  # too short to have a shape: a blunt corner, or noise
            continue
        if made > stretch:
            blunt = abs(own_bearing - bearing) > BLUNT_TURN  # NaN, and so False, unless both are long and straight
            cut = CORNER if blunt else _smooth_join(np.int64(cuts[made - 1, 1]), kind)
        if made == stretch or cut != END:
            cuts[made, 0], cuts[made, 1], cuts[made, 2], bearing = slot, kind, cut, math.nan
            made += 1
        slot, bearing = knot, own_bearing if math.isnan(bearing) else bearing
    return made


@kernel
def _cut_chains(points: Array, normals: Array, branches: Array, chain_starts: Array, closed: Array) -> Array:
    """Rows of first point, SegmentKind, PointKind at each end and following segment; one more row starts at the end."""
    cuts, made = np.empty((len(points) + 1, 5), np.int32), np.int64(0)
    heading, length = np.empty(len(points) + 2 * PAD), np.empty(len(points) + 2 * PAD)
    seam = np.int64(PAD)  # not a literal, for which Numba would compile the helpers again
    for chain in range(len(closed)):
        origin, end, head = chain_starts[chain], chain_starts[chain + 1], made
        _unroll(points[origin:end], normals[origin:end], closed[chain], heading, length)
        opening = BRANCH if branches[origin] else END
        if closed[chain] and opening == END:  # a loop was opened at its sharpest turn
            sharp = _is_corner(heading, seam) or _is_corner(heading, seam + 1) or abs(_turn(heading, seam)) > SURE_TURN
            opening = CORNER if sharp else END
        first, cut = int(np.int64(0)), int(np.int64(opening))
        while first < end - origin:
            after, next_cut = _next_sharp_cut(heading, branches[origin:end], first)
            next_cut = opening if closed[chain] and after == end - origin else next_cut
            # Keep clear of the rounding at a sharp cut, but look across the seam of a smooth loop.
            slot = PAD + first + (-REACH if closed[chain] and cut == END else REACH)
            last = PAD + after - 1 + (REACH if closed[chain] and next_cut == END else -REACH)
            stretch, made = made, _cut_smooth(heading, length, slot, last, cut, cuts, made)
            cuts[stretch, 0], first, cut = PAD + first, after, next_cut
        if closed[chain] and cut == END:
            cut = cuts[head, 2] = _smooth_join(np.int64(cuts[made - 1, 1]), np.int64(cuts[head, 1]))
        for segment in range(head, made):
            cuts[segment, 0] += origin - PAD
            cuts[segment, 3], cuts[segment, 4] = cuts[segment + 1, 2], segment + 1
        cuts[made - 1, 3], cuts[made - 1, 4] = cut, head if closed[chain] else -1
    cuts[made, 0] = len(points)
    return cuts[: made + 1]
