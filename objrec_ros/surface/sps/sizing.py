"""The surface that stands alone in a scene, and the fit of a model to it with the size as a seventh unknown."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist

from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.poses import make_pose, sphere_directions, unit
from objrec_ros.library.known import KnownObject
from objrec_ros.surface.points import SURFACE
from objrec_ros.surface.scene import Scene

_SCRAP, _OTHERS = 0.1, 0.4  # of its prominence: what is ignored, and what all else may add up to
_NEXT_TO = 0.15  # in its lengths
_LEAST_CELLS = 100
_FIT_POINTS = 250
_AROUND = np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(24) * np.pi / 12])
_WAYS = sphere_directions(60).astype(np.float32)
_NORMAL_WEIGHT = 0.06  # lengths of the object that a turn of the normal by one radian counts as
_WORN = 0.07  # in lengths: how far inside the true outline the sensed one may lie
_OUTLINE_WEIGHT = 0.3  # of a tangent against a point: sensors wear outlines down or spread them


@dataclass(frozen=True, eq=False)
class Lone:
    """In the camera's frame."""

    points: Array  # some of its oriented points
    tangents: Array  # outward normals of planes through the camera that touch its outline
    length: float  # the greatest distance across it
    cells: int
    cell: float  # the width of a cell there
    noise: float


@dataclass(frozen=True, eq=False)
class Sized:
    index: int  # of the known object
    camera_from_model: Pose
    scale: float
    explained: float = 0.0  # the share of the lone surface that lies on the model
    outlined: float = 0.0  # the share of its outline at which the model ends too

    @property
    def misfit(self) -> float:
        return 4 * (1 - self.explained) + 1 - self.outlined


def lone_surface(scene: Scene) -> Lone | None:
    """The surface that looks most like an object, with the pieces next to it, unless there is much else that does."""
    points, labels, grid = scene.points, scene.regions.labels, scene.grid
    if len(points) < _LEAST_CELLS:
        return None
    surfaces = points[:, SURFACE].astype(np.int64)
    prominence = _prominence(scene, surfaces)
    members = _next_to(points, surfaces, int(np.argmax(prominence)))
    others, points = prominence[~members & (prominence > _SCRAP * prominence.max())], points[members[surfaces]]
    if others.sum() > _OTHERS * prominence[members].sum() or len(points) < _LEAST_CELLS:
        return None
    rows, columns = np.nonzero(np.isin(labels, np.flatnonzero(members)))
    rays = np.column_stack([(columns - grid.cx) / grid.fx, (rows - grid.cy) / grid.fy])
    tangents = unit(np.column_stack([_AROUND, -np.max(_AROUND @ rays.T, axis=1)]))
    z, some = float(np.median(points[:, 2])), np.random.default_rng(0).permutation(len(points))[:_FIT_POINTS]
    return Lone(points[some].astype(float), tangents, _length(points), len(points), z / grid.fx, grid.noise * z * z)


def _prominence(scene: Scene, surfaces: Array) -> Array:
    """Each surface's cells, less for the flat, the thin and the cut off: scraps of tables and of the room are those."""
    points, grid, cells = scene.points, scene.grid, np.bincount(surfaces)

    def means(rows: Array) -> Array:
        return np.array([np.bincount(surfaces, row) for row in rows]) / np.maximum(cells, 1)

    pixels = np.array(
        [points[:, 0] / points[:, 2] * grid.fx + grid.cx, points[:, 1] / points[:, 2] * grid.fy + grid.cy]
    )
    bend = 1 - np.linalg.norm(means(points[:, 3:6].T), axis=0)
    compactness = cells / (np.sum(means(pixels**2) - means(pixels) ** 2, axis=0) + 1)
    at_border = np.abs(pixels / np.array(grid.depth.shape)[::-1, None] - 0.5) > 0.48
    return (
        cells
        * np.clip(bend - 0.05, 0.003, 0.1)
        * np.minimum(compactness, 2) ** 3
        * np.where(means(at_border).any(axis=0), 0.1, 1)
    )


def _next_to(points: Array, surfaces: Array, main: int) -> Array:
    """Which surfaces come close to the main one. Depth counts for less, since an object hides parts of itself."""
    own, some = points[surfaces == main], slice(None, None, 1 + len(points) // 1500)
    places = points[some, :3] * (own[:, 2].mean() / points[some, 2:3])
    places[:, 2] = points[some, 2] / 6
    tree = cKDTree(places[surfaces[some] == main])
    close = np.isfinite(tree.query(places, distance_upper_bound=_NEXT_TO * _length(own))[0])
    shares = np.bincount(surfaces[some], close - 0.05, surfaces.max() + 1)
    return shares > 0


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
            turn, place = cv2.Rodrigues(step[3:6] / length)[0] @ turn, place + step[:3]
            scale *= np.exp(np.clip(step[6] / length, -0.15, 0.15))
        explained = np.mean(errors[:count] < 1.5)
        outlined = np.mean((errors[count:] < 1.5) | (np.abs(residuals[count:]) < _WORN * length))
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
