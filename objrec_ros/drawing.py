"""A result drawn over its frame, so that each pose can be judged by eye."""

import colorsys
import zlib
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import inverse, transform
from objrec_ros.geometry.rendering import render_depth, shading
from objrec_ros.library.known import KnownObject
from objrec_ros.results import Detection, Grasp, Result

Colour = tuple[int, ...]

_WIDTHS = (640, 1920)  # smaller and larger images are brought within these
_FINGER = 0.04  # metres drawn
_AXIS_COLOURS = ((60, 60, 255), (60, 220, 60), (255, 120, 40))
_CHECKED, _UNCHECKED = (255, 255, 255), (0, 165, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def overlay(frame: Frame, result: Result, objects: Sequence[KnownObject] = ()) -> Array:
    """A BGR picture. An object among `objects` is drawn as its mesh, and any other as its box."""
    view = frame.images[0] if frame.images else frame.depth
    assert view is not None
    canvas = _Canvas(view, result, frame.depth if not frame.images else None)
    if (response := result.extras.get("response")) is not None:
        canvas.response(response)
    shapes = {known.name: known.parts["shape"] for known in objects if "shape" in known.parts}
    meshed = [each for each in result.objects if each.name in shapes and _is_fitted(each)]
    canvas.meshes([(each, Mesh(shapes[each.name]["vertices"], shapes[each.name]["triangles"])) for each in meshed])
    for found in result.objects:
        if found not in meshed:
            canvas.box(found)
        if found.hidden is not None:
            canvas.hidden(found)
        if found.frame_from_object is not None:
            canvas.axes(found)
        for grasp in found.grasps[:1]:
            canvas.grasp(grasp)
    for found in result.objects:
        canvas.label(found)
    return canvas.pixels


def _is_fitted(found: Detection) -> bool:
    return found.frame_from_bounds is not None and not found.principal_axes_only


def colour_of(name: str) -> Colour:
    return tuple(round(255 * each) for each in colorsys.hsv_to_rgb(zlib.crc32(name.encode()) * 0.618034 % 1, 0.8, 1.0))


def _relief(view: View) -> Array:
    """Depth as a lit surface that darkens with distance."""
    depth = view.pixels
    if not depth.any():
        return np.zeros(depth.shape, np.uint8)
    near, far = np.percentile(depth[depth > 0], (2, 98))
    smooth = cv2.bilateralFilter(depth, 7, float(near) / 80, 3)
    fading = 1 - 0.5 * np.clip((depth - near) / (far - near + 1e-9), 0, 1)
    return (235 * shading(smooth, view.camera) * fading).astype(np.uint8)


class _Canvas:
    def __init__(self, view: View, result: Result, depth: View | None) -> None:
        width = int(np.clip(view.camera.width, *_WIDTHS))
        self._zoom = min(width / view.camera.width, _WIDTHS[1] / view.camera.height)
        self._size = max(round(view.camera.width * self._zoom), 1), max(round(view.camera.height * self._zoom), 1)
        self._camera: Camera = view.camera.resized(*self._size)
        frame_from_sensor = np.eye(4) if result.frame_from_sensor is None else result.frame_from_sensor
        self._camera_from_frame = inverse(frame_from_sensor @ view.frame_from_camera)
        self._sensed = None if depth is None else cv2.resize(depth.pixels, self._size, interpolation=cv2.INTER_NEAREST)
        grey = view.pixels if depth is None else _relief(depth)
        self.pixels: Array = cv2.cvtColor(cv2.resize(grey, self._size), cv2.COLOR_GRAY2BGR)

    def meshes(self, meshed: Sequence[tuple[Detection, Mesh]]) -> None:
        """Shaded where nothing is in front, with outlines and inner depth edges throughout."""
        for found, mesh in sorted(meshed, key=lambda pair: -self._in_camera(pair[0])[2, 3]):
            mesh = mesh.scaled(found.scale or 1.0)
            pixels = self._camera.project(transform(self._in_camera(found), mesh.vertices))
            low, high = np.clip([pixels.min(axis=0) - 2, pixels.max(axis=0) + 3], 0, self._size).astype(int)
            (x, y), (width, height) = low.tolist(), (high - low).tolist()
            if min(width, height) < 2:
                continue
            camera = replace(self._camera, width=width, height=height, cx=self._camera.cx - x, cy=self._camera.cy - y)
            depth = render_depth(mesh, self._in_camera(found), camera)
            window, step = np.s_[y : y + height, x : x + width], 0.08 * float(np.linalg.norm(mesh.extent))
            shown = depth > 0
            if self._sensed is not None:
                shown &= (self._sensed[window] == 0) | (self._sensed[window] > depth - step)
            patch, colour = self.pixels[window], colour_of(found.name)
            patch[shown] = 0.5 * patch[shown] + 0.5 * shading(depth, camera)[shown, None] * colour
            behind = cv2.dilate(np.where(depth > 0, depth, np.float32(1e6)), np.ones((3, 3), np.uint8))
            patch[(depth > 0) & (behind > depth + step)] = colour

    def response(self, response: Array) -> None:
        low, high = np.percentile(response, 60), response.max()
        level = np.clip(cv2.resize((response - low).astype(np.float32), self._size) / (high - low + 1e-9), 0, 1)
        heat, share = cv2.applyColorMap((255 * level).astype(np.uint8), cv2.COLORMAP_INFERNO), 0.5 * level[..., None]
        self.pixels[:] = (1 - share) * self.pixels + share * heat

    def box(self, found: Detection) -> None:
        x, y, width, height = np.multiply(found.box, self._zoom)
        colour, centre = colour_of(found.name), np.array([x + width / 2, y + height / 2])
        self._lines(np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)]), colour)
        if found.rotation is not None:  # towards the top of the learned picture
            up = np.array([-np.sin(found.rotation), -np.cos(found.rotation)])
            self._lines(np.array([centre, centre + up * min(width, height) / 2]), colour)

    def hidden(self, found: Detection) -> None:
        assert found.hidden is not None
        x, y, width, height = np.multiply(found.box, self._zoom)
        stretch = np.array([[width / found.hidden.shape[1], 0, x], [0, height / found.hidden.shape[0], y]])
        mask = cv2.warpAffine(found.hidden.astype(np.uint8) * 255, stretch, self._size) > 127
        self.pixels[mask] = 0.5 * self.pixels[mask] + (0, 0, 127)

    def axes(self, found: Detection) -> None:
        """At the middle of the object, since a mesh's own origin may be far from it."""
        length = 0.05 if found.size is None else 0.4 * float(found.size.max())
        for direction, colour in zip(np.eye(3), _AXIS_COLOURS, strict=True):
            self._lines_in_space(self._in_camera(found), np.array([np.zeros(3), length * direction]), colour)

    def grasp(self, grasp: Grasp) -> None:
        half, pose = grasp.width / 2, self._camera_from_frame @ grasp.frame_from_grasp
        fingers = [(0, -half, 0), (0, -half, -_FINGER), (0, half, -_FINGER), (0, half, 0)]
        for points in (fingers, [(0, 0, -_FINGER), (0, 0, -1.6 * _FINGER)]):
            self._lines_in_space(pose, np.array(points), _CHECKED if grasp.clearance_checked else _UNCHECKED)

    def label(self, found: Detection) -> None:
        text = f"{found.name}{'' if found.id is None else f' #{found.id}'} {found.score:.2f}"
        size = 0.42 * max(self._size[0] / 900, 1)
        x, y = np.clip(np.multiply(found.box[:2], self._zoom), 0, self._size).astype(int).tolist()
        (width, height), below = cv2.getTextSize(text, _FONT, size, 1)
        x, y = max(min(x, self._size[0] - width), 0), max(y - below - 2, height + 1)
        self.pixels[y - height - 1 : y + below, x : x + width] //= 4
        cv2.putText(self.pixels, text, (x, y), _FONT, size, colour_of(found.name), 1, cv2.LINE_AA)

    def _in_camera(self, found: Detection) -> Pose:
        return self._camera_from_frame @ (
            found.frame_from_object if found.frame_from_bounds is None else found.frame_from_bounds
        )

    def _lines_in_space(self, camera_from_points: Pose, points: Array, colour: Colour) -> None:
        seen = transform(camera_from_points, points)
        if seen[:, 2].min() > 0.01:
            self._lines(self._camera.project(seen), colour)

    def _lines(self, pixels: Array, colour: Colour) -> None:
        sixteenths = np.round(16 * np.clip(pixels, -1e4, 1e4)).astype(np.int32)
        cv2.polylines(self.pixels, [sixteenths], False, colour, 1 + self._size[0] // 1000, cv2.LINE_AA, 4)
