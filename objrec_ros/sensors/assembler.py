"""From messages in any order to complete captures. It knows no ROS, so it serves nodes and bags alike."""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from objrec_ros.arrays import Pose
from objrec_ros.errors import InputError, concerning
from objrec_ros.geometry.poses import inverse
from objrec_ros.geometry.scans import CloudCamera
from objrec_ros.sensors.calibration import Calibration, from_camera_info, is_raw
from objrec_ros.sensors.capture import Capture, Shot, is_cloud
from objrec_ros.sensors.images import image_size
from objrec_ros.sensors.synchroniser import QUEUE, Synchroniser
from objrec_ros.sensors.transforms import TransformBuffer, frame_name, stamp_ns
from objrec_ros.settings import Settings

_SECOND = 10**9
_SHORTEST_BASELINE = 1e-4  # metres
_MOST_PROBLEMS = 100  # different texts that are counted


class _NotYet(InputError):
    """What is lacking may still arrive."""


class Assembler:
    """Streams are "depth", "left", "right", "third" or "camera". The first gives the stamp and the frame.

    Optional streams are part of a capture while they are heard. Each `add_` method returns what it completed.
    """

    def __init__(self, streams: Sequence[str], settings: Settings, optional: Collection[str] = ()) -> None:
        self.settings = settings
        self.transforms = TransformBuffer()
        self.calibrations: dict[str, Calibration] = {}  # by stream, in place of its camera_info
        self.received: Counter[str] = Counter()  # by topic
        self.problems: Counter[str] = Counter()
        self.assembled = self.epoch = 0
        self._streams, self._optional = streams, optional
        seconds = {
            name: settings.depth_sync_tolerance if name == "depth" else settings.sync_tolerance for name in streams
        }
        self._synchroniser: Synchroniser[Shot] = Synchroniser(
            {name: round(each * _SECOND) for name, each in seconds.items()}, optional
        )
        self._infos: dict[str, deque[tuple[Any, str]]] = {name: deque(maxlen=QUEUE) for name in streams}
        self._topics: dict[str, str] = {}
        self._latest: dict[str, int] = {}  # stamps, by topic
        self._waiting: deque[dict[str, Shot]] = deque()
        self._obstacle = ""
        self._clouds = CloudCamera()

    def add_image(self, stream: str, message: Any, topic: str = "") -> list[Capture]:
        """An `Image`, a `CompressedImage` or, as depth, a `PointCloud2`."""
        topic, stamp = topic or stream, stamp_ns(message.header)
        self.received[topic] += 1
        if not stamp:
            self._note(f"{topic}: stamps are zero, so nothing can be matched by time: have the driver set them")
        elif stamp < self._latest.get(topic, 0):
            self.reset()
        previous = self._latest.get(topic, 0)
        self._latest[topic] = stamp or previous
        # A driver may offer one stream in several forms, such as depth and points: stay with one while it lasts.
        usual = self._topics.setdefault(stream, topic)
        if usual != topic and usual in self._latest and abs(stamp - self._latest[usual]) < _SECOND:
            return []
        self._topics[stream] = topic
        shot = Shot(message, topic, is_raw(topic, self.settings.images_are), previous)
        self._waiting.extend(self._synchroniser.add(stream, stamp, shot))
        return self._completed()

    def add_info(self, stream: str, message: Any, topic: str = "") -> list[Capture]:
        topic = topic or f"{stream}/camera_info"
        self.received[topic] += 1
        self._infos[stream].appendleft((message, topic))
        self.expect(stream)
        return self._completed()

    def expect(self, stream: str) -> None:
        """Have the next frames wait for an optional stream."""
        self._synchroniser.expect(stream)

    def add_transforms(self, message: Any, static: bool = False) -> list[Capture]:
        for stamped in message.transforms:
            try:
                self.transforms.add(stamped, static)
            except InputError as error:
                self._note(str(error))
        return self._completed()

    def finish(self) -> list[Capture]:
        """Give up waiting, at the end of a bag."""
        self._waiting.extend(self._synchroniser.groups(final=True))
        return self._completed(may_wait=0)

    def reset(self) -> None:
        """Forget all that belongs to a time that has jumped back."""
        self.epoch += 1
        self._synchroniser.clear()
        self._waiting.clear()
        self._latest.clear()
        self.transforms.forget_moving()

    def waiting_for(self) -> str:
        """Why nothing is coming out."""
        silent = [name for name in self._streams if name not in self._topics and name not in self._optional]
        reason = f"no image has arrived for {', '.join(silent)}" if silent else self._obstacle or "no new image"
        counts = ", ".join(f"{count} on {topic}" for topic, count in sorted(self.received.items()))
        return f"{reason} (messages so far: {counts or 'none'})"

    def _note(self, problem: str, count: int = 1) -> None:
        self._obstacle = problem
        if problem in self.problems or len(self.problems) < _MOST_PROBLEMS:
            self.problems[problem] += count

    def _completed(self, may_wait: int = QUEUE) -> list[Capture]:
        while self._synchroniser.unmatched:
            stream, count = self._synchroniser.unmatched.popitem()
            setting = "depth_sync_tolerance" if stream == "depth" else "sync_tolerance"
            self._note(
                f"{self._topics.get(stream, stream)}: silent, or its stamps are too far from those of "
                f"{self._topics[self._streams[0]]}: trigger the cameras together, or raise `{setting}`",
                count,
            )
        captures = []
        while self._waiting:
            try:
                captures.append(self._capture(self._waiting[0]))
                self._obstacle = ""
            except _NotYet as error:
                self._obstacle = str(error)
                if len(self._waiting) <= may_wait and not self._overtaken():
                    break
                self._note(str(error))
            except InputError as error:
                self._note(str(error))
            self._waiting.popleft()
        self.assembled += len(captures)
        return captures

    def _overtaken(self) -> bool:
        """Whether one of the next captures is complete: then what the oldest lacks will not come any more."""
        for place in {1, len(self._waiting) // 2, len(self._waiting) - 1} & set(range(1, len(self._waiting))):
            try:
                self._capture(self._waiting[place])
            except InputError:
                continue
            return True
        return False

    def _capture(self, shots: dict[str, Shot]) -> Capture:
        header = shots[self._streams[0]].message.header
        stamp, frame_id, target = stamp_ns(header), frame_name(header.frame_id), self.settings.target_frame
        target_from_frame = self._lookup(target, frame_id, stamp) if target else None
        shots = {name: replace(shot, calibration=self._calibration(name, shot)) for name, shot in shots.items()}
        lead = shots[self._streams[0]]
        placed = {name: replace(shot, frame_from_sensor=self._place(name, shot, lead)) for name, shot in shots.items()}
        return Capture(placed, stamp, frame_id or "camera", target_from_frame, self.settings, self._clouds, self.epoch)

    def _calibration(self, stream: str, shot: Shot) -> Calibration | None:
        """From the info with the image's own stamp, or else the latest, if it is for an image of that size."""
        if is_cloud(shot.message):
            return None
        with concerning(shot.topic):
            size = image_size(shot.message)
        if stream in self.calibrations:
            calibration, topic = self.calibrations[stream], "the calibration file"
        elif infos := self._infos[stream]:
            stamp = stamp_ns(shot.message.header)
            info, topic = next((each for each in infos if stamp_ns(each[0].header) == stamp), infos[0])
            in_step = len(infos) > 1 and stamp_ns(info.header) == shot.previous_ns < stamp
            if in_step and 0 < info.roi.width * info.roi.height < info.width * info.height:
                raise _NotYet(f"{topic}: has not arrived for this image, whose region of interest may have moved")
            with concerning(topic):
                calibration = from_camera_info(info)
        else:
            raise _NotYet(f"{shot.topic}: no camera_info has arrived for it")
        if (fitted := calibration.fitted(*size)) is None:
            raise _NotYet(f"{topic}: {calibration.misfit(*size)}")
        return fitted

    def _place(self, stream: str, shot: Shot, lead: Shot) -> Pose:
        """A camera's pose in the leading frame, from `p` or else from TF, so that no baseline counts twice."""
        if shot is lead:
            return np.eye(4)
        stamp = stamp_ns(lead.message.header)
        frames = lead.message.header.frame_id, shot.message.header.frame_id
        if stream == "depth":
            return self._lookup(*frames, stamp)
        assert lead.calibration is not None and shot.calibration is not None
        pose = inverse(lead.calibration.rig_from_image(lead.raw)) @ shot.calibration.rig_from_image(shot.raw)
        if np.linalg.norm(pose[:3, 3]) < _SHORTEST_BASELINE:
            pose = self._lookup(*frames, stamp, f", and the camera_info of {shot.topic} has a zero baseline in p")
        if np.linalg.norm(pose[:3, 3]) < _SHORTEST_BASELINE:
            raise InputError(f"{shot.topic}: zero baseline to {lead.topic}: give it in p of camera_info, or in TF")
        if stream == "right" and pose[0, 3] < -abs(pose[1, 3]):
            raise InputError(
                f"{shot.topic} lies to the left of {lead.topic}: the cameras are swapped, "
                "or the baseline has the wrong sign (the right camera's p[3] is -fx * baseline)"
            )
        return pose

    def _lookup(self, target: str, source: str, stamp: int, remark: str = "") -> Pose:
        pose = self.transforms.lookup(target, source, stamp)
        if pose is None:
            raise _NotYet(f"TF has no transform from {source!r} to {target!r} at the image's stamp{remark}")
        return pose
