"""The epipolar geometry of the first camera with each other one. Edge points are rectified, never the images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.errors import InputError
from objrec_ros.frame import View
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

    def shifted(self, offset: Array) -> "StereoPair":
        """The pair whose other image shows everything `offset` pixels from where this one expects it."""
        move, back = np.eye(3), np.eye(3)
        move[:2, 2], back[:2, 2] = offset, -offset
        return StereoPair(
            self.rectified_from_first,
            self.rectified_from_other @ back,
            move @ self.other_from_first,
            move @ self.epipole,
            self.baseline,
            self.disparity_at_1m,
            self.size,
        )


def stereo_pairs(views: Sequence[View]) -> list[StereoPair]:
    if len(views) not in (2, 3):
        raise InputError(f"Boundary stereo needs two or three images (left, right, third), but got {len(views)}.")
    return [_pair(views[0], other, name) for other, name in zip(views[1:], NAMES[1:], strict=False)]


def _pair(first: View, other: View, name: str) -> StereoPair:
    first_from_other = inverse(first.frame_from_camera) @ other.frame_from_camera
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
    turned_from_first = np.array([(ax, ay, az), np.array([[0, az, -ay], [-az, 0, ax], [ay, -ax, 0]]) @ forward, forward])
    first_rays, other_rays = np.linalg.inv(first.camera.matrix), np.linalg.inv(other.camera.matrix)
    turned_from_other = turned_from_first @ rotation @ other_rays
    width, height, focal = other.camera.width, other.camera.height, first.camera.fx
    corners = turned_from_other @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
    corners = focal * np.clip(corners[:2] / np.maximum(corners[2], 1e-6), -WIDEST_RAY, WIDEST_RAY)
    low = np.rint(corners.min(axis=1))
    columns, rows = (corners.max(axis=1) - low + 2).astype(int).tolist()
    rectified = np.array([[focal, 0, -low[0]], [0, focal, -low[1]], [0, 0, 1]])
    other_from_ray = other.camera.matrix @ rotation.T
    return StereoPair(
        rectified @ turned_from_first @ first_rays,
        rectified @ turned_from_other,
        other_from_ray @ first_rays,
        -other_from_ray @ centre,
        baseline,
        focal * baseline,
        (columns, rows),
    )
