import cv2
import numpy as np
import pytest
from cards import arc, paint

from objrec_ros.boundary.edges import find_edges
from objrec_ros.boundary.segments import cut_segments
from objrec_ros.boundary.types import PointKind, SegmentKind
from objrec_ros.settings.stereo import StereoSettings

SETTINGS = StereoSettings()
TURNS = [0, 17, 45, 70, 118]


def turned(points, degrees):
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (np.asarray(points) - 100) @ [[cosine, sine], [-sine, cosine]] + 100


def cut(polygons, degrees=0, **options):
    edges = find_edges(paint([(turned(corners, degrees), grey) for corners, grey in polygons], **options), SETTINGS)
    return edges, cut_segments(edges)


def assert_features(edges, segments, kind, expected, within):
    """Every expected place has such a feature point, and there is none elsewhere."""
    index, kinds = segments.features()
    distances = np.linalg.norm(edges.points[index[kinds == kind], None] - expected, axis=2)
    assert distances.size and distances.min(axis=0).max() < within and distances.min(axis=1).max() < within


def test_edges_are_thin_ordered_and_placed_to_sub_pixel():
    edges, _ = cut([(arc((100.3, 99.6), 40), 180)])
    outwards = edges.points - (100.3, 99.6)
    radii = np.linalg.norm(outwards, axis=1)
    assert edges.closed.tolist() == [True]
    assert abs(radii.mean() - 40) < 0.1 and radii.std() < 0.05
    assert np.sum(edges.normals * outwards / radii[:, None], axis=1).max() < -0.99
    assert np.linalg.norm(np.diff(edges.points, axis=0), axis=1).max() < 2
    assert len(edges.points) < 2 * np.pi * 40
    assert np.array_equal(np.sort(edges.index[edges.index >= 0]), np.arange(len(edges.points)))


@pytest.mark.parametrize("noise", [0, 2, 8])
def test_noise_alone_gives_no_edges(noise):
    assert len(cut([], noise=noise)[0].points) == 0


def test_strong_edges_in_a_noiseless_image_are_not_taken_for_noise():
    edges, _ = cut([(arc((100, 100), 70), 200), (arc((100, 100), 30), 175)], background=0, noise=0)
    assert edges.closed.tolist() == [True, True]


def test_small_regions_are_removed():
    pixels = paint([(arc((50, 50), 1), 200), (arc((120, 120), 20), 200)])
    edges = find_edges(pixels, StereoSettings(min_boundary=12))
    assert np.linalg.norm(edges.points - 120, axis=1).max() < 21
    assert len(find_edges(pixels, SETTINGS).closed) == 2


def test_an_edge_is_extended_through_a_faint_stretch():
    """The step fades to 4 grey levels for a few rows, far below the thresholds."""
    contrast = np.interp(np.arange(120), [40, 58, 61, 80], [30, 4, 4, 30])
    pixels = np.rint(128 + contrast[:, None] * np.where(np.arange(64) < 32, -0.5, 0.5)).astype(np.uint8)
    edges = find_edges(pixels, StereoSettings(edge_strength=10.0))
    assert len(edges.closed) == 1 and np.ptp(edges.points[:, 1]) > 110
    assert edges.strengths.min() < 2.0


@pytest.mark.parametrize("degrees", TURNS)
def test_a_polygon_has_corners_between_straight_segments(degrees):
    corners = [(50, 50), (150, 50), (150, 100), (100, 100), (100, 150), (50, 130)]
    edges, segments = cut([(corners, 180)], degrees)
    assert segments.kinds.tolist() == [SegmentKind.STRAIGHT] * 6
    assert segments.following.tolist() == [1, 2, 3, 4, 5, 0]
    assert_features(edges, segments, PointKind.CORNER, turned(corners, degrees), 2)


@pytest.mark.parametrize("degrees", TURNS)
def test_a_blunt_corner_parts_two_lines(degrees):
    corners = [(40, 70), (100, 59), (160, 70), (160, 140), (40, 140)]
    edges, segments = cut([(corners, 180)], degrees)
    assert segments.kinds.tolist() == [SegmentKind.STRAIGHT] * 5
    assert_features(edges, segments, PointKind.CORNER, turned(corners, degrees), 5)


@pytest.mark.parametrize("degrees", TURNS)
@pytest.mark.parametrize("radius", [12, 30])
def test_a_slot_has_transitions_where_its_sides_meet_its_round_ends(degrees, radius):
    slot = np.vstack([arc((145, 100), radius, -90, 90), arc((55, 100), radius, 90, 270)])
    edges, segments = cut([(slot, 180)], degrees)
    assert_features(edges, segments, PointKind.TRANSITION, turned(slot[[0, 89, 90, 179]], degrees), 7)
    assert segments.features()[1].tolist() == [PointKind.TRANSITION] * 4
    assert np.sum(segments.kinds == SegmentKind.STRAIGHT) == 2


@pytest.mark.parametrize("degrees", TURNS)
def test_a_wave_has_an_inflection(degrees):
    wave = np.vstack(
        [arc((70, 100), 30, 180, 360), arc((130, 100), 30, 180, 0), [(185, 100), (160, 160), (15, 150), (15, 100)]]
    )
    edges, segments = cut([(wave, 180)], degrees)
    assert_features(edges, segments, PointKind.INFLECTION, turned([(100, 100)], degrees), 5)


@pytest.mark.parametrize("degrees", TURNS)
def test_three_regions_meet_at_branch_points(degrees):
    halves = [
        ([(40, 60), (160, 60), (160, 140), (40, 140)], 130),
        ([(100, 60), (160, 60), (160, 140), (100, 140)], 200),
    ]
    edges, segments = cut(halves, degrees)
    assert_features(edges, segments, PointKind.BRANCH, turned([(100, 60), (100, 140)], degrees), 3.5)


@pytest.mark.parametrize("radius", [6, 25, 85])
@pytest.mark.parametrize(("grey", "kind"), [(180, SegmentKind.CONVEX), (10, SegmentKind.CONCAVE)])
def test_a_disc_is_one_curved_segment_without_feature_points(radius, grey, kind):
    _, segments = cut([(arc((100, 100), radius), grey)])
    assert segments.kinds.tolist() == [kind] and len(segments.features()[0]) == 0


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (37, 70)])
def test_smoothing_is_the_binomial_filter_up_to_the_border(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.array_equal(find_edges(pixels, SETTINGS).smoothed, cv2.GaussianBlur(pixels, (3, 3), 0))
