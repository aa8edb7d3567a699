from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import correlate
from scipy.spatial.transform import Rotation

from objrec_ros.fitting.evidence import Stage, Verdicts
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.fitting.refine import descend
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.poses import angle_between, inverse, make_pose
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from objrec_ros.pipeline import PoseRecognizer
from objrec_ros.settings import Settings
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import depth_view
from objrec_ros.simulation.scenes import table_scene
from objrec_ros.surface import cues as cue
from objrec_ros.surface import maps as channel
from objrec_ros.surface import rivals
from objrec_ros.surface.evidence import DepthSense
from objrec_ros.surface.network import convolved
from objrec_ros.surface.support import add_settling

BRACKET = demo_parts()["bracket"]
SCENE = table_scene([BRACKET], np.random.default_rng(2))
VIEW = depth_view(SCENE, np.random.default_rng(0))
TRUTH = SCENE.camera_from_object[0] @ make_pose(translation=BRACKET.centre)


@pytest.fixture(scope="module")
def sense():
    return DepthSense([learn(KnownObject("bracket", BRACKET), ["spin"])], Settings())


def of_the_bracket(*poses):
    return Hypotheses(np.zeros(len(poses), np.int64), np.array(poses))


def moved_on_the_table(lift=0.0, tilt=0.0):
    world_from_model = SCENE.world_from_camera @ TRUTH
    rotation = Rotation.from_rotvec([tilt, 0, 0]).as_matrix() @ world_from_model[:3, :3]
    return inverse(SCENE.world_from_camera) @ make_pose(rotation, world_from_model[:3, 3] + (0, 0, lift))


@pytest.mark.parametrize(("size", "stride", "margin"), [(2, 2, 0), (3, 1, 1), (4, 2, 1)])
def test_a_convolution_equals_scipys(size, stride, margin):
    rng = np.random.default_rng(size)
    image, kernels, biases = rng.normal(size=(8, 8, 3)), rng.normal(size=(size, size, 3, 5)), rng.normal(size=5)
    padded = np.pad(image, ((margin, margin), (margin, margin), (0, 0)))
    sums = np.dstack([correlate(padded, kernels[..., k], "valid") for k in range(5)])[::stride, ::stride]
    (ours,) = convolved({"weights0": kernels, "biases0": biases}, image[None])
    assert ours == pytest.approx(np.maximum(sums + biases, 0))


def test_the_maps_show_where_the_camera_sees_through_a_pose(sense):
    _, maps, _ = sense.observe(Frame(VIEW)).cues(of_the_bracket(TRUTH, make_pose(translation=(0, 0, -0.04)) @ TRUTH))
    shares = maps.sum(axis=(1, 2)) / maps[..., channel._MODEL].sum(axis=(1, 2))[:, None]
    assert shares[0, channel._MATCHED] > 0.8 and shares[0, channel._SEEN_THROUGH] < 0.03
    assert shares[1, channel._MATCHED] < 0.2 and shares[1, channel._SEEN_THROUGH] > 0.6


def test_what_lies_out_of_view_is_told_from_a_hole(sense):
    column = round(VIEW.camera.fx * TRUTH[0, 3] / TRUTH[2, 3] + VIEW.camera.cx)
    holed = View(VIEW.pixels * (np.arange(640) < column), VIEW.camera)
    cut = View(np.ascontiguousarray(VIEW.pixels[:, :column]), replace(VIEW.camera, width=column))
    (in_hole,), (past_border,) = (sense.observe(Frame(view)).cues(of_the_bracket(TRUTH))[0] for view in (holed, cut))
    assert in_hole[cue.OUT_OF_VIEW] == 0 and in_hole[cue.UNREAD] > 0.25
    assert past_border[cue.OUT_OF_VIEW] == pytest.approx(in_hole[cue.UNREAD], abs=0.1)


def test_a_pose_rests_floats_sinks_or_would_topple(sense):
    poses = TRUTH, moved_on_the_table(lift=0.02), moved_on_the_table(lift=-0.02), moved_on_the_table(tilt=0.4)
    resting, afloat, sunk, tilted = sense.observe(Frame(VIEW)).cues(of_the_bracket(*poses))[0]
    assert resting[cue.HAS_PLANE] and resting[cue.AFLOAT] + resting[cue.SUNK] < 0.5 and resting[cue.TIP] < 0.03
    for cues, height in ((afloat, cue.AFLOAT), (sunk, cue.SUNK)):
        assert cues[height] * cues[cue.TOLERANCE] * BRACKET.diameter == pytest.approx(0.02, abs=0.002)
    assert tilted[cue.TIP] > 0.15


@pytest.mark.parametrize(("lift", "settles"), [(0, True), (0.08, False)])
def test_a_loose_fit_settles_what_touches_the_table_where_the_view_leaves_it_free(sense, lift, settles):
    tilted = moved_on_the_table(lift, tilt=0.15)
    hessian, gradient = np.diag([1, 1, 1, 1e-12, 1e-12, 1e-12]), np.zeros(6)
    add_settling(sense.bodies[0], tilted, sense.observe(Frame(VIEW)).scene.regions.planes, hessian, gradient)
    turn = Rotation.from_rotvec(-np.linalg.solve(hessian, gradient)[3:]).as_matrix()
    assert angle_between(make_pose(turn @ tilted[:3, :3]), TRUTH) == pytest.approx(0 if settles else 0.15, abs=0.02)


def test_a_loose_fit_reaches_farther_and_claims_less(sense):
    evidence, start = sense.observe(Frame(VIEW)), of_the_bracket(*[make_pose(translation=(0, 0, 0.012)) @ TRUTH] * 2)
    start = replace(start, loose=np.array([False, True]))
    tight, loose = descend(start, [evidence], Stage(0, 2, 0, 0), sense.models.diameters)[0].frame_from_model
    assert np.linalg.norm(loose[:3, 3] - TRUTH[:3, 3]) < min(0.002, np.linalg.norm(tight[:3, 3] - TRUTH[:3, 3]))
    hessians = evidence.linearise(replace(of_the_bracket(TRUTH, TRUTH), loose=start.loose), 0).hessians
    assert np.trace(hessians[1]) < 0.5 * np.trace(hessians[0])


@pytest.mark.parametrize(("best", "refitted"), [(0.0, 2), (5.0, 0), (-4.5, 0)])
def test_a_doubtful_pose_and_its_rivals_get_a_second_fit(monkeypatch, best, refitted):
    recognizer = PoseRecognizer([learn(KnownObject("bracket", BRACKET), ["spin"])], Settings())
    seen, turned = recognizer.observe(Frame(VIEW)), TRUTH @ np.diag([-1, -1, 1, 1])
    verdicts = Verdicts(best - np.array([0, 1, 20]), [np.arange(10)] * 3, 10)
    monkeypatch.setattr(seen.evidence["depth"], "verify", lambda hypotheses: verdicts)
    assert recognizer._second_fits(seen, of_the_bracket(TRUTH, turned, turned)).loose.tolist() == [True] * refitted


def test_rivals_are_related_by_their_cells_objects_and_turns():
    poses = np.array([TRUTH, TRUTH @ np.diag([-1, -1, 1, 1]), TRUTH, TRUTH])
    claims = [np.arange(*ends) for ends in ((0, 80), (0, 80), (0, 80), (60, 100))]
    first = rivals.Rivalry(Hypotheses(np.array([0, 0, 0, 1]), poses), claims).pairs(np.arange(4))[0, 1:]
    assert first[:, rivals.TWIN].tolist() == [1, 0, 0]
    assert first[:, rivals.REPEAT].tolist() == [0, 1, 0]
    assert first[2, [rivals.SHARE, rivals.SHARE_OF_OTHER, rivals.SAME_OBJECT]].tolist() == [0.25, 0.5, 0]
