"""Everything that the gripper must not touch in one frame, as points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Arrays, Pose
from objrec_ros.compiled import kernel
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.frame import View
from objrec_ros.geometry.poses import inverse, transform
from objrec_ros.grasping.gripper import BUNCH, bounding_spheres

_SPACING = 0.004  # between the readings that are used
_TILE = 6  # readings along the side of a tile, which makes about a bunch
_ON_PLANE = 0.005  # at 1 m; it grows with the range, as noise does
_SHADOW_STEP = 0.014  # less than the room that a finger takes
_SHADOW_STEPS = 6


class Surroundings(NamedTuple):
    """In the sensor's frame."""

    depth: View | None
    points: Array  # (n, 3) sensed in other ways, with neighbours together
    planes: Array  # (k, 4) that the gripper must stay above, the support first
    target_from_frame: Pose


class Occupancy(NamedTuple):
    """The cells next to each known object's surface, all in one flat array."""

    cells: Array
    layouts: Array  # for each object: its first cell, and its counts along x, y and z
    origins: Array  # for each object: its grid's corner in the model frame, and the size of a cell


class Obstacles(NamedTuple):
    points: Array
    spheres: Array
    owners: Array  # of each bunch: which of the recognised objects it is on, or -1


def occupancy_of(parts: Sequence[Arrays]) -> Occupancy:
    starts = np.cumsum([0] + [part["near"].size for part in parts[:-1]])
    return Occupancy(
        np.concatenate([part["near"].ravel() for part in parts]),
        np.column_stack([starts, [part["near"].shape for part in parts]]),
        np.array([part["near_origin"] for part in parts]),
    )


def gather(
    found: Hypotheses, around: Surroundings, parts: Sequence[Arrays], occupancy: Occupancy, reach: float
) -> Obstacles:
    """Recognised objects count whole. Other readings within `reach` of one count with the space hidden behind them."""
    objects, frame_from_model, depth, planes = found.objects, found.frame_from_model, around.depth, around.planes
    clouds = [transform(pose, parts[index]["points"]) for index, pose in zip(objects, frame_from_model, strict=True)]
    owners = [np.full(len(cloud) // BUNCH, owner) for owner, cloud in enumerate(clouds)]
    if depth is not None:
        camera_from_model = inverse(depth.frame_from_camera) @ frame_from_model
        centres = camera_from_model[:, :3, 3]
        stride = max(1, round(_SPACING * depth.camera.fx / max(centres[:, 2].max(), 0.2)))
        readings, ends = _readings(
            np.ascontiguousarray(depth.pixels[::stride, ::stride], np.float32),
            np.array(depth.camera.intrinsics) / stride,
            np.array([centres.min(axis=0) - reach, centres.max(axis=0) + reach]),
        )
        in_camera = planes @ depth.frame_from_camera
        unknown = _are_unknown(readings, in_camera, occupancy, objects, inverse(camera_from_model))
        clouds.append(transform(depth.frame_from_camera, _with_shadows(readings, ends, unknown, in_camera)))
    if len(around.points):
        clouds.append(around.points[_are_unknown(around.points, planes, occupancy, objects, inverse(frame_from_model))])
    points = np.vstack(clouds)
    spheres, owned = bounding_spheres(points), np.concatenate(owners)
    return Obstacles(points, spheres, np.concatenate([owned, np.full(len(spheres) - len(owned), -1)]))


@kernel
def _is_near(occupancy: Occupancy, known: int, poses: Pose, h: int, x: float, y: float, z: float) -> bool:
    """Whether a point is next to an object's surface; `poses[h]` takes the point to the model frame."""
    cell = 0
    for axis in range(3):
        along = poses[h, axis, 0] * x + poses[h, axis, 1] * y + poses[h, axis, 2] * z + poses[h, axis, 3]
        along = (along - occupancy.origins[known, axis]) / occupancy.origins[known, 3]
        if not 0 <= along < occupancy.layouts[known, axis + 1]:
            return False
        cell = cell * occupancy.layouts[known, axis + 1] + int(along)
    return occupancy.cells[occupancy.layouts[known, 0] + cell]


@kernel
def _is_above(planes: Array, x: float, y: float, z: float, height: float) -> bool:
    lowest = np.inf
    for k in range(len(planes)):
        lowest = min(lowest, planes[k, 0] * x + planes[k, 1] * y + planes[k, 2] * z + planes[k, 3])
    return lowest > height


@kernel
def _are_unknown(points: Array, planes: Array, occupancy: Occupancy, objects: Array, poses: Pose) -> Array:
    """Which points lie on neither a plane nor a recognised object."""
    unknown = np.zeros(len(points), np.bool_)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        if _is_above(planes, x, y, z, _ON_PLANE * max(z, 0.6)):
            for h in range(len(objects)):
                if _is_near(occupancy, objects[h], poses, h, x, y, z):
                    break
            else:
                unknown[i] = True
    return unknown


@kernel
def _readings(depth: Array, lens: Array, bounds: Array) -> tuple[Array, Array]:
    """The points within bounds, tile by tile, and where each tile's points end."""
    points, count, tile = np.empty((depth.size, 3)), 0, 0
    ends = np.empty(((depth.shape[0] - 1) // _TILE + 1) * ((depth.shape[1] - 1) // _TILE + 1), np.int64)
    for top in range(0, depth.shape[0], _TILE):
        for left in range(0, depth.shape[1], _TILE):
            for v in range(top, min(top + _TILE, depth.shape[0])):
                for u in range(left, min(left + _TILE, depth.shape[1])):
                    z = np.float64(depth[v, u])
                    x, y = (u - lens[2]) / lens[0] * z, (v - lens[3]) / lens[1] * z
                    if bounds[0, 0] < x < bounds[1, 0] and bounds[0, 1] < y < bounds[1, 1] and 0 < z < bounds[1, 2]:
                        points[count, 0], points[count, 1], points[count, 2] = x, y, z
                        count += 1
            ends[tile], tile = count, tile + 1
    return points[:count], ends


@kernel
def _with_shadows(readings: Array, ends: Array, chosen: Array, planes: Array) -> Array:
    """Each tile's chosen readings, then sparser points in the space that they hide."""
    points, count, start = np.empty((len(readings) * (1 + _SHADOW_STEPS // 2), 3)), 0, 0
    for end in ends:
        first = count
        for i in range(start, end):
            if chosen[i]:
                points[count, 0], points[count, 1], points[count, 2] = readings[i, 0], readings[i, 1], readings[i, 2]
                count += 1
        last, start = count, end
        for step in range(1, _SHADOW_STEPS + 1):
            for i in range(first + step % 4, last - 3, 4):  # a few stray readings cast no shadow
                scale = 1 + step * _SHADOW_STEP / points[i, 2]
                x, y, z = scale * points[i, 0], scale * points[i, 1], scale * points[i, 2]
                if _is_above(planes, x, y, z, 0.0):
                    points[count, 0], points[count, 1], points[count, 2] = x, y, z
                    count += 1
    return points[:count]


@kernel
def overhead(obstacles: Obstacles, occupancy: Occupancy, objects: Array, model_from_frame: Pose, up: Array) -> Array:
    """For each object, how many bunches of other things it would meet when lifted."""
    counts = np.zeros(len(objects))
    for h in range(len(objects)):
        for bunch in range(len(obstacles.spheres)):
            if obstacles.owners[bunch] == h:
                continue
            x, y, z = (
                obstacles.points[bunch * BUNCH, 0],
                obstacles.points[bunch * BUNCH, 1],
                obstacles.points[bunch * BUNCH, 2],
            )
            for step in range(1, 7):
                drop = 0.012 * step
                if _is_near(
                    occupancy, objects[h], model_from_frame, h, x - drop * up[0], y - drop * up[1], z - drop * up[2]
                ):
                    counts[h] += 1
                    break
    return counts
