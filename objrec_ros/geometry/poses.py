"""Rigid transforms as 4x4 matrices."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Pose


def make_pose(rotation: ArrayLike | None = None, translation: ArrayLike = (0.0, 0.0, 0.0)) -> Pose:
    """One pose or a stack of them, from rotation matrices and translations."""
    turn, shift = np.eye(3) if rotation is None else np.asarray(rotation), np.asarray(translation)
    pose = np.zeros((*np.broadcast_shapes(turn.shape[:-2], shift.shape[:-1]), 4, 4))
    pose[..., :3, :3], pose[..., :3, 3], pose[..., 3, 3] = turn, shift, 1
    return pose


def inverse(a_from_b: Pose) -> Pose:
    back = np.swapaxes(a_from_b[..., :3, :3], -1, -2)
    return make_pose(back, -(back @ a_from_b[..., :3, 3:])[..., 0])


def transform(a_from_b: Pose, points_in_b: Array) -> Array:
    return points_in_b @ a_from_b[:3, :3].T + a_from_b[:3, 3]


def from_quaternion(position: ArrayLike, xyzw: ArrayLike) -> Pose:
    return make_pose(Rotation.from_quat(xyzw).as_matrix(), position)


def quaternion(pose: Pose) -> Array:
    """The rotation as x, y, z, w."""
    return Rotation.from_matrix(pose[..., :3, :3]).as_quat()


def angle_between(first: Pose, second: Pose) -> Array:
    trace = np.sum(first[..., :3, :3] * second[..., :3, :3], axis=(-1, -2))
    return np.arccos(np.clip((trace - 1) / 2, -1, 1))


def look_at(eye: ArrayLike, target: ArrayLike, up: ArrayLike = (0.0, 0.0, 1.0)) -> Pose:
    """The pose of an optical frame (z forward, y down) at `eye`."""
    forward = unit(np.subtract(target, eye, dtype=float))
    right = np.cross(forward, np.asarray(up, float))
    if np.linalg.norm(right) < 1e-6:
        right = np.cross(forward, np.eye(3)[np.argmin(np.abs(forward))])
    right = unit(right)
    return make_pose(np.column_stack([right, np.cross(forward, right), forward]), eye)


def unit(vectors: Array) -> Array:
    """Vectors of length one along the last axis; zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)


def sphere_directions(count: int) -> Array:
    """Evenly spread unit vectors, on a Fibonacci spiral."""
    z = 1 - (2 * np.arange(count) + 1) / count
    azimuth = np.pi * (3 - np.sqrt(5)) * np.arange(count)
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(azimuth), np.sqrt(1 - z * z) * np.sin(azimuth), z])
