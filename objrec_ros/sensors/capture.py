"""The messages of one instant with all that is needed to decode them, which is put off until a frame is wanted."""

import logging
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.errors import InputError, concerning
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.mesh_files import Cloud
from objrec_ros.geometry.scans import CloudCamera
from objrec_ros.sensors.calibration import Calibration
from objrec_ros.sensors.clouds import decode_points
from objrec_ros.sensors.images import decode_depth, decode_grey
from objrec_ros.settings.inputs import InputSettings

_log = logging.getLogger(__name__)

# Metres. Depth in tenths of a millimetre that is read as millimetres puts the whole scene beyond the first.
_FAR, _NEAR = 4.0, 0.03
FAR_CLOUD = 20.0  # its camera may be a made-up one, which stands further back


def is_cloud(message: Any) -> bool:
    return hasattr(message, "fields")


def implausibility(depth: Array, farthest: float = _FAR) -> str:
    sample = depth[::8, ::8]
    near, far = np.percentile(sample[sample > 0], (10, 90)) if sample.any() else (1.0, 1.0)
    return "the scene is implausibly far" if near > farthest else "the scene is implausibly near" if far < _NEAR else ""


def check_plausible(depth: Array, source: object, cure: str, farthest: float = _FAR) -> None:
    if doubt := implausibility(depth, farthest):
        _log.warning(f"{source}: {doubt}: {cure}")


@dataclass(frozen=True, eq=False)
class Shot:
    """One stream's message."""

    message: Any
    topic: str
    raw: bool
    previous_ns: int = 0  # the stamp of the image before
    calibration: Calibration | None = None  # a cloud needs none
    frame_from_sensor: Pose | None = None

    def grey(self) -> View:
        with concerning(self.topic):
            try:
                return self._view(decode_grey(self.message))
            except cv2.error as error:
                raise InputError(f"the pixels do not fit their encoding ({error.err})") from None

    def depth(self, settings: InputSettings, cloud_camera: CloudCamera) -> View:
        with concerning(self.topic):
            if is_cloud(self.message):
                cloud = Cloud(decode_points(self.message) * np.float32(settings.float_scale))
                depth, camera, cloud_from_camera = cloud_camera.depth_image(cloud)
                view = View(depth, camera, self.frame_from_sensor @ cloud_from_camera)
                check_plausible(depth, self.topic, "set `float_scale` (--units) to its unit", FAR_CLOUD)
            else:
                view = self._view(decode_depth(self.message, settings.depth_scale, settings.float_scale))
                check_plausible(view.pixels, self.topic, "set `depth_scale`, or for floats `float_scale` (--units)")
        return view

    def _view(self, pixels: Array) -> View:
        assert self.calibration is not None and self.frame_from_sensor is not None
        return View(*self.calibration.ideal(pixels, self.raw), self.frame_from_sensor)


@dataclass(frozen=True, eq=False)
class Capture:
    shots: dict[str, Shot]  # by stream
    stamp_ns: int
    frame_id: str
    target_from_frame: Pose | None
    settings: InputSettings
    cloud_camera: CloudCamera
    epoch: int  # goes up whenever time jumps back

    def frame(self) -> Frame:
        depth = self.shots["depth"].depth(self.settings, self.cloud_camera) if "depth" in self.shots else None
        images = tuple(shot.grey() for stream, shot in self.shots.items() if stream != "depth")
        return Frame(depth, images, self.stamp_ns, self.frame_id, self.target_from_frame)
