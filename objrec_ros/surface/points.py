"""Oriented points: even samples of a surface, and each one's neighbours in its own frame."""

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel, lean_kernel

# A point is a float32 row: x, y, z, the normal, the area that it stands for, and the number of its surface.
AREA, SURFACE, COLUMNS = 6, 7, 8
MOST_NEIGHBOURS = 4096
_SAME_SIDE = 0.5  # cosine between normals, below which points in one voxel stay apart


class Buckets(NamedTuple):
    """Points sorted into squares over x and y."""

    points: Array
    starts: Array  # of each square's points
    x0: float
    y0: float
    side: float
    columns: int


def bucketed(points: Array, reach: float) -> Buckets:
    low, high = (points[:, :2].min(axis=0), points[:, :2].max(axis=0)) if len(points) else np.zeros((2, 2))
    side = max(reach / 3, float(np.max(high - low)) / 512)
    squares = ((points[:, :2] - low) / side).astype(np.int64)
    columns, rows = squares.max(axis=0, initial=0) + 1
    keys = squares[:, 1] * columns + squares[:, 0]
    starts = np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=columns * rows))])
    return Buckets(points[np.argsort(keys, kind="stable")], starts, float(low[0]), float(low[1]), side, int(columns))


@kernel
def voxel_means(points: Array, spacing: float) -> tuple[Array, Array]:
    """One point a voxel and side, so that both faces of a thin wall survive; and which one each input went to."""
    slots = 64
    while slots < 2 * len(points):
        slots *= 2
    table, keys = np.full(slots, -1, np.int32), np.empty(len(points), np.int64)
    means, went_to, count = np.zeros((len(points), COLUMNS), np.float32), np.empty(len(points), np.int64), 0
    for p in range(len(points)):
        key = 0
        for axis in range(3):
            key = key * 1_000_003 + int(np.floor(points[p, axis] / spacing))
        slot = (key * 0x2545F4914F6CDD1D >> 32) & (slots - 1)
        while table[slot] >= 0:
            m = table[slot]
            if keys[m] == key:
                facing = means[m, 3] * points[p, 3] + means[m, 4] * points[p, 4] + means[m, 5] * points[p, 5]
                if facing > _SAME_SIDE * means[m, AREA]:
                    break
            slot = (slot + 1) & (slots - 1)
        if table[slot] < 0:
            table[slot], keys[count], means[count, SURFACE] = count, key, points[p, SURFACE]
            count += 1
        m = went_to[p] = table[slot]
        for column in range(6):
            means[m, column] += points[p, AREA] * points[p, column]
        means[m, AREA] += points[p, AREA]
    for m in range(count):
        length = np.sqrt(means[m, 3] ** 2 + means[m, 4] ** 2 + means[m, 5] ** 2)
        for axis in range(3):
            means[m, axis] /= means[m, AREA]
            means[m, 3 + axis] /= length
    return means[:count], went_to


def sampled(points: Array, spacing: float) -> Array:
    """Points about `spacing` apart, without the slivers that voxels' corners cut off."""
    means, _ = voxel_means(points, spacing)
    return means[means[:, AREA] > 0.12 * spacing**2]


def thinned(samples: Array, spacing: float, most: int) -> Array:
    """At most `most` of the samples, evenly spread.

    Each voxel gives the sample that stands for the most surface; unlike a mean, that still lies on the surface.
    """
    spacing *= np.clip(np.sqrt(1.6 * len(samples) / most), 1.4, None)
    means, went_to = voxel_means(samples, spacing)
    by_area, best = np.argsort(samples[:, AREA], kind="stable"), np.zeros(len(means), np.int64)
    best[went_to[by_area]] = by_area
    order = np.argsort(-means[:, AREA], kind="stable")
    return samples[best[order[means[order, AREA] > 0.12 * spacing**2][:most]]]


@kernel
def tangents(nx: float, ny: float, nz: float) -> tuple[float, float, float, float, float, float]:
    """The x and y axes of the frame whose z is this normal (Duff et al. 2017)."""
    sign = 1.0 if nz >= 0 else -1.0
    a = -1 / (sign + nz)
    b = nx * ny * a
    return 1 + sign * nx * nx * a, sign * b, -sign * nx, b, sign + ny * ny * a, -1.0 * ny


@lean_kernel
def gather(buckets: Buckets, centre: Array, reach: float, unit: float, near: Array) -> int:
    """Fill `near`, of shape (COLUMNS, MOST_NEIGHBOURS), with the points within `reach` in `centre`'s frame, and
    count them. Lengths are in `unit`s, and the SURFACE row is 1 on the centre's own surface."""
    points, count = buckets.points, 0
    rows = (len(buckets.starts) - 1) // buckets.columns
    cx, cy, cz, limit = centre[0], centre[1], centre[2], np.float32(reach * reach)
    left = max(0, int((cx - reach - buckets.x0) / buckets.side))
    right = min(buckets.columns, int((cx + reach - buckets.x0) / buckets.side) + 1)
    top = max(0, int((cy - reach - buckets.y0) / buckets.side))
    chosen = near[SURFACE].view(np.uint32)
    for row in range(top, min(rows, int((cy + reach - buckets.y0) / buckets.side) + 1)):
        first = buckets.starts[row * buckets.columns + left]
        last = min(buckets.starts[row * buckets.columns + right], first + MOST_NEIGHBOURS - 1 - count)
        for p in range(np.uint64(first), np.uint64(last)):
            chosen[np.uint64(count)] = p
            count += (points[p, 0] - cx) ** 2 + (points[p, 1] - cy) ** 2 + (points[p, 2] - cz) ** 2 < limit
    nx, ny, nz, scale = centre[3], centre[4], centre[5], np.float32(1 / unit)
    axes = tangents(nx, ny, nz)
    ux, uy, uz = np.float32(axes[0]), np.float32(axes[1]), np.float32(axes[2])
    vx, vy, vz = np.float32(axes[3]), np.float32(axes[4]), np.float32(axes[5])
    for k in range(count):
        p = chosen[k]
        x, y, z = (points[p, 0] - cx) * scale, (points[p, 1] - cy) * scale, (points[p, 2] - cz) * scale
        near[0, k], near[1, k], near[2, k] = (
            x * ux + y * uy + z * uz,
            x * vx + y * vy + z * vz,
            x * nx + y * ny + z * nz,
        )
        x, y, z = points[p, 3], points[p, 4], points[p, 5]
        near[3, k], near[4, k], near[5, k] = (
            x * ux + y * uy + z * uz,
            x * vx + y * vy + z * vz,
            x * nx + y * ny + z * nz,
        )
        near[AREA, k], near[SURFACE, k] = points[p, AREA] * scale * scale, points[p, SURFACE] == centre[SURFACE]
    return count
