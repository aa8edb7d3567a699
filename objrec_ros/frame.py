"""What the sensors saw at one instant, whether it came from topics, a bag or files."""

from dataclasses import dataclass, field

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.camera import Camera


@dataclass(frozen=True, eq=False)
class View:
    """One undistorted image: uint8 grey, or float32 depth along z in metres with 0 for no reading."""

    pixels: Array
    camera: Camera
    frame_from_camera: Pose = field(default_factory=lambda: np.eye(4))


@dataclass(frozen=True, eq=False)
class Frame:
    """A point cloud enters as the depth image that a camera at its viewpoint would take."""

    depth: View | None = None
    images: tuple[View, ...] = ()  # left, right and third of a rig, or a single camera
    stamp_ns: int = 0
    frame_id: str = "camera"
    target_from_frame: Pose | None = None  # at the stamp, when results are wanted in `target_frame`
