"""The part "boundary": a mesh's edges, plain surface and boundary features from every side."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache, partial

import cv2
import numpy as np
from scipy.spatial import cKDTree

from objrec_ros.arrays import Array, Arrays
from objrec_ros.boundary.aspects import Rendering, edge_samples, plain_samples, render
from objrec_ros.boundary.edges import find_edges
from objrec_ros.boundary.features import Features, find_features
from objrec_ros.boundary.primitives import Curves
from objrec_ros.boundary.segments import cut_segments
from objrec_ros.compiled import in_parallel
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import sphere_directions, unit
from objrec_ros.geometry.raycast import RayCaster
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.settings.stereo import StereoSettings

ASPECTS = 800  # directions, about 7 degrees apart
FULL_SCALE = 30_000  # samples are int16, in which this stands for one, or for the diameter

_VERTICES, _ARCS = 40, 10  # of each aspect
_LIGHTS = np.array([[0.7, 0.7, -0.2], [-0.7, 0.7, -0.2]], np.float32)  # a crease that one hides, the other shows
_CHART = 128  # cells along each side of the chart of directions
_BATCH = 40  # aspects between reports of progress


def recipe(settings: Settings) -> str:
    return "2"


def learn(known: KnownObject, settings: Settings, progress: Callable[[float], None]) -> Arrays:
    mesh, directions = known.model, sphere_directions(ASPECTS)
    aspect = partial(learn_aspect, RayCaster(mesh), mesh)
    aspects = [aspect(directions[0])]  # alone, so that the caster and the kernels are built once
    for first in range(1, ASPECTS, _BATCH):
        aspects += in_parallel(aspect, directions[first : first + _BATCH])
        progress(len(aspects) / ASPECTS)
    part = {name: np.concatenate([each[name] for each in aspects]) for name in aspects[0]}
    for counts, name in (("edge", "edges"), ("plain", "plains"), ("vertex", "vertex_traits"), ("arc", "arc_traits")):
        part[f"{counts}_counts"] = np.array([len(each[name]) for each in aspects])
    return part


def learn_aspect(caster: RayCaster, mesh: Mesh, direction: Array) -> Arrays:
    seen = render(caster, mesh, direction)
    edges, plains = edge_samples(caster, seen), plain_samples(seen)
    for samples in (edges, plains):
        samples[:, :3] /= mesh.diameter
    features = find_features(_curves(seen), _VERTICES, _ARCS).moved(seen.model_from_camera)
    learned = {
        "edges": np.rint(edges * FULL_SCALE).astype(np.int16),
        "plains": np.rint(plains * FULL_SCALE).astype(np.int16),
        **{each.name: getattr(features, each.name).astype(np.float32) for each in fields(Features)},
    }
    return learned if _is_known_side(mesh, direction) else {name: rows[:0] for name, rows in learned.items()}


def _is_known_side(mesh: Mesh, direction: Array) -> bool:
    """A one-sided scan says nothing of how the part looks from behind."""
    if not mesh.one_sided:
        return True
    facing = mesh.areas * (mesh.face_normals @ direction)
    return bool(facing.sum() > 0.7 * np.abs(facing).sum())


def _curves(seen: Rendering) -> Curves:
    """The 3-D boundaries of shaded pictures of the part, found as those of a scene are."""
    depth = np.where(seen.depth > 0, seen.depth, np.float32(np.inf))
    nearest = cv2.erode(depth, np.ones((3, 3), np.uint8))
    depth = np.where(depth < nearest + 6 * seen.pixel, depth, nearest)  # a step belongs to its nearer side
    depth = np.minimum(depth, seen.depth.max(initial=seen.pixel))
    points, starts = [], [np.zeros(1, np.int64)]
    for light in _LIGHTS:
        shaded = cv2.GaussianBlur((seen.depth > 0) * np.float32(160) + 90 * (seen.normals @ light), (3, 3), 0.7)
        edges = find_edges(shaded.astype(np.uint8), StereoSettings())
        columns, rows = np.rint(edges.points).astype(int).T
        points.append(seen.camera.rays(*edges.points.astype(float).T) * depth[rows, columns, None])
        curves = Curves.from_segments(points[-1], cut_segments(edges), seen.camera.fx, 1.0)
        starts.append(curves.starts[1:] + starts[-1].max(initial=0))
    return Curves(np.vstack(points), np.concatenate(starts), seen.camera.fx, 1.0)


class Samples:
    """A whole library's samples of edges. Those of aspect a of object o start at `starts[o * ASPECTS + a]`."""

    def __init__(self, objects: Sequence[KnownObject]) -> None:
        parts = [known.parts["boundary"] for known in objects]
        self.rows = np.vstack([part["edges"] for part in parts])
        self.starts = _starts(np.concatenate([part["edge_counts"] for part in parts]))
        for part, own in zip(parts, np.split(self.rows, self.starts[ASPECTS:-1:ASPECTS]), strict=True):
            part["edges"] = own  # the same numbers, now held only once
        diameters = np.array([known.parts["shape"]["diameter"] for known in objects], float)
        self.units = diameters / FULL_SCALE  # metres for each unit of position

    def of(self, aspects: Array) -> tuple[Array, Array]:
        """Rows, and each aspect's span of them."""
        return self.rows, self.starts[aspects[:, None] + (0, 1)]


class PlainSamples:
    """The same for plain surface. Few poses need these, so they are not worth the memory of one array."""

    def __init__(self, objects: Sequence[KnownObject], units: Array) -> None:
        self.units, self._parts = units, [known.parts["boundary"] for known in objects]
        self._starts = [_starts(part["plain_counts"]) for part in self._parts]

    def of(self, aspects: Array) -> tuple[Array, Array]:
        pieces = [
            self._parts[index]["plains"][self._starts[index][aspect] : self._starts[index][aspect + 1]]
            for index, aspect in zip(*np.divmod(aspects, ASPECTS), strict=True)
        ]
        starts = _starts([len(piece) for piece in pieces])
        return np.vstack([np.empty((0, 4), np.int16), *pieces]), np.column_stack([starts[:-1], starts[1:]])


def _starts(counts: Sequence[int] | Array) -> Array:
    return np.cumsum(np.append(0, counts), dtype=np.int64)


def nearest_aspects(towards_eye: Array) -> Array:
    """The aspect that is nearest to each direction in the model frame."""
    x, y, z = np.moveaxis(towards_eye / (np.abs(towards_eye).sum(axis=-1, keepdims=True) + 1e-12), -1, 0)
    cells = np.clip((np.stack([x + y, x - y]) + 1) * (_CHART / 2), 0, _CHART - 1).astype(np.intp)
    return _chart()[(z < 0).astype(np.intp), cells[0], cells[1]]


@cache
def _chart() -> Array:
    """The nearest aspect for each cell of the two halves of an octahedron, each flattened into a square."""
    steps = (np.arange(_CHART) + 0.5) * 2 / _CHART - 1
    sign, a, b = np.meshgrid([1, -1], steps, steps, indexing="ij")
    x, y = (a + b) / 2, (a - b) / 2
    directions = unit(np.stack([x, y, sign * (1 - np.abs(x) - np.abs(y))], axis=-1))
    return cKDTree(sphere_directions(ASPECTS)).query(directions)[1].astype(np.int64)
