from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from objrec_ros.boundary import evidence as edge_evidence
from objrec_ros.fitting.hypotheses import Hypotheses, pooled
from objrec_ros.fitting.refine import refine
from objrec_ros.frame import Frame
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import angle_between, inverse, look_at, make_pose
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from objrec_ros.pipeline import PoseRecognizer
from objrec_ros.settings import Settings
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import grey_views
from objrec_ros.simulation.scenes import table_scene

CAMERA = Camera(512, 384, 720.0, 720.0, 255.5, 191.5)
NAMES = ("bracket", "flange", "bracket")


@pytest.fixture(scope="module")
def recognizer():
    objects = [learn(KnownObject(name, demo_parts()[name]), ["boundary"]) for name in NAMES[:2]]
    return PoseRecognizer(objects, Settings(method=("boundary",)))


@pytest.fixture(scope="module")
def scene():
    parts = demo_parts()
    return table_scene([parts[name] for name in NAMES], np.random.default_rng(3), 1, camera=CAMERA, elevation=0.9)


@pytest.fixture(scope="module")
def frame(scene):
    return Frame(images=grey_views(scene, np.random.default_rng(0)))


@pytest.fixture(scope="module")
def bracket(recognizer, scene):
    """The true pose of the first bracket's model."""
    return scene.camera_from_object[0] @ inverse(recognizer.objects[0].model_from_object)


def assert_all_found(result, truths, metres=0.002, degrees=1.5):
    assert sorted(found.name for found in result.objects) == sorted(NAMES)
    for name, truth in zip(NAMES, truths, strict=True):
        found = min(result.objects, key=lambda each: np.linalg.norm((each.frame_from_object - truth)[:3, 3]))
        pose = found.frame_from_object
        turn = np.arccos(min(pose[:3, 2] @ truth[:3, 2], 1)) if name == "flange" else angle_between(pose, truth)
        assert found.name == name
        assert np.linalg.norm((pose - truth)[:3, 3]) < metres
        assert np.degrees(turn) < degrees


def brackets(*poses):
    return Hypotheses(np.zeros(len(poses), np.int64), np.array(poses))


def test_every_instance_is_found_and_nothing_else(recognizer, scene, frame):
    result = recognizer.detect(frame)
    assert_all_found(result, scene.camera_from_object)
    assert result.extras["epipolar_error"] < 0.3
    assert not result.warnings
    corners = result.extras["boundary_features"].vertices[:, 0]
    apart = np.linalg.norm(corners[:, None] - result.extras["boundaries"].points, axis=2).min(axis=1)
    assert np.median(apart) < 0.005


def test_two_cameras_will_do(recognizer, scene, frame):
    assert_all_found(recognizer.detect(Frame(images=frame.images[:2])), scene.camera_from_object, 0.003, 2)


def test_a_verging_rig_in_a_frame_of_its_own(recognizer, scene):
    target = scene.camera_from_object[:, :3, 3].mean(axis=0)
    rig = [look_at(eye, target, (0, -1, 0)) for eye in [(0, 0, 0), (0.15, 0, 0), (0.05, -0.12, 0)]]
    base_from_camera = make_pose(Rotation.from_rotvec((1.0, -2.0, 0.5)).as_matrix(), (0.3, 1.0, -2.0))
    views = grey_views(scene, np.random.default_rng(0), rig)
    views = tuple(replace(view, frame_from_camera=base_from_camera @ view.frame_from_camera) for view in views)
    assert_all_found(recognizer.detect(Frame(images=views)), base_from_camera @ scene.camera_from_object)


def test_a_bad_calibration_is_reported_and_allowed_for(recognizer, scene, frame):
    left, right, third = frame.images
    result = recognizer.detect(Frame(images=(left, replace(right, camera=replace(CAMERA, cy=CAMERA.cy + 1.5)), third)))
    recognizer.detect(frame)  # so that other tests do not track with that shift
    assert any("epipolar" in warning for warning in result.warnings)
    assert_all_found(result, scene.camera_from_object, 0.003)


def test_absent_parts_are_not_reported(recognizer):
    rng, parts = np.random.default_rng(0), demo_parts()
    strangers = table_scene([parts[name] for name in ("elbow", "clamp", "bearing_block")], rng, 2, camera=CAMERA)
    assert recognizer.detect(Frame(images=grey_views(strangers, rng))).objects == ()


@pytest.mark.parametrize("noise", [0, 60])
def test_images_of_nothing_give_nothing(recognizer, frame, noise):
    rng = np.random.default_rng(0)
    views = [replace(v, pixels=rng.integers(90, 91 + noise, v.pixels.shape, np.uint8)) for v in frame.images]
    assert recognizer.detect(Frame(images=tuple(views))).objects == ()
    assert not recognizer.observe(Frame(images=frame.images[:1])).evidence


def test_refinement_needs_no_reconstruction(recognizer, frame, bracket, monkeypatch):
    monkeypatch.delattr(edge_evidence, "reconstruct")
    evidence = recognizer.observe(frame).evidence["edges"]
    nudge = make_pose(Rotation.from_rotvec((0.03, -0.03, 0.02)).as_matrix(), (0.001, -0.002, 0.002))
    fitted = refine(brackets(bracket @ nudge), [evidence], evidence.stages, recognizer.duplicates)
    assert np.linalg.norm((fitted.frame_from_model[0] - bracket)[:3, 3]) < 0.001
    assert np.degrees(angle_between(fitted.frame_from_model[0], bracket)) < 0.7
    assert evidence.verify(fitted).log_odds[0] > 2


def test_wrong_poses_are_doubted_but_not_vetoed(recognizer, frame, bracket):
    evidence = recognizer.observe(frame).evidence["edges"]
    flipped = bracket @ np.diag([-1.0, -1, 1, 1])
    moved = [make_pose(translation=shift) @ bracket for shift in [(0.006, 0.006, 0), (5, 0, 0), (0, 0, -2)]]
    poses = brackets(bracket, flipped, *moved, np.eye(4))
    right, *wrong = evidence.verify(poses).log_odds
    assert right > 2
    assert all(-3.01 < each < -2 for each in wrong)
    assert not evidence.linearise(poses, 1.0).hessians[3:].any()
    assert not len(evidence.verify(pooled()).log_odds)


def test_what_a_known_part_hides_is_excused(recognizer, scene, bracket):
    cover = scene.camera_from_object[1].copy()
    cover[:3, 3] = 0.8 * (bracket[:3, 3] + (0.045, 0.02, 0))
    poses = np.array([scene.world_from_object[0], scene.world_from_camera @ cover])
    covered = replace(scene, meshes=scene.meshes[:2], world_from_object=poses, surroundings=scene.surroundings[:2])
    assert 0.3 < covered.visible_fractions[0] < 0.7
    evidence = recognizer.observe(Frame(images=grey_views(covered, np.random.default_rng(0)))).evidence["edges"]
    both = Hypotheses(np.array([0, 1]), np.array([bracket, cover @ inverse(recognizer.objects[1].model_from_object)]))
    alone, together = evidence.verify(both[:1]).log_odds[0], evidence.verify(both).log_odds[0]
    assert together > max(alone + 1, 0)


def test_two_threads_get_the_answers_of_one(recognizer, frame):
    def poses(each):
        return np.array([found.frame_from_object for found in recognizer.detect(each).objects])

    frames = [frame, Frame(images=frame.images[:2])]
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(poses, frames))
    for each, found in zip(frames, together, strict=True):
        assert found == pytest.approx(poses(each))
