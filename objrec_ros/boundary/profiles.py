"""What an edge point looks like, and how alike two of them are."""

import math

import cv2
import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.types import Edges
from objrec_ros.compiled import kernel

NEAR, MIDDLE, FAR = 1.2, 2.5, 4.0  # pixels to each side of an edge at which its grey levels are read
MARGIN = math.ceil(FAR) + 1
BATCH = 512  # points whose places fit in the first cache
MOST_TURN = 30  # between matched edges, in 256ths of a circle


def describe(edges: Edges, roll: float) -> Array:
    """Eight bytes a point: direction less `roll`, contrast, three grey levels on the bright side, three on the dark."""
    padded = cv2.copyMakeBorder(edges.smoothed, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_REPLICATE)
    points, normals = edges.points.ravel(), edges.normals.ravel()
    return _describe(points, normals, padded.ravel(), padded.shape[1], round(roll * 128 / math.pi))


def exposed(profiles: Array, greys: Array, wanted: Array) -> Array:
    """The profiles at the exposure that would give `greys` the mean and the spread of `wanted`."""
    (mean, spread), (wanted_mean, wanted_spread) = (np.ravel(cv2.meanStdDev(each.ravel())) for each in (greys, wanted))
    gain = (wanted_spread + 0.1 * wanted_mean + 1) / (spread + 0.1 * mean + 1)  # sound without any spread too
    table = np.clip((np.arange(256) - mean) * gain + wanted_mean + 0.5, 0, 255).astype(np.uint8)
    return _looked_up(profiles, table)


@kernel
def _looked_up(profiles: Array, table: Array) -> Array:
    changed = np.empty((len(profiles), 8), np.uint8)
    for i in range(len(profiles)):
        changed[i, 0] = profiles[i, 0]
        for place in range(1, 8):
            changed[i, place] = table[profiles[i, place]]
    return changed


@kernel
def _locate(points: Array, normals: Array, reach: float, width: int, offset: float, cells: Array, parts: Array) -> None:
    """The pixel before the place `reach` along each normal, and the sixteenths from it down and to the right."""
    along, start, sixteen = np.float32(reach), np.float32(MARGIN + offset), np.float32(16)
    for i in range(len(points) // 2):
        u = np.int32(sixteen * (points[2 * i] + along * normals[2 * i] + start))
        v = np.int32(sixteen * (points[2 * i + 1] + along * normals[2 * i + 1] + start))
        cells[i], parts[i] = (v >> 4) * width + (u >> 4), (v & 15) << 4 | u & 15


@kernel
def _bilinear(image: Array, width: int, cell: int, part: int) -> int:
    down, right = part >> 4, part & 15
    upper = image[cell] * (16 - right) + image[np.uint32(cell + 1)] * right
    lower = image[np.uint32(cell + width)] * (16 - right) + image[np.uint32(cell + width + 1)] * right
    return (upper * (16 - down) + lower * down + 128) >> 8


@kernel
def _direction(nx: float, ny: float) -> np.int32:
    """From the x axis, in 256ths of a circle, plus one circle."""
    lean, quarter = abs(ny) - abs(nx), np.float32(64)
    angle = np.float32(32) + lean * (np.float32(28.4) + np.float32(3.6) * lean * lean)
    return np.int32(np.float32(256.5) + math.copysign(quarter - math.copysign(quarter - angle, nx), ny))


@kernel
def _describe(points: Array, normals: Array, image: Array, width: int, roll: int) -> Array:
    """A batch's places are worked out, in loops that vectorise, before any is read. The inputs are flat."""
    profiles = np.empty((len(points) // 2, 8), np.uint8)
    cells, parts, angles = np.empty((6, BATCH), np.uint32), np.empty((6, BATCH), np.int32), np.empty(BATCH, np.int32)
    for first in range(0, len(profiles), BATCH):
        own, rows = slice(2 * first, 2 * (first + BATCH)), profiles[first : first + BATCH]
        own_points, own_normals = points[own], normals[own]
        for k, reach in enumerate((NEAR, MIDDLE, FAR, -NEAR, -MIDDLE, -FAR)):
            # The nearest samples are rounded to a sixteenth of a pixel, and the others to a whole one.
            _locate(own_points, own_normals, reach, width, 0.5 if k % 3 else 0.5 / 16, cells[k], parts[k])
        for i in range(len(rows)):
            angles[i] = _direction(own_normals[2 * i], own_normals[2 * i + 1]) - roll
        for i in range(len(rows)):
            bright = _bilinear(image, width, cells[0, i], parts[0, i])
            dark = _bilinear(image, width, cells[3, i], parts[3, i])
            rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 5] = angles[i], max(bright - dark, 0), bright, dark
            rows[i, 3], rows[i, 4] = image[cells[1, i]], image[cells[2, i]]
            rows[i, 6], rows[i, 7] = image[cells[4, i]], image[cells[5, i]]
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
