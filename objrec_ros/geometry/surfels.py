"""Points as small discs, and the depth image that a camera would take of them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import THREADS, kernel
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.pinhole_clouds import DepthImage
from objrec_ros.geometry.poses import inverse, look_at, transform, unit

_NEIGHBOURS = 10
_LONGEST_SIDE = 1280  # pixels
_WIDEST = 0.4  # cosine of the largest angle to the optical axis


@dataclass(frozen=True, eq=False)
class Surfels:
    points: Array
    normals: Array  # to either side
    spacings: Array  # the side of the square of surface that each point stands for
    neighbours: Array  # (n, k) indices


def thinned(points: Array, most: int) -> Array:
    """The indices of about `most` points or fewer, one for each cell of a grid."""
    if len(points) <= most:
        return np.arange(len(points))
    low, high = np.percentile(points[:: 1 + len(points) // 5000], (2, 98), axis=0)
    kept = np.arange(len(points))
    if len(points) > 20 * most:
        kept = np.random.default_rng(0).integers(len(points), size=20 * most)
    offsets, cell = points[kept] - low, max(np.linalg.norm(high - low) / np.sqrt(most) / 2, 1e-9)
    for _ in range(4):
        keys = np.floor(offsets / cell).astype(np.int64) @ (1, 1 << 21, 1 << 42)
        first = np.unique(keys, return_index=True)[1]
        if 0.7 * most < len(first) < 1.2 * most:
            break
        cell *= np.sqrt(len(first) / most)
    return kept[first]


def make_surfels(points: Array) -> Surfels:
    """Stray points, far from any surface, are left out."""
    distances, neighbours = cKDTree(points, balanced_tree=False).query(points, _NEIGHBOURS, workers=THREADS)
    spacings = distances[:, -1] * np.sqrt(np.pi / _NEIGHBOURS)
    usual = np.median(spacings[neighbours], axis=1)
    spacings = np.where(
        spacings > np.minimum(3 * usual, 12 * np.median(spacings)), 0, np.minimum(spacings, 1.3 * usual)
    )
    return Surfels(points, _normals(np.ascontiguousarray(points, float), neighbours), spacings, neighbours)


@kernel
def _normals(points: Array, neighbours: Array) -> Array:
    """The least axis of each neighbourhood, by powers of its scatter's adjugate."""
    normals, scatter, adjugate, mean = np.zeros_like(points), np.zeros((3, 3)), np.zeros((3, 3)), np.zeros(3)
    for index in range(len(points)):
        scatter[:], mean[:] = 0.0, 0.0
        for other in neighbours[index]:
            for i in range(3):
                mean[i] += points[other, i] / neighbours.shape[1]
        for other in neighbours[index]:
            for i in range(3):
                for j in range(3):
                    scatter[i, j] += (points[other, i] - mean[i]) * (points[other, j] - mean[j])
        best = 0
        for i in range(3):
            for j in range(3):
                a, b, c, d = (i + 1) % 3, (i + 2) % 3, (j + 1) % 3, (j + 2) % 3
                adjugate[i, j] = scatter[a, c] * scatter[b, d] - scatter[a, d] * scatter[b, c]
            best = i if adjugate[i, i] > adjugate[best, best] else best
        x, y, z = 1.0 * (best == 0), 1.0 * (best == 1), 1.0 * (best == 2)
        for _ in range(6):
            for i in range(3):
                mean[i] = adjugate[i, 0] * x + adjugate[i, 1] * y + adjugate[i, 2] * z
            length = np.sqrt(mean[0] ** 2 + mean[1] ** 2 + mean[2] ** 2)
            if length > 0:
                x, y, z = mean[0] / length, mean[1] / length, mean[2] / length
        normals[index, 0], normals[index, 1], normals[index, 2] = x, y, z
    return normals


def framing(surfels: Surfels, viewpoint: Array, fineness: float) -> tuple[Camera, Pose, Array]:
    """A camera there with `fineness` pixels to a spacing, its pose in the cloud, and which points are in its view."""
    rays = surfels.points - viewpoint
    directions = unit(rays)
    cloud_from_camera = look_at(viewpoint, viewpoint + directions.mean(axis=0) + 1e-9, (0.0, -1.0, 0.0))
    seen = (directions @ cloud_from_camera[:3, 2] > _WIDEST) & (surfels.spacings > 0)
    if not seen.any():
        return Camera(2, 2, 1.0, 1.0, 0.5, 0.5), cloud_from_camera, seen
    local = rays[seen] @ cloud_from_camera[:3, :3]
    slopes = local[:, :2] / local[:, 2:]
    low, high = slopes.min(axis=0), slopes.max(axis=0)
    focal = fineness / np.median(surfels.spacings[seen] / local[:, 2])
    focal = float(min(focal, _LONGEST_SIDE / max((high - low).max(), 1e-9)))
    margin = 4
    width, height = np.ceil((high - low) * focal).astype(int) + 2 * margin + 1
    cx, cy = (margin - low * focal).tolist()
    return Camera(int(width), int(height), focal, focal, cx, cy), cloud_from_camera, seen


def photographed(surfels: Surfels, viewpoint: Array, fineness: float = 1.3) -> DepthImage:
    camera, cloud_from_camera, seen = framing(surfels, viewpoint, fineness)
    points = transform(inverse(cloud_from_camera), surfels.points[seen])
    normals = surfels.normals[seen] @ cloud_from_camera[:3, :3]
    depth = _splat(
        points, normals, surfels.spacings[seen], camera.fx, camera.cx, camera.cy, camera.height, camera.width
    )
    return depth, camera, cloud_from_camera


@kernel
def _splat(
    points: Array, normals: Array, spacings: Array, focal: float, cx: float, cy: float, rows: int, columns: int
) -> Array:
    """The mean depth of the nearest discs at each pixel.

    Discs overlap widely, to close the gaps of uneven sampling. A pixel that has them on one side only lies beyond
    that surface's rim: it gets the surface behind, in a second round, so that outlines do not grow.
    """
    depth, passed = np.zeros((rows, columns), np.float32), np.zeros((rows, columns))
    for _ in range(2):
        front, sums = np.full((rows, columns), np.inf), np.zeros((rows, columns, 5))
        for blending in range(2):
            for k in range(len(points)):
                x, y, z, radius = points[k, 0], points[k, 1], points[k, 2], 1.5 * spacings[k]
                a, b, c = normals[k, 0], normals[k, 1], normals[k, 2]
                u, v, reach = focal * x / z + cx, focal * y / z + cy, min(focal * radius / z, 24.0)
                if abs(a * x + b * y + c * z) < 0.1 * z:  # edge on, as noise makes it: face the camera
                    a, b, c, reach = 0.0, 0.0, 1.0, 0.5 * reach
                for row in range(max(int(v - reach) + 1, 0), min(int(v + reach) + 1, rows)):
                    for column in range(max(int(u - reach) + 1, 0), min(int(u + reach) + 1, columns)):
                        across, down = (column - cx) / focal, (row - cy) / focal
                        hit = (a * x + b * y + c * z) / (a * across + b * down + c)
                        dx, dy, dz = (hit * across - x) / radius, (hit * down - y) / radius, (hit - z) / radius
                        near = 1 - dx * dx - dy * dy - dz * dz
                        if not near > 0 or depth[row, column] > 0 or hit <= passed[row, column]:
                            continue
                        if not blending:
                            front[row, column] = min(front[row, column], hit + 1.5 * radius)
                        elif hit <= front[row, column]:
                            weight = near**3
                            sums[row, column, 0] += weight
                            sums[row, column, 1] += weight * hit
                            sums[row, column, 2] += weight * dx
                            sums[row, column, 3] += weight * dy
                            sums[row, column, 4] += weight * dz
        _settle(sums, front, depth)
        passed = front
    return depth


@kernel
def _settle(sums: Array, front: Array, depth: Array) -> None:
    """Give a depth to the pixels that discs surround, and to those between two such pixels of their own surface."""
    rows, columns = depth.shape
    surrounded = np.zeros((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            total = sums[row, column]
            if np.sqrt(total[2] ** 2 + total[3] ** 2 + total[4] ** 2) < 0.45 * total[0]:
                surrounded[row, column] = depth[row, column] = total[1] / total[0]
    for row in range(2, rows - 2):
        for column in range(2, columns - 2):
            if depth[row, column] > 0 or sums[row, column, 0] == 0:
                continue
            mean, bridges = sums[row, column, 1] / sums[row, column, 0], 0
            for down, across in ((0, 2), (2, 0), (2, 2), (2, -2)):
                one, other = surrounded[row + down, column + across], surrounded[row - down, column - across]
                bridges += min(one, other) > 0 and abs((one + other) / 2 - mean) < front[row, column] - mean
            if bridges > 1:
                depth[row, column] = mean
