import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from objrec_ros.errors import InputError
from objrec_ros.evaluation.bop import Instance, Model, Sample
from objrec_ros.evaluation.pose_errors import mspd, mssd, vsd
from objrec_ros.evaluation.regression import Comparison, Tolerances, read_lines
from objrec_ros.evaluation.scores import Scores
from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import make_pose
from objrec_ros.library.known import KnownObject
from objrec_ros.result_lines import as_line
from objrec_ros.results import Detection, Result
from objrec_ros.simulation.solids import box

CAMERA = Camera(320, 240, 500.0, 500.0, 159.5, 119.5)
HALF_TURN = make_pose(np.diag([-1.0, -1.0, 1.0]))
PLATE = Model(box(0.2, 0.1, 0.002), 0.25, np.array([np.eye(4), HALF_TURN]))
NOTHING = View(np.zeros((240, 320), np.float32), CAMERA)


def at(x=0.0, z=1.0, degrees=0.0):
    return make_pose(Rotation.from_euler("z", degrees, degrees=True).as_matrix(), (x, 0, z))


def result(*poses, stamp=1, ids=(None, None, None), name="plate"):
    found = (Detection(name, 0.9 - i / 100, (0, 0, 9, 9), pose, id=ids[i]) for i, pose in enumerate(poses))
    return Result(stamp * 10**9, "camera", tuple(found), 0.0)


def test_errors_of_a_known_shift_up_to_symmetry():
    shifted = at(x=0.05, degrees=180)
    assert mssd(PLATE, shifted, at()) == pytest.approx(0.05 / 0.25)
    assert mspd(PLATE, shifted, at(), CAMERA) == pytest.approx(25 * 2)
    np.testing.assert_allclose(vsd(PLATE, shifted, at(), NOTHING), 1 - 75 / 125, atol=0.01)


def test_vsd_counts_visible_pixels_against_each_tolerance():
    errors = vsd(PLATE, at(z=1.03), at(), NOTHING)
    assert errors[:2].tolist() == [1, 1] and errors[2] == pytest.approx(1 - 1 / 1.03**2, abs=0.025)
    screen = np.full((240, 320), 0.5, np.float32)
    screen[:, 140:180] = 1.0
    assert not vsd(PLATE, at(x=0.05), at(), View(screen, CAMERA)).any()


def test_recall_takes_the_best_poses_and_precision_all():
    scores = Scores(SimpleNamespace(model=lambda name: PLATE))
    truth = (Instance("plate", at(), 1.0, True), Instance("plate", at(x=0.3), 0.05, False))
    scores.add(Sample(0, 0, Path(), {}, truth), NOTHING, result(at(x=0.03), at(), at(x=0.3)))
    figures = scores.total()
    assert (figures["targets"], figures["ar_mssd"], figures["precision"]) == (1, 0.8, pytest.approx(2 / 3))


def differences(old, new):
    symmetry = {"centre": np.zeros(3), "discrete": PLATE.symmetries, "axes": np.empty((0, 3))}
    comparison = Comparison(
        [KnownObject("plate", PLATE.mesh, parts={"symmetry": symmetry})], Tolerances(0.002, 0.03, 3, 0.2)
    )
    return list(comparison.differences([as_line(each) for each in old], map(as_line, new)))


def test_runs_are_compared_up_to_symmetry_and_order():
    assert differences([result(at(), at(x=0.3))], [result(at(x=0.301), at(degrees=181))]) == []
    assert differences([result(at())], [result(at(degrees=170))]) == ["1.000 s: plate turned by 10.0 degrees"]


def test_missing_and_new_objects_frames_and_ids_are_differences():
    found = differences([result(at()), result(stamp=2)], [result(at(), name="cup"), result(stamp=3)])
    assert [text.split(" (")[0] for text in found] == [
        "1.000 s: cup is new",
        "1.000 s: plate is missing",
        "3.000 s: the frame is new",
        "2.000 s: the frame is missing",
    ]
    steady, renumbered, broken = (
        [result(at(), stamp=i, ids=[n]) for i, n in enumerate(ids)] for ids in ((1, 1), (5, 5), (1, 2))
    )
    assert differences(steady, renumbered) == []
    assert differences(steady, broken) == ["1.000 s: plate changed its id at another time than before"]


def test_a_file_of_something_else_is_named_with_its_line(tmp_path):
    (tmp_path / "old.jsonl").write_text(json.dumps(as_line(result(at()))) + "\nframe 0\n")
    with pytest.raises(InputError, match=r"old\.jsonl: line 2"):
        read_lines(tmp_path / "old.jsonl")
