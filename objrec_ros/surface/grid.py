"""A depth image reduced to cells with normals, and the sensor's noise as measured in it."""

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel, lean_kernel
from objrec_ros.frame import View

_CELLS = 320 * 240
_CELLS_ACROSS_OBJECT = 16  # the smallest object keeps this many, even if the grid then has more than `_CELLS`
_NOISE_ANGLE = 1 / 330  # over which depth cameras' noise is correlated
_STEEPEST = 3.5  # depth change over sideways distance, beyond which two cells lie on different surfaces


class Grid(NamedTuple):
    depth: Array  # (rows, columns) float32; 0 is no reading
    normals: Array  # (rows, columns, 3) float32, towards the camera; zero where there are too few neighbours
    fx: float
    fy: float
    cx: float
    cy: float
    stride: int  # cells between independent readings
    noise: float  # the standard deviation of depth is `noise * z * z`


def make_grid(view: View, smallest_diameter: float) -> Grid:
    pixels, camera = np.ascontiguousarray(view.pixels, np.float32), view.camera
    sparse = pixels[:: 1 + camera.height // 64, :: 1 + camera.width // 64]
    typical_depth = float(np.median(sparse[sparse > 0])) if sparse.any() else 1.0
    across = smallest_diameter * camera.fx / typical_depth
    coarsest = max(1, round(np.sqrt(pixels.size / _CELLS)))
    factor = int(np.clip(across / _CELLS_ACROSS_OBJECT, (coarsest + 1) // 2, coarsest))
    stride = max(1, round(min(camera.fx * _NOISE_ANGLE, across / 30) / factor))
    depth = _reduce(pixels, factor, _STEEPEST * factor / camera.fx)
    fx, fy = camera.fx / factor, camera.fy / factor
    cx, cy = (camera.cx + 0.5) / factor - 0.5, (camera.cy + 0.5) / factor - 0.5
    noise = max(_noise(depth, 2 * stride), smallest_diameter * 1e-3 / typical_depth**2)
    return Grid(depth, fit_normals(depth, fx, fy, cx, cy, stride), fx, fy, cx, cy, stride, noise)


def _noise(depth: Array, step: int) -> float:
    """From the median second difference of inverse depth, which is zero on any plane."""
    rows = depth[:: 1 + len(depth) // 60, ::step]
    left, middle, right = rows[:, :-2], rows[:, 1:-1], rows[:, 2:]
    valid = (left > 0) & (middle > 0) & (right > 0)
    bends = np.abs(1 / left[valid] + 1 / right[valid] - 2 / middle[valid])
    return float(np.median(bends)) / (0.6745 * np.sqrt(6)) if len(bends) else 0.0


@kernel
def _reduce(pixels: Array, factor: int, jump: float) -> Array:
    """Each block's mean over the surface at its middle, so that no depth between two surfaces is made up."""
    depth = np.zeros((pixels.shape[0] // factor, pixels.shape[1] // factor), np.float32)
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            anchor = pixels[v * factor + factor // 2, u * factor + factor // 2]
            total, count = np.float32(0), 0
            for j in range(factor):
                for i in range(factor):
                    z = pixels[v * factor + j, u * factor + i]
                    if anchor == 0:
                        anchor = z
                    if abs(z - anchor) < jump * anchor:
                        total += z
                        count += 1
            if count:
                depth[v, u] = total / np.float32(count)
    return depth


@kernel
def fit_normals(depth: Array, fx: float, fy: float, cx: float, cy: float, stride: int) -> Array:
    """Least-squares slopes over 5 x 5 neighbours on the same surface, a row at a time so that it vectorises."""
    rows, columns = depth.shape
    normals = np.zeros((rows, columns, 3), np.float32)
    sums = np.empty((5, columns), np.float32)
    zero = np.float32(0)
    for v in range(rows):
        sums[:] = 0
        for j in range(-2, 3):
            for i in range(-2, 3):
                first, last = max(0, -i * stride), min(columns, columns - i * stride)
                if not 0 <= v + j * stride < rows or last <= first:
                    continue
                a, b = np.float32(i), np.float32(j)
                jump = np.float32(_STEEPEST * stride / fx * (0.5 + 0.6 * np.hypot(i, j)))
                here, there = depth[v, first:last], depth[v + j * stride, first + i * stride : last + i * stride]
                aa, ab, bb = sums[0, first:last], sums[1, first:last], sums[2, first:last]
                az, bz = sums[3, first:last], sums[4, first:last]
                for u in range(last - first):
                    rise = there[u] - here[u]
                    weight = np.float32(1) if abs(rise) < jump * here[u] else zero
                    aa[u] += weight * a * a
                    ab[u] += weight * a * b
                    bb[u] += weight * b * b
                    az[u] += weight * a * rise
                    bz[u] += weight * b * rise
        for u in range(columns):
            determinant = sums[0, u] * sums[2, u] - sums[1, u] * sums[1, u]
            if determinant > 8:
                along_u = (sums[2, u] * sums[3, u] - sums[1, u] * sums[4, u]) / (determinant * stride)
                along_v = (sums[0, u] * sums[4, u] - sums[1, u] * sums[3, u]) / (determinant * stride)
                x, y, z = fx * along_u, fy * along_v, -depth[v, u] - (u - cx) * along_u - (v - cy) * along_v
                scale = 1 / np.sqrt(x * x + y * y + z * z)
                normals[v, u, 0], normals[v, u, 1], normals[v, u, 2] = x * scale, y * scale, z * scale
    return normals


@lean_kernel
def cell_point(grid: Grid, v: int, u: int) -> tuple[float, float, float]:
    z = grid.depth[v, u] * 1.0
    return (u - grid.cx) / grid.fx * z, (v - grid.cy) / grid.fy * z, z
