"""The transformation recognition module (eq. 24-26) and the occlusion recognition module (eq. 27-29)."""

import math

import numpy as np
from scipy import ndimage

from objrec_ros.appearance.hierarchical.check import CELL_PLACES, LAYER
from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel

# The output layer has a cell for each pair of these, as a turn in radians and as a relative change of size.
_AMOUNTS = np.array([0, -0.01, 0.01, -0.025, 0.025, -0.05, 0.05, -0.09, 0.09, -0.14, 0.14, -0.2, 0.2])
_SIGMA_M = 0.06  # radii
_APART = np.subtract.outer(np.arange(LAYER.cells), np.arange(LAYER.cells))
_AROUND_SILENT, _AROUND_FIRING = (np.exp(-((_APART / sigma) ** 2)) / sigma for sigma in (2.2, 2.4))  # eq. 29
_WITHIN_A_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def transformations(movements: Array, firing: Array) -> list[tuple[Array, float, float]]:
    """The shift, turn and scale that each plane's firing cells show by their movements."""
    found = (_transformation(*plane, CELL_PLACES, _AMOUNTS) for plane in zip(movements, firing, strict=True))
    return [(np.array([x, y]), turn, math.exp(growth)) for x, y, turn, growth in found]


def occlusion(firing: Array, importance: Array) -> Array:
    """The cells among which silent ones cluster."""
    silent = _AROUND_SILENT @ (importance * (1 - firing)) @ _AROUND_SILENT
    active = _AROUND_FIRING @ (importance * firing) @ _AROUND_FIRING
    return (silent > active) & (importance > 0)  # eq. 27 and 28, with a threshold of zero


def largest_parts(hidden: Array, importance: Array) -> Array:
    """Of each plane in a stack."""
    labels, _ = ndimage.label(hidden, _WITHIN_A_PLANE)
    sizes = hidden * np.bincount(labels.ravel(), importance.ravel())[labels]
    largest = labels.reshape(len(labels), -1)[np.arange(len(labels)), sizes.reshape(len(labels), -1).argmax(axis=1)]
    return hidden & (labels == largest[:, None, None])


@kernel
def _transformation(
    movements: Array, firing: Array, places: Array, amounts: Array
) -> tuple[float, float, float, float]:
    """The survey's tables hold for cells evenly round the centre. With part of the object hidden they are not, so
    each learning pattern is taken at the mean place of the firing cells, about their common centre."""
    side = len(firing)
    middle = np.zeros((10, 5))  # weight, movement and place for each of 3x3 cells, and then for all
    for row in range(side):
        for column in range(side):
            for cell in (9, (6 * row + 3) // (2 * side) * 3 + (6 * column + 3) // (2 * side)):
                middle[cell, 0] += firing[row, column]
                for axis in range(2):
                    middle[cell, 1 + axis] += firing[row, column] * movements[row, column, axis]
                    middle[cell, 3 + axis] += firing[row, column] * places[row, column, axis]
    for value in range(1, 5):
        middle[9, value] /= middle[9, 0] + 1e-9  # eq. 24
        for cell in range(9):
            middle[cell, value] = middle[cell, value] / (middle[cell, 0] + 1e-9) - middle[9, value]  # eq. 25
    best, best_turn, best_growth = 0.0, 0.0, 0.0
    for turn in amounts:
        for growth in amounts:
            output = 0.0
            for cell in range(9):
                x, y = middle[cell, 3], middle[cell, 4]
                miss = (middle[cell, 1] - growth * x - turn * y) ** 2 + (middle[cell, 2] - growth * y + turn * x) ** 2
                output += middle[cell, 0] * np.exp(-miss / _SIGMA_M**2)  # eq. 26
            if output > best:
                best, best_turn, best_growth = output, turn, growth
    x, y = middle[9, 3], middle[9, 4]
    shift_x, shift_y = middle[9, 1] - best_growth * x - best_turn * y, middle[9, 2] - best_growth * y + best_turn * x
    return shift_x, shift_y, best_turn, best_growth
