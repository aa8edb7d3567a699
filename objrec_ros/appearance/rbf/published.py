"""The detector exactly as published: one response, bright upright objects of one size, and no negatives."""

from collections.abc import Sequence

import cv2
import numpy as np

from objrec_ros.appearance.pyramid import Pyramid, centre_of
from objrec_ros.appearance.rbf.network import HiddenLayer, isodata, lms, spreads
from objrec_ros.appearance.rbf.patterns import Window
from objrec_ros.appearance.rbf.wavelets import local_maxima, responses
from objrec_ros.appearance.samples import box_of
from objrec_ros.arrays import Array, Arrays
from objrec_ros.library.known import Picture

_SHRINK = 8
_FEWEST_PIXELS = 3.75  # across the shrunken silhouette, as in the paper's example; smaller objects are shrunk less


def train_as_published(pictures: Sequence[Picture]) -> Arrays:
    rng = np.random.default_rng(0)
    boxes = np.array([box_of(picture) for picture in pictures], float)
    search = PublishedSearch({"size": np.median(boxes[:, 2:], axis=0)})
    patterns = np.vstack(
        [search.training_pattern(Pyramid(picture.pixels), box) for picture, box in zip(pictures, boxes, strict=True)]
    )
    centres, labels = isodata(patterns, -(-len(patterns) // 4), rng)
    # A cluster of one pattern has no deviation of its own, so none gets less than the mean, nor than 2% of its values.
    floor = 0.02 * np.sqrt(np.mean(centres**2))
    errors = patterns - centres[labels]
    clusters, tops = np.arange(len(centres)), centres.argmax(axis=1)
    at_top = np.array([np.abs(errors[labels == cluster, tops[cluster]]).max() for cluster in clusters])
    at_top = np.maximum(at_top, max(at_top.mean(), floor))
    spread = spreads(patterns, centres, labels)
    widths = np.maximum(spread, max(spread.mean(), floor * np.sqrt(patterns.shape[1])))
    ones = np.ones(len(patterns))
    return search.learned | {
        "centres": centres,
        "widths": widths,
        "weights": lms(HiddenLayer(centres, widths)(patterns), ones, ones, 1e-3, rng),
        "peak_intervals": centres[clusters, tops, None] + at_top[:, None] * (-1, 1),
    }


class PublishedSearch:
    def __init__(self, learned: Arrays) -> None:
        self.learned, self.window = learned, Window(learned["size"])
        self._shrink = float(np.clip(learned["size"].min() / _FEWEST_PIXELS, 1, _SHRINK))
        self._size = tuple((learned["size"] / self._shrink).tolist())
        self._pattern_size = tuple(2 * round(side / 2) + 1 for side in self._size)

    def find(self, image: Pyramid, min_score: float) -> tuple[Array, Array, Array]:
        """The one place where the network answers most (section 3), its score, and the response map."""
        response = self._response(image)
        rows, columns = np.nonzero(local_maxima(response))
        heights, (low, high) = response[rows, columns, None], self.learned["peak_intervals"].T
        peaks = np.column_stack([columns, rows])[((heights >= low) & (heights <= high)).any(axis=1)]
        if not len(peaks):
            return np.empty((0, 4)), np.empty(0), response
        hidden = HiddenLayer(self.learned["centres"], self.learned["widths"])(self._patterns(response, peaks))
        values = hidden @ self.learned["weights"]
        x, y = (peaks[values.argmax()] + 0.5) * np.divide(image.shape, response.shape)[::-1] - 0.5
        return np.array([[x, y, 0, 0]]), np.clip(values.max(keepdims=True), 0, 1), response

    def training_pattern(self, image: Pyramid, box: Array) -> Array:
        """Round the highest response in the box, since the search will centre its patterns on peaks."""
        response = self._response(image)
        rows, columns = np.indices(response.shape).reshape(2, -1)
        cells = np.column_stack([columns, rows])
        centre = (centre_of(box) + 0.5) * np.divide(response.shape, image.shape)[::-1] - 0.5
        inside = (np.abs(cells - centre) <= np.divide(self._size, 2)).all(axis=1)
        return self._patterns(response, cells[[np.where(inside, response.ravel(), -np.inf).argmax()]])

    def _response(self, image: Pyramid) -> Array:
        height, width = (max(round(side / self._shrink), 1) for side in image.shape)
        small = cv2.resize(image.level(0), (width, height), interpolation=cv2.INTER_AREA)
        return responses(small, self._size, balanced=False).prod(axis=0)

    def _patterns(self, response: Array, peaks: Array) -> Array:
        return np.array([cv2.getRectSubPix(response, self._pattern_size, peak).ravel() for peak in peaks.tolist()])
