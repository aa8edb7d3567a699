import errno
import gc
import os
import resource
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from objrec_ros import limits
from objrec_ros.errors import InputError
from objrec_ros.library.known import KnownObject, Picture
from objrec_ros.library.store import Library, object_name
from objrec_ros.simulation.solids import box

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def version(number, size=200_000):
    return KnownObject("cup", box(0.1, 0.2, 0.3), parts={"spin": {"a": np.full(size, number), "b": np.array(number)}})


def in_child(work):
    if not (pid := os.fork()):
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return pid


def test_sources_and_parts_come_back(tmp_path):
    pictures = tuple(Picture(np.full((3, 4), i, np.uint8), (1, 0, 2, i) if i % 2 else None) for i in range(12))
    parts = {"spin": {"level/0": np.arange(3.0)}, "rbf": {"text": np.array("x")}}
    Library(tmp_path / "new").save(KnownObject("cup", box(1, 2, 3), pictures, {"grasp": np.eye(4)}, parts))
    known = Library(tmp_path / "new").load("cup")
    np.testing.assert_array_equal(known.mesh.extent, (1, 2, 3))
    assert [(each.pixels[0, 0], each.box) for each in known.pictures] == [
        (i, each.box) for i, each in enumerate(pictures)
    ]
    np.testing.assert_array_equal(known.overrides["grasp"], np.eye(4))
    assert known.parts["spin"]["level/0"].tolist() == [0, 1, 2]
    assert list(Library(tmp_path / "new").load("cup", parts=["rbf"]).parts) == ["rbf"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Pièce café (2)", "Piece_cafe_2"),
        ("../../etc/passwd", "etc_passwd"),
        ("=SUM(A1)", "SUM_A1"),
        ("-rf", "rf"),
        ("\x1b[31m[bold]red\n", "31m_bold_red"),
        ("coffee-can", "coffee-can"),
        ("歯車", "歯車"),
        ("x" * 500, "x" * 60),
    ],
)
def test_names_stay_text(tmp_path, text, name):
    assert object_name(text) == object_name(name) == name
    library = Library(tmp_path)
    if text != name:
        with pytest.raises(InputError, match="cannot name an object"):
            library.save(KnownObject(text))
    library.save(KnownObject(name))
    assert library.names() == [name]


def test_missing_empty_damaged_and_newer_libraries_name_the_file_and_the_cure(tmp_path):
    library = Library(tmp_path / "parts")
    with pytest.raises(InputError, match="parts: there is no such library folder: add an object with `objrec learn"):
        library.load_all()
    library.save(version(1))
    whole = (file := library.path / "cup.npz").read_bytes()
    for damaged in (b"", whole[:-100], whole[:50_000] + b"?" + whole[50_001:]):
        file.write_bytes(damaged)
        with pytest.raises(InputError, match=r"cup\.npz: damaged.*objrec forget cup"):
            library.load_all()
    np.savez(file, format=2)
    with pytest.raises(InputError, match=r"cup\.npz: has format 2.*upgrade"):
        library.load_all()
    library.forget("cup")
    with pytest.raises(InputError, match="parts: the library is empty"):
        library.load_all()


def test_loading_never_unpickles(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    np.savez(tmp_path / "cup.npz", **{"format": 1, "overrides/x": np.array([Marker()])})
    with pytest.raises(InputError, match="damaged"):
        Library(tmp_path).load("cup")
    assert not (tmp_path / "ran").exists()


def test_limits_on_objects_and_their_size(tmp_path, monkeypatch):
    library = Library(tmp_path)
    library.save(version(1))
    monkeypatch.setattr(limits, "OBJECTS", 1)
    with pytest.raises(InputError, match="2 objects are more than the limit of 1"):
        library.save(KnownObject("other"))
    monkeypatch.setattr(limits, "OBJECT_BYTES", 1000)
    with pytest.raises(InputError, match="bytes for one object"):
        library.load("cup")


def test_a_writer_killed_at_any_moment_leaves_a_whole_object_to_readers(tmp_path):
    library, rng = Library(tmp_path), np.random.default_rng(0)
    library.save(version(0))

    def write_for_ever():
        for number in range(10**6):
            library.save(version(number))

    def assert_whole():
        part = library.load("cup").parts["spin"]
        assert library.names() == ["cup"] and (part["a"] == part["b"]).all()

    for _ in range(12):
        pid = in_child(write_for_ever)
        try:
            time.sleep(rng.uniform(0, 0.04))
            assert_whole()
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        assert_whole()
    library.save(version(7))
    assert sorted(file.name for file in tmp_path.iterdir()) == [".lock", "cup.npz"]


def test_a_write_that_finds_no_room_keeps_the_old_object(tmp_path):
    library = Library(tmp_path)
    library.save(version(1))

    def write_without_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        sys.unraisablehook = lambda _: os._exit(2)
        with pytest.raises(InputError, match=r"cup\.npz was not written: File too large"):
            library.save(version(2))
        gc.collect()

    assert os.waitpid(in_child(write_without_room), 0)[1] == 0
    assert library.load("cup").parts["spin"]["b"] == 1
    assert sorted(file.name for file in tmp_path.iterdir()) == [".lock", "cup.npz"]


@pytest.mark.parametrize("step", ["os.fsync", "pathlib.Path.replace"])
def test_a_disk_that_proves_full_only_after_the_writing_keeps_the_old_object(tmp_path, step):
    library = Library(tmp_path)
    library.save(version(1))
    full = OSError(errno.ENOSPC, "No space left on device")
    with patch(step, side_effect=full), pytest.raises(InputError, match=r"cup\.npz was not written: No space"):
        library.save(version(2))
    assert library.load("cup").parts["spin"]["b"] == 1
    assert sorted(file.name for file in tmp_path.iterdir()) == [".lock", "cup.npz"]


def test_two_writers_lose_nothing(tmp_path):
    library = Library(tmp_path)
    library.save(version(0, size=1))

    def count_up():
        for _ in range(15):
            with library.editing() as editor:
                editor.save(version(library.load("cup").parts["spin"]["b"] + 1, size=1))

    assert [os.waitpid(pid, 0)[1] for pid in [in_child(count_up), in_child(count_up)]] == [0, 0]
    assert library.load("cup").parts["spin"]["b"] == 30


def test_a_library_of_format_1_opens_and_finds_its_object(tmp_path, caplog):
    """The files in format_1 are never to be written again: they stand for the libraries that users already have."""
    from objrec_ros.frame import Frame
    from objrec_ros.geometry.poses import angle_between
    from objrec_ros.recognizer import Recognizer
    from objrec_ros.simulation.render import depth_view
    from objrec_ros.simulation.scenes import table_scene

    library = Library(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "library"))
    badge, step = library.load_all()
    assert [picture.box for picture in badge.pictures] == [(8, 8, 16, 16), None]
    np.testing.assert_allclose(step.mesh.extent, (0.12, 0.07, 0.06))
    recognizer, rng = Recognizer(library.path), np.random.default_rng(0)
    assert "relearning step" in caplog.text
    scene = table_scene([step.mesh], rng)
    (found,) = recognizer.detect(Frame(depth_view(scene, rng))).objects
    np.testing.assert_allclose(found.frame_from_object[:3, 3], scene.camera_from_object[0, :3, 3], atol=0.005)
    assert found.name == "step" and angle_between(found.frame_from_object, scene.camera_from_object[0]) < 0.05
    caplog.clear()
    Recognizer(library.path)
    assert not caplog.text and library.load("step").overrides.keys() == step.overrides.keys()


def test_no_flipped_bit_changes_what_is_loaded(tmp_path):
    library = Library(tmp_path)
    library.save(KnownObject("cup", overrides={"x": np.eye(2)}, parts={"spin": {"a": np.arange(3000.0)}}))
    whole = (file := tmp_path / "cup.npz").read_bytes()
    shape = whole.index(b"(3000,)")
    for place in [*range(shape - 8, shape + 8), *range(whole.index(b"PK\x01\x02"), len(whole))]:
        for bit in (1, 64):
            file.write_bytes(whole[:place] + bytes([whole[place] ^ bit]) + whole[place + 1 :])
            with suppress(InputError):
                known = library.load("cup", ["spin"])
                assert list(known.overrides) == ["x"] and known.parts["spin"]["a"].tolist() == list(range(3000))


def test_a_copy_under_an_unfit_name_is_told_how_to_be_renamed(tmp_path):
    Library(tmp_path).save(version(1, size=1))
    shutil.copy(tmp_path / "cup.npz", tmp_path / "cup (copy).npz")
    with pytest.raises(InputError, match=r"rename its file to cup_copy\.npz"):
        Library(tmp_path).load_all()
