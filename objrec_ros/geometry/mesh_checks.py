"""Looks over a mesh or cloud file before Open3D does, which sets memory aside for whatever a file states."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from objrec_ros import limits
from objrec_ros.errors import InputError, concerning

_HEADER_BYTES, _BLOCK_BYTES = 1 << 16, 1 << 20
_STL_HEADER, _STL_FACET = 84, 50  # bytes, in the binary form
_GLTF_TRIANGLES = 4  # the modes below are points and lines, and those above strips and fans


def stated(header: bytes, key: bytes) -> int:
    found = re.search(rb"^" + key + rb"[ \t]+(\d+)", header, re.MULTILINE)
    return int(found[1]) if found else 0


def stated_words(header: bytes, key: bytes) -> list[bytes]:
    found = re.search(rb"^" + key + rb"[ \t](.*)", header, re.MULTILINE)
    return found[1].split() if found else []


def check_triangles(count: int) -> None:
    limits.check_limit(count, limits.TRIANGLES, "triangles", "simplify the mesh")


def _check_points(count: int) -> None:
    limits.check_limit(count, limits.POINTS, "points", "thin or crop it")


def checked_header(path: Path, suffixes: tuple[str, ...]) -> bytes:
    """The start of a file that is within the limits, and has none of the faults that Open3D overlooks."""
    size, suffix = path.stat().st_size, path.suffix.lower()
    if suffix not in suffixes:
        raise InputError(f"{suffix or 'a name without an extension'} is not read: export it as {', '.join(suffixes)}")
    limits.check_limit(size, limits.MODEL_FILE_BYTES, "bytes", "simplify it, or save it in binary")
    with path.open("rb") as stream:
        header = stream.read(_HEADER_BYTES)
    if not header:
        raise InputError("is empty: copy or export it again")
    if header.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("is text in UTF-16: save it as UTF-8")
    if header.startswith(b"version https://git-lfs"):
        raise InputError("is only a pointer of Git LFS: run `git lfs pull`")
    if suffix == ".stl":
        _check_stl(path, header)
    elif suffix == ".obj":
        _check_obj(path)
    elif suffix in (".glb", ".gltf"):
        _check_gltf(path, header)
    else:
        _check_counts_in_header(path, header)
    return header


@contextmanager
def as_open3d_takes_it(path: Path, header: bytes) -> Iterator[Path]:
    """The file or, where Open3D would refuse or misread it for a trifle, a mended copy."""
    suffix, blocks = path.suffix.lower(), _blocks(path)
    if suffix == ".obj":  # loose lines and points become triangles, with corners from whatever follows in memory
        blocks = (re.sub(rb"(?m)^[lp][ \t].*", b"", block) for block in blocks)
    elif suffix == ".stl" and _is_text_stl(header):
        blocks = map(bytes.lower, blocks)
    elif not (_stl_padding(path, header) if suffix == ".stl" else header.startswith(codecs.BOM_UTF8)):
        yield path
        return
    with TemporaryDirectory() as folder:
        with concerning(f"copying it into {folder} (TMPDIR)"), (copy := Path(folder, path.name)).open("wb") as stream:
            stream.writelines(blocks)
            if suffix == ".stl" and not _is_text_stl(header):
                stream.truncate(path.stat().st_size - _stl_padding(path, header))
        yield copy


def _blocks(path: Path) -> Iterator[bytes]:
    """Each ends with a line, unless that is very long. A byte-order mark is left out."""
    with path.open("rb") as stream:
        yield stream.readline(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        while block := stream.read(_BLOCK_BYTES):
            yield block + stream.readline(_BLOCK_BYTES)


def _check_counts_in_header(path: Path, header: bytes) -> None:
    """PLY, PCD and OFF."""
    off = re.search(rb"OFF(?:\s|#.*\n)+(\d+)\s+(\d+)", header) if path.suffix.lower() == ".off" else None
    points, faces = (
        map(int, off.groups()) if off else (stated(header, b"element vertex"), stated(header, b"element face"))
    )
    points = max(points, stated(header, b"POINTS"), stated(header, b"WIDTH") * stated(header, b"HEIGHT"))
    check_triangles(faces)
    _check_points(points)
    if re.search(rb"(?ms)^(DATA ascii|format ascii.*^end_header)\s+[^\n]*,", header) or (
        off and b"," in header[off.end() :]
    ):
        raise InputError("has commas in its numbers: export it with decimal points and spaces, or in binary")
    if start := re.search(rb"(?m)^DATA ascii\s*", header):
        with path.open("rb") as stream:
            stream.seek(start.end())
            if sum(1 for _ in stream) < points:
                raise InputError("is cut short: copy or export it again")


def _is_text_stl(header: bytes) -> bool:
    return b"endfacet" in header.lower()  # binary ones may begin with "solid" too


def _stl_facets(header: bytes) -> int:
    return int.from_bytes(header[_STL_HEADER - 4 : _STL_HEADER], "little")


def _stl_padding(path: Path, header: bytes) -> int:
    return path.stat().st_size - _STL_HEADER - _STL_FACET * _stl_facets(header)


def _check_stl(path: Path, header: bytes) -> None:
    text = _is_text_stl(header)
    if not text and (padding := _stl_padding(path, header)) < 0:
        raise InputError("is cut short, or is no STL file: copy or export it again")
    check_triangles(sum(block.lower().count(b"endfacet") for block in _blocks(path)) if text else _stl_facets(header))
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - (_HEADER_BYTES if text else padding), 0))
        end = stream.read(_HEADER_BYTES)
    if text and b"endsolid" not in end.lower():
        raise InputError("is cut short: copy or export it again")
    if not text and len(end.strip(b"\0\x1a \r\n")) >= _STL_FACET - 2:
        raise InputError(f"holds more than the {_stl_facets(header)} triangles that it states: export it again")


def _check_obj(path: Path) -> None:
    triangles = points = 0
    for block in _blocks(path):
        faces = re.findall(rb"\nf[ \t]([^\n#]*)", b"\n" + block)
        triangles += len(b" ".join(faces).split()) - 2 * len(faces)
        points += block.count(b"\nv ")
        check_triangles(triangles)
        _check_points(points)


def _check_gltf(path: Path, header: bytes) -> None:
    with path.open("rb") as stream:
        if binary := header.startswith(b"glTF"):
            stream.seek(20)
        text = stream.read(min(int.from_bytes(header[12:16], "little"), path.stat().st_size) if binary else -1)
    try:
        scene = json.loads(text)
        counts = [int(accessor["count"]) for accessor in scene["accessors"]]
        # A mesh is copied for each node that shows it.
        meshes = [scene["meshes"][node["mesh"]] for node in scene.get("nodes", []) if "mesh" in node]
        parts = [part for mesh in meshes for part in mesh["primitives"]]
        corners = [counts[part.get("indices", part["attributes"]["POSITION"])] for part in parts]
        modes = [int(part.get("mode", _GLTF_TRIANGLES)) for part in parts]
        places = [buffer.get("uri", "data:") for buffer in scene["buffers"]]
        files = [place for place in places if not place.startswith("data:")]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError("is damaged, or is no glTF 2 file with a mesh: export it again") from None
    if missing := [file for file in files if not (path.parent / file).exists()]:
        raise InputError(f"keeps its mesh in {missing[0]}, which is not beside it: copy that too, or export it as GLB")
    if files and header.startswith(codecs.BOM_UTF8):  # a mended copy would not have those files beside it
        raise InputError("begins with a byte-order mark, which glTF forbids: save it without, or export it as GLB")
    if any(mode < _GLTF_TRIANGLES for mode in modes):
        raise InputError("holds lines or points: export its faces alone, or export it as STL or OBJ")
    check_triangles(sum(n // 3 if mode == _GLTF_TRIANGLES else n - 2 for n, mode in zip(corners, modes, strict=True)))
    _check_points(sum(counts[part["attributes"]["POSITION"]] for part in parts))
