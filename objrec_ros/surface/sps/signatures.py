"""Important points, and the image of the surface as seen from each."""

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import in_slices, kernel, lean_kernel
from objrec_ros.surface.points import (
    AREA,
    COLUMNS,
    MOST_NEIGHBOURS,
    SURFACE,
    Buckets,
    bucketed,
    gather,
    tangents,
    thinned,
)
from objrec_ros.surface.scene import Scene

DISTANCES, ANGLES = 8, 14
_NEIGHBOURHOOD = 3.0  # of equation 5, in sample spacings
_PATCH = 1.7  # over which normals are averaged first
_FAR_SIDE = -0.3  # cosine to the normal of a neighbour that is on the other face of a wall
_NOISE_CURVATURE = 0.3  # what noise adds on a plane, over the square of its deviation in sample spacings
_MOST_CENTRES = 2500
_DETACHED = 0.15  # the weight of neighbours across a jump in depth, which are often clutter


def signature_length(diameter: float) -> float:
    """The object's length to the nearest half octave, so that objects of like size share the scene's signatures."""
    return float(0.001 * 2 ** (np.round(2 * np.log2(diameter / 0.001)) / 2))


def pixel_size(reach: float) -> float:
    """A pixel's extent along the distance axis, and the spacing of the points that fill the image."""
    return reach / DISTANCES


def _steadied(points: Array, samples: Array, spacing: float) -> Array:
    """The points with the mean normal of the samples next to them, which holds less of the sensor's noise."""
    points = points.copy()
    _steady(points, bucketed(samples, 4 * spacing), _PATCH * spacing)
    return points


def curvatures(points: Array, samples: Array, spacing: float) -> Array:
    """Equation 5: one minus the mean cosine between a point's normal and its neighbours'."""
    around, found = _steadied(samples, samples, spacing), np.zeros(len(points))
    points = around if points is samples else _steadied(points, samples, spacing)
    _curvatures(points, bucketed(around, 2 * _NEIGHBOURHOOD * spacing), spacing, found)
    return found


def important_points(scene: Scene, spacing: float, threshold: float) -> Array:
    """Evenly spread points whose curvature exceeds the threshold by more than the sensor's noise could."""
    samples = scene.samples(spacing)
    noise = scene.grid.noise * samples[:, 2] ** 2 / spacing
    important = samples[curvatures(samples, samples, spacing) > threshold + _NOISE_CURVATURE * noise**2]
    return thinned(important, spacing, _MOST_CENTRES)


def farthest_first(features: Array, most: int) -> Array:
    """The indices of at most so many rows, each the farthest from those before it."""
    chosen, gaps = [], np.full(len(features), np.inf)
    for _ in range(min(most, len(features))):
        chosen.append(np.argmax(gaps))
        gaps = np.minimum(gaps, np.sum((features - features[chosen[-1]]) ** 2, axis=1))
    return np.array(chosen)


def signatures(centres: Array, samples: Array, reach: float) -> Array:
    """Images over (distance, alpha), of shape (centres, 2, DISTANCES, ANGLES).

    The first layer says how far a pixel is filled, from 0 to 1. The second is that times the change of normal, beta.
    """
    images, buckets = np.zeros((len(centres), 2, DISTANCES, ANGLES), np.float32), bucketed(samples, reach)
    in_slices(lambda part: _sign(centres[part], buckets, pixel_size(reach), images[part]), len(centres), 400)
    return images


def network_inputs(images: Array, kind: str) -> Array:
    if kind == "projections":
        images = np.concatenate([images.mean(axis=2), images.mean(axis=3)], axis=2)
    return images.reshape(len(images), np.prod(images.shape[1:]))


@kernel
def _steady(points: Array, buckets: Buckets, radius: float) -> None:
    near = np.empty((COLUMNS, MOST_NEIGHBOURS), np.float32)
    for p in range(len(points)):
        x, y, z = 0.0, 0.0, 1e-9
        for k in range(gather(buckets, points[p], radius, radius, near)):
            area = near[AREA, k] * (near[5, k] > _FAR_SIDE)
            x, y, z = x + area * near[3, k], y + area * near[4, k], z + area * near[5, k]
        axes, length = tangents(points[p, 3], points[p, 4], points[p, 5]), np.sqrt(x * x + y * y + z * z)
        for axis in range(3):
            points[p, 3 + axis] = (x * axes[axis] + y * axes[3 + axis] + z * points[p, 3 + axis]) / length


@kernel
def _curvatures(centres: Array, buckets: Buckets, spacing: float, found: Array) -> None:
    near = np.empty((COLUMNS, MOST_NEIGHBOURS), np.float32)
    for c in range(len(centres)):
        bend, area = 0.0, 1e-9
        for k in range(gather(buckets, centres[c], _NEIGHBOURHOOD * spacing, spacing, near)):
            if near[5, k] > _FAR_SIDE:
                bend += near[AREA, k] * (1 - near[5, k])
                area += near[AREA, k]
        found[c] = bend / area


@lean_kernel
def _arccos(cosine: float) -> float:
    """Good to 0.005 radians, and unlike the library's it vectorises."""
    size = np.minimum(abs(cosine), np.float32(1))
    angle = np.sqrt(np.float32(1) - size) * (np.float32(1.5676) - np.float32(0.1683) * size)
    return angle if cosine >= 0 else np.float32(np.pi) - angle


@kernel
def _sign(centres: Array, buckets: Buckets, pixel: float, images: Array) -> None:
    near = np.empty((COLUMNS, MOST_NEIGHBOURS), np.float32)
    sums = np.empty((DISTANCES + 2, ANGLES + 1, 2), np.float32)
    one, per_radian = np.float32(1), np.float32((ANGLES - 1) / np.pi)
    for c in range(len(centres)):
        count = gather(buckets, centres[c], DISTANCES * pixel, pixel, near)
        for k in range(count):
            distance = np.sqrt(near[0, k] * near[0, k] + near[1, k] * near[1, k] + near[2, k] * near[2, k])
            near[0, k], near[1, k] = distance, per_radian * _arccos(-near[2, k] / (distance + np.float32(1e-3)))
            near[2, k] = _arccos(near[5, k])
            near[AREA, k] *= one if near[SURFACE, k] else np.float32(_DETACHED)
        sums[:] = 0
        for k in range(count):
            top, left = np.uint32(near[0, k]), np.uint32(near[1, k])
            down, right = near[0, k] - np.float32(top), near[1, k] - np.float32(left)
            for j in range(2):
                for i in range(2):
                    area = near[AREA, k] * (down if j else one - down) * (right if i else one - right)
                    sums[top + j, left + i, 0] += area
                    sums[top + j, left + i, 1] += area * near[2, k]
        for row in range(DISTANCES):
            half_full = np.float32(0.5 * (row + 2))  # a ring's area grows with its radius
            for column in range(ANGLES):
                share = one / (sums[row + 1, column, 0] + half_full)
                images[c, 0, row, column] = share * sums[row + 1, column, 0]
                images[c, 1, row, column] = share * sums[row + 1, column, 1]
