"""The messages of a ROS 1 or ROS 2 bag, streamed as far as its data goes."""

import logging
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from objrec_ros.errors import InputError, concerning
from objrec_ros.sensors.salvage import SalvagedFile, unzipped, zstd

_log = logging.getLogger(__name__)

_BAG_FILE = re.compile(r"(?!\._).*\.(mcap|db3|bag)(\.zstd|\.active)?", re.IGNORECASE)  # ._ is macOS's litter
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no CDR message begins so


@dataclass(frozen=True)
class Topic:
    type: str
    count: int


@cache
def ros2_types() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


def natural_order(file: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name)


def bag_files(path: Path) -> list[Path]:
    """The file, or a folder's files in the order of their numbers. `metadata.yaml` is not needed."""
    files = [file for file in (path.iterdir() if path.is_dir() else [path]) if _BAG_FILE.fullmatch(file.name)]
    files = [file for file in files if file.with_suffix("") not in files]  # `ros2 bag play` leaves unzipped copies
    return sorted(files, key=natural_order)


def _report_gaps(files: list[Path]) -> None:
    numbered = [(file, int(found[1])) for file in files if (found := re.search(r"_(\d+)\.\w", file.name))]
    for (earlier, first), (later, second) in pairwise(numbered):
        if second > first + 1:
            _log.warning(f"{later.parent}: the files between {earlier.name} and {later.name} are missing")


class Bag:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.topics: dict[str, Topic] = {}
        self._stack = ExitStack()
        self._readers: list[tuple[Path, Any]] = []
        self._ros1_types: dict[str, Typestore] = {}

    def __enter__(self) -> "Bag":
        with ExitStack() as self._stack, concerning(self.path):
            self.path.stat()
            if not (files := bag_files(self.path)):
                raise InputError("not a bag: expected a .mcap, .db3 or .bag file, or a folder of them")
            _report_gaps(files)
            self.ros1 = files[0].name.lower().endswith((".bag", ".bag.active", ".bag.zstd"))
            self._readers = [(file, self._open(file)) for file in files]
            for connection in (each for _, reader in self._readers for each in reader.connections):
                earlier = self.topics.get(connection.topic, Topic(connection.msgtype, 0))
                self.topics[connection.topic] = Topic(earlier.type, earlier.count + connection.msgcount)
            if not any(topic.count for topic in self.topics.values()):
                raise InputError("holds no message that can be read: it is empty, damaged or not a bag")
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def _open(self, file: Path) -> Any:
        plain = self._stack.enter_context(unzipped(file)) if file.suffix == ".zstd" else file
        if not Path(f"{plain}-wal").exists():  # rosbags overlooks what SQLite had not yet merged
            try:
                return self._stack.enter_context(rosbag1.Reader(plain) if self.ros1 else rosbag2.Reader(plain))
            except Exception as error:  # a damaged file fails in ways that rosbags does not wrap
                _log.debug(f"{file}: {error}")
        salvaged = SalvagedFile(plain)
        count = sum(connection.msgcount for connection in salvaged.connections)
        if count or file != self.path:
            _log.warning(f"{file}: was cut off or not closed; its data ends after {count} messages{salvaged.ending}")
        return salvaged

    def records(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """Topic, time of recording and serialised message."""
        for file, reader in self._readers:
            if not (connections := [each for each in reader.connections if each.topic in topics]):
                continue
            time = 0
            try:
                for connection, time, data in reader.messages(connections):
                    zipped = not self.ros1 and data[:4] == _ZSTD_MAGIC
                    yield connection.topic, time, zstd.decompress(data) if zipped else data
            except Exception as error:
                _log.warning(f"{file}: is damaged ({error}); its data ends at {time / 1e9:.3f} s")

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Topic, time of recording and message, for the standard types."""
        for topic, time, data in self.records(topics):
            kind = self.topics[topic].type
            try:
                message = self._from_ros1(topic, data) if self.ros1 else ros2_types().deserialize_cdr(data, kind)
            except (SerdeError, ValueError):
                _log.warning(f"{topic}: a message is not a valid {kind}, and is skipped")
                continue
            yield topic, time, message

    def _from_ros1(self, topic: str, data: bytes) -> Any:
        if topic not in self._ros1_types:
            found = next(each for _, reader in self._readers for each in reader.connections if each.topic == topic)
            self._ros1_types[topic] = get_typestore(Stores.EMPTY)
            self._ros1_types[topic].register(get_types_from_msg(found.msgdef.data, found.msgtype))
        types, kind = self._ros1_types[topic], self.topics[topic].type
        try:
            return types.deserialize_ros1(data, kind)
        except SerdeError:  # the RealSense SDK adds a number to each image, which its definition does not declare
            return types.deserialize_ros1(data[:-4], kind)
