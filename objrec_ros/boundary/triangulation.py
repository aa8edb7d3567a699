"""From matched points to 3-D boundaries: disparities smoothed along each chain, short gaps filled, and rays cut."""

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.rig import apply
from objrec_ros.boundary.types import PointKind, Segments
from objrec_ros.compiled import kernel
from objrec_ros.frame import View

REACH = 6  # points to each side that share in a disparity
LONGEST_FILL = 8  # unmatched points between two that agree
JUMP = 1.5  # pixels of disparity between neighbours that break a boundary
SHORTEST_RUN = 2
STRAY = 0.6  # pixels from the smoothed disparity at which a run's end is cut off
SHARP = 16.0  # edge strength beyond which a point is placed no better
FAINTEST_RUN = 40.0  # least sum of weight times squared strength
STIFFNESS = 2500.0  # against a slope of the disparity, in the same unit
END = int(PointKind.END)
NEAR_END = 2  # unmatched points at a segment's end that do not cost it its feature point


@kernel
def smooth(raw: Array, weights: Array, strengths: Array, chain_starts: Array) -> Array:
    """Disparities, NaN where there is none. Short gaps in `raw` and `weights` are filled in place."""
    disparities, trust = np.full(len(raw), np.nan, np.float32), np.zeros(len(raw), np.float32)
    for chain in range(len(chain_starts) - 1):
        first, last, total = 0, -1, 0.0
        for i in range(chain_starts[chain], chain_starts[chain + 1]):
            if weights[i] == 0:
                continue
            if last < 0 or i - last > LONGEST_FILL + 1 or abs(raw[i] - raw[last]) > JUMP:
                _smooth_run(raw, trust, first, last, total, disparities)
                first, last, total = i, i, 0.0
            for between in range(last + 1, i):
                raw[between] = raw[last] + (raw[i] - raw[last]) * (between - last) / (i - last)
                weights[between] = 0.25 * min(weights[i], weights[last])
                trust[between] = 0.1 * trust[last]
            trust[i] = weights[i] * min(strengths[i], SHARP) ** 2
            last, total = i, total + trust[i]
        _smooth_run(raw, trust, first, last, total, disparities)
    return disparities


@kernel
def _smooth_run(raw: Array, trust: Array, first: int, last: int, run_trust: float, disparities: Array) -> None:
    """A weighted line through each point's neighbours. Its slope is held back, or faint ends would swing."""
    if last - first + 1 < SHORTEST_RUN or run_trust < FAINTEST_RUN:
        return
    for i in range(first, last + 1):
        total, moment, spread, mean, trend = 0.0, 0.0, STIFFNESS, 0.0, 0.0
        for j in range(max(i - REACH, first), min(i + REACH, last) + 1):
            weight, step = trust[np.uint32(j)], j - i
            value = np.float64(weight) * raw[np.uint32(j)]
            total, moment, spread = total + weight, moment + weight * step, spread + weight * step * step
            mean, trend = mean + value, trend + value * step
        disparities[i] = (mean * spread - trend * moment) / (total * spread - moment * moment)
    for end, inwards in ((first, 1), (last, -1)):  # at a junction a chain may slip onto another surface
        while first <= end <= last and abs(disparities[end] - raw[end]) > STRAY:
            disparities[end] = np.nan
            end += inwards


def triangulate(
    view: View, pixels: Array, sources: Array, disparities: Array, weights: Array, disparity_at_1m: float
) -> tuple[Array, Array]:
    """The points in the frame behind `pixels[sources]`, and their errors of depth."""
    ray_from_pixel = view.frame_from_camera[:3, :3] @ np.linalg.inv(view.camera.matrix)
    origin = view.frame_from_camera[:3, 3].astype(float)
    return _triangulate(ray_from_pixel, origin, pixels, sources, disparities, weights, disparity_at_1m)


@kernel
def _triangulate(
    rays: Array, origin: Array, pixels: Array, sources: Array, disparities: Array, weights: Array, at_1m: float
) -> tuple[Array, Array]:
    points, errors = np.empty((len(sources), 3)), np.empty(len(sources), np.float32)
    for i in range(len(sources)):
        source, depth = sources[i], at_1m / disparities[i]
        x, y, z = apply(rays, pixels[source, 0] * depth, pixels[source, 1] * depth, depth)
        points[i, 0], points[i, 1], points[i, 2] = origin[0] + x, origin[1] + y, origin[2] + z
        errors[i] = depth / (disparities[i] * np.sqrt(weights[source]))
    return points, errors


def matched_segments(segments: Segments, sources: Array, disparities: Array) -> Segments:
    """The parts of `segments` that the points `sources` cover without a gap or a jump in depth."""
    arrays = segments.starts, segments.kinds, segments.ends, segments.following
    return Segments(*_matched_segments(*arrays, sources, disparities))


@kernel
def _matched_segments(
    starts: Array, kinds: Array, ends: Array, following: Array, sources: Array, disparities: Array
) -> tuple[Array, Array, Array, Array]:
    room = len(sources)
    new_starts, new_following = np.empty(room + 1, np.int32), np.empty(room, np.int32)
    new_kinds, new_ends, parents = np.empty(room, np.uint8), np.empty((room, 2), np.uint8), np.empty(room, np.int32)
    openers = np.full(len(kinds), -1, np.int32)  # the part that holds each segment's first point
    made, parent = 0, 0
    for i in range(len(sources)):
        source = sources[i]
        broken = i == 0 or source > sources[i - 1] + 1 or abs(disparities[i] - disparities[i - 1]) > JUMP
        while source >= starts[parent + 1]:
            parent, broken = parent + 1, True
        if broken:
            new_starts[made], new_kinds[made], parents[made] = i, kinds[parent], parent
            new_ends[made, 0] = END
            if openers[parent] < 0 and source - starts[parent] <= NEAR_END:
                openers[parent], new_ends[made, 0] = made, ends[parent, 0]
            made += 1
    new_starts[made] = len(sources)
    for part in range(made):
        parent, last = parents[part], new_starts[part + 1] - 1
        new_ends[part, 1], new_following[part] = END, -1
        if starts[parent + 1] - 1 - sources[last] <= NEAR_END and (part + 1 == made or parents[part + 1] != parent):
            new_ends[part, 1] = ends[parent, 1]
            after = openers[following[parent]] if following[parent] >= 0 else -1
            if after >= 0 and abs(disparities[new_starts[after]] - disparities[last]) <= JUMP:
                new_following[part] = after
    return new_starts[: made + 1], new_kinds[:made], new_ends[:made], new_following[:made]
