"""Meshes and point clouds from files, in metres."""

import io
import re
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.errors import InputError, concerning
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.mesh_checks import as_open3d_takes_it, check_triangles, checked_header, stated, stated_words

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
MESH_SUFFIXES = (".ply", ".stl", ".obj", ".glb", ".gltf", ".off")
CLOUD_SUFFIXES = (".pcd", ".ply")

_USUAL, _POSSIBLE = (0.005, 0.9), (0.001, 5.0)  # metres across
_TYPICAL = 0.15


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Array  # (n, 3), or (height, width, 3) when organised; NaN for no reading
    normals: Array | None = None
    viewpoint: Array | None = None


def metres_per_unit(units: str | float) -> float:
    try:
        factor = UNITS[units] if isinstance(units, str) and units in UNITS else float(units)
    except ValueError:
        factor = 0.0
    if not 0 < factor < np.inf:
        raise InputError(f"unknown units {units!r}: use {', '.join(UNITS)}, or the metres that a unit measures")
    return factor


def read_mesh(path: Path | str, units: str | float | None = None, viewpoint: Array | None = None) -> Mesh:
    """A mesh, or the surface of a scanned cloud. `viewpoint` is the scanner's place, in the file's units.

    Without `units` they are metres, provided that makes it something that an arm might pick.
    """
    path, factor = Path(path), metres_per_unit(units or "m")
    sizes = _POSSIBLE if units else _USUAL
    with concerning(path):
        header = checked_header(path, (*MESH_SUFFIXES, ".pcd"))
        suffix = path.suffix.lower()
        if suffix == ".pcd" or (suffix == ".ply" and not stated(header, rb"element face")):
            from objrec_ros.geometry.scans import scan_mesh

            cloud = _cloud(path, header, factor, viewpoint)
            _check_size(cloud.points[np.isfinite(cloud.points).all(axis=-1)], factor, *sizes)
            return scan_mesh(cloud)
        loaded = _with_open3d(_triangles, path, header)
        check_triangles(len(loaded.triangles))  # a header counts a face of many corners as one
        mesh = cleaned(np.asarray(loaded.vertices) * factor, np.asarray(loaded.triangles))
        _check_size(mesh.vertices, factor, *sizes)
        return mesh


def read_cloud(path: Path | str, units: str | float = "m", viewpoint: Array | None = None) -> Cloud:
    path = Path(path)
    with concerning(path):
        return _cloud(path, checked_header(path, CLOUD_SUFFIXES), metres_per_unit(units), viewpoint)


def _with_open3d(read: Callable[[Any, Path], Any], path: Path, header: bytes) -> Any:
    """Open3D tells of a failure only by printing, and returns whatever it had read by then."""
    import open3d

    failure = "cannot be read: it is cut short, damaged, or not what its extension says"
    if b"KHR_draco_mesh_compression" in header:
        failure = "is compressed with Draco, which this Open3D cannot read: export it without compression"
    with as_open3d_takes_it(path, header) as file, redirect_stdout(io.StringIO()) as printed:
        try:
            loaded = read(open3d, file)
        except (RuntimeError, IndexError, ValueError, MemoryError) as error:
            raise InputError(failure) from error
    if "decomposed" in printed.getvalue():
        raise InputError("has a twisted or collapsed face of more than three corners: export it as triangles")
    if re.search("failed|unable", printed.getvalue(), re.IGNORECASE) or loaded.is_empty():
        raise InputError(failure)
    return loaded


def _triangles(open3d: Any, path: Path) -> Any:
    if path.suffix.lower() in (".ply", ".stl", ".off"):
        return open3d.io.read_triangle_mesh(str(path))
    # That reader would drop every part of an OBJ that has a face of more than three corners.
    return open3d.t.io.read_triangle_mesh(str(path)).to_legacy()


def _points(open3d: Any, path: Path, header: bytes) -> Any:
    names, sizes = (stated_words(header, key) for key in (b"FIELDS", b"SIZE"))
    if (b"x", b"8") in zip(names, sizes, strict=False):  # the other reader gives zeros for a PCD file's doubles
        if len(set(names)) < len(names):  # and this one overruns its memory
            raise InputError("has doubles among padding fields: save it as text, or with floats")
        return open3d.t.io.read_point_cloud(str(path), format="pcd").to_legacy()
    return open3d.io.read_point_cloud(str(path), format=path.suffix[1:].lower())


def _cloud(path: Path, header: bytes, factor: float, viewpoint: Array | None) -> Cloud:
    if viewpoint is not None and not np.isfinite(viewpoint).all():
        raise InputError("the viewpoint must be three finite numbers")
    loaded = _with_open3d(partial(_points, header=header), path, header)
    points, normals = np.asarray(loaded.points) * factor, np.array(loaded.normals) if loaded.has_normals() else None
    height, width = stated(header, rb"HEIGHT"), stated(header, rb"WIDTH")
    if height > 1 and height * width == len(points):
        points = points.reshape(height, width, 3)
    # PCL writes a viewpoint of zero whether or not it knows one.
    if viewpoint is None and (line := re.search(rb"(?m)^VIEWPOINT((?: +-?[\d.]+(?:e[-+]?\d+)?){3})", header)):
        place = np.array(line[1].split(), float)
        viewpoint = place if place.any() else None
    return Cloud(points, normals, None if viewpoint is None else np.asarray(viewpoint, float) * factor)


def cleaned(vertices: Array, triangles: Array, one_sided: bool = False) -> Mesh:
    """Without stray vertices, which would widen its box, and with those at one place made one."""
    if len(triangles) and not 0 <= triangles.min() <= triangles.max() < len(vertices):
        raise InputError("is damaged: a triangle names a vertex that is not there")
    triangles = triangles[np.isfinite(vertices).all(axis=1)[triangles].all(axis=1)]
    used = np.flatnonzero(np.bincount(triangles.ravel(), minlength=len(vertices)))
    used = used[np.lexsort(vertices[used].T)]
    first = np.ones(len(used), bool)
    first[1:] = np.diff(vertices[used], axis=0).any(axis=1)
    numbers = np.zeros(len(vertices), np.int32)
    numbers[used] = np.cumsum(first) - 1
    triangles = numbers[triangles]
    mesh = Mesh(vertices[used[first]], triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)], one_sided)
    if not len(mesh.triangles) or not mesh.areas.any():
        raise InputError("has no surface: export it with faces")
    return mesh


def _check_size(points: Array, factor: float, smallest: float, largest: float) -> None:
    if not len(points):
        raise InputError("has no valid point")
    across = float(np.ptp(points, axis=0).max())
    if smallest <= across <= largest:
        return
    sizes = {name: across / factor * each for name, each in UNITS.items()}
    likely = sorted(
        (name for name, size in sizes.items() if _POSSIBLE[0] <= size <= _POSSIBLE[1]),
        key=lambda name: abs(np.log(sizes[name] / _TYPICAL)) - (name == "mm"),  # CAD is mostly in millimetres
    )
    cure = ", or ".join(f"--units {name} for {sizes[name] * 1000:.0f} mm" for name in likely)
    raise InputError(
        f"is {across:.3g} m across, so its unit is likely another: "
        f"pass {cure or '--units with the metres that a unit measures, such as 1000 if it was scaled down twice'}"
    )
