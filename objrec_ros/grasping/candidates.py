"""The part "grasps": antipodal grasps that clear the object itself, and its outer points for clearing others."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

from objrec_ros.arrays import Array, Arrays, Pose
from objrec_ros.errors import InputError
from objrec_ros.geometry.coarsen import coarsened
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import make_pose, unit
from objrec_ros.geometry.raycast import RayCaster, outer_surface
from objrec_ros.grasping.gripper import BUNCH, bounding_spheres, clearances, openings, swept_boxes
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.settings.arm import GripperSettings

_SEEDS = 3000  # first contacts
_PAIRS = 500
_APPROACHES = 16  # about each pair's line
_KEPT = 1500
_BELOW_USERS = 0.25  # ranks computed grasps after any free one of the user's
_POSE_ERROR = 0.002  # by which a grasp may be off and must still hold
_PAD_GIVE = 0.0015  # by which the surface under a finger may stand above the contact
_LEAST_GAP = 0.002  # between an open finger and its contact


def recipe(settings: Settings) -> str:
    g = settings.gripper
    return repr((2, g.opening, g.friction, g.finger_size, g.palm_size, g.fingertip, g.finger_gap, g.approach))


def learn(known: KnownObject, settings: Settings, progress: Callable[[float], None]) -> Arrays:
    mesh, gripper = coarsened(known.model), settings.gripper
    points, normals = outer_surface(mesh, mesh.diameter / 50, views=40)
    order = np.random.default_rng(0).permutation(len(points))
    points, normals = points[order], normals[order]
    poses, widths, qualities = _antipodal_grasps(mesh, points, normals, gripper)

    if len(known.overrides.get("grasp_widths", ())):
        own_poses, own_widths = _users_grasps(known, gripper)
        poses, widths = np.vstack([own_poses, poses]), np.concatenate([own_widths, widths])
        qualities = np.concatenate([np.ones(len(own_widths)), _BELOW_USERS * qualities])
    return {
        "model_from_grasp": poses,
        "widths": widths,
        "qualities": qualities,
        "points": _bunched(points[_spread(points, max(0.005, mesh.diameter / 50))]),
        **_near_cells(points, min(mesh.diameter / 32, max(0.003, mesh.diameter / 100))),
    }


def _users_grasps(known: KnownObject, gripper: GripperSettings) -> tuple[Pose, Array]:
    """With their symmetric twins, since the reported pose may be any of those that look alike."""
    poses, widths = known.model_from_object @ known.overrides["grasp_poses"], known.overrides["grasp_widths"]
    if widths.max() > gripper.opening:
        raise InputError(
            f"{known.name}: a grasp is {widths.max():g} m wide, but gripper.opening is {gripper.opening:g} m"
        )
    if np.linalg.norm(poses[:, :3, 3], axis=1).max() > known.model.diameter:
        raise InputError(f"{known.name}: a grasp lies outside the object; give it in metres, in the mesh's frame")
    twins = known.parts["symmetry"]["model_from_model"]
    return (twins[:, None] @ poses).reshape(-1, 4, 4), np.tile(widths, len(twins))


def _antipodal_grasps(mesh: Mesh, points: Array, normals: Array, gripper: GripperSettings) -> tuple[Pose, Array, Array]:
    centres, closings, widths, qualities = _contact_pairs(mesh, points[:_SEEDS], normals[:_SEEDS], gripper)
    # Far from the centre of mass, the object's weight twists it out of the fingers.
    qualities *= 1 - 0.8 * np.linalg.norm(centres - points.mean(axis=0), axis=1) / mesh.diameter
    ranked = np.argsort(-qualities, kind="stable")
    spacing = mesh.diameter / 25
    places = np.column_stack([centres, 3 * spacing * np.abs(closings), widths / 2])
    chosen = ranked[_spread(places[ranked], spacing)]
    chosen = chosen[np.unique(np.linspace(0, len(chosen) - 1, min(len(chosen), _PAIRS)).astype(int))]

    pair = np.repeat(chosen, _APPROACHES)
    angles = np.tile(np.arange(_APPROACHES) * 2 * np.pi / _APPROACHES, len(chosen))[:, None]
    y, first = closings[pair], _across(closings[pair])
    z = np.cos(angles) * first + np.sin(angles) * np.cross(y, first)
    poses = make_pose(np.stack([np.cross(y, z), y, z], axis=-1), centres[pair])
    own = _bunched(points[_spread(points, mesh.diameter / 80)])
    inner, outer = widths[pair] / 2 + _PAD_GIVE, openings(gripper, widths[pair]) / 2
    boxes = swept_boxes(gripper, _POSE_ERROR)
    room = clearances(poses, inner, outer, boxes, own, bounding_spheres(own), 1e-4, len(poses))

    free = np.flatnonzero(room > 0)
    free = free[np.argsort(-qualities[pair[free]], kind="stable")]
    # Thin out the similar ones, so that every side of the object keeps grasps.
    places = np.column_stack([centres[pair[free]], 5 * spacing * z[free], 3 * spacing * np.abs(y[free])])
    while len(kept := _spread(places, spacing)) > _KEPT:
        spacing *= 1.15
    return poses[free[kept]], widths[pair[free[kept]]], qualities[pair[free[kept]]]


def _contact_pairs(
    mesh: Mesh, points: Array, normals: Array, gripper: GripperSettings
) -> tuple[Array, Array, Array, Array]:
    """Midpoints, directions, widths and qualities of contacts whose line lies within both friction cones."""
    caster, cone, widest = RayCaster(mesh), np.arctan(gripper.friction), gripper.opening - 2 * _LEAST_GAP
    # The other finger comes from beyond the object, or from inside a cavity: several starts find both.
    starts = np.repeat(widest * np.array([1, 0.45, 0.2]), len(points))
    points, closings = np.tile(points, (3, 1)), np.tile(normals, (3, 1))
    opposite = caster.cast(points - starts[:, None] * closings, closings)
    # Between faces that are not parallel, the best line halves their angle.
    near = (opposite.distances < starts - 5e-4) & (np.sum(opposite.normals * closings, axis=1) < -np.cos(2 * cone))
    widths, closings = (starts - opposite.distances)[near], unit(closings - opposite.normals)[near]
    centres = points[near] - closings * widths[:, None] / 2

    across = _across(closings)
    shifts = _POSE_ERROR * np.stack(
        [0 * across, across, -across, np.cross(closings, across), np.cross(across, closings)]
    )
    outward, reach = np.stack([closings, -closings])[:, None], widths / 2 + _LEAST_GAP
    hits = caster.cast(centres + shifts + outward * reach[:, None], -outward)
    touching = np.all(hits.distances < np.minimum(2 * _LEAST_GAP + 0.001, 2 * reach - _LEAST_GAP), axis=(0, 1))
    if mesh.one_sided:
        touching &= np.all(np.sum(mesh.face_normals[hits.triangles] * outward, axis=-1) > 0, axis=(0, 1))
    worst = np.arccos(np.clip(np.sum(hits.normals * outward, axis=-1).min(axis=(0, 1)), -1, 1))
    good = touching & (worst < 0.85 * cone)
    first, second = reach[good] - hits.distances[:, 0, good]
    centres, widths = centres[good] + closings[good] * (first - second)[:, None] / 2, first + second
    snug = (openings(gripper, widths) - widths) / (2 * gripper.finger_gap)
    qualities = 0.95 * (1 - 0.5 * worst[good] / cone) * (0.6 + 0.4 * snug)
    fits = (widths > 0) & (widths <= widest)
    return centres[fits], closings[good][fits], widths[fits], qualities[fits]


def _across(directions: Array) -> Array:
    """Perpendiculars that follow the mesh's axes where they can, as the faces of machined parts do."""
    return unit(np.cross(directions, np.eye(3)[np.argmin(np.abs(directions), axis=1)]))


def _spread(places: Array, spacing: float) -> Array:
    """The index of the first place in each cell, in order."""
    scatter = np.random.default_rng(0).integers(1, 2**50, places.shape[1])
    return np.sort(np.unique(np.round(places / spacing).astype(np.int64) @ scatter, return_index=True)[1])


def _bunched(points: Array) -> Array:
    """In an order that keeps neighbours together, with the last repeated to fill its bunch."""
    return points[np.pad(cKDTree(points).indices, (0, -len(points) % BUNCH), "edge")].astype(np.float64)


def _near_cells(points: Array, cell: float) -> Arrays:
    """The cells next to the surface, which tell the object's own readings from those of unknown things."""
    from scipy.ndimage import distance_transform_edt

    corner = points.min(axis=0) - 0.012 - cell
    cells = ((points - corner) / cell).astype(int)
    empty = np.ones(np.ceil((points.max(axis=0) + 0.012 + cell - corner) / cell).astype(int), bool)
    empty[tuple(cells.T)] = False
    return {"near": distance_transform_edt(empty) * cell <= max(0.005, cell), "near_origin": np.array([*corner, cell])}
