"""How far a fitted pose may be from the true one."""

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.symmetry import Symmetry

# Neighbouring readings share their errors, so a fit knows less than its Hessian says.
_CORRELATION = 3.0
# Calibration and the mesh err in ways that no residual shows.
_SHIFT_BY_RANGE = 0.001
_TURN = 0.004
_ANY_TURN = np.pi**2 / 3  # the variance of a uniform angle


def fit_covariances(information: Array, diameters: Array) -> Array:
    """Of the model's origin and turn, along the frame's axes. What the view leaves free is as large as the object."""
    widest = np.repeat(np.column_stack([diameters / 2, np.ones(len(diameters))]), 3, axis=1)
    return np.linalg.inv(information / _CORRELATION**2 + np.eye(6) / widest[:, None] ** 2)


def reported_covariance(
    of_fit: Array, frame_from_model: Pose, symmetry: Symmetry, origin_in_model: Array, target_from_frame: Pose
) -> Array:
    """Of the mesh's own origin and turn, along the target frame's axes."""
    rotation, distance = frame_from_model[:3, :3], float(np.linalg.norm(frame_from_model[:3, 3]))
    covariance = of_fit + np.diag([(_SHIFT_BY_RANGE * distance) ** 2] * 3 + [_TURN**2] * 3)
    if len(symmetry.axes):
        spins = _moved_by(-rotation @ symmetry.centre)[:, 3:] @ rotation @ symmetry.axes.T
        covariance += _ANY_TURN * spins @ spins.T
    change = _moved_by(rotation @ origin_in_model)
    change[:3], change[3:] = target_from_frame[:3, :3] @ change[:3], target_from_frame[:3, :3] @ change[3:]
    return change @ covariance @ change.T


def _moved_by(lever: Array) -> Array:
    """Takes a small motion of one point of a body to that of the point at `lever` from it."""
    change, (x, y, z) = np.eye(6), lever.tolist()
    change[:3, 3:] = (0, z, -y), (-z, 0, x), (y, -x, 0)
    return change
