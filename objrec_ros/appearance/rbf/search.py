"""The search for one object (section 3): peaks of the response, then the screen, then the network."""

import cv2
import numpy as np

from objrec_ros.appearance.pyramid import Pyramid, best_apart, wrapped
from objrec_ros.appearance.rbf.network import hidden_layer
from objrec_ros.appearance.rbf.patterns import Window
from objrec_ros.appearance.rbf.screen import SCALE_STEP, TURNS, Screen
from objrec_ros.appearance.rbf.wavelets import local_maxima, responses, signed_product
from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import kernel
from objrec_ros.settings.appearance import RbfSettings

_STARTS = 24  # upright ones, and as many again at any turn
_UPRIGHT_BONUS = 0.04  # settles the turn of objects that look alike at several


def response_map(image: Pyramid, window: Window) -> Array:
    """The wavelets' product, one value a cell, on the logarithm of brightness, which dimmer light only shifts."""
    extent = np.array(image.shape[::-1])
    width, height = np.ceil(extent / window.cell).astype(int).tolist()
    small = image.resampled((extent - 1) / 2, 0.0, window.cell, (width, height))
    return signed_product(*responses(np.log(small + np.float32(20)), window.size_in_cells, balanced=True))


class Search:
    def __init__(self, learned: Arrays, settings: RbfSettings) -> None:
        self.learned, self.settings = learned, settings
        self.window = Window(learned["size"])
        self.screen = Screen(self.window)
        low, high = learned["log_scales"] + np.log(settings.scale_range) * np.array([-1, 1])
        self._limits = (low, high)
        steps = np.arange(round(low / SCALE_STEP + 0.2), round(high / SCALE_STEP - 0.2) + 1)
        self.log_scales = SCALE_STEP * steps
        self._turns = np.flatnonzero(np.abs(wrapped(TURNS)) < settings.max_rotation + TURNS[1] / 2)

    def compile(self) -> None:
        blank = Pyramid(np.zeros((16, 16), np.uint8))
        self.starts(blank, np.ones((1, 1), np.uint8), 1)
        self.output(blank, np.zeros((1, 4)))

    def find(self, image: Pyramid) -> tuple[Array, Array, Array]:
        """Places, their scores, and the response map."""
        response = response_map(image, self.window)
        places = self.starts(image, self._near_peaks(response), _STARTS)
        if not len(places):
            return places, np.empty(0), response
        places, values = self.climb(image, places)
        return places, self.scores(values), response

    def scores(self, values: Array) -> Array:
        return 1 / (1 + np.exp(-8 * (values - self.learned["threshold"])))

    def starts(self, image: Pyramid, allowed: Array, count: int) -> Array:
        """The screen's best local maxima among the `allowed` cells: `count` upright ones and `count` turned ones."""
        filters = np.ascontiguousarray(self.learned["filters"][:, self._turns])
        found = []
        for log_scale in self.log_scales:
            grid, origin, cell = self.screen.shrunken(image, log_scale)
            height, width = np.subtract(grid.shape[:2], 2 * self.screen.radius).tolist()
            cells = np.flatnonzero(cv2.resize(allowed, (width, height), interpolation=cv2.INTER_NEAREST))
            rows, columns = np.divmod(cells, width)
            values = np.empty((len(cells), len(self._turns)), np.float32)
            for first in range(0, len(cells), 256):  # so that the views stay in the cache
                part = slice(first, first + 256)
                np.matmul(self.screen.views(grid, rows[part], columns[part]), filters[:-1], out=values[part])
            peaks = _screen_peaks(values, filters[-1], rows, columns, height, width)
            found.append(np.column_stack([origin + cell * peaks[:, :2], peaks[:, 2:], np.full(len(peaks), log_scale)]))
        peaks = np.vstack(found)
        peaks = peaks[np.argsort(-peaks[:, 3])]
        peaks = np.vstack([peaks[peaks[:, 2] == 0][:count], peaks[peaks[:, 2] > 0][:count]])
        return np.column_stack([peaks[:, :2], TURNS[self._turns[peaks[:, 2].astype(int)]], peaks[:, 4]])

    def output(self, image: Pyramid, places: Array) -> Array:
        hidden = hidden_layer(self.window.patterns(image, places), self.learned["centres"], self.learned["widths"])
        return hidden @ self.learned["weights"][:-1] + self.learned["weights"][-1]

    def climb(self, image: Pyramid, places: Array) -> tuple[Array, Array]:
        """Move the most promising places uphill on the network's output, with ever shorter steps."""
        values = self.output(image, places)
        for stride, fewest, most_overlap in ((1.0, 6, 0.8), (0.7, 3, 0.6), (0.4, 1, 0.3)):
            ranks = values + _UPRIGHT_BONUS * (np.abs(wrapped(places[:, 2])) < TURNS[1])
            kept = np.array(best_apart(self.window.boxes(places), ranks, most_overlap))
            rivals = best_apart(self.window.boxes(places), ranks, 0.3)
            promising = np.isin(kept, rivals) & (values[kept] > self.learned["threshold"] - 0.2 * stride)
            kept = kept[promising | (np.arange(len(kept)) < fewest)]
            places, values = self._step(image, places[kept], values[kept], stride)
        return places, values

    def _step(self, image: Pyramid, places: Array, values: Array, stride: float) -> tuple[Array, Array]:
        """To the top of a parabola along each axis, or to the best trial where that is higher."""
        shift = 0.4 * self.window.cell * np.exp(places[:, 3:])
        steps = stride * np.hstack([shift, shift, np.tile([0.14, 0.08], (len(places), 1))])
        trials = self._bounded(places[:, None] + steps[:, None] * np.vstack([np.eye(4), -np.eye(4)]))
        around = self.output(image, trials.reshape(-1, 4)).reshape(-1, 8)
        ahead, behind = around[:, :4], around[:, 4:]
        bend = np.maximum(2 * values[:, None] - ahead - behind, 1e-3)
        tops = self._bounded(places + steps * np.clip((ahead - behind) / (2 * bend), -1, 1))
        options = np.concatenate([places[:, None], tops[:, None], trials], axis=1)
        heights = np.column_stack([values, self.output(image, tops), around])
        return options[np.arange(len(places)), heights.argmax(axis=1)], heights.max(axis=1)

    def _bounded(self, places: Array) -> Array:
        places[..., 2] = np.clip(wrapped(places[..., 2]), -self.settings.max_rotation, self.settings.max_rotation)
        places[..., 3] = np.clip(places[..., 3], *self._limits)
        return places

    def _near_peaks(self, response: Array) -> Array:
        """The cells within the learned reach of a bright or dark peak whose height is in the learned interval."""
        (low, high), height = self.learned["peak_interval"], np.abs(response)
        peaks = local_maxima(height) & (height >= low) & (height <= high)
        distances = cv2.distanceTransform((~peaks).astype(np.uint8), cv2.DIST_L2, 3)
        return (distances <= self.learned["peak_reach"]).astype(np.uint8)


@kernel
def _screen_peaks(values: Array, biases: Array, rows: Array, columns: Array, height: int, width: int) -> Array:
    """Column, row, turn and value of the local maxima of the upright filter, and of the best of the others."""
    maps = np.full((2, height + 2, width + 2), -np.inf, np.float32)
    turns = np.zeros(len(rows), np.int64)
    for index in range(len(rows)):
        best = np.float32(-np.inf)
        for turn in range(1, len(biases)):
            if values[index, turn] + biases[turn] > best:
                best, turns[index] = values[index, turn] + biases[turn], turn
        maps[0, rows[index] + 1, columns[index] + 1] = values[index, 0] + biases[0]
        maps[1, rows[index] + 1, columns[index] + 1] = best
    peaks, count = np.empty((2 * len(rows), 4)), 0
    for turned in range(2):
        for index in range(len(rows)):
            row, column = rows[index], columns[index]
            value = maps[turned, row + 1, column + 1]
            if value < -0.7:
                continue
            highest = value
            for y in range(row, row + 3):
                for x in range(column, column + 3):
                    highest = max(highest, maps[turned, y, x])
            if value >= highest:
                peaks[count, 0], peaks[count, 1] = column, row
                peaks[count, 2], peaks[count, 3] = turned * turns[index], value
                count += 1
    return peaks[:count]
