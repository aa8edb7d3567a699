"""Each variant through each kind of node, and from a bag through the command line."""

import json
import re
import shutil
from collections import defaultdict
from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
from bag_writers import write_ros1, write_ros2
from command_line import objrec
from driver_messages import SECOND
from variants import (
    BARREL,
    BOX,
    CLEAN,
    EVERY,
    MESH,
    RAW,
    RECTIFIED,
    STREAMS,
    TF_STATIC,
    TRUTH,
    VARIANTS,
    Variant,
    clean_feeds,
    distorted,
    variants_of,
)

from objrec_ros.appearance.pyramid import overlaps
from objrec_ros.geometry.poses import angle_between, from_quaternion, transform
from objrec_ros.learning import teach
from objrec_ros.library.known import KnownObject, Picture
from objrec_ros.library.store import Library
from objrec_ros.settings.nodes import NODE_METHODS

CASES = [(kind, name) for kind in STREAMS for name in variants_of(kind)]


@pytest.fixture(scope="module")
def parameters(tmp_path_factory):
    """A file as Notepad saves it. Without tracking, no frame is helped by an earlier one."""
    folder = tmp_path_factory.mktemp("robot")
    known = KnownObject("bracket", MESH, (Picture(clean_feeds()["camera"].pixels, BOX),))
    teach(Library(folder / "library"), known, ["spin", "boundary", "rbf"])
    text = f"/**:\r\n  ros__parameters:\r\n    library: {folder}/library\r\n    tracking.enabled: false\r\n"
    (folder / "parameters.yaml").write_bytes(text.encode("utf-8-sig"))
    return folder / "parameters.yaml"


def assert_outcome(kind, variant, objects, said):
    """`objects` holds each one's pose and box, and is None if the frame was dropped."""
    assert not variant.said or re.search(f"/({'|'.join(variant.streams)})/.*{variant.said}", said), said
    assert (objects is None) == (variant.result == "dropped")
    if variant.result == "empty":
        assert all(pose is None for pose, _ in objects)
    if variant.result == "same":
        ((pose, box),) = objects
        assert np.linalg.norm(transform(pose, MESH.centre) - transform(TRUTH, MESH.centre)) < 0.002
        assert angle_between(pose, TRUTH) < np.radians(2)
        assert kind != "appearance" or overlaps(np.divide(box, variant.zoom), np.array(BOX)) > 0.8


def recorded(kind, variant, seconds, namespace=""):
    messages = {f"{namespace}/{topic}": each for topic, each in variant.messages(kind, seconds * SECOND).items()}
    return [(topic, seconds, each) for topic, each in ({"/tf_static": TF_STATIC} | messages).items()]


def detect(parameters, kind, *arguments):
    return objrec("detect", *arguments, "--params", parameters, "--method", *NODE_METHODS[f"{kind}_node"], "--json")


def objects_of(line):
    return [
        (from_quaternion(each["position"], each["orientation"]) if "position" in each else None, each["box"])
        for each in line["objects"]
    ]


@pytest.fixture(scope="module")
def from_bags(parameters, tmp_path_factory):
    """Variants with the same settings share a run. Each has its own second and namespace."""
    folder, runs, outcomes = tmp_path_factory.mktemp("bags"), defaultdict(dict), {}
    for number, (kind, name) in enumerate(CASES, 1):
        variant = variants_of(kind)[name]
        write_ros2(folder / str(number), recorded(kind, variant, number, f"/robot{number}"))
        options = [f"--set={key}={value}" for key, value in variant.settings.items()]
        if (kind, name) == ("appearance", "8-bit depth"):  # which is not taken for a camera's depth unasked
            options.append(f"--depth=/robot{number}/depth/{RECTIFIED}")
        runs[(kind, *options)][number] = name
    for (kind, *options), names in runs.items():
        run = detect(parameters, kind, *(folder / str(number) for number in names), *options)
        lines = {round(line["stamp"]): objects_of(line) for line in map(json.loads, run.out.splitlines())}
        for number, name in names.items():
            said = "\n".join(line for line in run.err.splitlines() if f"/robot{number}/" in line)
            outcomes[kind, name] = lines.get(0 if name == "zero stamps" else number), said
    return outcomes


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_from_a_bag(from_bags, kind, name):
    assert_outcome(kind, variants_of(kind)[name], *from_bags[kind, name])


def test_the_distortion_is_strong_enough_to_tell_and_options_overrule_names(parameters, tmp_path):
    misnamed = Variant(EVERY, distorted("plumb_bob", BARREL, RECTIFIED))
    bag = write_ros2(tmp_path / "bag", recorded("depth", misnamed, 1))
    with pytest.raises((AssertionError, ValueError)):
        assert_outcome("depth", CLEAN, objects_of(detect(parameters, "depth", bag).lines[0]), "")
    assert_outcome("depth", CLEAN, objects_of(detect(parameters, "depth", bag, "--raw").lines[0]), "")


def test_units_hold_for_a_bags_clouds(parameters, tmp_path):
    bag = write_ros2(tmp_path / "bag", recorded("depth", variants_of("depth")["cloud in mm"], 1))
    assert "implausibly far: set `float_scale` (--units)" in detect(parameters, "depth", bag).err
    assert_outcome("depth", CLEAN, objects_of(detect(parameters, "depth", bag, "--units", "mm").lines[0]), "")


def test_every_kind_of_bag(parameters, tmp_path):
    one, two = recorded("depth", CLEAN, 1)[1:], recorded("depth", CLEAN, 2)[2:]
    bare = write_ros2(tmp_path / "bare", one, "SQLITE3", "MESSAGE")
    (bare.parent / "metadata.yaml").unlink()
    (tmp_path / "split").mkdir()
    for number, part in enumerate((one, two)):
        shutil.copy(write_ros2(tmp_path / f"part{number}", part), tmp_path / f"split/run_{number}.mcap")
    cut = write_ros2(tmp_path / "cut", one + two)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 3 // 4])
    zipped, old = write_ros2(tmp_path / "zipped", one, "MCAP", "FILE"), write_ros1(tmp_path / "old.bag", one, "LZ4")
    run = detect(parameters, "depth", bare.parent, tmp_path / "split", cut, zipped, old)
    assert [line["stamp"] for line in run.lines] == [1, 1, 2, 1, 1, 1]
    assert run.err.endswith("its data ends after 2 messages, at 1.000 s\n")
    for line in run.lines:
        assert_outcome("depth", CLEAN, objects_of(line), "")


@pytest.mark.parametrize("kind", STREAMS)
def test_tracks_start_afresh_where_a_bags_stamps_jump_back(parameters, tmp_path, kind):
    frames = [recorded(kind, CLEAN, seconds) for seconds in (5, 6, 1)]
    bag = write_ros2(tmp_path / "bag", [(topic, k, each) for k in range(3) for topic, _, each in frames[k]])
    lines = detect(parameters, kind, bag, "--track").lines
    first, second, third = (each["id"] for line in lines for each in line["objects"])
    assert first == second != third
    assert_outcome(kind, CLEAN, objects_of(lines[2]), "")


@pytest.fixture(scope="module")
def robots(parameters):
    """Each kind is started when it is first wanted."""
    pytest.importorskip("rclpy")
    from robot import Robot

    from objrec_ros.nodes.harness import Session, isolate

    isolate()
    with ExitStack() as stack:
        yield cache(lambda kind: Robot(stack.enter_context(Session()), kind, parameters))


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_live(robots, kind, name):
    variant = variants_of(kind)[name]
    assert_outcome(kind, variant, *robots(kind).outcome(variant))


@pytest.mark.parametrize("kind", STREAMS)
def test_a_flood_ends_with_its_newest_frame(robots, kind):
    robot = robots(kind)
    robot.outcome(VARIANTS["equidistant"])
    robot.flood(VARIANTS["equidistant"], 30)
    robot.session.until(lambda: robot.answered[-1] == robot.now_ns)
    assert robot.answered == sorted(robot.answered)


@pytest.mark.parametrize("kind", STREAMS)
def test_silence_is_named_and_ended_by_best_effort_images_with_a_latched_info_and_earlier_stamps(robots, kind):
    robot = robots(kind)
    robot.session.stop_publishing()
    topic = f"{robot.session.namespace}/{STREAMS[kind][0]}/{RAW}"
    robot.session.until(lambda: re.search(f"no results: .*{topic}.*messages so far", robot.node.output))
    robot.restart_as_another_driver()
    assert_outcome(kind, CLEAN, *robot.outcome(VARIANTS["plumb_bob"]))
