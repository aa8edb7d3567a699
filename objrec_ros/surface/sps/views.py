"""Small depth images to train on: the object among clutter, partly hidden, through an imperfect sensor."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Pose
from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh, merged
from objrec_ros.geometry.poses import inverse, look_at, make_pose, sphere_directions, unit
from objrec_ros.geometry.rendering import render_depth

_FOCAL = 290.0  # of a common depth camera, once its image is reduced to the scene's grid
_FIELD = 1.8  # the image's side, in lengths of the object
_STRANGERS = 60
_IN_FRONT = 0.15  # the share of clutter that stands before the object, not beside it
_RINGS, _SIDES = 9, 16


def training_views(mesh: Mesh, spacing: float, count: int, rng: Generator) -> Iterator[tuple[View, Array]]:
    """Each view with its `model_from_camera`, which also undoes a slight stretch of the object."""
    strangers = [_stranger(mesh, rng) for _ in range(_STRANGERS)]
    directions = sphere_directions(4 * count)
    if mesh.one_sided:
        directions = directions[directions @ unit(mesh.areas @ mesh.face_normals) > -0.2]
    for direction in rng.choice(directions, count, replace=False):
        cell = spacing * rng.uniform(0.25, 0.65)
        side, distance = int(_FIELD * mesh.diameter / cell), max(_FOCAL * cell, 2 * mesh.diameter)
        camera = Camera(side, side, distance / cell, distance / cell, side / 2, side / 2)
        stretch = np.diag([*np.exp(rng.normal(0, 0.04) + rng.normal(0, 0.015, 3)), 1])
        camera_from_model = inverse(look_at(distance * direction, (0, 0, 0), rng.normal(size=3))) @ stretch
        depth = _sensed(_among_clutter(mesh, camera_from_model, strangers, camera, rng), cell, rng)
        yield View(depth, camera), np.linalg.inv(camera_from_model)


def _among_clutter(mesh: Mesh, camera_from_model: Pose, strangers: list[Mesh], camera: Camera, rng: Generator) -> Array:
    centre, elevation = camera_from_model[:3, 3], rng.uniform(0.4, 1.5)
    up = np.array([0, -np.cos(elevation), -np.sin(elevation)])
    forward = np.cross(up, (1, 0, 0))
    layers = [render_depth(mesh, camera_from_model, camera)]
    floor = np.min(mesh.extremes @ (up @ camera_from_model[:3, :3]))
    if rng.random() < 0.8:
        slopes = camera.rays(np.zeros(1), np.arange(camera.height)[:, None]) @ up
        layers.append(np.repeat((up @ centre + floor) / np.minimum(slopes, -0.05), camera.width, axis=1))
    for turn in Rotation.random(rng.integers(1, 7), random_state=rng).as_matrix():
        stranger, azimuth = strangers[rng.integers(len(strangers))], rng.uniform(0, 2 * np.pi)
        way = np.cos(azimuth) * forward + (np.sin(azimuth), 0, 0)
        touching = np.max(mesh.extremes @ (way @ camera_from_model[:3, :3])) - np.min(stranger.vertices @ (way @ turn))
        height = floor + rng.uniform(0.3, 1.5) * np.max(stranger.vertices @ (-up @ turn))
        place = centre + rng.uniform(0.8, 1.3) * touching * way + height * up
        if rng.random() < _IN_FRONT:
            place = centre + mesh.diameter * np.append(rng.normal(0, 0.3, 2), -rng.uniform(0.5, 1))
        layers.append(render_depth(stranger, make_pose(turn, place), camera))
    stacked = np.array(layers, np.float32)
    stacked[stacked == 0] = np.inf
    return stacked.min(axis=0)


def _sensed(depth: Array, cell: float, rng: Generator) -> Array:
    """Ragged outlines, rounded creases, dents, noise and holes. What is infinitely far gets no reading."""

    def field(grain: float) -> Array:
        coarse = rng.standard_normal((int(len(depth) / grain) + 2,) * 2, np.float32)
        return cv2.resize(coarse, depth.shape, interpolation=cv2.INTER_CUBIC)

    depth[np.isinf(depth)] = 0
    ragged = rng.uniform(0, 0.5)
    rows, columns = (pixels + ragged * field(3) for pixels in np.indices(depth.shape, np.float32))
    depth = cv2.remap(depth, columns, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    seen = depth > 0
    steepness = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((2, 2))) / cell
    seen &= (steepness < np.exp(rng.uniform(1.2, 7))) & (field(8) < rng.uniform(1.3, 4))
    rounded = cv2.GaussianBlur(depth, (5, 5), rng.uniform(0.3, 1.5))
    depth = np.where(np.abs(rounded - depth) < 1.2 * cell, rounded, depth)
    depth += cell * (rng.uniform(0, 0.35) * field(1.5) + rng.uniform(0, 0.35) * field(4))
    depth += cell * rng.uniform(0, 0.5) * field(12)
    return depth * seen


def _stranger(mesh: Mesh, rng: Generator) -> Mesh:
    """Clutter: a few joined solids, or the object itself distorted beyond recognition."""
    if rng.random() < 0.15:
        stretch = rng.permutation([rng.uniform(0.35, 0.6), rng.uniform(0.6, 1.2), rng.uniform(1.4, 1.7)])
        return Mesh(mesh.vertices @ Rotation.random(random_state=rng).as_matrix() * stretch, mesh.triangles)
    size, count = mesh.diameter * np.exp(rng.uniform(-1.9, -0.8)), rng.choice([1, 1, 2, 3, 5])
    turns = Rotation.random(count, random_state=rng).as_matrix()
    places = rng.normal(0, 0.45 * (count > 1), (count, 3))
    solids = [_solid(rng).moved(pose) for pose in make_pose(turns, places)]
    return merged(solids).scaled(size / count**0.3)


def _solid(rng: Generator) -> Mesh:
    """A superquadric, which is anything from a box through a can to an egg. It may taper, or be open like a cup."""
    latitudes, longitudes = np.linspace(-np.pi / 2, np.pi / 2, _RINGS), np.arange(_SIDES) * 2 * np.pi / _SIDES

    def rounded(angles: Array) -> Array:
        circle, power = np.array([np.cos(angles), np.sin(angles)]), rng.choice([2, 2, 4, 30])
        return circle / np.linalg.norm(circle, power, axis=0)

    (radii, heights), (x, y) = rounded(latitudes), rounded(longitudes)
    radii *= 1 + rng.choice([0, 0.4]) * heights
    vertices = np.column_stack([np.outer(radii, x).ravel(), np.outer(radii, y).ravel(), np.repeat(heights, _SIDES)])
    here = np.arange((_RINGS - rng.choice([1, 1, 1, 1, 3])) * _SIDES)
    beside = here - here % _SIDES + (here + 1) % _SIDES
    triangles = np.hstack([[here, beside, here + _SIDES], [beside, beside + _SIDES, here + _SIDES]]).T
    return Mesh(vertices * rng.uniform(0.3, 1.2, 3), triangles.astype(np.int32))
