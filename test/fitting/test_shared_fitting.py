import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.fitting.duplicates import Duplicates
from objrec_ros.fitting.evidence import Linearised, Stage, Verdicts
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.fitting.refine import descend
from objrec_ros.fitting.select import select
from objrec_ros.geometry.poses import make_pose, transform, unit
from objrec_ros.library.known import KnownObject
from objrec_ros.simulation.solids import box

POINTS = np.random.default_rng(0).uniform(-0.05, 0.05, (40, 3))
TRUTH = make_pose(Rotation.from_rotvec([0.3, -1, 2]).as_matrix(), (0.1, 0, 0.8))
HALF_TURN = np.diag([-1.0, -1, 1, 1])


class Along:
    """Evidence that measures each point's true position along one direction only."""

    def __init__(self, direction):
        self.direction = unit(np.array(direction, float))

    def linearise(self, hypotheses, coarseness):
        (pose,) = hypotheses.frame_from_model
        arms = POINTS @ pose[:3, :3].T
        jacobian = np.hstack([np.tile(self.direction, (len(arms), 1)), np.cross(arms, self.direction)])
        residuals = (transform(pose, POINTS) - transform(TRUTH, POINTS)) @ self.direction
        return Linearised((jacobian.T @ jacobian)[None], (jacobian.T @ residuals)[None], np.ones(1))


class Judged:
    def __init__(self, log_odds, claims):
        self.verdicts = Verdicts(np.array(log_odds, float), [np.arange(*claim) for claim in claims], 1000)

    def verify(self, hypotheses):
        return self.verdicts


def refined(*evidence):
    start = make_pose(Rotation.from_rotvec([0.1, 0.1, -0.2]).as_matrix() @ TRUTH[:3, :3], TRUTH[:3, 3] + 0.01)
    found, _ = descend(Hypotheses(np.array([0]), start[None]), evidence, Stage(0, 12, 1, 1), np.array([0.15]))
    return found.frame_from_model[0]


def known(symmetries, shape=None):
    symmetry = {"centre": np.zeros(3), "model_from_model": np.array(symmetries)}
    return KnownObject("part", parts={"shape": shape or {"diameter": 0.1}, "symmetry": symmetry})


def test_kinds_of_evidence_fix_together_what_none_fixes_alone():
    assert np.allclose(refined(Along((1, 0, 0)), Along((0, 1, 0)), Along((0, 0, 1))), TRUTH, atol=1e-6)


def test_directions_without_evidence_stay_where_they_were():
    assert np.allclose(refined(Along((0, 0, 1)))[:3, 3] - TRUTH[:3, 3], (0.01, 0.01, 0), atol=1e-6)


def test_a_symmetric_twin_is_a_duplicate_only_for_the_symmetric_object():
    duplicates = Duplicates([known([np.eye(4), HALF_TURN]), known([np.eye(4)])])
    poses = [TRUTH, TRUTH @ HALF_TURN, TRUTH @ make_pose(translation=(0.001, 0, 0)), make_pose(translation=(0, 0, 1))]
    hypotheses = Hypotheses(np.repeat([0, 1], 4), np.array(poses * 2))
    assert duplicates.distinct(hypotheses, Stage(0, 1, 0, 10)).tolist() == [0, 3, 4, 5, 7]
    assert duplicates.distinct(hypotheses, Stage(0, 1, 1, 1)).tolist() == [0, 4]


def test_one_place_keeps_only_a_few_turns():
    poses = TRUTH @ make_pose(Rotation.from_rotvec(np.arange(12)[:, None] * (0, 0, 0.5)).as_matrix())
    kept = Duplicates([known([np.eye(4)])]).distinct(Hypotheses(np.zeros(12, int), poses), Stage(0, 1, 0, 50))
    assert kept.tolist() == [0, 1, 2, 3]


def test_the_best_of_a_quiet_place_goes_before_the_lesser_of_a_crowded_one():
    poses = TRUTH @ make_pose(Rotation.from_rotvec(np.arange(4)[:, None] * (0, 0, 0.8)).as_matrix())
    poses[3, 0, 3] += 0.5
    ranked = Duplicates([known([np.eye(4)])]).by_place(
        Hypotheses(np.zeros(4, int), poses), np.array([0.9, 0.8, 0.7, 0.3]), Stage(0, 1, 0, 4)
    )
    assert np.array_equal(ranked.frame_from_model, poses[[0, 3, 1, 2]])


def test_the_better_pose_takes_shared_measurements_and_odds_add_up():
    hypotheses = Hypotheses(np.zeros(4, int), np.tile(TRUTH, (4, 1, 1)))
    claims = [(0, 100), (50, 150), (140, 240), (300, 400)]
    winners, scores = select(hypotheses, [Judged([1, 3, 2, -1], claims)], 0.5)
    assert winners.tolist() == [1, 2]
    assert np.allclose(scores, [0.953, 0.881], atol=1e-3)
    winners, _ = select(hypotheses, [Judged([1, 3, 2, -1], claims), Judged([4, 0, -3, 2], claims)], 0.5)
    assert winners.tolist() == [0, 3]


def test_a_leading_pose_is_tried_the_other_ways_round_but_for_its_symmetries():
    block, alone = box(0.1, 0.05, 0.045), [np.eye(4)]
    shape = {"diameter": 0.12, "vertices": block.vertices - block.centre, "triangles": block.triangles}
    objects = [known(symmetries, shape) for symmetries in (alone, [*alone, HALF_TURN])]
    poses = np.array([TRUTH, TRUTH @ make_pose(translation=(0.01, 0, 0)), TRUTH, make_pose(translation=(0, 0, 2))])
    tried = Duplicates(objects).with_reversals(Hypotheses(np.array([0, 0, 1, 0]), poses), 2)
    assert np.array_equal(tried.frame_from_model[:4], poses)
    assert tried.objects[4:].tolist() == [0] * 5 + [1] * 4
    turns = Rotation.from_matrix(TRUTH[:3, :3].T @ tried.frame_from_model[4:9, :3, :3]).as_rotvec(degrees=True)
    assert sorted(np.abs(turns).round(-1).tolist()) == [[0, 0, 180], [0, 180, 0], [90, 0, 0], [90, 0, 0], [180, 0, 0]]
