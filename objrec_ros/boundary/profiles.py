"""What an edge point looks like, and how alike two of them are."""

import math

import cv2
import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.types import Edges
from objrec_ros.compiled import kernel

NEAR, MIDDLE, FAR = 1.2, 2.5, 4.0  # pixels to each side of an edge at which its grey levels are read
MOST_TURN = 30  # between matched edges, in 256ths of a circle


def describe(edges: Edges, roll: float) -> Array:
    """Eight bytes a point: direction less `roll`, contrast, three grey levels on the bright side, three on the dark."""
    margin = math.ceil(FAR) + 1
    padded = cv2.copyMakeBorder(edges.smoothed, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    return _describe(edges.points, edges.normals, padded, margin, round(roll * 128 / math.pi))


def exposed(profiles: Array, greys: Array, wanted: Array) -> Array:
    """The profiles at the exposure that would give `greys` the mean and the spread of `wanted`."""
    (mean, spread), (wanted_mean, wanted_spread) = (np.ravel(cv2.meanStdDev(each.ravel())) for each in (greys, wanted))
    gain = (wanted_spread + 0.1 * wanted_mean + 1) / (spread + 0.1 * mean + 1)  # sound without any spread too
    table = np.clip((np.arange(256) - mean) * gain + wanted_mean + 0.5, 0, 255).astype(np.uint8)
    changed = cv2.LUT(profiles, table) if len(profiles) else profiles
    changed[:, 0] = profiles[:, 0]
    return changed


@kernel
def _nearest(image: Array, x: float, y: float) -> int:
    return image[np.uint32(np.int32(y + 0.5)), np.uint32(np.int32(x + 0.5))]


@kernel
def _bilinear(image: Array, x: float, y: float) -> int:
    u, v = int(16 * x + 0.5), int(16 * y + 0.5)
    column, row, right, down, one = np.uint64(u >> 4), np.uint64(v >> 4), u & 15, v & 15, np.uint64(1)
    upper = image[row, column] * (16 - right) + image[row, column + one] * right
    lower = image[row + one, column] * (16 - right) + image[row + one, column + one] * right
    return (upper * (16 - down) + lower * down + 128) >> 8


@kernel
def _describe(points: Array, normals: Array, image: Array, margin: int, roll: int) -> Array:
    profiles = np.empty((len(points), 8), np.uint8)
    for i in range(len(points)):
        x, y, nx, ny = points[i, 0] + margin, points[i, 1] + margin, normals[i, 0], normals[i, 1]
        lean = abs(ny) - abs(nx)
        angle = 32 + lean * (28.4 + 3.6 * lean * lean)  # from the x axis, in 256ths of a circle
        angle = 64 - math.copysign(64 - angle, nx)
        profiles[i, 0] = (int(256.5 + math.copysign(angle, ny)) - roll) & 255
        bright, dark = _bilinear(image, x + NEAR * nx, y + NEAR * ny), _bilinear(image, x - NEAR * nx, y - NEAR * ny)
        profiles[i, 1], profiles[i, 2], profiles[i, 5] = max(bright - dark, 0), bright, dark
        profiles[i, 3] = _nearest(image, x + MIDDLE * nx, y + MIDDLE * ny)
        profiles[i, 4] = _nearest(image, x + FAR * nx, y + FAR * ny)
        profiles[i, 6] = _nearest(image, x - MIDDLE * nx, y - MIDDLE * ny)
        profiles[i, 7] = _nearest(image, x - FAR * nx, y - FAR * ny)
    return profiles


@kernel
def turn_between(first: int, second: int) -> int:
    return int(abs(((np.int64(first) - np.int64(second) + 128) & 255) - 128))


@kernel
def likeness(own: Array, i: int, others: Array, j: int) -> float:
    """1 - dI / I_max of eq. 3. One side of an outline is background that shifts, so the better side counts most."""
    a, b = np.uint32(i), np.uint32(j)
    bright = dark = np.int64(0)
    for place in range(3):
        bright += abs(np.int64(own[a, 2 + place]) - np.int64(others[b, 2 + place]))
        dark += abs(np.int64(own[a, 5 + place]) - np.int64(others[b, 5 + place]))
    most = 30 + 0.7 * own[a, 1] + 0.1 * own[a, 2]  # I_max allows for noise, a misplaced sample and uneven light
    difference = min(bright, dark) + 0.3 * min(max(bright, dark), most)
    return 1 - difference / most - turn_between(own[a, 0], others[b, 0]) * (0.5 / MOST_TURN)
