"""A library's spin images, compressed by PCA and grouped so that a search reads only the likely groups."""

from collections.abc import Sequence

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import in_slices, kernel, lean_kernel

_COMPONENTS = 32
_GROUP = 32  # images, side by side in memory so that their correlations vectorise


def cluster(vectors: Array) -> Array:
    """Rows of `_GROUP` indices of like vectors, by halving along the principal axis. Short rows repeat an index."""
    groups, pending = [], [np.arange(len(vectors))]
    while pending:
        members = pending.pop()
        if len(members) <= _GROUP:
            groups.append(np.resize(members, _GROUP))
            continue
        centred = vectors[members] - vectors[members].mean(axis=0)
        along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
        pending += np.split(members[np.argsort(along, kind="stable")], [-(-len(members) // (2 * _GROUP)) * _GROUP])
    return np.array(groups, np.int32)


class SpinIndex:
    """Built from each object's unit vectors and their `cluster` rows. Matches count through all the objects."""

    def __init__(self, vectors: Sequence[Array], clusters: Sequence[Array]) -> None:
        starts = np.cumsum([0] + [len(each) for each in vectors[:-1]])
        self._members = np.vstack([rows + start for rows, start in zip(clusters, starts, strict=True)]).astype(np.int32)
        library = np.vstack(vectors)
        self._mean = library.mean(axis=0)
        library -= self._mean
        self._axes = np.ascontiguousarray(np.linalg.eigh(library.T @ library)[1][:, -_COMPONENTS:].T)
        grouped = (library @ self._axes.T)[self._members]
        self._groups, self._centres = _for_scoring(grouped.reshape(-1, _COMPONENTS)), _for_scoring(grouped.mean(axis=1))

    def best_matches(self, vectors: Array, groups: int) -> Array:
        """For each vector, the best-correlated image in each of its nearest `groups`."""
        centred = vectors - self._mean
        matches = np.empty((len(vectors), min(groups, len(self._members))), np.int32)
        in_slices(
            lambda part: _match(centred[part], self._axes, self._centres, self._groups, self._members, matches[part]),
            len(vectors),
            64,
        )
        return matches


def _for_scoring(compressed: Array) -> Array:
    """Blocks of `_GROUP` vectors: each component in turn, then minus half the squared length, since between unit
    vectors the nearest correlates best. The last block is padded with vectors that match nothing."""
    rows = np.hstack([compressed, -0.5 * np.sum(compressed**2, axis=1, keepdims=True)])
    padding = np.tile([0] * _COMPONENTS + [-10], (-len(rows) % _GROUP, 1))
    blocks = np.vstack([rows, padding]).reshape(-1, _GROUP, _COMPONENTS + 1)
    return np.swapaxes(blocks, 1, 2).reshape(len(blocks), -1).astype(np.float32, order="C")


@lean_kernel
def _score(query: Array, block: Array, scores: Array) -> None:
    for k in range(len(scores)):
        score = block[_COMPONENTS * _GROUP + k]
        for d in range(_COMPONENTS):
            score += query[d] * block[d * _GROUP + k]
        scores[k] = score


@kernel
def _match(centred: Array, axes: Array, centres: Array, groups: Array, members: Array, matches: Array) -> None:
    query, scores = np.empty(_COMPONENTS, np.float32), np.empty(_GROUP, np.float32)
    nearness, wanted = np.empty(len(centres) * _GROUP, np.float32), matches.shape[1]
    for v in range(len(centred)):
        for d in range(_COMPONENTS):
            total = np.float32(0)
            for k in range(centred.shape[1]):
                total += axes[d, k] * centred[v, k]
            query[d] = total
        for block in range(len(centres)):
            _score(query, centres[block], nearness[block * _GROUP : (block + 1) * _GROUP])
        floor, found = np.float32(_floor_of_best(nearness, wanted)), 0
        for group in range(len(groups)):
            if nearness[group] >= floor and found < wanted:
                _score(query, groups[group], scores)
                best, top = 0, scores[0]
                for k in range(_GROUP):
                    if scores[k] > top:
                        best, top = k, scores[k]
                matches[v, found] = members[group, best]
                found += 1
        matches[v, found:] = -1


@lean_kernel
def _floor_of_best(scores: Array, wanted: int) -> float:
    """A score that at most `wanted` reach, by bisection: counting vectorises, and sorting does not."""
    low, high = np.float32(-4), np.float32(2)
    for _ in range(13):
        middle, count = (low + high) / np.float32(2), np.int32(0)
        for k in range(len(scores)):
            count = np.int32(count + (scores[k] >= middle))
        if count > wanted:
            low = middle
        else:
            high = middle
    return float(high)
