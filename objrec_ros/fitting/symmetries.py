"""The part "symmetry": found on the surface that a sensor can see, or given by the user."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.spatial import cKDTree

from objrec_ros.arrays import Array, Arrays
from objrec_ros.geometry.coarsen import coarsened
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import look_at, sphere_directions, unit
from objrec_ros.geometry.raycast import RayCaster, outer_surface
from objrec_ros.geometry.symmetry import MOST_TURNS, Symmetry, generated, is_among, turns
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings

_VIEWS = 24
_PATCH = 4  # pixels across the least difference that a sensor resolves
_DIFFERING_SHARE = 0.01  # of the silhouette, in any one view
_STRAY_SHARE = 0.006  # of the surface, landing far from it: thin handles and pins
_HIGHEST_ORDER = 60
_FAILURES = 8  # of promising turns, after which the search ends
_ODD_ANGLES = np.array([0.71, 1.91, 2.77])  # no small multiple of one is a whole turn


def recipe(settings: Settings) -> str:
    return "2"


def learn(known: KnownObject, settings: Settings, progress: Callable[[float], None]) -> Arrays:
    given = known.overrides
    if "symmetry_rotations" in given:
        in_mesh = Symmetry(given["symmetry_centre"], given["symmetry_rotations"], given["symmetry_axes"])
        symmetry = in_mesh.shifted(known.model_from_object[:3, 3])
    else:
        symmetry = find_symmetry(known.model)
    return {
        "model_from_model": symmetry.sampled,
        "discrete": symmetry.discrete,
        "axes": symmetry.axes,
        "centre": symmetry.centre,
    }


def in_model_frame(known: KnownObject) -> Symmetry:
    part = known.parts["symmetry"]
    return Symmetry(part["centre"], part["discrete"][:, :3, :3], part["axes"])


def in_mesh_frame(known: KnownObject) -> Symmetry:
    return in_model_frame(known).shifted(-known.model_from_object[:3, 3])


def find_symmetry(mesh: Mesh) -> Symmetry:
    if mesh.one_sided:  # nothing is known of its other side
        return Symmetry()
    surface = _Surface(coarsened(mesh))
    axes = surface.likely_axes()
    return _continuous(surface, axes) or _discrete(surface, axes)


class _Surface:
    """Outer points, which weigh as much as they are seen, and tests of turns about their centroid."""

    def __init__(self, mesh: Mesh) -> None:
        from scipy.ndimage import distance_transform_edt

        self._diameter, self._box_centre = mesh.diameter, mesh.centre
        self._tolerance = min(0.04 * mesh.diameter, max(0.003, 0.015 * mesh.diameter))
        points, normals = outer_surface(mesh, mesh.diameter / 56, views=50)
        order = np.random.default_rng(0).permutation(len(points))
        self._points, self._normals = points[order], normals[order]
        self._tree = cKDTree(self._points, balanced_tree=False, compact_nodes=False)
        self.centroid, self._spread = points.mean(axis=0), np.cov(points.T) / mesh.diameter**2
        self._cell = mesh.diameter / 56
        self._corner = points.min(axis=0) - 4 * self._cell
        cells = ((points - self._corner) / self._cell).astype(int)
        empty = np.ones(cells.max(axis=0) + 5, bool)
        empty[tuple(cells.T)] = False
        self._distances = distance_transform_edt(empty)

        self._caster, radius = RayCaster(mesh), np.linalg.norm(mesh.extremes - mesh.centre, axis=1).max()
        steps = np.arange(-radius, radius, max(self._tolerance / 2, mesh.diameter / 80))
        views = [look_at(mesh.centre + mesh.diameter * way, mesh.centre) for way in sphere_directions(_VIEWS)]
        self._eyes = np.array([np.dstack(np.meshgrid(steps, steps)) @ view[:3, :2].T + view[:3, 3] for view in views])
        self._ways = np.array(views)[:, None, None, :3, 2]
        self._depths = self._seen(np.eye(3), self.centroid)

    def likely_axes(self) -> Array:
        """An axis of symmetry is a principal axis, but equal moments leave those undetermined."""
        moments, principal = np.linalg.eigh(self._spread)
        equal = np.diff(moments) < 0.15 * moments[1:]
        axes, angles = [principal.T], np.radians(np.arange(1.5, 180, 1.5))[:, None]
        axes += [np.cos(angles) * principal[:, i] + np.sin(angles) * principal[:, i + 1] for i in np.flatnonzero(equal)]
        return np.vstack([*axes, sphere_directions(3000)[:1500]] if equal.all() else axes)

    def roughly_off(self, rotations: Array) -> Array:
        """A quick mean square distance in cells, to rank many turns."""
        moved = (self._points[:120] - self.centroid) @ np.swapaxes(rotations, -1, -2) + self.centroid
        cells = tuple(np.moveaxis(((moved - self._corner) / self._cell).astype(int), -1, 0))
        return np.mean(self._distances.take(np.ravel_multi_index(cells, self._distances.shape, "clip")) ** 2, axis=-1)

    def fitted(self, axis: Array, angles: Array) -> tuple[Array, Array]:
        """The axis near this one, and a point on it, whose turns by these angles best keep the surface."""
        centre, count = self.centroid, 500 // len(angles)
        for _ in range(4):
            rows, residuals = [], []
            for rotation in turns(axis, angles):
                arms = self._points[:count] - centre
                moved = arms @ rotation.T
                nearest = self._tree.query(moved + centre)[1]
                normals = self._normals[nearest]
                residual = np.sum((moved + centre - self._points[nearest]) * normals, axis=1)
                alike = np.sum(self._normals[:count] @ rotation.T * normals, axis=1) > 0.7
                weights = alike / np.hypot(1, 4 * residual / self._tolerance) ** 2
                tilt = (np.cross(moved, normals) - np.cross(arms, normals @ rotation)) / self._diameter
                rows.append(np.hstack([tilt, normals - normals @ rotation]) * weights[:, None])
                residuals.append(residual * weights)
            jacobian = np.vstack(rows)
            step = np.linalg.solve(jacobian.T @ jacobian + 0.05 * np.eye(6), -jacobian.T @ np.concatenate(residuals))
            axis, centre = unit(axis + np.cross(step[:3] / self._diameter, axis)), centre + step[3:]
        # Meshes from CAD have their axes exactly along their frame's.
        return unit(np.where(np.abs(axis) < 0.003, 0, axis)), centre

    def snapped(self, centre: Array) -> Array:
        return np.where(np.abs(centre - self._box_centre) < 0.002 * self._diameter, self._box_centre, centre)

    def keeps(self, rotations: Array, centre: Array) -> bool:
        """Whether no depth image tells the turned object from the object."""
        for rotation in rotations:
            moved = (self._points[:3000] - centre) @ rotation.T + centre
            if np.isinf(self._tree.query(moved, distance_upper_bound=3 * self._tolerance)[0]).mean() > _STRAY_SHARE:
                return False
            differing = np.abs(self._seen(rotation, centre) - self._depths) > self._tolerance
            patches = [cv2.erode(view, np.ones((_PATCH, _PATCH))).sum() for view in differing.view(np.uint8)]
            if np.any(patches > _DIFFERING_SHARE * np.sum(self._depths < 2 * self._diameter, axis=(1, 2))):
                return False
        return True

    def _seen(self, rotation: Array, centre: Array) -> Array:
        hits = self._caster.cast((self._eyes - centre) @ rotation.T + centre, self._ways @ rotation.T)
        return np.minimum(hits.distances, 3 * self._diameter)


def _continuous(surface: _Surface, axes: Array) -> Symmetry | None:
    off = surface.roughly_off(np.stack([turns(axes, angle) for angle in _ODD_ANGLES[:2]])).max(axis=0)
    axis, centre = surface.fitted(axes[np.argmin(off)], _ODD_ANGLES)
    if not surface.keeps(turns(axis, _ODD_ANGLES), centre):
        return None
    across = unit(np.cross(axis, np.eye(3)[np.argmin(np.abs(axis))]))
    if surface.keeps(turns(across, _ODD_ANGLES), centre):
        return Symmetry(surface.snapped(centre), axes=np.eye(3))
    flipped = centre + axis * (axis @ (surface.fitted(across, np.array([np.pi]))[1] - centre))
    flip = turns(across, np.array([0, np.pi]))
    if surface.keeps(flip[1:], flipped):
        return Symmetry(surface.snapped(flipped), flip, axis[None])
    return Symmetry(surface.snapped(centre), axes=axis[None])


def _discrete(surface: _Surface, axes: Array) -> Symmetry:
    """Grow a group from the most promising turns. Only a principal axis can have an order above five."""
    pairs = [(axis, order) for axis in range(3) for order in range(_HIGHEST_ORDER, 5, -1)]
    pairs += [(axis, order) for order in (5, 4, 3, 2) for axis in range(len(axes))]
    which, orders = np.array(pairs).T
    candidates = turns(axes[which], 2 * np.pi / orders)
    off, high = surface.roughly_off(candidates), orders > 5
    # A slight turn moves any round thing little. Teeth show in that half the turn fits worse.
    halfway = surface.roughly_off(turns(axes[which[high]], np.pi / orders[high]))
    off[high] = np.where(halfway > 1.5 * off[high] + 0.05, off[high], np.inf)
    ranked = np.argsort(off, kind="stable")
    ranked = ranked[off[ranked] < min(1.0, 2 * off.min() + 0.4)]

    group, generators, failures = np.eye(3)[None], np.empty((0, 3, 3)), 0
    centre, pinned, pulls = surface.centroid, 1e-3 * np.eye(3), 1e-3 * surface.centroid
    while len(ranked) and failures < _FAILURES:
        best, order = ranked[0], orders[ranked[0]]
        axis, point = surface.fitted(axes[which[best]], np.array([2 * np.pi / order * np.ceil(order / 3)]))
        turn, across = turns(axis[None], 2 * np.pi / order), np.eye(3) - np.outer(axis, axis)
        # The centre is the point nearest to all the axes.
        moved_centre = np.linalg.solve(pinned + across, pulls + across @ point)
        grown = generated(np.vstack([generators, turn])) if surface.keeps(turn, point) else group
        # Slight asymmetries add up, so the most doubtful products of the new turn are checked too.
        products = grown[~is_among(grown, np.vstack([group, turn]))]
        products = products[np.argsort(surface.roughly_off(products))[-3:]]
        if len(group) < len(grown) <= MOST_TURNS and surface.keeps(products, moved_centre):
            group, generators = grown, np.vstack([generators, turn])
            centre, pinned, pulls = moved_centre, pinned + across, pulls + across @ point
        else:
            failures += 1
        settled = is_among(candidates[ranked], np.vstack([group, candidates[best, None]]), 0.15) & (orders[ranked] <= 5)
        ranked = ranked[~(settled | is_among(candidates[ranked], np.vstack([group, candidates[best, None]]), 0.002))]
    return Symmetry(surface.snapped(centre), group)
