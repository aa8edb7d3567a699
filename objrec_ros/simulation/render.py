"""What a structured-light depth camera and a rig of grey cameras see of a scene."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from objrec_ros.arrays import Array, Pose
from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import make_pose, unit
from objrec_ros.simulation.scenes import Scene

# Left, right and third camera, each as `frame_from_camera`.
L_RIG = tuple(make_pose(translation=at) for at in ((0, 0, 0), (0.08, 0, 0), (0, -0.08, 0)))

_PROJECTOR = (0.075, 0.0, 0.0)
_DISPARITY_STEP = 2.85e-3  # in 1/m: an eighth of a pixel at a focal length of 585 over the projector's baseline
_FARTHEST = 5.0
_SUBPIXELS = 4  # rays along each side of a pixel on an edge


def depth_view(scene: Scene, rng: Generator, noise: float = 1.0) -> View:
    """`noise` is 0 for exact depth and 1 for a Kinect-like sensor, whose error grows with the square of the range."""
    camera, pose = scene.camera, scene.world_from_camera
    rays = (camera.pixel_rays() @ pose[:3, :3].T).astype(np.float32)
    hits = scene.caster.cast(pose[:3, 3], rays)
    depth = np.where(hits.distances < _FARTHEST, hits.distances, 0).astype(np.float32)
    if noise == 0:
        return View(depth, camera)

    def field(grain: float) -> Array:
        return correlated_noise(rng, depth.shape, grain)

    projector = pose[:3, :3] @ _PROJECTOR + pose[:3, 3]
    back = (projector - pose[:3, 3]).astype(np.float32) - rays * depth[..., None]
    shadowed = scene.caster.blocked(projector - 0.997 * back, back)
    facing = -np.einsum("...i,...i", hits.normals, rays) / np.sqrt(np.einsum("...i,...i", rays, rays))
    lost = shadowed | (depth == 0) | (facing < min(noise, 1.5) * (0.2 + 0.06 * field(3)))
    lost |= field(5) > 3.9 - 0.5 * min(noise, 2)

    # The matcher's window rounds creases, and lets a near surface spread over its outline.
    disparity: Array = 1 / hits.distances
    window = np.ones((3, 3), np.uint8)
    spread = cv2.dilate(disparity, window)
    at_jump = np.abs(spread + cv2.erode(disparity, window) - 2 * disparity) > 0.015
    rounded = cv2.GaussianBlur(disparity, (5, 5), 1.2 * noise)
    disparity = np.where(cv2.dilate(at_jump.view(np.uint8), window) > 0, disparity, rounded)
    disparity = np.where(at_jump & (noise * (0.8 + field(4)) > 0.5), spread, disparity)
    lost |= at_jump & (noise * field(2) > 0.9)
    sigma = noise * _DISPARITY_STEP * 0.3 / np.sqrt(np.maximum(facing, 0.15))
    disparity += sigma * (0.85 * field(2.5) + 0.4 * field(9) + 0.3 * field(1))
    disparity *= 1 + noise * 0.0012 * correlated_noise(np.random.default_rng(scene.seed), depth.shape, camera.width / 3)
    disparity[lost] = 0

    rows, columns = np.indices(depth.shape, np.float32)
    jitter = [pixels + np.float32(0.6 * noise) * field(3) for pixels in (columns, rows)]
    disparity = cv2.remap(disparity, jitter[0], jitter[1], cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    step = _DISPARITY_STEP * min(noise, 1)
    disparity = np.round(disparity / step) * step
    return View(np.divide(1, disparity, out=np.zeros_like(depth), where=disparity > 0), camera)


def grey_views(
    scene: Scene, rng: Generator, rig: Sequence[Pose] = L_RIG, noise: float = 1.0, camera: Camera | None = None
) -> tuple[View, ...]:
    """Untextured, shaded views with cast shadows and highlights. `noise` is the sensor's, in grey levels."""
    lens, views = camera or scene.camera, []
    for frame_from_camera in rig:
        pose = scene.world_from_camera @ frame_from_camera
        image = _shade(scene, pose, lens.pixel_rays())
        rows, columns = np.nonzero(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 6)
        down, across = (np.indices((_SUBPIXELS, _SUBPIXELS)).reshape(2, -1) + 0.5) / _SUBPIXELS - 0.5
        if len(rows):
            fine = _shade(scene, pose, lens.rays(columns[:, None] + across, rows[:, None] + down))
            image[rows, columns] = fine.mean(axis=1)
        image = cv2.GaussianBlur(image, (0, 0), 0.6) + noise * rng.standard_normal(image.shape, np.float32)
        views.append(View(np.clip(np.round(image), 0, 255).astype(np.uint8), lens, frame_from_camera))
    return tuple(views)


def _shade(scene: Scene, world_from_camera: Pose, rays: Array) -> Array:
    """Grey levels under a key light that casts shadows, a fill light and the sky."""
    style = np.random.default_rng(scene.seed)
    key = unit(style.normal((0, -0.3, 1), (0.35, 0.25, 0))).astype(np.float32)
    fill = unit(style.normal((0, -1, 0.4), (0.8, 0.1, 0))).astype(np.float32)
    albedo, gloss = style.uniform((0.5, 0), (0.95, 0.25), (len(scene.solids), 2)).astype(np.float32).T
    albedo[len(scene.meshes)] = 0.25  # the table

    eye = world_from_camera[:3, 3].astype(np.float32)
    rays = unit(rays.astype(np.float32) @ world_from_camera[:3, :3].T.astype(np.float32))
    hits = scene.caster.cast(eye, rays)
    points = eye + rays * np.minimum(hits.distances, 2 * _FARTHEST)[..., None] + 2e-4 * hits.normals
    lit = ~scene.caster.blocked(points, key)
    diffuse = 0.4 + 0.12 * hits.normals[..., 2] + 0.25 * np.maximum(hits.normals @ fill, 0)
    diffuse += 0.3 * lit * np.maximum(hits.normals @ key, 0)
    highlight = lit * np.maximum(np.einsum("...i,...i", hits.normals, unit(key - rays)), 0.5) ** 30
    grey = 235 * (albedo[hits.meshes] * diffuse + gloss[hits.meshes] * highlight)
    return np.where(hits.meshes >= 0, grey, 20).astype(np.float32)


def correlated_noise(rng: Generator, shape: tuple[int, ...], grain: float) -> Array:
    """Noise of about unit deviation that varies over `grain` pixels."""
    coarse = rng.standard_normal((int(shape[0] / grain) + 1, int(shape[1] / grain) + 1), np.float32)
    return 1.15 * cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)
