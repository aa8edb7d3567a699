"""Depth's residuals for the optimiser: projective point-to-plane distances, and a pull where the model overhangs."""

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel
from objrec_ros.geometry.poses import unit
from objrec_ros.surface.grid import Grid, cell_point

FIT_POINTS = 2000
VISIBLE_POINTS = 640
OUTLINE_POINTS = 16
# Tallies by which poses are ranked: shares of the visible surface and of the outline, then what to expect of them.
NEAR, AGREED, SEEN_THROUGH, COVERED, BARELY_COVERED, UNDER_PLANE, ON_PLANE, UNREAD, BEND = range(9)
OUTLINE_FREE, OUTLINE_UNREAD, OUTLINE_RUNS_ON, COARSENESS, TOLERANCE = range(9, 14)
TALLIES = 14
_FACE_SIDE = 5  # directions of view are the squares on a cube's faces
_RING = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (0.7, 0.7), (-0.7, -0.7), (0.7, -0.7), (-0.7, 0.7)])


class FitModels(NamedTuple):
    points: Array  # (objects, FIT_POINTS, COLUMNS)
    visible: Array  # (objects, directions, VISIBLE_POINTS)
    outlines: Array  # (objects, directions, OUTLINE_POINTS, 6) a point just inside the outline, and one outside
    diameters: Array


def view_directions() -> Array:
    steps = (np.arange(_FACE_SIDE) + 0.5) * 2 / _FACE_SIDE - 1
    faces = [(sign, a, b) for sign in (1, -1) for a in steps for b in steps]
    return unit(np.vstack([np.roll(faces, axis, axis=1) for axis in range(3)]))


@kernel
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


@kernel
def tolerance(grid: Grid, z: float, diameter: float) -> float:
    """How far a right pose's surface may lie from the readings: the sensor's noise, and the mesh's own error."""
    return np.sqrt((3 * grid.noise * z * z) ** 2 + (0.018 * diameter) ** 2 + (0.6 * z / grid.fx) ** 2)


@kernel
def linearise_depth(
    grid: Grid,
    labels: Array,
    models: FitModels,
    objects: Array,
    camera_from_model: Pose,
    coarseness: float,
    budget: int,
    hessians: Array,
    gradients: Array,
    tallies: Array,
) -> None:
    """Fill the last three arrays, along the camera's axes, from `budget` visible points a pose; `tallies` is zeroed."""
    rows, columns = grid.depth.shape
    system = np.empty((7, budget), np.float32)
    for h in range(len(objects)):
        m, points, diameter = camera_from_model[h], models.points[objects[h]], models.diameters[objects[h]]
        tx, ty, tz = m[0, 3], m[1, 3], m[2, 3]
        fine = tolerance(grid, tz, diameter)
        gate, distance = 1.5 * fine + 0.07 * coarseness * diameter, np.sqrt(tx * tx + ty * ty + tz * tz)
        close = 1.2 * fine + 0.025 * coarseness * diameter
        used, total, view = 0, 1e-9, _view_index(m)
        mean_x, mean_y, mean_z = 0.0, 0.0, 0.0
        for p in models.visible[objects[h], view, :budget]:
            if p < 0:
                break
            a, b, c = points[p, 3], points[p, 4], points[p, 5]
            nx, ny = m[0, 0] * a + m[0, 1] * b + m[0, 2] * c, m[1, 0] * a + m[1, 1] * b + m[1, 2] * c
            nz = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c
            a, b, c = points[p, 0], points[p, 1], points[p, 2]
            ox, oy = m[0, 0] * a + m[0, 1] * b + m[0, 2] * c, m[1, 0] * a + m[1, 1] * b + m[1, 2] * c
            oz = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c
            x, y, z = ox + tx, oy + ty, oz + tz
            facing = -(x * nx + y * ny + z * nz) / distance
            if facing < 0.1 or z < 0.01 * diameter:
                continue
            total += facing
            column, row = x / z * grid.fx + grid.cx + 0.5, y / z * grid.fy + grid.cy + 0.5
            if not (0 <= column < columns and 0 <= row < rows):
                continue
            u, v = int(column), int(row)
            qx, qy, qz = cell_point(grid, v, u)
            if qz == 0:
                tallies[h, UNREAD] += facing
                continue
            residual = nx * (x - qx) + ny * (y - qy) + nz * (z - qz)
            alike = nx * grid.normals[v, u, 0] + ny * grid.normals[v, u, 1] + nz * grid.normals[v, u, 2]
            if abs(residual) < gate and abs(z - qz) < 2.5 * gate:
                weight = (1 - (residual / gate) ** 2) * min(1.0, max(0.0, 2.5 * alike - 1)) * min(1.0, 2 * facing)
                if labels[v, u] < 0:
                    tallies[h, ON_PLANE] += facing
                    weight *= 0.3
                else:
                    agreed = facing * max(0.0, 1 - (residual / close) ** 2) * max(0.0, 4 * alike - 3)
                    tallies[h, NEAR] += facing
                    tallies[h, AGREED] += agreed
                    mean_x, mean_y, mean_z = mean_x + agreed * nx, mean_y + agreed * ny, mean_z + agreed * nz
            elif qz > z:
                # The camera sees through the model here: pull the point sideways, to the nearest surface at its depth.
                tallies[h, SEEN_THROUGH] += facing
                nx, ny, residual = _way_to_surface(grid, labels, column, row, z, gate)
                nz, weight = -(nx * x + ny * y) / z, 0.5 if residual > 0 else 0.0
            else:
                tallies[h, UNDER_PLANE if labels[v, u] < 0 else BARELY_COVERED if z - qz < 3 * gate else COVERED] += (
                    facing
                )
                continue
            weight *= 2.5 / fine
            for k, term in enumerate((nx, ny, nz, oy * nz - oz * ny, oz * nx - ox * nz, ox * ny - oy * nx, residual)):
                system[k, used] = weight * term
            used += 1
        tallies[h, BEND] = 4 * (tallies[h, AGREED] - np.sqrt(mean_x * mean_x + mean_y * mean_y + mean_z * mean_z))
        for tally in range(BEND + 1):
            tallies[h, tally] /= total
        tallies[h, COARSENESS], tallies[h, TOLERANCE] = coarseness, min(1.0, 10 * fine / diameter)
        _tally_outline(grid, labels, models.outlines[objects[h], view], m, gate, 0.1 * diameter + fine, tallies[h])
        for i in range(6):
            for j in range(i, 7):
                product = np.float32(0)
                for k in range(used):
                    product += system[i, k] * system[j, k]
                if j == 6:
                    gradients[h, i] = product
                else:
                    hessians[h, i, j] = hessians[h, j, i] = product


@kernel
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


@kernel
def _reading(grid: Grid, labels: Array, m: Pose, a: float, b: float, c: float) -> tuple[float, int, float]:
    """The depth and label sensed along the ray to a point of the model, and that point's own depth."""
    z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3]
    column = (m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3]) / z * grid.fx + grid.cx + 0.5
    row = (m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3]) / z * grid.fy + grid.cy + 0.5
    if 0 <= column < labels.shape[1] and 0 <= row < labels.shape[0]:
        return np.float64(grid.depth[int(row), int(column)]), np.int64(labels[int(row), int(column)]), z
    return 0.0, 0, z


@kernel
def _way_to_surface(
    grid: Grid, labels: Array, column: float, row: float, z: float, gate: float
) -> tuple[float, float, float]:
    """The direction from the surface out to this place in the image, and the distance; zero if there is none near."""
    rows, columns = grid.depth.shape
    for share in (0.5, 1.0):
        radius, x, y = max(share * gate * grid.fx / z, 2 * share), 0.0, 0.0
        for k in range(len(_RING)):
            u, v = int(column + radius * _RING[k, 0]), int(row + radius * _RING[k, 1])
            if 0 <= u < columns and 0 <= v < rows and labels[v, u] > 0 and abs(grid.depth[v, u] - z) < 1.5 * gate:
                x, y = x - _RING[k, 0], y - _RING[k, 1]
        length = np.sqrt(x * x + y * y)
        if length > 0.5:
            return x / length, y / length, (0.4 + 0.2 * share) * radius * z / grid.fx
    return 0.0, 0.0, 0.0
