import json
import os
from pathlib import Path

import numpy as np
import pytest
from ament_index_python.packages import get_package_share_directory
from objrec_ros.msg import ModelArray, ObjectArray
from rclpy.serialization import deserialize_message
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from objrec_ros.geometry.poses import make_pose
from objrec_ros.library.store import Library
from objrec_ros.messages import ResultMessages, definitions
from objrec_ros.nodes.base import message_class
from objrec_ros.nodes.player import as_ros_message
from objrec_ros.results import Detection, Grasp, Result

# Those of the real packages. Equal hashes mean equal names, types and order in every nested field.
HASHES = {
    "tf2_msgs/TFMessage": "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
    "vision_msgs/Detection3DArray": "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
    "vision_msgs/Detection2DArray": "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "moveit_msgs/CollisionObject": "74b0acd6d56be032bf4f764b2c2633f50588b5fb2bd71e97206c59052747cf7e",
}


@pytest.mark.skipif(os.environ.get("ROS_DISTRO") == "humble", reason="Humble has no type hashes")
@pytest.mark.parametrize("kind", HASHES)
def test_stand_in_interfaces_are_the_real_ones_on_the_wire(kind):
    package, name = kind.split("/")
    described = json.loads(Path(get_package_share_directory(package), "msg", f"{name}.json").read_text())
    hashes = {each["type_name"]: each["hash_string"] for each in described["type_hashes"]}
    assert hashes[f"{package}/msg/{name}"] == f"RIHS01_{HASHES[kind]}"


def test_messages_written_without_ros_are_read_by_ros(library):
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register({k: v for name, text in definitions().items() for k, v in get_types_from_msg(text, name).items()})
    objects = Library(library).load_all()
    pose = make_pose(translation=(0.1, 0.2, 0.3))
    grasp = Grasp(pose, pose, pose, 0.05, 0.9, True)
    found = Detection("flange", 0.9, (1, 2, 3, 4), pose, np.eye(6), pose, np.ones(3), id=4, grasps=(grasp,))
    result = Result(1_500_000_000, "base", (found,), 0.0, support_plane=np.array([0, 0, 1.0, 0]))
    plain, real = ResultMessages(store.types.__getitem__, objects), ResultMessages(message_class, objects)
    for kind, build in [
        (ObjectArray, lambda each: each.objects(result, "camera")),
        (ModelArray, ResultMessages.models),
    ]:
        message = build(plain)
        assert deserialize_message(bytes(store.serialize_cdr(message, message.__msgtype__)), kind) == build(real)


def test_a_ros1_calibration_is_played_as_ros2():
    types = get_typestore(Stores.ROS1_NOETIC).types
    header = types["std_msgs/msg/Header"](7, types["builtin_interfaces/msg/Time"](3, 4), "eye")
    roi = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    numbers = np.zeros(5), np.arange(9.0), np.zeros(9), np.ones(12)
    info = as_ros_message(types["sensor_msgs/msg/CameraInfo"](header, 480, 640, "plumb_bob", *numbers, 0, 0, roi))
    assert (info.header.frame_id, info.header.stamp.nanosec, info.width) == ("eye", 4, 640)
    assert list(info.k) == list(range(9)) and len(info.d) == 5
