from dataclasses import replace

import cv2
import numpy as np
import pytest
from cards import CAMERA, L_RIG, ROW_RIG, compare, photograph, scattered_cards
from scipy.spatial.transform import Rotation

from objrec_ros.boundary.stereo import reconstruct
from objrec_ros.boundary.types import PointKind
from objrec_ros.errors import InputError
from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import look_at, make_pose, transform
from objrec_ros.settings.stereo import StereoSettings

SETTINGS = StereoSettings()
CARDS = scattered_cards()
OBLONG = [(np.array([(-0.08, -0.06, 0.55), (0.1, -0.06, 0.62), (0.1, 0.04, 0.62), (-0.08, 0.04, 0.55)]), 170)]


@pytest.fixture(scope="module")
def views():
    return photograph(CARDS, L_RIG)


def assert_right(points, cards=CARDS, covered=0.95, scale=1.0):
    """One pixel of disparity is 12 mm here."""
    distances, share = compare(points, cards, 0.003 * scale)
    assert np.median(distances) < 0.0005 * scale and distances.max() < 0.008 * scale
    assert share > covered


def turned(view, degrees):
    turn = make_pose(Rotation.from_rotvec(np.radians(degrees)).as_matrix())
    return replace(view, frame_from_camera=view.frame_from_camera @ turn)


def test_an_l_shaped_rig_finds_whole_outlines(views):
    found = reconstruct(views, SETTINGS)
    assert_right(found.points)
    assert found.epipolar_error < 0.15 and not found.warning
    assert np.allclose(CAMERA.project(found.points), found.edges[0].points[found.sources], atol=1e-3)
    assert 0.006 < np.median(found.depth_errors) < 0.018


def test_the_third_camera_recovers_horizontal_edges_which_two_cannot():
    level = [(np.array([(x, y, 0.6) for x in (-0.06, 0.08)]), 0) for y in (-0.06, 0.04)]
    views = photograph([(OBLONG[0][0] * (1, 1, 0) + (0, 0, 0.6), 170)], L_RIG)
    two, three = (reconstruct(views[:count], SETTINGS).points for count in (2, 3))
    assert len(two) > 150 and np.abs(two[:, 2] - 0.6).max() < 0.005
    assert compare(two, level)[1] == 0
    assert compare(three, level)[1] == 1


def test_the_third_camera_rejects_false_matches():
    """The right camera sees a bar where the left sees a like one, but each sees only its own."""
    left, right = (
        [(np.array([(0, -0.1, 0), (0.02, -0.1, 0), (0.06, 0.1, 0), (0.04, 0.1, 0)]) + np.array([x, 0, 0.6]), 170)]
        for x in (0, -0.04)
    )
    true, other = photograph(left, ROW_RIG), photograph(right, ROW_RIG)
    both = photograph(left + right, ROW_RIG)
    assert np.median(reconstruct([true[0], other[1]], SETTINGS).points[:, 2]) < 0.4
    assert compare(reconstruct([true[0], both[1]], SETTINGS).points, left)[1] < 0.25
    assert_right(reconstruct([true[0], both[1], true[2]], SETTINGS).points, left, covered=0.5)


@pytest.mark.parametrize("cameras", [2, 3])
def test_unrelated_images_give_next_to_nothing(cameras):
    blots = (cv2.GaussianBlur(np.random.default_rng(seed).normal(128, 200, (300, 400)), (0, 0), 2) for seed in range(3))
    views = [View(blot.clip(0, 255).astype(np.uint8), CAMERA, pose) for blot, pose in zip(blots, L_RIG, strict=True)]
    found = reconstruct(views[:cameras], SETTINGS)
    assert len(found.points) < 0.05 * len(found.edges[0].points) and found.warning


@pytest.mark.parametrize("cameras", [2, 3])
def test_a_chessboard_gives_no_false_depths_and_no_warning(cameras):
    wall = np.full((400, 500), 120, np.uint8)
    wall[100:260, 100:340] = np.kron(np.indices((16, 24)).sum(axis=0) % 2 * 120 + 60, np.ones((10, 10)))
    shifts = [(0, 50), (50, 50), (0, 0)]
    views = [View(wall[y : y + 300, x : x + 400], CAMERA, pose) for (x, y), pose in zip(shifts, L_RIG, strict=True)]
    found = reconstruct(views[:cameras], SETTINGS)
    assert len(found.points) > 500 and np.abs(found.points[:, 2] - 0.6).max() < 0.01
    assert not found.warning


def test_segments_keep_their_order_and_feature_points():
    found = reconstruct(photograph(OBLONG, L_RIG), SETTINGS)
    index, kinds = found.segments.features()
    assert kinds.tolist() == [PointKind.CORNER] * 4
    assert found.segments.following.tolist() == [1, 2, 3, 0]
    assert np.linalg.norm(found.points[index, None] - OBLONG[0][0], axis=2).min(axis=0).max() < 0.003


@pytest.mark.parametrize("rig", [ROW_RIG, ROW_RIG[:2], L_RIG[::2], [*L_RIG[:2], make_pose(None, (-0.03, 0, 0))]])
def test_cameras_in_a_row(rig):
    assert_right(reconstruct(photograph(CARDS, rig), SETTINGS).points, covered=0.6)


def test_verging_cameras_of_other_sizes_and_one_upside_down():
    target = (0.01, -0.03, 0.6)
    rig = [np.eye(4), look_at((0.15, 0.01, 0.02), target, (0.1, -1, 0)), look_at((0.02, -0.12, 0), target, (0, 1, 0))]
    found = reconstruct(photograph(CARDS, rig, [CAMERA, CAMERA.resized(480, 360), CAMERA.resized(320, 240)]), SETTINGS)
    assert_right(found.points, covered=0.9)
    assert not found.warning


@pytest.mark.parametrize("scale", [0.1, 20])
def test_the_default_range_follows_the_baseline(views, scale):
    scaled = [replace(view, frame_from_camera=make_pose(None, view.frame_from_camera[:3, 3] * scale)) for view in views]
    assert_right(reconstruct(scaled, SETTINGS).points, scattered_cards(scale), scale=scale)


def test_a_given_range_is_kept(views):
    depths = reconstruct(views, StereoSettings(near=0.6, far=0.63)).points[:, 2]
    assert len(depths) > 200 and depths.min() > 0.599 and depths.max() < 0.631


def test_points_are_in_the_frame_not_the_camera(views):
    frame_from_rig = look_at((1, 2, 3), (0, 0, 0))
    moved = [replace(view, frame_from_camera=frame_from_rig @ view.frame_from_camera) for view in views]
    assert_right(reconstruct(moved, SETTINGS).points, [(transform(frame_from_rig, c), grey) for c, grey in CARDS])


@pytest.mark.parametrize("change", [lambda grey: 0.5 * grey, lambda grey: 0.8 * grey + 40])
def test_unequal_exposure(views, change):
    others = [replace(view, pixels=change(view.pixels).astype(np.uint8)) for view in views[1:]]
    assert_right(reconstruct([views[0], *others], SETTINGS).points)


def test_unequal_exposure_without_a_corner_to_measure_it():
    views = photograph([(np.array([(0, -1, 0.6), (0.05, -1, 0.6), (0.05, 1, 0.6), (0, 1, 0.6)]), 170)], ROW_RIG)
    found = reconstruct([views[0], *(replace(view, pixels=view.pixels // 2) for view in views[1:])], SETTINGS)
    assert len(found.points) > 550 and np.abs(found.points[:, 2] - 0.6).max() < 0.003
    assert np.isnan(found.epipolar_error) and not found.warning


@pytest.mark.parametrize(
    ("camera", "degrees", "named"),
    [(1, (0.3, 0, 0), "left and right"), (2, (0, 0.3, 0), "left and third"), (2, (0.3, 0, 0), "right and third")],
)
def test_a_bad_calibration_is_measured_named_and_survived(views, camera, degrees, named):
    found = reconstruct([turned(view, degrees) if i == camera else view for i, view in enumerate(views)], SETTINGS)
    assert found.epipolar_error == pytest.approx(CAMERA.fx * np.radians(0.3), abs=0.25)
    assert named in found.warning
    assert np.allclose(found.offsets[camera], CAMERA.fx * np.radians([degrees[1], -degrees[0]]), atol=0.25)
    assert compare(found.points, CARDS)[1] > 0.85


def test_two_cameras_show_a_bad_calibration_too(views):
    assert "left and right" in reconstruct([views[0], turned(views[1], (0, 0, 1.5))], SETTINGS).warning


def test_a_calibration_too_bad_to_measure_is_reported(views):
    assert "right" in reconstruct([views[0], turned(views[1], (4, 0, 0)), views[2]], SETTINGS).warning


def test_swapped_cameras_are_reported(views):
    swapped = [replace(views[0], pixels=views[1].pixels), replace(views[1], pixels=views[0].pixels)]
    assert "swapped" in reconstruct(swapped, SETTINGS).warning


@pytest.mark.parametrize("size", [(1, 1), (5, 40), (48, 64)])
def test_blank_images_give_nothing(size):
    camera = Camera(size[1], size[0], 50.0, 50.0, size[1] / 2, size[0] / 2)
    found = reconstruct([View(np.zeros(size, np.uint8), camera, pose) for pose in L_RIG], SETTINGS)
    assert found.points.shape == (0, 3) and len(found.segments) == 0 and np.isnan(found.epipolar_error)


def test_a_covered_camera_is_reported(views):
    found = reconstruct([*views[:2], replace(views[2], pixels=views[2].pixels * 0)], SETTINGS)
    assert "third" in found.warning
    assert_right(found.points, covered=0.6)


@pytest.mark.parametrize(("origin", "cause"), [((0, 0, 0), "same place"), ((0, 0, 0.1), "in front")])
def test_an_impossible_rig_is_refused(views, origin, cause):
    with pytest.raises(InputError, match=cause):
        reconstruct([views[0], replace(views[1], frame_from_camera=make_pose(None, origin))], SETTINGS)


def test_one_image_is_refused(views):
    with pytest.raises(InputError, match="two or three"):
        reconstruct(views[:1], SETTINGS)
