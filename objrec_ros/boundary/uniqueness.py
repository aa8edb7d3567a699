"""One-to-one matches: each point takes its best path, if that is clearly best and its partners agree."""

from collections.abc import Sequence

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import in_parallel, kernel

CELL = 22  # pixels; a point votes in the four nearest cells
BINS = 64  # of disparity, two pixels wide; they wrap round
SAME = 2.0  # pixels of disparity within which two matches are one
LEAST_PATH = 4.0  # similarity
RIVAL = 0.7  # the next best path must have less than this share of the best's similarity
DOUBT = 0.85  # the same share for a vote
ALONE, AGREED = 0.15, 14.0  # factors on a path's similarity where no neighbour, or every one, is at its depth
CONTESTED = 2.0  # the factor for a path that wants the same partner, whatever its own neighbours say
FEW_VOTES = 30.0


def one_to_one(
    blocks: Sequence[tuple[int, Array, Array]], points: Array, shape: tuple[int, ...], counts: Sequence[int]
) -> tuple[Array, Array]:
    """Disparity and weight of each point, the weight 0 without a match.

    A block is its first point, its candidates and their starts. `counts` are the other images' numbers of points.
    """
    contests = np.zeros((2, max(counts) + 1, 3), np.float32)
    for _, candidates, _ in blocks:
        _contest(candidates, contests)
    votes = np.zeros((shape[0] // CELL + 2, shape[1] // CELL + 2, BINS + 1), np.float32)
    for first, candidates, starts in blocks:
        _vote(candidates, starts, points[first:], contests, votes)
    matches, claims = np.zeros((len(points), 3), np.float32), np.zeros((2, max(counts) + 1, 2), np.float32)
    partners = np.zeros((len(points), 2), np.uint32)

    def choose(block: tuple[int, Array, Array]) -> None:
        first, candidates, starts = block
        _choose(candidates, starts, points[first:], contests, votes, matches[first:], partners[first:])

    in_parallel(choose, blocks)
    return _settle_claims(matches, partners, claims)


@kernel
def _contest(candidates: Array, contests: Array) -> None:
    """For partner j, at j + 1: the best path through it, its disparity, and the best at another depth."""
    for slot in range(len(candidates)):
        here = candidates[slot]
        for camera in range(2):
            j = np.uint32(here.partners[camera] + 1)
            most, disparity, second = contests[camera, j, 0], contests[camera, j, 1], contests[camera, j, 2]
            beaten = min(most, here.similarity) * (abs(here.disparity - disparity) > SAME)
            contests[camera, j, 0], contests[camera, j, 2] = max(most, here.similarity), max(second, beaten)
            contests[camera, j, 1] = here.disparity if here.similarity > most else disparity


@kernel
def _contender(candidate: np.record, contests: Array) -> float:
    """The best path at another depth through either of a candidate's partners."""
    most = 0.0
    for camera in range(2):
        j = np.uint32(candidate.partners[camera] + 1)
        leading = abs(candidate.disparity - contests[camera, j, 1]) <= SAME
        most = max(most, contests[camera, j, np.uint32(2 * leading)] * (j > 0))
    return most


@kernel
def _best(candidates: Array, first: int, end: int) -> tuple[np.uint32, float, float]:
    """The best of a point's candidates, its similarity, and that of the best at another depth."""
    best, rival = np.uint32(first), 0.0
    for slot in range(first + 1, end):
        here, there = candidates[np.uint32(slot)], candidates[best]
        rival = max(rival, min(here.similarity, there.similarity) * (abs(here.disparity - there.disparity) > SAME))
        best = np.uint32(slot) if here.similarity > there.similarity else best
    return best, candidates[best].similarity, rival


@kernel
def _vote(candidates: Array, starts: Array, points: Array, contests: Array, votes: Array) -> None:
    """Every other point votes for the depth of its best path, by how clearly that is best."""
    for i in range(0, len(starts) - 1, 2):
        if starts[i] == starts[i + 1]:
            continue
        best, most, rival = _best(candidates, starts[i], starts[i + 1])
        vote = min((DOUBT * most - max(rival, _contender(candidates[best], contests))) / LEAST_PATH, 2.0)
        if vote > 0:
            column, row = int(points[i, 0] / CELL), int(points[i, 1] / CELL)
            depth = np.uint32(int(candidates[best].disparity / 2 + 1) & (BINS - 1))
            for down in range(2):
                for right in range(2):
                    votes[np.uint32(row + down), np.uint32(column + right), depth] += vote
                    votes[np.uint32(row + down), np.uint32(column + right), BINS] += vote


@kernel
def _choose(
    candidates: Array, starts: Array, points: Array, contests: Array, votes: Array, matches: Array, partners: Array
) -> None:
    """Fills `matches` with disparity, weight and similarity. Partner j is number j + 1 in `partners`."""
    for slot in range(len(candidates)):
        here = candidates[slot]
        point, depth = np.uint32(here.point), int(here.disparity / 2 + 0.5)
        column, row = np.uint32(points[point, 0] / CELL + 0.5), np.uint32(points[point, 1] / CELL + 0.5)
        agreeing = votes[row, column, depth & (BINS - 1)] + votes[row, column, (depth + 1) & (BINS - 1)]
        here.similarity *= ALONE + (AGREED - ALONE) * agreeing / (votes[row, column, BINS] + FEW_VOTES)
    for i in range(len(starts) - 1):
        if starts[i] == starts[i + 1]:
            continue
        best, most, rival = _best(candidates, starts[i], starts[i + 1])
        if most > LEAST_PATH and max(rival, CONTESTED * _contender(candidates[best], contests)) < RIVAL * most:
            match = candidates[best]
            matches[i, 0], matches[i, 1], matches[i, 2] = match.disparity, match.weight, most
            partners[i, 0], partners[i, 1] = match.partners[0] + 1, match.partners[1] + 1


@kernel
def _settle_claims(matches: Array, partners: Array, claims: Array) -> tuple[Array, Array]:
    """A match falls if a better one, at another depth, has one of its partners."""
    for i in range(len(matches)):
        for camera in range(2):
            j = partners[i, camera]
            if matches[i, 2] > claims[camera, j, 1]:
                claims[camera, j, 0], claims[camera, j, 1] = matches[i, 0], matches[i, 2]
    disparities, weights = np.empty(len(matches), np.float32), np.empty(len(matches), np.float32)
    for i in range(len(matches)):
        disparities[i], weights[i] = matches[i, 0], matches[i, 1]
        for camera in range(2):
            j = partners[i, camera]
            weights[i] *= (j == 0) | (abs(claims[camera, j, 0] - matches[i, 0]) <= SAME)
    return disparities, weights
