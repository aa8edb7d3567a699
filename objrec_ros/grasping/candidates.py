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
from objrec_ros.grasping.gripper import BUNCH, Candidates, bounding_spheres, clearances, openings, swept_boxes
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.settings.arm import GripperSettings

_SEEDS = 5000  # first contacts
_PAIRS = 2000
_APPROACHES = 16  # about each pair's line
_KEPT = 1500
_BELOW_USERS = 0.25  # ranks computed grasps after any free one of the user's
# Each pair is for sure grasps, and for the second-rate ones that thin rims and tight curves allow.
_POSE_ERRORS = (0.002, 0.0008)  # by which a grasp may be off and must still hold
_PAD_GIVES = (0.0015, 0.004)  # by which the surface under a finger may stand above the contact
_SECOND_RATE = 0.6
_WITHIN_CONE = 0.85  # of the friction angle
_LEAST_GAP = 0.002  # between an open finger and its contact


def recipe(settings: Settings) -> str:
    g = settings.gripper
    return repr((5, g.opening, g.friction, g.finger_size, g.palm_size, g.fingertip, g.finger_gap, g.approach))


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
        **_near_cells(points, max(0.003, mesh.diameter / 100)),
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
    spacing = mesh.diameter / 60
    places = np.column_stack([centres, 6 * spacing * np.abs(closings), widths / 2])
    chosen = np.sort(np.random.default_rng(0).permutation(_spread(places[ranked], spacing))[:_PAIRS])
    chosen = ranked[chosen]

    pair = np.repeat(chosen, _APPROACHES)
    angles = np.tile(np.arange(_APPROACHES) * 2 * np.pi / _APPROACHES, len(chosen))[:, None]
    y, first = closings[pair], _across(closings[pair])
    z = np.cos(angles) * first + np.sin(angles) * np.cross(y, first)
    poses = make_pose(np.stack([np.cross(y, z), y, z], axis=-1), centres[pair])
    widths, qualities = widths[pair], qualities[pair]
    own, outer = (
        _bunched(points[_spread(points, min(max(0.002, mesh.diameter / 80), 0.004))]),
        openings(gripper, widths) / 2,
    )
    spheres, boxes = bounding_spheres(own), swept_boxes(gripper, _POSE_ERRORS[0])

    def clear(tried: Array, give: float) -> Array:
        grasps = Candidates(poses, np.minimum(widths / 2 + give, outer), outer, boxes)
        return clearances(grasps, tried, np.eye(4), own, spheres, np.arange(len(spheres)), 1e-4, len(tried)) > 0

    clears = clear(np.arange(len(poses)), _PAD_GIVES[0])
    qualities[~clears] *= _SECOND_RATE
    clears[~clears] = clear(np.flatnonzero(~clears), _PAD_GIVES[1])
    free = np.flatnonzero(clears)
    free = free[np.argsort(-qualities[free], kind="stable")]
    # Thin out the similar ones, so that every side of the object keeps grasps.
    places = np.column_stack([centres[pair], 0.25 * mesh.diameter * z, 0.12 * mesh.diameter * np.abs(y)])[free]
    while len(kept := free[_spread(places, spacing)]) > _KEPT:
        spacing *= 1.2
    return poses[kept], widths[kept], qualities[kept]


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

    across, reach = _across(closings), widths / 2 + _LEAST_GAP
    ring = np.stack([across, -across, np.cross(closings, across), np.cross(across, closings)])
    shifts = np.vstack([0 * ring[:1], _POSE_ERRORS[1] * ring, _POSE_ERRORS[0] * ring])
    outward = np.stack([closings, -closings])[:, None]
    hits = caster.cast(centres + shifts + outward * reach[:, None], -outward)
    touching = hits.distances < np.minimum(2 * _LEAST_GAP + 0.001, 2 * reach - _LEAST_GAP)
    if mesh.one_sided:
        touching &= np.sum(mesh.face_normals[hits.triangles] * outward, axis=-1) > 0
    slants = np.where(touching, np.arccos(np.clip(np.sum(hits.normals * outward, axis=-1), -1, 1)) / cone, np.inf)
    worst, sure = slants[:, :5].max(axis=(0, 1)), slants.max(axis=(0, 1)) < _WITHIN_CONE
    good = np.flatnonzero((worst < _WITHIN_CONE) & (2 * reach - hits.distances[:, 0].sum(axis=0) <= widest))
    first, second = reach[good] - hits.distances[:, 0, good]
    centres, widths = centres[good] + closings[good] * (first - second)[:, None] / 2, first + second
    snug = (openings(gripper, widths) - widths) / (2 * gripper.finger_gap)
    qualities = 0.95 * (1 - 0.5 * worst[good]) * (0.6 + 0.4 * snug) * np.where(sure[good], 1, _SECOND_RATE)
    return centres[widths > 0], closings[good][widths > 0], widths[widths > 0], qualities[widths > 0]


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
