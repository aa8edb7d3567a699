"""An image at every halving of its size, and boxes in it."""

import math

import cv2
import numpy as np

from objrec_ros.arrays import Array


class Pyramid:
    """Pixel (x, y) of level n lies at 2^n (x, y) in the image."""

    def __init__(self, pixels: Array) -> None:
        self.shape = pixels.shape
        self._levels = {0: np.require(pixels, requirements=["C", "W"])}  # kernels are compiled for such arrays

    def level(self, index: int) -> Array:
        if index not in self._levels:
            self._levels[index] = cv2.pyrDown(self.level(index - 1))
        return self._levels[index]

    def resampled(self, centre: Array, turn: float, spacing: float, size: tuple[int, int]) -> Array:
        """An upright picture of `size` (width, height) round `centre`, its pixels `spacing` apart in the image."""
        index = int(level_for(spacing))
        axes = spacing * rotation(turn)
        warp = np.column_stack([axes, centre - axes @ (np.array(size) - 1) / 2]) / 2**index
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self.level(index), warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def level_for(spacing: Array | float) -> Array:
    """The level to sample at this spacing without aliasing much."""
    return np.log2(np.maximum(1.2 * spacing, 1)).astype(int)


def rotation(turn: float) -> Array:
    """Counter-clockwise as displayed, where y points down."""
    cos, sin = math.cos(turn), math.sin(turn)
    return np.array([[cos, sin], [-sin, cos]])


def wrapped(turn: Array | float) -> Array:
    return (np.asarray(turn) + np.pi) % (2 * np.pi) - np.pi


def centre_of(box: Array) -> Array:
    """Pixel centres lie at whole coordinates, and boxes run along pixel edges."""
    return box[..., :2] + box[..., 2:] / 2 - 0.5


def overlaps(first: Array, second: Array) -> Array:
    """Intersection over union of boxes given as x, y, width and height."""
    ends = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    shared = np.maximum(ends - np.maximum(first[..., :2], second[..., :2]), 0).prod(axis=-1)
    return shared / (first[..., 2:].prod(axis=-1) + second[..., 2:].prod(axis=-1) - shared)


def best_apart(boxes: Array, scores: Array, most_overlap: float) -> list[int]:
    """The indices of the boxes that no better one overlaps, best first."""
    clash = overlaps(boxes[:, None], boxes) > most_overlap
    beaten, kept = np.zeros(len(boxes), bool), []
    for index in np.argsort(-scores, kind="stable").tolist():
        if not beaten[index]:
            kept.append(index)
            beaten |= clash[index]
    return kept
