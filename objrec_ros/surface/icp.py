"""Depth's residuals for the optimiser: projective point-to-plane distances, and a pull where the model overhangs."""

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import lean_kernel
from objrec_ros.geometry.poses import unit
from objrec_ros.surface.grid import Grid

FIT_POINTS = 2000
VISIBLE_POINTS = 640
OUTLINE_POINTS = 16
# Tallies by which poses are ranked: shares of the visible surface and of the outline, then what to expect of them.
NEAR, AGREED, SEEN_THROUGH, COVERED, BARELY_COVERED, UNDER_PLANE, ON_PLANE, UNREAD, BEND = range(9)
OUTLINE_FREE, OUTLINE_UNREAD, OUTLINE_RUNS_ON, COARSENESS, TOLERANCE = range(9, 14)
TALLIES = 14
UNRESOLVED = 1.5  # a TOLERANCE, in tenths of the diameter, within which any shape fits
_FACE_SIDE = 5  # directions of view are the squares on a cube's faces
# One pose's points lie in rows of one flat array: at fixed offsets, the compiler can vectorise loops over them.
_ROW = VISIBLE_POINTS
_X, _Y, _Z, _NX, _NY, _NZ, _U, _V, _DEPTH, _LABEL, _ALIKE, _WEIGHT, _JACOBIAN = range(0, 13 * _ROW, _ROW)
_RESIDUAL, _ROWS = _JACOBIAN + 6 * _ROW, _JACOBIAN + 7 * _ROW


class FitModels(NamedTuple):
    points: Array  # (objects, FIT_POINTS, COLUMNS)
    visible: Array  # (objects, directions, VISIBLE_POINTS)
    outlines: Array  # (objects, directions, OUTLINE_POINTS, 6) a point just inside the outline, and one outside
    diameters: Array


def new_work() -> Array:
    """Room for `linearise_depth`; each thread needs its own."""
    return np.zeros(_ROWS, np.float32)


def view_directions() -> Array:
    steps = (np.arange(_FACE_SIDE) + 0.5) * 2 / _FACE_SIDE - 1
    faces = [(sign, a, b) for sign in (1, -1) for a in steps for b in steps]
    return unit(np.vstack([np.roll(faces, axis, axis=1) for axis in range(3)]))


@lean_kernel
def _view_index(camera_from_model: Pose) -> int:
    m = camera_from_model
    eye = (
        -(m[0, 0] * m[0, 3] + m[1, 0] * m[1, 3] + m[2, 0] * m[2, 3]),
        -(m[0, 1] * m[0, 3] + m[1, 1] * m[1, 3] + m[2, 1] * m[2, 3]),
        -(m[0, 2] * m[0, 3] + m[1, 2] * m[1, 3] + m[2, 2] * m[2, 3]),
    )
    axis = 0 if abs(eye[0]) >= max(abs(eye[1]), abs(eye[2])) else 1 if abs(eye[1]) >= abs(eye[2]) else 2
    scale = 0.4999 * _FACE_SIDE / (abs(eye[axis]) + 1e-12)
    a, b = int(eye[(axis + 1) % 3] * scale + _FACE_SIDE / 2), int(eye[(axis + 2) % 3] * scale + _FACE_SIDE / 2)
    return ((2 * axis + (eye[axis] < 0)) * _FACE_SIDE + a) * _FACE_SIDE + b


@lean_kernel
def tolerance(grid: Grid, z: float, diameter: float) -> float:
    """How far a right pose's surface may lie from the readings: the sensor's noise, and the mesh's own error."""
    return np.sqrt((3 * grid.noise * z * z) ** 2 + (0.018 * diameter) ** 2 + (0.6 * z / grid.fx) ** 2)


@lean_kernel
def linearise_depth(
    grid: Grid,
    labels: Array,
    models: FitModels,
    objects: Array,
    camera_from_model: Pose,
    coarseness: Array,
    budget: int,
    hessians: Array,
    gradients: Array,
    tallies: Array,
    work: Array,
) -> None:
    """Fill the normal equations, along the camera's axes, and the zeroed tallies, from `budget` points a pose."""
    for h in range(len(objects)):
        m, diameter, view = camera_from_model[h], models.diameters[objects[h]], _view_index(camera_from_model[h])
        fine = tolerance(grid, m[2, 3], diameter)
        gate, close = 1.5 * fine + 0.07 * coarseness[h] * diameter, 1.2 * fine + 0.025 * coarseness[h] * diameter
        count = _place(grid, models.points[objects[h]], models.visible[objects[h], view], budget, m, work)
        _read(grid, labels, count, work)
        _weigh(grid, m, np.float32(gate), np.float32(close), count, work, tallies[h])
        _pull_overhang(grid, labels, m, gate, count, work)
        _normal_equations(count, (2.5 / fine) ** 2, work, hessians[h], gradients[h])
        _tally_outline(grid, labels, models.outlines[objects[h], view], m, gate, 0.1 * diameter + fine, tallies[h])
        tallies[h, COARSENESS], tallies[h, TOLERANCE] = coarseness[h], min(UNRESOLVED, 10 * fine / diameter)


@lean_kernel
def _place(grid: Grid, points: Array, visible: Array, budget: int, m: Pose, work: Array) -> int:
    """Turn the visible points into the camera's axes, project them, and count them."""
    count = 0
    while count < budget and visible[count] >= 0:
        for axis in range(6):
            work[np.uint64(_X + axis * _ROW + count)] = points[np.uint16(visible[count]), axis]
        count += 1
    f = np.float32
    m00, m01, m02, m10, m11, m12 = f(m[0, 0]), f(m[0, 1]), f(m[0, 2]), f(m[1, 0]), f(m[1, 1]), f(m[1, 2])
    m20, m21, m22, tx, ty, tz = f(m[2, 0]), f(m[2, 1]), f(m[2, 2]), f(m[0, 3]), f(m[1, 3]), f(m[2, 3])
    for rows in (work[_X:], work[_NX:]):
        for k in range(count):
            a, b, c = rows[k], rows[_ROW + k], rows[2 * _ROW + k]
            rows[k], rows[_ROW + k] = m00 * a + m01 * b + m02 * c, m10 * a + m11 * b + m12 * c
            rows[2 * _ROW + k] = m20 * a + m21 * b + m22 * c
    for k in range(count):
        nearness = f(1) / max(work[_Z + k] + tz, f(1e-6))
        work[_U + k] = np.floor((work[_X + k] + tx) * nearness * f(grid.fx) + f(grid.cx + 0.5))
        work[_V + k] = np.floor((work[_Y + k] + ty) * nearness * f(grid.fy) + f(grid.cy + 0.5))
    return count


@lean_kernel
def _read(grid: Grid, labels: Array, count: int, work: Array) -> None:
    rows, columns = labels.shape
    for k in range(count):
        if 0 <= work[_U + k] < columns and 0 <= work[_V + k] < rows:
            v, u = np.uint32(work[_V + k]), np.uint32(work[_U + k])
            normals = grid.normals
            work[_DEPTH + k], work[_LABEL + k] = grid.depth[v, u], labels[v, u]
            work[_ALIKE + k] = (
                work[_NX + k] * normals[v, u, 0] + work[_NY + k] * normals[v, u, 1] + work[_NZ + k] * normals[v, u, 2]
            )
        else:
            work[_DEPTH + k] = 0


@lean_kernel
def _weigh(grid: Grid, m: Pose, gate: float, close: float, count: int, work: Array, tallies: Array) -> None:
    """Each point's residual and weight, which is negative where the camera sees through the model; and the tallies."""
    f = np.float32
    zero, one, tx, ty, tz = f(0), f(1), f(m[0, 3]), f(m[1, 3]), f(m[2, 3])
    distance = np.sqrt(tx * tx + ty * ty + tz * tz)
    total = near = agreed = through = covered = barely = under = on_plane = unread = mean_x = mean_y = mean_z = zero
    for k in range(count):
        x, y, z, sensed = work[_X + k] + tx, work[_Y + k] + ty, work[_Z + k] + tz, work[_DEPTH + k]
        nx, ny, nz, alike, plane = work[_NX + k], work[_NY + k], work[_NZ + k], work[_ALIKE + k], work[_LABEL + k] < 0
        along = x * nx + y * ny + z * nz
        ray = nx * (work[_U + k] - f(grid.cx)) / f(grid.fx) + ny * (work[_V + k] - f(grid.cy)) / f(grid.fy) + nz
        residual = along - sensed * ray
        facing = -along / distance if -along > f(0.1) * distance else zero
        read = facing if sensed > zero else zero
        matched = read if (abs(residual) < gate) & (abs(z - sensed) < f(2.5) * gate) else zero
        behind = read - matched if sensed > z else zero
        hidden = read - matched - behind
        own, hidden_by_object = (zero if plane else matched), (zero if plane else hidden)
        fits = own * max(zero, one - (residual / close) * (residual / close)) * max(zero, f(4) * alike - f(3))
        just = hidden_by_object if z - sensed < f(3) * gate else zero
        total, near, agreed, through, unread = (
            total + facing,
            near + own,
            agreed + fits,
            through + behind,
            unread + facing - read,
        )
        covered, barely = covered + hidden_by_object - just, barely + just
        under, on_plane = under + hidden - hidden_by_object, on_plane + matched - own
        mean_x, mean_y, mean_z = mean_x + fits * nx, mean_y + fits * ny, mean_z + fits * nz
        weight = (one - (residual / gate) * (residual / gate)) * min(one, max(zero, f(2.5) * alike - one))
        weight *= min(one, f(2) * matched) * (f(0.3) if plane else one)
        work[_RESIDUAL + k], work[_WEIGHT + k] = residual, -one if behind > zero else weight
    bend = f(4) * (agreed - np.sqrt(mean_x * mean_x + mean_y * mean_y + mean_z * mean_z))
    for tally, share in enumerate((near, agreed, through, covered, barely, under, on_plane, unread, bend)):
        tallies[tally] = share / (total + 1e-9)


@lean_kernel
def _pull_overhang(grid: Grid, labels: Array, m: Pose, gate: float, count: int, work: Array) -> None:
    """Where the camera sees through the model, pull the point sideways to any surface close by at its depth."""
    rows, columns = labels.shape
    radius = max(0.6 * gate * grid.fx / max(m[2, 3], gate), 1.0)
    straight, slanted = int(radius + 0.5), int(0.7 * radius + 0.5)
    for k in range(count):
        if work[_WEIGHT + k] >= 0:
            continue
        work[_WEIGHT + k], u, v, z = 0, int(work[_U + k]), int(work[_V + k]), work[_Z + k] + m[2, 3]
        if not (straight <= u < columns - straight and straight <= v < rows - straight):
            continue
        x, y, found = 0, 0, 0
        for i, j in ((straight, 0), (0, straight), (slanted, slanted), (slanted, -slanted)):
            for side in (1, -1):
                row, column = np.uint64(v + side * j), np.uint64(u + side * i)
                there = (labels[row, column] > 0) & (abs(grid.depth[row, column] - z) < 1.5 * gate)
                x, y, found = x - there * side * i, y - there * side * j, found + there
        length = np.sqrt(x * x + y * y)
        if length > 0.5 * radius:
            # The more of the ring that lies on the surface, the nearer its edge.
            work[_NX + k], work[_NY + k] = x / length, y / length
            work[_NZ + k] = -(x * (u - grid.cx) / grid.fx + y * (v - grid.cy) / grid.fy) / length
            work[_RESIDUAL + k], work[_WEIGHT + k] = max(0.2, 1.05 - 0.2 * found) * radius * z / grid.fx, 0.5


@lean_kernel
def _normal_equations(count: int, precision: float, work: Array, hessian: Array, gradient: Array) -> None:
    padded = (count + 31) // 32 * 32
    for k in range(padded):
        weight = work[_WEIGHT + k] if k < count else np.float32(0)
        x, y, z = work[_X + k], work[_Y + k], work[_Z + k]
        nx, ny, nz = weight * work[_NX + k], weight * work[_NY + k], weight * work[_NZ + k]
        work[_JACOBIAN + k], work[_JACOBIAN + _ROW + k], work[_JACOBIAN + 2 * _ROW + k] = nx, ny, nz
        work[_JACOBIAN + 3 * _ROW + k], work[_JACOBIAN + 4 * _ROW + k] = y * nz - z * ny, z * nx - x * nz
        work[_JACOBIAN + 5 * _ROW + k], work[_RESIDUAL + k] = x * ny - y * nx, weight * work[_RESIDUAL + k]
    for i in range(6):
        for j in range(i, 7):
            product, first, second = np.float32(0), work[_JACOBIAN + i * _ROW :], work[_JACOBIAN + j * _ROW :]
            for k in range(padded):
                product += first[k] * second[k]
            if j == 6:
                gradient[i] = precision * product
            else:
                hessian[i, j] = hessian[j, i] = precision * product


@lean_kernel
def _tally_outline(
    grid: Grid, labels: Array, outline: Array, m: Pose, gate: float, step: float, tallies: Array
) -> None:
    """Where the inside of the model's outline matches, does the sensed surface end there too?"""
    for k in range(len(outline)):
        inside, label, z = _reading(grid, labels, m, outline[k, 0], outline[k, 1], outline[k, 2])
        if label <= 0 or abs(inside - z) > 1.5 * gate:
            continue
        outside, label, _ = _reading(grid, labels, m, outline[k, 3], outline[k, 4], outline[k, 5])
        if label < 0 or outside > inside + 1.5 * step:
            tallies[OUTLINE_FREE] += 1 / len(outline)
        elif label == 0:
            tallies[OUTLINE_UNREAD] += 1 / len(outline)
        elif outside > inside - step:
            tallies[OUTLINE_RUNS_ON] += 1 / len(outline)


@lean_kernel
def _reading(grid: Grid, labels: Array, m: Pose, a: float, b: float, c: float) -> tuple[float, int, float]:
    """The depth and label sensed along the ray to a point of the model, and that point's own depth."""
    z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3]
    column = (m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3]) / z * grid.fx + grid.cx + 0.5
    row = (m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3]) / z * grid.fy + grid.cy + 0.5
    if 0 <= column < labels.shape[1] and 0 <= row < labels.shape[0]:
        return grid.depth[int(row), int(column)], labels[int(row), int(column)], z
    return 0.0, 0, z
