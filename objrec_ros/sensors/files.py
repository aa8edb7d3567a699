"""Frames from depth images, point clouds, pictures and videos."""

import logging
from collections.abc import Iterator
from pathlib import Path

import cv2

from objrec_ros.arrays import Array
from objrec_ros.errors import InputError, concerning
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh_files import read_cloud
from objrec_ros.geometry.scans import CloudCamera
from objrec_ros.sensors.calibration import Calibration, is_raw
from objrec_ros.sensors.capture import FAR_CLOUD, check_plausible, implausibility
from objrec_ros.sensors.images import check_pixels, eight_bit, metres, unpack
from objrec_ros.settings.inputs import InputSettings

_log = logging.getLogger(__name__)
_DEFAULTS = InputSettings()

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg", ".mpeg")


def depth_frame(path: Path, calibration: Calibration, settings: InputSettings) -> Frame:
    with concerning(path):
        depth = metres(unpack(path.read_bytes()), settings.depth_scale, settings.float_scale)
        view = _view(depth, path, calibration, settings)
    check_plausible(view.pixels, path, "pass its unit with --units")
    return Frame(depth=view)


def cloud_frame(path: Path, settings: InputSettings, viewpoint: Array | None = None) -> Frame:
    cloud, camera = read_cloud(path, settings.float_scale, viewpoint), CloudCamera()
    view = View(*camera.depth_image(cloud))
    if doubt := implausibility(view.pixels, FAR_CLOUD):
        raise InputError(f"{path}: {doubt}: pass its unit, such as --units mm")
    if camera.guessed_viewpoint is not None and camera.guessed_viewpoint.any():
        place = " ".join(f"{each:.4g}" for each in camera.guessed_viewpoint / settings.float_scale)
        _log.warning(f"{path}: its viewpoint is not known, and was taken to be {place}: if it is not, pass --viewpoint")
    return Frame(depth=view, frame_id="cloud")


def picture_frame(path: Path, calibration: Calibration | None = None, settings: InputSettings = _DEFAULTS) -> Frame:
    with concerning(path):
        grey = unpack(path.read_bytes(), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
        if grey.dtype.kind != "u":
            raise InputError("holds depth, where a camera's picture was expected")
        return Frame(images=(_view(eight_bit(grey), path, calibration, settings),))


def video_frames(path: Path, calibration: Calibration | None, settings: InputSettings) -> Iterator[Frame]:
    with concerning(path):
        video = cv2.VideoCapture(str(path.resolve(strict=True)))
        try:
            check_pixels(int(video.get(cv2.CAP_PROP_FRAME_WIDTH)), int(video.get(cv2.CAP_PROP_FRAME_HEIGHT)))
            if not video.grab():
                raise InputError("is not a video that OpenCV can read")
            while True:
                grey = cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2GRAY)
                stamp = round(video.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
                yield Frame(images=(_view(grey, path, calibration, settings),), stamp_ns=stamp)
                if not video.grab():
                    return
        finally:
            video.release()


def _view(pixels: Array, path: Path, calibration: Calibration | None, settings: InputSettings) -> View:
    height, width = pixels.shape
    if calibration is None:  # boxes in a picture need no true camera
        return View(pixels, Camera(width, height, float(width), float(width), (width - 1) / 2, (height - 1) / 2))
    if (fitted := calibration.fitted(width, height)) is None:
        raise InputError(f"the calibration {calibration.misfit(width, height)}")
    return View(*fitted.ideal(pixels, is_raw(f"{path.absolute().parent.name}/{path.name}", settings.images_are)))
