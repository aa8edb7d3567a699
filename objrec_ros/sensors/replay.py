"""The frames of a bag, assembled as a node would."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from objrec_ros.errors import InputError, concerning
from objrec_ros.frame import Frame
from objrec_ros.sensors.assembler import Assembler
from objrec_ros.sensors.bags import Bag
from objrec_ros.sensors.calibration import Calibration
from objrec_ros.sensors.capture import Capture
from objrec_ros.sensors.topics import TopicChooser
from objrec_ros.settings import Settings

_log = logging.getLogger(__name__)

_TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


class Replay:
    """Iterates over the frames that serve the senses "depth", "edges" or "image". Skipped ones are logged.

    `topics` picks by stream where the bag has several, and `calibration` stands in for a single camera's camera_info.
    """

    def __init__(
        self,
        bag: Bag,
        senses: Collection[str],
        settings: Settings,
        topics: Mapping[str, str] | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self._bag, self._settings, self._calibration = bag, _with_recorded_unit(bag, settings), calibration
        with concerning(bag.path):
            self._sources = TopicChooser(bag, topics or {}).sources(senses, calibrated=calibration is not None)
        self._optional = [] if "depth" in senses else ["depth"]
        self.count = bag.topics[next(iter(self._sources.values())).image].count

    def __iter__(self) -> Iterator[Frame]:
        assembler, frames = Assembler(list(self._sources), self._settings, self._optional), 0
        for stream in self._sources:
            assembler.expect(stream)
        if self._calibration:
            assembler.calibrations[next(iter(self._sources))] = self._calibration
        for capture in self._captures(assembler):
            try:
                frame = capture.frame()
            except InputError as error:
                _log.warning(f"{error}; frame skipped")
                continue
            frames += 1
            yield frame
        if not frames:
            raise InputError(f"{self._bag.path}: none of its {self.count} frames could be used")

    def _captures(self, assembler: Assembler) -> Iterator[Capture]:
        bag, sources = self._bag, self._sources
        needs_tf = len(sources) > 1 or self._settings.target_frame
        tf = [name for name, topic in bag.topics.items() if needs_tf and topic.type in _TF_TYPES]
        # What is sent once may have been recorded after the first images.
        for _, _, message in bag.messages([name for name in tf if name.endswith("static")]):
            assembler.add_transforms(message, static=True)
        infos = [(stream, source.info) for stream, source in sources.items() if source.info]
        for stream, info in infos:
            for _, _, message in islice(bag.messages([info]), 1):
                assembler.add_info(stream, message, info)
        wanted = {*tf, *(info for _, info in infos), *(source.image for source in sources.values())}
        for topic, _, message in bag.messages(wanted):
            if topic in tf:
                yield from assembler.add_transforms(message, static=topic.endswith("static"))
            for stream, source in sources.items():
                if topic == source.info:
                    yield from assembler.add_info(stream, message, topic)
                elif topic == source.image:
                    yield from assembler.add_image(stream, message, topic)
            _log_problems(assembler)
        yield from assembler.finish()
        _log_problems(assembler)


def _with_recorded_unit(bag: Bag, settings: Settings) -> Settings:
    """The RealSense SDK records its depth unit, which holds unless the user has set another."""
    topics = [name for name in bag.topics if name.endswith("/option/Depth Units/value")]
    if len(topics) == 1 and settings.depth_scale == Settings().depth_scale:
        for _, _, unit in bag.messages(topics):
            return replace(settings, depth_scale=float(unit.data))
    return settings


def _log_problems(assembler: Assembler) -> None:
    for problem in assembler.problems.elements():
        _log.warning(problem)
    assembler.problems.clear()
