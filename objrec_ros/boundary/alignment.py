"""A pose's edges laid over one image's: the nearest edge across each sample, and the normal equations that follow."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.boundary.aspects import PIXELS_ACROSS
from objrec_ros.boundary.model import ASPECTS, FULL_SCALE, PlainSamples, Samples, nearest_aspects
from objrec_ros.boundary.types import Edges
from objrec_ros.compiled import kernel
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.frame import View
from objrec_ros.geometry.poses import inverse

HEADINGS = 8  # bins of an edge's direction, whichever side is brighter
PARALLEL = 0.92  # the least cosine between a sample's direction and its edge's

_CELL = 8  # pixels, of the map of clutter
_REACH = 1.5  # pixels within which an edge supports a sample
_COARSEST_REACH = 0.08  # diameters
_EDGE_ERROR = 1.4  # pixels; more than one edge's own error, as neighbours err together


class Traced(IntEnum):
    COLUMN = 0
    ROW = 1
    DEPTH = 2  # 0 outside the image
    WEIGHT = 3  # salience or flatness; 0 for padding
    CHANCE = 4  # of meeting an edge within reach by accident
    EDGE = 5  # the number of the edge that was met, or -1


class _Posed(NamedTuple):
    """Poses in a camera's frame, and the samples that it sees of each."""

    poses: Pose
    spans: Array  # of `rows`
    units: Array  # metres for each unit of position
    rows: Array
    intrinsics: tuple[float, float, float, float]


class _Sensed(NamedTuple):
    owners: Array  # `Edges.index`
    points: Array
    normals: Array
    clutter: Array


@dataclass(frozen=True, eq=False)
class EdgeImage:
    view: View
    edges: Edges

    @cached_property
    def camera_from_frame(self) -> Pose:
        return inverse(self.view.frame_from_camera)

    @cached_property
    def headings(self) -> Array:
        x, y = self.edges.normals.T
        return np.floor(np.arctan2(y, x) * (HEADINGS / np.pi)).astype(np.int64) % HEADINGS

    @cached_property
    def clutter(self) -> Array:
        """By cell and heading, how many parallel edges a search meets by chance in each pixel of its way."""
        height, width = (side // _CELL + 1 for side in self.edges.index.shape)
        columns, rows = self.edges.points.T.astype(np.int64) // _CELL
        counts = np.bincount((rows * width + columns) * HEADINGS + self.headings, minlength=height * width * HEADINGS)
        density = cv2.blur(counts.reshape(height, width, HEADINGS).astype(np.float32), (5, 5)) / _CELL**2
        return density + (np.roll(density, 1, axis=2) + np.roll(density, -1, axis=2)) / 2

    def place(self, hypotheses: Hypotheses) -> tuple[Pose, Array]:
        """The poses in this camera's frame, and for each the aspect that it sees, numbered through the library."""
        poses = self.camera_from_frame @ hypotheses.frame_from_model
        eyes = -np.einsum("nij,ni->nj", poses[:, :3, :3], poses[:, :3, 3])
        return poses, hypotheses.objects * ASPECTS + nearest_aspects(eyes)

    def align(self, samples: Samples, hypotheses: Hypotheses, coarseness: float, most: int) -> tuple[Array, Array]:
        """(n, 8, 8): products of the derivatives by shift, turn and growth, and the residual. (n, 2): the support
        found beyond chance, and the most possible.
        """
        turn = np.ascontiguousarray(self.view.frame_from_camera[:3, :3], float)
        return _align(*self._inputs(samples, hypotheses), turn, coarseness, most)

    def trace(self, samples: Samples | PlainSamples, hypotheses: Hypotheses, search: bool) -> Array:
        """(n, samples, 6) by `Traced`. Without `search`, no edges are looked for."""
        return _trace(*self._inputs(samples, hypotheses), search)

    def _inputs(self, samples: Samples | PlainSamples, hypotheses: Hypotheses) -> tuple[_Posed, _Sensed]:
        poses, aspects = self.place(hypotheses)
        (rows, spans), units = samples.of(aspects), samples.units[hypotheses.objects] * hypotheses.scales
        posed = _Posed(poses, spans, units, rows, self.view.camera.intrinsics)
        return posed, _Sensed(self.edges.index, self.edges.points, self.edges.normals, self.clutter)


@kernel
def heading(x: float, y: float) -> int:
    """The bin of a direction, without the arctangent."""
    wide, tall = abs(x), abs(y)
    quarter = int(tall > 0.4142 * wide) + int(tall > wide) + int(0.4142 * tall > wide)
    return quarter if x * y >= 0 else HEADINGS - 1 - quarter


@kernel
def _finest_reach(across: float) -> float:
    """A part that looks larger than when it was learned is known to no better than those pixels."""
    return _REACH * max(across / PIXELS_ACROSS, 1.0)


@kernel
def _turned(poses: Pose, h: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        poses[h, 0, 0] * x + poses[h, 0, 1] * y + poses[h, 0, 2] * z,
        poses[h, 1, 0] * x + poses[h, 1, 1] * y + poses[h, 1, 2] * z,
        poses[h, 2, 0] * x + poses[h, 2, 1] * y + poses[h, 2, 2] * z,
    )


@kernel
def _nearest_edge(
    index: Array, points: Array, normals: Array, u: float, v: float, du: float, dv: float, reach: float
) -> tuple[int, float]:
    """The first parallel edge to either side of (u, v) along (du, dv), and how far along it is; or -1.

    The walk never steps diagonally, so it cannot slip between two pixels of a chain.
    """
    height, width = index.shape
    column, row = int(u + 0.5), int(v + 0.5)
    right, down, wide, tall = 1 if du > 0 else -1, 1 if dv > 0 else -1, abs(du), abs(dv)
    x = y = 0
    best, distance = -1, reach
    while x * wide + y * tall < abs(distance) + 0.8:
        for side in (1, -1):
            c, r = column + side * right * x, row + side * down * y
            if 0 <= c < width and 0 <= r < height:
                edge = index[np.uint32(r), np.uint32(c)]
                if edge >= 0:
                    at = np.uint32(edge)
                    cosine = normals[at, 0] * du + normals[at, 1] * dv
                    if abs(cosine) > PARALLEL:
                        along = ((points[at, 0] - u) * normals[at, 0] + (points[at, 1] - v) * normals[at, 1]) / cosine
                        if abs(along) < abs(distance):
                            best, distance = edge, along
        sideways = (x + 0.5) * tall < (y + 0.5) * wide
        x, y = x + sideways, y + 1 - sideways
    return best, distance


@kernel
def _align(posed: _Posed, sensed: _Sensed, turn: Array, coarseness: float, most: int) -> tuple[Array, Array]:
    poses, spans, units, rows, (fx, fy, cx, cy) = posed
    index, points, normals, clutter = sensed
    height, width = index.shape
    sums, support, terms = np.zeros((len(poses), 8, 8)), np.zeros((len(poses), 2)), np.empty((8, most))
    for h in range(len(poses)):
        if not poses[h, 2, 3] > 0:
            continue
        across = min(units[h] * FULL_SCALE * fx / poses[h, 2, 3], float(width))
        reach = _finest_reach(across) + coarseness * _COARSEST_REACH * across
        error, count = _EDGE_ERROR * reach / _REACH, 0
        for i in range(spans[h, 0], min(spans[h, 1], spans[h, 0] + most)):
            a, b, c = _turned(poses, h, rows[i, 0] * units[h], rows[i, 1] * units[h], rows[i, 2] * units[h])
            x, y, z = a + poses[h, 0, 3], b + poses[h, 1, 3], c + poses[h, 2, 3]
            u, v, salience = fx * x / z + cx, fy * y / z + cy, rows[i, 6] / FULL_SCALE
            if not (z > 0 and 0 <= u < width - 1 and 0 <= v < height - 1):
                support[h, 1] += 0.5 * salience
                continue
            du, dv, _ = _turned(poses, h, float(rows[i, 3]), float(rows[i, 4]), float(rows[i, 5]))
            length = np.sqrt(du * du + dv * dv) + 1e-9
            du, dv = du / length, dv / length
            crowd = clutter[int(v) // _CELL, int(u) // _CELL, heading(du, dv)] * reach
            chance = crowd / (1 + crowd)
            edge, along = _nearest_edge(index, points, normals, u, v, du, dv, reach)
            closeness = 1 - (along / reach) ** 2
            support[h, 0] += salience * (closeness * closeness - chance)
            support[h, 1] += salience * (1 - chance)
            if edge >= 0:
                weight = closeness * salience * (1 - chance) / error  # squared, this is Tukey's biweight
                gx, gy = weight * du * fx / z, weight * dv * fy / z
                gz = -(gx * x + gy * y) / z
                tx, ty, tz = b * gz - c * gy, c * gx - a * gz, a * gy - b * gx
                for axis in range(3):
                    terms[axis, count] = turn[axis, 0] * gx + turn[axis, 1] * gy + turn[axis, 2] * gz
                    terms[3 + axis, count] = turn[axis, 0] * tx + turn[axis, 1] * ty + turn[axis, 2] * tz
                terms[6, count], terms[7, count] = a * gx + b * gy + c * gz, -weight * along
                count += 1
        for j in range(7):
            for k in range(j, 8):
                total = 0.0
                for i in range(count):
                    total += terms[j, i] * terms[k, i]
                sums[h, j, k] = sums[h, k, j] = total
    return sums, support


@kernel
def _trace(posed: _Posed, sensed: _Sensed, search: bool) -> Array:
    poses, spans, units, rows, (fx, fy, cx, cy) = posed
    index, points, normals, clutter = sensed
    height, width = index.shape
    most = 0
    for h in range(len(poses)):
        most = max(most, spans[h, 1] - spans[h, 0])
    traced = np.zeros((len(poses), most, 6), np.float32)
    for h in range(len(poses)):
        reach = _finest_reach(min(units[h] * FULL_SCALE * fx / max(poses[h, 2, 3], 1e-9), float(width)))
        for i in range(spans[h, 0], spans[h, 1]):
            a, b, c = _turned(poses, h, rows[i, 0] * units[h], rows[i, 1] * units[h], rows[i, 2] * units[h])
            z = c + poses[h, 2, 3]
            u, v = fx * (a + poses[h, 0, 3]) / z + cx, fy * (b + poses[h, 1, 3]) / z + cy
            crowd, edge = 0.0, -1
            if not (z > 0 and 0 <= u < width - 1 and 0 <= v < height - 1):
                z = 0.0
            elif search:
                du, dv, _ = _turned(poses, h, float(rows[i, 3]), float(rows[i, 4]), float(rows[i, 5]))
                length = np.sqrt(du * du + dv * dv) + 1e-9
                crowd = 2 * reach * clutter[int(v) // _CELL, int(u) // _CELL, heading(du, dv)]
                edge, _ = _nearest_edge(index, points, normals, u, v, du / length, dv / length, reach)
            for slot, term in enumerate((u, v, z, rows[i, -1] / FULL_SCALE, crowd / (1 + crowd), float(edge))):
                traced[h, i - spans[h, 0], slot] = term
    return traced
