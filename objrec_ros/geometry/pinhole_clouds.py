"""Most clouds are a depth image in another form. This finds the camera again, which gives that very image back."""

import cv2
import numpy as np
from scipy.linalg import rq

from objrec_ros import limits
from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import inverse, make_pose, transform

DepthImage = tuple[Array, Camera, Pose]  # depth, its camera, and `cloud_from_camera`

_SAMPLE = 4000
_FEWEST = 50
_OFF_GRID = 0.3  # pixels


def is_reading(points: Array) -> Array:
    """Drivers mark a missing reading with NaN, with zeros, or with a huge number."""
    size = np.abs(points[..., 0]) + np.abs(points[..., 1]) + np.abs(points[..., 2])
    return (size > 0) & (size < 1e5)


def from_grid(points: Array) -> DepthImage | None:
    """For an organised cloud in any frame. None if no pinhole camera gives its rows and columns."""
    height, width, _ = points.shape
    valid = is_reading(points)
    places = np.flatnonzero(valid)
    if len(places) < _FEWEST:
        return None
    places = places[np.random.default_rng(0).integers(len(places), size=_SAMPLE)]
    sample, pixels = points.reshape(-1, 3)[places].astype(float), np.column_stack([places % width, places // width])
    for fit in (_in_optical_frame, _in_any_frame):
        with np.errstate(all="ignore"):
            try:
                matrix, camera_from_cloud = fit(sample, pixels)
            except np.linalg.LinAlgError:
                continue
            camera, seen = Camera.from_matrix(matrix, width, height), transform(camera_from_cloud, sample)
            fits = np.percentile(np.abs(camera.project(seen) - pixels), 98) < _OFF_GRID
        if fits and np.median(seen[:, 2]) > 0 and 0.5 < camera.fx / camera.fy < 2 and 0 < camera.fx < 50 * width:
            with np.errstate(invalid="ignore"):
                depth = cv2.transform(np.ascontiguousarray(points, np.float32), camera_from_cloud[2:3])
                return np.where(valid & (depth > 0), depth, np.float32(0)), camera, inverse(camera_from_cloud)
    return None


def _in_optical_frame(sample: Array, pixels: Array) -> tuple[Array, Pose]:
    matrix, slopes = np.eye(3), sample[:, :2] / sample[:, 2:]
    for axis in (0, 1):
        design = np.column_stack([slopes[:, axis], np.ones(len(sample))])
        matrix[axis, [axis, 2]] = np.linalg.solve(design.T @ design, design.T @ pixels[:, axis])
    return matrix, np.eye(4)


def _in_any_frame(sample: Array, pixels: Array) -> tuple[Array, Pose]:
    """The direct linear transform."""
    centre, middle, spread = sample.mean(axis=0), pixels.mean(axis=0), pixels.std()
    x, uv = np.column_stack([sample - centre, np.ones(len(sample))]), (pixels - middle) / spread
    rows = np.block([[x, 0 * x, -uv[:, :1] * x], [0 * x, x, -uv[:, 1:] * x]])
    normalised = np.linalg.eigh(rows.T @ rows)[1][:, 0].reshape(3, 4)
    projection = np.array([[spread, 0, middle[0]], [0, spread, middle[1]], [0, 0, 1]]) @ normalised
    projection *= np.sign(np.linalg.det(projection[:, :3]))
    matrix, rotation = rq(projection[:, :3], check_finite=False)
    signs = np.sign(np.diag(matrix))
    matrix, rotation = matrix * signs, signs[:, None] * rotation
    return matrix / matrix[2, 2], make_pose(rotation, np.linalg.solve(matrix, projection[:, 3]) - rotation @ centre)


def from_lattice(points: Array) -> DepthImage | None:
    """For the valid points of a depth image, in its optical frame and in any order. None for any other cloud."""
    z = points[:, 2]
    if len(points) < _FEWEST or z.min() <= 0:
        return None
    axes = [_lattice(points[:, axis] / z) for axis in (0, 1)]
    if axes[0] is None or axes[1] is None:
        return None
    (columns, fx, cx), (rows, fy, cy) = axes[0], axes[1]
    camera = Camera(int(columns.max()) + 1, int(rows.max()) + 1, fx, fy, cx, cy)
    if camera.width * camera.height > min(limits.PIXELS, 100 * len(points)) or not 0.5 < fx / fy < 2:
        return None
    depth = np.zeros((camera.height, camera.width), np.float32)
    depth[rows, columns] = z
    # Thinning that kept the original points leaves them on the lattice, but as specks.
    joined = np.count_nonzero((depth[:, 1:] > 0) & (depth[:, :-1] > 0))
    return (depth, camera, np.eye(4)) if joined > 0.85 * len(points) else None


def _lattice(slopes: Array) -> tuple[Array, float, float] | None:
    """Each point's whole pixel, the focal length and the principal point, if the slopes are evenly spaced."""
    sample = np.sort(slopes[np.random.default_rng(0).integers(len(slopes), size=5 * _SAMPLE)].astype(float))
    gaps = np.diff(sample)
    if np.count_nonzero(gaps > 5e-5) < 8:
        return None
    pitch = np.median(gaps[gaps > 5e-5])
    numbers = np.concatenate([[0], np.cumsum(np.rint(gaps / pitch))])
    focal, centre = np.polyfit(sample, numbers, 1)
    if np.abs(focal * sample + centre - numbers).max() > _OFF_GRID / 2:
        return None
    pixels = np.rint(focal * slopes + centre).astype(np.int64)
    return pixels - pixels.min(), float(focal), float(centre - pixels.min())
