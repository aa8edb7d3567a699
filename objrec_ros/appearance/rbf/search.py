"""The search for one object (section 3): peaks of the response, then the screen, then the network."""

from functools import cached_property

import cv2
import numpy as np

from objrec_ros.appearance.pyramid import Pyramid, best_apart, wrapped
from objrec_ros.appearance.rbf.network import HiddenLayer
from objrec_ros.appearance.rbf.patterns import Window
from objrec_ros.appearance.rbf.screen import SCALE_STEP, TURNS, Screen
from objrec_ros.appearance.rbf.wavelets import local_maxima, responses, signed_product
from objrec_ros.arrays import Array, Arrays
from objrec_ros.settings.appearance import RbfSettings

ANYWHERE = np.ones((1, 1), np.uint8)
_EVEN_ODDS = 0.66  # the output that scores 0.5
_LAST_GAIN = 0.25  # of output, which the steps after the first do not exceed
_PLAIN_MATCH = 0.3  # the screen's value
_MARGIN, _RIVAL = 0.6, -0.1  # a start is needless this far below the best and also below this value
_STEP = np.array([0.45, 0.45, 0.14, 0.08])  # cells, cells, radians and the logarithm of scale
_BOTH_WAYS = np.vstack([np.eye(4), -np.eye(4)])
# Stride, rivals and slack of each step. A start halfway between two of the screen's turns needs the first slack.
_ROUNDS = ((1.0, 3, 0.35), (0.7, 2, 0.1), (0.4, 1, 0.03))
_STARTS = 16  # upright ones, and as many again at any turn
_UPRIGHT_BONUS = 0.04  # settles the turn of objects that look alike at several


def response_map(image: Pyramid, window: Window) -> Array:
    """The wavelets' product, one value a cell, on the logarithm of brightness, which dimmer light only shifts."""
    extent = np.array(image.shape[::-1])
    width, height = np.ceil(extent / window.cell).astype(int).tolist()
    small = image.resampled((extent - 1) / 2, 0.0, window.cell, (width, height))
    return signed_product(*responses(np.log(small + np.float32(20)), window.size_in_cells, balanced=True))


class Search:
    """`learned` may be filled as learning goes on: `starts` needs only the sizes and the screen's filters."""

    def __init__(self, learned: Arrays, settings: RbfSettings) -> None:
        self.learned, self.settings = learned, settings
        self.window = Window(learned["size"])
        self.screen = Screen(self.window)
        low, high = learned["log_scales"] + np.log(settings.scale_range) * np.array([-1, 1])
        self._limits = (low, high)
        self.log_scales = SCALE_STEP * np.arange(round(low / SCALE_STEP + 0.2), round(high / SCALE_STEP - 0.2) + 1)
        self._turns = np.flatnonzero(np.abs(wrapped(TURNS)) < settings.max_rotation + TURNS[1] / 2)

    @cached_property
    def _hidden(self) -> HiddenLayer:
        return HiddenLayer(self.learned["centres"], self.learned["widths"])

    def compile(self) -> None:
        blank = Pyramid(np.zeros((16, 16), np.uint8))
        self.starts(blank, ANYWHERE, 1)
        self.output(blank, np.zeros((1, 4)))

    def find(self, image: Pyramid, min_score: float) -> tuple[Array, Array, Array]:
        """Places, their scores, and the response map."""
        response = response_map(image, self.window)
        places = self.starts(image, self._near_peaks(response), _STARTS, _MARGIN)
        if not len(places):
            return places, np.empty(0), response
        places, values = self._climb(image, places, min_score)
        return places, self.scores(values), response

    def scores(self, values: Array) -> Array:
        return 1 / (1 + np.exp(-8 * (values - _EVEN_ODDS)))

    def starts(self, image: Pyramid, allowed: Array, count: int, margin: float = np.inf) -> Array:
        """The screen's best local maxima among the `allowed` cells: `count` upright ones and `count` turned ones."""
        filters = np.ascontiguousarray(self.learned["filters"][:, self._turns])
        peaks = np.vstack([self.screen.peaks(image, allowed, filters, log_scale) for log_scale in self.log_scales])
        peaks = peaks[np.argsort(-peaks[:, 4])]
        if len(peaks):  # beside a plain match, what barely responds is no rival
            peaks = peaks[peaks[:, 4] > min(peaks[0, 4] - margin, _RIVAL)]
        # Many plain matches mean many instances, and the fainter of them need their starts too.
        groups = peaks[peaks[:, 2] == 0], peaks[peaks[:, 2] > 0]
        places = np.vstack(
            [group[: max(count, 4 * np.sum(group[: 4 * count, 4] > _PLAIN_MATCH)), :4] for group in groups]
        )
        places[:, 2] = wrapped(TURNS[self._turns[places[:, 2].astype(int)]])
        return self._bounded(places)

    def output(self, image: Pyramid, places: Array) -> Array:
        return self.answers(self.window.patterns(image, places))

    def answers(self, patterns: Array) -> Array:
        return self._hidden(patterns) @ self.learned["weights"][:-1] + self.learned["weights"][-1]

    def step(self, image: Pyramid, places: Array, values: Array, stride: float) -> tuple[Array, Array]:
        """Uphill on the output: to the top of a parabola along each axis, or to the best trial where that is higher."""
        steps = np.tile(stride * _STEP, (len(places), 1))
        steps[:, :2] *= self.window.cell * np.exp(places[:, 3:])
        trials = self._bounded(places[:, None] + steps[:, None] * _BOTH_WAYS)
        around = self.output(image, trials.reshape(-1, 4)).reshape(-1, 8)
        ahead, behind = around[:, :4], around[:, 4:]
        bend = np.maximum(2 * values[:, None] - ahead - behind, 1e-3)
        tops = self._bounded(places + steps * np.clip((ahead - behind) / (2 * bend), -1, 1))
        options = np.concatenate([places[:, None], tops[:, None], trials], axis=1)
        heights = np.column_stack([values, self.output(image, tops), around])
        return options[np.arange(len(places)), heights.argmax(axis=1)], heights.max(axis=1)

    def _climb(self, image: Pyramid, places: Array, min_score: float) -> tuple[Array, Array]:
        """Shorter steps for fewer places: the best few, and each other that stands apart and may yet be an object."""
        values = self.output(image, places)
        for stride, rivals, slack in _ROUNDS:
            ranks = values + _UPRIGHT_BONUS * (np.abs(places[:, 2]) < TURNS[1])
            close = (index for index in np.argsort(-ranks)[:rivals] if ranks[index] >= ranks.max() - slack)
            apart = best_apart(self.window.boxes(places), ranks, 0.3)
            kept = sorted({*close, *(index for index in apart if values[index] > _EVEN_ODDS - slack)})
            places, before = places[kept], values[kept]
            places, values = self.step(image, places, before, stride)
            at_the_top = stride < 1 and np.all(values - before < 0.03)
            hopeless = self.scores(values.max() + _LAST_GAIN) < min_score
            if hopeless or (at_the_top and np.all(np.abs(values - _EVEN_ODDS) > 0.25)):
                break
        return places, values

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
