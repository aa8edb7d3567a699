"""The three pose errors of the BOP challenge since 2019."""

from collections.abc import Callable

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.evaluation.bop import Model
from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import transform
from objrec_ros.geometry.rendering import render_depth

RIGHT = 0.2  # the MSSD below which a pose counts as right
SHARES = np.arange(1, 11) * 0.05  # the thresholds of VSD and MSSD, and VSD's tolerances
_VISIBILITY = 0.015  # metres that a surface may lie behind the sensed one and still be visible


def mssd(model: Model, estimate: Pose, truth: Pose) -> float:
    """Maximum symmetry-aware surface distance, in diameters."""
    return _least_maximum(model, estimate, truth, lambda points: points) / model.diameter


def mspd(model: Model, estimate: Pose, truth: Pose, camera: Camera) -> float:
    """Maximum symmetry-aware projection distance, in pixels of an image 640 wide."""
    return _least_maximum(model, estimate, truth, camera.project) * 640 / camera.width


def _least_maximum(model: Model, estimate: Pose, truth: Pose, seen: Callable[[Array], Array]) -> float:
    """The outermost vertices bound each symmetry's error from below, so few need all the vertices."""
    truths = truth @ model.symmetries

    def farthest(vertices: Array, poses: Pose) -> Array:
        theirs = vertices @ np.swapaxes(poses[:, :3, :3], 1, 2) + poses[:, None, :3, 3]
        return np.linalg.norm(seen(theirs) - seen(transform(estimate, vertices)), axis=-1).max(axis=1)

    bounds, best = farthest(model.mesh.extremes, truths), np.inf
    for index in np.argsort(bounds):
        if bounds[index] >= best:
            break
        best = min(best, farthest(model.mesh.vertices, truths[index, None])[0])
    return float(best)


def vsd(model: Model, estimate: Pose, truth: Pose, sensed: View) -> Array:
    """Visible surface discrepancy, for each tolerance in `SHARES` of the diameter."""
    ours, theirs = (render_depth(model.mesh, pose, sensed.camera) for pose in (estimate, truth))
    rows, columns = np.nonzero((ours > 0) | (theirs > 0))
    lengths = np.linalg.norm(sensed.camera.rays(columns, rows), axis=-1)
    ours, theirs, scene = (depth[rows, columns] * lengths for depth in (ours, theirs, sensed.pixels))
    true_visible = (theirs > 0) & ((theirs - scene <= _VISIBILITY) | (scene == 0))
    our_visible = (ours > 0) & ((ours - scene <= _VISIBILITY) | (scene == 0) | true_visible)
    gaps = np.abs(ours - theirs)[true_visible & our_visible] / model.diameter
    return 1 - np.sum(gaps < SHARES[:, None], axis=1) / max(np.count_nonzero(true_visible | our_visible), 1)
