from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.fitting.symmetries import in_mesh_frame
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.poses import angle_between, make_pose
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from objrec_ros.pipeline import PoseRecognizer
from objrec_ros.settings import Settings
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import depth_view
from objrec_ros.simulation.scenes import VGA, table_scene
from objrec_ros.simulation.solids import box, cylinder

PARTS = demo_parts()
NAMES = ["bracket", "clamp", "flange"]


@pytest.fixture(scope="module")
def recognizer():
    return PoseRecognizer([learn(KnownObject(name, PARTS[name]), ["spin"], Settings()) for name in NAMES], Settings())


def seen(names, seed, **options):
    rng = np.random.default_rng(seed)
    scene = table_scene([PARTS[name] for name in names], rng, **options)
    return scene, Frame(depth_view(scene, rng))


def is_at(recognizer, found, name, truth):
    nearest = in_mesh_frame(recognizer.objects[NAMES.index(found.name)]).nearest(found.frame_from_object, truth)
    shift = np.linalg.norm(nearest[:3, 3] - truth[:3, 3])
    return found.name == name and shift < 0.005 and np.degrees(angle_between(nearest, truth)) < 4


@pytest.mark.parametrize("seed", range(3))
def test_several_objects_and_instances_in_clutter(recognizer, seed):
    names = [*NAMES, "bracket"]
    scene, frame = seen(names, seed, clutter=5)
    found = recognizer.detect(frame).objects
    right = np.array(
        [
            [is_at(recognizer, each, *true) for true in zip(names, scene.camera_from_object, strict=True)]
            for each in found
        ]
    )
    assert right.sum(axis=1).tolist() == [1] * len(found)
    assert np.all(right.sum(axis=0)[scene.visible_fractions > 0.75] == 1)


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_reported_among_other_things(recognizer, seed):
    _, frame = seen(["elbow", "bearing_block"], seed, clutter=[box(0.12, 0.08, 0.05), cylinder(0.04, 0.1)])
    assert recognizer.detect(frame).objects == ()


def test_a_partly_hidden_object_is_found(recognizer):
    scene, frame = seen(["clamp"], 5)
    owners = scene.caster.look(scene.camera, scene.world_from_camera).meshes
    frame.depth.pixels[:, : int(np.percentile(np.nonzero(owners == 0)[1], 35))] = 0.35
    (found,) = recognizer.detect(frame).objects
    assert is_at(recognizer, found, "clamp", scene.camera_from_object[0])


def test_poses_are_in_the_frame_not_the_camera(recognizer):
    scene, frame = seen(["bracket"], 1)
    frame_from_camera = make_pose(Rotation.from_rotvec([1, -2, 0.5]).as_matrix(), (3, -1, 0.4))
    (found,) = recognizer.detect(Frame(replace(frame.depth, frame_from_camera=frame_from_camera))).objects
    assert is_at(recognizer, found, "bracket", frame_from_camera @ scene.camera_from_object[0])


def test_only_the_true_pose_is_believed(recognizer):
    scene, frame = seen(["bracket"], 2)
    truth = scene.camera_from_object[0] @ make_pose(translation=PARTS["bracket"].centre)
    poses = [truth, truth @ np.diag([-1, -1, 1, 1]), truth @ make_pose(translation=(0.02, 0, 0))]
    poses += [make_pose(translation=(0, 0, z)) @ truth for z in (0.03, -0.03, -truth[2, 3], -5)]
    evidence = recognizer.observe(frame).evidence["depth"]
    odds = evidence.verify(Hypotheses(np.zeros(len(poses), np.int64), np.array(poses))).log_odds
    assert odds[0] > 2
    assert np.all(odds[1:] < -2)


@pytest.mark.parametrize("content", ["nothing", "wall", "four points", "static"])
def test_an_empty_scene_gives_an_empty_result(recognizer, content):
    depth = np.full((480, 640), content == "wall", np.float32)
    if content == "four points":
        depth[240:242, 320:322] = 0.7
    if content == "static":
        depth[:] = np.random.default_rng(0).uniform(0.3, 2, depth.shape)
    assert recognizer.detect(Frame(View(depth, VGA))).objects == ()
