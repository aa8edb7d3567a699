"""A small z-buffer, for the hundreds of poses a frame that are too few pixels each to be worth a ray caster."""

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel


@kernel
def project_vertices(vertices: Array, camera_from_model: Pose, fx: float, fy: float, cx: float, cy: float) -> Array:
    """Rows of columns, rows and inverse depths; the last is not positive behind the camera."""
    m, projected = camera_from_model, np.empty((3, len(vertices)), np.float32)
    for k in range(len(vertices)):
        a, b, c = vertices[k, 0], vertices[k, 1], vertices[k, 2]
        z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3]
        w = 1 / z if z > 1e-4 else 0.0
        projected[0, k] = (m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3]) * w * fx + cx
        projected[1, k] = (m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3]) * w * fy + cy
        projected[2, k] = w
    return projected


@kernel
def rasterise(projected: Array, triangles: Array, rows: int, columns: int) -> Array:
    """The depth of the nearest triangle at each pixel's centre, whatever its winding; 0 where there is none."""
    image = np.zeros((rows, columns), np.float32)
    us, vs, ws = projected[0], projected[1], projected[2]
    for t in range(len(triangles)):
        a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
        u0, u1, u2, v0, v1, v2 = us[a], us[b], us[c], vs[a], vs[b], vs[c]
        left, right = max(0, int(np.ceil(min(u0, u1, u2)))), min(columns - 1, int(np.floor(max(u0, u1, u2))))
        top, bottom = max(0, int(np.ceil(min(v0, v1, v2)))), min(rows - 1, int(np.floor(max(v0, v1, v2))))
        area = (u1 - u0) * (v2 - v0) - (u2 - u0) * (v1 - v0)
        if left > right or top > bottom or area == 0 or min(ws[a], ws[b], ws[c]) <= 0:
            continue
        w0, rise1, rise2, edge = ws[a], ws[b] - ws[a], ws[c] - ws[a], np.float32(-1e-4)
        first_u, first_v, second_u, second_v = (v2 - v0) / area, (u0 - u2) / area, (v0 - v1) / area, (u1 - u0) / area
        for v in range(np.uint64(top), np.uint64(bottom + 1)):
            for u in range(np.uint64(left), np.uint64(right + 1)):
                du, dv = np.float32(u) - u0, np.float32(v) - v0
                first, second = first_u * du + first_v * dv, second_u * du + second_v * dv
                inside = (first >= edge) & (second >= edge) & (first + second + edge <= np.float32(1))
                w = w0 + first * rise1 + second * rise2 if inside else np.float32(0)
                image[v, u] = w if w > image[v, u] else image[v, u]
    for v in range(rows):
        for u in range(columns):
            image[v, u] = np.float32(1) / image[v, u] if image[v, u] > 0 else np.float32(0)
    return image
