"""Draws a recognising node's results: markers for RViz, and an overlay on the camera's image."""

import logging
import time
from collections import deque
from typing import Any

import numpy as np
from cv_bridge import CvBridge
from sensor_msgs.msg import Image
from visualization_msgs.msg import Marker, MarkerArray

from objrec_ros.drawing import colour_of, overlay
from objrec_ros.errors import InputError
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import transform
from objrec_ros.library.known import KnownObject
from objrec_ros.messages import matrix, numbers, result_from
from objrec_ros.msg import ModelArray, ObjectArray
from objrec_ros.nodes.base import LATCHED, BaseNode, run
from objrec_ros.nodes.inputs import Inputs
from objrec_ros.nodes.markers import geometry, marker, replacing_all
from objrec_ros.nodes.parameters import declare
from objrec_ros.sensors.capture import Capture
from objrec_ros.sensors.transforms import stamp_ns
from objrec_ros.settings import Settings
from objrec_ros.settings.nodes import DECODING, VisualizerOptions

_log = logging.getLogger(__name__)

_KEPT_IMAGES = 60  # results lag behind their images
_PATIENCE = 5.0  # seconds to wait for the first image
_FINGER, _WRIST = 0.04, 0.08  # metres back from the contacts


class VisualizerNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("visualizer_node")
        (self._options,) = declare(self, [VisualizerOptions()], ["rate", "stream", *DECODING], self._apply)
        self._markers = self.create_publisher(MarkerArray, "markers", 1)
        self._overlay = self.create_publisher(Image, "overlay", 1)
        self._known: dict[str, KnownObject] = {}
        self._triangles: dict[str, list[Any]] = {}
        self._array: ObjectArray | None = None
        self._drawn: dict[str, tuple[ObjectArray, int]] = {}
        self._captures: deque[Capture] = deque(maxlen=_KEPT_IMAGES)
        self._inputs: Inputs | None = None
        self._subscribed = 0.0
        self.create_subscription(ModelArray, "models", self._on_models, LATCHED)
        self.create_subscription(ObjectArray, "objects", self._on_objects, 1)
        self.every(1 / self._options.rate, self._draw)

    def _apply(self, options: VisualizerOptions) -> None:
        self._options = options

    def _on_models(self, array: ModelArray) -> None:
        for model in array.models:
            corners = np.array([each.vertex_indices for each in model.mesh.triangles], np.int32)
            mesh = Mesh(np.array([numbers(each) for each in model.mesh.vertices]), corners)
            shape = {"vertices": mesh.vertices - mesh.centre, "triangles": corners}
            self._known[model.name] = KnownObject(model.name, mesh, parts={"shape": shape})
            self._triangles[model.name] = [model.mesh.vertices[corner] for corner in corners.ravel()]
        self._drawn.clear()

    def _on_objects(self, array: ObjectArray) -> None:
        self._array = array

    def _draw(self) -> None:
        # Images are subscribed to only once an overlay is wanted.
        if self._inputs is None and self._overlay.get_subscription_count():
            settings = Settings(**{name: getattr(self._options, name) for name in DECODING})
            self._inputs = Inputs(self, [self._options.stream], (), settings, self._captures.append)
            self._subscribed = time.monotonic()
        if (array := self._array) is None:
            return
        if self._is_due(self._markers, array):
            markers = [each for found in array.objects for each in self._object_markers(found, array)]
            self._markers.publish(replacing_all(array.header, markers, self._options.lifetime))
        capture = next((each for each in reversed(self._captures) if each.stamp_ns == stamp_ns(array.header)), None)
        if capture is not None and self._is_due(self._overlay, array):
            self._publish_overlay(capture, array)
        elif self._inputs is not None and not self._captures and time.monotonic() - self._subscribed > _PATIENCE:
            _log.warning(f"no overlay: {self._inputs.waiting_for()}")

    def _is_due(self, publisher: Any, array: ObjectArray) -> bool:
        """Whether there is a new result, or a new subscriber."""
        drawn, audience = self._drawn.get(publisher.topic_name, (None, 0))
        self._drawn[publisher.topic_name] = (array, count := publisher.get_subscription_count())
        return count > audience or (count > 0 and drawn is not array)

    def _object_markers(self, found: Any, array: ObjectArray) -> list[Marker]:
        colour = colour_of(found.name)[::-1]
        if found.pose_kind == found.POSE_OF_MESH and found.name in self._triangles:
            points = self._triangles[found.name]
            body = marker("objects", Marker.TRIANGLE_LIST, colour, found.scale, pose=found.pose.pose, points=points)
        else:
            body = marker("objects", Marker.CUBE, colour, 1.0, alpha=0.5, pose=found.box_center, scale=found.box_size)
        text = f"{found.id.rpartition('/')[2]}:{found.score:.2f}"  # RViz draws spaces far too wide in small text
        label = marker("labels", Marker.TEXT_VIEW_FACING, (255, 255, 255), 0.015, text=text)
        reach = float(np.linalg.norm(numbers(found.box_size))) / 2
        centre = matrix(found.box_center)[:3, 3]
        towards = numbers(array.sensor_pose.position) - centre
        (label.pose.position,) = geometry.points(centre + reach * towards / np.linalg.norm(towards))
        grasps = [_grasp_marker(grasp, rank) for rank, grasp in enumerate(found.grasps[: self._options.grasps])]
        return [body, label, _symmetry_marker(found, reach), *_uncertainty_markers(found), *grasps]

    def _publish_overlay(self, capture: Capture, array: ObjectArray) -> None:
        try:
            picture = overlay(capture.frame(), result_from(array), list(self._known.values()))
        except InputError as error:
            _log.warning(f"{error}; no overlay")
            return
        image = CvBridge().cv2_to_imgmsg(picture, "bgr8")
        image.header = geometry.header(capture.stamp_ns, capture.frame_id)
        self._overlay.publish(image)


def _grasp_marker(grasp: Any, rank: int) -> Marker:
    """A fork: green if it is clear, orange if that could not be checked."""
    half = max(grasp.opening, grasp.width) / 2
    tips, knuckles = ([(0, side * half, -back) for side in (-1, 1)] for back in (0, _FINGER))
    lines = [tips[0], knuckles[0], tips[1], knuckles[1], *knuckles, (0, 0, -_FINGER), (0, 0, -_WRIST)]
    colour, alpha = (0, 220, 0) if grasp.clearance_checked else (255, 150, 0), 0.4 if rank else 1.0
    return marker("grasps", Marker.LINE_LIST, colour, 0.003, alpha, pose=grasp.pose, points=geometry.points(lines))


def _symmetry_marker(found: Any, reach: float) -> Marker:
    """Every axis about which the object can be turned onto itself."""
    symmetry = found.symmetry
    axes = np.reshape([*map(numbers, symmetry.axes), *(numbers(each.rotation) for each in symmetry.discrete)], (-1, 3))
    axes *= reach / np.linalg.norm(axes, axis=1, keepdims=True)
    ends = transform(matrix(found.pose.pose), np.hstack([axes, -axes]).reshape(-1, 3) + numbers(symmetry.center))
    return marker("symmetry", Marker.LINE_LIST, (255, 0, 255), 0.001, points=geometry.points(ends))


def _uncertainty_markers(found: Any) -> list[Marker]:
    """Three standard deviations of the position, along each of its principal directions."""
    variances, directions = np.linalg.eigh(found.pose.covariance.reshape(6, 6)[:3, :3])
    arms = 3 * np.sqrt(np.maximum(variances, 0))[:, None] * directions.T
    ends = geometry.points(np.hstack([arms, -arms]).reshape(-1, 3) + numbers(found.pose.pose.position))
    return [marker("uncertainty", Marker.LINE_LIST, (255, 60, 60), 0.001, points=ends)] if variances.any() else []


def main() -> None:
    run(VisualizerNode)
