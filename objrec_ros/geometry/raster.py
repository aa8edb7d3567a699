"""A z-buffer for triangle meshes, callable from other kernels."""

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel


@kernel
def project_vertices(vertices: Array, pose: Pose, fx: float, fy: float, cx: float, cy: float) -> Array:
    """Three rows: each vertex's column, row and inverse depth, which is zero behind the camera."""
    projected = np.zeros((3, len(vertices)), np.float32)
    for k in range(len(vertices)):
        a, b, c = vertices[k, 0], vertices[k, 1], vertices[k, 2]
        z = pose[2, 0] * a + pose[2, 1] * b + pose[2, 2] * c + pose[2, 3]
        if z > 1e-3:
            projected[0, k] = fx * (pose[0, 0] * a + pose[0, 1] * b + pose[0, 2] * c + pose[0, 3]) / z + cx
            projected[1, k] = fy * (pose[1, 0] * a + pose[1, 1] * b + pose[1, 2] * c + pose[1, 3]) / z + cy
            projected[2, k] = 1 / z
    return projected


@kernel
def rasterise(projected: Array, triangles: Array, rows: int, columns: int) -> Array:
    """The nearest depth at each pixel, or 0."""
    depth = np.zeros((rows, columns), np.float32)
    for index in range(len(triangles)):
        i, j, k = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        ax, ay, a = projected[0, i], projected[1, i], projected[2, i]
        bx, by, b = projected[0, j], projected[1, j], projected[2, j]
        cx, cy, c = projected[0, k], projected[1, k], projected[2, k]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if abs(area) < 1e-9 or min(a, b, c) <= 0:
            continue
        for y in range(max(int(np.ceil(min(ay, by, cy))), 0), min(int(max(ay, by, cy)) + 1, rows)):
            for x in range(max(int(np.ceil(min(ax, bx, cx))), 0), min(int(max(ax, bx, cx)) + 1, columns)):
                of_b = ((x - ax) * (cy - ay) - (y - ay) * (cx - ax)) / area
                of_c = ((bx - ax) * (y - ay) - (by - ay) * (x - ax)) / area
                if min(of_b, of_c, 1 - of_b - of_c) > -1e-5:
                    z = 1 / (a + of_b * (b - a) + of_c * (c - a))
                    if depth[y, x] == 0 or z < depth[y, x]:
                        depth[y, x] = z
    return depth
