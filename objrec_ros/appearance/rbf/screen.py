"""A quick linear look, on the shrunken image, at every turn and scale: it says where the network should start."""

import cv2
import numpy as np

from objrec_ros.appearance.pyramid import Pyramid, rotation
from objrec_ros.appearance.rbf.patterns import Window
from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel

TURNS = np.arange(16) * 2 * np.pi / 16
SCALE_STEP = np.log(1.25)
CHANNELS = 5
_COARSER = 1.2  # its cells over those of the network
_BATCH = 384  # views, which then stay in the cache
_LONGEST_REACH = 6.0  # cells


class Screen:
    """A disc of cells that holds the object's window at any turn."""

    def __init__(self, window: Window) -> None:
        self.cell = _COARSER * window.cell
        self._half_window = np.array([window.columns, window.rows]) / (2 * _COARSER)
        reach = min(self._half_window.max() + 0.4, _LONGEST_REACH)
        self.radius = int(reach)
        y, x = np.mgrid[-self.radius : self.radius + 1, -self.radius : self.radius + 1]
        disc = np.hypot(x, y) <= reach
        self._offsets = np.column_stack([x[disc], y[disc]])
        self._half_rows = disc.sum(axis=1) // 2

    def covered(self, turn: float) -> Array:
        """Which of a view's values lie in the turned window."""
        inside = np.abs(self._offsets @ rotation(turn)) <= self._half_window + 0.3
        return np.repeat(inside.all(axis=1), CHANNELS)

    def shrunken(self, image: Pyramid, log_scale: float) -> tuple[Array, Array, float]:
        """The channels of a grid of cells with a margin of `radius`; the first cell's x and y, and the cells' size."""
        cell = self.cell * np.exp(log_scale)
        extent = np.array(image.shape[::-1])
        counts = np.maximum(extent // cell - 2, 1).astype(int)
        width, height = (2 * (counts + 2 * self.radius)).tolist()
        pixels = image.resampled((extent - 1) / 2, 0.0, cell / 2, (width, height))
        return channels(pixels), (extent - 1 - (counts - 1) * cell) / 2, cell

    def peaks(self, image: Pyramid, allowed: Array, filters: Array, log_scale: float) -> Array:
        """x, y, filter, `log_scale` and value of the local maxima within a mask that is stretched over the image."""
        grid, origin, cell = self.shrunken(image, log_scale)
        height, width = (side - 2 * self.radius for side in grid.shape[:2])
        mask = cv2.resize(allowed, (width, height), interpolation=cv2.INTER_NEAREST)
        rows, columns = np.divmod(mask.view(bool).ravel().nonzero()[0], width)
        values = np.empty((len(rows), filters.shape[1]), np.float32)
        for first in range(0, len(rows), _BATCH):
            part = slice(first, first + _BATCH)
            np.matmul(self.views(grid, rows[part], columns[part]), filters[:-1], out=values[part])
        peaks = _local_maxima(values, filters[-1], rows, columns, height, width)
        peaks[:, :2], peaks[:, 3] = origin + cell * peaks[:, :2], log_scale
        return peaks

    def views(self, grid: Array, rows: Array, columns: Array) -> Array:
        """The disc's values round each of these cells, which are counted from inside the margin."""
        views = np.empty((len(rows), len(self._offsets) * CHANNELS), np.float32)
        _gather(grid.reshape(len(grid), -1), self._half_rows, rows, columns, views)
        return views

    def views_at(self, images: list[Pyramid], places: Array) -> Array:
        """The disc's values at one place in each image."""
        side = 2 * self.radius + 5
        tiles = [
            image.resampled(place[:2], place[2], self.cell * np.exp(place[3]) / 2, (2 * side, 2 * side))
            for image, place in zip(images, places, strict=True)
        ]
        return self.views(channels(np.vstack(tiles)), side * np.arange(len(tiles)) + 2, np.full(len(tiles), 2))


def channels(pixels: Array) -> Array:
    """For each cell of 2x2 pixels: edge strength, direction (doubled) and polarity, relative to the edges nearby."""
    grid = np.zeros((pixels.shape[0] // 2, pixels.shape[1] // 2, CHANNELS), np.float32)
    _pool_gradients(*cv2.spatialGradient(pixels), grid)
    _divide(grid, cv2.blur(np.ascontiguousarray(grid[..., 0]), (5, 5)))
    return grid


def fit_filter(wanted: Array, unwanted: Array) -> Array:
    """Least-squares weights, and last a bias, that give 1 for wanted views and -1 or less for the unwanted."""
    wanted, unwanted = (np.column_stack([views, np.ones(len(views), np.float32)]) for views in (wanted, unwanted))
    damping = np.diag(np.append(np.full(wanted.shape[1] - 1, 0.2), 0))
    moments = wanted.T @ wanted / len(wanted) + unwanted.T @ unwanted / len(unwanted) + damping
    return np.linalg.solve(moments, wanted.mean(axis=0) - unwanted.mean(axis=0))


@kernel
def _pool_gradients(dx: Array, dy: Array, grid: Array) -> None:
    for row in range(grid.shape[0]):
        for column in range(grid.shape[1]):
            strength = along = diagonal = right = down = np.float32(0)
            for y in range(2 * row, 2 * row + 2):
                for x in range(2 * column, 2 * column + 2):
                    u, v = np.float32(dx[y, x]), np.float32(dy[y, x])
                    length = np.sqrt(u * u + v * v + np.float32(1))
                    inverse = np.float32(1) / length
                    strength, right, down = strength + length, right + u, down + v
                    along, diagonal = along + (u * u - v * v) * inverse, diagonal + (u + u) * v * inverse
            grid[row, column, 0], grid[row, column, 1], grid[row, column, 2] = strength, along, diagonal
            grid[row, column, 3], grid[row, column, 4] = right, down


@kernel
def _divide(grid: Array, nearby: Array) -> None:
    for row in range(grid.shape[0]):
        for column in range(grid.shape[1]):
            gain = 2 / (grid[row, column, 0] + nearby[row, column] + 60)
            for channel in range(CHANNELS):
                grid[row, column, channel] *= gain


@kernel
def _gather(grid: Array, half_rows: Array, rows: Array, columns: Array, views: Array) -> None:
    radius = len(half_rows) // 2
    for index in range(len(rows)):
        filled = np.uint64(0)
        for line in range(len(half_rows)):
            first = np.uint64((columns[index] + radius - half_rows[line]) * CHANNELS)
            count, row = np.uint64((2 * half_rows[line] + 1) * CHANNELS), rows[index] + line
            for each in range(count):
                views[index, filled + each] = grid[row, first + each]
            filled += count


@kernel
def _local_maxima(values: Array, biases: Array, rows: Array, columns: Array, height: int, width: int) -> Array:
    """Of the upright filter, and of the best of the others: column, row, filter, a spare entry, and value."""
    maps = np.full((2, height + 2, width + 2), -np.inf, np.float32)
    for index in range(len(rows)):
        best = np.float32(-np.inf)
        for turn in range(1, len(biases)):
            best = max(best, values[index, turn] + biases[turn])
        maps[0, rows[index] + 1, columns[index] + 1] = values[index, 0] + biases[0]
        maps[1, rows[index] + 1, columns[index] + 1] = best
    peaks, count = np.empty((2 * len(rows), 5)), 0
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
                peaks[count, 2], peaks[count, 4] = 0, value
                for turn in range(1, len(biases) if turned else 1):
                    if values[index, turn] + biases[turn] >= value:
                        peaks[count, 2] = turn
                count += 1
    return peaks[:count]
