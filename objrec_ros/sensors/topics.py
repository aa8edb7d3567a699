"""Which of a bag's topics carry which stream."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice
from typing import Any

from objrec_ros.errors import InputError
from objrec_ros.sensors.bags import Bag
from objrec_ros.sensors.calibration import from_camera_info, is_raw
from objrec_ros.sensors.images import DEPTH_ENCODINGS, encoding_of

_IMAGE, _COMPRESSED, _CLOUD, _INFO = (
    f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "PointCloud2", "CameraInfo")
)
_RIG_WORDS = {"left": "left|infra1|cam0", "right": "right|infra2|cam1", "third": "third|top|cam2"}
_TRANSPORT = "(/compressed|/compressedDepth|/zstd)?"
_NO_FRAME = "0"  # the RealSense SDK's frame for every image, whichever lens took it
_NOT_DEPTH = "confidence|disparity|amplitude|infra|(?<![a-z])ir(?![a-z])"


@dataclass(frozen=True)
class Source:
    image: str
    info: str | None  # None for a cloud, and where the calibration comes from a file


def _camera_of(topic: str) -> str:
    return re.sub(f"(/image(_raw|_rect|_color|_mono)*)?{_TRANSPORT}$", "", topic)


class TopicChooser:
    """`chosen` holds the topics that the user named, by stream."""

    def __init__(self, bag: Bag, chosen: Mapping[str, str]) -> None:
        self._bag = bag
        self._chosen = {stream: self._existing(topic) for stream, topic in chosen.items()}

    def sources(self, senses: Collection[str], calibrated: bool = False) -> dict[str, Source]:
        """The leading stream comes first. Depth is added to a camera where it is plain which depth is meant."""
        topics = {}
        if "edges" in senses:
            topics = self._rig()
        elif "image" in senses:
            likely = [topic for topic in self._pictures if "/depth/" not in topic]
            topics["camera"] = self._one("camera", likely or self._pictures)
        if "depth" in senses or ("camera" in topics and "depth" in self._chosen):
            topics["depth"] = self._one("depth", self._depths or self._of_type(_CLOUD) or self._named_depth)
        elif "camera" in topics:
            registered = [
                each for each in (*self._depths, *self._of_type(_CLOUD)) if self._is_registered(each, topics["camera"])
            ]
            topics |= {"depth": registered[0]} if registered else {}
        if calibrated and "edges" in senses:
            raise InputError("--camera is for one camera: a rig takes its calibration from the bag's camera_info")
        from_file = list(topics)[:calibrated]
        return {name: Source(topic, None if name in from_file else self._info(topic)) for name, topic in topics.items()}

    def _rig(self) -> dict[str, str]:
        """A pair that the user named gets no third camera unasked, since there is no option to leave one out."""
        topics: dict[str, str] = {}
        pair_is_named = {"left", "right"} <= self._chosen.keys()
        for stream, words in _RIG_WORDS.items():
            taken = {_camera_of(topic) for topic in (self._chosen | topics).values()}
            free = [topic for topic in self._pictures if _camera_of(topic) not in taken]
            likely = [topic for topic in free if re.search(f"(?<![a-z])({words})", topic.lower())]
            if stream != "third" or stream in self._chosen or (likely and not pair_is_named):
                topics[stream] = self._one(stream, likely)
        return topics

    def _existing(self, topic: str) -> str:
        offered = self._of_type(_IMAGE, _COMPRESSED, _CLOUD)
        if not (found := [each for each in offered if each.strip("/") == topic.strip("/")]):
            raise InputError(f"has no images or clouds on {topic}; it has them on: {', '.join(offered) or 'no topic'}")
        return found[0]

    def _of_type(self, *kinds: str) -> list[str]:
        return sorted(name for name, topic in self._bag.topics.items() if topic.type in kinds and topic.count)

    def _one(self, stream: str, candidates: list[str]) -> str:
        if stream in self._chosen:
            return self._chosen[stream]
        candidates = self._one_form_each(candidates)
        if len(candidates) == 1:
            return candidates[0]
        option = "--image" if stream == "camera" else f"--{stream}"
        if not (listed := ", ".join(candidates or self._of_type(_IMAGE, _COMPRESSED, _CLOUD))):
            raise InputError(f"has no images or clouds, only {', '.join(self._bag.topics)}: record the camera's topics")
        amount = "several topics" if candidates else "no topic"
        raise InputError(f"has {amount} for the {stream} stream: pick one with {option} TOPIC, from {listed}")

    def _one_form_each(self, topics: list[str]) -> list[str]:
        """Of the forms of one camera's image, the rectified and uncompressed one."""

        def rank(topic: str) -> tuple[bool, ...]:  # `compressed` makes an 8-bit JPEG of depth
            return is_raw(topic), self._bag.topics[topic].type != _IMAGE, not topic.endswith("/compressedDepth")

        cameras: dict[str, str] = {}
        for topic in sorted(topics, key=rank):
            cameras.setdefault(_camera_of(topic), topic)
        return sorted(cameras.values())

    @cached_property
    def _depths(self) -> list[str]:
        found = []
        for topic in self._of_type(_IMAGE, _COMPRESSED):
            for _, _, message in islice(self._bag.messages([topic]), 1):
                encoding, name = encoding_of(message), topic.lower()
                # A compressed image may state no more than "png".
                named = encoding in DEPTH_ENCODINGS if encoding != "png" else topic in self._named_depth
                if (encoding in ("16UC1", "32FC1") or (named and "depth" in name)) and not re.search(_NOT_DEPTH, name):
                    found.append(topic)
        return found

    @cached_property
    def _named_depth(self) -> list[str]:
        """Whatever their pixels are: if there is nothing better, their frames are refused with the cause."""
        named = [topic for topic in self._of_type(_IMAGE, _COMPRESSED) if "depth" in topic.lower()]
        return [topic for topic in named if not re.search(f"colou?r|rgb|left|right|{_NOT_DEPTH}", topic.lower())]

    @cached_property
    def _pictures(self) -> list[str]:
        pictures = [topic for topic in self._of_type(_IMAGE, _COMPRESSED) if topic not in self._depths]
        return pictures + [
            topic for topic in self._depths if re.search("left|right|third", topic) and "depth" not in topic
        ]

    def _first(self, topic: str) -> Any:
        return next(self._bag.messages([topic]))[2]

    def _is_registered(self, depth: str, camera: str) -> bool:
        """Whether the two have one frame and, unless the depth is a cloud, one field of view."""
        try:
            first, second = (self._first(each) for each in (depth, camera))
            infos = [self._first(info) for each in (depth, camera) if (info := self._info(each))]
            views = [from_camera_info(info).rectified for info in infos]
        except (InputError, StopIteration):
            return False
        angles = [view.width / view.fx for view in views]
        return first.header.frame_id == second.header.frame_id != _NO_FRAME and abs(angles[0] - angles[-1]) < 0.01

    def _info(self, image: str) -> str | None:
        """The camera_info beside the image."""
        if self._bag.topics[image].type == _CLOUD:
            return None
        # The RealSense SDK has NAME/image/data and NAME/info/camera_info.
        namespace = re.sub(f"(image/data|[^/]*{_TRANSPORT})$", "", image, count=1)
        beside = f"({re.escape(namespace)}(info/)?|{re.escape(image)}/)[^/]*"
        infos = [each for each in self._of_type(_INFO) if re.fullmatch(beside, each)]
        if not infos and len(self._of_type(_INFO)) == len(self._of_type(_IMAGE, _COMPRESSED)) == 1:
            return self._of_type(_INFO)[0]
        if not infos:
            raise InputError(f"has no {namespace}camera_info for {image}: record that too, or pass --camera FILE.yaml")
        return max(infos, key=lambda each: SequenceMatcher(None, each, image).ratio())
