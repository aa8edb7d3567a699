"""How each pose compares with the others that explain the same readings.

Sensors and meshes differ in how well even a right pose fits, but a right pose stands out from its rivals anywhere.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.geometry.poses import angle_between

_RIVAL, _IN_PLACE = 0.3, 0.75  # shares of a pose's cells that another explains too
_TURNED = 0.4  # radians


class Rivalry:
    """A twin is the same object turned about in the same place; any other pose on the same cells is a rival."""

    def __init__(self, hypotheses: Hypotheses, claims: Sequence[Array]) -> None:
        sizes = np.array([len(claim) for claim in claims])
        self._explained = np.log(sizes + 1.0)
        self._shares = _shares(np.concatenate(claims), np.concatenate([[0], np.cumsum(sizes)]))
        poses, objects = hypotheses.frame_from_model, hypotheses.objects
        self._same = objects[:, None] == objects
        in_place = self._same & (np.minimum(self._shares, self._shares.T) > _IN_PLACE)
        self.twins = in_place & (angle_between(poses[:, None], poses) > _TURNED)
        self._others = ~in_place & (self._shares > _RIVAL)

    def standings(self, odds: Array, fit: Array) -> Array:
        """Each pose's lead over its best twin and over its best rival, or zeros; `fit` has more columns to compare."""
        # Of two likely poses, the one that leaves less unexplained is the better account.
        strength, rows, columns = odds + 4 * self._explained, np.arange(len(odds)), []
        for rivals in (self.twins, self._others):
            best = np.argmax(np.where(rivals, strength, -np.inf), axis=1)
            leads = np.clip(odds - odds[best], -8, 8), np.clip(self._explained - self._explained[best], -1, 1)
            shared = self._shares[rows, best], self._shares[best, rows]
            found = np.column_stack([np.ones(len(odds)), *leads, *shared, fit - fit[best]])
            columns.append(found * rivals.any(axis=1, keepdims=True))
        return np.hstack(columns)

    def context(self, odds: Array, fit: Array) -> Array:
        """Whether the frame holds many of this object, how sure its other objects are, and how each pose's fit
        differs from theirs, which shows what this sensor can do."""
        apart = np.maximum(self._shares, self._shares.T) < _RIVAL
        np.fill_diagonal(apart, False)
        best_in_place = odds >= np.where(apart, -np.inf, odds).max(axis=1)
        weights = apart * (best_in_place * expit(odds - 1.5) ** 2)
        total = weights.sum(axis=1, keepdims=True)
        alike = np.clip(np.sum(weights * self._same, axis=1, keepdims=True) - 1, 0, 2)
        return np.hstack([alike, total / (total + 1), (total * fit - weights @ fit) / (total + 1)])


@kernel
def _shares(claimed: Array, starts: Array) -> Array:
    """Row i, column j: the share of i's cells that j claims too, from a sample of them."""
    count, cells = len(starts) - 1, 0
    for cell in claimed:
        cells = max(cells, cell + 1)
    shares, owners = np.zeros((count, count)), np.full(cells, -1, np.int32)
    for j in range(count):
        for k in range(starts[j], starts[j + 1]):
            owners[claimed[k]] = j
        for i in range(count):
            sample, shared = range(starts[i], starts[i + 1], 1 + (starts[i + 1] - starts[i]) // 100), 0
            for k in sample:
                shared += owners[claimed[k]] == j
            shares[i, j] = shared / max(len(sample), 1)
    return shares
