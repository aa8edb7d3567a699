"""Sensor topics into the assembler, through subscriptions that suit whoever publishes them."""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from tf2_msgs.msg import TFMessage

from objrec_ros import limits
from objrec_ros.nodes.base import LATCHED_TRANSFORMS, BaseNode, message_class
from objrec_ros.sensors.assembler import Assembler
from objrec_ros.sensors.capture import Capture
from objrec_ros.settings import Settings

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

_log = logging.getLogger(__name__)

_IMAGES = (Image, CompressedImage)
_SILENT_AFTER = 3.0  # seconds
_BURST = 0.2  # seconds' worth of messages that may come at once


class Input:
    """A subscription that takes on its publishers' type, reliability and durability.

    Best effort loses most large images from a reliable publisher, and reliable gets none from a best-effort one.
    """

    def __init__(self, node: BaseNode, name: str, kinds: Sequence[type], receive: Callable[[Any], None]) -> None:
        self._node, self._name, self._kinds, self._receive = node, name, kinds, receive
        self.topic: str = node.resolve_topic_name(name)
        self.heard = self._due = 0.0
        self.publishers: list[Any] = []
        self._subscription: Any = None
        self._terms: tuple[type, bool, bool] | None = None

    def match(self, wanted: bool) -> None:
        self.publishers = self._node.get_publishers_info_by_topic(self._name)
        terms = self._offered() if wanted else None
        if terms == self._terms:
            return
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._terms, self._subscription = terms, terms and self._subscribe(*terms)

    def _offered(self) -> tuple[type, bool, bool]:
        if not self.publishers:
            return self._terms or (self._kinds[0], True, False)
        names = {f"sensor_msgs/msg/{kind.__name__}" for kind in self._kinds}
        if (name := self.publishers[0].topic_type) not in names:
            _log.warning(f"{self.topic} is a {name}, but must be a {' or a '.join(sorted(names))}")
            return self._kinds[0], True, False
        offers = [each.qos_profile for each in self.publishers]
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        # Only a calibration is worth having from before the node started.
        return message_class(name), reliable, latched and CameraInfo in self._kinds

    def _subscribe(self, kind: type, reliable: bool, latched: bool) -> Any:
        quality = QoSProfile(
            depth=2,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        # The default callback warns of a mismatch that the next `match` mends.
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        return self._node.create_subscription(kind, self._name, self._on_message, quality, event_callbacks=quiet)

    def _on_message(self, message: Any) -> None:
        self.heard = time.monotonic()
        self._receive(message)
        self._due = max(self._due, self.heard - _BURST) + 1 / limits.MESSAGE_RATE
        if (early := self._due - time.monotonic()) > 0:
            _log.warning(
                f"{self.topic}: more than the limit of {limits.MESSAGE_RATE} messages a second, "
                "so only the newest are taken: lower its rate"
            )
            time.sleep(early)  # which leaves the interpreter to the worker, while the middleware drops the rest

    @property
    def live(self) -> bool:
        return bool(self.heard) and time.monotonic() - self.heard < _SILENT_AFTER


class Inputs:
    """Each stream has a `camera_info` and a few forms of image, of which the first that is heard is used."""

    def __init__(
        self,
        node: BaseNode,
        streams: Sequence[str],
        optional: Collection[str],
        settings: Settings,
        deliver: Callable[[Capture], None],
    ) -> None:
        self.assembler = Assembler(streams, settings, optional)
        self._node, self._optional, self._deliver = node, optional, deliver
        self._forms = {stream: self._forms_of(stream) for stream in streams}
        self._infos = [self._info(stream) for stream in streams]
        if settings.target_frame or len(streams) > 1:
            node.create_subscription(TFMessage, "/tf", partial(self._on_transforms, False), 100)
            node.create_subscription(TFMessage, "/tf_static", partial(self._on_transforms, True), LATCHED_TRANSFORMS)
        self._match()
        node.every(0.2, self._match)

    def silent(self) -> list[str]:
        """A sentence for each stream that is quiet, but for an optional one that has never been offered."""
        sentences = []
        for stream, forms in self._forms.items():
            offered = [form.topic for form in forms if form.publishers]
            expected = stream not in self._optional or offered or any(form.heard for form in forms)
            if expected and not any(form.live for form in forms):
                topics = " or ".join(offered or [form.topic for form in forms])
                sentences.append(f"{topics} is silent" if offered else f"nothing publishes {topics}")
        return sentences

    def waiting_for(self) -> str:
        """Why no capture is coming."""
        return "; ".join([*self.silent(), self.assembler.waiting_for()])

    def heard(self) -> list[str]:
        return [stream for stream, forms in self._forms.items() if any(form.live for form in forms)]

    def _forms_of(self, stream: str) -> list[Input]:
        forms = [self._image(stream, f"{stream}/{form}", _IMAGES) for form in ("image_rect", "image_raw")]
        return [*forms, self._image(stream, "points", [PointCloud2])] if stream == "depth" else forms

    def _image(self, stream: str, name: str, kinds: Sequence[type]) -> Input:
        topic = self._node.resolve_topic_name(name)
        return Input(self._node, name, kinds, lambda image: self._pass(self.assembler.add_image(stream, image, topic)))

    def _info(self, stream: str) -> Input:
        topic = self._node.resolve_topic_name(name := f"{stream}/camera_info")
        return Input(
            self._node, name, [CameraInfo], lambda info: self._pass(self.assembler.add_info(stream, info, topic))
        )

    def _on_transforms(self, static: bool, message: TFMessage) -> None:
        self._pass(self.assembler.add_transforms(message, static))

    def _pass(self, captures: list[Capture]) -> None:
        for capture in captures:
            self._deliver(capture)

    def _match(self) -> None:
        for info in self._infos:
            info.match(wanted=True)
        for forms in self._forms.values():
            for place, form in enumerate(forms):
                form.match(wanted=not any(better.live for better in forms[:place]))
