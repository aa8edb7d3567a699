"""A depth node in the robot's frame, with the visualiser, the MoveIt bridge and the pick client."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cv_bridge import CvBridge
from live import Camera, assert_documented, assert_right, having
from moveit_msgs.msg import CollisionObject
from objrec_ros.msg import ObjectArray
from objrec_ros.srv import HoldObject
from sensor_msgs.msg import Image
from visualization_msgs.msg import Marker, MarkerArray

from objrec_ros.geometry.poses import transform
from objrec_ros.messages import matrix, numbers
from objrec_ros.nodes.harness import Session, driver_messages
from objrec_ros.nodes.stage import ROBOT_FRAME

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def cell(library):
    with Session() as session:
        session.start("moveit_bridge_node")
        session.start("visualizer_node")
        parameters = {"library": library, "target_frame": ROBOT_FRAME}
        session.start("depth_node", parameters, file=ROOT / "config/depth_node.yaml")
        yield Camera(session, {})
        for process in session.processes[:3]:
            assert process.stop() == 0 and "Traceback" not in process.output


@pytest.fixture
def camera(cell, depth_frame):
    cell.messages = driver_messages(depth_frame)
    return cell


def blinded(frame):
    return driver_messages(replace(frame, depth=replace(frame.depth, pixels=0 * frame.depth.pixels)))


def assert_fills_its_box(points, stage, name):
    solid = stage.scene.solids[stage.names.index(name)].vertices
    assert np.allclose([points.min(axis=0), points.max(axis=0)], [solid.min(axis=0), solid.max(axis=0)], atol=0.005)


@pytest.mark.parametrize("node", ["depth_node", "visualizer_node", "moveit_bridge_node"])
def test_topics_and_services_are_those_of_the_manual(cell, node):
    assert_documented(cell.session, node)


def test_a_missing_transform_is_named_until_it_comes(camera, stage):
    transforms = camera.messages.pop("/tf")
    camera.status(lambda status: f"'camera_optical_frame' to '{ROBOT_FRAME}'" in status.message, camera.shoot)
    assert not camera.arrays

    camera.messages["/tf"] = transforms
    array = camera.answer(having(2))
    assert array.header.frame_id == ROBOT_FRAME and array.sensor_frame == "camera_optical_frame"
    assert_right(stage, array)
    assert np.allclose(matrix(array.sensor_pose), stage.scene.world_from_camera)
    assert np.allclose(array.support_plane[0].coef, (0, 0, 1, 0), atol=0.01)


def test_markers_and_overlay_show_the_objects_and_then_none(camera, stage, depth_frame):
    session = camera.session
    drawn, overlays = session.listen(MarkerArray, "markers", 1), session.listen(Image, "overlay", 1)

    def meshes():
        return [each for each in drawn[-1].markers if each.type == Marker.TRIANGLE_LIST] if drawn else []

    session.until(lambda: overlays and len(meshes()) == 2, camera.shoot)
    markers = drawn[-1].markers
    assert markers[0].action == Marker.DELETEALL and len({(each.ns, each.id) for each in markers}) == len(markers)
    assert {"objects", "labels", "grasps", "symmetry", "uncertainty"} <= {each.ns for each in markers}
    for mesh, label in zip(meshes(), (each for each in markers if each.ns == "labels"), strict=True):
        points = transform(matrix(mesh.pose), np.array([numbers(point) for point in mesh.points]))
        assert_fills_its_box(points, stage, label.text.split("_")[0])
        assert mesh.header.frame_id == ROBOT_FRAME
    with_objects = CvBridge().imgmsg_to_cv2(overlays[-1])
    assert with_objects.shape == (480, 640, 3) and np.ptp(with_objects, axis=2).max() > 100

    camera.messages = blinded(depth_frame)
    session.until(lambda: len(drawn[-1].markers) == 1, camera.shoot)


def test_the_overlay_takes_depth_in_the_unit_that_is_set(session, depth_frame):
    visualizer = session.start("visualizer_node", {"depth_scale": 0.0001})
    tenths = replace(depth_frame, depth=replace(depth_frame.depth, pixels=10 * depth_frame.depth.pixels))
    messages, overlays = driver_messages(tenths), session.listen(Image, "overlay", 1)
    messages["objects"] = ObjectArray(header=messages["depth/image_rect"].header)
    messages["objects"].sensor_pose.orientation.w = 1.0
    session.until(lambda: overlays, lambda: session.publish(messages))
    assert visualizer.stop() == 0 and "implausibly" not in visualizer.output


def test_the_planning_scene_follows_holds_and_is_sent_again(camera, stage, depth_frame):
    session, scene = camera.session, {}

    def apply(message):
        if message.operation == CollisionObject.REMOVE:
            scene.pop(message.id, None)
        elif message.operation == CollisionObject.ADD:
            scene[message.id] = message

    def hold(label, holding):
        return session.call(HoldObject, "moveit_bridge_node/hold", HoldObject.Request(id=label, hold=holding)).success

    for _restart in range(2):
        scene.clear()
        moveit = session.node.create_subscription(CollisionObject, "collision_object", apply, 10)
        session.until(lambda: sum(bool(each.meshes) for each in scene.values()) == 2 < len(scene), camera.shoot)
        session.node.destroy_subscription(moveit)
    table = scene.pop(f"{session.namespace[1:]}/moveit_bridge_node/table")
    top = transform(matrix(table.pose), np.array([0, 0, table.primitives[0].dimensions[2] / 2]))
    assert top[2] == pytest.approx(-0.003, abs=0.003)
    for body in scene.values():
        points = transform(matrix(body.pose), np.array([numbers(point) for point in body.meshes[0].vertices]))
        assert_fills_its_box(points, stage, body.type.key)
    assert any(body.subframe_names for body in scene.values())

    scene.clear()
    session.node.create_subscription(CollisionObject, "collision_object", apply, 10)
    held, other = (found.id for found in camera.answer(having(2)).objects)
    session.until(lambda: held in scene and other in scene, camera.shoot)
    assert hold(held, True) and not hold("nothing_0", True) and not hold(other, False)
    camera.messages = blinded(depth_frame)
    session.until(lambda: other not in scene, camera.shoot)
    assert held in scene
    assert hold(held, False)
    session.until(lambda: held not in scene, camera.shoot)


def test_the_pick_client_reaches_for_the_named_object(camera, stage):
    name = next(found.name for found in camera.answer(having(2)).objects if found.grasps)
    client = camera.session.run(
        sys.executable, ROOT / "examples/pick_client.py", name, *camera.session.ros_arguments({})
    )
    camera.session.until(lambda: client.popen.poll() is not None, camera.shoot)
    assert client.wait() == 0, client.output
    at = np.array(re.search(rf"^grasp in {ROBOT_FRAME}: (.*),", client.output, re.MULTILINE)[1].split(), float)
    solid = stage.scene.solids[stage.names.index(name)].vertices
    assert np.all(at > solid.min(axis=0)) and np.all(at < solid.max(axis=0))
