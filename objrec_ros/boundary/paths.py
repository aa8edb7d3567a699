"""Segment pairs (eq. 3), the graph of connected pairs, and the best path through each (eq. 4)."""

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.candidates import CANDIDATE
from objrec_ros.compiled import kernel

PAIR = np.dtype(
    [
        ("first", "i4"),  # points of the first image
        ("last", "i4"),
        ("first_disparity", "f4"),
        ("last_disparity", "f4"),
        ("similarity", "f4"),
        ("before", "f4"),  # similarity of the best path that leads to it
        ("after", "f4"),
    ],
    align=True,
)
LONGEST_GAP = 16  # points between connected pairs
STEP = 0.7  # change of disparity between connected pairs; it grows by SLOPE for each point between them
SLOPE = 0.15
GAP_COST = 0.1
KEEP = 0.8
LEAST_PATH = 4.0
RIVAL = 0.7


@kernel
def form_pairs(candidates: Array, starts: Array, segment_of: Array) -> tuple[Array, Array]:
    """Runs of candidates along one segment and one boundary of another image, and the pair of each candidate."""
    pairs, pair_of = np.empty(len(candidates), PAIR), np.empty(len(candidates), np.int32)
    count = 0
    for i in range(len(segment_of)):
        behind = starts[i - 1] if i > 0 and segment_of[i] == segment_of[i - 1] else starts[i]
        for slot in range(starts[i], starts[i + 1]):
            here, joined = candidates[slot], count
            for earlier in range(behind, starts[i]):
                there = candidates[earlier]
                if abs(here.disparity - there.disparity) < 1 and pairs[pair_of[earlier]].last < i:
                    joined = pair_of[earlier]
            pair = pairs[joined]
            if joined == count:
                pair.first, pair.first_disparity, pair.similarity, pair.before, pair.after = i, here.disparity, 0, 0, 0
                count += 1
            pair.last, pair.last_disparity, pair_of[slot] = i, here.disparity, joined
            pair.similarity += here.similarity  # eq. 3: length times likeness
    return pairs[:count], pair_of


@kernel
def _link(earlier: np.record, later: np.record, chain_of: Array) -> float:
    """The share of a path's similarity that passes from one pair to the other: none unless they are connected."""
    gap = later.first - earlier.last
    step = abs(later.first_disparity - earlier.last_disparity) / (STEP + SLOPE * gap)
    if step >= 1 or chain_of[np.uint32(earlier.last)] != chain_of[np.uint32(later.first)]:
        return 0.0
    return (1 - (1 - KEEP) * step) * (1 - 0.5 * (gap - 1) / LONGEST_GAP)


@kernel
def best_paths(pairs: Array, chain_of: Array) -> None:
    """Dynamic programming along the graph and back. Pairs come in the order of their first points."""
    opening = np.empty(len(chain_of) + 1, np.int32)
    a = len(pairs)
    for i in range(len(chain_of), -1, -1):
        while a > 0 and pairs[a - 1].first >= i:
            a -= 1
        opening[i] = a
    for a in range(len(pairs)):
        pair = pairs[a]
        total = pair.before + pair.similarity  # eq. 4
        if total > 0:
            for b in range(opening[pair.last + 1], opening[min(pair.last + 1 + LONGEST_GAP, len(chain_of))]):
                later = pairs[np.uint32(b)]
                later.before = max(later.before, total * _link(pair, later, chain_of))
    for a in range(len(pairs) - 1, -1, -1):
        pair = pairs[a]
        for b in range(opening[pair.last + 1], opening[min(pair.last + 1 + LONGEST_GAP, len(chain_of))]):
            later = pairs[np.uint32(b)]
            pair.after = max(pair.after, (later.after + later.similarity) * _link(pair, later, chain_of))


@kernel
def choose(candidates: Array, starts: Array, pairs: Array, pair_of: Array) -> Array:
    """For each point, the candidate on the best path, now with that path's similarity; 0 if there is no clear one."""
    matches = np.zeros(len(starts) - 1, CANDIDATE)
    for i in range(len(matches)):
        best, most, rival = -1, 0.0, 0.0
        for slot in range(starts[i], starts[i + 1]):
            pair = pairs[pair_of[slot]]
            total = pair.before + pair.similarity + pair.after
            rival = max(rival, min(most, total))
            if total > most:
                best, most = slot, total
        if most > LEAST_PATH and rival < RIVAL * most:
            matches[i] = candidates[best]
            matches[i].similarity = most
    return matches


@kernel
def keep_one_to_one(matches: Array, camera: int, count: int) -> None:
    """Of matches at different depths that share one of a camera's `count` points, only the best stays."""
    claims, disparities = np.zeros(count, np.float32), np.empty(count, np.float32)
    for match in matches:
        j = match.partners[camera]
        if match.similarity > 0 and j >= 0 and match.similarity > claims[j]:
            claims[j], disparities[j] = match.similarity, match.disparity
    for match in matches:
        j = match.partners[camera]
        if match.similarity > 0 and j >= 0 and abs(match.disparity - disparities[j]) > 2:
            match.similarity = 0
