"""One running depth_node, given what robots send."""

import copy
import shutil
import threading
import time
from array import array as typed_array
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from live import Camera, assert_right, having, values
from objrec_ros.srv import DetectObjects
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2, PointField
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from objrec_ros.geometry.poses import transform
from objrec_ros.library.store import Library
from objrec_ros.messages import matrix, numbers
from objrec_ros.nodes.base import LATCHED
from objrec_ros.nodes.harness import Session, driver_messages
from objrec_ros.nodes.stage import CAMERA_FRAME
from objrec_ros.sensors.recording import write_frames
from objrec_ros.sensors.transforms import stamp_ns

IMAGE, INFO = "depth/image_rect", "depth/camera_info"


@pytest.fixture(scope="module")
def own_library(library, tmp_path_factory):
    return shutil.copytree(library, tmp_path_factory.mktemp("copy") / "library")


@pytest.fixture(scope="module")
def running(own_library):
    with Session() as session:
        node = session.start("depth_node", {"library": own_library})
        yield Camera(session, {}), node
        assert node.stop() == 0
        assert "Traceback" not in node.output


@pytest.fixture
def node(running):
    return running[1]


@pytest.fixture
def camera(running, depth_frame):
    camera = running[0]
    camera.messages, camera.quality = driver_messages(replace(depth_frame, target_from_frame=None)), 10
    yield camera
    camera.session.stop_publishing()


def set_parameter(camera, name, value):
    request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
    return camera.session.call(SetParameters, "depth_node/set_parameters", request).results[0]


def detect(camera, **fields):
    request = DetectObjects.Request(**{"timeout": 200.0, **fields})
    return camera.session.call(DetectObjects, "depth_node/detect", request, camera.shoot)


def test_silence_is_explained(camera, node):
    topic = f"{camera.session.namespace}/{IMAGE}"
    status = camera.status(lambda status: topic in status.message)
    assert status.level == DiagnosticStatus.WARN and "messages so far" in status.message
    camera.session.until(lambda: topic in node.output)

    response = camera.session.call(DetectObjects, "depth_node/detect", DetectObjects.Request(timeout=0.2))
    assert not response.success and topic in response.message


def test_a_calibration_that_was_latched_before_is_used(camera, stage):
    camera.session.publish({INFO: camera.messages.pop(INFO)}, LATCHED)
    assert_right(stage, camera.answer(having(2)))


def test_objects_detections_and_frames_agree_with_the_truth(camera, stage):
    session = camera.session
    detections, transforms = session.listen(Detection3DArray, "detections"), session.listen(TFMessage, "/tf")
    session.until(lambda: detections and transforms, camera.shoot)
    array = camera.answer(having(2))
    assert_right(stage, array)
    assert array.header.frame_id == CAMERA_FRAME and stamp_ns(array.header) in camera.stamps

    listed = session.until(lambda: next((each for each in detections if each.header == array.header), None))
    frames = session.until(lambda: next((m for m in transforms if m.transforms[0].header == array.header), None))
    for found, detection, frame in zip(array.objects, listed.detections, frames.transforms, strict=True):
        assert found.tracked and found.id.startswith(f"{session.namespace[1:]}/depth_node/{found.name}_")
        assert detection.id == frame.child_frame_id == found.id
        assert detection.results[0].hypothesis.class_id == found.name and detection.results[0].pose == found.pose
        assert numbers(frame.transform.translation) == numbers(found.pose.pose.position)
        mesh = stage.scene.meshes[stage.names.index(found.name)]
        centre = transform(matrix(found.pose.pose), mesh.centre)
        assert np.allclose(numbers(detection.bbox.center.position), centre)
        assert np.allclose(numbers(detection.bbox.size), mesh.extent)
        assert np.all(np.linalg.eigvalsh(found.pose.covariance.reshape(6, 6)) > 0)
        assert len(found.symmetry.axes) == (found.name == "flange")
    assert any(found.grasps for found in array.objects)
    plane = array.support_plane[0].coef
    assert np.allclose(plane, stage.scene.world_from_camera[2], atol=0.01)
    assert {each.id for each in camera.answer(having(2)).objects} == {each.id for each in array.objects}


def test_diagnostics_count_what_happens(camera):
    status = camera.status(lambda status: status.level == DiagnosticStatus.OK, camera.shoot)
    found = values(status)
    assert f"{camera.session.namespace}/{IMAGE} (Hz)" in found
    assert int(found["frames assembled"]) >= int(found["frames published"]) > 0
    assert float(found["latency from arrival, median (ms)"]) > 0


def test_a_best_effort_publisher_and_its_reliable_successor_are_heard(camera, stage):
    for camera.quality in (qos_profile_sensor_data, 10):
        assert_right(stage, camera.answer(having(2)))
        camera.session.stop_publishing()


def test_a_bad_frame_is_named_and_the_node_goes_on(camera, node, stage):
    good = copy.deepcopy(camera.messages)
    camera.messages[IMAGE].data = camera.messages[IMAGE].data[:1000]
    status = camera.status(lambda status: "frame dropped" in status.message, camera.shoot)
    assert f"{camera.session.namespace}/{IMAGE}" in status.message
    camera.session.until(lambda: status.message in node.output)
    camera.messages = good
    assert_right(stage, camera.answer(having(2)))


def test_a_flood_ends_with_its_newest_frame(camera):
    camera.answer()
    for _ in range(60):
        camera.shoot()
    camera.session.until(lambda: stamp_ns(camera.arrays[-1].header) == camera.stamps[-1])
    answered = [stamp_ns(each.header) for each in camera.arrays if stamp_ns(each.header) >= camera.stamps[-60]]
    assert answered == sorted(answered) and len(answered) < 60


def test_a_looping_bag_restarts_the_tracks(camera, stage, depth_frame, tmp_path):
    frames = [replace(depth_frame, stamp_ns=10**9 + k * 10**8) for k in range(3)]
    write_frames(tmp_path / "bag", frames)
    player = camera.session.play(tmp_path / "bag", [f"/{IMAGE}", f"/{INFO}"], "--loop")

    def played():
        return [each for each in camera.arrays if 10**9 <= stamp_ns(each.header) < 2 * 10**9 and each.objects]

    camera.session.until(lambda: len({found.id for each in played() for found in each.objects}) >= 4)
    assert player.stop() == 0
    assert_right(stage, played()[-1])
    assert {stamp_ns(each.header) for each in played()} <= {frame.stamp_ns for frame in frames}


def test_the_service_answers_from_a_later_frame(camera):
    camera.answer()
    before = time.time_ns()
    response = detect(camera, names=["flange"])
    assert response.success and [found.name for found in response.result.objects] == ["flange"]
    assert stamp_ns(response.result.header) > before

    refused = detect(camera, names=["flang"])
    assert not refused.success and "flang; it has: bracket, flange" in refused.message


def test_on_demand_computes_only_when_asked(camera, stage):
    assert set_parameter(camera, "on_demand", True).successful
    began = time.time_ns()
    camera.status(lambda status: status.message == "waiting for a request", camera.shoot)
    answer = detect(camera).result
    assert_right(stage, answer)
    camera.session.until(lambda: camera.arrays[-1].header == answer.header)
    assert [each.header for each in camera.arrays if stamp_ns(each.header) > began] == [answer.header]
    assert set_parameter(camera, "on_demand", False).successful


def test_parameters_are_described_checked_and_applied_live(camera):
    request = DescribeParameters.Request(names=["min_score"])
    (described,) = camera.session.call(DescribeParameters, "depth_node/describe_parameters", request).descriptors
    assert described.description and described.floating_point_range[0].to_value == 1

    for name, value, said in [("min_score", 2, "from 0 up to 1"), ("min_score", "high", "from 0 up to 1")]:
        refused = set_parameter(camera, name, value)
        assert not refused.successful and name in refused.reason and said in refused.reason
    assert not set_parameter(camera, "target_frame", "elsewhere").successful

    ids = {found.id for found in camera.answer(having(2)).objects}
    assert set_parameter(camera, "gripper.max_grasps", 0).successful
    after = camera.answer(having(2))
    assert {found.id for found in after.objects} == ids and not any(found.grasps for found in after.objects)
    assert set_parameter(camera, "min_score", 1).successful
    assert all(found.score == 1 for found in detect(camera).result.objects)
    assert set_parameter(camera, "min_score", 0.5).successful


def test_reload_keeps_the_old_library_if_the_new_one_is_damaged(camera, own_library, library, stage):
    def reload():
        return camera.session.call(Trigger, "depth_node/reload_library", Trigger.Request())

    (own_library / "flange.npz").write_bytes(b"damaged")
    response = reload()
    assert not response.success and "flange.npz" in response.message
    assert_right(stage, detect(camera).result)

    Library(own_library).forget("flange")
    assert reload().success
    assert [found.name for found in detect(camera).result.objects] == ["bracket"]
    shutil.copy(library / "flange.npz", own_library)
    assert reload().success


def test_a_reload_during_writes_gets_the_whole_library(camera, own_library, stage):
    library, done = Library(own_library), threading.Event()
    known = library.load("flange")

    def write():
        while not done.is_set():
            library.save(known)

    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(write)
        try:
            responses = [camera.session.call(Trigger, "depth_node/reload_library", Trigger.Request()) for _ in range(3)]
        finally:
            done.set()
        writing.result()
    assert all(response.success for response in responses)
    assert_right(stage, detect(camera).result)


def test_a_change_of_resolution_is_followed(camera, stage, depth_frame):
    assert_right(stage, camera.answer(having(2)))
    view = depth_frame.depth
    doubled = replace(view, pixels=view.pixels.repeat(2, 0).repeat(2, 1), camera=view.camera.resized(1280, 960))
    camera.messages = driver_messages(replace(depth_frame, depth=doubled, target_from_frame=None))
    assert_right(stage, camera.answer(having(2)))


def test_a_point_cloud_takes_over(camera, stage, depth_frame):
    view = depth_frame.depth
    points = (view.camera.pixel_rays() * np.where(view.pixels > 0, view.pixels / 1000, np.nan)[..., None]).astype("<f4")
    fields = [PointField(name=name, offset=4 * k, datatype=PointField.FLOAT32, count=1) for k, name in enumerate("xyz")]
    cloud = PointCloud2(height=480, width=640, fields=fields, point_step=12, row_step=12 * 640)
    cloud.header, cloud.data = camera.messages[IMAGE].header, typed_array("B", points.tobytes())
    camera.messages = {"points": cloud}
    assert_right(stage, camera.answer(having(2)))
