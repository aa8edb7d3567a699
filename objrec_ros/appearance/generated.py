"""Generated pictures: clutter to learn against, and flat objects for trials and tests."""

import cv2
import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.library.known import Picture


def clutter(rng: np.random.Generator, shape: tuple[int, int], largest: float = 60.0, smallest: float = 3.0) -> Array:
    """Overlapping blobs, blocks and strokes whose sizes follow a power law, as in photographs."""
    height, width = shape
    canvas = np.full(shape, rng.integers(256), np.uint8)
    count = int(height * width / (4 * smallest * largest)) + 8
    for radius in np.sort(1 / rng.uniform(1 / largest, 1 / smallest, count))[::-1].tolist():
        x, y, grey, long, turn, kind = (rng.random(6) * (width, height, 255, 2, 180, 3)).tolist()
        figure = ((x, y), (radius * (2 + long * long), radius * (2.2 - long)), turn if kind < 2 else 0.0)
        if kind < 1:
            cv2.ellipse(canvas, figure, (grey,), -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(canvas, cv2.boxPoints(figure).astype(np.int32), (grey,), cv2.LINE_AA)
    return cv2.GaussianBlur(canvas, (0, 0), 0.7)


def scenery(rng: np.random.Generator, side: int, largest: float) -> Array:
    """Clutter as a camera sees it: drawn out one way, shaded, finely textured in places, and softer in others."""
    squeeze = np.exp(rng.uniform(-0.8, 0.8))
    drawn = clutter(rng, (round(side * squeeze), round(side / squeeze)), largest, largest / rng.uniform(4, 12))
    pixels: Array = cv2.resize(drawn, (side, side)).astype(np.float32)

    def waves(length: float) -> Array:
        count = int(side / length) + 2
        return cv2.resize(rng.standard_normal((count, count), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)

    pixels = pixels + np.clip(waves(2 * largest), 0, 1) * (cv2.GaussianBlur(pixels, (0, 0), 2.5) - pixels)
    pixels = pixels + 25 * np.clip(waves(largest), 0, 1) * waves(rng.uniform(2, 6))
    return np.clip(0.8 * pixels * np.exp(0.3 * waves(0.7 * largest)), 0, 255).astype(np.uint8)


def printed_matter(rng: np.random.Generator, side: int) -> Array:
    """Labels with text, stripes or grain on them: the small regular detail of made things, which blobs lack."""
    canvas = np.full((side, side), rng.integers(256), np.float32)
    for extent in np.geomspace(side / 2, side / 8, 36):
        height, width = np.minimum(extent * np.exp(rng.uniform(-0.5, 0.5, 2)), side).astype(int).tolist()
        ink, kind, pitch = np.zeros((height, width), np.uint8), rng.random(), int(rng.integers(3, 16))
        if kind < 0.5:
            for y in range(pitch + 2, height - 2, pitch + 2):
                text = "".join(map(chr, rng.integers(60, 123, width * 3 // pitch // 2)))
                cv2.putText(ink[:, :-3], text, (3, y), cv2.FONT_HERSHEY_SIMPLEX, pitch / 28, (255,), 1, cv2.LINE_AA)
        elif kind < 0.7:
            ink[:] = cv2.resize(rng.integers(256, size=(height // pitch + 2, 1), dtype=np.uint8), (width, height))
        elif kind < 0.9:
            ink[:] = rng.integers(rng.integers(20, 256), size=ink.shape)
        y, x, paper = rng.integers(side - height + 1), rng.integers(side - width + 1), rng.uniform(20, 235)
        canvas[y : y + height, x : x + width] = paper + ink / 255 * (rng.uniform(0, 255) - paper)
    return cv2.GaussianBlur(canvas, (0, 0), 0.6).astype(np.uint8)


def emblem(rng: np.random.Generator, shape: tuple[int, int] = (96, 72)) -> tuple[Array, Array]:
    """The pixels and the mask of a printed card with an irregular outline, bright or dark."""
    height, width = shape
    angles = (np.arange(9) + rng.uniform(-0.35, 0.35, 9)) * 2 * np.pi / 9
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.8, 1.0, (9, 1))
    corners = (corners - corners.min(axis=0)) / np.ptp(corners, axis=0) * (width - 1, height - 1)
    mask = np.zeros(shape, np.uint8)
    cv2.fillPoly(mask, [corners.round().astype(np.int32)], (255,))
    pixels = np.full(shape, rng.integers(190, 240), np.uint8)
    for _ in range(9):
        x, y, long, turn, grey = rng.uniform((0.15, 0.15, 0.15, 0, 10), (0.85, 0.85, 0.45, 180, 130)).tolist()
        figure = ((x * width, y * height), (long * min(shape), (0.55 - long) * min(shape) / 2), turn)
        cv2.ellipse(pixels, figure, (grey,), -1, cv2.LINE_AA)
    return (pixels if rng.random() < 0.5 else 255 - pixels), mask


def placed(
    background: Array, thing: tuple[Array, Array], centre: tuple[float, float], turn: float = 0.0, scale: float = 1.0
) -> Picture:
    """Pixels with a mask, laid over a background. `turn` is counter-clockwise as displayed."""
    pixels, mask = thing
    middle = ((mask.shape[1] - 1) / 2, (mask.shape[0] - 1) / 2)
    warp: Array = cv2.getRotationMatrix2D(middle, float(np.degrees(turn)), scale)
    warp[:, 2] += np.subtract(centre, middle)
    size = background.shape[::-1]
    cover = cv2.warpAffine(mask, warp, size) / np.float32(255)
    moved = cv2.warpAffine(pixels, warp, size, borderMode=cv2.BORDER_REPLICATE)
    x, y, width, height = cv2.boundingRect((cover > 0.5).astype(np.uint8))
    return Picture((moved * cover + background * (1 - cover)).round().astype(np.uint8), (x, y, width, height))
