"""The frames of whatever the user named: a bag, depth images, clouds, pictures or a video."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from objrec_ros.errors import InputError, concerning
from objrec_ros.frame import Frame
from objrec_ros.geometry.mesh_files import CLOUD_SUFFIXES
from objrec_ros.sensors import files
from objrec_ros.sensors.bags import Bag, bag_files, natural_order
from objrec_ros.sensors.calibration import Calibration, read_calibration
from objrec_ros.sensors.replay import Replay
from objrec_ros.settings import Settings

_log = logging.getLogger(__name__)

_FILE_PERIOD_NS = 10**8  # separate files are stamped as if taken at 10 Hz, for tracking and recording


@dataclass(frozen=True)
class Inputs:
    paths: Sequence[Path]
    topics: dict[str, str] = field(default_factory=dict)
    camera: Path | None = None
    viewpoint: Any = None

    def open(self, senses: Collection[str], settings: Settings, stack: ExitStack) -> "Frames":
        """Whatever can be told before the first frame is raised here. Bags stay open until `stack` closes."""
        sources: list[Path | Replay] = []
        calibration = read_calibration(self.camera) if self.camera else None
        for path in self.paths:
            with concerning(path):
                path.stat()
            if bag_files(path):
                if self.viewpoint:
                    raise InputError(f"{path}: --viewpoint is for files, and does nothing for a bag: leave it out")
                sources.append(Replay(stack.enter_context(Bag(path)), senses, settings, self.topics, calibration))
                continue
            if settings.target_frame:
                raise InputError(f'{path}: only a bag has the TF for a target frame: pass --target-frame ""')
            with concerning(path):
                sources += self._usable_files(path, senses)
        if self.topics and not any(isinstance(source, Replay) for source in sources):
            raise InputError(f"{', '.join(self.topics.values())}: only a bag has topics, so leave the option out")
        return Frames(sources, senses, settings, calibration, self.viewpoint)

    def _usable_files(self, path: Path, senses: Collection[str]) -> list[Path]:
        suffixes: tuple[str, ...] = (*CLOUD_SUFFIXES, ".png", ".tif", ".tiff", ".pgm") if "depth" in senses else ()
        suffixes += (*files.PICTURE_SUFFIXES, *files.VIDEO_SUFFIXES) if "image" in senses else ()
        candidates = sorted(path.iterdir(), key=natural_order) if path.is_dir() else [path]
        found = [file for file in candidates if file.suffix.lower() in suffixes and not file.name.startswith("._")]
        if not found:
            kinds = ", ".join(dict.fromkeys((".mcap", ".db3", ".bag", *suffixes)))
            raise InputError(f"is no input for this method, which takes {kinds}, or a folder of them")
        if "image" not in senses and not self.camera and any(f.suffix.lower() not in CLOUD_SUFFIXES for f in found):
            raise InputError("a depth image needs its calibration: pass --camera FILE.yaml")
        return found


class Frames:
    """Each frame with the name of its file, which is empty for the frames of a bag or a video."""

    def __init__(
        self,
        sources: Sequence[Path | Replay],
        senses: Collection[str],
        settings: Settings,
        calibration: Calibration | None,
        viewpoint: Any,
    ) -> None:
        self._sources, self._senses, self._settings = sources, senses, settings
        self._calibration, self._viewpoint = calibration, viewpoint
        videos = any(isinstance(each, Path) and each.suffix.lower() in files.VIDEO_SUFFIXES for each in sources)
        self.count = None if videos else sum(1 if isinstance(each, Path) else each.count for each in sources)

    def __iter__(self) -> Iterator[tuple[str, Frame]]:
        failed = 0
        for index, source in enumerate(self._sources):
            try:
                yield from self._read(index, source)
            except InputError as error:
                if len(self._sources) == 1:
                    raise
                failed += 1
                _log.warning(f"{error}; skipped")
        if failed == len(self._sources):
            raise InputError("none of the inputs could be read")

    def _read(self, index: int, source: Path | Replay) -> Iterable[tuple[str, Frame]]:
        calibration, settings = self._calibration, self._settings
        if isinstance(source, Replay):
            return (("", frame) for frame in source)
        if source.suffix.lower() in files.VIDEO_SUFFIXES:
            return (("", frame) for frame in files.video_frames(source, calibration, settings))
        if source.suffix.lower() in CLOUD_SUFFIXES:
            frame = files.cloud_frame(source, settings, self._viewpoint)
        elif "image" in self._senses:
            frame = files.picture_frame(source, calibration, settings)
        else:
            assert calibration is not None
            frame = files.depth_frame(source, calibration, settings)
        return [(str(source), replace(frame, stamp_ns=index * _FILE_PERIOD_NS))]
