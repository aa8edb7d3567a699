import cv2
import numpy as np
import pytest
from pictured import busy, card, degrees_apart, frame_of, overlap, plain, taught

from objrec_ros.appearance import hierarchical
from objrec_ros.appearance.generated import placed
from objrec_ros.appearance.hierarchical import HierarchicalDetector
from objrec_ros.appearance.hierarchical.check import CELL_PLACES, LAYER, check, check_plane
from objrec_ros.appearance.hierarchical.lines import Region, detect_lines, fine_lines, lines_in, placements
from objrec_ros.appearance.hierarchical.modules import largest_parts, occlusion, transformations
from objrec_ros.appearance.hierarchical.recognition import distributed_plane
from objrec_ros.appearance.hierarchical.weights import UNIT
from objrec_ros.appearance.pyramid import Pyramid, rotation
from objrec_ros.errors import InputError
from objrec_ros.library.known import KnownObject, Picture
from objrec_ros.settings import Settings
from objrec_ros.settings.appearance import HierarchicalSettings

REGION = Region(np.array([200.0, 150.0]), 50.0)


@pytest.fixture(scope="module")
def detector():
    return HierarchicalDetector([taught("bright"), taught("dark")], Settings())


def card_lines(centre=(200, 150)):
    return lines_in(Pyramid(placed(plain(), card("bright"), centre).pixels), REGION)


def test_input_layer_gives_one_pixel_wide_lines_at_any_contrast():
    for low, high in ((0, 255), (100, 160)):
        pixels = plain(low, (64, 64))
        pixels[:, 30:] = high
        assert np.count_nonzero(fine_lines(cv2.GaussianBlur(pixels, (0, 0), 1.5)), axis=1).tolist() == [1] * 64


def test_input_layer_keeps_weak_edges_only_where_strong_ones_are_few():
    pixels = plain(0, (80, 160))
    pixels[:, 40:] = 25  # a weak edge alone
    pixels[:, 110:114], pixels[:, 114:118], pixels[:, 118:122] = 255, 130, 105  # and one between strong ones
    pixels[:, 122:126] = 255
    columns = set(np.flatnonzero(fine_lines(pixels)[40]))
    assert columns & {39, 40}
    assert not columns & {116, 117, 118}


@pytest.mark.parametrize("degrees", [0, 25, 45, 90, 120, 160])
def test_line_layer_gives_direction(degrees):
    along = 50 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    fine = cv2.line(plain(0, (144, 144)), (72 - along).round().astype(int), (72 + along).round().astype(int), 1)
    lines = detect_lines(fine.astype(np.float32))
    assert degrees_apart(np.angle(np.exp(2j * lines[:, 2]).sum()), np.radians(2 * degrees)) / 2 < 4


def test_line_layer_gives_length():
    disc = cv2.circle(plain(0, (144, 144)), (72, 72), 56, 200, cv2.FILLED, cv2.LINE_AA)
    assert detect_lines(fine_lines(disc))[:, 3].sum() == pytest.approx(2 * np.pi, rel=0.15)


def test_weights_fall_off_beside_a_line_and_suppress_only_within_the_object():
    side = np.linspace(-0.7, 0.7, 40)
    lines = np.array([(x, y, 0, 1.4 / 40, 1) for x in side for y in (-14.5 / 28, 14.5 / 28)])
    weights = LAYER.weights(lines)[0][:, 32] / UNIT
    assert weights[17, 0] == 1 > weights[18, 0] > weights[19, 0]
    assert weights[32, 0] == pytest.approx(-LAYER.suppression, abs=0.03)
    assert weights[17, 4] == pytest.approx(-LAYER.suppression, abs=0.05)  # a line across the learned one
    assert weights[5, 0] == 0


def test_competition_deletes_cells_without_features():
    lines = np.array([(x, 0.02, 0, 0.02, 1) for x in np.arange(-0.99, 1, 0.02)] + [(0, 0.8, 0, 0.02, 1)])
    kept = distributed_plane(lines)["coarse_gains"] > 0
    assert np.argwhere(kept).tolist() == [[2, column] for column in range(5)]


def test_check_cells_follow_a_shift_and_fire():
    plane = check_plane(card_lines())
    strong = plane["importance"] > 0.9
    learned = plane["fine_weights"][None], plane["fine_features"][None], np.array([0])
    (inputs,), (movements,), _ = check(*learned, card_lines((202, 148)), placements(REGION, [REGION]), 1)
    assert np.median(inputs[strong]) > 0.85
    np.testing.assert_allclose(50 * np.median(movements[strong], axis=0), (2, -2), atol=0.6)


@pytest.mark.parametrize(("turn", "scale"), [(0.09, 1.0), (-0.05, 1.05), (0.0, 0.915)])
def test_transformation_is_read_from_the_firing_half(turn, scale):
    movements = scale * CELL_PLACES @ rotation(turn).T - CELL_PLACES + (0.03, -0.02)
    firing = (CELL_PLACES[..., 0] > 0).astype(float)
    ((shift, *rest),) = transformations(np.where(firing[..., None], movements, 0.3)[None], firing[None])
    np.testing.assert_allclose([*shift, *rest], [0.03, -0.02, turn, scale], atol=0.01)


def test_occlusion_is_where_silent_cells_cluster():
    firing = np.ones((16, 16))
    firing[:, :5] = firing[8, 11] = 0
    hidden = occlusion(firing, np.ones((16, 16)))
    assert hidden[:, :4].all()
    assert not hidden[:, 6:].any()


def test_each_plane_has_its_own_largest_hidden_part():
    hidden = np.zeros((3, 16, 16), bool)
    hidden[:2, :2, :2] = hidden[0, 8:, 8:] = hidden[1, 8:10, 8:10] = True
    assert largest_parts(hidden, np.ones((3, 16, 16))).sum(axis=(1, 2)).tolist() == [64, 4, 0]


@pytest.mark.parametrize("name", ["bright", "dark"])
@pytest.mark.parametrize(("turn", "scale"), [(0.0, 1.0), (0.45, 0.8), (-2.0, 1.6), (3.1, 1.2)])
def test_names_and_measures(detector, name, turn, scale):
    picture = placed(plain(115), card(name), (180, 160), turn, scale)
    (found,) = detector.detect(frame_of(picture.pixels)).objects
    assert found.name == name
    assert overlap(found.box, picture.box) > 0.85
    assert degrees_apart(found.rotation, turn) < 2
    assert found.scale == pytest.approx(scale, rel=0.03)
    assert found.hidden.mean() < 0.03


def test_marks_the_hidden_part(detector):
    pixels = placed(plain(), card("bright"), (200, 150)).pixels
    pixels[95:128, 160:240] = 30
    (found,) = detector.detect(frame_of(pixels)).objects
    rows = found.hidden[:, 18:30].mean(axis=1)
    assert found.name == "bright"
    assert rows[3:9].min() > 0.8
    assert rows[22:].max() == 0


def test_gives_the_nearest_view_and_needs_no_retraining():
    views = tuple(placed(plain(), card(name), (200, 150)) for name in ("front", "side", "back"))
    parts = taught("dark").parts | {"hierarchical": hierarchical.learn(KnownObject("", pictures=views), Settings(), id)}
    detector = HierarchicalDetector([taught("bright"), KnownObject("three", parts=parts)], Settings())
    (found,) = detector.detect(frame_of(placed(plain(), card("side"), (150, 150), 0.4).pixels)).objects
    assert (found.name, found.view) == ("three", 1)


def test_examines_the_rbf_detectors_regions_in_clutter(detector):
    first = placed(busy(1, (480, 640)), card("bright"), (150, 300), 1.0, 1.2)
    second = placed(first.pixels, card("dark"), (450, 150), -0.3)
    result = detector.detect(frame_of(second.pixels))
    found = {each.name: each for each in result.objects}
    assert len(result.objects) == 2
    assert overlap(found["bright"].box, first.box) > 0.8
    assert overlap(found["dark"].box, second.box) > 0.8
    assert "response" in result.extras


def test_names_a_tight_crop(detector):
    picture = placed(plain(), card("dark"), (200, 150), 0, 2)
    x, y, width, height = picture.box
    (found,) = detector.detect(frame_of(picture.pixels[y : y + height, x : x + width])).objects
    assert (found.name, found.scale) == ("dark", pytest.approx(2, rel=0.04))


@pytest.mark.parametrize(
    "pixels",
    [*(placed(plain(), card(f"other {i}"), (200, 150)).pixels for i in range(4)), busy(2), plain(), plain(9, (1, 1))],
)
def test_knows_no_such_object(detector, pixels):
    assert detector.detect(frame_of(pixels)).objects == ()


def test_says_when_regions_are_left_unexamined():
    pixels = placed(placed(plain(), card("bright"), (100, 150)).pixels, card("other"), (300, 150)).pixels
    detector = HierarchicalDetector([taught("dark")], Settings(hierarchical=HierarchicalSettings(max_regions=1)))
    assert "max_regions" in detector.detect(frame_of(pixels)).warnings[0]


def test_refuses_a_picture_without_edges():
    with pytest.raises(InputError, match="Picture 1 of fog shows hardly any edges"):
        hierarchical.learn(KnownObject("fog", pictures=(Picture(plain(), (9, 9, 50, 50)),)), Settings(), id)
