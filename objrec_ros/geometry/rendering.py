"""Depth images of meshes and their shading, without the slow import that ray casting needs."""

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.zbuffer import project_vertices, rasterise


def render_depth(mesh: Mesh, camera_from_mesh: Pose, camera: Camera) -> Array:
    """0 where the mesh is not."""
    vertices, pose = np.ascontiguousarray(mesh.vertices, np.float32), np.ascontiguousarray(camera_from_mesh, float)
    projected = project_vertices(vertices, pose, *camera.intrinsics)
    return rasterise(projected, np.ascontiguousarray(mesh.triangles, np.int32), camera.height, camera.width)


def shading(depth: Array, camera: Camera) -> Array:
    """The brightness, from 0 to 1, of a matte surface under a lamp above and to the left of the camera."""
    if min(depth.shape) < 2:
        return np.zeros_like(depth)
    down, across = np.gradient(depth)
    across, down = across * camera.fx, down * camera.fy
    light = (0.8 * depth - 0.35 * across - 0.5 * down) / (np.sqrt(depth**2 + across**2 + down**2) + 1e-12)
    return np.where(depth > 0, 0.2 + 0.8 * np.clip(light, 0, 1), 0)
