"""The rotation search: one matched point fixes a pose up to a turn about the normal, and its neighbours vote on that.

Around an oriented point, a neighbour falls in a cell of (alpha, beta, tilt of its normal) and at one of 32 azimuths.
A model point keeps a 32-bit mask of azimuths for each cell, so that one neighbour votes on all turns at once.
"""

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import in_slices, kernel, lean_kernel
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.surface.points import COLUMNS, MOST_NEIGHBOURS, Buckets, bucketed, gather, tangents

REACH = 8  # in sample spacings
_TURNS = 32
_ABOVE = 5  # bins of beta above the tangent plane; the other 8 lie below it
_BETAS = _ABOVE + REACH
_TILTS = 5  # upright, outwards, inwards, and the two ways round
_CELLS = REACH * _BETAS * _TILTS
_MOST_VOTERS = 160  # votes are counted in bytes, so at most 255
_POSES = 2  # that a scene point proposes
_UPRIGHT = np.cos(np.radians(30))
_HIDDEN = -0.35  # cosine to a normal that is seldom seen from the same side


class Anchors(NamedTuple):
    """The model points that a scene point can be matched to, of all the objects that share a sample spacing."""

    points: Array
    objects: Array
    masks: Array  # (points, cells) uint32


def new_voters(count: int) -> Array:
    """For each scene point a row: the count of its voters, then for each `cell * 32 + azimuth`."""
    return np.empty((count, 1 + _MOST_VOTERS), np.uint16)


def search_turns(
    centres: Array, voters: Array, candidates: Array, anchors: Anchors, frame_from_camera: Pose
) -> Hypotheses:
    """Each scene point's best poses, of different objects.

    A row of `candidates` lists the anchors that the point may be, padded with -1.
    """
    objects, votes = np.full((len(centres), _POSES), -1), np.zeros((len(centres), _POSES), np.int64)
    poses = np.zeros((len(centres), _POSES, 4, 4))
    in_slices(
        lambda part: _search(
            centres[part], voters[part], candidates[part], anchors, objects[part], votes[part], poses[part]
        ),
        len(centres),
        64,
    )
    found = objects >= 0
    return Hypotheses(objects[found], frame_from_camera @ poses[found])


def turn_masks(anchors: Array, surface: Array, spacing: float) -> Array:
    """The masks of model points, from points of the surface that lie closer together than `spacing`."""
    masks, buckets = np.zeros((len(anchors), _CELLS), np.uint32), bucketed(surface, REACH * spacing)
    in_slices(lambda part: _fill_masks(anchors[part], buckets, spacing, masks[part]), len(anchors))
    return masks


@kernel
def _azimuth(x: float, y: float) -> float:
    """In turns' steps, from 0 to 32; a polynomial good to a fiftieth of a step."""
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + 1e-12)
    octant = ratio * (5.39 - 1.39 * ratio)
    quarter = octant if abs(x) >= abs(y) else 8 - octant
    half = quarter if x >= 0 else 16 - quarter
    return half if y >= 0 else 32 - half


@lean_kernel
def list_voters(near: Array, count: int, voters: Array) -> None:
    """Fill one row of `new_voters` from neighbours gathered in units of the sample spacing."""
    listed, due, share = 0, 0.0, min(1.0, _MOST_VOTERS / (0.8 * count + 1))
    for k in range(count):
        x, y, beta, upright = near[0, k], near[1, k], near[2, k], near[5, k]
        # Neighbours on the tangent plane suit every turn of most candidates, so half of them are enough.
        due += share * (0.5 if upright > 0.95 and abs(beta) < 0.7 else 1.0)
        if due < 1:
            continue
        due -= 1
        alpha = np.sqrt(x * x + y * y)
        if not (1 < alpha < REACH and -REACH < beta < _ABOVE and upright > _HIDDEN and listed < _MOST_VOTERS):
            continue
        outwards, round_ = x * near[3, k] + y * near[4, k], x * near[4, k] - y * near[3, k]
        tilt = (1 if outwards > 0 else 2) if abs(outwards) > abs(round_) else (3 if round_ > 0 else 4)
        cell = (int(beta + REACH) * REACH + int(alpha)) * _TILTS + (0 if upright > _UPRIGHT else tilt)
        listed += 1
        voters[listed] = cell * _TURNS + int(_azimuth(x, y)) % _TURNS
    voters[0] = listed


@kernel
def _fill_masks(anchors: Array, buckets: Buckets, spacing: float, masks: Array) -> None:
    """Each neighbour also marks the bins that a sensor's error in position and normal could move it to."""
    near = np.empty((COLUMNS, MOST_NEIGHBOURS), np.float32)
    for a in range(len(anchors)):
        for k in range(gather(buckets, anchors[a], (REACH + 0.5) * spacing, spacing, near)):
            x, y, beta, upright = near[0, k], near[1, k], near[2, k], near[5, k]
            alpha = np.sqrt(x * x + y * y)
            if alpha < 0.7 or upright < _HIDDEN - 0.15:
                continue
            azimuth, spread, bits = _azimuth(x, y) + _TURNS, 0.25 + 1.5 / alpha, 0
            for turn in range(int(azimuth - spread), int(azimuth + spread) + 1):
                bits |= 1 << turn % _TURNS
            outwards, round_ = (x * near[3, k] + y * near[4, k]) / alpha, (x * near[4, k] - y * near[3, k]) / alpha
            slack = 0.15 + 0.04 * alpha
            for tilt, (towards, across) in enumerate(
                ((alpha, alpha), (outwards, round_), (-outwards, round_), (round_, outwards), (-round_, outwards))
            ):
                if upright < _UPRIGHT - 0.1 if tilt == 0 else upright > _UPRIGHT + 0.08 or towards < abs(across) - 0.25:
                    continue
                for row in range(max(0, int(beta + REACH - slack)), min(_BETAS, int(beta + REACH + slack) + 1)):
                    for column in range(int(alpha - 0.2), min(REACH, int(alpha + 0.2) + 1)):
                        masks[a, (row * REACH + column) * _TILTS + tilt] |= bits


@lean_kernel
def _count_votes(turned: Array, count: int, lanes: Array) -> None:
    """How many of the masks have each bit set. Byte b of lane k counts bit 8b + k."""
    for lane in range(8):
        total, shift = np.uint32(0), np.uint32(lane)
        for k in range(count):
            total = np.uint32(total + (np.uint32(turned[k] >> shift) & np.uint32(0x01010101)))
        lanes[lane] = total


@kernel
def _search(
    centres: Array, voters: Array, candidates: Array, anchors: Anchors, objects: Array, votes: Array, poses: Array
) -> None:
    turned, lanes = np.zeros(_MOST_VOTERS + 32, np.uint32), np.empty(8, np.uint32)
    keep = objects.shape[1]
    matched, turns = np.empty(keep, np.int64), np.empty(keep)
    for c in range(len(centres)):
        count, row = np.int64(voters[c, 0]), voters[c, 1:]
        padded = (count + 31) // 32 * 32
        turned[count:padded] = 0
        for anchor in candidates[c]:
            if anchor < 0:
                continue
            masks, hits = anchors.masks[anchor], 0
            for k in range(count):
                mask, azimuth = np.uint64(masks[row[k] >> np.uint16(5)]), np.uint64(row[k] & np.uint16(31))
                turned[k] = (mask | mask << np.uint64(32)) >> azimuth
                hits += mask != 0
            slot = int(np.argmin(votes[c]))
            for other in range(keep):
                if objects[c, other] == anchors.objects[anchor]:
                    slot = other
            if hits <= votes[c, slot]:
                continue
            _count_votes(turned, padded, lanes)
            best, most = 0, 0
            for turn in range(_TURNS):
                if _votes_for(lanes, turn) > most:
                    best, most = turn, _votes_for(lanes, turn)
            if most > max(votes[c, slot], 5):
                before, after = _votes_for(lanes, (best - 1) % _TURNS), _votes_for(lanes, (best + 1) % _TURNS)
                turns[slot] = best + 0.5 * (after - before) / max(2 * most - before - after, 1)
                objects[c, slot], votes[c, slot], matched[slot] = anchors.objects[anchor], most, anchor
        for slot in range(keep):
            if objects[c, slot] >= 0:
                _align(centres[c], anchors.points[matched[slot]], turns[slot] * 2 * np.pi / _TURNS, poses[c, slot])


@lean_kernel
def _votes_for(lanes: Array, turn: int) -> int:
    return int(np.int64(lanes[turn & 7])) >> (turn & 24) & 255


@lean_kernel
def _align(centre: Array, anchor: Array, turn: float, camera_from_model: Pose) -> None:
    """The pose that lays the anchor on the scene point, where model azimuths are the scene's plus `turn`."""
    scene, model = tangents(centre[3], centre[4], centre[5]), tangents(anchor[3], anchor[4], anchor[5])
    cosine, sine = np.cos(turn), np.sin(turn)
    for i in range(3):
        camera_from_model[i, 3] = centre[i]
        for j in range(3):
            x, y = cosine * model[j] + sine * model[3 + j], cosine * model[3 + j] - sine * model[j]
            camera_from_model[i, j] = scene[i] * x + scene[3 + i] * y + centre[3 + i] * anchor[3 + j]
            camera_from_model[i, 3] -= camera_from_model[i, j] * anchor[j]
    camera_from_model[3, 3] = 1
