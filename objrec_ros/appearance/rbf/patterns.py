"""The pattern that the network sees at a place: x, y, turn and the logarithm of scale."""

import numpy as np

from objrec_ros.appearance.pyramid import Pyramid, level_for
from objrec_ros.appearance.rbf.wavelets import signed_product, wavelets
from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel

CELLS = 8  # along the side of a square object's window
MARGIN = 1.2  # the window over the box: the outline must lie inside
SAMPLES = 4  # along the side of a cell
_NOISE = 1.5  # grey levels a sample; weaker gradients are not amplified
_POLARITY, _BRIGHTNESS, _RESPONSE = 0.7, 0.35, 0.3  # the channels' weights beside the edges' strength


class Window:
    """A grid of cells over an object whose box is `size` pixels at scale one."""

    def __init__(self, size: Array) -> None:
        self.size = size
        self.cell = float(MARGIN * np.sqrt(size.prod()) / CELLS)
        self.columns, self.rows = np.maximum(np.round(MARGIN * size / self.cell + 1e-6), 3).astype(int).tolist()
        self.size_in_cells = (float(size[0] / self.cell), float(size[1] / self.cell))
        x, y = np.arange(self.columns), np.arange(self.rows)
        at_x, at_y = (each.reshape(-1, 1, 1) for each in np.meshgrid(x[1::2] - 0.5, y[1::2] - 0.5))
        pair = wavelets(x - at_x, y[:, None] - at_y, self.size_in_cells, balanced=True)
        self._wavelets = pair.reshape(2, len(at_x), -1).transpose(0, 2, 1).copy()

    def patterns(self, image: Pyramid, places: Array) -> Array:
        """Per cell: edge strength and polarity in four directions, and brightness; then the wavelets' product."""
        spacings = self.cell / SAMPLES * np.exp(places[:, 3])
        levels = level_for(spacings)
        patches = np.empty((len(places), SAMPLES * self.rows + 2, SAMPLES * self.columns + 2), np.float32)
        for level in set(levels.tolist()):
            _sample(image.level(level), 0.5**level, places, spacings, (levels == level).nonzero()[0], patches)
        edges = np.empty((len(places), self.rows * self.columns * 8), np.float32)
        brightness = np.empty((len(places), self.rows * self.columns), np.float32)
        _describe(patches, edges, brightness)
        response = signed_product(*(brightness @ self._wavelets))
        return np.hstack([edges, _BRIGHTNESS * brightness, _RESPONSE * 4 * response])

    def boxes(self, places: Array) -> Array:
        """Upright boxes round the turned object, which is taken to be midway between its box and an ellipse."""
        cos, sin = np.abs(np.cos(places[:, 2:3])), np.abs(np.sin(places[:, 2:3]))
        along, across = cos * self.size, sin * self.size[::-1]
        sizes = (0.25 * (along + across) + 0.75 * np.hypot(along, across)) * np.exp(places[:, 3:])
        return np.hstack([places[:, :2] + 0.5 - sizes / 2, sizes])


@kernel
def _sample(image: Array, shrink: float, places: Array, spacings: Array, chosen: Array, patches: Array) -> None:
    height, width = image.shape
    _, rows, columns = patches.shape
    for index in chosen:
        step = spacings[index] * shrink
        cos, sin = step * np.cos(places[index, 2]), step * np.sin(places[index, 2])
        for row in range(rows):
            u, v = (1 - columns) / 2, row + (1 - rows) / 2
            start_x, start_y = (
                places[index, 0] * shrink + cos * u + sin * v,
                places[index, 1] * shrink - sin * u + cos * v,
            )
            for column in range(columns):
                x = min(max(start_x + cos * column, 0.0), width - 1.0)
                y = min(max(start_y - sin * column, 0.0), height - 1.0)
                left, top = np.uint32(x), np.uint32(y)
                right, bottom = np.uint32(min(left + 1, width - 1)), np.uint32(min(top + 1, height - 1))
                x, y = x - left, y - top
                upper = image[top, left] * (1 - x) + image[top, right] * x
                lower = image[bottom, left] * (1 - x) + image[bottom, right] * x
                patches[index, row, column] = upper + (lower - upper) * y


@kernel
def _describe(patches: Array, edges: Array, brightness: Array) -> None:
    height, width = patches.shape[1] - 2, patches.shape[2] - 2
    rows, columns = height // SAMPLES, width // SAMPLES
    line = np.empty((8, width), np.float32)
    bands = np.empty((rows + 2, 8 * width), np.float32)
    cells = np.empty((rows, columns, 8), np.float32)
    energy = np.empty((rows, columns), np.float32)
    zero, root_half = np.float32(0), np.float32(0.5**0.5)
    for index in range(len(patches)):
        patch, flat = patches[index], line.reshape(-1)
        bands.fill(0)
        brightness[index].fill(0)
        for y in range(height):
            for x in range(width):
                # A gradient is split between the nearest axis and the nearest diagonal.
                dx, dy = patch[y + 1, x + 2] - patch[y + 1, x], patch[y + 2, x + 1] - patch[y, x + 1]
                line[0, x], line[4, x] = max(dx - abs(dy), zero), max(-dx - abs(dy), zero)
                line[2, x], line[6, x] = max(dy - abs(dx), zero), max(-dy - abs(dx), zero)
                line[1, x], line[5, x] = max(min(dx, dy), zero) / root_half, max(min(-dx, -dy), zero) / root_half
                line[3, x], line[7, x] = max(min(-dx, dy), zero) / root_half, max(min(dx, -dy), zero) / root_half
            for x in range(width):
                brightness[index, y // SAMPLES * columns + x // SAMPLES] += patch[y + 1, x + 1]
            band, share = (y + SAMPLES // 2) // SAMPLES, np.float32(((y + SAMPLES // 2) % SAMPLES + 0.5) / SAMPLES)
            upper, lower = bands[band], bands[band + 1]
            for each in range(8 * width):
                upper[each] += flat[each] - share * flat[each]
            for each in range(8 * width):
                lower[each] += share * flat[each]
        for row in range(rows):
            for column in range(columns):
                energy[row, column] = 0
                first = column * SAMPLES - SAMPLES // 2
                for direction in range(8):
                    total = 0.0
                    for x in range(max(first, 0), min(first + 2 * SAMPLES, width)):
                        total += bands[row + 1, direction * width + x] * (SAMPLES - abs(x - first + 0.5 - SAMPLES))
                    cells[row, column, direction] = total / SAMPLES**3
                    energy[row, column] += total / SAMPLES**3
        _normalise(cells, energy, edges[index], brightness[index])


@kernel
def _normalise(cells: Array, energy: Array, edges: Array, brightness: Array) -> None:
    """Edges relative to those nearby and brightness relative to the window's, so that lighting matters little."""
    rows, columns = energy.shape
    count = rows * columns
    mean_energy, mean = 0.0, 0.0
    for cell in range(count):
        mean_energy += energy[cell // columns, cell % columns] / count
        mean += brightness[cell] / count
    edge_power, brightness_power = 1e-2 * count, count * (_NOISE * SAMPLES**2) ** 2
    for row in range(rows):
        for column in range(columns):
            cell = row * columns + column
            gain = 1 / (energy[row, column] + 0.5 * mean_energy + _NOISE)
            for direction in range(4):
                rising = np.sqrt(gain * cells[row, column, direction])
                falling = np.sqrt(gain * cells[row, column, direction + 4])
                strength = np.sqrt(rising * rising + falling * falling)
                edges[8 * cell + direction], edges[8 * cell + direction + 4] = strength, _POLARITY * (rising - falling)
                edge_power += strength * strength
            brightness[cell] -= mean
            brightness_power += brightness[cell] ** 2
    edge_gain, brightness_gain = 1 / np.sqrt(edge_power), 1 / np.sqrt(brightness_power)
    for each in range(8 * count):
        edges[each] *= edge_gain
    for cell in range(count):
        brightness[cell] *= brightness_gain
