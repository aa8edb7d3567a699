"""A running node, and the cameras that send it variants."""

import time

from driver_messages import SECOND
from objrec_ros.msg import ObjectArray
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from variants import RAW, RECTIFIED, STREAMS, TF_STATIC
from vision_msgs.msg import Detection2DArray

from objrec_ros.messages import matrix
from objrec_ros.nodes.base import LATCHED
from objrec_ros.nodes.player import as_ros_message
from objrec_ros.sensors.transforms import stamp_ns
from objrec_ros.settings import Settings


class Robot:
    """The node's two forms of image are remapped crosswise, so that only the publisher's name can tell them apart."""

    def __init__(self, session, kind, parameters):
        self.session, self.now_ns = session, 0
        self._kind, self._settings, self._infos = kind, {}, None
        self._quality, self._latched = 10, None
        names = {"image_rect": RAW, "image_raw": RECTIFIED}
        rules = [f"{stream}/{form}:={stream}/{name}" for stream in STREAMS[kind] for form, name in names.items()]
        self.node = session.start(f"{kind}_node", {}, *rules, file=parameters)
        self._arrays = session.listen(ObjectArray, "objects")
        self._boxes = session.listen(Detection2DArray, "detections_2d")

    @property
    def answered(self):
        return [stamp_ns(each.header) for each in self._arrays]

    def restart_as_another_driver(self):
        """One with best effort, which sends each camera_info once, and whose time begins anew."""
        self.now_ns, self._quality, self._latched = 0, qos_profile_sensor_data, set()

    def outcome(self, variant):
        """Each object's pose and box, or None for a frame that is to be dropped; and what the node said."""
        self._configure(variant.settings)
        self.now_ns += 10 * SECOND
        earlier, objects = len(self.node.output), None
        infos, before = repr([feed.info for feed in variant.feeds(self._kind).values()]), self._infos
        if variant.said:
            burst = 8 if variant.result == "dropped" else 1
            self.session.until(lambda: variant.said in self.node.output[earlier:], lambda: self.flood(variant, burst))
        if variant.result != "dropped":
            if infos != before:  # an image that overtakes its new camera_info takes the one before
                self._answer(variant)
            objects = self._answer(variant)
        self._infos = infos
        assert "Traceback" not in self.node.output[earlier:]
        return objects, self.node.output[earlier:]

    def flood(self, variant, count):
        for _ in range(count):
            self.now_ns += SECOND // 10
            for topic, message in ({"/tf_static": TF_STATIC} | variant.messages(self._kind, self.now_ns)).items():
                if self._latched is None or not topic.endswith("camera_info"):
                    self.session.publish({topic: as_ros_message(message)}, self._quality)
                elif topic not in self._latched:
                    self.session.publish({topic: as_ros_message(message)}, LATCHED)
                    self._latched.add(topic)

    def _answer(self, variant):
        """Frames are lost until the node has subscribed, and meanwhile it goes on without an optional stream."""
        self._arrays.clear()
        self._boxes.clear()
        began_ns, sent = self.now_ns, 0.0

        def send_now_and_then():
            nonlocal sent
            if time.monotonic() - sent > 0.35:
                self.flood(variant, 1)
                sent = time.monotonic()

        def is_wanted(array):
            stamp = stamp_ns(array.header)
            fresh = stamp == 0 if "zero" in variant.said else began_ns < stamp <= self.now_ns
            if self._kind != "appearance":
                return fresh
            return fresh and (array.objects or variant.result != "same") and boxes_of(array)

        def boxes_of(array):
            return next((each for each in reversed(self._boxes) if each.header == array.header), None)

        array = self.session.until(lambda: next(filter(is_wanted, self._arrays), None), send_now_and_then)
        boxes = {each.id: _corner_and_size(each.bbox) for each in getattr(boxes_of(array), "detections", ())}
        return [(matrix(each.pose.pose), boxes.get(each.id)) for each in array.objects]

    def _configure(self, settings):
        if settings != self._settings:
            values = {name: getattr(Settings(), name) for name in self._settings} | settings
            changes = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
            request = SetParametersAtomically.Request(parameters=changes)
            service = f"{self._kind}_node/set_parameters_atomically"
            assert self.session.call(SetParametersAtomically, service, request).result.successful
            self._settings = settings


def _corner_and_size(box):
    return box.center.position.x - box.size_x / 2, box.center.position.y - box.size_y / 2, box.size_x, box.size_y
