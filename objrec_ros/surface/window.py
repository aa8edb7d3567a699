"""A pose's model, rendered onto the same cells as the readings around it."""

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel
from objrec_ros.geometry.zbuffer import project_vertices, rasterise
from objrec_ros.surface.grid import Grid, fit_normals

_WINDOW = 48  # cells across the rendered model, at most
MARGIN = 4
# A cell's state: outside the model, or how its reading compares with the model.
NOTHING, MATCH, UNKNOWN, IN_FRONT, BEHIND = range(5)
SIDES = ((0, 1), (0, -1), (1, 0), (-1, 0))


class Body(NamedTuple):
    """A known object, as the verifier needs it."""

    vertices: Array
    triangles: Array
    extremes: Array  # the outermost vertices
    centre: Array  # (1, 3) of the outer surface
    downs: Array  # the directions that can be down when it rests
    diameter: float


class Window(NamedTuple):
    """The model and the readings on the same cells."""

    model: Array
    model_normals: Array
    depth: Array
    normals: Array
    labels: Array
    cells: Array  # the number of each in the grid; -1 out of view
    fx: float
    fy: float
    cx: float
    cy: float
    step: int


@kernel
def render_window(grid: Grid, labels: Array, vertices: Array, triangles: Array, pose: Pose) -> Window:
    height, width = grid.depth.shape
    projected = project_vertices(vertices, pose, grid.fx, grid.fy, grid.cx, grid.cy)
    left, right, top, bottom = 2.0 * width, -1.0 * width, 2.0 * height, -1.0 * height
    for k in range(len(vertices)):
        u, v = min(max(projected[0, k], -width), 2 * width), min(max(projected[1, k], -height), 2 * height)
        left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
    step = max(grid.stride, int(np.ceil(np.sqrt((right - left) * (bottom - top)) / _WINDOW)))
    u0, v0 = (int(np.floor(left / step)) - MARGIN) * step, (int(np.floor(top / step)) - MARGIN) * step
    rows, columns = int((bottom - v0) / step) + MARGIN + 2, int((right - u0) / step) + MARGIN + 2
    for k in range(len(vertices)):
        projected[0, k], projected[1, k] = (projected[0, k] - u0) / step, (projected[1, k] - v0) / step
    model = rasterise(projected, triangles, rows, columns)
    # A model that reaches far out of view is cut, so that every step from a model cell stays in the window.
    model[:MARGIN], model[-MARGIN:], model[:, :MARGIN], model[:, -MARGIN:] = 0, 0, 0, 0
    depth, own_labels = np.zeros((rows, columns), np.float32), np.zeros((rows, columns), np.int32)
    cells = np.full((rows, columns), -1, np.int32)
    for j in range(rows):
        for i in range(columns):
            row, column = v0 + j * step, u0 + i * step
            if 0 <= row < height and 0 <= column < width:
                depth[j, i], own_labels[j, i] = grid.depth[row, column], labels[row, column]
                cells[j, i] = row * width + column
    fx, fy, cx, cy = grid.fx / step, grid.fy / step, (grid.cx - u0) / step, (grid.cy - v0) / step
    one = np.int64(min(step, 1))
    model_normals, normals = fit_normals(model, fx, fy, cx, cy, one), fit_normals(depth, fx, fy, cx, cy, one)
    return Window(model, model_normals, depth, normals, own_labels, cells, fx, fy, cx, cy, step)


@kernel
def claimed_cells(window: Window, states: Array, height: int, width: int) -> Array:
    claimed, count = np.empty(states.size * window.step**2, np.int32), 0
    for v in range(states.shape[0]):
        for u in range(states.shape[1]):
            if states[v, u] == MATCH and window.labels[v, u] > 0:
                for j in range(min(window.step, height - window.cells[v, u] // width)):
                    for i in range(min(window.step, width - window.cells[v, u] % width)):
                        claimed[count] = window.cells[v, u] + j * width + i
                        count += 1
    return claimed[:count]
