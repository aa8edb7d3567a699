"""The input layer (eq. 15-19) and the line detection layer (eq. 20-23).

Lines are rows of x, y, direction, length and strength. They are measured in radii of the region, from its centre.
Directions run clockwise as displayed, from 0 to pi.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.appearance.pyramid import Pyramid, rotation
from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel

DIRECTIONS = 8
RADIUS = 56  # of a region in the input layer, in pixels
SIDE = 144
_STRONG, _WEAK = 90, 36  # Sobel thresholds, theta_l and theta_s
_ASSOCIATION_WINDOW, _ASSOCIATION = 9, 0.08  # K_0 and theta_0
_LEAST_RANGE = 48  # grey levels; the noise of a flatter picture would be stretched into edges
_FULL_STRENGTH = 200
_LINE_REACH = 2
_LINE_THRESHOLD = 0.45


@dataclass(frozen=True, eq=False)
class Region:
    """A circle in the image, and the turn (counter-clockwise as displayed) of what it holds."""

    centre: Array
    radius: float
    turn: float = 0.0

    def moved(self, shift: Array, turn: float, scale: float) -> "Region":
        """`shift` is in this region's own radii and axes."""
        return Region(self.to_image(shift), self.radius * scale, self.turn + turn)

    def to_image(self, points: Array) -> Array:
        return self.centre + self.radius * points @ rotation(self.turn).T

    def from_image(self, points: Array) -> Array:
        return (points - self.centre) @ rotation(self.turn) / self.radius


def lines_in(image: Pyramid, region: Region) -> Array:
    pixels = image.resampled(region.centre, region.turn, region.radius / RADIUS, (SIDE, SIDE))
    return detect_lines(fine_lines(pixels))


def fine_lines(pixels: Array) -> Array:
    """The input layer: the strength, up to 1, of edges one pixel wide."""
    smooth = cv2.GaussianBlur(pixels, (0, 0), 0.9)
    darkest, brightest, _, _ = cv2.minMaxLoc(smooth)
    gain = 255 / max(brightest - darkest, _LEAST_RANGE)  # eq. 15-17, applied to the thresholds
    dx, dy = cv2.spatialGradient(smooth)
    # The survey's thinning masks are not given. Keeping the crest of each edge thins it and keeps its position.
    strong, weak = (cv2.Canny(dx, dy, level / gain, level / gain, L2gradient=True) for level in (_STRONG, _WEAK))
    crowded = cv2.blur(strong, (_ASSOCIATION_WINDOW, _ASSOCIATION_WINDOW)) > 255 * _ASSOCIATION  # eq. 19
    slope = cv2.magnitude(dx.astype(np.float32), dy.astype(np.float32))
    # Shading is steep everywhere, and its crests wander from picture to picture.
    strength = np.clip((slope - 0.5 * cv2.blur(slope, (7, 7))) * (gain / _FULL_STRENGTH), 0, 1)
    return strength * (np.where(crowded, strong, weak) > 0)  # eq. 18


def detect_lines(fine: Array) -> Array:
    """The line detection layer: a cell for each 2x2 pixels, which are its moving range."""
    lines = _line_cells(fine, _LINE_WEIGHTS)
    lines[:, :2] -= (np.array(fine.shape[::-1]) - 1) / 2
    return lines / (RADIUS, RADIUS, 1, RADIUS, 1)


def _line_weights(sigma_a: float = 0.6, sigma_b: float = 1.5, modulation: float = 0.02) -> Array:
    """A plane for each direction, scaled so that its own straight line gives about 1."""
    y, x = np.mgrid[-_LINE_REACH : _LINE_REACH + 1, -_LINE_REACH : _LINE_REACH + 1]
    angles = np.arange(DIRECTIONS)[:, None, None] * np.pi / DIRECTIONS
    squared = 0.5 * (x * np.sin(angles) - y * np.cos(angles)) ** 2  # eq. 22
    side = (np.exp(-squared / sigma_a**2) / sigma_a**2 - np.exp(-squared / sigma_b**2) / sigma_b**2) / (2 * np.pi)
    weights = side + modulation - side.mean(axis=(1, 2), keepdims=True)  # eq. 20 and 21
    return np.ascontiguousarray(np.moveaxis(weights / weights[0, _LINE_REACH].sum(), 0, 2))


_LINE_WEIGHTS = _line_weights()


@kernel
def _line_cells(fine: Array, weights: Array) -> Array:
    """The planes compete at each cell, and the winner's two neighbours place the direction between planes."""
    height, width = fine.shape
    lines, count, inputs = np.empty((fine.size // 4, 5)), 0, np.empty(DIRECTIONS)
    for top in range(_LINE_REACH, height - _LINE_REACH - 1, 2):
        for left in range(_LINE_REACH, width - _LINE_REACH - 1, 2):
            best = _LINE_THRESHOLD
            for movement in range(4):
                y, x = top + movement // 2, left + movement % 2
                if not fine[y, x]:
                    continue
                inputs.fill(0)
                for v in range(2 * _LINE_REACH + 1):
                    for u in range(2 * _LINE_REACH + 1):
                        if fine[y + v - _LINE_REACH, x + u - _LINE_REACH]:
                            for plane in range(DIRECTIONS):
                                inputs[plane] += weights[v, u, plane]
                for plane in range(DIRECTIONS):
                    if inputs[plane] > best:
                        best, before, after = inputs[plane], inputs[plane - 1], inputs[(plane + 1) % DIRECTIONS]
                        between = 0.5 * (after - before) / max(2 * best - before - after, 1e-6)
                        lines[count, 0], lines[count, 1], lines[count, 4] = x, y, fine[y, x]
                        lines[count, 2] = (plane + between) % DIRECTIONS * np.pi / DIRECTIONS
            if best > _LINE_THRESHOLD:
                lines[count, 3] = 2 / (abs(np.cos(lines[count, 2])) + abs(np.sin(lines[count, 2])))
                count += 1
    return lines[:count]


def placements(seen_in: Region, regions: Sequence[Region]) -> Array:
    """Rows of x, y, turn and radius: where `seen_in` lies in the radii and axes of each region."""
    rows = [
        (*each.from_image(seen_in.centre), seen_in.turn - each.turn, seen_in.radius / each.radius) for each in regions
    ]
    return np.array(rows)


@kernel
def rasterised(lines: Array, placement: Array, radius: float, side: int) -> Array:
    """Column, row, direction plane and length in cells, on cell planes where the placement's unit is `radius`."""
    cells, turn, scale = np.empty((len(lines), 4)), placement[2], radius * placement[3]
    x, y = side / 2 + radius * placement[0], side / 2 + radius * placement[1]
    cos, sin = scale * np.cos(turn), scale * np.sin(turn)
    for index in range(len(lines)):
        cells[index, 0] = np.floor(x + cos * lines[index, 0] + sin * lines[index, 1])
        cells[index, 1] = np.floor(y - sin * lines[index, 0] + cos * lines[index, 1])
        cells[index, 2] = int(np.floor((lines[index, 2] - turn) * DIRECTIONS / np.pi + 0.5)) % DIRECTIONS
        cells[index, 3] = scale * lines[index, 3] * lines[index, 4]
    return cells
