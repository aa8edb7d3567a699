"""Where a cloud was seen from: a place from which none of its points hides another."""

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel
from objrec_ros.geometry.poses import look_at, sphere_directions, unit
from objrec_ros.geometry.surfels import Surfels, make_surfels, thinned

_POINTS = 5000
_CELLS = 160  # along a side of the test image
_DIRECTIONS = 100
_GRAZING = 0.3  # the cosine below which sensors measure little
_FAIR = 0.04  # how much worse than the best place the origin may be, and still be taken for the sensor's


class ViewFinder:
    """`normals` are a file's own, which point to the side that was seen."""

    def __init__(self, points: Array, normals: Array | None = None) -> None:
        kept = thinned(points, _POINTS)
        self._surfels = make_surfels(points[kept])
        self._outward = None if normals is None else unit(np.nan_to_num(normals[kept]))
        solid = self._surfels.points[self._surfels.spacings > 0] if self._surfels.spacings.any() else points
        self._centre = solid.mean(axis=0)
        self._radius = float(np.percentile(np.linalg.norm(solid - self._centre, axis=1), 95))

    def unseen(self, viewpoint: Array) -> float:
        """The share of points that are hidden, edge on or out of view from there."""
        surfels = self._surfels
        axes = look_at(viewpoint, self._centre + 1e-9)[:3, :3]
        return _unseen((surfels.points - viewpoint) @ axes, surfels.normals @ axes, surfels.spacings)

    def viewpoint(self, origin_is_likely: bool) -> Array:
        """The origin if it will do. Where it is likely the sensor's, as in a live stream, it is doubted less."""
        origin = np.zeros(3)
        at_origin = self.unseen(origin)
        if origin_is_likely and at_origin < 2 * _FAIR:
            return origin
        places = [self._centre + far * self._radius * way for far in (2.5, 6) for way in sphere_directions(_DIRECTIONS)]
        losses = np.array([self.unseen(place) for place in places])
        first = places[int(np.argmin(losses))]
        opposite = (np.array(places) - self._centre) @ (first - self._centre) < 0
        # A surface is nearly as plain to see from behind, so the best of each side is weighed.
        sides = [self._improved(first), self._improved(places[int(np.argmin(np.where(opposite, losses, np.inf)))])]
        best = min(sides, key=self._doubt)
        return origin if self._doubt(origin) < self._doubt(best) + _FAIR else best

    def _improved(self, place: Array) -> Array:
        loss, rng = self.unseen(place), np.random.default_rng(0)
        for step in np.geomspace(0.3, 0.02, 80):
            trial = place + rng.normal(size=3) * step * np.linalg.norm(place - self._centre) / np.sqrt(3)
            far = np.linalg.norm(trial - self._centre) / self._radius
            if 1.2 < far < 12 and (new := self.unseen(trial)) < loss:
                place, loss = trial, new
        return place

    def _doubt(self, viewpoint: Array) -> float:
        towards = unit(viewpoint - self._surfels.points)
        if self._outward is not None:
            return self.unseen(viewpoint) + 0.3 * float(np.mean(np.sum(self._outward * towards, axis=1) < 0))
        return self.unseen(viewpoint) - 0.15 * _convexity(self._surfels, towards)


def _convexity(surfels: Surfels, towards: Array) -> float:
    """From -1 to 1. Things bulge towards a sensor."""
    points, neighbours = surfels.points, surfels.neighbours[:, 1:]
    normals = surfels.normals * np.sign(np.sum(surfels.normals * towards, axis=1, keepdims=True))
    bends = np.sum((normals[neighbours] - normals[:, None]) * unit(points[neighbours] - points[:, None]), axis=-1)
    bends = np.clip(bends.mean(axis=1)[neighbours].mean(axis=1), -0.1, 0.1)  # a crease counts no more than a curve
    return float(np.clip(3 * bends.sum() / (np.abs(bends).sum() + 1e-9), -1, 1))


@kernel
def _unseen(points: Array, normals: Array, spacings: Array) -> float:
    widest = 1e-6
    for k in range(len(points)):
        if spacings[k] > 0 and points[k, 2] > 0:
            widest = max(widest, min(max(abs(points[k, 0]), abs(points[k, 1])) / points[k, 2], 1.5))
    focal, middle = 0.499 * _CELLS / widest, 0.5 * _CELLS
    front, lost, count = np.full((_CELLS, _CELLS), np.inf), 0.0, 1e-9
    for testing in range(2):
        for k in range(len(points)):
            x, y, z = points[k, 0], points[k, 1], points[k, 2]
            if spacings[k] == 0:
                continue
            count += testing
            if not max(abs(x), abs(y)) <= widest * z * 1.0001 or z <= 0:
                lost += testing
                continue
            u, v = focal * x / z + middle, focal * y / z + middle
            facing = abs(x * normals[k, 0] + y * normals[k, 1] + z * normals[k, 2]) / np.sqrt(x * x + y * y + z * z)
            if testing:
                slack = (2 * spacings[k] + z / focal) / max(facing, _GRAZING)
                lost += 1.0 if z > front[int(v), int(u)] + slack else max(1 - facing / _GRAZING, 0.0)
                continue
            reach = min(0.4 * spacings[k] * focal / z, 4.0)
            for row in range(max(int(v - reach + 0.5), 0), min(max(int(v + reach + 0.5), int(v) + 1), _CELLS)):
                for column in range(max(int(u - reach + 0.5), 0), min(max(int(u + reach + 0.5), int(u) + 1), _CELLS)):
                    front[row, column] = min(front[row, column], z)
    return lost / count
