"""How well the images obey the calibration, from sharp bends of the edges matched off their epipolar lines too."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.candidates import Partner
from objrec_ros.boundary.crossings import stretch
from objrec_ros.boundary.profiles import exposed, turn_between
from objrec_ros.boundary.rig import NAMES, rectify
from objrec_ros.boundary.types import Edges
from objrec_ros.compiled import kernel

STRETCHES = 192  # of the first image's edge points; each offers one bend, and the better half is used
ARM = 5  # points to each side of a bend
BAND = 10  # rows searched to each side of the epipolar line
FEWEST = 8  # matched bends that say anything
PLENTY = 24  # bends, of which that many must find a match
BEND_NOISE = 0.3  # pixels
MOST_COST, SURE_COST = 130.0, 30.0  # of a match, and of one too good for chance
LOST_BEND, REPEATED = -1, -2  # instead of a twin: none is like the bend, or several are
RIVAL = 0.7  # a match must cost less than this share of the next best

OFF_LINE = "The left and {} images are off their epipolar lines"
OFF_DEPTH = "The right and third cameras disagree about disparities"
CURE = "Calibrate the cameras again, and check that their images are taken at the same instant."
LOST = (
    "Few corners of the left image were found in the {} one. Check that the cameras are not swapped or covered, "
    "that they are calibrated, and that the scene lies between stereo.near and stereo.far."
)


@dataclass(frozen=True, eq=False)
class Check:
    partners: list[Partner]  # with the constant part of the error, and the difference in exposure, taken out
    offsets: Array  # that constant part, in pixels of each image
    error: float  # pixels; NaN when too few bends were matched
    warning: str


def check_calibration(
    first: Edges, profiles: Array, partners: Sequence[Partner], least: float, most: float, tolerance: float
) -> Check:
    bends, scores = _sharpest_bends(first.normals, first.strengths, first.starts)
    offered = np.count_nonzero(scores)
    around = _around(bends[np.argsort(-scores)[: max(offered // 2, min(offered, PLENTY))]])
    errors: dict[str, float] = {}
    corrected, offsets, warning = [], np.zeros((1 + len(partners), 2)), ""
    by_right = np.full(len(around), np.nan)  # disparity of each bend
    for camera, partner in enumerate(partners, 1):
        middles, disparities, rows = _match(first, profiles, around, partner, least, most)
        found = middles >= 0
        if len(rows) < FEWEST:
            greys, wanted = partner.edges.smoothed[::4, ::4], first.smoothed[::4, ::4]
            corrected.append(replace(partner, profiles=exposed(partner.profiles, greys, wanted)))
            if len(around) >= PLENTY and np.sum(middles != LOST_BEND) < FEWEST:
                warning = warning or LOST.format(NAMES[camera])
            continue
        # Only a third camera shows an error along the epipolar lines, by giving other depths than the right one.
        apart = (by_right[found] - disparities) * partner.share
        by_right[found] = disparities
        shift = _consensus(apart[np.isfinite(apart)]), _consensus(rows)
        errors |= {OFF_LINE.format(NAMES[camera]): _median(abs(rows)), OFF_DEPTH: abs(shift[0])}
        alike = exposed(partner.profiles, partner.profiles[_around(middles[found]), 2:], profiles[around[found], 2:])
        if any(shift):
            offsets[camera] = partner.pair.pixel_offset(*shift)
            partner = replace(partner, pair=partner.pair.shifted(*shift))
        corrected.append(replace(partner, profiles=alike))
    text, error = max(errors.items(), key=lambda item: item[1], default=("", math.nan))
    return Check(
        corrected, offsets, error, f"{text} by over {tolerance:g} px. {CURE}" if error > tolerance else warning
    )


def _around(middles: Array) -> Array:
    return middles[:, None] + np.arange(-ARM, ARM + 1)


def _median(values: Array) -> float:
    return float(np.sort(values)[len(values) // 2])


def _consensus(values: Array) -> float:
    """The mean of the values within half a pixel of the median; 0 if they are few, or if chance explains it."""
    agreeing = values[abs(values - _median(values)) < 0.5] if len(values) else values
    if len(agreeing) < max(FEWEST, len(values) / 4):
        return 0.0
    mean = float(agreeing.mean())
    return mean if abs(mean) * math.sqrt(len(agreeing)) > 3 * BEND_NOISE else 0.0


def _match(
    first: Edges, profiles: Array, around: Array, partner: Partner, least: float, most: float
) -> tuple[Array, Array, Array]:
    """The middle point of each bend's twin; and for those that have one, disparity and rows off the epipolar line."""

    def placed(rectified: Array, edges: Edges, points: Array) -> Array:
        flat = rectify(rectified, edges.points.take(points.ravel(), 0), edges.normals.take(points.ravel(), 0))
        return flat.reshape(*points.shape, 5)

    own, share = placed(partner.pair.rectified_from_first, first, around), partner.share
    middles = _search(own, profiles.take(around, 0), partner.profiles, *partner.crossings, least * share, most * share)
    found = middles >= 0
    twins = _around(middles[found])
    columns, rows = _align(own[found], placed(partner.pair.rectified_from_other, partner.edges, twins))
    return middles, -columns / (share * own[found, ARM, 4]), rows


@kernel
def _sharpest_bends(normals: Array, strengths: Array, starts: Array) -> tuple[Array, Array]:
    """The best bend of each stretch of points: strong, with arms at right angles."""
    span = max(len(normals) // STRETCHES + 1, 3 * ARM)
    bends, scores = np.empty(STRETCHES, np.int32), np.zeros(STRETCHES)
    for chain in range(len(starts) - 1):
        for i in range(starts[chain] + ARM, starts[chain + 1] - ARM, 1 + span // 64):
            a, b = np.uint32(i - ARM + 1), np.uint32(i + ARM - 1)
            sine = abs(normals[a, 0] * normals[b, 1] - normals[a, 1] * normals[b, 0])
            score = (sine - 0.5) * min(strengths[a], strengths[b])
            if score > scores[i // span]:
                bends[i // span], scores[i // span] = i, score
    return bends, scores


@kernel
def _search(
    placed: Array, own: Array, others: Array, crossings: Array, starts: Array, least: float, most: float
) -> Array:
    """The other image's point at the middle of the same bend. Grey levels are compared apart from their gain."""
    twins = np.empty(len(placed), np.int32)
    for bend in range(len(placed)):
        anchor = 0  # the point that crosses the rows most squarely
        for k in range(2 * ARM + 1):
            anchor = k if abs(placed[bend, k, 2]) > abs(placed[bend, anchor, 2]) else anchor
        u, v, rate = placed[bend, anchor, 0], int(placed[bend, anchor, 1]), placed[bend, anchor, 4]
        twin, lowest, rival = -1, MOST_COST / RIVAL, MOST_COST / RIVAL
        for row in range(max(v - BAND, 0), min(v + BAND + 1, len(starts))):
            first, end = stretch(starts, row, placed[bend, anchor, 2] > 0, u - most * rate, u - least * rate)
            for slot in range(first, end):
                start = crossings[np.uint32(slot)].point - anchor
                if start < 0 or start + 2 * ARM >= len(others):
                    continue
                cost = 0.0
                for k in (1, ARM - 2, ARM, ARM + 2, 2 * ARM - 1):
                    cost += 2 * turn_between(own[bend, k, 0], others[np.uint32(start + k), 0])
                if cost >= rival:
                    continue
                here = there = 1.0
                for k in (1, ARM, 2 * ARM - 1):
                    for place in range(2, 8):
                        here, there = here + own[bend, k, place], there + others[np.uint32(start + k), place]
                scale = 20 / (15 + own[bend, ARM, 1])
                for k in (1, ARM, 2 * ARM - 1):
                    for place in range(2, 8):
                        cost += scale * abs(own[bend, k, place] - others[np.uint32(start + k), place] * here / there)
                if abs(start + ARM - twin) > ARM:
                    rival = min(rival, max(cost, lowest))
                if cost < lowest:
                    twin, lowest = start + ARM, cost
        twins[bend] = twin if lowest < RIVAL * rival else REPEATED if lowest < SURE_COST else LOST_BEND
    return twins


@kernel
def _align(own: Array, seen: Array) -> tuple[Array, Array]:
    """The shift, in columns and rows, that lays each bend on its twin, by least squares across the edge."""
    columns, rows = np.empty(len(own)), np.empty(len(own))
    for bend in range(len(own)):
        xx = xy = yy = x = y = 0.0
        for k in range(1, 2 * ARM):
            nx, ny = own[bend, k, 2] + seen[bend, k, 2], own[bend, k, 3] + seen[bend, k, 3]
            off = nx * (seen[bend, k, 0] - own[bend, k, 0]) + ny * (seen[bend, k, 1] - own[bend, k, 1])
            xx, xy, yy, x, y = xx + nx * nx, xy + nx * ny, yy + ny * ny, x + nx * off, y + ny * off
        columns[bend], rows[bend] = (yy * x - xy * y) / (xx * yy - xy * xy), (xx * y - xy * x) / (xx * yy - xy * xy)
    return columns, rows
