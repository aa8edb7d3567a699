import threading
import time
from dataclasses import replace
from itertools import count

import cv2
import numpy as np
import pytest

from objrec_ros.errors import InputError
from objrec_ros.fitting.track import _steadied
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import angle_between, look_at, make_pose
from objrec_ros.geometry.symmetry import turns
from objrec_ros.identities import Identities
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from objrec_ros.recognizer import Recognizer
from objrec_ros.results import Detection, Result
from objrec_ros.settings import Settings
from objrec_ros.settings.arm import WorkspaceSettings
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import depth_view
from objrec_ros.simulation.scenes import VGA, Scene
from objrec_ros.simulation.solids import box, placed
from objrec_ros.surface.evidence import DepthEvidence
from objrec_ros.tracker import Tracker

PARTS, SETTINGS, UP = demo_parts(), Settings(target_frame="base"), np.array([0.0, 0.0, 1.0])
TABLE, EYE = placed(box(2, 2, 0.02), (0, 0, -0.02)), np.array([0.1, -0.35, 0.4])
LENS = replace(VGA, width=400, height=300, cx=199.5, cy=149.5, fx=480.0, fy=480.0)
STILL = [("flange", -0.11, 0, 0), ("flange", 0, 0, 0), ("bearing_block", 0.12, 0.02, 1.0)]


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer(
        [learn(KnownObject(name, PARTS[name]), ["spin"]) for name in ("flange", "bearing_block")], SETTINGS
    )


def frame(number, things=STILL, eye=EYE, others=()):
    """Things are a name, x, y and a turn about z."""
    poses = np.reshape([make_pose(turns(UP, turn), (x, y, 0)) for _, x, y, turn in things], (-1, 4, 4))
    scene = Scene(tuple(PARTS[thing[0]] for thing in things), poses, (TABLE, *others), look_at(eye, (0, 0, 0)), LENS)
    depth = depth_view(scene, np.random.default_rng(number))
    return Frame(depth, stamp_ns=number * 10**9 // 30, target_from_frame=scene.world_from_camera)


@pytest.fixture(scope="module")
def still():
    return [frame(number) for number in range(8)]


def at(frames, number):
    return replace(frames[number % len(frames)], stamp_ns=number * 10**9 // 30)


def left_to_right(result):
    return sorted(result.objects, key=lambda found: found.frame_from_object[0, 3])


def ids(result):
    return [found.id for found in left_to_right(result)]


def poses(result):
    return np.array([found.frame_from_object for found in left_to_right(result)])


def test_symmetric_objects_keep_their_ids_and_never_turn(recognizer, still):
    tracker = Tracker(recognizer)
    first, *rest = (tracker.update(at(still, number), search=number % 5 == 0) for number in range(24))
    assert sorted(ids(first)) == [0, 1, 2]
    assert poses(first)[:, :3, 3] == pytest.approx(np.array([(x, y, 0) for _, x, y, _ in STILL]), abs=0.003)
    for result in rest:
        assert ids(result) == ids(first)
        assert np.degrees(angle_between(poses(result), poses(first))).max() < 1


def test_a_track_is_scored_no_higher_than_the_search_scores_it(recognizer, still, monkeypatch):
    search, tracker = recognizer.poses.search, Tracker(recognizer)
    monkeypatch.setattr(recognizer.poses, "search", lambda seen: replace(search(seen), scores=np.full(3, 0.975)))
    for number in range(4):
        assert [found.score for found in tracker.update(at(still[:1], number)).objects] == pytest.approx(
            [0.975] * 3, abs=0.01
        )


def test_a_loose_track_turns_tight_once_a_search_finds_it_so(recognizer, still, monkeypatch):
    fits = recognizer.poses.search(recognizer.poses.observe(still[0]))
    loose = replace(fits, hypotheses=replace(fits.hypotheses, loose=np.ones(3, bool)))

    def spread(*answers):
        tracker, answer = Tracker(recognizer), iter(answers)
        monkeypatch.setattr(recognizer.poses, "search", lambda seen: next(answer))
        results = [tracker.update(at(still[:1], number), search=number % 2 == 0) for number in range(4)]
        return np.array([np.trace(found.covariance[:3, :3]) for found in left_to_right(results[-1])])

    assert spread(loose, fits) == pytest.approx(spread(fits, fits), rel=0.1)
    assert (spread(loose, loose) > 1.2 * spread(fits, fits)).all()


def searched_as(recognizer, still, monkeypatch, scores):
    """The ids in frames half a second apart. Each search gives all three objects the next score; 0 misses them."""
    fits, tracker = recognizer.poses.search(recognizer.poses.observe(still[0])), Tracker(recognizer)
    answers = (replace(fits, scores=np.full(3, score))[: 3 * (score > 0)] for score in scores)
    monkeypatch.setattr(recognizer.poses, "search", lambda seen: next(answers))
    return [ids(tracker.update(at(still[:1], 15 * number))) for number in range(len(scores))]


@pytest.mark.parametrize(
    ("scores", "shown"),
    [
        ([0.9, 0, 0.9, 0], [0, 0, 0, 0]),
        ([0.9, 0.9, 0], [0, 3, 3]),
        ([0.999, 0, 0, 0, 0, 0.999], [3, 3, 3, 3, 0, 3]),
    ],
)
def test_one_lucky_search_neither_starts_nor_keeps_a_track(recognizer, still, monkeypatch, scores, shown):
    found = searched_as(recognizer, still, monkeypatch, scores)
    assert [len(each) for each in found] == shown
    assert len({tuple(each) for each in found if each}) <= 1


def test_a_doubtful_find_that_is_lost_is_searched_for_at_once(recognizer, still, monkeypatch):
    search, tracker = recognizer.poses.search, Tracker(recognizer)
    with monkeypatch.context() as patch:
        patch.setattr(
            recognizer.poses, "search", lambda seen: replace(search(seen), scores=np.full(3, SETTINGS.min_score))
        )
        assert tracker.update(still[0]).objects == ()
    assert [found.name for found in tracker.update(frame(1, [("bearing_block", 0, 0.08, 0)])).objects] == [
        "bearing_block"
    ]


def test_a_search_on_demand_answers_with_doubtful_objects_too(recognizer, still, monkeypatch):
    search = recognizer.poses.search
    monkeypatch.setattr(
        recognizer.poses, "search", lambda seen: replace(search(seen), scores=np.full(3, SETTINGS.min_score))
    )
    assert len(Tracker(recognizer).update(still[0], search=True).objects) == 3


def test_a_removed_object_is_gone_at_once_though_the_evidence_never_vetoes(recognizer, still, monkeypatch):
    """Edges give no log odds below -3."""
    verify, tracker = DepthEvidence.verify, Tracker(recognizer)

    def mild(evidence, hypotheses):
        verdicts = verify(evidence, hypotheses)
        return replace(verdicts, log_odds=np.logaddexp(verdicts.log_odds, -3))

    monkeypatch.setattr(DepthEvidence, "verify", mild)
    first = tracker.update(still[0])
    assert ids(tracker.update(frame(1, STILL[1:]))) == ids(first)[1:]


def test_a_replay_gives_the_same_results(recognizer, still):
    first, second = ([poses(tracker.update(each)) for each in still] for tracker in map(Tracker, [recognizer] * 2))
    assert np.array_equal(first, second)


def test_a_moving_object_is_acquired_by_a_slow_search_and_followed(recognizer, monkeypatch):
    search, release = recognizer.poses.search, threading.Event()
    monkeypatch.setattr(recognizer.poses, "search", lambda seen: release.wait(30) and search(seen))
    tracker, places = Tracker(recognizer, background=True), [(0.01 * n - 0.08, 0, np.radians(3 * n)) for n in range(15)]
    frames = [frame(number, [("bearing_block", *place)]) for number, place in enumerate(places)]
    assert [tracker.update(each) for each in frames[:10]] == [None] * 10
    release.set()
    while (first := tracker.update(frames[9])) is None:
        time.sleep(0.05)
    for each, (x, y, turn) in zip(frames[10:], places[10:], strict=True):
        (found,) = tracker.update(each).objects
        assert found.id == first.objects[0].id
        assert found.frame_from_object[:3, 3] == pytest.approx([x, y, 0], abs=0.003)
        assert abs(found.frame_from_object[:3, 0] @ turns(UP, turn)[:, 0]) > np.cos(np.radians(2))
    tracker.close()


def test_a_direction_that_the_view_fixes_poorly_is_damped_only_at_rest():
    information, diameters = np.diag([1e8, 1e5, 0, 1e5, 1e5, 1e5])[None], np.array([0.1])
    at_rest, moving = (_steadied(np.array([[x, 0.003, 0.003, 0, 0, 0]]), information, diameters)[0] for x in (0, 0.01))
    assert at_rest[1] < 0.0003
    assert moving[:3] == pytest.approx([0.01, 0.003, 0], rel=0.02)


def test_a_failed_search_is_raised_by_an_update(recognizer, still, monkeypatch):
    monkeypatch.setattr(recognizer.poses, "search", lambda seen: 1 / 0)
    tracker = Tracker(recognizer, background=True)
    tracker.update(still[0])
    with pytest.raises(ZeroDivisionError):
        for number in range(1, 1000):
            tracker.update(at(still, number))
    tracker.close()


def test_a_wrist_camera_leaves_still_objects_still(recognizer):
    tracker = Tracker(recognizer)
    first, *rest = (tracker.update(frame(number, eye=turns(UP, 0.08 * number) @ EYE)) for number in range(6))
    for result in rest:
        assert (result.frame_id, ids(result)) == ("base", ids(first))
        assert poses(result)[:, :3, 3] == pytest.approx(poses(first)[:, :3, 3], abs=0.002)


def test_a_hidden_object_is_not_reported_but_keeps_its_id_for_a_while(recognizer, still):
    tracker = Tracker(recognizer)
    covered = [frame(1, others=[placed(box(0.5, 0.4, 0.01), (0, -0.1, 0.12))])]
    first = tracker.update(still[0])
    assert tracker.update(at(covered, 1)).objects == ()
    assert tracker.update(at(covered, 30)).objects == ()
    again = tracker.update(at(still, 31))
    assert ids(again) == ids(first)
    assert np.degrees(angle_between(poses(again), poses(first))).max() < 1
    tracker.update(at(covered, 120))
    assert sorted(ids(tracker.update(at(still, 150)))) == [3, 4, 5]


def test_a_removed_object_is_gone_at_once_and_leaves_its_twin_alone(recognizer, still):
    tracker, rest = Tracker(recognizer), [frame(1, STILL[1:])]
    first = tracker.update(still[0])
    for number in range(1, 6):
        assert ids(tracker.update(at(rest, number))) == ids(first)[1:]


def test_time_going_back_starts_afresh(recognizer, still):
    tracker = Tracker(recognizer)
    tracker.update(still[5])
    assert sorted(ids(tracker.update(still[0]))) == [3, 4, 5]


def test_a_new_library_keeps_the_ids_of_objects_still_known(recognizer, still):
    tracker = Tracker(recognizer)
    first = tracker.update(still[0])
    tracker.use(Recognizer(recognizer.objects[1:], SETTINGS))
    assert [(found.name, found.id) for found in tracker.update(still[1]).objects] == [("bearing_block", ids(first)[2])]


def limited(recognizer, **workspace):
    return Recognizer(recognizer.objects, replace(SETTINGS, workspace=WorkspaceSettings(**workspace)))


def test_the_workspace_box_keeps_objects_whose_centre_is_inside(recognizer, still):
    result = limited(recognizer, box=(-0.03, -0.03, 0.0, 0.03, 0.03, 0.05)).detect(still[0])
    assert poses(result)[:, :3, 3] == pytest.approx(np.zeros((1, 3)), abs=0.003)


def test_the_mask_hides_what_is_under_its_black(recognizer, still, tmp_path):
    mask, path = np.full((300, 400), 255, np.uint8), str(tmp_path / "mask.png")
    mask[:, :245] = 0
    cv2.imwrite(path, mask)
    assert [found.name for found in limited(recognizer, mask=path).detect(still[0]).objects] == ["bearing_block"]
    cv2.imwrite(path, mask[:100])
    masked = limited(recognizer, mask=path)
    with pytest.raises(InputError, match="is 400x100, but the depth image is 400x300"):
        masked.detect(still[0])
    with pytest.raises(InputError, match="missing"):
        limited(recognizer, mask=str(tmp_path / "none.png"))


def test_boxes_of_picture_methods_keep_their_ids_and_axes():
    def seen(stamp_ns, *things):
        placings = [make_pose(turns(UP, turn), (x, 0, 1)) for x, turn in things]
        common = {"size": np.full(3, 0.1), "principal_axes_only": True}
        found = [Detection("can", 0.9, (0, 0, 9, 9), pose, frame_from_bounds=pose, **common) for pose in placings]
        return identities.assign(Result(stamp_ns, "camera", tuple(found), 0.0), {}, 2.0).objects

    identities = Identities(count())
    assert [found.id for found in seen(0, (0, 0), (0.08, 0))] == [0, 1]
    second = seen(10**8, (0.09, np.pi), (0.5, 0), (0.01, 0))
    assert [found.id for found in second] == [1, 2, 0]
    assert second[0].frame_from_object == pytest.approx(make_pose(translation=(0.09, 0, 1)))
