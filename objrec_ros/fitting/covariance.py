"""How far a fitted pose may be from the true one."""

from collections.abc import Sequence

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.fitting.hypotheses import Fits
from objrec_ros.geometry.symmetry import Symmetry

# Neighbouring readings share their errors, so a fit knows less than its Hessian says.
_CORRELATION = 3.0
# Calibration and the mesh err in ways that no residual shows.
_SHIFT_BY_RANGE = 0.001
_TURN = 0.004
_ANY_TURN = np.pi**2 / 3  # the variance of a uniform angle


def covariances(
    fits: Fits, diameters: Array, symmetries: Sequence[Symmetry], origins_in_model: Array, target_from_frame: Pose
) -> Array:
    """Of each mesh's own origin and its turn, along the target frame's axes.

    Diameters and symmetries are by known object, and origins by fit.
    What the view leaves free is about as uncertain as the object is large.
    """
    objects, poses = fits.hypotheses.objects, fits.hypotheses.frame_from_model
    widest = _diagonals((2 / diameters[objects]) ** 2, 1.0)
    unseen = _diagonals(_SHIFT_BY_RANGE**2 * np.sum(poses[:, :3, 3] ** 2, axis=1), _TURN**2)
    found = np.linalg.inv(fits.information / _CORRELATION**2 + widest) + unseen
    for covariance, index, rotation in zip(found, objects, poses[:, :3, :3], strict=True):
        if len(symmetries[index].axes):
            spins = _carried(-rotation @ symmetries[index].centre)[:, 3:] @ rotation @ symmetries[index].axes.T
            covariance += _ANY_TURN * spins @ spins.T
    axes = np.zeros((6, 6))
    axes[:3, :3] = axes[3:, 3:] = target_from_frame[:3, :3]
    change = axes @ _carried(np.einsum("nij,nj->ni", poses[:, :3, :3], origins_in_model))
    return change @ found @ np.swapaxes(change, 1, 2)


def _diagonals(of_shifts: Array, of_turns: float) -> Array:
    return np.eye(6) * np.where(np.arange(6) < 3, of_shifts[:, None, None], of_turns)


def _carried(levers: Array) -> Array:
    """Takes a small motion of one point of a body to that of the point at a lever from it."""
    change = np.zeros((*levers.shape[:-1], 6, 6)) + np.eye(6)
    change[..., (1, 2, 0), (5, 3, 4)], change[..., (2, 0, 1), (4, 5, 3)] = levers, -levers
    return change
