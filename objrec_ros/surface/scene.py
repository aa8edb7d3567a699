"""A depth image prepared once for every method and object. Everything is in the depth camera's frame."""

from functools import cached_property

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel
from objrec_ros.frame import View
from objrec_ros.surface.grid import Grid, cell_point, make_grid
from objrec_ros.surface.points import AREA, COLUMNS, SURFACE, sampled
from objrec_ros.surface.regions import find_regions

_SPECK = 16  # cells of a surface that is only noise


class Scene:
    def __init__(self, view: View, smallest_diameter: float, largest_diameter: float) -> None:
        self.frame_from_camera = view.frame_from_camera
        self.grid = make_grid(view, smallest_diameter)
        self.regions = find_regions(self.grid, largest_diameter, smallest_diameter)
        self._samples: dict[float, Array] = {}

    @cached_property
    def points(self) -> Array:
        """An oriented point for each cell that may belong to an object."""
        return _oriented_points(self.grid, self.regions.labels, self.regions.sizes)

    def samples(self, spacing: float) -> Array:
        if spacing not in self._samples:
            # Where cells lie farther apart than the samples, objects of this size cannot be told.
            resolved = self.points[:, 2] < 1.5 * spacing * self.grid.fx
            self._samples[spacing] = sampled(self.points[resolved], spacing)
        return self._samples[spacing]


@kernel
def _oriented_points(grid: Grid, labels: Array, sizes: Array) -> Array:
    points, count = np.empty((labels.size, COLUMNS), np.float32), 0
    for v in range(labels.shape[0]):
        for u in range(labels.shape[1]):
            if labels[v, u] <= 0 or sizes[labels[v, u]] < _SPECK:
                continue
            x, y, z = cell_point(grid, v, u)
            nx, ny, nz = grid.normals[v, u, 0], grid.normals[v, u, 1], grid.normals[v, u, 2]
            facing = -(x * nx + y * ny + z * nz) / z
            if facing > 0.15:
                points[count, 0], points[count, 1], points[count, 2] = x, y, z
                points[count, 3], points[count, 4], points[count, 5] = nx, ny, nz
                points[count, AREA] = z * z / (grid.fx * grid.fy * max(facing, 0.3))
                points[count, SURFACE] = labels[v, u]
                count += 1
    return points[:count]
