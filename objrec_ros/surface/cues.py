"""What tells a right pose from a wrong one: the model is rendered, and compared with the readings cell by cell."""

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel, lean_kernel
from objrec_ros.surface.grid import Grid
from objrec_ros.surface.icp import tolerance
from objrec_ros.surface.maps import draw_maps
from objrec_ros.surface.regions import Regions
from objrec_ros.surface.support import is_seen_behind, nearest_support, rest
from objrec_ros.surface.window import (
    BEHIND,
    IN_FRONT,
    MARGIN,
    MATCH,
    NOTHING,
    SIDES,
    UNKNOWN,
    Body,
    Window,
    claimed_cells,
    render_window,
)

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
# The plane under the object, and the sizes that say what to expect.
HAS_PLANE, SUNK, AFLOAT, READINGS, TOLERANCE, NOISE, CELL = range(28, 35)
# Where the sensed edge lies from the model's, in cells; residuals that noise does not explain; the matched part's size.
EDGE_OFFSET, EDGE_SCATTER, EDGE_FOUND, NEAR_COVARIANCE, FAR_COVARIANCE, MATCHED_AREA, MATCHED_WIDTH = range(35, 42)
# Whether the plane was seen around the object, and how far from stable the object is on it.
PLANE_AROUND, TIP = range(42, 44)
LOOSE = 44  # whether the fit was a loose one, which the caller knows
CUES = 45


@kernel
def measure_cues(grid: Grid, regions: Regions, body: Body, pose: Pose, cues: Array, maps: Array) -> Array:
    """Fill the zeroed `cues` and `maps` of one pose in the camera's frame, and return the cells that it explains."""
    window, diameter = render_window(grid, regions.labels, body.vertices, body.triangles, pose), body.diameter
    z = max(pose[2, 3], 0.5 * diameter)
    close, cell = tolerance(grid, z, diameter), z / window.fx
    jump = close + 1.5 * cell  # the least step in depth that makes an edge
    states, residuals = _compare(window, close, regions.sizes, cues)
    _compare_edges(window, jump, cues)
    _measure_match(states, residuals, cell / diameter, cues)
    plane = _follow_outlines(window, states, close, cell, jump, len(regions.planes), cues)
    _compare_relief(window, states, cues)
    cues[PLANE_AROUND] = plane >= 0 and not is_seen_behind(window, states, regions.planes[plane], close)
    if not cues[PLANE_AROUND]:
        plane = nearest_support(window, states, regions.planes, body, pose, close)
    if plane >= 0:
        lowest, cues[TIP] = rest(body, pose, regions.planes[plane])
        cues[HAS_PLANE], cues[SUNK], cues[AFLOAT] = 1, max(0.0, -lowest / close), max(0.0, lowest / close)
    draw_maps(window, states, residuals, diameter, jump, len(regions.sizes), maps)
    cues[READINGS] *= (window.step / grid.stride) ** 2
    cues[TOLERANCE], cues[NOISE], cues[CELL] = close / diameter, grid.noise * z * z / close, cell / diameter
    return claimed_cells(window, states, grid.depth.shape[0], grid.depth.shape[1])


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
                states[v, u] = UNKNOWN
                cues[UNREAD if window.cells[v, u] >= 0 else OUT_OF_VIEW] += 1
                continue
            x, y = (u - window.cx) / window.fx, (v - window.cy) / window.fy
            facing = max(-(x * normals[v, u, 0] + y * normals[v, u, 1] + normals[v, u, 2]), 0.4)
            behind = residuals[v, u] = (depth[v, u] - model[v, u]) * facing / close
            if behind < -1:
                states[v, u] = IN_FRONT
                cues[BARELY_COVERED if behind > -2.5 else COVERED] += 1
            elif behind > 1:
                # At the model's own edges, one cell's error in the outline looks like free space.
                rim = False
                for j, i in SIDES:
                    rim |= model[v + j, u + i] == 0 or model[v + j, u + i] > depth[v, u] - close
                states[v, u] = UNKNOWN if rim else BEHIND
                cues[RIM_SEEN_THROUGH if rim else BARELY_SEEN_THROUGH if behind < 2.5 else SEEN_THROUGH] += 1
            else:
                states[v, u], alike = MATCH, _dot(normals, v, u, window.normals, v, u)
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
def _follow_outlines(
    window: Window, states: Array, close: float, cell: float, jump: float, planes: int, cues: Array
) -> int:
    """The cues of the model's outline and the matched part's; returns the plane most seen around it, or -1."""
    depth, length, around = window.depth, 1e-9, np.zeros(planes + 1, np.int32)
    for v in range(MARGIN, states.shape[0] - MARGIN):
        for u in range(MARGIN, states.shape[1] - MARGIN):
            if states[v, u] == NOTHING:
                continue
            for j, i in SIDES:
                beside = states[v + j, u + i]
                if beside == NOTHING:
                    length += 1
                    row, column = (v, u) if states[v - j, u - i] != MATCH else (v - j, u - i)
                    if states[row, column] == MATCH and states[v + 3 * j, u + 3 * i] == NOTHING:
                        kind = _beyond(window, row, column, v, u, j, i, close, cell)
                        cues[kind] += 1
                        if window.labels[v + 3 * j, u + 3 * i] < 0 and kind != STEP_UP:
                            around[-window.labels[v + 3 * j, u + 3 * i]] += 3 if kind == CONTACT else 1
                elif states[v, u] == MATCH and beside >= IN_FRONT and states[v + 2 * j, u + 2 * i] == beside:
                    if beside == BEHIND:
                        cues[DRIFTS_BEHIND] += 1
                    else:
                        stepped = max(
                            depth[v, u] - depth[v + j, u + i], 0.75 * (depth[v, u] - depth[v + 2 * j, u + 2 * i])
                        )
                        cues[COVERED_AT_EDGE if stepped > jump else DRIFTS_IN_FRONT] += 1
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
def _compare_edges(window: Window, jump: float, cues: Array) -> None:
    """A sensor fattens or erodes an outline evenly, while another shape's outline wanders to both sides."""
    model, depth = window.model, window.depth
    edges, found, total, squares = 1e-9, 1e-9, 0.0, 0.0
    for v in range(MARGIN, model.shape[0] - MARGIN):
        for u in range(MARGIN, model.shape[1] - MARGIN):
            z = model[v, u]
            if z == 0:
                continue
            for j, i in SIDES:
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
    for cue, lag in ((NEAR_COVARIANCE, 2), (FAR_COVARIANCE, MARGIN)):
        pairs = 1e-9
        for v in range(MARGIN, states.shape[0] - MARGIN):
            for u in range(MARGIN, states.shape[1] - MARGIN):
                for j, i in ((v + lag, u + 0), (v + 0, u + lag)):
                    both = (states[v, u] == MATCH) & (states[j, i] == MATCH)
                    pairs, cues[cue] = pairs + both, cues[cue] + both * residuals[v, u] * residuals[j, i]
        cues[cue] /= pairs
    count, x, y, squares = 1e-9, 0.0, 0.0, 0.0
    for v in range(states.shape[0]):
        for u in range(states.shape[1]):
            if states[v, u] == MATCH:
                count, x, y, squares = count + 1, x + u, y + v, squares + u * u + v * v
    cues[MATCHED_AREA] = count * cell**2
    cues[MATCHED_WIDTH] = 4 * (squares / count - (x / count) ** 2 - (y / count) ** 2) * cell**2


@lean_kernel
def _compare_relief(window: Window, states: Array, cues: Array) -> None:
    """Correlate how the normals change over three cells, in the model and in the readings."""
    modelled, sensed, shared, count = 1e-9, 1e-9, 0.0, 1e-9
    for v in range(MARGIN, states.shape[0] - MARGIN):
        for u in range(MARGIN, states.shape[1] - MARGIN):
            for j, i in ((v + 3, u), (v, u + 3)):
                if states[v, u] == MATCH and states[j, i] == MATCH:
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
