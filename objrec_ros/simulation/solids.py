"""Simple solids to build objects from. They may overlap, which leaves inner faces as real CAD exports have."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array
from objrec_ros.geometry.mesh import Mesh, merged
from objrec_ros.geometry.poses import make_pose, unit


def placed(mesh: Mesh, at: ArrayLike = (0, 0, 0), degrees: ArrayLike = (0, 0, 0)) -> Mesh:
    """Turned about the fixed x, y and z axes in that order, then shifted."""
    return mesh.moved(make_pose(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), at))


def arc(x: float, y: float, radius: float, start: float = 0, stop: float = 360, steps: int = 48) -> Array:
    """Points from `start` to `stop` degrees; a full circle does not repeat its first point."""
    angles = np.radians(np.linspace(start, stop, steps, endpoint=stop - start != 360))
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


def rectangle(width: float, depth: float, corner: float = 0.0) -> Array:
    x, y = width / 2 - corner, depth / 2 - corner
    corners = [(x, y), (-x, y), (-x, -y), (x, -y)]
    return np.vstack([arc(*at, corner, 90 * i, 90 * i + 90, 9 if corner else 1) for i, at in enumerate(corners)])


def skin(rings: Array) -> Mesh:
    """The surface through closed rings of equally many points."""
    index = np.arange(rings.shape[0] * rings.shape[1]).reshape(rings.shape[:2])
    beside = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], beside[:-1], beside[1:], index[1:]], axis=-1)
    mesh = Mesh(rings.reshape(-1, 3), quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.int32))
    return Mesh(mesh.vertices, mesh.triangles[mesh.areas > 1e-14])


def lathe(profile: ArrayLike, sides: int = 64) -> Mesh:
    """A line of (radius, z) turned about z."""
    radii, heights = np.asarray(profile, float).T
    around = radii[:, None, None] * arc(0, 0, 1, steps=sides)
    return skin(np.dstack([around, np.repeat(heights[:, None], sides, axis=1)]))


def cylinder(radius: float, height: float, bore: float = 0.0, sides: int = 64) -> Mesh:
    return lathe([(bore, 0), (radius, 0), (radius, height), (bore, height), (bore, 0)], sides)


def tube(path: Array, radius: float | Array, sides: int = 32) -> Mesh:
    """An open pipe along a path in the xy plane."""
    along = unit(np.gradient(path, axis=0, edge_order=2))
    across, up = arc(0, 0, 1, steps=sides).T
    radii = np.broadcast_to(radius, len(path))[:, None]
    x, y = path[:, :1] - along[:, 1:] * radii * across, path[:, 1:] + along[:, :1] * radii * across
    return skin(np.dstack([x, y, radii * up]))


def prism(outline: ArrayLike, height: float, holes: Sequence[Array] = ()) -> Mesh:
    """A counter-clockwise outline in the xy plane, raised from z = 0."""
    loops = [np.asarray(outline, float), *(hole[::-1] for hole in holes)]
    # With closely spaced points, Delaunay's triangles follow the loops.
    loops = [_subdivided(loop, np.ptp(loops[0], axis=0).max() / 30) for loop in loops]
    flat = np.vstack(loops)
    cap = Delaunay(flat).simplices
    cap = cap[sum(_encloses(loop, flat[cap].mean(axis=1)) for loop in loops) == 1]
    walls = [skin(np.stack([_raised(loop, 0), _raised(loop, height)])) for loop in loops]
    mesh = merged([Mesh(_raised(flat, 0), cap[:, ::-1]), Mesh(_raised(flat, height), cap), *walls])
    return Mesh(mesh.vertices, mesh.triangles[mesh.areas > 1e-14])


def box(width: float, depth: float, height: float) -> Mesh:
    """Centred in x and y, standing on z = 0."""
    outline = rectangle(width, depth)
    sides = skin(np.stack([_raised(outline, 0), _raised(outline, height)]))
    caps = np.array([[0, 2, 1], [0, 3, 2], [4, 5, 6], [4, 6, 7]], np.int32)
    return Mesh(sides.vertices, np.vstack([sides.triangles, caps]))


def blended(capsules: Array, softness: float, cells: int = 44) -> Mesh:
    """One smooth skin over capsules, each a row of start, end, first radius and last radius."""
    ends, margin = capsules[:, :6].reshape(-1, 3), capsules[:, 6:].max() + 3 * softness
    low, high = ends.min(axis=0) - margin, ends.max(axis=0) + margin
    cell = np.prod(high - low) ** (1 / 3) / cells
    axes = [np.arange(a - cell, b + 2 * cell, cell, dtype=np.float32) for a, b in zip(low, high, strict=True)]
    grid = np.meshgrid(*axes, indexing="ij", sparse=True)
    nearness = np.full([len(axis) for axis in axes], 1e-30, np.float32)
    for capsule in capsules.astype(np.float32):
        offsets, way = [axis - start for axis, start in zip(grid, capsule[:3], strict=True)], capsule[3:6] - capsule[:3]
        share = np.clip(sum(o * w for o, w in zip(offsets, way, strict=True)) / float(way @ way + 1e-12), 0, 1)
        distance = np.sqrt(sum((o - share * w) ** 2 for o, w in zip(offsets, way, strict=True)))
        nearness += np.exp((capsule[6] + share * (capsule[7] - capsule[6]) - distance) / softness)
    surface = zero_level(-np.log(nearness))
    return Mesh(surface.vertices * cell + low - cell, surface.triangles)


def zero_level(field: Array) -> Mesh:
    """Surface nets: a quad across each grid edge that changes sign, a vertex in each cell that such edges touch."""
    cells, crossings = [], []
    for axis in range(3):
        step, u, v = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        starts = np.argwhere(np.diff(field < 0, axis=axis))
        first, second = field[tuple(starts.T)], field[tuple((starts + step).T)]
        around = np.ravel_multi_index(tuple((starts[:, None] - [u + v, v, 0 * u, u]).T), field.shape).T
        cells.append(np.where(first[:, None] < 0, around, around[:, ::-1]))
        crossings.append(starts + (first / (first - second))[:, None] * step)
    corners = np.unique(np.concatenate(cells).ravel(), return_inverse=True)[1]
    sums = [np.bincount(corners, np.repeat(coordinate, 4)) for coordinate in np.vstack(crossings).T]
    triangles = corners.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return Mesh(np.column_stack(sums) / np.bincount(corners)[:, None], triangles.astype(np.int32))


def _raised(flat: Array, height: float) -> Array:
    return np.column_stack([flat, np.full(len(flat), height)])


def _subdivided(loop: Array, spacing: float) -> Array:
    sides = zip(loop, np.roll(loop, -1, axis=0), strict=True)
    counts = np.ceil(np.linalg.norm(loop - np.roll(loop, -1, axis=0), axis=1) / spacing - 1e-6).astype(int)
    return np.vstack([np.linspace(a, b, count, endpoint=False) for (a, b), count in zip(sides, counts, strict=True)])


def _encloses(loop: Array, points: Array) -> Array:
    (x0, y0), (x1, y1), (x, y) = loop.T, np.roll(loop, -1, axis=0).T, points.T[..., None]
    crossed = ((y0 > y) != (y1 > y)) & (((x - x0) * (y1 - y0) < (y - y0) * (x1 - x0)) == (y1 > y0))
    return crossed.sum(axis=1) % 2
