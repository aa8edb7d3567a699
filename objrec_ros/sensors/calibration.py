"""`CameraInfo` and calibration files (REP 104), and the ideal pinhole views made with them."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.errors import InputError, concerning
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import make_pose
from objrec_ros.settings.loading import read_yaml

_COEFFICIENTS = {"plumb_bob": (4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_ALIASES = {
    # The RealSense SDK's names. Its "inverse" model distorts forwards too, and its ROS driver calls it plumb_bob.
    **dict.fromkeys(("Brown Conrady", "Modified Brown Conrady", "Inverse Brown Conrady"), "plumb_bob"),
    **dict.fromkeys(("Kannala Brandt4", "fisheye"), "equidistant"),
}


@dataclass(frozen=True)
class Calibration:
    raw: Camera  # from k
    rectified: Camera  # from p
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()
    rectification: tuple[float, ...] = (1, 0, 0, 0, 1, 0, 0, 0, 1)
    origin: tuple[float, ...] = (0, 0, 0)  # of the camera, in the rectified frame of its rig's first
    binning: tuple[int, int] = (1, 1)
    roi: tuple[int, int, int, int] | None = None  # x, y, width and height, before binning

    def fitted(self, width: int, height: int) -> "Calibration | None":
        """The calibration of an image of this size, if that is the full size or the binned region of interest."""
        if (width, height) == (self.raw.width, self.raw.height):
            return self
        x, y, full_width, full_height = self.roi or (0, 0, self.raw.width, self.raw.height)
        across, down = self.binning
        if (width, height) != (full_width // across, full_height // down):
            return None

        def reduced(full: Camera) -> Camera:
            region = Camera(width * across, height * down, full.fx, full.fy, full.cx - x, full.cy - y)
            return region.resized(width, height)

        return replace(self, raw=reduced(self.raw), rectified=reduced(self.rectified), binning=(1, 1), roi=None)

    def misfit(self, width: int, height: int) -> str:
        return (
            f"is for {self.raw.width}x{self.raw.height} pixels, "
            f"which fits neither the {width}x{height} image nor its binning and region of interest"
        )

    def rig_from_image(self, raw: bool) -> Pose:
        return make_pose(np.reshape(self.rectification, (3, 3)) if raw else None, self.origin)

    def ideal(self, pixels: Array, raw: bool) -> tuple[Array, Camera]:
        """The image without distortion, and its camera. A raw image keeps its own axes: `r` is not applied."""
        if not raw:
            return pixels, self.rectified
        if self.model != "equidistant" and not any(self.distortion):
            return pixels, self.raw
        maps = _undistortion_maps(self.raw, self.model, self.distortion)
        if pixels.dtype == np.uint8:  # a black border would be the strongest edge in the picture
            return cv2.remap(pixels, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), self.raw
        return cv2.remap(pixels, *maps, cv2.INTER_NEAREST), self.raw


def is_raw(name: str, images_are: str = "as_named") -> bool:
    """Whether a topic's or a file's images still have lens distortion. Messages do not say, so the name must."""
    if images_are != "as_named":
        return images_are == "raw"
    return not re.search("(?<![a-z])(rect(ified)?|undistorted)(?![a-z])", name.lower())


@lru_cache(maxsize=8)
def _undistortion_maps(camera: Camera, model: str, distortion: tuple[float, ...]) -> tuple[Array, Array]:
    if model == "equidistant" and not any(distortion[4:]):
        distortion = distortion[:4]
    if len(distortion) not in _COEFFICIENTS.get(model, ()):
        raise InputError(
            f"distortion model {model!r} with {len(distortion)} coefficients is not known: "
            f"calibrate with {', '.join(_COEFFICIENTS)}, or give rectified images"
        )
    make = cv2.fisheye.initUndistortRectifyMap if model == "equidistant" else cv2.initUndistortRectifyMap
    size = (camera.width, camera.height)
    return make(camera.matrix, np.array(distortion), np.eye(3), camera.matrix, size, cv2.CV_32FC1)


def _calibration(width: int, height: int, model: str, *matrices: Any) -> Calibration:
    k, d, r, p = (np.asarray(each, float).ravel() for each in matrices)
    if not np.isfinite(np.concatenate([k, d, r, p])).all():
        raise InputError("the calibration holds NaN or infinity: calibrate the camera")
    k, r, p = k.reshape(3, 3), r.reshape(3, 3), p.reshape(3, 4)
    if min(k[0, 0], k[1, 1]) <= 0:
        raise InputError("k has no focal length, which marks an uncalibrated camera: calibrate it")
    if min(p[0, 0], p[1, 1]) <= 0:  # drivers of single cameras may leave p and r unset
        p = np.c_[k, np.zeros(3)]
    raw, rectified = (Camera.from_matrix(matrix, width, height) for matrix in (k, p))
    origin = -np.linalg.solve(rectified.matrix, p[:, 3])
    rectification = r if r.any() else np.eye(3)
    return Calibration(
        raw, rectified, _ALIASES.get(model, model), tuple(d), tuple(rectification.ravel()), tuple(origin)
    )


def from_camera_info(info: Any) -> Calibration:
    matrices = (getattr(info, name if hasattr(info, name) else name.upper()) for name in "kdrp")  # ROS 1: capitals
    roi = info.roi
    return replace(
        _calibration(info.width, info.height, info.distortion_model, *matrices),
        binning=(max(info.binning_x, 1), max(info.binning_y, 1)),
        roi=(roi.x_offset, roi.y_offset, roi.width, roi.height) if roi.width and roi.height else None,
    )


def read_calibration(path: Path) -> Calibration:
    """A file as ROS's camera calibrator writes it."""
    content = read_yaml(path)
    with concerning(path):
        model = content.get("distortion_model") or content.get("camera_model", "plumb_bob")  # some calibrators' name
        try:
            unset = {"distortion_coefficients": 0, "rectification_matrix": 9, "projection_matrix": 12}
            return _calibration(
                int(content["image_width"]),
                int(content["image_height"]),
                str(model),
                content["camera_matrix"]["data"],
                *(content[name]["data"] if name in content else np.zeros(size) for name, size in unset.items()),
            )
        except KeyError as error:
            raise InputError(f"has no {error}: expected a ROS camera calibration file") from None
        except (TypeError, ValueError) as error:
            raise InputError(f"a size or a matrix is malformed ({error})") from None
