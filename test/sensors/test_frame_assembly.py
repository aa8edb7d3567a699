from dataclasses import replace

import numpy as np
import pytest
from driver_messages import CAMERA, HEAD, INFO, SECOND, cloud_message, depth_at, grey_at, millimetres
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from objrec_ros.geometry.poses import from_quaternion, inverse, make_pose, quaternion
from objrec_ros.sensors.assembler import Assembler
from objrec_ros.sensors.recording import header, image_message, info_message, tf_message
from objrec_ros.sensors.synchroniser import QUEUE, Synchroniser
from objrec_ros.sensors.transforms import TransformBuffer
from objrec_ros.settings import Settings

ORIGINS = {"left": (0, 0, 0), "right": (0.08, 0, 0), "third": (0, -0.08, 0), "depth": (0, 0, 0), "camera": (0, 0, 0)}


def calibrated(*streams, optional=(), **changes):
    assembler = Assembler(streams, replace(Settings(), **changes), optional)
    for stream in streams:
        assembler.add_info(stream, info_message(header(0, ""), CAMERA, ORIGINS[stream]))
    return assembler


def arm_at(seconds):
    return make_pose(Rotation.from_euler("z", 0.2 * seconds).as_matrix(), (0.1 * seconds, 0, 0.5))


def arm_message(seconds):
    return tf_message(header(round(seconds * SECOND), "base"), {"optical": arm_at(seconds)})


def test_images_wait_for_their_camera_info():
    assembler = Assembler(["depth"], Settings())
    assert "no image has arrived for depth" in assembler.waiting_for()
    assert assembler.add_image("depth", depth_at(1), "/d") == []
    assert assembler.waiting_for() == "/d: no camera_info has arrived for it (messages so far: 1 on /d)"
    assert [capture.stamp_ns for capture in assembler.add_info("depth", INFO)] == [SECOND]
    assert len(assembler.add_image("depth", depth_at(900), "/d")) == 1


def test_a_change_of_resolution_is_followed_though_its_info_comes_late():
    assembler, small = calibrated("depth"), CAMERA.resized(80, 60)
    assert assembler.add_image("depth", depth_at(1))[0].frame().depth.camera == CAMERA
    assert assembler.add_image("depth", image_message(HEAD, millimetres(small))) == []
    assert assembler.add_info("depth", info_message(HEAD, small))[0].frame().depth.camera == small


def test_a_rig_with_stamps_two_milliseconds_apart_and_a_lost_image():
    assembler, captures = calibrated("left", "right", "third"), []
    for index in range(1, 6):
        for stream, offset in (("third", -0.002), ("left", 0), ("right", 0.002)):
            if (index, stream) != (3, "right"):
                captures += assembler.add_image(stream, grey_at(index / 30 + offset), f"/{stream}")
    assert [round(capture.stamp_ns * 30 / SECOND) for capture in captures] == [1, 2, 4, 5]
    origins = [view.frame_from_camera[:3, 3] for view in captures[0].frame().images]
    np.testing.assert_allclose(origins, [ORIGINS[name] for name in ("left", "right", "third")], atol=1e-12)
    assert list(assembler.problems.values()) == [1]


@pytest.mark.parametrize("offset", [0.016, -100, 100, None])
def test_a_silent_camera_or_stamps_too_far_apart_are_named_and_counted(offset):
    assembler = calibrated("left", "right")
    for index in range(100):
        assert assembler.add_image("left", grey_at(200 + index / 30), "/left") == []
        if offset is not None:
            assert assembler.add_image("right", grey_at(200 + index / 30 + offset), "/right") == []
    ((problem, count),) = assembler.problems.items()
    assert "right: silent, or its stamps are too far from those of /left" in problem and count > 100 - QUEUE
    assert "right" in assembler.waiting_for() and "100 on /left" in assembler.waiting_for()


def test_zero_stamps_are_pointed_out_and_still_used():
    assembler = calibrated("depth")
    assert sum(len(assembler.add_image("depth", depth_at(0), "/d")) for _ in range(3)) == 3
    ((problem, count),) = assembler.problems.items()
    assert problem.startswith("/d: stamps are zero") and count == 3


def test_optional_depth_joins_while_it_is_heard():
    assembler, captures = calibrated("camera", "depth", optional=["depth"]), []
    for index in range(1, 41):
        captures += assembler.add_image("camera", grey_at(index / 30))
        if index <= 5 or index > 35:
            captures += assembler.add_image("depth", depth_at(index / 30))
    assert ["depth" in capture.shots for capture in captures] == [True] * 5 + [False] * 31 + [True] * 4
    assert not assembler.problems


def test_depth_and_points_of_one_camera_give_one_frame():
    assembler, count = calibrated("depth"), 0
    for seconds in (1, 2, 3):
        count += len(assembler.add_image("depth", depth_at(seconds), "/depth"))
        cloud = cloud_message(np.ones((4, 3)), head=header(seconds * SECOND, "optical"))
        count += len(assembler.add_image("depth", cloud, "/points"))
    assert count == 3


def test_a_frame_waits_for_the_transform_at_its_own_stamp():
    assembler = calibrated("depth", target_frame="base")
    assembler.add_transforms(arm_message(1.0))
    assert assembler.add_image("depth", depth_at(0.5)) + assembler.add_image("depth", depth_at(1.25)) == []
    assert "no transform from 'optical' to 'base'" in assembler.waiting_for()
    (capture,) = assembler.add_transforms(arm_message(2.0))
    np.testing.assert_allclose(capture.frame().target_from_frame, arm_at(1.25), atol=1e-9)
    assert list(assembler.problems.values()) == [1]


def test_time_jumping_back_resets_queues_and_moving_transforms_only():
    assembler = calibrated("depth", target_frame="world")
    assembler.add_transforms(tf_message(header(0, "/world"), {"base": np.eye(4)}), static=True)
    epochs = []
    for lap in range(3):
        for seconds in (1, 2, 3):
            captures = assembler.add_image("depth", depth_at(seconds))
            captures += assembler.add_transforms(tf_message(header(seconds * SECOND, "base"), {"optical": arm_at(lap)}))
            np.testing.assert_allclose(captures[0].target_from_frame, arm_at(lap), atol=1e-9)
            epochs += [capture.epoch for capture in captures]
    assert epochs == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_bad_transforms_are_ignored_and_loops_end():
    assembler = calibrated("depth")
    bad = arm_message(1)
    bad.transforms[0].transform.rotation.w = float("nan")
    assembler.add_transforms(bad)
    assert "not a valid pose" in next(iter(assembler.problems))
    for parent, child in ("ab", "ba"):
        assembler.add_transforms(tf_message(header(0, parent), {child: np.eye(4)}), static=True)
    assert assembler.transforms.lookup("base", "optical", SECOND) is None
    assert assembler.transforms.lookup("a", "c", SECOND) is None


def test_old_samples_and_silent_frames_are_forgotten():
    buffer = TransformBuffer()
    for seconds in range(1, 100):
        for stamped in tf_message(
            header(seconds * SECOND, "base"), {"arm": np.eye(4), f"cup_{seconds}": np.eye(4)}
        ).transforms:
            buffer.add(stamped, static=False)
    known = [
        buffer.lookup("base", *query) is not None
        for query in (("arm", 80 * SECOND), ("arm", 95 * SECOND), ("cup_9", 0), ("cup_90", 0))
    ]
    assert known == [False, True, False, True]


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.integers(0, 10**6))
def test_any_order_of_arrival_gives_exactly_the_complete_instants(seed):
    rng = np.random.default_rng(seed)
    sent = {stream: np.flatnonzero(rng.random(25) > 0.2).tolist() for stream in "abc"}
    complete = sorted(set(sent["a"]) & set(sent["b"]) & set(sent["c"]))
    synchroniser, groups = Synchroniser(dict.fromkeys("abc", 5)), []
    for stream in rng.permutation([stream for stream, instants in sent.items() for _ in instants]).tolist():
        instant = sent[stream].pop(0)
        groups += synchroniser.add(stream, 33 * instant + int(rng.integers(-2, 3)), instant)
    assert groups == [dict.fromkeys("abc", instant) for instant in complete]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6))
def test_lookups_in_any_tree_compose_and_give_unit_quaternions(seed):
    rng, buffer, root_from = np.random.default_rng(seed), TransformBuffer(), [np.eye(4)]
    for child in range(1, 7):
        parent, pose = rng.integers(child), from_quaternion(rng.normal(size=3), rng.normal(size=4))
        root_from.append(root_from[parent] @ pose)
        for stamp in rng.permutation([SECOND, 3 * SECOND]).tolist():
            buffer.add(tf_message(header(stamp, str(parent)), {str(child): pose}).transforms[0], static=child % 2 == 0)
    a, b = rng.integers(7, size=2)
    found = buffer.lookup(str(a), str(b), 2 * SECOND)
    np.testing.assert_allclose(found, inverse(root_from[a]) @ root_from[b], atol=1e-9)
    assert np.linalg.norm(quaternion(found)) == pytest.approx(1)
