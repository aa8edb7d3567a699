"""The check layer: a fine look at one learned view, by cells whose receptive fields move (eq. 6-10)."""

import cv2
import numpy as np

from objrec_ros.appearance.hierarchical.lines import rasterised
from objrec_ros.appearance.hierarchical.weights import UNIT, Layer
from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import in_slices, kernel

_SIDE, _RADIUS, _PITCH = 64, 28.0, 4
LAYER = Layer(_SIDE, _RADIUS, _PITCH, gradation=1.3, suppression=0.6)
_CELLS = LAYER.cells
_AXIS = ((np.arange(LAYER.cells) + 0.5) * LAYER.pitch - LAYER.side / 2) / LAYER.radius
CELL_PLACES = np.stack(np.meshgrid(_AXIS, _AXIS), axis=-1)  # in radii
_REACH = 2  # steps of the moving range, each way
_STEPS = 2 * _REACH + 1
_MOVES = _STEPS**2
_CROWDING = 0.8
_BLANK = 1.0  # the input of an empty field: where a view has no lines, a cell fires as long as there are none
_FULL = 16.0  # the length of line from which a cell counts in full
# Of each movement: a cell on a straight line fits anywhere along it, and should then stay.
_COSTS = 0.0075 * np.sum((np.indices((_STEPS, _STEPS), np.float32) - _REACH) ** 2, axis=0).ravel()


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
    weights: Array, features: Array, views: Array, lines: Array, placements: Array, stride: int
) -> tuple[Array, Array, Array]:
    """For each view: each cell's input at its best movement, that movement in radii, and its share of the lines."""
    grid = (len(views), LAYER.cells, LAYER.cells)
    inputs, movements, shares = np.empty(grid), np.empty((*grid, 2)), np.empty(grid)
    in_slices(
        lambda part: _check(
            weights, features, views[part], lines, placements[part], stride, inputs[part], movements[part], shares[part]
        ),
        len(views),
        4,
    )
    return inputs, movements * (stride / LAYER.radius), shares


def cells_at(points: Array) -> tuple[Array, Array]:
    """The row and column of the nearest cell to each point, given in radii."""
    cells = np.clip((points * LAYER.radius + LAYER.side / 2) // LAYER.pitch, 0, LAYER.cells - 1).astype(int)
    return cells[..., 1], cells[..., 0]


@kernel
def _check(
    weights: Array,
    features: Array,
    views: Array,
    lines: Array,
    placements: Array,
    stride: int,
    inputs: Array,
    movements: Array,
    shares: Array,
) -> None:
    for index, view in enumerate(views):
        cells = rasterised(lines, placements[index], _RADIUS, _SIDE)
        sums, present = _pitch_sums(cells, weights[view], stride)
        _best_movements(sums, features[view], _over_fields(present), inputs[index], movements[index])
        total = cells[:, 3].sum() + 1e-6
        for row in range(_CELLS):
            for column in range(_CELLS):
                shares[index, row, column] = present[row, column] / total


@kernel
def _over_fields(squares: Array) -> Array:
    fields = np.zeros((_CELLS, _CELLS), np.float32)
    for row in range(_CELLS):
        for column in range(_CELLS):
            for y in range(max(row - 1, 0), min(row + 2, _CELLS)):
                for x in range(max(column - 1, 0), min(column + 2, _CELLS)):
                    fields[row, column] += squares[y, x]
    return fields


@kernel
def _pitch_sums(lines: Array, weights: Array, stride: int) -> tuple[Array, Array]:
    """Eq. 7 over each pitch square, for each movement, with a rim of empty squares; and the lines that are present."""
    sums = np.zeros((_CELLS + 2, (_CELLS + 2) * _MOVES), np.float32)
    present = np.zeros((_CELLS, _CELLS), np.float32)
    for index in range(len(lines)):
        column, row = int(lines[index, 0]), int(lines[index, 1])
        plane, length = np.uint32(lines[index, 2]), np.float32(lines[index, 3] / UNIT)
        if 0 <= column < _SIDE and 0 <= row < _SIDE and weights[plane, row, column]:
            present[row // _PITCH, column // _PITCH] += lines[index, 3]
        for down in range(_STEPS):
            y = np.uint32(row + (_REACH - down) * stride)
            if y < _SIDE:
                for across in range(_STEPS):
                    x = np.uint32(column + (_REACH - across) * stride)
                    if x < _SIDE:
                        move = np.uint32((x // _PITCH + 1) * _MOVES + down * _STEPS + across)
                        sums[np.uint32(y // _PITCH + 1), move] += length * weights[plane, y, x]
    return sums, present


@kernel
def _best_movements(sums: Array, features: Array, present: Array, inputs: Array, movements: Array) -> None:
    """Eq. 8, with the movement placed between steps by a parabola."""
    band, field = np.empty(sums.shape[1], np.float32), np.empty(_MOVES, np.float32)
    for row in range(_CELLS):
        for each in range(len(band)):
            band[each] = sums[row, each] + sums[row + 1, each] + sums[row + 2, each]
        for each in range(_CELLS * _MOVES):
            band[each] += band[each + _MOVES] + band[each + 2 * _MOVES] + np.float32(_BLANK)
        for column in range(_CELLS):
            # Eq. 14 divides by the learned lines alone, which lets more or stronger lines than those pass for a match.
            gain = np.float32(1 / (max(features[row, column], _CROWDING * present[row, column]) + _BLANK))
            best, most = 0, np.float32(-np.inf)
            for move in range(_MOVES):
                field[move] = band[np.uint32(column * _MOVES + move)] * gain - _COSTS[move]
                if field[move] > most:
                    best, most = move, field[move]
            inputs[row, column] = most
            for axis in range(2):
                step, at = (_STEPS, best // _STEPS) if axis else (1, best % _STEPS)
                movements[row, column, axis] = at - _REACH
                if 0 < at < _STEPS - 1:
                    before, after = field[best - step], field[best + step]
                    movements[row, column, axis] += 0.5 * (after - before) / (2 * most - before - after + 1e-6)
