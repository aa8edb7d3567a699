"""Sample pictures and their boxes."""

from collections.abc import Sequence

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.errors import InputError
from objrec_ros.library.known import Picture

SMALLEST_SIDE = 8
SAME_GREY = 10  # grey levels within which a backdrop counts as plain


def boxed(pixels: Array, box: Sequence[float]) -> Picture:
    """A picture with its box checked. Up to half of the box may lie outside."""
    if not np.isfinite(box).all() or min(box[2:]) < SMALLEST_SIDE:
        raise InputError(f"The box {tuple(box)} must be in pixels, and at least {SMALLEST_SIDE} wide and high.")
    x, y, width, height = (round(value) for value in box)
    inside = pixels[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
    if 2 * inside.size < width * height:
        raise InputError(
            f"The box {tuple(box)} lies mostly outside the {pixels.shape[1]}x{pixels.shape[0]} picture. "
            "Give its left, top, width and height."
        )
    if inside.min() == inside.max():
        raise InputError(f"The box {tuple(box)} holds one flat grey. Put it round the object.")
    return Picture(pixels, (x, y, width, height))


def box_of(picture: Picture) -> tuple[int, int, int, int]:
    return picture.box or (0, 0, picture.pixels.shape[1], picture.pixels.shape[0])


def with_surroundings(picture: Picture) -> Picture:
    """A crop gets a rim, so that an object that touches its edge has an outline there if the backdrop is plain."""
    if picture.box:
        return picture
    crop = picture.pixels
    edge = np.concatenate([crop[0], crop[-1], crop[:, 0], crop[:, -1]])
    corners = np.median(crop[[0, 0, -1, -1], [0, -1, 0, -1]])
    rim = max(crop.shape) // 16 + 1
    plain = np.mean(np.abs(edge - corners) < SAME_GREY) > 0.3
    pixels = np.pad(crop, rim, constant_values=corners) if plain else np.pad(crop, rim, "edge")
    return Picture(pixels, (rim, rim, crop.shape[1], crop.shape[0]))
