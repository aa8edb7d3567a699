"""Where objects are sought: a box in the robot's frame, and a mask over the gripper's own fingers."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.errors import InputError
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.poses import inverse, transform
from objrec_ros.settings.arm import WorkspaceSettings

REHEARSAL = "(rehearsal)"  # the id of a made-up frame, which no mask or box was drawn for


class Workspace:
    def __init__(self, settings: WorkspaceSettings, largest_diameter: float) -> None:
        self._box = np.reshape(settings.box, (2, 3)) if any(settings.box) else None
        self._reach = float(largest_diameter)
        self._mask_path, self._mask = settings.mask, None
        if settings.mask:
            picture = cv2.imread(settings.mask, cv2.IMREAD_GRAYSCALE)
            if picture is None:
                raise InputError(f"workspace.mask: {settings.mask} is missing or is not a picture")
            self._mask = picture > picture.max() // 2

    def limit(self, frame: Frame) -> Frame:
        """Blank the depth that has no bearing on the box.

        What lies before and behind the box stays, and so does the table around it: poses are verified against those.
        """
        depth = self.unmasked_depth(frame)
        if depth is not None and self._box is not None and frame.frame_id != REHEARSAL:
            grown = self._box + np.array([[-self._reach], [self._reach]])
            camera_from_target = inverse(target_from_sensor(frame) @ depth.frame_from_camera)
            corners = transform(camera_from_target, np.array(list(product(*grown.T))))
            if corners[:, 2].min() > 0.01:
                outline = cv2.convexHull(depth.camera.project(corners).clip(-1e6, 1e6).astype(np.int32))
                inside = cv2.fillConvexPoly(np.zeros(depth.pixels.shape, np.uint8), outline, (1,))
                depth = replace(depth, pixels=depth.pixels * inside)
        return replace(frame, depth=depth)

    def unmasked_depth(self, frame: Frame) -> View | None:
        if frame.depth is None or self._mask is None or frame.frame_id == REHEARSAL:
            return frame.depth
        if self._mask.shape != frame.depth.pixels.shape:
            sizes = ["{1}x{0}".format(*each.shape) for each in (self._mask, frame.depth.pixels)]
            raise InputError(f"workspace.mask: {self._mask_path} is {sizes[0]}, but the depth image is {sizes[1]}")
        return replace(frame.depth, pixels=frame.depth.pixels * self._mask)

    def holds(self, points_in_target: Array) -> Array:
        if self._box is None:
            return np.ones(len(points_in_target), bool)
        return np.all((self._box[0] <= points_in_target) & (points_in_target <= self._box[1]), axis=1)


def target_from_sensor(frame: Frame) -> Array:
    """Without a `target_frame`, the sensor's own frame is the target."""
    return np.eye(4) if frame.target_from_frame is None else frame.target_from_frame
