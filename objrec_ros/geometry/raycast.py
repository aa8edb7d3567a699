"""Ray casting against meshes. Open3D is slow to import, so this serves learning and simulation only."""

from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import look_at, sphere_directions


@dataclass(frozen=True)
class Hits:
    distances: Array  # in lengths of each ray's direction; infinite for a miss
    normals: Array  # turned against the ray
    meshes: Array  # which of the caster's meshes; -1 for a miss
    triangles: Array


class RayCaster:
    def __init__(self, *meshes: Mesh) -> None:
        import open3d

        self._tensor = open3d.core.Tensor
        self._scene = open3d.t.geometry.RaycastingScene()
        for mesh in meshes:
            self._scene.add_triangles(
                self._tensor(mesh.vertices.astype(np.float32)), self._tensor(mesh.triangles.astype(np.uint32))
            )

    def _rays(self, origins: Array, directions: Array) -> Array:
        return np.concatenate(np.broadcast_arrays(origins, directions), axis=-1, dtype=np.float32)

    def cast(self, origins: Array, directions: Array) -> Hits:
        found = self._scene.cast_rays(self._tensor(self._rays(origins, directions)))
        normals = found["primitive_normals"].numpy()
        away = np.einsum("...i,...i", normals, directions) > 0
        meshes, triangles = (found[name].numpy().astype(np.int32) for name in ("geometry_ids", "primitive_ids"))
        return Hits(found["t_hit"].numpy(), np.where(away[..., None], -normals, normals), meshes, triangles)

    def blocked(self, origins: Array, directions: Array) -> Array:
        return self._scene.test_occlusions(self._tensor(self._rays(origins, directions))).numpy()

    def look(self, camera: Camera, world_from_camera: Pose) -> Hits:
        """One hit a pixel, whose distance is its depth. Normals are in the meshes' frame."""
        return self.cast(world_from_camera[:3, 3], camera.pixel_rays() @ world_from_camera[:3, :3].T)


def outer_surface(mesh: Mesh, pitch: float, views: int = 60) -> tuple[Array, Array]:
    """Points and outward normals of what can be seen from outside, whatever the winding and inner faces.

    Each view casts parallel rays `pitch` apart, so a point's density grows with the views that see it.
    """
    caster, radius = RayCaster(mesh), np.linalg.norm(mesh.extent) / 2
    steps = np.arange(-radius, radius + pitch, pitch)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    points, normals = [], []
    for direction in sphere_directions(views):
        mesh_from_view = look_at(mesh.centre + 1.5 * radius * direction, mesh.centre)
        origins = grid @ mesh_from_view[:3, :2].T + mesh_from_view[:3, 3]
        hits = caster.cast(origins, -direction)
        seen = np.flatnonzero(hits.meshes >= 0)
        if mesh.one_sided:
            seen = seen[mesh.face_normals[hits.triangles[seen]] @ direction > 0]
        points.append(origins[seen] - hits.distances[seen, None] * direction)
        normals.append(hits.normals[seen])
    return np.vstack(points), np.vstack(normals)
