"""Lines and circles fitted to 3-D boundaries, each over as many points as fit.

Points are in the frame of the camera that saw them. They are far surer across its rays than along them, so the fits
judge shape in the image and take only position and slope from depth.
"""

from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.types import PointKind, Segments
from objrec_ros.compiled import kernel
from objrec_ros.geometry.poses import unit

# Lengths are in pixels.
_SHORTEST_LINE = 8
_LINE_ERROR = 0.28  # root mean square
_LONGEST_GAP = 30.0  # that a line bridges
_SHORTEST_ARC = 16
_ARC_ERROR = 0.3
_ARC_SAMPLES = 16
_LEAST_SWEEP = 1.3  # radians


@dataclass(frozen=True, eq=False)
class Curves:
    """Ordered points, cut into runs that are smooth in the image and unbroken in depth."""

    points: Array  # (n, 3)
    starts: Array  # (runs + 1,)
    focal: float
    depth_noise: float  # of a point, in widths of a pixel at its depth

    @classmethod
    def from_segments(cls, points: Array, segments: Segments, focal: float, depth_noise: float) -> "Curves":
        goes_on = (segments.following == np.arange(1, len(segments) + 1)) & (segments.ends[:, 1] != PointKind.CORNER)
        steps = np.abs(np.diff(np.log(points[:, 2]))) * focal > 5 + 4 * depth_noise
        cuts = [[0], segments.starts[1:][~goes_on], np.flatnonzero(steps) + 1]
        return cls(points, np.unique(np.concatenate(cuts)).astype(np.int64), focal, depth_noise)


@dataclass(frozen=True, eq=False)
class Circles:
    centres: Array  # (n, 3)
    normals: Array  # (n, 3) towards the camera
    middles: Array  # (n, 3) unit vectors from the centre to the middle of the arc
    radii: Array
    sweeps: Array  # radians


def fit_lines(curves: Curves) -> Array:
    """The two ends (n, 2, 3) of each line, longest first. Pieces of one line are joined across gaps."""
    if not len(curves.points):
        return np.empty((0, 2, 3))
    # A line in space is also straight in column, row and inverse depth.
    depth = np.median(curves.points[:, 2])
    x, y, z = curves.points.T
    flat = curves.focal * np.column_stack([x / z, y / z, depth / z])
    spans = _straight_spans(flat, curves.starts)
    spans = spans[np.argsort(spans[:, 0] - spans[:, 1], kind="stable")]
    ends = _join_lines(flat, spans, 3 + 3 * curves.depth_noise)
    ends = ends[np.argsort(-np.linalg.norm(ends[:, 1, :2] - ends[:, 0, :2], axis=1), kind="stable")]
    ends = ends[(ends[..., 2] > 0).all(axis=1)]
    z = depth * curves.focal / ends[..., 2:]
    return np.concatenate([ends[..., :2] / curves.focal * z, z], axis=-1)


@kernel
def _add_moments(moments: Array, flat: Array, i: int, sign: float) -> None:
    u, v, w = flat[i, 0], flat[i, 1], flat[i, 2]
    for slot, term in enumerate((1.0, u, v, w, u * u, u * v, v * v, u * w, v * w)):
        moments[slot] += sign * term


@kernel
def _scatter(moments: Array) -> tuple[float, float, float]:
    u, v = moments[1] / moments[0], moments[2] / moments[0]
    return moments[4] / moments[0] - u * u, moments[5] / moments[0] - u * v, moments[6] / moments[0] - v * v


@kernel
def _crookedness(moments: Array) -> float:
    """The mean square distance from the best line in the image."""
    uu, uv, vv = _scatter(moments)
    return (uu + vv - np.sqrt((uu - vv) ** 2 + 4 * uv * uv)) / 2


@kernel
def _straight_spans(flat: Array, starts: Array) -> Array:
    """The longest straight span of each run, then the same in what is left to either side."""
    spans, count = np.empty((len(flat) // _SHORTEST_LINE + 1, 2), np.int64), 0
    waiting, moments = np.empty((len(spans) + 2, 2), np.int64), np.empty(9)
    for run in range(len(starts) - 1):
        waiting[0, 0], waiting[0, 1], left = starts[run], starts[run + 1], 1
        while left:
            left -= 1
            low, high = waiting[left, 0], waiting[left, 1]
            tail, first, last = low, low, low
            moments[:] = 0
            for head in range(low, high):
                _add_moments(moments, flat, head, 1.0)
                while head - tail > 2 and _crookedness(moments) > _LINE_ERROR**2:
                    _add_moments(moments, flat, tail, -1.0)
                    tail += 1
                if head + 1 - tail > last - first:
                    first, last = tail, head + 1
            if last - first >= _SHORTEST_LINE:
                trim = (last - first) // 12  # the ends are the first to bend away
                spans[count, 0], spans[count, 1] = first + trim, last - trim
                waiting[left, 0], waiting[left, 1], waiting[left + 1, 0], waiting[left + 1, 1] = low, first, last, high
                count, left = count + 1, left + 2
    return spans[:count]


@kernel
def _fit_ends(moments: Array, reached: Array, ends: Array) -> None:
    """The stretch of the best line that the points `reached` cover."""
    uu, uv, vv = _scatter(moments)
    angle = np.arctan2(2 * uv, uu - vv) / 2
    du, dv = np.cos(angle), np.sin(angle)
    u, v, w = moments[1] / moments[0], moments[2] / moments[0], moments[3] / moments[0]
    rise = du * (moments[7] / moments[0] - u * w) + dv * (moments[8] / moments[0] - v * w)
    slope, low, high = rise / (du * du * uu + 2 * du * dv * uv + dv * dv * vv), np.inf, -np.inf
    for k in range(len(reached)):
        along = (reached[k, 0] - u) * du + (reached[k, 1] - v) * dv
        low, high = min(low, along), max(high, along)
    for k, along in enumerate((low, high)):
        ends[k, 0], ends[k, 1], ends[k, 2] = u + along * du, v + along * dv, w + along * slope


@kernel
def _continues(line: Array, piece: Array, depth_tolerance: float) -> bool:
    du, dv = line[1, 0] - line[0, 0], line[1, 1] - line[0, 1]
    length, gap, off_depth = np.sqrt(du * du + dv * dv), np.inf, 0.0
    for k in range(2):
        u, v = piece[k, 0] - line[0, 0], piece[k, 1] - line[0, 1]
        along = (u * du + v * dv) / length
        beyond = max(-along, along - length, 0.0)
        if abs(u * dv - v * du) / length > 1.2 + 0.02 * beyond:
            return False
        gap = min(gap, beyond)
        off_depth += (piece[k, 2] - line[0, 2] - along / length * (line[1, 2] - line[0, 2])) / 2
    return gap < _LONGEST_GAP and abs(off_depth) < depth_tolerance


@kernel
def _join_lines(flat: Array, spans: Array, depth_tolerance: float) -> Array:
    ends, moments, count = np.empty((len(spans), 2, 3)), np.zeros((len(spans), 9)), 0
    both = np.empty((4, 3))
    for span in range(len(spans)):
        moments[count] = 0
        for i in range(spans[span, 0], spans[span, 1]):
            _add_moments(moments[count], flat, i, 1.0)
        _fit_ends(moments[count], flat[spans[span, 0] : spans[span, 1]], ends[count])
        for line in range(count):
            if _continues(ends[line], ends[count], depth_tolerance):
                for slot in range(9):
                    moments[line, slot] += moments[count, slot]
                for k in range(2):
                    for c in range(3):
                        both[k, c], both[2 + k, c] = ends[line, k, c], ends[count, k, c]
                _fit_ends(moments[line], both, ends[line])
                break
        else:
            count += 1
    return ends[:count]


def fit_circles(curves: Curves) -> Circles:
    """The longest arcs that fit, longest first."""
    spans = _bent_spans(curves.points, curves.starts)
    # Each sample is the mean of its share of the span, which averages the depth's noise.
    bounds = np.rint(spans[:, :1] + np.diff(spans) * np.linspace(0, 1, _ARC_SAMPLES + 1)).astype(int)
    sums = np.vstack([np.zeros(3), np.cumsum(curves.points, axis=0)])
    samples = np.diff(sums[bounds], axis=1) / np.diff(bounds)[..., None]
    origins = samples.mean(axis=1)
    axes, pixels = ray_axes(origins, np.array([1.0, 0, 0])), origins[:, 2] / curves.focal
    local = samples @ axes
    ranges = np.linalg.norm(origins, axis=1)[:, None, None]
    local = np.concatenate([local[..., :2] * ranges / local[..., 2:], local[..., 2:] - ranges], axis=-1)
    fitted, errors = _fit_tilted_circles(local / pixels[:, None, None], curves.depth_noise)
    centres, radii = fitted[:, :3], np.abs(fitted[:, 5])
    spokes = local[..., :2] / pixels[:, None, None] - centres[:, None, :2]
    spokes = unit(np.concatenate([spokes, spokes @ fitted[:, 3:5, None]], axis=-1))
    sweeps = np.linalg.norm(np.diff(spokes, axis=1), axis=2).sum(axis=1) * _ARC_SAMPLES / (_ARC_SAMPLES - 1)
    normals = unit(np.column_stack([fitted[:, 3:5], -np.ones(len(fitted))]))
    good = np.flatnonzero((errors < _ARC_ERROR + 0.008 * radii) & (sweeps > _LEAST_SWEEP) & (normals[:, 2] < -0.2))
    good = good[np.argsort(spans[good, 0] - spans[good, 1], kind="stable")]
    good = good[_apart(spans[good], len(curves.points))]
    middles = unit(spokes[:, _ARC_SAMPLES // 2 - 1] + spokes[:, _ARC_SAMPLES // 2])
    centres, normals, middles = (
        np.einsum("nij,nj->ni", axes[good], each[good]) for each in (centres * pixels[:, None], normals, middles)
    )
    return Circles(origins[good] + centres, normals, middles, (radii * pixels)[good], sweeps[good])


def ray_axes(points: Array, towards: Array) -> Array:
    """Rotations whose z is along the camera's ray to each point, and whose x is as near to `towards` as can be."""
    z = unit(points)
    y = unit(np.cross(z, towards))
    return np.stack([np.cross(y, z), y, z], axis=-1)


@kernel
def _bent_spans(points: Array, starts: Array) -> Array:
    """Overlapping spans of every length, whose middle stands clear of their chord in the image."""
    spans, count = np.empty((len(points) + 1, 2), np.int64), 0
    for run in range(len(starts) - 1):
        length = whole = starts[run + 1] - starts[run]
        while length >= _SHORTEST_ARC:
            steps = (3 * (whole - length) + length - 1) // length
            for step in range(steps + 1):
                a = starts[run] + (whole - length) * step // max(steps, 1)
                b, middle = a + length - 1, a + length // 2
                u, v = points[middle, 0] / points[middle, 2], points[middle, 1] / points[middle, 2]
                au, av = points[a, 0] / points[a, 2] - u, points[a, 1] / points[a, 2] - v
                bu, bv = points[b, 0] / points[b, 2] - u, points[b, 1] / points[b, 2] - v
                if au * bu + av * bv > -0.85 * np.sqrt((au * au + av * av) * (bu * bu + bv * bv)):
                    spans[count, 0], spans[count, 1] = a, b + 1
                    count += 1
            length = length * 3 // 4
    return spans[:count]


def _fit_tilted_circles(samples: Array, depth_noise: float) -> tuple[Array, Array]:
    """Gauss-Newton on centre, the plane's two slopes and radius; and the error that is left, in the image."""
    x, y, z = np.moveaxis(samples, -1, 0)
    one = np.ones_like(x)
    a, b, _ = _least_squares(np.stack([x, y, one], axis=-1), z).T[..., None]
    lifted = a * x + b * y
    # Kasa's linear fit within that plane starts the search.
    design = np.stack([2 * (x + a * lifted), 2 * (y + b * lifted), one], axis=-1)
    cx, cy, rest = _least_squares(design, x * x + y * y + lifted * lifted).T[..., None]
    cz = a * cx + b * cy
    fitted = np.hstack([cx, cy, cz, a, b, np.sqrt(np.abs(rest + cx * cx + cy * cy + cz * cz))])
    trust = 0.2 / depth_noise  # in depth, against the place in the image
    for _ in range(3):
        cx, cy, cz, a, b, radius = fitted.T[..., None]
        dx, dy = x - cx, y - cy
        lifted = a * dx + b * dy
        distance = np.sqrt(dx * dx + dy * dy + lifted * lifted) + 1e-9
        gx, gy = dx + a * lifted, dy + b * lifted
        steep = np.hypot(gx, gy) + 1e-9
        outside, behind = (distance - radius) * distance / steep, trust * (z - cz - lifted)
        across = np.stack([gx, gy, 0 * one, -lifted * dx, -lifted * dy, distance], axis=-1) / steep[..., None]
        along = trust * np.stack([-a * one, -b * one, one, dx, dy, 0 * one], axis=-1)
        fitted += _least_squares(np.hstack([across, along]), np.hstack([outside, behind]))
    return fitted, np.sqrt(np.mean(outside**2 + 0.5 * behind**2, axis=1))


def _least_squares(design: Array, wanted: Array) -> Array:
    transposed = np.swapaxes(design, 1, 2)
    damped = transposed @ design + 1e-3 * np.eye(design.shape[2])
    return np.linalg.solve(damped, transposed @ wanted[..., None])[..., 0]


def _apart(spans: Array, points: int) -> list[int]:
    """The spans that are mostly clear of those before them."""
    taken, kept = np.zeros(points, bool), []
    for index, (first, last) in enumerate(spans.tolist()):
        if np.count_nonzero(taken[first:last]) < 0.4 * (last - first):
            taken[first:last] = True
            kept.append(index)
    return kept
