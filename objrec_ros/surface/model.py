"""The part "surface": a mesh's outer points as the depth methods and the fit need them."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy.spatial import cKDTree

from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import kernel
from objrec_ros.errors import InputError
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import inverse, look_at, transform, unit
from objrec_ros.geometry.raycast import RayCaster, outer_surface
from objrec_ros.geometry.zbuffer import project_vertices, rasterise
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.surface.icp import FIT_POINTS, OUTLINE_POINTS, VISIBLE_POINTS, view_directions
from objrec_ros.surface.points import AREA, COLUMNS, sampled, voxel_means
from objrec_ros.surface.turns import Anchors, turn_masks

_MOST_ANCHORS = 2000


def recipe(settings: Settings) -> str:
    return "2"


def sample_spacing(diameter: float) -> float:
    """A power of two of millimetres, so that objects of like size share one description of the scene."""
    # Household objects, from 96 to 304 mm, get one spacing; elsewhere an object spans 12 to 38 samples.
    finest, coarsest = (0.001 * 2 ** np.floor(np.log2(diameter / 0.001 / across)) for across in (19, 12))
    return float(np.clip(0.008, finest, coarsest))


def learn(known: KnownObject, settings: Settings, progress: Callable[[float], None]) -> Arrays:
    model = known.model
    spacing = sample_spacing(model.diameter)
    positions, normals = outer_surface(model, model.diameter / 80)
    if len(positions) < FIT_POINTS:
        raise InputError(f"{known.name}: the mesh has next to no surface that a camera could see")
    seen = np.zeros((len(positions), COLUMNS), np.float32)
    seen[:, :3], seen[:, 3:6], seen[:, AREA] = positions, normals, 1
    dense = _evened(seen, spacing / 2)
    samples = sampled(dense, spacing)
    progress(0.4)
    anchors = _without_twins(samples, known.parts["symmetry"]["model_from_model"], spacing)
    anchors = anchors[np.argsort(-anchors[:, AREA], kind="stable")[:_MOST_ANCHORS]]
    shuffled = seen[np.random.default_rng(0).permutation(len(seen))[: 10 * FIT_POINTS]]
    fit_points = shuffled[_spread_order(shuffled, FIT_POINTS, 0.02 * model.diameter)]
    return {
        "spacing": np.array(spacing),
        "samples": samples,
        "anchors": anchors,
        "masks": turn_masks(anchors, dense, spacing),
        "fit_points": fit_points,
        "visible": _visible_lists(model, fit_points),
        "outlines": np.array([_outline(known.parts["shape"], way) for way in view_directions()], np.float32),
    }


def by_spacing(objects: Sequence[KnownObject]) -> dict[float, list[int]]:
    groups = defaultdict(list)
    for index, known in enumerate(objects):
        groups[float(known.parts["surface"]["spacing"])].append(index)
    return groups


def joined_anchors(objects: Sequence[KnownObject], group: Sequence[int]) -> Anchors:
    parts = [objects[index].parts["surface"] for index in group]
    return Anchors(
        np.vstack([part["anchors"] for part in parts]),
        np.repeat(np.asarray(group, np.int64), [len(part["anchors"]) for part in parts]),
        np.vstack([part["masks"] for part in parts]),
    )


def _evened(seen: Array, pitch: float) -> Array:
    """Points `pitch` apart with their true areas, and normals as blurred as a depth camera's."""
    points, _ = voxel_means(seen, pitch)
    tree = cKDTree(points[:, :3])
    distances, nearest = tree.query(points[:, :3], 24, distance_upper_bound=1.6 * pitch)
    around = points[np.minimum(nearest, len(points) - 1)]
    facing = np.einsum("ij,ikj->ik", points[:, 3:6], around[..., 3:6])
    hits = around[..., AREA] * np.isfinite(distances) * (facing > -0.3)
    points[:, 3:6] = unit(np.einsum("ik,ikj->ij", hits, around[..., 3:6]))
    points[:, AREA] *= np.pi * (1.6 * pitch) ** 2 / hits.sum(axis=1)
    return points


def _without_twins(samples: Array, symmetries: Array, spacing: float) -> Array:
    """One of each set of points that the object's symmetries map onto each other."""
    features = np.hstack([samples[:, :3], spacing * samples[:, 3:6]])
    tree, twins = cKDTree(features), []
    for symmetry in symmetries[1:]:
        moved = np.hstack([transform(symmetry, samples[:, :3]), spacing * samples[:, 3:6] @ symmetry[:3, :3].T])
        twins.append(tree.query(moved, distance_upper_bound=0.6 * spacing)[1])
    twins_of = np.array(twins, np.int64).reshape(-1, len(samples)).T
    kept, covered = [], np.zeros(len(samples) + 1, bool)
    for index in np.argsort(-samples[:, AREA], kind="stable"):
        if not covered[index]:
            kept.append(index)
            covered[twins_of[index]] = True
    return samples[kept]


@kernel
def _spread_order(points: Array, count: int, normal_weight: float) -> Array:
    """Farthest-point order, in which every prefix covers the surface evenly."""
    order, gaps = np.zeros(count, np.int64), np.full(len(points), np.inf, np.float32)
    weight = np.float32(normal_weight**2)
    for k in range(1, count):
        last = points[order[k - 1]]
        for p in range(len(points)):
            gap = (points[p, 0] - last[0]) ** 2 + (points[p, 1] - last[1]) ** 2 + (points[p, 2] - last[2]) ** 2
            turn = (points[p, 3] - last[3]) ** 2 + (points[p, 4] - last[4]) ** 2 + (points[p, 5] - last[5]) ** 2
            gaps[p] = min(gaps[p], gap + weight * turn)
        order[k] = np.argmax(gaps)
    return order


def _visible_lists(model: Mesh, points: Array) -> Array:
    """For each direction of view, the first points that are seen from it, padded with -1."""
    directions = view_directions()
    lifted = points[:, :3] + 0.002 * model.diameter * points[:, 3:6]
    seen = ~RayCaster(model).blocked(lifted, directions[:, None]) & (directions @ points[:, 3:6].T > 0.1)
    lists = np.full((len(directions), VISIBLE_POINTS), -1, np.int16)
    for row, mask in zip(lists, seen, strict=True):
        chosen = np.flatnonzero(mask)[:VISIBLE_POINTS]
        row[: len(chosen)] = chosen
    return lists


def _outline(shape: Arrays, direction: Array) -> Array:
    """Points evenly along the outline as seen from a direction, each with a point of free space beside it."""
    diameter, camera = float(shape["diameter"]), Camera(96, 96, 300.0, 300.0, 47.5, 47.5)
    model_from_camera = look_at(6 * diameter * direction, (0, 0, 0))
    projected = project_vertices(shape["vertices"], inverse(model_from_camera), *camera.intrinsics)
    depth = rasterise(projected, shape["triangles"], camera.height, camera.width)
    if not depth.any():
        return np.zeros((OUTLINE_POINTS, 6))
    # A pixel is a fiftieth of the diameter. The inner points stay clear of the rim, unless the shape is thin there.
    covered = (depth > 0).astype(np.uint8)
    inner = cv2.erode(covered, np.ones((3, 3)))
    inner = np.where(cv2.dilate(inner, np.ones((5, 5))), inner, covered)
    halo = cv2.dilate(covered, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9)))
    around = np.vstack(cv2.findContours(halo, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0])[:, 0]
    outside, inside = around[np.arange(OUTLINE_POINTS) * len(around) // OUTLINE_POINTS], np.argwhere(inner.T)
    inside = inside[np.argmin(np.sum((outside[:, None] - inside) ** 2, axis=2), axis=1)]
    z = depth[inside[:, 1], inside[:, 0], None]
    return np.hstack([transform(model_from_camera, z * camera.rays(*pixels.T)) for pixels in (inside, outside)])
