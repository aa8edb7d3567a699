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
from objrec_ros.simulation.solids import box, placed

_LIBRARY = 12


@dataclass(frozen=True)
class Case:
    frame: Frame
    library: Array  # indices into the shapes; some of them are absent
    truth: Hypotheses  # its objects count through `library`


def make_case(shapes: Sequence[KnownObject], seed: int) -> Case:
    rng = np.random.default_rng(seed)
    library = rng.choice(len(shapes), _LIBRARY, replace=False)
    count = rng.choice([2, 6, 9, 12], p=[0.08, 0.2, 0.4, 0.32])
    present = rng.choice(rng.choice([2, 4]), count) if rng.random() < 0.15 else np.arange(count) % (_LIBRARY - 2)
    error = rng.choice([0, 0.5, 1.0, 1.5], p=[0.2, 0.3, 0.3, 0.2])
    meshes = [_as_built(shapes[library[index]].model, error, rng) for index in present]
    focal = rng.choice([525.0, 575.0, 620.0, 900.0, 1070.0], p=[0.2, 0.4, 0.1, 0.2, 0.1])
    piled = rng.random() < 0.25
    scene = table_scene(
        meshes,
        rng,
        [_stranger(rng) for _ in range(rng.integers(0, 3 + count))],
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
    depth = _with_faults(_with_dents(view.pixels, hits.meshes, len(meshes), error, rng), rng)
    if rng.random() < 0.1:  # as in a cropped cloud, or on a table that returns no light
        height = scene.camera.pixel_rays() @ scene.world_from_camera[2, :3] * np.minimum(hits.distances, 9)
        depth[np.abs(height + scene.world_from_camera[2, 3] - 0.25) > 0.245] = 0
    truth = Hypotheses(present, scene.camera_from_object)
    return Case(Frame(View(depth, view.camera)), library, truth)


def pose_errors(known: KnownObject, poses: Pose, truth: Pose) -> tuple[Array, Array]:
    """In diameters: the farthest that a point is off, up to symmetry, and how far apart the two surfaces lie."""
    points, diameter = known.parts["surface"]["fit_points"][:, :3], known.parts["shape"]["diameter"]
    offsets, symmetries = inverse(truth) @ poses, known.parts["symmetry"]["model_from_model"]
    moved = points[:100] @ np.swapaxes(offsets[:, :3, :3], 1, 2) + offsets[:, None, :3, 3]
    twins = points[:20] @ np.swapaxes(symmetries[:, :3, :3], 1, 2) + symmetries[:, None, :3, 3]
    farthest = np.linalg.norm(moved[:, None, :20] - twins, axis=-1).max(axis=-1).min(axis=-1)
    return farthest / diameter, np.percentile(cKDTree(points).query(moved)[0], 97, axis=-1) / diameter


def _stranger(rng: Generator) -> Mesh:
    return random_shape(rng).scaled(rng.choice([0.6, 1.0, 1.0, 1.4]))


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


def _with_dents(depth: Array, owners: Array, objects: int, error: float, rng: Generator) -> Array:
    """Scans miss fine relief and close over hollows, and a sensor reads some materials too deep."""
    is_object = (owners >= 0) & ((owners < objects) | (owners > objects + 1))
    offsets = is_object * error * 0.0012 * depth * (_field(rng, rng.uniform(6, 12)) + 0.7 * _field(rng, 25))
    for owner in range(objects):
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
