"""What tells a right pose from a wrong one: the model is rendered, and compared with the readings cell by cell."""

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel, lean_kernel
from objrec_ros.geometry.zbuffer import project_vertices, rasterise
from objrec_ros.surface.grid import Grid, fit_normals
from objrec_ros.surface.icp import tolerance
from objrec_ros.surface.regions import Regions

# Shares of the rendered model: where the readings match, are missing or out of view, lie in front or lie behind.
MATCHED, UNREAD, OUT_OF_VIEW, COVERED, BARELY_COVERED, SEEN_THROUGH, BARELY_SEEN_THROUGH, RIM_SEEN_THROUGH = range(8)
# Means over the matched part.
TIGHT, SQUARED_RESIDUAL, NORMAL_ERROR, WRONG_NORMAL, ON_PLANE, SURFACE_EXPLAINED = range(8, 14)
# Shares of the model's outline, by what lies beyond it where the inside matches; they leave out the rest.
STEP_DOWN, STEP_UP, GAP, CONTACT, CREASE, RUNS_ON = range(14, 20)
# Where the matched part ends inside the model, against the outline's length: at a real edge, or by drifting off.
COVERED_AT_EDGE, DRIFTS_IN_FRONT, DRIFTS_BEHIND = range(20, 23)
# How much shape was matched, and how well the details agree.
NORMAL_SPREAD, NORMAL_VOLUME, RELIEF, RELIEF_MATCH, RELIEF_UNEXPLAINED = range(23, 28)
# The plane around the object, and the sizes that say what to expect.
HAS_PLANE, SUNK, AFLOAT, READINGS, TOLERANCE, NOISE, CELL = range(28, 35)
# Where the sensed edge lies from the model's, in cells; residuals that noise does not explain; the matched part's size.
EDGE_OFFSET, EDGE_SCATTER, EDGE_FOUND, NEAR_COVARIANCE, FAR_COVARIANCE, MATCHED_AREA, MATCHED_WIDTH = range(35, 42)
CUES = 42

_WINDOW = 48  # cells across the rendered model, at most
_MARGIN = 4
_NOTHING, _MATCH, _UNKNOWN, _IN_FRONT, _BEHIND = range(5)
_SIDES = ((0, 1), (0, -1), (1, 0), (-1, 0))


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
def measure_cues(
    grid: Grid, regions: Regions, vertices: Array, triangles: Array, diameter: float, pose: Pose, cues: Array
) -> Array:
    """Fill the zeroed `cues` of one pose in the camera's frame, and return the grid's cells that it explains."""
    window = _render(grid, regions.labels, vertices, triangles, pose)
    z = max(pose[2, 3], 0.5 * diameter)
    close, cell = tolerance(grid, z, diameter), z / window.fx
    states, residuals = _compare(window, close, regions.sizes, cues)
    _compare_edges(window, close + 1.5 * cell, cues)
    _measure_match(states, residuals, cell / diameter, cues)
    plane = _follow_outlines(window, states, close, cell, len(regions.planes), cues)
    _compare_relief(window, states, cues)
    if plane >= 0 and not _is_seen_behind(window, states, regions.planes[plane], close):
        lowest = _lowest_height(vertices, pose, regions.planes[plane])
        cues[HAS_PLANE], cues[SUNK], cues[AFLOAT] = 1, max(0.0, -lowest / close), max(0.0, lowest / close)
    cues[READINGS] *= (window.step / grid.stride) ** 2
    cues[TOLERANCE], cues[NOISE], cues[CELL] = close / diameter, grid.noise * z * z / close, cell / diameter
    return _claimed(window, states, grid.depth.shape[1], grid.depth.size)


@kernel
def _render(grid: Grid, labels: Array, vertices: Array, triangles: Array, pose: Pose) -> Window:
    height, width = grid.depth.shape
    projected = project_vertices(vertices, pose, grid.fx, grid.fy, grid.cx, grid.cy)
    left, right, top, bottom = 2.0 * width, -1.0 * width, 2.0 * height, -1.0 * height
    for k in range(len(vertices)):
        u, v = min(max(projected[0, k], -width), 2 * width), min(max(projected[1, k], -height), 2 * height)
        left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
    step = max(grid.stride, int(np.ceil(np.sqrt((right - left) * (bottom - top)) / _WINDOW)))
    u0, v0 = (int(np.floor(left / step)) - _MARGIN) * step, (int(np.floor(top / step)) - _MARGIN) * step
    rows, columns = int((bottom - v0) / step) + _MARGIN + 2, int((right - u0) / step) + _MARGIN + 2
    for k in range(len(vertices)):
        projected[0, k], projected[1, k] = (projected[0, k] - u0) / step, (projected[1, k] - v0) / step
    model = rasterise(projected, triangles, rows, columns)
    # A model that reaches far out of view is cut, so that every step from a model cell stays in the window.
    model[:_MARGIN], model[-_MARGIN:], model[:, :_MARGIN], model[:, -_MARGIN:] = 0, 0, 0, 0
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


@lean_kernel
def _dot(first: Array, j: int, i: int, second: Array, v: int, u: int) -> float:
    return first[j, i, 0] * second[v, u, 0] + first[j, i, 1] * second[v, u, 1] + first[j, i, 2] * second[v, u, 2]


@kernel
def _compare(window: Window, close: float, sizes: Array, cues: Array) -> tuple[Array, Array]:
    """Each cell's state and residual in tolerances, and the cues that come from single cells."""
    model, depth, normals = window.model, window.depth, window.model_normals
    states, total, scatter = np.zeros(model.shape, np.uint8), 1e-9, np.zeros((3, 3))
    on_surface, residuals = np.zeros(len(sizes), np.int32), np.zeros(model.shape, np.float32)
    for v in range(model.shape[0]):
        for u in range(model.shape[1]):
            if model[v, u] == 0:
                continue
            total += 1
            if depth[v, u] == 0:
                states[v, u] = _UNKNOWN
                cues[UNREAD if window.cells[v, u] >= 0 else OUT_OF_VIEW] += 1
                continue
            x, y = (u - window.cx) / window.fx, (v - window.cy) / window.fy
            facing = max(-(x * normals[v, u, 0] + y * normals[v, u, 1] + normals[v, u, 2]), 0.4)
            behind = residuals[v, u] = (depth[v, u] - model[v, u]) * facing / close
            if behind < -1:
                states[v, u] = _IN_FRONT
                cues[BARELY_COVERED if behind > -2.5 else COVERED] += 1
            elif behind > 1:
                # At the model's own edges, one cell's error in the outline looks like free space.
                rim = False
                for j, i in _SIDES:
                    rim |= model[v + j, u + i] == 0 or model[v + j, u + i] > depth[v, u] - close
                states[v, u] = _UNKNOWN if rim else _BEHIND
                cues[RIM_SEEN_THROUGH if rim else BARELY_SEEN_THROUGH if behind < 2.5 else SEEN_THROUGH] += 1
            else:
                states[v, u], alike = _MATCH, _dot(normals, v, u, window.normals, v, u)
                cues[MATCHED] += 1
                cues[TIGHT] += abs(behind) < 0.35
                cues[SQUARED_RESIDUAL] += behind * behind
                cues[NORMAL_ERROR] += min(1 - alike, 0.15)
                cues[WRONG_NORMAL] += alike < 0.85
                cues[ON_PLANE] += window.labels[v, u] < 0
                on_surface[max(window.labels[v, u], 0)] += 1
                for j in range(3):
                    for i in range(3):
                        scatter[j, i] += normals[v, u, j] * normals[v, u, i]
    matched = cues[READINGS] = cues[MATCHED]
    for label in range(1, len(sizes)):
        if on_surface[label]:
            cues[SURFACE_EXPLAINED] += on_surface[label] * min(1.0, on_surface[label] * window.step**2 / sizes[label])
    for cue in range(SURFACE_EXPLAINED + 1):
        cues[cue] /= total if cue < TIGHT else matched + 1e-9
    # The scatter's two invariants: the first is zero on a plane, the second on a cylinder too.
    count = matched + 1e-9
    xx, yy, zz, xy = scatter[0, 0] / count, scatter[1, 1] / count, scatter[2, 2] / count, scatter[0, 1] / count
    xz, yz = scatter[0, 2] / count, scatter[1, 2] / count
    cues[NORMAL_SPREAD] = max(0.0, xx * yy + yy * zz + zz * xx - xy * xy - xz * xz - yz * yz)
    cues[NORMAL_VOLUME] = max(0.0, xx * yy * zz + 2 * xy * yz * xz - xx * yz * yz - yy * xz * xz - zz * xy * xy)
    return states, residuals


@kernel
def _follow_outlines(window: Window, states: Array, close: float, cell: float, planes: int, cues: Array) -> int:
    """The cues of the model's outline and the matched part's; returns the plane most seen around it, or -1."""
    depth, length, around = window.depth, 1e-9, np.zeros(planes + 1, np.int32)
    edge = close + 1.5 * cell
    for v in range(_MARGIN, states.shape[0] - _MARGIN):
        for u in range(_MARGIN, states.shape[1] - _MARGIN):
            if states[v, u] == _NOTHING:
                continue
            for j, i in _SIDES:
                beside = states[v + j, u + i]
                if beside == _NOTHING:
                    length += 1
                    row, column = (v, u) if states[v - j, u - i] != _MATCH else (v - j, u - i)
                    if states[row, column] == _MATCH and states[v + 3 * j, u + 3 * i] == _NOTHING:
                        kind = _beyond(window, row, column, v, u, j, i, close, cell)
                        cues[kind] += 1
                        if window.labels[v + 3 * j, u + 3 * i] < 0 and kind != STEP_UP:
                            around[-window.labels[v + 3 * j, u + 3 * i]] += 3 if kind == CONTACT else 1
                elif states[v, u] == _MATCH and beside >= _IN_FRONT and states[v + 2 * j, u + 2 * i] == beside:
                    if beside == _BEHIND:
                        cues[DRIFTS_BEHIND] += 1
                    else:
                        stepped = max(
                            depth[v, u] - depth[v + j, u + i], 0.75 * (depth[v, u] - depth[v + 2 * j, u + 2 * i])
                        )
                        cues[COVERED_AT_EDGE if stepped > edge else DRIFTS_IN_FRONT] += 1
    for cue in range(STEP_DOWN, DRIFTS_BEHIND + 1):
        cues[cue] /= length
    around[0] = 0.05 * length
    return int(np.argmax(around)) - 1


@lean_kernel
def _beyond(window: Window, row: int, column: int, v: int, u: int, j: int, i: int, close: float, cell: float) -> int:
    """What the readings do from a matched cell to three cells past the outline at (v, u), going along (j, i)."""
    depth, last = window.depth, window.depth[row, column]
    for k in range(1 if (row, column) == (v, u) else 0, 4):
        z = depth[v + k * j, u + k * i]
        if z == 0:
            return GAP
        if abs(z - last) > 0.5 * close + 2 * cell:
            return STEP_DOWN if z > last else STEP_UP
        last = z
    far_v, far_u = v + 3 * j, u + 3 * i
    if window.labels[far_v, far_u] < 0 <= window.labels[row, column]:
        return CONTACT
    # Normals that turn back towards the object mark a valley between it and its neighbour.
    opening = i * (window.normals[far_v, far_u, 0] - window.normals[row, column, 0])
    opening += j * (window.normals[far_v, far_u, 1] - window.normals[row, column, 1])
    return CREASE if opening < -0.35 else RUNS_ON


@lean_kernel
def _lowest_height(vertices: Array, pose: Pose, plane: Array) -> float:
    a, b, c, lowest = plane[0], plane[1], plane[2], np.inf
    x, y = a * pose[0, 0] + b * pose[1, 0] + c * pose[2, 0], a * pose[0, 1] + b * pose[1, 1] + c * pose[2, 1]
    z = a * pose[0, 2] + b * pose[1, 2] + c * pose[2, 2]
    for k in range(len(vertices)):
        lowest = min(lowest, x * vertices[k, 0] + y * vertices[k, 1] + z * vertices[k, 2])
    return lowest + a * pose[0, 3] + b * pose[1, 3] + c * pose[2, 3] + plane[3]


@lean_kernel
def _is_seen_behind(window: Window, states: Array, plane: Array, close: float) -> bool:
    """Readings behind a plane show that it ends before the object, as the near wall of a bin does."""
    matched, behind = 0, 0
    for v in range(states.shape[0]):
        for u in range(states.shape[1]):
            if states[v, u] == _MATCH:
                ray = plane[0] * (u - window.cx) / window.fx + plane[1] * (v - window.cy) / window.fy + plane[2]
                matched, behind = matched + 1, behind + (ray * window.depth[v, u] + plane[3] < -2 * close)
    return behind > 0.2 * matched


@lean_kernel
def _compare_edges(window: Window, jump: float, cues: Array) -> None:
    """A sensor fattens or erodes an outline evenly, while another shape's outline wanders to both sides."""
    model, depth = window.model, window.depth
    edges, found, total, squares = 1e-9, 1e-9, 0.0, 0.0
    for v in range(_MARGIN, model.shape[0] - _MARGIN):
        for u in range(_MARGIN, model.shape[1] - _MARGIN):
            z = model[v, u]
            if z == 0:
                continue
            for j, i in _SIDES:
                if 0 < model[v + j, u + i] < z + 2 * jump:
                    continue
                edges += 1
                for offset in (0, 1, -1, 2, -2, 3, -3):
                    inside, outside = (
                        depth[v + offset * j, u + offset * i],
                        depth[v + (offset + 1) * j, u + (offset + 1) * i],
                    )
                    ends = outside > inside + 0.8 * jump or outside == 0
                    if ends and abs(inside - z) < jump * (2 + 0.5 * abs(offset)):
                        found, total, squares = found + 1, total + offset, squares + offset * offset
                        cues[EDGE_FOUND] += abs(offset) <= 1
                        break
    cues[EDGE_OFFSET], cues[EDGE_SCATTER] = total / found, (squares / found - (total / found) ** 2) / 4
    cues[EDGE_FOUND] /= edges


@lean_kernel
def _measure_match(states: Array, residuals: Array, cell: float, cues: Array) -> None:
    """`cell` is in diameters."""
    for cue, lag in ((NEAR_COVARIANCE, 2), (FAR_COVARIANCE, _MARGIN)):
        pairs = 1e-9
        for v in range(_MARGIN, states.shape[0] - _MARGIN):
            for u in range(_MARGIN, states.shape[1] - _MARGIN):
                for j, i in ((v + lag, u + 0), (v + 0, u + lag)):
                    both = (states[v, u] == _MATCH) & (states[j, i] == _MATCH)
                    pairs, cues[cue] = pairs + both, cues[cue] + both * residuals[v, u] * residuals[j, i]
        cues[cue] /= pairs
    count, x, y, squares = 1e-9, 0.0, 0.0, 0.0
    for v in range(states.shape[0]):
        for u in range(states.shape[1]):
            if states[v, u] == _MATCH:
                count, x, y, squares = count + 1, x + u, y + v, squares + u * u + v * v
    cues[MATCHED_AREA] = count * cell**2
    cues[MATCHED_WIDTH] = 4 * (squares / count - (x / count) ** 2 - (y / count) ** 2) * cell**2


@lean_kernel
def _compare_relief(window: Window, states: Array, cues: Array) -> None:
    """Correlate how the normals change over three cells, in the model and in the readings."""
    modelled, sensed, shared, count = 1e-9, 1e-9, 0.0, 1e-9
    for v in range(_MARGIN, states.shape[0] - _MARGIN):
        for u in range(_MARGIN, states.shape[1] - _MARGIN):
            for j, i in ((v + 3, u), (v, u + 3)):
                if states[v, u] == _MATCH and states[j, i] == _MATCH:
                    count += 1
                    for axis in range(3):
                        ours = window.model_normals[j, i, axis] - window.model_normals[v, u, axis]
                        theirs = window.normals[j, i, axis] - window.normals[v, u, axis]
                        modelled, sensed, shared = (
                            modelled + ours * ours,
                            sensed + theirs * theirs,
                            shared + ours * theirs,
                        )
    cues[RELIEF], cues[RELIEF_MATCH] = modelled / count, shared / np.sqrt(modelled * sensed)
    cues[RELIEF_UNEXPLAINED] = max(0.0, sensed + modelled - 2 * shared) / count


@kernel
def _claimed(window: Window, states: Array, width: int, size: int) -> Array:
    claimed, count = np.empty(states.size * window.step**2, np.int32), 0
    for v in range(states.shape[0]):
        for u in range(states.shape[1]):
            if states[v, u] == _MATCH and window.labels[v, u] > 0:
                for j in range(window.step):
                    for i in range(window.step):
                        claimed[count] = min(window.cells[v, u] + j * width + i, size - 1)
                        count += 1
    return claimed[:count]
