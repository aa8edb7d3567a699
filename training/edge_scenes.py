"""Simulated scenes for boundary stereo, spoiled as real ones are: patterns, dark parts, noise, blur and a bent rig."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array
from objrec_ros.fitting.hypotheses import Hypotheses, pooled
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import make_pose
from objrec_ros.library.known import KnownObject
from objrec_ros.simulation.parts import random_shape
from objrec_ros.simulation.render import L_RIG, grey_views
from objrec_ros.simulation.scenes import Scene, table_scene

CAMERA = Camera(640, 480, 800.0, 800.0, 319.5, 239.5)


def labelled_frame(objects: Sequence[KnownObject], rng: Generator) -> tuple[Frame, Hypotheses, Array]:
    """A frame with a few of the objects among strangers, their true poses, and how much of each is visible."""
    chosen = rng.integers(len(objects), size=5)
    strangers = [random_shape(rng) for _ in range(rng.integers(0, 4))]
    strangers = [mesh.scaled(rng.uniform(0.07, 0.15) / mesh.diameter) for mesh in strangers]
    meshes = [objects[index].model for index in chosen]
    scene = table_scene(meshes, rng, strangers, piled=rng.random() < 0.3, camera=CAMERA)
    views = _spoiled(scene, grey_views(scene, rng, L_RIG, noise=0), rng)
    return Frame(images=views), Hypotheses(chosen, scene.camera_from_object), scene.visible_fractions


def lookalike_frame(objects: Sequence[KnownObject], rng: Generator) -> tuple[Frame, Hypotheses, Array]:
    """The same with none of the objects, but copies that are stretched along one axis."""
    meshes = []
    for index in rng.integers(len(objects), size=6):
        mesh = objects[index].model
        stretch = np.where(np.arange(3) == rng.integers(3), rng.uniform(1.15, 1.35) ** rng.choice([-1, 1]), 1)
        meshes.append(Mesh(mesh.vertices * stretch, mesh.triangles))
    scene = table_scene(meshes, rng, camera=CAMERA)
    return Frame(images=_spoiled(scene, grey_views(scene, rng, L_RIG, noise=0), rng)), pooled(), np.empty(0)


def _spoiled(scene: Scene, views: Sequence[View], rng: Generator) -> tuple[View, ...]:
    table, solids = len(scene.meshes), len(scene.solids)
    paint = np.exp(rng.uniform(-1.5, 0, solids) * rng.choice([0.3, 1.0]))
    paint[table] = rng.uniform(0.8, 3.5)
    waves, phases = rng.normal(0, rng.uniform(60, 350), (3, 8)), rng.uniform(0, 2 * np.pi, 8)
    sharpness, contrast = rng.choice([0.4, 0.4, 5.0]), np.zeros(solids)
    contrast[table] = rng.uniform(0, 0.3)
    contrast[table + 1 :] = rng.uniform(-0.4, 0.4, solids - table - 1).clip(0)
    blur, noise, bend = rng.uniform(0.2, 0.8), rng.uniform(0.7, 2.5), rng.uniform(0, 0.25) / CAMERA.fx
    spoiled: list[View] = []
    for view in views:
        pose, fine = scene.world_from_camera @ view.frame_from_camera, CAMERA.resized(1280, 960)
        hits = scene.caster.look(fine, pose)
        points = fine.pixel_rays() @ pose[:3, :3].T * np.minimum(hits.distances, 10)[..., None] + pose[:3, 3]
        pattern = np.tanh(sharpness * np.sin((points @ waves + phases).astype(np.float32)).sum(axis=-1))
        gains = paint[hits.meshes] * (1 + contrast[hits.meshes] * pattern)
        # Paint changes a part's brightness, but must not move or double the blurred step at its outline.
        plain = np.where(hits.meshes == table, 50.0, 130.0)
        painted, plain = _blurred(gains * plain), _blurred(plain)
        grey = cv2.GaussianBlur(view.pixels * painted / plain, (0, 0), blur) * rng.uniform(0.93, 1.07)
        pixels = np.clip(np.rint(grey + rng.normal(0, noise, grey.shape)), 0, 255).astype(np.uint8)
        error = make_pose(Rotation.from_rotvec(rng.normal(0, bend, 3) * bool(spoiled)).as_matrix())
        spoiled.append(replace(view, pixels=pixels, frame_from_camera=view.frame_from_camera @ error))
    return tuple(spoiled)


def _blurred(fine: Array) -> Array:
    return cv2.GaussianBlur(cv2.resize(fine, (CAMERA.width, CAMERA.height), interpolation=cv2.INTER_AREA), (0, 0), 0.6)


def pose_errors(objects: Sequence[KnownObject], found: Hypotheses, truth: Hypotheses) -> Array:
    """(found, true): the farthest that a point is from its true place, in diameters and up to symmetry."""
    errors = np.full((len(found), len(truth)), np.inf)
    for column, (index, true_pose) in enumerate(zip(truth.objects, truth.frame_from_model, strict=True)):
        shape, copies = objects[index].parts["shape"], true_pose @ objects[index].parts["symmetry"]["model_from_model"]
        points = np.vstack([shape["extremes"].T, np.ones(len(shape["extremes"]))])
        for row in np.flatnonzero(found.objects == index):
            distances = np.linalg.norm((found.frame_from_model[row] - copies) @ points, axis=1)
            errors[row, column] = distances.max(axis=1).min() / shape["diameter"]
    return errors
