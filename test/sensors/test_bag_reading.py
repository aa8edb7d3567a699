import shutil
import sqlite3
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from bag_writers import write_ros1, write_ros2
from driver_messages import (
    CAMERA,
    HEAD,
    INFO,
    SECOND,
    cloud_message,
    compressed,
    depth_at,
    grey_at,
    millimetres,
    view_of,
)
from pixel_forms import DEPTH_FORMS, encoded

from objrec_ros.errors import InputError
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.poses import from_quaternion, make_pose
from objrec_ros.sensors.bags import Bag
from objrec_ros.sensors.calibration import Calibration, is_raw
from objrec_ros.sensors.recording import image_message, info_message, message, new_bag, write_frames
from objrec_ros.sensors.replay import Replay
from objrec_ros.sensors.salvage import zstd
from objrec_ros.settings import Settings

COUNT = 60


def noisy(seconds):
    return np.random.default_rng(seconds).integers(500, 1500, (120, 160), np.uint16)


def recorded(first=1, count=COUNT):
    yield "/depth/camera_info", first, INFO
    for seconds in range(first, first + count):
        yield "/depth/image_rect", seconds, image_message(depth_at(seconds).header, noisy(seconds))


def frames_of(path, senses=("depth",), settings=None, **topics):
    with Bag(path) as bag:
        return list(Replay(bag, senses, settings or Settings(), topics))


def count_right(path):
    frames = frames_of(path)
    for seconds, frame in enumerate(frames, 1):
        assert (frame.stamp_ns, frame.frame_id, frame.depth.camera) == (seconds * SECOND, "optical", CAMERA)
        np.testing.assert_allclose(frame.depth.pixels, noisy(seconds) / 1000, atol=1e-6)
    return len(frames)


@pytest.mark.parametrize(
    ("storage", "compression"),
    [("MCAP", "NONE"), ("MCAP", "STORAGE"), ("MCAP", "FILE"), ("SQLITE3", "NONE"), ("SQLITE3", "MESSAGE")],
)
def test_ros2_bags_as_a_folder_or_a_file_and_cut_off(tmp_path, caplog, storage, compression):
    file = write_ros2(tmp_path / "my bag", recorded(), storage, compression)
    assert count_right(file.parent) == count_right(file) == COUNT
    (file.parent / "metadata.yaml").unlink()
    assert count_right(file.parent) == COUNT and not caplog.text
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10])
    count = count_right(file.parent)
    assert 0.6 * COUNT < count < 0.75 * COUNT
    assert f"its data ends after {count + 1} messages, at {count}.000 s" in caplog.text


@pytest.mark.parametrize("compression", [None, "LZ4"])
def test_ros1_bags_whole_and_cut_off(tmp_path, caplog, compression):
    file = write_ros1(tmp_path / "old.bag", recorded(), compression)
    assert count_right(file) == COUNT and not caplog.text
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10])
    assert 0.6 * COUNT < count_right(file) < 0.75 * COUNT and "cut off" in caplog.text


def test_a_cut_bag_ends_at_its_latest_time_whatever_was_written_last(tmp_path, caplog):
    file = write_ros1(tmp_path / "sdk.bag", [*recorded(1, 2), ("/depth/camera_info", 0, INFO)])
    file.write_bytes(file.read_bytes()[:-10])
    assert count_right(file) == 2 and "ends after 4 messages, at 2.000 s" in caplog.text


def test_the_realsense_sdks_topic_names(tmp_path):
    stream = "/device_0/sensor_0/Depth_0"
    names = {"/depth/camera_info": f"{stream}/info/camera_info", "/depth/image_rect": f"{stream}/image/data"}
    assert count_right(write_ros1(tmp_path / "sdk.bag", recorded(), names=names)) == COUNT
    unit = ("/device_0/sensor_0/option/Depth Units/value", 1, message("std_msgs/Float32", data=0.00025))
    newer = write_ros1(
        tmp_path / "newer.bag", [unit, *recorded()], names=names, after_images=np.float32(0.00025).tobytes()
    )
    np.testing.assert_allclose(frames_of(newer)[0].depth.pixels, noisy(1) * 0.00025, rtol=1e-6)


def test_another_cameras_info_is_not_borrowed_but_a_file_stands_in(tmp_path):
    with new_bag(tmp_path / "bag") as bag:
        bag.write(1, {"/cam/image_raw": grey_at(1), "/cam/depth/image": depth_at(1), "/cam/depth/camera_info": INFO})
    with pytest.raises(InputError, match="has no /cam/camera_info for /cam/image_raw"):
        frames_of(tmp_path / "bag", ["image"])
    camera = replace(CAMERA, fx=99.0)
    with Bag(tmp_path / "bag") as bag:
        (frame,) = Replay(bag, ["image"], Settings(), calibration=Calibration(camera, camera))
    assert frame.images[0].camera == camera


def test_a_split_bag_is_read_in_the_order_of_its_numbers(tmp_path, caplog):
    (tmp_path / "split").mkdir()
    for part in range(11):
        file = write_ros2(tmp_path / str(part), list(recorded(1 + 2 * part, 2))[part > 0 :])
        (tmp_path / "split" / f"split_{part}.mcap.zstd").write_bytes(zstd.compress(file.read_bytes()))
    assert count_right(tmp_path / "split") == 22
    assert "missing" not in caplog.text
    (tmp_path / "split" / "split_9.mcap.zstd").unlink()
    with Bag(tmp_path / "split"):
        assert "between split_8.mcap.zstd and split_10.mcap.zstd are missing" in caplog.text


def test_messages_that_sqlite_had_not_merged_are_read(tmp_path):
    file = write_ros2(tmp_path / "bag", recorded(), "SQLITE3")
    database = sqlite3.connect(file)
    last = database.execute("SELECT * FROM messages ORDER BY id DESC").fetchone()
    database.executescript(f"DELETE FROM messages WHERE id = {last[0]}; PRAGMA journal_mode = WAL")
    database.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", last)
    database.commit()
    shutil.copytree(file.parent, tmp_path / "at power loss")
    database.close()
    assert count_right(tmp_path / "at power loss") == COUNT


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.bag", "a.mcap.zstd"])
@pytest.mark.parametrize("content", [b"", b"rubbish" * 100])
def test_what_is_no_bag_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: holds no message"):
        frames_of(tmp_path / name)


def test_a_bad_frame_is_skipped_and_a_bag_of_them_refused(tmp_path, caplog):
    messages = [*recorded(1, 2), ("/depth/image_rect", 3, replace(depth_at(3), step=3)), *recorded(4, 1)]
    assert len(frames_of(write_ros2(tmp_path / "some", messages))) == 3
    assert "/depth/image_rect: step 3 is too small" in caplog.text
    with pytest.raises(InputError, match="none of its 1 frames"):
        frames_of(write_ros2(tmp_path / "all", [messages[0], messages[3]]))


def test_several_depth_topics_or_none_are_listed(tmp_path):
    with new_bag(tmp_path / "bag") as bag:
        bag.write(1, {"/a/depth/image_rect_raw": depth_at(1), "/b/depth/image_raw": depth_at(2)})
        bag.write(1, {"/a/depth/camera_info": INFO, "/b/depth/camera_info": INFO, "/ir/image_raw": depth_at(3)})
        bag.write(1, {"/a/depth/points": cloud_message(np.ones((4, 3)))})
    with pytest.raises(
        InputError, match=r"several .* --depth TOPIC, from /a/depth/image_rect_raw, /b/depth/image_raw$"
    ):
        frames_of(tmp_path / "bag")
    assert frames_of(tmp_path / "bag", depth="b/depth/image_raw")[0].stamp_ns == 2 * SECOND
    assert frames_of(tmp_path / "bag", depth="/a/depth/points")[0].stamp_ns == 5 * SECOND
    with new_bag(tmp_path / "grey") as bag:
        bag.write(1, {"/camera/image_raw": grey_at(1)})
    with pytest.raises(InputError, match=r"no topic for the depth stream: .* --depth TOPIC, from /camera/image_raw"):
        frames_of(tmp_path / "grey")


@pytest.mark.parametrize("registered", [True, False])
def test_a_camera_gets_registered_depth_only(tmp_path, registered):
    depth_camera = CAMERA if registered else replace(CAMERA, fx=100.0, fy=100.0)
    with new_bag(tmp_path / "bag") as bag:
        bag.write(1, {"/color/image_raw": grey_at(1), "/color/camera_info": INFO})
        bag.write(2, {"/depth/image_raw": depth_at(1), "/depth/camera_info": info_message(HEAD, depth_camera)})
    (frame,) = frames_of(tmp_path / "bag", ["image"])
    assert len(frame.images) == 1 and (frame.depth is not None) == registered


def test_a_rig_with_depth_on_a_moving_arm_comes_back_as_it_was_written(tmp_path):
    places = [np.eye(4), make_pose(translation=(0.08, 0, 0)), from_quaternion((0, -0.08, 0), (-0.05, 0, 0, 1))]
    images = tuple(View(np.full((120, 160), index, np.uint8), CAMERA, pose) for index, pose in enumerate(places))
    depth = View(millimetres().astype(np.float32) / 1000, CAMERA, make_pose(translation=(0.02, 0.03, 0)))
    arms = [make_pose(translation=(index, 0, 0)) for index in (1, 2)]
    write_frames(tmp_path / "bag", [Frame(depth, images, (i + 1) * SECOND, "eye", arm) for i, arm in enumerate(arms)])
    frames = frames_of(tmp_path / "bag", ["edges", "depth"], Settings(target_frame="base_link"))
    np.testing.assert_allclose([frame.target_from_frame for frame in frames], arms)
    for read, written in zip((*frames[1].images, frames[1].depth), (*images, depth), strict=True):
        np.testing.assert_array_equal(read.pixels, written.pixels)
        np.testing.assert_allclose(read.frame_from_camera, written.frame_from_camera, atol=1e-12)


def test_bags_are_streamed(tmp_path):
    file = write_ros2(tmp_path / "long", recorded(1, 600))
    tracemalloc.start()
    with Bag(file) as bag:
        count = sum(1 for _ in Replay(bag, ["depth"], Settings()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 600 and peak < file.stat().st_size / 3


def test_the_picture_of_a_camera_that_is_named_depth_is_not_its_depth(tmp_path):
    with new_bag(tmp_path / "bag") as bag:
        bag.write(1, {"/depth_camera/image_raw": grey_at(1), "/depth_camera/camera_info": INFO})
        bag.write(2, {"/depth_camera/depth/image_raw": depth_at(2), "/depth_camera/depth/camera_info": INFO})
    with Bag(tmp_path / "bag") as bag:
        assert [frame.stamp_ns for frame in Replay(bag, ["depth"], Settings())] == [2 * SECOND]
        assert [frame.stamp_ns for frame in Replay(bag, ["image"], Settings())] == [SECOND]


def test_only_a_whole_word_marks_a_topic_as_rectified():
    assert all(map(is_raw, ("/direct/image_raw", "/cam/image_color_corrected", "/cam/unrectified/image")))
    assert not any(map(is_raw, ("/depth/image_rect_raw", "/left/rectified/image", "/cam/image_undistorted")))


def test_of_all_the_transports_of_one_camera_the_plain_image_is_read(tmp_path):
    others = {f"/cam/image_raw/{name}": compressed(name, b"unread") for name in ("compressed", "zstd")}
    with new_bag(tmp_path / "bag") as bag:
        bag.write(1, {"/cam/image_raw": grey_at(1), "/cam/camera_info": INFO, **others})
    assert [frame.stamp_ns for frame in frames_of(tmp_path / "bag", ["image"])] == [SECOND]


@pytest.mark.parametrize(
    ("image", "forms"),
    [
        ("/zed/depth/depth_registered", ("", "/compressedDepth")),
        ("/zed/depth/image_rect_raw", ("/compressed", "/compressedDepth")),
    ],
)
def test_of_the_transports_of_depth_one_that_keeps_its_16_bits_is_read(tmp_path, image, forms):
    messages = {
        "": depth_at(5),
        "/compressed": compressed("16UC1; jpeg compressed ", encoded(np.full((120, 160), 255, np.uint8), ".jpg")),
        "/compressedDepth": DEPTH_FORMS["png"](millimetres()),
    }
    with new_bag(tmp_path / "bag") as bag:
        bag.write(1, {"/zed/depth/camera_info": INFO} | {image + form: messages[form] for form in forms})
    (frame,) = frames_of(tmp_path / "bag")
    np.testing.assert_allclose(frame.depth.pixels, millimetres() / 1000, atol=1e-6)


@pytest.mark.parametrize(
    ("cameras", "named", "taken"),
    [
        (("/top/left", "/top/right"), {}, 2),
        (("/top/left", "/top/right", "/top/third"), {}, 3),
        (("/cam1", "/cam2"), {"left": "/cam1/image_rect", "right": "/cam2/image_rect"}, 2),
        (
            ("/arm/left", "/arm/right", "/top_camera"),
            {"left": "/arm/left/image_rect", "right": "/arm/right/image_rect"},
            2,
        ),
        (("/cam0", "/cam1", "/cam2"), {"left": "/cam0/image_rect"}, 3),
    ],
)
def test_no_camera_takes_two_places_in_a_rig_and_a_named_pair_gets_no_third(tmp_path, cameras, named, taken):
    origins = [(0, 0, 0), (0.08, 0, 0), (0, -0.08, 0)]
    with new_bag(tmp_path / "bag") as bag:
        for camera, origin in zip(cameras, origins, strict=False):
            bag.write(1, {f"{camera}/camera_info": info_message(HEAD, CAMERA, origin)})
            bag.write(1, {f"{camera}/{form}": grey_at(1) for form in ("image_rect", "image_raw")})
    (frame,) = frames_of(tmp_path / "bag", ["edges"], **named)
    np.testing.assert_allclose([view.frame_from_camera[:3, 3] for view in frame.images], origins[:taken], atol=1e-12)


def test_the_realsense_sdks_colour_is_undistorted_and_gets_no_depth_from_another_lens(tmp_path):
    """A D455's two lenses are 59 mm apart, with the same field of view."""
    colour, depth = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"
    picture = image_message(grey_at(1, "0").header, noisy(1).astype(np.uint8))
    lens = replace(INFO, d=np.array([-0.057, 0.068, 0.0004, 0.0007, -0.022]))
    messages = [
        (f"{colour}/info/camera_info", 1, replace(lens, distortion_model="Inverse Brown Conrady")),
        (f"{depth}/info/camera_info", 1, INFO),
        (f"{colour}/image/data", 1, picture),
        (f"{depth}/image/data", 1, depth_at(1, "0")),
    ]
    (frame,) = frames_of(write_ros1(tmp_path / "sdk.bag", messages), ["image"])
    np.testing.assert_array_equal(frame.images[0].pixels, view_of(picture, lens, "camera", raw=True).pixels)
    assert frame.depth is None
