"""Simulated depth frames with their truth, as varied as real tables, sensors and meshes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial import cKDTree

from objrec_ros.arrays import Array, Pose
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import inverse
from objrec_ros.library.known import KnownObject
from objrec_ros.simulation.parts import random_shape
from objrec_ros.simulation.render import correlated_noise, depth_view
from objrec_ros.simulation.scenes import table_scene
from objrec_ros.simulation.solids import blended, box, placed

SHAPES, _LUMPS = 160, range(100, 130)
_LIBRARY = 12


@dataclass(frozen=True)
class Case:
    frame: Frame
    library: Array  # indices into the shapes
    truth: Hypotheses  # its objects count through `library`


def make_shape(seed: int) -> Mesh:
    rng = np.random.default_rng(1000 + seed)
    return _lump(rng) if seed in _LUMPS else random_shape(rng)


def make_cases(shapes: Sequence[KnownObject], seed: int) -> list[Case]:
    """One frame, with a library that knows most of what is in it, and with one that knows little."""
    rng = np.random.default_rng(seed)
    library = rng.choice(len(shapes), _LIBRARY, replace=False)
    piled = rng.random() < 0.25
    many_alike = rng.random() < (0.5 if piled else 0.12)
    count = rng.choice([2, 6, 9, 12], p=[0.08, 0.2, 0.4, 0.32])
    present = rng.choice(rng.choice([1, 2, 4]), count) if many_alike else np.arange(count) % (_LIBRARY - 2)
    usual, *odd = rng.choice([0, 0.5, 1.0, 1.5, 2.2], 1 + count, p=[0.25, 0.27, 0.26, 0.15, 0.07])
    errors = np.where(rng.random(count) < 0.25, odd, usual)
    meshes = [_as_built(shapes[library[index]].model, each, rng) for index, each in zip(present, errors, strict=True)]
    focal = rng.choice([525.0, 575.0, 620.0, 900.0, 1070.0], p=[0.2, 0.4, 0.1, 0.2, 0.1])
    scene = table_scene(
        meshes,
        rng,
        [_stranger(rng) for _ in range(rng.integers(0, 3 if many_alike and piled else 3 + count))],
        gap=rng.choice([-0.015, -0.005, 0.0, 0.01, 0.05]),
        wall=rng.random() < 0.3,
        piled=piled,
        camera=Camera(640, 480, focal, focal, 319.5, 239.5),
        distance=rng.uniform(0.6, 1.3),
        elevation=None if piled else rng.uniform(0.25, 1.2),
    )
    if rng.random() < 0.4:
        scene = replace(scene, surroundings=_with_board(scene.surroundings, rng))
    view = depth_view(scene, rng, rng.choice([0.0, 0.3, 0.7, 1.0, 1.5], p=[0.05, 0.1, 0.25, 0.4, 0.2]))
    hits = scene.caster.look(scene.camera, scene.world_from_camera)
    depth = _with_faults(_with_dents(view.pixels, hits.meshes, errors, usual, rng), rng)
    if rng.random() < 0.1:  # as in a cropped cloud, or on a table that returns no light
        height = scene.camera.pixel_rays() @ scene.world_from_camera[2, :3] * np.minimum(hits.distances, 9)
        depth[np.abs(height + scene.world_from_camera[2, 3] - 0.25) > 0.245] = 0
    truth = Hypotheses(present, scene.camera_from_object)
    others = rng.choice(np.setdiff1d(np.arange(len(shapes)), library), rng.choice([1, 1, 3, 7, 7, 15]), replace=False)
    frame, kept = Frame(View(depth, view.camera)), rng.choice([0, 1, 1, 2, 4])
    return [Case(frame, library, truth), Case(frame, np.concatenate([library[:kept], others]), truth[present < kept])]


def pose_errors(known: KnownObject, poses: Pose, truth: Pose) -> tuple[Array, Array]:
    """In diameters: the farthest that a point is off, up to symmetry, and how far apart the two surfaces lie."""
    points, diameter = known.parts["surface"]["fit_points"][:, :3], known.parts["shape"]["diameter"]
    offsets, symmetries = inverse(truth) @ poses, known.parts["symmetry"]["model_from_model"]
    moved = points[:100] @ np.swapaxes(offsets[:, :3, :3], 1, 2) + offsets[:, None, :3, 3]
    twins = points[:20] @ np.swapaxes(symmetries[:, :3, :3], 1, 2) + symmetries[:, None, :3, 3]
    farthest = np.linalg.norm(moved[:, None, :20] - twins, axis=-1).max(axis=-1).min(axis=-1)
    return farthest / diameter, np.percentile(cKDTree(points).query(moved)[0], 90, axis=-1) / diameter


def _stranger(rng: Generator) -> Mesh:
    return _lump(rng) if rng.random() < 0.3 else random_shape(rng).scaled(rng.choice([0.6, 1.0, 1.0, 1.4]))


def _lump(rng: Generator) -> Mesh:
    """A smooth thing with few features, like a fruit, a tube or a soft toy, which is easily seen where it is not."""
    joints, radii = np.cumsum(rng.normal((20, 0, 0), 14, (4, 3)), axis=0), rng.uniform(6, 24, 4)
    links = [(0, 1), (rng.integers(2), 2), (rng.integers(3), 3)][: rng.integers(1, 4)]
    lump = blended(np.array([(*joints[a], *joints[b], radii[a], radii[b]) for a, b in links]), rng.uniform(2, 5))
    lump = Mesh(lump.vertices * (1, rng.uniform(0.7, 1.4), rng.uniform(0.5, 1.1)), lump.triangles)
    return lump.scaled(rng.uniform(0.08, 0.2) / lump.diameter)


def _as_built(mesh: Mesh, error: float, rng: Generator) -> Mesh:
    """The real thing is never quite its mesh: scans are warped, and parts shrink or bend."""
    waves = rng.normal(0, 6 / mesh.diameter, (3, 6))
    bend = np.sin(mesh.vertices @ waves + rng.uniform(0, 6, 6)) @ rng.normal(0, 0.004 * mesh.diameter, (6, 3))
    stretch = rng.normal(0, 0.015) + rng.normal(0, 0.012, 3)
    return Mesh(mesh.vertices + error * (bend + mesh.vertices * stretch), mesh.triangles)


def _with_board(surroundings: Sequence[Mesh], rng: Generator) -> tuple[Mesh, ...]:
    """The objects stand on a tray or board that lies on the table."""
    thickness = rng.uniform(0.004, 0.03)
    board = placed(box(rng.uniform(0.45, 0.8), rng.uniform(0.45, 0.8), thickness), (0, 0, -thickness))
    return (placed(surroundings[0], (0, 0, -thickness)), board, *surroundings[1:])


def _field(rng: Generator, grain: float) -> Array:
    return correlated_noise(rng, (480, 640), grain)


def _with_dents(depth: Array, owners: Array, errors: Array, usual: float, rng: Generator) -> Array:
    """Scans miss fine relief and close over hollows, and a sensor reads some materials too deep."""
    # After the objects come the table and the floor; what follows, and a miss, get the usual error.
    offsets = (
        np.concatenate([errors, [0, 0, usual]])[np.minimum(owners, len(errors) + 2)]
        * 0.0012
        * depth
        * (_field(rng, rng.uniform(6, 12)) + 0.7 * _field(rng, 25))
    )
    for owner, error in enumerate(errors):
        rows, columns = np.nonzero(owners == owner)
        offsets[rows, columns] += error * rng.normal(0.001, 0.002)
        if len(rows) > 200 and rng.random() < 0.2 * error:
            at = rng.integers(len(rows))
            offset = np.column_stack([rows - rows[at], columns - columns[at]]) @ (
                np.eye(2) + rng.normal(0, 0.3, (2, 2))
            )
            hollow = np.argsort(np.linalg.norm(offset, axis=1))[: int(len(rows) * rng.uniform(0.02, 0.15))]
            offsets[rows[hollow], columns[hollow]] += rng.choice([-0.01, 0.01, 0.02, 0.05]) * rng.uniform(0.6, 1.4)
    return np.where(depth > 0, depth + offsets, 0).astype(np.float32)


def _with_faults(depth: Array, rng: Generator) -> Array:
    """What sensors and their drivers add: filled shadows, rounded corners, ragged or eroded outlines, and holes."""
    if rng.random() < 0.45:
        for _ in range(rng.integers(3, 20)):
            depth = np.where(depth > 0, depth, cv2.dilate(depth, np.ones((3, 3))))
    if rng.random() < 0.6:
        reach = rng.uniform(0.4, 1.5)
        moved = [pixels + np.float32(reach) * _field(rng, 8) for pixels in np.indices(depth.shape, np.float32)]
        depth = cv2.medianBlur(cv2.remap(depth, moved[1], moved[0], cv2.INTER_NEAREST), rng.choice([3, 5]))
    if rng.random() < 0.4:
        nearer = cv2.erode(np.where(depth > 0, depth, 99), np.ones((rng.choice([2, 3]), 3)))
        depth = np.where(depth - nearer > 0.008, nearer, depth)
    if rng.random() < 0.35:  # a matching window cannot see into narrow hollows
        window = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (rng.choice([5, 7, 9]),) * 2)
        bridged = cv2.morphologyEx(np.where(depth > 0, depth, 99), cv2.MORPH_OPEN, window)
        depth = np.where(depth > 0, bridged, 0)
    if rng.random() < 0.6:
        depth = (depth > 0) * cv2.bilateralFilter(depth, 9, rng.uniform(0.005, 0.025), rng.uniform(1, 3))
    if rng.random() < 0.25:
        size = rng.choice([3, 5, 7])
        depth = depth * (cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((size, size))) < 0.015 * size * depth)
    if rng.random() < 0.25:
        depth = depth * (_field(rng, 12) < rng.uniform(0.9, 2))
    if rng.random() < 0.6:  # a driver's smoothing leaves the sensor's noise as large as it was
        depth = depth + depth**2 * np.float32(rng.uniform(0.0003, 0.0012)) * _field(rng, rng.uniform(2.5, 5))
    return depth.astype(np.float32)
