"""What the detector learns from: each sample in other light and surroundings, and scenes without the object."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from objrec_ros.appearance.generated import clutter, printed_matter, scenery
from objrec_ros.appearance.pyramid import Pyramid, centre_of
from objrec_ros.appearance.rbf.patterns import SAMPLES, Window
from objrec_ros.appearance.samples import SAME_GREY, box_of, with_surroundings
from objrec_ros.arrays import Array
from objrec_ros.library.known import Picture

_VARIANTS = 256
_LARGEST = 96  # pixels across an object, beyond which its pictures are shrunk to learn from
_MOST_SCENES = 16
_GENERATED_SCENES = 9  # of each kind
_MOVED, _COVERED = 0.55, 0.25  # the shares of variants in other surroundings, and partly hidden


class Examples:
    """Close-ups are square pictures with the object upright at `place`.

    In the `vacated` ones it is painted out, so that its usual surroundings are not taken for it.
    """

    def __init__(self, pictures: Sequence[Picture], rng: np.random.Generator) -> None:
        self._rng = rng
        self.shrink = max(float(np.median([np.sqrt(np.prod(box_of(each)[2:])) for each in pictures])) / _LARGEST, 1.0)
        pictures = [_shrunken(picture, self.shrink) for picture in pictures]
        whole, pictures = [each for each in pictures if each.box], [with_surroundings(each) for each in pictures]
        boxes = np.array([box_of(picture) for picture in pictures], float)
        sides = np.sqrt(boxes[:, 2:].prod(axis=1))
        self.window = Window(np.median(sides) * np.exp(np.median(np.log(boxes[:, 2:] / sides[:, None]), axis=0)))
        self.log_scales = np.log(sides / np.median(sides))
        spacing = self.window.cell / SAMPLES / 1.5
        self._side = 6 * (max(self.window.columns, self.window.rows) + 10)
        self.place = np.array([(self._side - 1) / 2, (self._side - 1) / 2, 0.0, -np.log(spacing)])
        self._clutter = (scenery(rng, 3 * self._side, 40.0), clutter(rng, (3 * self._side,) * 2, 30.0, 2.0))

        self.scenes = self._scenes(whole)
        self.close_ups: list[Pyramid] = []
        self.vacated: list[Pyramid] = []
        for index, picture in enumerate(pictures):
            step = spacing * np.exp(self.log_scales[index])
            pixels = Pyramid(picture.pixels).resampled(centre_of(boxes[index]), 0.0, step, (self._side, self._side))
            inside = self._box_mask(boxes[index, 2:] / step)
            outline = _without_backdrop(pixels, inside)
            for variant in range(-(-_VARIANTS // len(pictures))):
                self.close_ups.append(Pyramid(self._varied(pixels, outline) if variant else pixels))
                if variant % 3 == 0 and not _featureless(picture):
                    filling = self._elsewhere() if variant % 2 else np.full_like(pixels, rng.integers(256))
                    self.vacated.append(Pyramid(np.where(inside > 0.5, filling, pixels)))

    def jittered(self, count: int, shift: float, turn: float, log_scale: float) -> Array:
        """Places up to this far from the object's in a close-up; `shift` is in cells."""
        pixels = shift * self.window.cell * np.exp(self.place[3])
        return self.place + self._rng.uniform(-1, 1, (count, 4)) * (pixels, pixels, turn, log_scale)

    def _scenes(self, whole: Sequence[Picture]) -> list[Pyramid]:
        """The pictures with the object painted out, and generated ones."""
        scenes = []
        for index in self._rng.permutation(len(whole))[:_MOST_SCENES]:
            pixels = whole[index].pixels.copy()
            for other in whole:
                if np.array_equal(other.pixels, whole[index].pixels):
                    grey = float(np.median(pixels)) if _featureless(other) else self._rng.uniform(30, 220)
                    cv2.rectangle(pixels, box_of(other), (grey,), cv2.FILLED)
            scenes.append(Pyramid(pixels))
        side = round(48 * self.window.cell)
        drawn = [scenery(self._rng, 288, largest) for largest in np.geomspace(14, 90, _GENERATED_SCENES)]
        drawn += [printed_matter(self._rng, 288) for _ in range(_GENERATED_SCENES)]
        return scenes + [Pyramid(cv2.resize(pixels, (side, side))) for pixels in drawn]

    def _box_mask(self, size: Array) -> Array:
        offsets = np.abs(np.arange(self._side) - self.place[0])
        return np.outer(*(np.clip(side / 2 - offsets + 0.5, 0, 1) for side in size[::-1])).astype(np.float32)

    def _elsewhere(self) -> Array:
        """A piece of generated clutter, at any contrast down to none."""
        x, y = self._rng.integers(2 * self._side, size=2)
        contrast = min(self._rng.uniform(0, 1.4), 1)
        piece = self._clutter[self._rng.integers(2)][y : y + self._side, x : x + self._side]
        return (piece * contrast + self._rng.uniform(0, 255) * (1 - contrast)).astype(np.uint8)

    def _varied(self, pixels: Array, outline: Array) -> Array:
        rng = self._rng
        varied: Array = pixels.astype(np.float32)
        if rng.random() < _MOVED:
            varied += (1 - cv2.blur(outline, (3, 3))) * (self._elsewhere() - varied)
        x = np.linspace(-1, 1, self._side, dtype=np.float32)
        y = x[:, None]
        if rng.random() < _COVERED:
            angle = rng.uniform(0, 2 * np.pi)
            reach = 6 * np.array(self.window.size_in_cells) / self._side
            covered = x / reach[0] * np.cos(angle) + y / reach[1] * np.sin(angle) > rng.uniform(0.3, 0.8)
            varied = np.where(covered, self._elsewhere(), varied)
        gamma, gain, slope_x, slope_y = rng.normal(0, (0.3, 0.3, 0.4, 0.4)).tolist()
        varied = 255 * (np.maximum(varied, 0) / 255) ** np.exp(gamma) * np.exp(gain - 0.1 + slope_x * x + slope_y * y)
        stretch = np.eye(2) + rng.normal(0, 0.06, (2, 2))
        warp = np.column_stack([stretch, self.place[:2] - stretch @ self.place[:2]])
        varied = cv2.warpAffine(varied, warp, varied.shape, borderMode=cv2.BORDER_REPLICATE)
        varied = cv2.GaussianBlur(varied, (0, 0), rng.uniform(0.2, 1.0))
        return np.clip(varied + rng.normal(0, 1.5, varied.shape), 0, 255).astype(np.uint8)


def _featureless(picture: Picture) -> bool:
    """Such an object is no more than a patch of paint, so a patch in its place must not count against it."""
    x, y, width, height = box_of(picture)
    middle = cv2.getRectSubPix(
        picture.pixels, (1 + width * 4 // 5, 1 + height * 4 // 5), (x + width / 2, y + height / 2)
    )
    return bool(middle.std() < SAME_GREY)


def _shrunken(picture: Picture, shrink: float) -> Picture:
    x, y, width, height = (round(value / shrink) for value in box_of(picture))
    size = [max(round(side / shrink), 1) for side in picture.pixels.shape[::-1]]
    pixels = cv2.resize(picture.pixels, size, interpolation=cv2.INTER_AREA)
    return Picture(pixels, picture.box and (x, y, max(width, 1), max(height, 1)))


def _without_backdrop(pixels: Array, inside: Array) -> Array:
    """The object's mask: where one grey surrounds the box, what has that grey and joins it is left out."""
    rim = pixels[(inside == 0) & (cv2.dilate(inside, np.ones((5, 5), np.uint8)) > 0)]
    if not len(rim) or np.mean(np.abs(rim - np.median(rim)) < SAME_GREY) < 0.6:
        return inside
    backdrop = np.abs(pixels - np.median(rim)) < SAME_GREY
    labels, _ = ndimage.label(backdrop | (inside <= 0.5))  # OpenCV 4.5.5's own labelling crashes here
    mask = inside * (labels != labels[0, 0])
    # Eroded, since the outermost pixels are mixed with the backdrop and would leave a halo.
    return (
        cv2.erode(mask, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
        if mask.sum() > 0.25 * inside.sum()
        else inside
    )
