"""Objects on a table or piled in a bin. The world's z is up, and the table's top is z = 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import inverse, look_at, make_pose, sphere_directions, transform
from objrec_ros.geometry.raycast import RayCaster
from objrec_ros.geometry.resting import stable_faces
from objrec_ros.simulation.parts import random_shape
from objrec_ros.simulation.solids import arc, box, placed

VGA = Camera(640, 480, 575.0, 575.0, 319.5, 239.5)
_CELL = 0.004  # of a pile's height map


@dataclass(frozen=True, eq=False)
class Scene:
    """To move an object or the camera, use `dataclasses.replace`."""

    meshes: tuple[Mesh, ...]  # the objects that were asked for, in order
    world_from_object: Pose  # (n, 4, 4)
    surroundings: tuple[Mesh, ...]  # in the world's frame: the table, then any floor, walls and clutter
    world_from_camera: Pose
    camera: Camera = VGA
    seed: int = 0  # of what stays the same from frame to frame: paint, light and the depth sensor's warp

    @property
    def camera_from_object(self) -> Pose:
        return inverse(self.world_from_camera) @ self.world_from_object

    @cached_property
    def solids(self) -> tuple[Mesh, ...]:
        """Everything in the world's frame, the objects first."""
        objects = (mesh.moved(pose) for mesh, pose in zip(self.meshes, self.world_from_object, strict=True))
        return (*objects, *self.surroundings)

    @cached_property
    def caster(self) -> RayCaster:
        return RayCaster(*self.solids)

    @cached_property
    def visible_fractions(self) -> Array:
        """Of each object's silhouette, the share that is in the image and not hidden."""
        fractions = []
        for index, solid in enumerate(self.solids[: len(self.meshes)]):
            pixels = self.camera.project(transform(inverse(self.world_from_camera), solid.vertices))
            columns, rows = np.meshgrid(*np.linspace(pixels.min(axis=0), pixels.max(axis=0), 60).T)
            rays = self.world_from_camera[:3, 3], self.camera.rays(columns, rows) @ self.world_from_camera[:3, :3].T
            inside = (columns >= 0) & (columns < self.camera.width) & (rows >= 0) & (rows < self.camera.height)
            seen = inside & (self.caster.cast(*rays).meshes == index)
            fractions.append(seen.sum() / RayCaster(solid).blocked(*rays).sum())
        return np.array(fractions)


def table_scene(
    meshes: Sequence[Mesh],
    rng: Generator,
    clutter: int | Sequence[Mesh] = 0,
    *,
    gap: float = 0.01,
    wall: bool = False,
    piled: bool = False,
    camera: Camera = VGA,
    distance: float | None = None,
    elevation: float | None = None,
) -> Scene:
    """Objects at rest at least `gap` apart, or piled in a bin, among clutter: that many random shapes, or those given.

    The camera looks from `elevation` radians above the table, by default from a distance that just shows all objects.
    """
    strangers = [random_shape(rng) for _ in range(clutter)] if isinstance(clutter, int) else clutter
    everything = [*meshes, *strangers]
    order = rng.permutation(len(everything))
    shuffled = [everything[index] for index in order]
    poses = (_piled(shuffled, rng) if piled else _side_by_side(shuffled, rng, gap))[np.argsort(order)]
    solids = [mesh.moved(pose) for mesh, pose in zip(everything, poses, strict=True)]
    corners = np.vstack([np.zeros((1, 3)), *(solid.vertices for solid in solids)])
    low, high = corners.min(axis=0) - 0.005, corners.max(axis=0) + 0.005

    side = 2 * np.abs(corners[:, :2]).max() + rng.uniform(0.3, 1.0)
    furniture = [placed(box(side, side, 0.03), (0, 0, -0.03)), placed(box(8, 8, 0.01), (0, 0, -0.75))]
    if wall:
        furniture.append(placed(box(3, 0.02, 2), (0, high[1] + rng.uniform(0.02, 0.3), -0.75)))
    if piled:
        furniture += _bin(low, high)

    watched = np.vstack([solid.vertices for solid in solids[: len(meshes)]] or [corners])
    target = (watched.min(axis=0) + watched.max(axis=0)) / 2
    if elevation is None:
        elevation = rng.uniform(1.1, 1.5) if piled else rng.uniform(0.55, 1.15)
    azimuth = rng.uniform(-0.9, 0.9)
    backwards = np.array([np.sin(azimuth) * np.cos(elevation), -np.cos(azimuth) * np.cos(elevation), np.sin(elevation)])
    if distance is None:
        x, y, z = transform(inverse(look_at(target, target - backwards)), watched).T
        needed = 2.2 * np.maximum(np.abs(x) * camera.fx / camera.width, np.abs(y) * camera.fy / camera.height) - z
        distance = max(needed.max(), rng.uniform(0.55, 0.8))
    world_from_camera = look_at(target + distance * backwards, target)
    surroundings = (*furniture, *solids[len(meshes) :])
    return Scene(tuple(meshes), poses[: len(meshes)], surroundings, world_from_camera, camera, int(rng.integers(2**31)))


def resting_pose(mesh: Mesh, rng: Generator) -> Pose:
    """A stable pose on z = 0, with the centre of mass above the origin."""
    centre, downs, chances = _ways_to_rest(mesh)
    down = downs[rng.choice(len(downs), p=chances)]
    spin = Rotation.from_rotvec([0, 0, rng.uniform(0, 2 * np.pi)]).as_matrix()
    rotation = spin @ look_at(down, (0, 0, 0))[:3, :3].T
    return make_pose(rotation, (*-(rotation @ centre)[:2], -(mesh.vertices @ rotation[2]).min()))


@lru_cache(512)
def _ways_to_rest(mesh: Mesh) -> tuple[Array, Array, Array]:
    """The centre of mass, the directions that can be down, and the chance of each."""
    centre = np.average(mesh.vertices[mesh.triangles].mean(axis=1), axis=0, weights=mesh.areas)
    downs, heights = stable_faces(mesh.extremes - centre, mesh.diameter)
    chances = np.bincount(np.argmax(sphere_directions(300) @ downs.T, axis=1), minlength=len(downs)) / heights
    return centre, downs, chances / chances.sum()


def _side_by_side(meshes: Sequence[Mesh], rng: Generator, gap: float) -> Pose:
    """Each object takes the free spot nearest the middle; footprints are convex."""
    ways = arc(0, 0, 1, steps=32)
    poses: list[Pose] = []
    reaches: list[Array] = []
    for mesh in meshes:
        pose = resting_pose(mesh, rng)
        extents = transform(pose, mesh.vertices)[:, :2] @ ways.T
        room = gap + sum(each.diameter + gap for each in meshes[: len(poses) + 1])
        angles = rng.uniform(0, 2 * np.pi, 1500)
        spots = np.linspace(0, 1, 1500)[:, None] ** 2 * room * np.column_stack([np.cos(angles), np.sin(angles)])
        nearest = spots @ ways.T + extents.min(axis=0)
        free = np.ones(len(spots), bool)
        for reach in reaches:
            free &= np.any(nearest > reach + gap, axis=1)
        spot = spots[np.argmax(free)]
        pose[:2, 3] += spot
        reaches.append(extents.max(axis=0) + ways @ spot)
        poses.append(pose)
    return np.reshape(poses, (-1, 4, 4))


def _piled(meshes: Sequence[Mesh], rng: Generator) -> Pose:
    """Each object is lowered, tilted, onto a height map, where it comes lowest of a few tries. There is no physics."""
    spread = 0.22 * np.sqrt(sum(mesh.diameter**2 for mesh in meshes))
    halves = [int(np.linalg.norm(mesh.extent) / 2 / _CELL) + 2 for mesh in meshes]
    middle = int(spread / _CELL) + max(halves) + 1
    pile, poses = np.zeros((2 * middle, 2 * middle), np.float32), []
    for mesh, half in zip(meshes, halves, strict=True):
        caster, tries = RayCaster(mesh), []
        x, y = np.mgrid[-half : half + 1, -half : half + 1] * _CELL
        for attempt in range(6):
            tilt = Rotation.from_rotvec(rng.normal(0, 0.35, 3) * (attempt > 0)).as_matrix()
            rotation = tilt @ resting_pose(mesh, rng)[:3, :3]
            level = np.dstack([x, y, np.zeros_like(x)]) @ rotation + mesh.centre
            under, over = (caster.cast(level - up, up).distances - 1 for up in (rotation[2], -rotation[2]))
            lowest = ((mesh.vertices - mesh.centre) @ rotation[2]).min()
            for cell in middle + (rng.uniform(-spread, spread, (4, 2)) / _CELL).astype(int):
                window = np.s_[cell[0] - half : cell[0] + half + 1, cell[1] - half : cell[1] + half + 1]
                height = max((pile[window] - under).max(), -lowest)
                shift = np.array([*(cell - middle) * _CELL, height]) - rotation @ mesh.centre
                tries.append((height, make_pose(rotation, shift), window, height - over))
        _, pose, window, top = min(tries, key=lambda attempt: attempt[0])
        pile[window] = np.maximum(pile[window], cv2.dilate(top, np.ones((3, 3))))
        poses.append(pose)
    return np.array(poses)


def _bin(low: Array, high: Array) -> list[Mesh]:
    (x, y, _), (width, depth, height), thickness = (low + high) / 2, high - low, 0.008
    long, short = box(width + 2 * thickness, thickness, 0.7 * height), box(thickness, depth, 0.7 * height)
    return [
        *(placed(long, (x, y + side * (depth + thickness) / 2, 0)) for side in (-1, 1)),
        *(placed(short, (x + side * (width + thickness) / 2, y, 0)) for side in (-1, 1)),
    ]
