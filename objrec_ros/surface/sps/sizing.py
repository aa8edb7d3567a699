"""The surface that stands alone in a scene, and the fit of a model to it with the size as a seventh unknown."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.poses import make_pose, sphere_directions, unit
from objrec_ros.library.known import KnownObject
from objrec_ros.surface.points import SURFACE
from objrec_ros.surface.scene import Scene

_ALONE = 0.75  # its share of the surfaces that are wholly in view
_LEAST_CELLS = 100
_FIT_POINTS = 250
_AROUND = np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(24) * np.pi / 12])
_WAYS = sphere_directions(60).astype(np.float32)
_NORMAL_WEIGHT = 0.06  # lengths of the object that a turn of the normal by one radian counts as
_OUTLINE_WEIGHT = 2.0  # points of the surface that one tangent counts as


@dataclass(frozen=True, eq=False)
class Lone:
    """In the camera's frame."""

    points: Array  # some of its oriented points
    tangents: Array  # outward normals of planes through the camera that touch its outline
    length: float  # the greatest distance across it
    cell: float  # the width of a cell there
    noise: float


@dataclass(frozen=True, eq=False)
class Sized:
    index: int  # of the known object
    camera_from_model: Pose
    scale: float
    explained: float = 0.0  # the share of the lone surface that lies on the model
    outlined: float = 0.0  # the share of its outline at which the model ends too


def lone_surface(scene: Scene) -> Lone | None:
    """The largest surface that is wholly in view, with the pieces around it, unless there is much else."""
    labels, grid = scene.regions.labels, scene.grid
    at_border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    in_view = np.ones(len(scene.regions.sizes), bool)
    in_view[at_border[at_border > 0]] = False
    points = scene.points[in_view[scene.points[:, SURFACE].astype(np.int64)]]
    if len(points) < _LEAST_CELLS:
        return None
    surfaces = points[:, SURFACE].astype(np.int64)
    sizes = np.bincount(surfaces)
    centres = np.column_stack([np.bincount(surfaces, points[:, axis]) for axis in range(3)]) / (sizes[:, None] + 1e-9)
    main = np.argmax(sizes)
    members = np.linalg.norm(centres - centres[main], axis=1) < 0.9 * _length(points[surfaces == main])
    if sizes[members].sum() < max(_ALONE * len(points), _LEAST_CELLS):
        return None
    points = points[members[surfaces]]
    rows, columns = np.nonzero(np.isin(labels, np.flatnonzero(members & (sizes > 0))))
    rays = np.column_stack([(columns - grid.cx) / grid.fx, (rows - grid.cy) / grid.fy])
    tangents = unit(np.column_stack([_AROUND, -np.max(_AROUND @ rays.T, axis=1)]))
    z, some = float(np.median(points[:, 2])), np.random.default_rng(0).permutation(len(points))[:_FIT_POINTS]
    return Lone(points[some].astype(float), tangents, _length(points), z / grid.fx, grid.noise * z * z)


def _length(points: Array) -> float:
    some = points[:: 1 + len(points) // 3000, :3]
    return float(pdist(some[np.argmax(_WAYS @ some.T, axis=1)]).max())


class Sizer:
    """One object's."""

    def __init__(self, known: KnownObject) -> None:
        self._points, self._vertices = known.parts["surface"]["fit_points"], known.parts["shape"]["vertices"]
        self._diameter = float(known.parts["shape"]["diameter"])

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(np.hstack([self._points[:, :3], _NORMAL_WEIGHT * self._diameter * self._points[:, 3:6]]))

    def fit(self, lone: Lone, start: Sized, slacks: tuple[float, ...]) -> Sized:
        """A Gauss-Newton step for each slack, the error to allow for in lengths of the object.

        The outline has its say too, since three faces of a box fit a box of any size.
        """
        turn, place, scale = start.camera_from_model[:3, :3], start.camera_from_model[:3, 3], start.scale
        count = len(lone.points)
        for slack in slacks:
            length = scale * self._diameter
            levers, normals, targets = self._pairs(lone, turn, place, scale)
            gaps = place + levers - targets
            residuals = np.sum(normals * gaps, axis=1)
            allowed = np.hypot(slack * length, np.repeat([2 * lone.noise, 1.5 * lone.cell], [count, len(_AROUND)]))
            errors = np.abs(residuals) / allowed
            errors[:count] += np.maximum(np.linalg.norm(gaps[:count], axis=1) - 0.04 * length, 0) / allowed[:count]
            weights = 1 / (1 + errors**2)
            weights[count:] *= _OUTLINE_WEIGHT
            levers /= length
            slopes = np.column_stack([normals, np.cross(levers, normals), np.sum(levers * normals, axis=1)])
            weighted = slopes.T * weights
            step = -np.linalg.solve(weighted @ slopes + 0.03 * np.eye(7), weighted @ residuals)
            turn, place = Rotation.from_rotvec(step[3:6] / length).as_matrix() @ turn, place + step[:3]
            scale *= np.exp(np.clip(step[6] / length, -0.15, 0.15))
        explained, outlined = np.mean(errors[:count] < 1.5), np.mean(errors[count:] < 1.5)
        return Sized(start.index, make_pose(turn, place), float(scale), float(explained), float(outlined))

    def _pairs(self, lone: Lone, turn: Array, place: Array, scale: float) -> tuple[Array, Array, Array]:
        """Points of the model from its origin, and the planes that they should lie on as a normal and a point."""
        features = np.hstack(
            [(lone.points[:, :3] - place) @ turn / scale, _NORMAL_WEIGHT * self._diameter * lone.points[:, 3:6] @ turn]
        )
        nearest = self._points[self._tree.query(features)[1]]
        outermost = self._vertices[np.argmax(lone.tangents @ turn @ self._vertices.T, axis=1)]
        return (
            scale * np.vstack([nearest[:, :3], outermost]) @ turn.T,
            np.vstack([nearest[:, 3:6] @ turn.T, lone.tangents]),
            np.vstack([lone.points[:, :3], np.zeros_like(lone.tangents)]),
        )
