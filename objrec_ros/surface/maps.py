"""A pose's window as a small image of many channels, in which a network sees where the model fits and where not.

No channel has a direction, so a turned or mirrored image is as true as the original.
"""

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel, lean_kernel
from objrec_ros.surface.window import BEHIND, MATCH, SIDES, Window

SIDE, CHANNELS = 32, 16
FULL = 100  # the byte that stands for 1
_MODEL, _READ, _OUT_OF_VIEW, _MATCHED, _SEEN_THROUGH, _ON_PLANE, _OWN_SURFACE, _RESIDUAL, _OFFSET, _TILT = range(10)
_MODEL_RELIEF, _SENSED_RELIEF = 10, 13  # three channels each: the jump in depth, the curvature and the facing


def new_maps(count: int) -> Array:
    return np.zeros((count, SIDE, SIDE, CHANNELS), np.int8)


@kernel
def draw_maps(
    window: Window, states: Array, residuals: Array, diameter: float, jump: float, surfaces: int, maps: Array
) -> None:
    rows, columns = states.shape
    vs, us = np.empty(SIDE, np.int64), np.empty(SIDE, np.int64)
    for k in range(SIDE):
        vs[k], us[k] = 1 + (2 * k + 1) * (rows - 3) // (2 * SIDE), 1 + (2 * k + 1) * (columns - 3) // (2 * SIDE)
    nearest, matched, total = np.empty((SIDE, SIDE), np.float32), np.zeros(surfaces, np.int32), 0
    for j in range(SIDE):
        for i in range(SIDE):
            nearest[j, i] = window.model[vs[j], us[i]]
            if states[vs[j], us[i]] == MATCH and window.labels[vs[j], us[i]] > 0:
                matched[window.labels[vs[j], us[i]]] += 1
                total += 1
    _spread(nearest)
    _draw_cells(window, states, residuals, vs, us, nearest, matched / (total + 1), diameter, jump, maps)


@lean_kernel
def _draw_cells(
    window: Window,
    states: Array,
    residuals: Array,
    vs: Array,
    us: Array,
    nearest: Array,
    shares: Array,
    diameter: float,
    jump: float,
    maps: Array,
) -> None:
    """`nearest` is the model's depth in or near each cell, and `shares` says how much of the match each surface has."""
    for j in range(SIDE):
        for i in range(SIDE):
            v, u, cell = vs[j], us[i], maps[j, i]
            label, model, sensed = window.labels[v, u], window.model_normals[v, u], window.normals[v, u]
            cell[_OUT_OF_VIEW] = FULL * (window.cells[v, u] < 0)
            if window.model[v, u] > 0:
                cell[_MODEL] = FULL
                _draw_relief(window.model, window.model_normals, v, u, jump, cell[_MODEL_RELIEF:])
            if window.depth[v, u] == 0:
                continue
            cell[_READ], cell[_ON_PLANE] = FULL, FULL * (label < 0)
            cell[_OWN_SURFACE] = FULL * min(1.0, 3 * shares[max(label, 0)])
            cell[_OFFSET] = _squashed((window.depth[v, u] - nearest[j, i]) / (0.15 * diameter))
            _draw_relief(window.depth, window.normals, v, u, jump, cell[_SENSED_RELIEF:])
            if window.model[v, u] > 0:
                cell[_MATCHED], cell[_SEEN_THROUGH] = FULL * (states[v, u] == MATCH), FULL * (states[v, u] == BEHIND)
                cell[_RESIDUAL] = _squashed(1.5 * residuals[v, u])
                cell[_TILT] = _squashed(8 * (1 - model[0] * sensed[0] - model[1] * sensed[1] - model[2] * sensed[2]))


@lean_kernel
def _squashed(amount: float) -> float:
    return FULL * amount / (1 + abs(amount))


@lean_kernel
def _draw_relief(depth: Array, normals: Array, v: int, u: int, jump: float, channels: Array) -> None:
    step, curvature = 0.0, 0.0
    for j, i in SIDES:
        rise = depth[v + j, u + i] - depth[v, u]
        if depth[v + j, u + i] > 0 and abs(rise) > abs(step):
            step = rise
        if abs(rise) < jump:
            curvature += i * (normals[v + j, u + i, 0] - normals[v, u, 0])
            curvature += j * (normals[v + j, u + i, 1] - normals[v, u, 1])
    channels[0] = _squashed(step * abs(step) / jump**2)
    channels[1], channels[2] = _squashed(curvature), FULL * max(0.0, 1 + normals[v, u, 2]) / 2


@kernel
def _spread(depth: Array) -> None:
    """Give each empty cell the depth of the nearest filled one."""
    distance = np.full(depth.shape, 2 * SIDE, np.int32)
    for way in (1, -1):
        for v in range(SIDE) if way > 0 else range(SIDE - 1, -1, -1):
            for u in range(SIDE) if way > 0 else range(SIDE - 1, -1, -1):
                if way > 0 and depth[v, u] > 0:
                    distance[v, u] = 0
                for j, i in ((v - way, u + 0), (v + 0, u - way)):
                    if 0 <= j < SIDE and 0 <= i < SIDE and distance[j, i] + 1 < distance[v, u]:
                        distance[v, u], depth[v, u] = distance[j, i] + 1, depth[j, i]
