"""Depth images of meshes, without the slow import that ray casting needs."""

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import transform, unit

_NEAREST = 1e-3  # metres; triangles that come nearer are left out


def render(mesh: Mesh, camera_from_mesh: Pose, camera: Camera) -> tuple[Array, Array]:
    """Depth, 0 where the mesh is not, and the triangle at each pixel, -1 there."""
    points = transform(camera_from_mesh, mesh.vertices.astype(float))
    with np.errstate(all="ignore"):
        corners = np.column_stack([camera.project(points), 1 / points[:, 2]])
    kept = np.flatnonzero((points[:, 2] > _NEAREST)[mesh.triangles].all(axis=1))
    nearness = np.zeros((camera.height, camera.width), np.float32)
    triangles = np.full(nearness.shape, -1, np.int32)
    _fill(np.ascontiguousarray(corners[mesh.triangles[kept]]), kept, nearness, triangles)
    return np.divide(1, nearness, out=nearness, where=triangles >= 0), triangles


def facing(mesh: Mesh, camera_from_mesh: Pose) -> Array:
    """How squarely each triangle faces the camera, from 0 to 1: its brightness under a lamp there."""
    moved = mesh.moved(camera_from_mesh)
    return np.abs(np.sum(moved.face_normals * unit(moved.vertices[moved.triangles[:, 0]]), axis=1))


@kernel
def _fill(corners: Array, numbers: Array, nearness: Array, triangles: Array) -> None:
    height, width = nearness.shape
    for index in range(len(corners)):
        ax, ay, a = corners[index, 0, 0], corners[index, 0, 1], corners[index, 0, 2]
        bx, by, b = corners[index, 1, 0], corners[index, 1, 1], corners[index, 1, 2]
        cx, cy, c = corners[index, 2, 0], corners[index, 2, 1], corners[index, 2, 2]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if abs(area) < 1e-12:
            continue
        for y in range(max(int(np.ceil(min(ay, by, cy))), 0), min(int(max(ay, by, cy)) + 1, height)):
            for x in range(max(int(np.ceil(min(ax, bx, cx))), 0), min(int(max(ax, bx, cx)) + 1, width)):
                of_b = ((x - ax) * (cy - ay) - (y - ay) * (cx - ax)) / area
                of_c = ((bx - ax) * (y - ay) - (by - ay) * (x - ax)) / area
                near = a + of_b * (b - a) + of_c * (c - a)
                if min(of_b, of_c, 1 - of_b - of_c) > -1e-9 and near > nearness[y, x]:
                    nearness[y, x], triangles[y, x] = near, numbers[index]
