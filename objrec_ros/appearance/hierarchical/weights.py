"""Association weights by initialisation, gradation and suppression (eq. 11-14)."""

from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.appearance.hierarchical.lines import DIRECTIONS
from objrec_ros.arrays import Array

UNIT = 32  # the stored value of a weight of one
_DIRECTION_GRADATION = 0.5


@dataclass(frozen=True)
class Layer:
    side: int  # of the line planes as this layer samples them
    radius: float  # of the object on them
    pitch: int  # between neighbouring cells
    gradation: float  # sigma_s
    suppression: float  # alpha_p

    @property
    def cells(self) -> int:
        return self.side // self.pitch

    def weights(self, lines: Array) -> tuple[Array, Array]:
        """The numerators of eq. 14 by row, column and direction, and each pitch square's share of the denominators.

        A view's cells share one array: a cell's weights are the part under its receptive field. The divisor of
        eq. 11 cancels in eq. 14, and `a` of eq. 13 is chosen so that a straight line is graded to 1.
        """
        places, axis = self.side / 2 + self.radius * lines[:, :2], np.arange(self.side) + 0.5
        across, down = (np.exp(-(((axis - each[:, None]) / self.gradation) ** 2)) for each in places.T)  # eq. 13
        angles = np.arange(DIRECTIONS) * np.pi / DIRECTIONS - lines[:, 2:3]
        turned = np.exp(-((np.sin(angles) / _DIRECTION_GRADATION) ** 2))  # directions are graded like positions
        lengths = self.radius * lines[:, 3]
        spread = (across[:, :, None] * (turned * lengths[:, None])[:, None]).reshape(len(lines), -1)
        graded = (down.T @ spread).reshape(self.side, self.side, DIRECTIONS)  # eq. 11 and 12
        graded = np.minimum(1.3 * graded / (np.sqrt(np.pi) * self.gradation), 1)
        # Lines beside the object are background, not invalid input, so they are not suppressed.
        alpha = self.suppression * self.inside(lines)[..., None]
        weights = np.round(UNIT * (graded * (1 + alpha) - alpha)).astype(np.int8)

        columns, rows = np.clip(places, 0, self.side - 1).astype(int).T
        own = (
            lengths
            * lines[:, 4]
            * weights[rows, columns, np.round(lines[:, 2] * DIRECTIONS / np.pi).astype(int) % DIRECTIONS]
        )
        sums = np.zeros((self.cells, self.cells), np.float32)
        np.add.at(sums, (rows // self.pitch, columns // self.pitch), own / UNIT)
        return weights, sums

    def inside(self, lines: Array) -> Array:
        """1 within the lines' convex hull."""
        hull = cv2.convexHull((self.side / 2 + self.radius * lines[:, :2]).astype(np.int32))
        return cv2.fillConvexPoly(np.zeros((self.side, self.side), np.uint8), hull, (1,))
