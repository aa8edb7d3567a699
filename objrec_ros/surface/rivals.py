"""How each pose compares with the others that explain the same readings, and with the rest of the frame.

Sensors and meshes differ in how well even a right pose fits, but a right pose stands out from its rivals anywhere.
"""

from collections.abc import Sequence
from types import ModuleType

import numpy as np

from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import kernel
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.geometry.poses import angle_between
from objrec_ros.surface.network import forward

# What pose j is to pose i: the share of i's cells that j explains, and the reverse; whether j is of the same object,
# is that turned about in the same place, or is nearly the same pose; how much more it explains; whether it is another.
SHARE, SHARE_OF_OTHER, SAME_OBJECT, TWIN, REPEAT, LARGER, OTHER = range(7)
RELATIONS = 7
_RIVAL, _IN_PLACE = 0.2, 0.75  # shares of a pose's cells that another explains too
_TURNED = 0.4  # radians


class Rivalry:
    def __init__(self, hypotheses: Hypotheses, claims: Sequence[Array]) -> None:
        sizes = np.array([len(claim) for claim in claims])
        self._explained = np.log(sizes + 1.0)
        self._shares = _shares(np.concatenate(claims), np.concatenate([[0], np.cumsum(sizes)]))
        poses, objects = hypotheses.frame_from_model, hypotheses.objects
        self._same, self._turned = objects[:, None] == objects, angle_between(poses[:, None], poses) > _TURNED

    def pairs(self, chosen: Array) -> Array:
        """(chosen, chosen, RELATIONS)"""
        larger, other = np.clip(self._explained - self._explained[:, None], -1.5, 1.5), 1 - np.eye(len(self._same))
        in_place = self._same & (np.minimum(self._shares, self._shares.T) > _IN_PLACE)
        twins, repeats = in_place & self._turned, in_place & ~self._turned
        relations = self._shares, self._shares.T, self._same, twins, repeats, larger, other
        return np.dstack(relations)[np.ix_(chosen, chosen)].astype(np.float32)


def among_rivals(networks: dict[str, Arrays], traits: Array, pairs: Array, xp: ModuleType = np) -> tuple[Array, Array]:
    """Each pose's log odds by itself, and beside the others. Training passes PyTorch as `xp`."""
    traits = traits.clip(0, None)
    alone = forward(networks["alone"], traits)[:, 0]
    overlapping = xp.maximum(pairs[..., SHARE], pairs[..., SHARE_OF_OTHER]) > _RIVAL
    rivals = pairs[..., OTHER] * overlapping
    objections = forward(networks["own"], traits)[:, None] + forward(networks["rival"], traits)
    strongest = xp.amax((objections + forward(networks["pair"], pairs)) * rivals[..., None], 1)
    # The frame's sure objects show how well this sensor lets a right pose fit, and whether many are of one kind.
    sure = (0.5 + 0.5 * xp.tanh(alone / 2 - 0.75)) ** 2 * (xp.amax(rivals * (alone - alone[:, None]), 1) <= 0)
    weights = (pairs[..., OTHER] - rivals) * sure
    total, alike = weights.sum(1)[:, None], (weights * pairs[..., SAME_OBJECT]).sum(1)[:, None]
    context = weights @ forward(networks["context"], traits) / (total + 1), total / (total + 1), (alike - 1).clip(0, 2)
    return alone, alone + forward(networks["verdict"], xp.hstack([traits, strongest, *context]))[:, 0]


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
