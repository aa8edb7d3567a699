"""Reads bag files that were never closed. They lack the index that rosbags needs, so their records are walked."""

import bz2
import io
import shutil
import sqlite3
import struct
import sys
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import lz4.frame
from rosbags.interfaces import MessageDefinition, MessageDefinitionFormat

from objrec_ros.errors import concerning

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["SalvagedFile", "unzipped", "zstd"]

_LARGEST_RECORD = 1 << 30
_DAMAGE = (EOFError, OSError, KeyError, ValueError, RuntimeError, struct.error, sqlite3.Error, zstd.ZstdError)


@dataclass(eq=False)
class Connection:
    """The fields of rosbags' own that `Bag` uses."""

    topic: str
    msgtype: str
    msgdef: MessageDefinition | None = None
    msgcount: int = 0


_Records = Iterator[tuple[Connection, int, bytes]]


@contextmanager
def unzipped(file: Path) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        plain = Path(folder, file.stem)
        with (
            concerning(f"unpacking into {folder} (TMPDIR)"),
            zstd.open(file) as source,
            plain.open("wb") as copy,
            suppress(EOFError, zstd.ZstdError),
        ):
            shutil.copyfileobj(source, copy)
        yield plain


class SalvagedFile:
    def __init__(self, path: Path) -> None:
        self._path, latest = path, 0
        found: dict[str, Connection] = {}
        for connection, time, _ in self._records():
            found.setdefault(connection.topic, connection).msgcount += 1
            latest = max(latest, time)  # the RealSense SDK mixes in records of time zero
        self.connections = list(found.values())
        self.ending = f", at {latest / 1e9:.3f} s" if found else ""

    def messages(self, connections: Collection[Connection]) -> _Records:
        topics = {connection.topic for connection in connections}
        return (record for record in self._records() if record[0].topic in topics)

    def _records(self) -> _Records:
        with self._path.open("rb") as stream, suppress(*_DAMAGE):
            if stream.read(8) == b"\x89MCAP0\r\n":
                yield from _mcap(stream, {}, {})
            elif stream.seek(0) == 0 and stream.read(13) == b"#ROSBAG V2.0\n":
                yield from _ros1(stream, {})
            else:
                yield from _sqlite(self._path)


def _exactly(stream: BinaryIO, size: int) -> bytes:
    if size > _LARGEST_RECORD or len(data := stream.read(size)) < size:
        raise EOFError
    return data


def _number(stream: BinaryIO, size: int) -> int:
    return int.from_bytes(_exactly(stream, size), "little")


def _field(stream: BinaryIO) -> bytes:
    return _exactly(stream, _number(stream, 4))


def _chunk(stream: BinaryIO, size: int, compression: bytes) -> BinaryIO:
    """As much of a chunk as is there."""
    data = stream.read(min(size, _LARGEST_RECORD))
    makers = {b"zstd": zstd.ZstdDecompressor, b"lz4": lz4.frame.LZ4FrameDecompressor, b"bz2": bz2.BZ2Decompressor}
    return io.BytesIO(makers[compression]().decompress(data, _LARGEST_RECORD))


def _mcap(stream: BinaryIO, schemas: dict[int, str], channels: dict[int, Connection]) -> _Records:
    schema, channel, message, chunk = 3, 4, 5, 6
    while opcode := int.from_bytes(stream.read(1), "little"):  # a power loss may leave zeros
        size = _number(stream, 8)
        if opcode == chunk:
            _exactly(stream, 28)
            compression, size = _field(stream), _number(stream, 8)
            if compression:  # otherwise its records simply follow
                yield from _mcap(_chunk(stream, size, compression), schemas, channels)
            continue
        record = io.BytesIO(_exactly(stream, size))
        if opcode == schema:
            key = _number(record, 2)
            schemas[key] = _field(record).decode()
        elif opcode == channel:
            key, kind = _number(record, 2), schemas.get(_number(record, 2), "")
            channels[key] = Connection(_field(record).decode(), kind)
        elif opcode == message:
            key, _, time, _ = struct.unpack("<HIQQ", record.read(22))
            yield channels[key], time, record.read()


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(data), {}
    while stream.tell() < len(data):
        name, _, fields[name] = _field(stream).partition(b"=")
    return fields


def _ros1(stream: BinaryIO, connections: dict[bytes, Connection]) -> _Records:
    message, chunk, connection = b"\x02", b"\x05", b"\x07"
    while start := stream.read(4):
        header = _ros1_fields(_exactly(stream, int.from_bytes(start, "little")))
        size = _number(stream, 4)
        if header[b"op"] == chunk:
            if header[b"compression"] != b"none":  # the size of a chunk that was still open is zero
                yield from _ros1(_chunk(stream, size or _LARGEST_RECORD, header[b"compression"]), connections)
            continue
        data = _exactly(stream, size)
        if header[b"op"] == connection:
            about = _ros1_fields(data)
            definition = MessageDefinition(MessageDefinitionFormat.MSG, about[b"message_definition"].decode())
            kind = about[b"type"].decode().replace("/", "/msg/")
            connections[header[b"conn"]] = Connection(header[b"topic"].decode(), kind, definition)
        elif header[b"op"] == message:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield connections[header[b"conn"]], seconds * 10**9 + nanoseconds, data


def _sqlite(path: Path) -> _Records:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # accepts a file that is shorter than its header says
        topics = {key: Connection(*rest) for key, *rest in database.execute("SELECT id, name, type FROM topics")}
        last = -1  # a row at a time, since a cursor reads ahead and would fail before giving the last good one
        query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        while row := database.execute(query, (last,)).fetchone():
            last, key, time, data = row
            yield topics[key], time, data
