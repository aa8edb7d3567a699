"""The epipolar geometry of the first camera with each other one. Edge points are rectified, never the images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel
from objrec_ros.errors import InputError
from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import inverse, unit

NAMES = ("left", "right", "third")
WIDEST_RAY = 3.0  # tangent of the angle from the rectified axis, beyond which nothing is matched
LEAST_BASELINE = 1e-4


@dataclass(frozen=True, eq=False)
class StereoPair:
    """The first camera and another. Rectified, they share rows, and the other's column is less by the disparity.

    A pixel of the first at depth z is seen by the other at `other_from_first @ (x, y, 1) + epipole / z`.
    """

    rectified_from_first: Array  # 3x3 homographies of pixels
    rectified_from_other: Array
    other_from_first: Array
    epipole: Array
    baseline: float
    disparity_at_1m: float
    size: tuple[int, int]  # columns and rows that hold the other image, rectified

    @property
    def roll(self) -> float:
        """The angle by which the other image shows a direction of the first turned."""
        first, other = self.rectified_from_first, self.rectified_from_other
        return float(np.arctan2(first[1, 0], first[1, 1]) - np.arctan2(other[1, 0], other[1, 1]))

    def pixel_offset(self, columns: float, rows: float) -> Array:
        """The shift of the other image that moves its middle by this much, once rectified."""
        middle = np.array([self.size[0] / 2, self.size[1] / 2, 1])
        ends = np.linalg.solve(self.rectified_from_other, np.column_stack([middle, np.add(middle, (columns, rows, 0))]))
        return np.diff(ends[:2] / ends[2])[:, 0]

    def shifted(self, columns: float, rows: float) -> "StereoPair":
        """The pair whose other image, rectified, shows everything this much further on than this one expects."""
        move = np.array([[1, 0, columns], [0, 1, rows], [0, 0, 1]])
        in_pixels = np.linalg.solve(self.rectified_from_other, move @ self.rectified_from_other)
        return replace(
            self,
            rectified_from_first=move @ self.rectified_from_first,
            other_from_first=in_pixels @ self.other_from_first,
            epipole=in_pixels @ self.epipole,
        )


@kernel
def apply(matrix: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@kernel
def rectify(rectified: Array, points: Array, normals: Array) -> Array:
    """Rows of column, row, unit normal, and depth over rectified depth, which scales the disparity."""
    (a, b, c), (d, e, f), (g, h, k) = rectified[0], rectified[1], rectified[2]
    placed = np.empty((len(points), 5), np.float32)
    for i in range(len(points)):
        x, y, nx, ny = points[i, 0], points[i, 1], normals[i, 0], normals[i, 1]
        scale = 1 / max(g * x + h * y + k, 1e-3)
        u, v = (a * x + b * y + c) * scale, (d * x + e * y + f) * scale
        along = g * ny - h * nx
        du, dv = a * ny - b * nx - u * along, d * ny - e * nx - v * along  # the tangent
        length = 1 / math.sqrt(du * du + dv * dv)
        placed[i, 0], placed[i, 1], placed[i, 2], placed[i, 3], placed[i, 4] = u, v, -dv * length, du * length, scale
    return placed


def stereo_pairs(views: Sequence[View]) -> list[StereoPair]:
    if len(views) not in (2, 3):
        raise InputError(f"Boundary stereo needs two or three images (left, right, third), but got {len(views)}.")
    first_from_frame = inverse(views[0].frame_from_camera)
    return [
        _pair(views[0].camera, other.camera, tuple((first_from_frame @ other.frame_from_camera).flat), name)
        for other, name in zip(views[1:], NAMES[1:], strict=False)
    ]


@lru_cache(8)  # a rig is the same from frame to frame
def _pair(first: Camera, other: Camera, flat_first_from_other: tuple[float, ...], name: str) -> StereoPair:
    first_from_other = np.reshape(flat_first_from_other, (4, 4))
    rotation, centre = first_from_other[:3, :3], first_from_other[:3, 3]
    baseline = float(np.linalg.norm(centre))
    if not baseline > LEAST_BASELINE:
        raise InputError(
            f"The {name} camera is at the same place as the left one. "
            "Give its position in camera_info (P[3] and P[7]) or in TF."
        )
    (ax, ay, az), forward = centre / baseline, unit(rotation[:, 2] + (0, 0, 1))
    forward -= (forward @ (ax, ay, az)) * np.array([ax, ay, az])
    if np.linalg.norm(forward) < 0.5:
        raise InputError(
            f"The {name} camera lies in front of or behind the left one, not beside it. "
            "Check that the images' frames are optical frames (z forward, x right, y down)."
        )
    forward = unit(forward)
    turned_from_first = np.array(
        [(ax, ay, az), np.array([[0, az, -ay], [-az, 0, ax], [ay, -ax, 0]]) @ forward, forward]
    )
    first_rays, other_rays = np.linalg.inv(first.matrix), np.linalg.inv(other.matrix)
    turned_from_other = turned_from_first @ rotation @ other_rays
    width, height, focal = other.width, other.height, first.fx
    corners = turned_from_other @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
    corners = focal * np.clip(corners[:2] / np.maximum(corners[2], 1e-6), -WIDEST_RAY, WIDEST_RAY)
    low = np.rint(corners.min(axis=1))
    columns, rows = (corners.max(axis=1) - low + 2).astype(int).tolist()
    rectified = np.array([[focal, 0, -low[0]], [0, focal, -low[1]], [0, 0, 1]])
    other_from_ray = other.matrix @ rotation.T
    return StereoPair(
        rectified @ turned_from_first @ first_rays,
        rectified @ turned_from_other,
        other_from_ray @ first_rays,
        -other_from_ray @ centre,
        baseline,
        focal * baseline,
        (columns, rows),
    )
