"""A library on disk: a folder with one archive of plain arrays for each object. See docs/library.md."""

import fcntl
import io
import os
import re
import unicodedata
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

import numpy as np

from objrec_ros import limits
from objrec_ros.arrays import Array, Arrays
from objrec_ros.errors import InputError, concerning
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.library.known import KnownObject, Picture

FORMAT = 1
_LONGEST_NAME = 60  # characters, so that the file's name fits 255 bytes


def object_name(text: str) -> str:
    """A name that is safe as a file name, a TF frame, a CSV cell and on a terminal."""
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    name = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFC", unaccented))[:_LONGEST_NAME].strip("_-")
    if not name:
        raise InputError(f"{text!r} cannot name an object: it needs a letter or a digit")
    return name


class Library:
    """Readers need no lock, because a file is only ever replaced whole."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()

    def names(self) -> list[str]:
        return sorted(file.stem for file in self.path.glob("*.npz") if not file.name.startswith("."))

    def __contains__(self, name: str) -> bool:
        return self._file(name).exists()

    def load(self, name: str, parts: Collection[str] | None = None) -> KnownObject:
        """With all its learned parts, or with those among `parts` only."""
        self._require(name)
        with self._opened(name) as archive:
            keys = [key for key in _keys(archive) if parts is None or _part_of(key) in (None, *parts)]
            return _unpacked(name, {key: _array(archive, key) for key in keys})

    def part_names(self) -> set[str]:
        """The parts that any object has."""
        found = set()
        for name in self._some_names():
            with self._opened(name) as archive:
                found |= {part for key in _keys(archive) if (part := _part_of(key))}
        return found

    @contextmanager
    def _opened(self, name: str) -> Iterator[ZipFile]:
        with concerning(self._file(name)), self._file(name).open("rb") as stream:
            try:
                with ZipFile(stream) as archive:
                    _check_size(sum(member.file_size for member in archive.infolist()))
                    if (version := int(_array(archive, "format"))) > FORMAT:
                        raise InputError(f"has format {version}, and this version reads {FORMAT}: upgrade objrec_ros")
                    yield archive
            except (BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError) as error:
                cure = f"restore it from a backup, or run `objrec forget {name}` and learn it again"
                raise InputError(f"damaged, or not an object of a library ({error}): {cure}") from error

    def load_all(self, parts: Collection[str] | None = None) -> list[KnownObject]:
        return [self.load(name, parts) for name in self._some_names()]

    def _some_names(self) -> list[str]:
        with concerning(self.path):
            if self.path.is_file():
                raise InputError("is a file: name the library's folder")
            if not (names := self.names()):
                state = "the library is empty" if self.path.is_dir() else "there is no such library folder"
                raise InputError(f"{state}: add an object with `objrec learn MESH --library {self.path}`")
            limits.check_limit(len(names), limits.OBJECTS, "objects", "split the library")
        return names

    def save(self, known: KnownObject) -> None:
        with self.editing() as editor:
            editor.save(known)

    def forget(self, name: str) -> None:
        self._require(name)
        with self.editing(), concerning(self._file(name)):
            self._file(name).unlink(missing_ok=True)

    @contextmanager
    def editing(self) -> Iterator["Editor"]:
        """Keep other writers out, so that what is loaded here can be changed and saved without losing their work."""
        with concerning(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            lock = (self.path / ".lock").open("a")
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield Editor(self)

    def _file(self, name: str) -> Path:
        if name != object_name(name):
            cure = f"rename its file to {object_name(name)}.npz" if name in self.names() else None
            raise InputError(f"{name!r} cannot name an object in {self.path}: {cure or f'use {object_name(name)!r}'}")
        return self.path / f"{name}.npz"

    def _require(self, name: str) -> None:
        if name not in self:
            raise InputError(f"{self.path} has no object {name!r}; it has: {', '.join(self.names()) or 'none'}")


class Editor:
    """The right to write, held while the library is locked."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def save(self, known: KnownObject) -> None:
        library, arrays = self._library, _packed(known)
        file, unfinished = library._file(known.name), library.path / ".unfinished"
        with concerning(f"{file} was not written"):
            limits.check_limit(len({*library.names(), known.name}), limits.OBJECTS, "objects", "split the library")
            _check_size(sum(array.nbytes for array in arrays.values()))
            try:
                with unfinished.open("wb") as stream:
                    _write_archive(stream, arrays)
                    stream.flush()
                    os.fsync(stream.fileno())
                unfinished.replace(file)
            finally:
                unfinished.unlink(missing_ok=True)
            folder = os.open(library.path, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)


def _write_archive(stream: BinaryIO, arrays: Arrays) -> None:
    """As `np.savez`, which before NumPy 2 leaves its archive open on a full disk, and so ends in a traceback."""
    with ZipFile(stream, "w") as archive:
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _keys(archive: ZipFile) -> list[str]:
    """The table of contents has no checksum, and damage to it would make arrays vanish unnoticed."""
    for member in archive.infolist():
        archive.open(member).close()  # compares its name with the one before its data
        if member.comment or b"PK\x01\x02" in member.extra:  # a wrong length has swallowed the next entries
            raise BadZipFile("the table of contents is garbled")
    return [name.removesuffix(".npy") for name in archive.namelist()]


def _array(archive: ZipFile, key: str) -> Array:
    """Read whole, so that the checksum is tested before anything in it is believed."""
    return np.lib.format.read_array(io.BytesIO(archive.read(f"{key}.npy")), allow_pickle=False)


def _check_size(size: int) -> None:
    limits.check_limit(size, limits.OBJECT_BYTES, "bytes for one object", "use fewer pictures or triangles")


def _part_of(key: str) -> str | None:
    return key.split("/")[1] if key.startswith("parts/") else None


def _packed(known: KnownObject) -> Arrays:
    arrays: Arrays = {"format": np.array(FORMAT)}
    if known.mesh is not None:
        arrays["mesh/vertices"], arrays["mesh/triangles"] = known.mesh.vertices, known.mesh.triangles
        arrays["mesh/one_sided"] = np.array(known.mesh.one_sided)
    for index, picture in enumerate(known.pictures):
        arrays[f"pictures/{index}"] = picture.pixels
        if picture.box is not None:
            arrays[f"boxes/{index}"] = np.array(picture.box)
    arrays |= {f"overrides/{key}": np.asarray(array) for key, array in known.overrides.items()}
    arrays |= {
        f"parts/{part}/{key}": np.asarray(each) for part in known.parts for key, each in known.parts[part].items()
    }
    if pickled := [key for key, array in arrays.items() if array.dtype.hasobject]:
        raise TypeError(f"{pickled} are not plain arrays")
    return arrays


def _unpacked(name: str, arrays: Arrays) -> KnownObject:
    def under(prefix: str) -> Arrays:
        return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}

    mesh, pictures, boxes = under("mesh/"), under("pictures/"), under("boxes/")
    return KnownObject(
        name,
        Mesh(mesh["vertices"], mesh["triangles"], bool(mesh["one_sided"])) if mesh else None,
        tuple(
            Picture(pictures[index], tuple(boxes[index].tolist()) if index in boxes else None)
            for index in sorted(pictures, key=int)
        ),
        under("overrides/"),
        {part: under(f"parts/{part}/") for part in dict.fromkeys(key.split("/")[0] for key in under("parts/"))},
    )
