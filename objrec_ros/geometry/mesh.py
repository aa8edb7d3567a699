"""Triangle meshes as plain arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist

from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.poses import sphere_directions, transform, unit


@dataclass(frozen=True, eq=False)
class Mesh:
    """Winding is not to be trusted, and there may be inner faces: see `raycast.outer_surface`."""

    vertices: Array  # (n, 3) float64
    triangles: Array  # (m, 3) int32
    # A scan has one side only, and its winding says which: counter-clockwise as the scanner saw it.
    one_sided: bool = False

    @cached_property
    def centre(self) -> Array:
        """The centre of the bounding box."""
        return (self.vertices.min(axis=0) + self.vertices.max(axis=0)) / 2

    @cached_property
    def extent(self) -> Array:
        return np.ptp(self.vertices, axis=0)

    @cached_property
    def extremes(self) -> Array:
        """The outermost vertices in many directions: a cheap stand-in for the convex hull."""
        return self.vertices[np.unique([np.argmax(self.vertices @ way) for way in sphere_directions(200)])]

    @cached_property
    def diameter(self) -> float:
        return float(pdist(self.extremes).max())

    @cached_property
    def _area_vectors(self) -> Array:
        a, b, c = self.vertices[self.triangles.T]
        return np.cross(b - a, c - a) / 2

    @cached_property
    def areas(self) -> Array:
        return np.linalg.norm(self._area_vectors, axis=1)

    @cached_property
    def face_normals(self) -> Array:
        return unit(self._area_vectors)

    def moved(self, new_from_old: Pose) -> "Mesh":
        return Mesh(transform(new_from_old, self.vertices), self.triangles, self.one_sided)

    def scaled(self, factor: float) -> "Mesh":
        return Mesh(self.vertices * factor, self.triangles, self.one_sided)


def merged(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    triangles = np.vstack([mesh.triangles + start for mesh, start in zip(meshes, starts, strict=True)])
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), triangles.astype(np.int32))
