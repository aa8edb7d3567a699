"""Edge strength and direction (eq. 1), thinned to ridges and placed to sub-pixel."""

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
    pixels = np.require(pixels, np.uint8, ["C", "W"])
    smoothed = _smoothed(pixels)
    fx, fy = cv2.spatialGradient(smoothed)
    floor = NOISE_FLOOR * _noise(pixels) * SOBEL_GAIN
    state = np.full(pixels.shape, BORDER, np.uint8)
    threshold = settings.edge_strength * SOBEL_GAIN * _contrast(smoothed)
    _mark_ridges(fx, fy, smoothed, threshold / (MID_GREY + DARK), floor, state)
    cells, starts, closed = trace_chains(fx.ravel(), fy.ravel(), state.ravel(), pixels.shape[1], settings.min_boundary)
    points, normals = np.empty((2, len(cells), 2), np.float32)
    strengths, branches = np.empty(len(cells), np.float32), np.empty(len(cells), bool)
    _place(fx.ravel(), fy.ravel(), cells, pixels.shape[1], points.ravel(), normals.ravel(), strengths)
    index = np.full(pixels.shape, -1, np.int32)
    _enter(cells, state.ravel(), index.ravel(), branches)
    return Edges(points, normals, strengths, starts, closed, branches, index, smoothed)


@kernel
def _smoothed(pixels: Array) -> Array:
    """A 3x3 binomial filter. OpenCV's would wake threads that then spin on the cores that the other images need."""
    height, width = pixels.shape
    smoothed, sums = np.empty((height, width), np.uint8), np.empty(width + 2, np.uint16)
    for y in range(height):
        above, here, below = pixels[min(abs(y - 1), height - 1)], pixels[y], pixels[y + 1 if y + 1 < height else y - 1]
        for x in range(width):
            sums[x + 1] = above[x] + 2 * here[x] + below[x]
        sums[0], sums[width + 1], row = sums[min(2, width)], sums[max(width - 1, 1)], smoothed[y]
        for x in range(width):
            row[x] = np.uint16(sums[x] + 2 * sums[x + 1] + sums[x + 2] + 8) >> 4
    return smoothed


def _contrast(pixels: Array) -> float:
    """1, or less for an underexposed or hazy image."""
    darkest, brightest, _, _ = cv2.minMaxLoc(pixels)
    return min(max((brightest - darkest) / FULL_CONTRAST, LEAST_CONTRAST), 1.0)


def _noise(pixels: Array) -> float:
    """The standard deviation of the grey levels, from second differences along runs of 32 pixels."""
    roughness = np.sort(_roughness(pixels))
    # Leave out the rougher three quarters of the runs.
    return float(roughness[len(roughness) // 4]) / UNIT_ROUGHNESS if len(roughness) else 0.0


@kernel
def _roughness(pixels: Array) -> Array:
    """The sum of each run's 22 least bends, which leaves out its edges. Runs that are clipped flat say nothing."""
    height, width = pixels.shape
    sums, bends, count = np.empty(NOISE_ROWS * (width // 32), np.int32), np.empty(32, np.int32), 0
    for y in range(0, height, height // NOISE_ROWS + 1):
        for first in range(0, width - 31, 32):
            run, total, most = pixels[y, first:], 0, 0
            bends[30] = bends[31] = 1 << 20
            for x in range(30):
                bend = int(abs(np.int64(run[x]) - 2 * np.int64(run[x + 1]) + np.int64(run[x + 2])))
                bends[x], most = 32 * bend + x, max(most, bend)  # with its place, so that no two are equal
            for x in range(30):
                rank = np.int32(0)
                for other in range(32):
                    rank = np.int32(rank + (bends[other] < bends[x]))
                total += (bends[x] >> 5) * (rank < 22)
            sums[count] = total
            count += most > 0
    return sums[:count]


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
def _square(fx: Array, fy: Array, cell: int) -> int:
    return fx[np.uint32(cell)] * fx[np.uint32(cell)] + fy[np.uint32(cell)] * fy[np.uint32(cell)]


@kernel
def _place(fx: Array, fy: Array, cells: Array, width: int, points: Array, normals: Array, strengths: Array) -> None:
    """Move each point to the top of the parabola through the three strengths that thinning compared.

    The first loop only gathers, so that the second vectorises. `points` and `normals` are flat.
    """
    gathered = np.empty((4, len(cells)), np.int32)
    xs, ys, befores, afters = gathered[0], gathered[1], gathered[2], gathered[3]
    for i in range(len(cells)):
        cell = cells[i]
        xs[i], ys[i] = fx[np.uint32(cell)], fy[np.uint32(cell)]
        step = width - (width - 1) * (abs(xs[i]) >= abs(ys[i]))
        befores[i], afters[i] = _square(fx, fy, cell - step), _square(fx, fy, cell + step)
    half, zero = np.float32(0.5), np.float32(0)
    for i in range(len(cells)):
        gx, gy = np.float32(xs[i]), np.float32(ys[i])
        here = np.sqrt(gx * gx + gy * gy)  # eq. 1
        before, after = np.sqrt(np.float32(befores[i])), np.sqrt(np.float32(afters[i]))
        shift = min(max(half * (after - before) / max(here + here - before - after, np.float32(1e-3)), -half), half)
        row = np.int32((cells[i] + 0.5) / width)
        sideways = shift if abs(gx) >= abs(gy) else zero
        points[2 * i] = np.float32(np.int32(cells[i] - row * width)) + sideways
        points[2 * i + 1] = np.float32(row) + (shift - sideways)
        normals[2 * i], normals[2 * i + 1], strengths[i] = gx / here, gy / here, here / np.float32(SOBEL_GAIN)


@kernel
def _enter(cells: Array, state: Array, index: Array, branches: Array) -> None:
    for i in range(len(cells)):
        index[np.uint32(cells[i])], branches[i] = i, state[np.uint32(cells[i])] & JOINED
