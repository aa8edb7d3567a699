"""Edge strength and direction (eq. 1), thinned to ridges and placed to sub-pixel."""

import math

import cv2
import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.chains import BORDER, JOINED, MARGIN, STRONG, WEAK, trace_chains
from objrec_ros.boundary.types import Edges
from objrec_ros.compiled import kernel
from objrec_ros.settings.stereo import StereoSettings

SOBEL_GAIN = 8.0  # the operator's answer to a ramp of one grey level a pixel
NOISE_ROWS = 12
UNIT_ROUGHNESS = 23.0  # what `_noise` sums for Gaussian noise of one grey level
NOISE_FLOOR = 1.4  # least strong gradient for each grey level of noise: seven standard deviations
FULL_CONTRAST, LEAST_CONTRAST = 180.0, 0.4  # thresholds fall with a narrower span of grey levels, down to this share
WEAK_SHARE = 0.5  # of the strong threshold
DARK, MID_GREY = 128.0, 128.0  # up to mid-grey, thresholds are in proportion to the grey level plus DARK


def find_edges(pixels: Array, settings: StereoSettings) -> Edges:
    pixels = np.require(pixels, np.uint8, "C")
    smoothed = cv2.GaussianBlur(pixels, (3, 3), 0)
    fx, fy = cv2.spatialGradient(smoothed)
    floor = NOISE_FLOOR * _noise(pixels) * SOBEL_GAIN
    state = np.full(pixels.shape, BORDER, np.uint8)
    threshold = settings.edge_strength * SOBEL_GAIN * _contrast(smoothed)
    _mark_ridges(fx, fy, smoothed, threshold / (MID_GREY + DARK), floor, state)
    cells, starts, closed = trace_chains(fx.ravel(), fy.ravel(), state.ravel(), pixels.shape[1], settings.min_boundary)
    points, normals = np.empty((2, len(cells), 2), np.float32)
    strengths, index = np.empty(len(cells), np.float32), np.full(pixels.shape, -1, np.int32)
    _place(fx.ravel(), fy.ravel(), cells, pixels.shape[1], points, normals, strengths, index.ravel())
    return Edges(points, normals, strengths, starts, closed, state.take(cells) & JOINED > 0, index, smoothed)


def _contrast(pixels: Array) -> float:
    """1, or less for an underexposed or hazy image."""
    darkest, brightest, _, _ = cv2.minMaxLoc(pixels)
    return min(max((brightest - darkest) / FULL_CONTRAST, LEAST_CONTRAST), 1.0)


def _noise(pixels: Array) -> float:
    """The standard deviation of the grey levels, from second differences along runs of 32 pixels."""
    runs = pixels[:: len(pixels) // NOISE_ROWS + 1, : pixels.shape[1] // 32 * 32].reshape(-1, 32).astype(np.int16)
    bends = np.sort(np.abs(np.diff(runs, 2)))
    # Leave out the runs that are clipped flat, the edges within each run, and the rougher three quarters of the runs.
    roughness = np.sort(bends[bends[:, -1] > 0, :22].sum(axis=1))
    return float(roughness[len(roughness) // 4]) / UNIT_ROUGHNESS if len(roughness) else 0.0


@kernel
def _mark_ridges(fx: Array, fy: Array, smoothed: Array, share: float, floor: float, state: Array) -> None:
    """Non-maximal suppression along the axis nearer to the gradient, without branches so that it vectorises."""
    height, width = fx.shape
    squares = np.zeros((3, width), np.float32)
    slope, least, dark, weak = np.float32(share), np.float32(floor), np.float32(DARK), np.float32(WEAK_SHARE**2)
    for y in range(height - MARGIN + 1):
        gx, gy, below = fx[y], fy[y], squares[y % 3]
        for x in range(width):
            below[x] = np.float32(gx[x]) * np.float32(gx[x]) + np.float32(gy[x]) * np.float32(gy[x])
        if y <= MARGIN:
            continue
        gx, gy, grey, marks = fx[y - 1], fy[y - 1], smoothed[y - 1], state[y - 1]
        above, here = squares[(y - 2) % 3], squares[(y - 1) % 3]
        for column in range(width - 2 * MARGIN):
            x = column + MARGIN
            square, upright = here[x], abs(np.float32(gx[x])) >= abs(np.float32(gy[x]))
            across = (square > here[x - 1]) & (square >= here[x + 1])
            down = (square > above[x]) & (square >= below[x])
            peak = (upright & across) | (down & ~upright)
            strong = max(slope * (min(np.float32(grey[x]), np.float32(MID_GREY)) + dark), least)
            strong *= strong
            marks[x] = WEAK * (peak & (square > weak * strong)) + STRONG * (peak & (square > strong))


@kernel
def _strength(fx: Array, fy: Array, cell: int) -> float:
    gx, gy = np.float32(fx[np.uint32(cell)]), np.float32(fy[np.uint32(cell)])
    return math.sqrt(gx * gx + gy * gy)  # eq. 1


@kernel
def _place(
    fx: Array, fy: Array, cells: Array, width: int, points: Array, normals: Array, strengths: Array, index: Array
) -> None:
    """Move each point to the top of the parabola through the three strengths that thinning compared."""
    for i in range(len(cells)):
        cell = cells[i]
        upright = abs(fx[cell]) >= abs(fy[cell])
        step = 1 if upright else width
        before, here, after = _strength(fx, fy, cell - step), _strength(fx, fy, cell), _strength(fx, fy, cell + step)
        shift = min(max(0.5 * (after - before) / max(2 * here - before - after, 1e-3), -0.5), 0.5)
        row = np.uint32(cell) // np.uint32(width)
        points[i, 0], points[i, 1] = cell - row * width + shift * upright, row + shift * (1 - upright)
        normals[i, 0], normals[i, 1] = fx[cell] / here, fy[cell] / here
        strengths[i], index[cell] = here / SOBEL_GAIN, i
