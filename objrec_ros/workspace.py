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

_IMAGE_MASKS = ("left_mask", "right_mask", "third_mask")
_FADE = 24  # pixels round a mask over which a grey image fades into the fill
_FILL_CELL = 16  # pixels


class Workspace:
    def __init__(self, settings: WorkspaceSettings, largest_diameter: float) -> None:
        self._box = np.reshape(settings.box, (2, 3)) if any(settings.box) else None
        self._reach = float(largest_diameter)
        names = ("mask", *_IMAGE_MASKS)
        self._masks = {name: _Mask(name, path) for name in names if (path := getattr(settings, name))}

    def limit(self, frame: Frame) -> Frame:
        """Hide the gripper, and blank the depth that has no bearing on the box.

        What lies before and behind the box stays, and so does the table around it: poses are verified against those.
        """
        if frame.frame_id == REHEARSAL:
            return frame
        depth = self.unmasked_depth(frame)
        if depth is not None and self._box is not None:
            grown = self._box + np.array([[-self._reach], [self._reach]])
            camera_from_target = inverse(target_from_sensor(frame) @ depth.frame_from_camera)
            corners = transform(camera_from_target, np.array(list(product(*grown.T))))
            if corners[:, 2].min() > 0.01:
                outline = cv2.convexHull(depth.camera.project(corners).clip(-1e6, 1e6).astype(np.int32))
                inside = cv2.fillConvexPoly(np.zeros(depth.pixels.shape, np.uint8), outline, (1,))
                depth = replace(depth, pixels=depth.pixels * inside)
        images = tuple(
            self._masks[name].painted_out(view) if name in self._masks else view
            for name, view in zip(_IMAGE_MASKS, frame.images, strict=False)
        )
        return replace(frame, depth=depth, images=images)

    def unmasked_depth(self, frame: Frame) -> View | None:
        if frame.depth is None or "mask" not in self._masks or frame.frame_id == REHEARSAL:
            return frame.depth
        return self._masks["mask"].blanked(frame.depth)

    def holds(self, points_in_target: Array) -> Array:
        if self._box is None:
            return np.ones(len(points_in_target), bool)
        return np.all((self._box[0] <= points_in_target) & (points_in_target <= self._box[1]), axis=1)


class _Mask:
    def __init__(self, name: str, path: str) -> None:
        self._title, picture = f"workspace.{name}: {path}", cv2.imread(path, cv2.IMREAD_GRAYSCALE)
        if picture is None:
            raise InputError(f"{self._title} is missing or is not a picture")
        if not picture.any():
            raise InputError(f"{self._title} is all black: paint what is not the gripper white, not transparent")
        self._clear = picture > picture.max() // 2
        distances = cv2.distanceTransform(self._clear.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        self._weights = np.minimum(distances, _FADE) / np.float32(_FADE)
        cells = (picture.shape[1] // _FILL_CELL + 1, picture.shape[0] // _FILL_CELL + 1)
        hidden = cv2.resize((~self._clear).astype(np.float32), cells, interpolation=cv2.INTER_AREA)
        self._hidden_cells = (hidden > 0).astype(np.uint8)

    def blanked(self, depth: View) -> View:
        self._check(depth, "depth image")
        return replace(depth, pixels=depth.pixels * self._clear)

    def painted_out(self, image: View) -> View:
        """Filled in smoothly from around, since the outline of a blank would be an edge."""
        self._check(image, "image")
        coarse = cv2.resize(image.pixels, self._hidden_cells.shape[::-1], interpolation=cv2.INTER_AREA)
        fill = cv2.blur(cv2.inpaint(coarse, self._hidden_cells, 2, cv2.INPAINT_NS), (3, 3))
        fill = cv2.resize(fill, image.pixels.shape[::-1])
        return replace(image, pixels=cv2.blendLinear(image.pixels, fill, self._weights, 1 - self._weights))

    def _check(self, view: View, what: str) -> None:
        if self._clear.shape != view.pixels.shape:
            sizes = ["{1}x{0}".format(*each.shape) for each in (self._clear, view.pixels)]
            raise InputError(f"{self._title} is {sizes[0]}, but the {what} is {sizes[1]}")


def target_from_sensor(frame: Frame) -> Array:
    """Without a `target_frame`, the sensor's own frame is the target."""
    return np.eye(4) if frame.target_from_frame is None else frame.target_from_frame
