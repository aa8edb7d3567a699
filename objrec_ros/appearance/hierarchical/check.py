"""The check layer: a fine look at one learned view, by cells whose receptive fields move (eq. 6-10)."""

import cv2
import numpy as np

from objrec_ros.appearance.hierarchical.lines import Region, rasterised
from objrec_ros.appearance.hierarchical.weights import UNIT, Layer
from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import kernel

LAYER = Layer(side=64, radius=28.0, pitch=4, gradation=1.3, suppression=0.6)
_AXIS = ((np.arange(LAYER.cells) + 0.5) * LAYER.pitch - LAYER.side / 2) / LAYER.radius
CELL_PLACES = np.stack(np.meshgrid(_AXIS, _AXIS), axis=-1)  # in radii
_REACH = 2  # steps of the moving range, each way
_CROWDING = 0.8
_BLANK = 1.0  # the input of an empty field: where a view has no lines, a cell fires as long as there are none
_FULL = 16.0  # the length of line from which a cell counts in full
_MOVING_COST = 0.015  # of a step: a cell on a straight line fits anywhere along it, and should then stay


def check_plane(lines: Array) -> Arrays:
    """One view's cell plane. A receptive field covers 3x3 pitches; `importance` is zero for cells off the object."""
    weights, sums = LAYER.weights(lines)
    features = _over_fields(sums)
    on_object = cv2.resize(LAYER.inside(lines).astype(np.float32), sums.shape, interpolation=cv2.INTER_AREA) > 0
    return {
        "fine_weights": np.ascontiguousarray(np.moveaxis(weights, 2, 0)),
        "fine_features": features,
        "importance": (on_object * np.minimum(features + _BLANK, _FULL) / _FULL).astype(np.float32),
    }


def check(
    weights: Array, features: Array, lines: Array, seen_in: Region, region: Region, stride: int
) -> tuple[Array, Array, Array]:
    """Each cell's input at its best movement, that movement in radii, and the share of all lines in its square."""
    cells = rasterised(lines, seen_in, region, LAYER.radius, LAYER.side)
    sums, present = _pitch_sums(cells, weights, LAYER.pitch, _REACH, stride)
    # Eq. 14 divides by the learned lines alone, which lets more or stronger lines than those pass for a match.
    inputs, movements = _best_movements(sums, np.maximum(features, _CROWDING * _over_fields(present)), _REACH)
    return inputs, movements * (stride / LAYER.radius), present / (cells[:, 3].sum() + 1e-6)


def cells_at(points: Array) -> tuple[Array, Array]:
    """The row and column of the nearest cell to each point, given in radii."""
    cells = np.clip((points * LAYER.radius + LAYER.side / 2) // LAYER.pitch, 0, LAYER.cells - 1).astype(int)
    return cells[..., 1], cells[..., 0]


def _over_fields(squares: Array) -> Array:
    return cv2.boxFilter(squares, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)


@kernel
def _pitch_sums(lines: Array, weights: Array, pitch: int, reach: int, stride: int) -> tuple[Array, Array]:
    """Eq. 7 over each pitch square, for each movement, with a rim of empty squares."""
    side, moves = weights.shape[1], 2 * reach + 1
    sums = np.zeros((side // pitch + 2, side // pitch + 2, moves * moves), np.float32)
    present, square = np.zeros((side // pitch, side // pitch), np.float32), np.empty(side, np.uint32)
    for index in range(side):
        square[index] = index // pitch + 1
    for index in range(len(lines)):
        left, top = int(lines[index, 0]) + reach * stride, int(lines[index, 1]) + reach * stride
        plane, length = np.uint32(lines[index, 2]), np.float32(lines[index, 3] / UNIT)
        column, row = int(lines[index, 0]), int(lines[index, 1])
        if 0 <= column < side and 0 <= row < side and weights[plane, row, column]:
            present[row // pitch, column // pitch] += lines[index, 3]
        for down in range(moves):
            y = np.uint32(top - down * stride)
            if y < side:
                for across in range(moves):
                    x = np.uint32(left - across * stride)
                    if x < side:
                        sums[square[y], square[x], np.uint32(down * moves + across)] += length * weights[plane, y, x]
    return sums, present


@kernel
def _best_movements(sums: Array, features: Array, reach: int) -> tuple[Array, Array]:
    """Eq. 8, with the movement placed between steps by a parabola."""
    side, moves = len(features), 2 * reach + 1
    inputs, movements = np.zeros((side, side)), np.zeros((side, side, 2))
    field, costs = np.empty(moves * moves, np.float32), np.empty(moves * moves, np.float32)
    for move in range(moves * moves):
        costs[move] = _MOVING_COST * ((move // moves - reach) ** 2 + (move % moves - reach) ** 2) / reach
    for row in range(side):
        for column in range(side):
            field.fill(_BLANK)
            for y in range(row, row + 3):
                for move in range(moves * moves):
                    field[move] += sums[y, column, move] + sums[y, column + 1, move] + sums[y, column + 2, move]
            gain, best = np.float32(1 / (features[row, column] + _BLANK)), 0
            for move in range(moves * moves):
                field[move] = field[move] * gain - costs[move]
            for move in range(moves * moves):
                if field[move] > field[best]:
                    best = move
            inputs[row, column] = field[best]
            for axis in range(2):
                step, at = (moves, best // moves) if axis else (1, best % moves)
                movements[row, column, axis] = at - reach
                if 0 < at < moves - 1:
                    before, after = field[best - step], field[best + step]
                    movements[row, column, axis] += 0.5 * (after - before) / (2 * field[best] - before - after + 1e-6)
    return inputs, movements
