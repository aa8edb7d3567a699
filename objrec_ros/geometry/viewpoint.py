"""Where a cloud was seen from: a place from which none of its points hides another."""

from functools import cached_property

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel
from objrec_ros.geometry.poses import look_at, sphere_directions, unit
from objrec_ros.geometry.surfels import Surfels, make_surfels, thinned

_POINTS = 5000
_CELLS = 128  # along a side of the test image
_DIRECTIONS = 80
_GRAZING = 0.3  # the cosine below which sensors measure little
_AHEAD = 0.9  # the cosine to the z axis within which an optical frame has its cloud
_PLAIN = 0.08  # the share that noise hides, even from the sensor's own place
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
        """The share of points that are hidden or out of view from there."""
        return self._look(viewpoint)[0]

    def viewpoint(self, earlier: Array | None = None) -> Array:
        """The origin, or the viewpoint of the stream's earlier cloud, if that will do."""
        origin = np.zeros(3)
        unseen, grazing, _ = self._look(origin)
        if abs(unit(self._centre)[2]) > _AHEAD and unseen + 0.2 * grazing + self._turned_away(origin) < _PLAIN:
            return origin
        if earlier is not None and self.unseen(earlier) < _PLAIN:
            return earlier
        ways = sphere_directions(_DIRECTIONS)
        places = np.array([self._centre + far * self._radius * way for far in (1.3, 2.2, 5) for way in ways])
        losses, found = np.array([self._loss(place) for place in places]), []
        # A surface is nearly as plain to see from behind, so the best places all round are followed up.
        directions = unit(places - self._centre)
        front = directions @ directions[np.argmin(losses)] > -0.2
        for side in (front, ~front, front, ~front):
            start = np.argmin(np.where(side, losses, np.inf))
            found.append(self._improved(places[start]))
            losses[directions @ directions[start] > 0.7] = np.inf
        best = min(found, key=self._doubt)
        return origin if self._doubt(origin) < self._doubt(best) + _FAIR else best

    def _look(self, viewpoint: Array) -> tuple[float, float, float]:
        surfels = self._surfels
        axes = look_at(viewpoint, self._centre + 1e-9)[:3, :3]
        return _look((surfels.points - viewpoint) @ axes, surfels.normals @ axes, surfels.spacings)

    def _loss(self, viewpoint: Array) -> float:
        unseen, grazing, gaps = self._look(viewpoint)
        return unseen + 0.3 * grazing + 0.5 * gaps

    def _improved(self, place: Array) -> Array:
        from scipy.optimize import minimize

        def loss(offset: Array) -> float:
            far = float(np.linalg.norm(offset))  # outside the cloud, and no further back than helps
            return self._loss(self._centre + self._radius * offset) + 0.003 * far + 3 * max(1.2 - far, 0)

        start = (place - self._centre) / self._radius
        simplex = start + np.vstack([np.zeros(3), 0.25 * np.linalg.norm(start) * np.eye(3)])
        options = {"initial_simplex": simplex, "maxfev": 80}
        return self._centre + self._radius * minimize(loss, start, method="Nelder-Mead", options=options).x

    def _turned_away(self, viewpoint: Array) -> float:
        if self._outward is None:
            return 0.0
        return 0.3 * float(np.mean(np.sum(self._outward * (viewpoint - self._surfels.points), axis=1) < 0))

    def _doubt(self, viewpoint: Array) -> float:
        if self._outward is not None:
            return self._loss(viewpoint) + self._turned_away(viewpoint)
        on_table, up = self._table
        above = float(unit(viewpoint - on_table) @ unit(up))
        bulge = _convexity(self._surfels, unit(viewpoint - self._surfels.points))
        return self._loss(viewpoint) - 0.1 * bulge - 0.15 * float(np.sign(above) * np.linalg.norm(up))

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """A point of the largest plane, and its normal to the side that things stand on, as long as that is certain."""
        points, thickness = self._surfels.points, np.median(self._surfels.spacings)
        a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, 100))]
        normals = unit(np.cross(b - a, c - a))
        on_planes = (np.abs(points @ normals.T - np.sum(a * normals, axis=1)) < thickness) & normals.any(axis=1)
        plane = points[on_planes[:, np.argmax(on_planes.sum(axis=0))]]
        if len(plane) < 0.25 * len(points):
            return self._centre, np.zeros(3)
        variances, axes = np.linalg.eigh(np.cov(plane.T))
        local = (points - plane.mean(axis=0)) @ axes
        # The sides of a lone box lie at the rim of its face, and the floor beyond that of a table: neither counts.
        inside = np.sum(local[:, 1:] ** 2 / (variances[1:] + 1e-12), axis=1) < 2
        sides = np.sign(local[inside & (np.abs(local[:, 0]) > 2 * thickness), 0])
        return plane.mean(axis=0), axes[:, 0] * sides.sum() / (len(sides) + 0.005 * len(points))


def _convexity(surfels: Surfels, towards: Array) -> float:
    """From -1 to 1. Things bulge towards a sensor."""
    points, neighbours = surfels.points, surfels.neighbours[:, 1:]
    normals = surfels.normals * np.sign(np.sum(surfels.normals * towards, axis=1, keepdims=True))
    bends = np.sum((normals[neighbours] - normals[:, None]) * unit(points[neighbours] - points[:, None]), axis=-1)
    bends = np.clip(bends.mean(axis=1)[neighbours].mean(axis=1), -0.1, 0.1)  # a crease counts no more than a curve
    return float(np.clip(3 * bends.sum() / (np.abs(bends).sum() + 1e-9), -1, 1))


@kernel
def _look(points: Array, normals: Array, spacings: Array) -> tuple[float, float, float]:
    """The shares of points that are unseen and that are edge on, and how far the picture is from a solid patch.

    From the sensor's own place each object fills its shadow, so that the picture has the fewest gaps.
    """
    widest = 1e-6
    for k in range(len(points)):
        if spacings[k] > 0 and points[k, 2] > 0:
            widest = max(widest, min(max(abs(points[k, 0]), abs(points[k, 1])) / points[k, 2], 1.5))
    focal, middle = 0.499 * _CELLS / widest, 0.5 * _CELLS
    front, covered = np.full((_CELLS, _CELLS), np.inf), np.zeros((_CELLS, _CELLS), np.bool_)
    unseen, grazing, count = 0.0, 0.0, 1e-9
    for testing in range(2):
        for k in range(len(points)):
            x, y, z = points[k, 0], points[k, 1], points[k, 2]
            if spacings[k] == 0:
                continue
            count += testing
            if not max(abs(x), abs(y)) <= widest * z * 1.0001 or z <= 0:
                unseen += testing
                continue
            u, v = focal * x / z + middle, focal * y / z + middle
            if testing:
                facing = abs(x * normals[k, 0] + y * normals[k, 1] + z * normals[k, 2]) / np.sqrt(x * x + y * y + z * z)
                unseen += z > front[int(v), int(u)] + (2 * spacings[k] + z / focal) / max(facing, _GRAZING)
                grazing += max(1 - facing / _GRAZING, 0.0)
                continue
            front[int(v), int(u)] = min(front[int(v), int(u)], z)
            reach = min(max(0.8 * spacings[k] * focal / z, 0.5), 6.0)
            for row in range(max(int(v - reach + 0.5), 0), min(int(v + reach + 0.5), _CELLS)):
                for column in range(max(int(u - reach + 0.5), 0), min(int(u + reach + 0.5), _CELLS)):
                    covered[row, column] = True
                    if max(abs(row + 0.5 - v), abs(column + 0.5 - u)) < 0.4 * reach:
                        front[row, column] = min(front[row, column], z)
    n, su, sv, suu, svv, suv = 1e-9, 0.0, 0.0, 0.0, 0.0, 0.0
    for row in range(_CELLS):
        for column in range(_CELLS):
            if covered[row, column]:
                n, su, sv = n + 1, su + column, sv + row
                suu, svv, suv = suu + column * column, svv + row * row, suv + column * row
    spread = (suu / n - (su / n) ** 2) * (svv / n - (sv / n) ** 2) - (suv / n - su * sv / n**2) ** 2
    solidity = n / (12 * np.sqrt(max(spread, 1.0)))  # 1 for a parallelogram
    return unseen / count, grazing / count, max(1 - solidity, 0.0)
