"""The part that every meshed object has: its size, and a light copy of its mesh for display and planning."""

from collections.abc import Callable

import numpy as np

from objrec_ros.arrays import Arrays
from objrec_ros.geometry.coarsen import coarsened
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings

_TRIANGLES = 1500
_MOST_ERROR = 1e-6  # area times distance squared, in diameters: a tangled mesh keeps more triangles, and its shape


def recipe(settings: Settings) -> str:
    return "2"


def learn(known: KnownObject, settings: Settings, progress: Callable[[float], None]) -> Arrays:
    import open3d

    model = known.model
    coarse = coarsened(model)
    light = open3d.geometry.TriangleMesh(
        open3d.utility.Vector3dVector(coarse.vertices / model.diameter), open3d.utility.Vector3iVector(coarse.triangles)
    ).remove_duplicated_vertices()
    light = light.simplify_quadric_decimation(_TRIANGLES, _MOST_ERROR).remove_unreferenced_vertices()
    return {
        "vertices": (np.asarray(light.vertices) * model.diameter).astype(np.float32),
        "triangles": np.asarray(light.triangles, np.int32),
        "extremes": model.extremes,
        "extent": model.extent,
        "diameter": np.array(model.diameter),
    }
