"""Segment pairs (eq. 3), the graph of connected pairs, and the best path through each (eq. 4)."""

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel

PAIR = np.dtype(
    [
        ("chain", "i4"),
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
CHANCE = 0.37  # likeness that a point must exceed to add to its pair
SURE = 1.5  # likeness at which a point has its full weight
TIE_BREAK = 0.01  # for the candidates of one point on one path
LONGEST_GAP = 16  # points between connected pairs
STEP = 0.7  # change of disparity between connected pairs; it grows by SLOPE for each point between them
SLOPE = 0.15


def score_paths(candidates: Array, starts: Array, segment_of: Array, chain_of: Array) -> None:
    """Replace the similarity of each candidate with that of the best path through it."""
    pairs, pair_of = _form_pairs(candidates, starts, segment_of, chain_of)
    _best_paths(pairs, len(chain_of))
    _score(candidates, pairs, pair_of)


@kernel
def _form_pairs(candidates: Array, starts: Array, segment_of: Array, chain_of: Array) -> tuple[Array, Array]:
    """Unbroken runs of candidates along one segment, and the pair of each candidate."""
    pairs, pair_of = np.empty(len(candidates), PAIR), np.empty(len(candidates), np.intp)
    count = 0
    for i in range(len(segment_of)):
        behind = starts[i - 1] if i > 0 and segment_of[i] == segment_of[i - 1] else starts[i]
        for slot in range(starts[i], starts[i + 1]):
            here, joined = candidates[np.uint32(slot)], count
            for earlier in range(behind, starts[i]):
                if abs(here.disparity - candidates[np.uint32(earlier)].disparity) < 1:
                    joined = pair_of[np.uint32(earlier)]
            pair = pairs[np.uint32(joined)]
            if joined == count:
                pair.chain, pair.first, pair.last, pair.first_disparity = chain_of[i], i, -1, here.disparity
                pair.similarity, pair.before, pair.after = 0, 0, 0
                count += 1
            pair.similarity += (here.similarity - CHANCE) * (pair.last < i)  # eq. 3: length times likeness
            pair.last, pair.last_disparity, pair_of[np.uint32(slot)] = i, here.disparity, joined
    return pairs[:count], pair_of


@kernel
def _best_paths(pairs: Array, points: int) -> None:
    """Link the pairs, which come in the order of their first points, and run the dynamic programme both ways."""
    opening = np.zeros(points + LONGEST_GAP + 1, np.int32)  # the number of pairs that start before each point
    for a in range(len(pairs)):
        opening[np.uint32(pairs[a].first + 1)] += 1
    for i in range(1, len(opening)):
        opening[i] += opening[i - 1]
    links, shares = np.empty((len(pairs), 2), np.uint32), np.zeros((len(pairs), 2), np.float32)
    for a in range(len(pairs)):
        pair, count = pairs[a], 0
        links[a, 0] = links[a, 1] = a
        total = pair.before + pair.similarity  # eq. 4
        if total <= 0:
            continue
        for b in range(opening[np.uint32(pair.last + 1)], opening[np.uint32(pair.last + 1 + LONGEST_GAP)]):
            later = pairs[np.uint32(b)]
            gap, step = later.first - pair.last, abs(later.first_disparity - pair.last_disparity)
            if (step < STEP + SLOPE * gap) & (later.chain == pair.chain):
                # A path counts for less beyond a step or a gap. The nearest two links do: others follow from them.
                share = (1 - 0.2 * step / (STEP + SLOPE * gap)) * (1 - 0.5 * (gap - 1) / LONGEST_GAP)
                later.before = max(later.before, total * share)
                links[a, count], shares[a, count] = b, share
                count += 1
                if count == 2:
                    break
    for a in range(len(pairs) - 1, -1, -1):
        for link in range(2):
            later = pairs[links[a, link]]
            pairs[a].after = max(pairs[a].after, (later.after + later.similarity) * shares[a, link])


@kernel
def _score(candidates: Array, pairs: Array, pair_of: Array) -> None:
    for slot in range(len(candidates)):
        here, pair = candidates[slot], pairs[np.uint32(pair_of[slot])]
        # A poor point, or a poor pair, may lie within a path but not at its end.
        within = min(pair.before + here.point - pair.first, pair.after + pair.last - here.point) > 0.5
        held = ((here.similarity > CHANCE) | within) & (pair.similarity + min(pair.before, pair.after) > 0)
        here.weight *= min(max(here.similarity, 0.1) / SURE, 1.0) ** 2  # an edge that looks disturbed is misplaced too
        here.similarity = (pair.before + pair.similarity + pair.after + TIE_BREAK * here.similarity) * held
