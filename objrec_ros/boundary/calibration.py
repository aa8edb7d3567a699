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

BENDS = 192  # stretches of the first image's edges, of which the better half offers a bend
ARM = 5  # points to each side of a bend
BAND = 10  # rows searched to each side of the epipolar line
FEWEST = 8  # matched bends that say anything
BEND_NOISE = 0.3  # pixels
MOST_COST = 130.0
RIVAL = 0.7  # a match must cost less than this share of the next best
ADVICE = "Calibrate the cameras again, and check that their images are taken at the same instant."


@dataclass(frozen=True, eq=False)
class Check:
    partners: list[Partner]  # with the constant part of the error, and the difference in exposure, taken out
    error: float  # pixels; NaN when too few bends were matched
    warning: str


def check_calibration(
    first: Edges, profiles: Array, partners: Sequence[Partner], least: float, most: float, tolerance: float
) -> Check:
    bends, scores = _sharpest_bends(first.normals, first.strengths, first.starts)
    bends = bends[np.argsort(-scores)[: (np.count_nonzero(scores) + 1) // 2]]
    around = (bends[:, None] + np.arange(-ARM, ARM + 1)).ravel()
    points, normals, profiles = first.points[around], first.normals[around], profiles[around]
    matches = [_match(points, normals, profiles, partner, least, most) for partner in partners]
    errors, corrected, warning = {}, [], ""
    for name, partner, (disparities, rows, gains, _) in zip(NAMES[1:], partners, matches, strict=False):
        found = np.isfinite(rows)
        if found.sum() >= FEWEST:
            errors[f"The left and {name} images are off their epipolar lines"] = _median(abs(rows[found]))
            # Only a third camera shows an error along the epipolar lines, by giving other depths than the right one.
            apart = (matches[0][0] - disparities)[found & np.isfinite(matches[0][0])] * partner.share
            along = _consensus(apart) if name == "third" and len(apart) >= FEWEST else 0.0
            errors["The right and third cameras disagree about disparities"] = abs(along)
            pair = partner.pair.shifted(along, _consensus(rows[found]))
            partner = replace(partner, pair=pair, profiles=exposed(partner.profiles, _median(gains[found])))
        elif len(bends) >= BENDS // 4:
            warning = (
                f"Few corners of the left image were found in the {name} one. Check that the cameras are not "
                "swapped, that they are calibrated, and that the scene lies between stereo.near and stereo.far."
            )
        corrected.append(partner)
    text, error = max(errors.items(), key=lambda item: item[1], default=("", math.nan))
    return Check(corrected, error, f"{text} by over {tolerance:g} px. {ADVICE}" if error > tolerance else warning)


def _median(values: Array) -> float:
    return float(np.sort(values)[len(values) // 2])


def _consensus(values: Array) -> float:
    """The mean of the values within half a pixel of the median, or 0 if chance explains it."""
    agreeing = values[abs(values - _median(values)) < 0.5]
    mean = float(agreeing.mean())
    return mean if abs(mean) * math.sqrt(len(agreeing)) > 3 * BEND_NOISE else 0.0


def _match(points: Array, normals: Array, profiles: Array, partner: Partner, least: float, most: float) -> Array:
    """For each bend: disparity, rows off the epipolar line and gain, or NaN."""
    pair, edges = partner.pair, partner.edges
    placed = rectify(pair.rectified_from_first, points, normals).reshape(-1, 2 * ARM + 1, 5)
    twins, gains = _search(
        placed, profiles.reshape(-1, 2 * ARM + 1, 8), partner.profiles, *partner.crossings,
        least * partner.share, most * partner.share,
    )  # fmt: skip
    matches, found = np.full((4, len(twins)), np.nan), twins >= 0
    around = (twins[found, None] + np.arange(-ARM, ARM + 1)).ravel()
    seen = rectify(pair.rectified_from_other, edges.points[around], edges.normals[around]).reshape(-1, 2 * ARM + 1, 5)
    columns, rows = _align(placed[found], seen)
    matches[:3, found] = -columns / (partner.share * placed[found, ARM, 4]), rows, gains[found]
    return matches


@kernel
def _sharpest_bends(normals: Array, strengths: Array, starts: Array) -> tuple[Array, Array]:
    """The best bend of each stretch of points: strong, with arms at right angles."""
    span = max(len(normals) // BENDS + 1, 3 * ARM)
    bends, scores = np.empty(BENDS, np.int32), np.zeros(BENDS)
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
) -> tuple[Array, Array]:
    """The other image's point at the middle of the same bend, or -1, and how much brighter the first image is."""
    twins, gains = np.empty(len(placed), np.int32), np.empty(len(placed))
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
                    twin, lowest, gains[bend] = start + ARM, cost, here / there
        twins[bend] = twin if lowest < RIVAL * rival else -1
    return twins, gains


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
