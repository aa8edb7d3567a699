"""Publishes a bag, with `/clock`."""

import logging
import time
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock

from objrec_ros.nodes.base import LATCHED, LATCHED_TRANSFORMS, message_class
from objrec_ros.sensors.bags import Bag

_log = logging.getLogger(__name__)

_TICK = 0.02  # seconds between clock messages
_LOOP_PAUSE = 0.1
_RENAMED = {"tf/msg/tfMessage": "tf2_msgs/msg/TFMessage"}


def play_bag(path: Path, rate: float, loop: bool, wait: float, remappings: Sequence[str]) -> None:
    rules = [word for rule in remappings for word in ("--remap", rule)]
    rclpy.init(args=["--ros-args", *rules], signal_handler_options=SignalHandlerOptions.NO)
    try:
        with Bag(path) as bag, suppress(KeyboardInterrupt):
            player = Player(Node("objrec_player", start_parameter_services=False), bag)
            player.wait_for_subscribers(wait)
            player.play(rate)
            while loop:
                time.sleep(_LOOP_PAUSE)
                player.play(rate)
            player.flush()
    finally:
        rclpy.shutdown()


def _quality(name: str, kind: str) -> QoSProfile:
    """What a bag may hold only once is latched, for subscribers that come late."""
    if name.endswith("tf_static"):
        return LATCHED_TRANSFORMS
    if kind.endswith("/CameraInfo"):
        return QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    return LATCHED if name.endswith("models") else QoSProfile(depth=10)


class Player:
    def __init__(self, node: Node, bag: Bag) -> None:
        self._bag = bag
        self._clock = node.create_publisher(Clock, "/clock", 1)
        self._publishers = {}
        for name, topic in bag.topics.items():
            if name in ("/clock", "/rosout", "/parameter_events"):
                continue
            try:
                kind = message_class(_RENAMED.get(topic.type, topic.type))
            except (ImportError, AttributeError):
                _log.warning(f"{name} is left out: {topic.type} is not installed")
                continue
            try:
                self._publishers[name] = node.create_publisher(kind, name, _quality(name, topic.type))
            except InvalidTopicNameException:
                _log.warning(f"{name} is left out: ROS 2 does not allow that name")

    def wait_for_subscribers(self, seconds: float) -> None:
        """Until some have come and no more are coming, or the time is up."""
        deadline, before = time.monotonic() + seconds, 0
        while time.monotonic() < deadline:
            count = sum(each.get_subscription_count() for each in self._publishers.values())
            if count and count == before:
                return
            before = count
            time.sleep(0.5)

    def play(self, rate: float) -> None:
        began, first = time.monotonic(), None
        for topic, time_ns, message in self._messages():
            first = time_ns if first is None else first
            while (ahead := (time_ns - first) / 1e9 / rate - (time.monotonic() - began)) > 0:
                self._tick(time_ns - round(ahead * rate * 1e9))
                time.sleep(min(ahead, _TICK))
            self._tick(time_ns)
            self._publishers[topic].publish(message)

    def flush(self) -> None:
        for publisher in self._publishers.values():
            publisher.wait_for_all_acked(Duration(seconds=2))

    def _messages(self) -> Iterator[tuple[str, int, Any]]:
        if not self._bag.ros1:
            return ((topic, time_ns, bytes(data)) for topic, time_ns, data in self._bag.records(self._publishers))
        return (
            (topic, time_ns, as_ros_message(message))
            for topic, time_ns, message in self._bag.messages(self._publishers)
        )

    def _tick(self, time_ns: int) -> None:
        clock = Clock()
        clock.clock.sec, clock.clock.nanosec = divmod(time_ns, 10**9)
        self._clock.publish(clock)


def as_ros_message(value: Any, field_type: str = "") -> Any:
    """One of rosbags' messages as rclpy's. ROS 1 has some more fields, and some in upper case."""
    if isinstance(value, list):
        return [as_ros_message(item) for item in value]
    if hasattr(value, "__msgtype__"):
        kind = message_class(_RENAMED.get(value.__msgtype__, value.__msgtype__))
        found = {name.lower(): getattr(value, name) for name in value.__dataclass_fields__}
        fields = kind.get_fields_and_field_types()
        return kind(**{name: as_ros_message(found[name], fields[name]) for name in fields if name in found})
    if field_type == "octet":
        return bytes([value % 256])
    if isinstance(value, np.ndarray):
        return array("B", value.tobytes()) if value.dtype == np.uint8 else value.tolist()
    return value
