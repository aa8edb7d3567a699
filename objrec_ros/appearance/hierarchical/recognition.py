"""The distributed representation layer and the recognition layer: a coarse look at every learned view at once."""

import cv2
import numpy as np

from objrec_ros.appearance.hierarchical.lines import DIRECTIONS, rasterised
from objrec_ros.appearance.hierarchical.weights import UNIT, Layer
from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import kernel

LAYER = Layer(side=25, radius=12.0, pitch=5, gradation=0.9, suppression=0.6)
WIDEST = 4  # reach of the moving range
_SILENT, _FIRING = 0.2, 0.9  # the inputs between which a cell's output rises
_LENGTH_UNIT = 8
_WINNERS = 7  # among a cell and its eight neighbours


def distributed_plane(lines: Array) -> Arrays:
    """One view's cell plane. A deleted cell has no gain."""
    weights, features = LAYER.weights(lines)
    padded = cv2.copyMakeBorder(features, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    neighbours = np.lib.stride_tricks.sliding_window_view(padded, (3, 3))
    # Multi-winner competition, whose rule the survey omits: a cell loses when its feature is small, outright or
    # beside those of too many neighbours.
    beaten = np.sum(neighbours > 1.5 * features[..., None, None], axis=(2, 3)) >= _WINNERS
    kept = (features > 0.2 * LAYER.pitch) & ~beaten
    return {"coarse_weights": weights, "coarse_gains": kept / np.maximum(features, 1)}


class RecognitionLayer:
    def __init__(self, weights: Array, gains: Array) -> None:
        self._weights = np.ascontiguousarray(np.moveaxis(weights, 0, -1))
        gains = gains.reshape(len(gains), -1).T
        self._gains = np.ascontiguousarray(255 * gains / (UNIT * _LENGTH_UNIT * (_FIRING - _SILENT)), np.float32)
        self._cell_counts = np.maximum(np.count_nonzero(gains, axis=0), 1)

    def firing_rates(self, lines: Array, placement: Array, reach: int) -> tuple[Array, Array]:
        """For each view, the share of its cells that fire, and their common movement in radii.

        `reach` is that of the moving range, up to `WIDEST`.
        """
        cells = rasterised(lines, placement, LAYER.radius, LAYER.side)
        outputs = _cell_outputs(_pooled(cells, LAYER.side), self._weights, self._gains, LAYER.pitch, reach)
        totals = _plane_totals(outputs).reshape(reach**2, -1)
        down, across = np.divmod(totals.argmax(axis=0), reach)
        shifts = (2 * np.column_stack([across, down]) + 1 - reach) / LAYER.radius
        return totals.max(axis=0) / (255 * self._cell_counts), shifts


@kernel
def _pooled(cells: Array, side: int) -> Array:
    """Lines that fall on the same cell of a plane, as one."""
    wide = side + 2 * WIDEST
    lengths = np.zeros(wide * wide * DIRECTIONS)
    for index in range(len(cells)):
        x, y = int(cells[index, 0]) + WIDEST, int(cells[index, 1]) + WIDEST
        if 0 <= x < wide and 0 <= y < wide:
            lengths[(y * wide + x) * DIRECTIONS + int(cells[index, 2])] += cells[index, 3]
    pooled, count = np.empty((len(cells), 4), np.int16), 0
    for index in range(len(lengths)):
        if lengths[index] > 0:
            pooled[count, 0], pooled[count, 1] = (
                index // DIRECTIONS % wide - WIDEST,
                index // DIRECTIONS // wide - WIDEST,
            )
            pooled[count, 2], pooled[count, 3] = index % DIRECTIONS, int(_LENGTH_UNIT * lengths[index] + 0.5)
            count += 1
    return pooled[:count]


@kernel
def _cell_outputs(lines: Array, weights: Array, gains: Array, pitch: int, reach: int) -> Array:
    """Eq. 7 and 9 for every movement, cell and view. The step of eq. 10 is a ramp here, so that views do not tie."""
    cells, views, moves = len(weights) // pitch, weights.shape[3], 2 * reach + 1
    outputs, inputs = np.empty((moves, moves, len(gains), views), np.uint8), np.empty((moves, moves, views), np.int16)
    floor = np.float32(255 * _SILENT / (_FIRING - _SILENT))
    for cell in range(len(gains)):
        top, left = cell // cells * pitch, cell % cells * pitch
        inputs.fill(0)
        for index in range(len(lines)):
            column, row, plane, length = (
                lines[index, 0] + reach,
                lines[index, 1] + reach,
                lines[index, 2],
                lines[index, 3],
            )
            for y in range(max(top, row - moves + 1), min(top + pitch, row + 1)):
                for x in range(max(left, column - moves + 1), min(left + pitch, column + 1)):
                    moved = inputs[np.uint32(row - y), np.uint32(column - x)]
                    for view in range(views):
                        moved[view] += length * weights[y, x, plane, view]
        for down in range(moves):
            for across in range(moves):
                for view in range(views):
                    level = np.int32(np.float32(inputs[down, across, view]) * gains[cell, view] - floor)
                    outputs[down, across, cell, view] = min(max(level, np.int32(0)), np.int32(255))
    return outputs


@kernel
def _plane_totals(outputs: Array) -> Array:
    """Eq. 8, summed over a plane. The cells of a rigid object move together, so each takes its best movement within
    one step of a common one."""
    cells, views = outputs.shape[2:]
    commons = len(outputs) // 2  # movements of a whole plane along each axis, two steps apart
    totals, best = np.zeros((commons, commons, views), np.uint16), np.empty(views, np.uint8)
    for common in range(commons**2):
        top, left = 2 * (common // commons), 2 * (common % commons)
        for cell in range(cells):
            best.fill(0)
            for down in range(top, top + 3):
                for view in range(views):
                    most = max(outputs[down, left, cell, view], outputs[down, left + 1, cell, view])
                    best[view] = max(best[view], max(most, outputs[down, left + 2, cell, view]))
            for view in range(views):
                totals[common // commons, common % commons, view] += best[view]
    return totals
