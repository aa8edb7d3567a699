"""The part that every meshed object has: its size, and a light copy of its mesh for display and planning."""

from collections.abc import Callable

import numpy as np

from objrec_ros.arrays import Arrays
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings

_TRIANGLES = 1500
_QUICK_TO_DECIMATE = 40_000


def recipe(settings: Settings) -> str:
    return "1"


def learn(known: KnownObject, settings: Settings, progress: Callable[[float], None]) -> Arrays:
    import open3d

    model = known.model
    light = open3d.geometry.TriangleMesh(
        open3d.utility.Vector3dVector(model.vertices), open3d.utility.Vector3iVector(model.triangles)
    ).remove_duplicated_vertices()
    if len(model.triangles) > _QUICK_TO_DECIMATE:
        light = light.simplify_vertex_clustering(model.diameter / 100)
    light = light.simplify_quadric_decimation(_TRIANGLES).remove_unreferenced_vertices()
    return {
        "vertices": np.asarray(light.vertices, np.float32),
        "triangles": np.asarray(light.triangles, np.int32),
        "extremes": model.extremes,
        "extent": model.extent,
        "diameter": np.array(model.diameter),
    }
