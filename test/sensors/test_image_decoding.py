from dataclasses import replace

import cv2
import numpy as np
import pytest
from driver_messages import CAMERA, HEAD, compressed, millimetres, view_of
from hypothesis import given, settings
from hypothesis import strategies as st
from pixel_forms import DEPTH_FORMS, GREY_FORMS, rvl

from objrec_ros.errors import InputError
from objrec_ros.sensors.capture import Shot
from objrec_ros.sensors.images import decode_depth, decode_grey, metres
from objrec_ros.sensors.recording import image_message
from objrec_ros.settings import Settings

RAW = millimetres()
METRES = RAW.astype(np.float32) / 1000
ROWS, COLUMNS = np.mgrid[:120, :160]
BGR = np.dstack([40 + COLUMNS, 20 + ROWS, 250 - ROWS - COLUMNS // 2]).astype(np.uint8)
GREY = cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY)


@pytest.mark.parametrize("form", DEPTH_FORMS)
def test_every_form_of_depth_gives_the_same_metres(form):
    view = view_of(DEPTH_FORMS[form](RAW))
    assert view.pixels.dtype == np.float32 and view.camera == CAMERA
    np.testing.assert_allclose(view.pixels, METRES, atol=2e-4 if form == "inverse depth" else 1e-6)


@pytest.mark.parametrize("form", GREY_FORMS)
def test_every_form_of_picture_gives_the_same_grey(form):
    pixels = view_of(GREY_FORMS[form](BGR), stream="camera").pixels
    assert pixels.dtype == np.uint8
    np.testing.assert_allclose(pixels[1:-1, 1:-1].astype(int), GREY[1:-1, 1:-1], atol=2)


def test_tenths_of_a_millimetre_need_the_scale_and_are_pointed_out(caplog):
    image = image_message(HEAD, RAW * 10)
    np.testing.assert_allclose(view_of(image, depth_scale=1e-4).pixels, METRES, atol=1e-6)
    assert not caplog.text
    view_of(image)
    assert "/cam/image: the scene is implausibly far: set `depth_scale`" in caplog.text


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (replace(DEPTH_FORMS["16UC1"](RAW), data=DEPTH_FORMS["16UC1"](RAW).data[:-1]), "cut short"),
        (replace(DEPTH_FORMS["16UC1"](RAW), step=160), "step 160 is too small"),
        (replace(DEPTH_FORMS["16UC1"](RAW), encoding="depth"), "unknown encoding 'depth'"),
        (replace(DEPTH_FORMS["16UC1"](RAW), width=0), "empty"),
        (replace(DEPTH_FORMS["16UC1"](RAW), width=10**5, height=10**5, step=2 * 10**5), "limit of 40,000,000"),
        (GREY_FORMS["mono8"](BGR), "8-bit"),
        (replace(DEPTH_FORMS["png"](RAW), data=DEPTH_FORMS["png"](RAW).data[:200]), "cut short"),
        (replace(DEPTH_FORMS["rvl"](RAW), data=DEPTH_FORMS["rvl"](RAW).data[:200]), "cut short"),
        (compressed("png", b"not a picture"), "not a picture"),
        (compressed("pgm", b"P5 7000 7000 65535 "), "limit of 40,000,000"),
        (compressed("pgm", b"P5 70000 70000 65535 "), "limit of 40,000,000"),
    ],
)
def test_bad_depth_is_refused_with_its_topic_and_cause(image, cause):
    with pytest.raises(InputError, match=f"^/cam/image: .*{cause}"):
        Shot(image, "/cam/image", raw=False).depth(Settings(), None)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 5), st.booleans(), st.integers(0, 1000))
def test_any_layout_decodes_to_its_pixels(height, width, padding, big, seed):
    pixels = np.random.default_rng(seed).integers(-20000, 65535, (height, width)).clip(0).astype(np.uint16)
    rows = np.pad(pixels.astype(">u2" if big else "<u2").view(np.uint8), ((0, 0), (0, padding)))
    image = replace(image_message(HEAD, rows, "16UC1"), width=width, is_bigendian=int(big))
    np.testing.assert_array_equal(decode_depth(image, 1.0), pixels)
    np.testing.assert_array_equal(decode_depth(compressed("compressedDepth rvl", bytes(12) + rvl(pixels)), 1.0), pixels)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(["16UC1", "32FC1", "64FC1", "rgb8", "bgra16", "yuv422", "bayer_rggb8", "bayer_grbg16", "nv21"]),
    st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(0, 34)),
    st.binary(min_size=40, max_size=140),
)
def test_any_bytes_give_clean_pixels_or_a_refusal(encoding, layout, data):
    height, width, step = layout
    image = replace(GREY_FORMS["mono8"](BGR), encoding=encoding, height=height, width=width, step=step, data=data)
    for decode in (decode_grey, lambda each: decode_depth(each, 0.001)):
        try:
            pixels = decode(image)
        except InputError:
            continue
        assert pixels.shape == (height, width) and np.isfinite(pixels).all() and (pixels >= 0).all()


def test_a_negative_value_in_signed_depth_is_no_reading():
    np.testing.assert_allclose(metres(np.array([[-1, 700]], np.int16), 0.001), [[0, 0.7]], rtol=1e-6)
