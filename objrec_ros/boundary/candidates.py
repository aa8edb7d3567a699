"""For each edge point of the first image, the edge points of the others that could be the same, and how alike.

Depth is carried as the disparity that the longest baseline would show, so that tolerances are in pixels. The kernels
store every trial and count only the good ones, because a branch on each would be mispredicted half the time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.crossings import Crossings, stretch
from objrec_ros.boundary.profiles import MOST_TURN, likeness, turn_between
from objrec_ros.boundary.rig import StereoPair, apply, rectify
from objrec_ros.boundary.types import Edges
from objrec_ros.compiled import kernel

LEAST_CROSSING = 0.35  # sine of the least angle between an edge and an epipolar line that fixes a depth
LEAST_LIKENESS = 0.1
FAINT = 4.0  # contrast at which a point loses half its likeness unless confirmed: faint edges are all alike
UNCONFIRMED = -0.15  # added to the likeness where the remaining camera could see the point but has no such edge
FAR_BEHIND = 1.0  # likeness below a point's best at which a candidate is dropped
MOST_CANDIDATES = 24  # of a point; more come from a repeating pattern
OFF_EDGE = 4.5  # likeness lost for each squared pixel by which the three views fail to meet
SETTLED = 1.0  # likeness, summed over two other cameras, that ends the search for a point

CANDIDATE = np.dtype(
    [
        ("point", "i4"),
        ("partners", "i4", 2),  # in the right and the third image, or -1
        ("disparity", "f4"),
        ("weight", "f4"),  # 1 / variance of the disparity, for one pixel of error across the edge
        ("similarity", "f4"),
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class Partner:
    """Another camera and what it saw."""

    pair: StereoPair
    edges: Edges
    profiles: Array
    crossings: Crossings
    share: float  # of the longest baseline


def find_candidates(
    points: Array, normals: Array, profiles: Array, partners: Sequence[Partner], least: float, most: float
) -> tuple[Array, Array]:
    """Candidates with disparities from `least` to `most`, in the order of their points, and where each point's start.

    The camera whose epipolar lines cross the edge more squarely proposes, or else the nearer, and the other one
    confirms. A point that this leaves in doubt is tried the other way round.
    """
    placed = [rectify(partner.pair.rectified_from_first, points, normals) for partner in partners]
    nearer = int(partners[-1].share < partners[0].share)
    wanted = np.abs(placed[nearer][:, 2]) + 0.05 >= np.abs(placed[len(partners) - 1 - nearer][:, 2])
    turns = [(nearer, wanted), (1 - nearer, np.ones(len(points), bool)), (nearer, ~wanted)]
    doubtful, lists = np.ones(len(points), bool), []
    for camera, allowed in turns if len(partners) == 2 else turns[:1]:
        proposer = partners[camera]
        found = _propose(
            placed[camera], allowed & doubtful, profiles, proposer.profiles, *proposer.crossings,
            camera, proposer.share, least, most,
        )  # fmt: skip
        if len(partners) == 2:
            other = partners[1 - camera]
            epipole = other.pair.epipole * (other.share / other.pair.disparity_at_1m)
            _confirm(
                found, points, profiles, other.profiles, other.edges.points, other.edges.normals, other.edges.index,
                1 - camera, other.pair.other_from_first, epipole, doubtful,
            )  # fmt: skip
        lists.append(found)
    return _by_point(*lists, *[lists[0][:0]] * (3 - len(lists)), len(points))


@kernel
def _propose(
    placed: Array, wanted: Array, own: Array, others: Array, crossings: Array, starts: Array,
    camera: int, share: float, least: float, most: float,
) -> Array:  # fmt: skip
    runs, columns = np.empty((len(placed), 3), np.int32), np.empty(len(placed), np.float32)
    searches = room = 0
    for i in range(len(placed)):
        v, across, rate = placed[i, 1], placed[i, 2], share * placed[i, 4]
        if wanted[i] and abs(across) > LEAST_CROSSING and 0 <= v < len(starts) - 1:
            row = int(v + 0.5)
            u = columns[i] = placed[i, 0] - (row - v) * placed[i, 3] / across
            first, end = stretch(starts, row, across > 0, u - most * rate, u - least * rate)
            runs[searches, 0], runs[searches, 1], runs[searches, 2] = i, first, end
            searches, room = searches + 1, room + end - first
    trials, count = np.empty((room + 1, 2), np.uint32), 0
    for search in range(searches):
        point = np.uint32(runs[search, 0])
        for slot in range(runs[search, 1], runs[search, 2]):
            trials[np.uint32(count), 0], trials[np.uint32(count), 1] = point, slot
            count += turn_between(own[point, 0], others[np.uint32(crossings[np.uint32(slot)].point), 0]) <= MOST_TURN
    found, kept = np.empty(count + 1, CANDIDATE), 0
    for trial in range(count):
        i, crossing, new = trials[trial, 0], crossings[trials[trial, 1]], found[np.uint32(kept)]
        rate = share * placed[i, 4]
        disparity, alike = (columns[i] - crossing.column) / rate, likeness(own, i, others, crossing.point)
        new.point, new.disparity, new.weight, new.similarity = i, disparity, (placed[i, 2] * rate) ** 2, alike
        new.partners[camera & 1], new.partners[~camera & 1] = crossing.point, -1
        kept += (alike > LEAST_LIKENESS) & (least <= disparity) & (disparity <= most)
    return found[:kept]


@kernel
def _confirm(
    found: Array, own_points: Array, own: Array, others: Array, points: Array, normals: Array, index: Array,
    camera: int, other_from_first: Array, epipole: Array, doubtful: Array,
) -> None:  # fmt: skip
    """Look for each candidate where the remaining camera should see it; an edge there sharpens the disparity."""
    (height, width), cells, (ex, ey, ez) = index.shape, index.reshape(-1), epipole
    seen, places, count = np.empty((len(found) + 1, 2), np.int32), np.empty((len(found) + 1, 3), np.float32), 0
    for slot in range(len(found)):
        i, disparity = np.uint32(found[slot].point), found[slot].disparity
        found[slot].similarity -= FAINT / (own[i, 1] + FAINT)
        u, v, w = apply(other_from_first, own_points[i, 0], own_points[i, 1], 1.0)
        w = 1 / (w + disparity * ez)
        u, v = (u + disparity * ex) * w, (v + disparity * ey) * w
        if w > 0 and 3 < u < width - 4 and 3 < v < height - 4:
            cell = int(v + 0.5) * width + int(u + 0.5)
            j = cells[np.uint32(cell)]
            beside = max(cells[np.uint32(cell - 1)], cells[np.uint32(cell + 1)])
            above = max(cells[np.uint32(cell - width)], cells[np.uint32(cell + width)])
            j = max(j, max(beside, above) | ~(j >> 31))  # a neighbour only if the pixel itself has none
            found[slot].similarity += UNCONFIRMED
            new = np.uint32(count)
            seen[new, 0], seen[new, 1], places[new, 0], places[new, 1], places[new, 2] = slot, j, u, v, w
            count += j >= 0
    for trial in range(count):
        candidate, j = found[np.uint32(seen[trial, 0])], np.uint32(seen[trial, 1])
        u, v, w, nx, ny = places[trial, 0], places[trial, 1], places[trial, 2], normals[j, 0], normals[j, 1]
        off = nx * (points[j, 0] - u) + ny * (points[j, 1] - v)
        rate = (nx * (ex - u * ez) + ny * (ey - v * ez)) * w  # pixels across the edge for one of disparity
        weight = candidate.weight + rate * rate
        alike = likeness(own, candidate.point, others, j) - OFF_EDGE * off * off * candidate.weight / weight
        if alike > UNCONFIRMED:
            candidate.partners[camera & 1], candidate.weight = j, weight
            candidate.disparity += off * rate / weight
            candidate.similarity += alike - UNCONFIRMED + FAINT / (own[np.uint32(candidate.point), 1] + FAINT)
            doubtful[np.uint32(candidate.point)] &= candidate.similarity < SETTLED


@kernel
def _by_point(first: Array, second: Array, third: Array, points: int) -> tuple[Array, Array]:
    """A counting sort, which drops the candidates far behind their point's best, and all of a hopeless point."""
    starts, least = np.zeros(points + 1, np.int32), np.zeros(points, np.float32)
    for found in (first, second, third):
        for slot in range(len(found)):
            i = np.uint32(found[slot].point)
            least[i] = max(least[i], found[slot].similarity - FAR_BEHIND)
    for found in (first, second, third):
        for slot in range(len(found)):
            i = np.uint32(found[slot].point)
            starts[i] += found[slot].similarity > least[i]
    total = 0
    for point in range(points):
        if starts[point] > MOST_CANDIDATES:
            starts[point], least[point] = 0, np.inf
        starts[point] = total = total + starts[point]
    merged, starts[points] = np.empty(total, CANDIDATE), total
    for found in (first, second, third):
        for slot in range(len(found)):
            i = np.uint32(found[slot].point)
            if found[slot].similarity > least[i]:
                starts[i] -= 1
                merged[np.uint32(starts[i])] = found[slot]
    return merged, starts
