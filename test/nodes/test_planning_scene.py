import numpy as np
import pytest
from moveit_msgs.msg import CollisionObject

from objrec_ros.geometry.poses import make_pose
from objrec_ros.messages import ResultMessages, numbers
from objrec_ros.nodes.base import message_class
from objrec_ros.nodes.planning_scene import PlanningScene
from objrec_ros.results import Detection, Grasp, Result
from objrec_ros.settings.nodes import BridgeOptions

ADD, MOVE, REMOVE = CollisionObject.ADD, CollisionObject.MOVE, CollisionObject.REMOVE


def cube(number, x, grasp=None):
    pose, above = make_pose(translation=(x, 0, 0)), make_pose(translation=(x, 0, 0.01))
    grasps = () if grasp is None else (Grasp(above, above, above, 0.05, 1.0, True, index=grasp),)
    return Detection("cube", 1.0, (0, 0, 1, 1), pose, None, pose, np.full(3, 0.05), id=number, grasps=grasps)


@pytest.fixture
def scene():
    return PlanningScene("table", BridgeOptions())


def step(scene, now, *objects):
    scene.observe(ResultMessages(message_class, []).objects(Result(1, "base", objects, 0.0), "camera"), now)
    return list(scene.changes(now))


def operations(messages):
    return [(message.id, message.operation) for message in messages]


def test_an_object_is_added_moved_and_removed_but_noise_is_not_passed_on(scene):
    assert operations(step(scene, 0, cube(1, 0.5))) == [("cube_1", ADD)]
    assert step(scene, 1, cube(1, 0.5004)) == []
    (moved,) = step(scene, 2, cube(1, 0.52))
    assert moved.operation == MOVE and moved.pose.position.x == 0.52 and not moved.primitives
    assert step(scene, 3) == []
    assert operations(step(scene, 3.6)) == [("cube_1", REMOVE)]


def test_a_new_grasp_becomes_a_subframe_relative_to_the_object(scene):
    step(scene, 0, cube(1, 0.5, grasp=3))
    (added,) = step(scene, 1, cube(1, 0.5, grasp=7))
    assert added.operation == ADD and added.subframe_names == ["grasp_3", "grasp_7"]
    assert np.allclose(numbers(added.subframe_poses[0].position), (0, 0, 0.01))
    assert step(scene, 2, cube(1, 0.5, grasp=3)) == []


def test_a_held_object_is_left_alone_and_gets_no_double(scene):
    step(scene, 0, cube(1, 0.5))
    assert scene.hold("cube_1")
    scene.send_again()
    assert step(scene, 1, cube(1, 0.7)) == []
    assert operations(step(scene, 9, cube(2, 0.5), cube(3, 0.6))) == [("cube_3", ADD)]
    assert scene.release("cube_1")
    assert operations(step(scene, 10, cube(2, 0.5), cube(3, 0.6))) == [("cube_1", REMOVE), ("cube_2", ADD)]


def test_the_table_goes_when_its_size_is_set_to_zero(scene):
    result = Result(1, "base", (cube(1, 0.5),), 0.0, support_plane=np.array([0, 0, 1, 0.025]))
    scene.observe(ResultMessages(message_class, []).objects(result, "camera"), 0)
    assert ("table", ADD) in operations(scene.changes(0))
    scene.options = BridgeOptions(table_size=0.0)
    assert operations(scene.changes(1)) == [("table", REMOVE)]
