"""These need `ros2 launch`, which a sourced distribution has and the wheel environment lacks."""

import shutil
from dataclasses import replace

import pytest
import yaml
from ament_index_python.packages import get_packages_with_prefixes
from live import Camera, assert_right, having
from moveit_msgs.msg import CollisionObject
from objrec_ros.msg import ObjectArray
from rcl_interfaces.srv import GetParameters
from visualization_msgs.msg import MarkerArray

from objrec_ros.nodes.harness import driver_messages
from objrec_ros.nodes.stage import ROBOT_FRAME
from objrec_ros.sensors.recording import write_frames

pytestmark = pytest.mark.skipif(shutil.which("ros2") is None, reason="needs ros2 launch")


def launch(session, name, **arguments):
    words = (f"{key}:={value}" for key, value in arguments.items())
    return session.run("ros2", "launch", "--noninteractive", "objrec_ros", f"{name}.launch.py", *words)


def test_a_live_camera_under_its_drivers_names(session, library, stage, depth_frame):
    arguments = {"camera": "realsense", "target_frame": ROBOT_FRAME, "moveit": True, "namespace": session.namespace}
    launched = launch(session, "depth", library=library, **arguments)
    names = {
        "depth/image_rect": "/camera/camera/depth/image_rect_raw",
        "depth/camera_info": "/camera/camera/depth/camera_info",
    }
    camera = Camera(session, {names.get(topic, topic): each for topic, each in driver_messages(depth_frame).items()})
    markers, bodies = session.listen(MarkerArray, "markers", 1), session.listen(CollisionObject, "/collision_object")
    array = camera.answer(having(2))
    assert array.header.frame_id == ROBOT_FRAME
    assert_right(stage, array)
    session.until(lambda: markers and bodies, camera.shoot)
    assert launched.stop() == 0 and launched.output.count("finished cleanly") == 3


def test_the_visualiser_is_told_the_depth_unit(session, library, tmp_path):
    (tmp_path / "p.yaml").write_text("/**: {ros__parameters: {depth_scale: 1e-4, min_score: 0.8}}")
    launch(session, "depth", library=library, params_file=tmp_path / "p.yaml", namespace=session.namespace)
    request, service = GetParameters.Request(names=["depth_scale"]), "visualizer_node/get_parameters"
    assert session.call(GetParameters, service, request).values[0].double_value == 1e-4


def test_a_bag_is_played_once_the_node_is_ready(session, library, stage, depth_frame, tmp_path):
    write_frames(tmp_path / "bag", [replace(depth_frame, stamp_ns=10**9 + k * 10**8) for k in range(3)])
    arrays = session.listen(ObjectArray, "objects")
    arguments = {"depth_image": "/depth/image_rect", "player": "objrec", "loop": True, "namespace": session.namespace}
    launch(session, "bag", bag=tmp_path / "bag", library=library, **arguments)
    assert_right(stage, session.until(lambda: next(filter(having(2), arrays), None)))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"bag": "absent"}, "bag absent does not exist"),
        ({"player": "vlc"}, "must be one of rosbag2, objrec"),
        ({"node": "lidar"}, "must be one of depth, stereo, appearance"),
        ({"loop": "yes"}, "expected true or false"),
        ({"rviz": True}, "RViz is not installed"),
    ],
)
def test_a_wrong_argument_starts_nothing(session, tmp_path, wrong, message):
    if "rviz" in wrong and "rviz2" in get_packages_with_prefixes():
        pytest.skip("RViz is installed")
    launched = launch(session, "bag", **{"bag": tmp_path, "library": tmp_path} | wrong)
    assert launched.wait() == 1 and message in launched.output and "process started" not in launched.output


def test_a_bag_that_cannot_be_played_ends_the_launch(session, library, tmp_path):
    launched = launch(session, "bag", bag=tmp_path, library=library, player="objrec", visualize=False)
    launched.wait()
    assert "error: " in launched.output and "finished cleanly" in launched.output


def test_a_cell_runs_this_machines_nodes_under_their_namespaces(session, library, depth_frame, tmp_path):
    entry = {"node": "depth", "visualize": False, "depth_image": f"{session.namespace}/depth/image_rect"}
    places = {"a": "here", "b": "here", "c": "elsewhere"}
    cell = {f"{session.namespace}/{name}": entry | {"machine": machine} for name, machine in places.items()}
    (tmp_path / "cell.yaml").write_text(yaml.safe_dump(cell))
    launched = launch(session, "cell", cell=tmp_path / "cell.yaml", machine="here", library=library)
    first, second = (session.listen(ObjectArray, f"{name}/objects") for name in "ab")
    camera = Camera(session, driver_messages(depth_frame))
    session.until(lambda: all(each and len(each[-1].objects) == 2 for each in (first, second)), camera.shoot)
    assert len({found.id for each in (first, second) for found in each[-1].objects}) == 4
    assert launched.output.count("process started") == 2
