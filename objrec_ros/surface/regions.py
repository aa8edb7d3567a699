"""Planes too large to belong to any known object, and the connected surfaces that remain without them."""

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel, lean_kernel
from objrec_ros.surface.grid import Grid, cell_point

_MOST_PLANES = 24
_LARGER = 1.25  # than the largest object's diameter
_MOST_SLANT = 5.0  # by which a cell that is seen aslant may count for more area
_SKIP = 2  # planes are grown over every second row and column


class Regions(NamedTuple):
    planes: Array  # (n, 4) ax + by + cz + d is the height on the camera's side; the largest comes first
    labels: Array  # (rows, columns) int32: -1 - k on plane k, 0 without a reading, else the surface's number
    sizes: Array  # cells of each surface, by number


def find_regions(grid: Grid, largest_diameter: float, smallest_diameter: float) -> Regions:
    slack = 0.015 * smallest_diameter
    found = _grow_planes(grid, _LARGER * largest_diameter, slack)
    found = found[np.argsort(-found[:, 8], kind="stable")[:_MOST_PLANES]]
    labels = np.zeros(grid.depth.shape, np.int32)
    _mark_planes(grid, found, slack, labels)
    _follow_warp(grid, found, slack, labels)
    return Regions(np.ascontiguousarray(found[:, :4]), labels, _connect(grid, labels))


@lean_kernel
def _on_plane(grid: Grid, v: int, u: int, a: float, b: float, c: float, d: float, slack: float) -> bool:
    x, y, z = cell_point(grid, v, u)
    if z == 0:
        return False
    height, tolerance = abs(a * x + b * y + c * z + d), slack + 2.5 * grid.noise * z * z
    facing = a * grid.normals[v, u, 0] + b * grid.normals[v, u, 1] + c * grid.normals[v, u, 2]
    return height < tolerance * (1.0 if facing > 0.85 else 0.5)


@kernel
def _grow_planes(grid: Grid, least_extent: float, slack: float) -> Array:
    """Rows of a, b, c, d, the first and last row and column, and the count of cells."""
    rows, columns = grid.depth.shape[0] // _SKIP, grid.depth.shape[1] // _SKIP
    owners, queue = np.zeros((rows, columns), np.int32), np.empty((rows * columns, 2), np.int32)
    found, total, seed, taken = np.empty((256, 9)), 0, 0, 1 << 30
    moments = np.empty(9)
    for seed_v in range(2, rows, 4):
        for seed_u in range(2, columns, 4):
            a, b, c = (
                np.float64(grid.normals[seed_v * _SKIP, seed_u * _SKIP, 0]),
                np.float64(grid.normals[seed_v * _SKIP, seed_u * _SKIP, 1]),
                np.float64(grid.normals[seed_v * _SKIP, seed_u * _SKIP, 2]),
            )
            if owners[seed_v, seed_u] or a == b == c == 0 or total == len(found):
                continue
            x, y, z = cell_point(grid, seed_v * _SKIP, seed_u * _SKIP)
            d = -(a * x + b * y + c * z)
            seed, head, count, refit = seed + 1, 0, 1, 12
            queue[0, 0], queue[0, 1], owners[seed_v, seed_u] = seed_v, seed_u, seed
            moments[:] = 0
            while head < count:
                v, u = queue[head, 0], queue[head, 1]
                head += 1
                _add_moments(grid, v * _SKIP, u * _SKIP, moments)
                if head == refit or (head == count and head > 12):
                    a, b, c, d = _fit_plane(moments)
                    refit += refit // 2
                for j, i in ((v - 1, u + 0), (v + 1, u + 0), (v + 0, u - 1), (v + 0, u + 1)):
                    free = 0 <= j < rows and 0 <= i < columns and owners[j, i] < seed
                    if free and _on_plane(grid, j * _SKIP, i * _SKIP, a, b, c, d, slack):
                        queue[count, 0], queue[count, 1], owners[j, i] = j, i, seed
                        count += 1
            if count > 60 and _is_large(grid, queue[:count], d, least_extent):
                found[total, 0], found[total, 1], found[total, 2], found[total, 3] = a, b, c, d
                found[total, 4], found[total, 5] = queue[:count, 0].min() * _SKIP, queue[:count, 0].max() * _SKIP
                found[total, 6], found[total, 7] = queue[:count, 1].min() * _SKIP, queue[:count, 1].max() * _SKIP
                found[total, 8] = count
                total += 1
                for k in range(count):
                    owners[queue[k, 0], queue[k, 1]] = taken
    return found[:total]


@lean_kernel
def _add_moments(grid: Grid, v: int, u: int, moments: Array) -> None:
    x, y, w = (u - grid.cx) / grid.fx, (v - grid.cy) / grid.fy, 1 / np.float64(grid.depth[v, u])
    for k, term in enumerate((1.0, x, y, w, x * x, x * y, y * y, x * w, y * w)):
        moments[k] += term


@kernel
def _fit_plane(moments: Array) -> tuple[float, float, float, float]:
    """On a plane, inverse depth is linear in the image's coordinates, and its noise is the same everywhere."""
    count = moments[0]
    x, y, w = moments[1] / count, moments[2] / count, moments[3] / count
    xx, xy, yy = moments[4] / count - x * x + 1e-12, moments[5] / count - x * y, moments[6] / count - y * y + 1e-12
    xw, yw = moments[7] / count - x * w, moments[8] / count - y * w
    a, b = (yy * xw - xy * yw) / (xx * yy - xy * xy), (xx * yw - xy * xw) / (xx * yy - xy * xy)
    c = w - a * x - b * y
    length = np.sqrt(a * a + b * b + c * c)
    return -a / length, -b / length, -c / length, 1 / length


@kernel
def _is_large(grid: Grid, cells: Array, distance: float, least_extent: float) -> bool:
    """Long enough, and no mere strip such as a plane cuts out of a row of objects. `distance` is the plane's."""
    area, farthest, start = 0.0, 0.0, 0
    for _ in range(2):
        x0, y0, z0 = cell_point(grid, cells[start, 0] * _SKIP, cells[start, 1] * _SKIP)
        area = 0.0
        for k in range(len(cells)):
            x, y, z = cell_point(grid, cells[k, 0] * _SKIP, cells[k, 1] * _SKIP)
            area += (_SKIP * z) ** 2 / (grid.fx * grid.fy) * min(z / distance, _MOST_SLANT)
            apart = (x - x0) ** 2 + (y - y0) ** 2 + (z - z0) ** 2
            if apart > farthest:
                farthest, start = apart, k
    return farthest > least_extent**2 and area > 0.12 * least_extent**2


@lean_kernel
def _mark_planes(grid: Grid, found: Array, slack: float, labels: Array) -> None:
    """Within each plane's box in the image, which takes in the islands of table between objects."""
    for k in range(len(found)):
        a, b, c, d = found[k, 0], found[k, 1], found[k, 2], found[k, 3]
        for v in range(int(found[k, 4]), min(int(found[k, 5]) + _SKIP, labels.shape[0])):
            for u in range(int(found[k, 6]), min(int(found[k, 7]) + _SKIP, labels.shape[1])):
                if labels[v, u] == 0 and _on_plane(grid, v, u, a, b, c, d, slack):
                    labels[v, u] = -1 - k


@lean_kernel
def _follow_warp(grid: Grid, found: Array, slack: float, labels: Array) -> None:
    """Sensors bend tables, so each plane spreads to level cells beside it that lie a little farther off."""
    rows, columns = labels.shape
    for way in (1, -1):
        for v in range(1, rows) if way > 0 else range(rows - 2, -1, -1):
            for u in range(1, columns) if way > 0 else range(columns - 2, -1, -1):
                k = -1 - min(labels[v - way, u], labels[v, u - way])
                if labels[v, u] == 0 and k >= 0:
                    a, b, c, (x, y, z) = found[k, 0], found[k, 1], found[k, 2], cell_point(grid, v, u)
                    level = a * grid.normals[v, u, 0] + b * grid.normals[v, u, 1] + c * grid.normals[v, u, 2] > 0.96
                    if level and abs(a * x + b * y + c * z + found[k, 3]) < 2 * slack + 4 * grid.noise * z * z:
                        labels[v, u] = -1 - k


@kernel
def _connect(grid: Grid, labels: Array) -> Array:
    """Number the surfaces that hang together without a jump in depth, and count their cells."""
    rows, columns = labels.shape
    sizes, queue, number = np.zeros(rows * columns + 1, np.int32), np.empty((rows * columns, 2), np.int32), 0
    for seed_v in range(rows):
        for seed_u in range(columns):
            if labels[seed_v, seed_u] or grid.depth[seed_v, seed_u] == 0:
                continue
            number, head, count = number + 1, 0, 1
            queue[0, 0], queue[0, 1], labels[seed_v, seed_u] = seed_v, seed_u, number
            while head < count:
                v, u = queue[head, 0], queue[head, 1]
                head += 1
                z = grid.depth[v, u]
                jump = z * (2.0 / grid.fx + 2 * grid.noise * z)
                for j, i in ((v - 1, u + 0), (v + 1, u + 0), (v + 0, u - 1), (v + 0, u + 1)):
                    if 0 <= j < rows and 0 <= i < columns and labels[j, i] == 0 and abs(grid.depth[j, i] - z) < jump:
                        queue[count, 0], queue[count, 1], labels[j, i] = j, i, number
                        count += 1
            sizes[number] = count
    return sizes[: number + 1]
