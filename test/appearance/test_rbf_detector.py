from dataclasses import replace

import cv2
import numpy as np
import pytest
from pictured import busy, card, degrees_apart, frame_of, overlap, plain, taught
from scipy.signal import convolve2d

from objrec_ros.appearance.generated import placed
from objrec_ros.appearance.rbf import RbfDetector
from objrec_ros.appearance.rbf.network import isodata, lms
from objrec_ros.appearance.rbf.published import train_as_published
from objrec_ros.appearance.rbf.wavelets import responses, signed_product, wavelets
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject, Picture
from objrec_ros.settings import Settings
from objrec_ros.settings.appearance import RbfSettings


@pytest.fixture(scope="module")
def detector():
    return RbfDetector([taught("bright"), taught("dark")], Settings())


def test_wavelets_have_the_papers_sizes():
    x, y = np.arange(-150, 151), np.arange(-150, 151)[:, None]
    along_x, along_y = wavelets(x, y, (30, 80), balanced=False)
    expected = np.exp(-0.5 * ((x / (60 / np.pi)) ** 2 + (y / (40 / np.pi)) ** 2)) * np.cos(2 * np.pi * x / 60)
    np.testing.assert_allclose(along_x / along_x.max(), expected, atol=1e-5)
    assert along_y[150 + 39, 150] > 0 > along_y[150 + 41, 150]


def test_response_is_the_convolution():
    image = busy(0, (60, 60))
    offsets = np.arange(-15, 16)
    pair = wavelets(offsets, offsets[:, None], (4, 6), balanced=False)
    for response, wavelet in zip(responses(image, (4, 6), balanced=False), pair, strict=True):
        np.testing.assert_allclose(response[15:-15, 15:-15], convolve2d(image, wavelet, "valid"), atol=0.05)


@pytest.mark.parametrize(("grey", "sign"), [(220, 1), (20, -1)])
def test_silhouette_gives_one_peak_at_its_centre(grey, sign):
    image = plain(120, (60, 80))
    image[20:35, 40:47] = grey
    response = sign * signed_product(*responses(image, (7, 15), balanced=True))
    assert np.unravel_index(response.argmax(), response.shape) == (27, 43)


def test_isodata_splits_a_wide_cluster_and_merges_close_ones():
    rng = np.random.default_rng(0)
    truth = 10 * np.eye(20, dtype=np.float32)[:3]
    patterns = (np.repeat(truth, 100, axis=0) + rng.normal(0, 0.3, (300, 20))).astype(np.float32)
    for count in (2, 5):
        centres, labels = isodata(patterns, count, rng)
        assert len(centres) == 3
        np.testing.assert_allclose(centres[labels[::100]], truth, atol=0.3)


def test_lms_reaches_the_least_squares_weights():
    rng = np.random.default_rng(0)
    hidden, weights = 0.9 + 0.1 * rng.random((300, 4)), np.array([1.0, -2.0, 0.5, 0.7])
    np.testing.assert_allclose(lms(hidden, hidden @ weights, np.ones(300), 1e-9, rng), weights, atol=0.01)


@pytest.mark.parametrize("name", ["bright", "dark"])
@pytest.mark.parametrize(("turn", "scale"), [(0.0, 1.0), (0.6, 0.75), (-1.9, 1.3), (3.0, 1.1)])
def test_finds_turned_and_scaled_objects_in_clutter(detector, name, turn, scale):
    picture = placed(busy(1), card(name), (230, 140), turn, scale)
    result = detector.detect(frame_of(picture.pixels))
    (found,) = result.objects
    assert found.name == name
    assert overlap(found.box, picture.box) > 0.7
    assert degrees_apart(found.rotation, turn) < 8
    assert found.scale == pytest.approx(scale, rel=0.1)
    assert result.extras["response"].ndim == 2


def test_finds_every_instance_in_dim_light(detector):
    pixels, centres = busy(2, (480, 640)), [(x, y) for x in (90, 240, 390, 540) for y in (90, 240, 390)]
    for index, centre in enumerate(centres):
        pixels = placed(pixels, card("bright"), centre, 0.5 * index).pixels
    found = detector.detect(frame_of(pixels // 3)).objects
    cells = {(round((x + w / 2 - 90) / 150), round((y + h / 2 - 90) / 150)) for x, y, w, h in (f.box for f in found)}
    assert len(found) == len(cells) == 12


@pytest.mark.parametrize(
    "pixels",
    [busy(3), placed(busy(4), card("stranger"), (200, 150)).pixels, plain(), plain(0, (1, 1)), busy(5, (9, 300))],
)
def test_reports_nothing_where_the_object_is_not(detector, pixels):
    assert detector.detect(frame_of(pixels)).objects == ()


def test_settings_limit_turn_and_widen_scale():
    def found(turn, scale, **changes):
        detector = RbfDetector([taught("bright")], Settings(rbf=RbfSettings(**changes)))
        return len(detector.detect(frame_of(placed(busy(6), card("bright"), (200, 150), turn, scale).pixels)).objects)

    assert (found(0.2, 1, max_rotation=0.3), found(2.0, 1, max_rotation=0.3)) == (1, 0)
    assert (found(0, 2.4), found(0, 2.4, scale_range=2.5)) == (0, 1)


def test_learns_from_one_large_crop():
    pixels, mask = (cv2.resize(each, None, fx=3, fy=3) for each in card("bright"))
    known = learn(KnownObject("crop", pictures=(Picture(np.where(mask > 128, pixels, 0)),)), ["rbf"])
    picture = placed(busy(7, (480, 640)), (pixels, mask), (300, 250), 0.3)
    (found,) = RbfDetector([known], Settings()).detect(frame_of(picture.pixels)).objects
    assert overlap(found.box, picture.box) > 0.7


def test_as_published_finds_the_upright_block_only():
    def block(grey, background, centre=(200, 150), turn=0.0):
        return placed(plain(background), (plain(grey, (80, 30)), plain(255, (80, 30))), centre, turn)

    samples = [block(200 + 3 * i, 40 + 2 * (i % 5), (190 + i, 150 + i)) for i in range(16)]
    learned = {f"published_{name}": array for name, array in train_as_published(samples).items()}
    settings = replace(Settings(), rbf=RbfSettings(as_published=True))
    detector = RbfDetector([KnownObject("block", parts={"rbf": learned})], settings)
    picture = block(220, 45, (100, 200))
    (found,) = detector.detect(frame_of(picture.pixels)).objects
    assert overlap(found.box, picture.box) > 0.6
    for other in (block(220, 45, turn=1.0), block(120, 45)):  # the paper's figure 15
        assert detector.detect(frame_of(other.pixels)).objects == ()
