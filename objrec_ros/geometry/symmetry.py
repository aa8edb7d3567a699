"""The turns that leave an object looking the same."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.poses import make_pose

MOST_TURNS = 240
_SAME_TURN = np.radians(2.0)
_STEPS = 36  # that stand for a continuous turn


@dataclass(frozen=True, eq=False)
class Symmetry:
    """Every turn passes through `centre`."""

    centre: Array = field(default_factory=lambda: np.zeros(3))
    rotations: Array = field(default_factory=lambda: np.eye(3)[None])  # the discrete ones, identity first
    axes: Array = field(default_factory=lambda: np.empty((0, 3)))  # of continuous turns: none, one, or three for a ball

    @cached_property
    def discrete(self) -> Pose:
        return self._about_centre(self.rotations)

    @cached_property
    def sampled(self) -> Pose:
        """Identity first, with continuous turns in steps."""
        if len(self.axes) == 0:
            return self.discrete
        if len(self.axes) == 1:
            steps = turns(self.axes[0], np.arange(_STEPS) * 2 * np.pi / _STEPS)
            return self._about_centre((self.rotations[:, None] @ steps).reshape(-1, 3, 3))
        return self._about_centre(generated(Rotation.create_group("I").as_matrix()))

    def nearest(self, frame_from_object: Pose, reference: Pose) -> Pose:
        """Of the poses that look like this one, that which is turned least from the reference."""
        wanted = frame_from_object[:3, :3].T @ reference[:3, :3]
        options = self.rotations if len(self.axes) < 3 else wanted[None]
        if len(self.axes) == 1:
            axis, rest = self.axes[0], np.swapaxes(options, 1, 2) @ wanted
            sines = (rest[:, [2, 0, 1], [1, 2, 0]] - rest[:, [1, 2, 0], [2, 0, 1]]) @ axis
            options = options @ turns(axis, np.arctan2(sines, np.trace(rest, axis1=1, axis2=2) - rest @ axis @ axis))
        return frame_from_object @ self._about_centre(options[np.argmax(np.sum(options * wanted, axis=(1, 2)))])

    def shifted(self, shift: Array) -> "Symmetry":
        return Symmetry(self.centre + shift, self.rotations, self.axes)

    def _about_centre(self, rotations: Array) -> Pose:
        return make_pose(rotations, self.centre - rotations @ self.centre)


def turns(axes: Array, angles: Array | float) -> Array:
    return Rotation.from_rotvec(axes * np.asarray(angles)[..., None]).as_matrix()


def is_among(rotations: Array, others: Array, within: float = _SAME_TURN) -> Array:
    return (rotations.reshape(-1, 9) @ others.reshape(-1, 9).T).max(axis=1) > 1 + 2 * np.cos(within)


def generated(generators: Array) -> Array:
    """All products of these rotations, identity first; more than `MOST_TURNS` of them means that there is no end."""
    group = [np.eye(3)]
    for member in group:
        for product in member @ generators:
            if not is_among(product, np.array(group))[0]:
                group.append(product)
        if len(group) > MOST_TURNS:
            break
    return np.array(group)
