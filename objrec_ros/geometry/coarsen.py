"""Huge meshes made light enough for ray casting."""

import numpy as np

from objrec_ros.geometry.mesh import Mesh

_LIGHT = 150_000  # triangles
_CELLS = 120  # along the box's diagonal


def coarsened(mesh: Mesh) -> Mesh:
    """The mesh itself if it is light, or else with the vertices in each small cell joined at their mean."""
    if len(mesh.triangles) <= _LIGHT:
        return mesh
    cells = ((mesh.vertices - mesh.centre + mesh.extent / 2) * (_CELLS / np.linalg.norm(mesh.extent))).astype(np.int32)
    keys = cells @ np.array([1, _CELLS + 1, (_CELLS + 1) ** 2], np.int32)
    counts = np.bincount(keys)
    joined = (np.cumsum(counts > 0, dtype=np.int32) - 1)[keys]
    sums = np.column_stack([np.bincount(joined, coordinate) for coordinate in mesh.vertices.T])
    triangles = joined[mesh.triangles]
    a, b, c = triangles.T
    return Mesh(sums / counts[counts > 0, None], triangles[(a != b) & (b != c) & (c != a)], mesh.one_sided)
