"""One picture or depth image in each form that drivers send."""

import struct
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from driver_messages import HEAD, compressed

from objrec_ros.sensors.recording import image_message


def encoded(pixels, suffix=".png"):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def rvl(pixels):
    numbers, previous, flat = [], 0, pixels.ravel().tolist()[::-1]
    while flat:
        zeros, run = 0, []
        while flat and not flat[-1]:
            zeros += not flat.pop()
        while flat and flat[-1]:
            run.append(flat.pop())
        numbers += [zeros, len(run)]
        for value in run:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    digits = ""
    for number in numbers:
        octal = f"{number:o}"[::-1]
        digits += "".join(f"{int(digit) + 8:x}" for digit in octal[:-1]) + octal[-1]
    words = [int(digits[start : start + 8].ljust(8, "0"), 16) for start in range(0, len(digits), 8)]
    return struct.pack(f"<{len(words) + 2}I", *pixels.shape[::-1], *words)


def inverse_depth(millimetres):
    a = 100.0 * 101
    b = 1 - a / 10
    coded = np.where(millimetres > 0, a / np.maximum(millimetres / 1000, 0.1) + b, 0).astype(np.uint16)
    return struct.pack("<iff", 0, a, b) + encoded(coded)


def mosaic(bgr, pattern):
    pixels = np.zeros(bgr.shape[:2], np.uint8)
    for place, colour in enumerate(pattern):
        cells = np.s_[place // 2 :: 2, place % 2 :: 2]
        pixels[cells] = bgr[..., "bgr".index(colour)][cells]
    return image_message(HEAD, pixels, f"bayer_{pattern}8")


def grey(bgr):
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)


def half(pixels):
    return np.full(pixels.shape[:2], 128, np.uint8)


def floats(millimetres, no_reading):
    return image_message(HEAD, np.where(millimetres > 0, millimetres / 1000, no_reading).astype(np.float32))


def padded(pixels):
    return replace(image_message(HEAD, np.pad(pixels, ((0, 0), (0, 3)), constant_values=7)), width=pixels.shape[1])


DEPTH_FORMS = {
    "16UC1": lambda mm: image_message(HEAD, mm),
    "mono16": lambda mm: image_message(HEAD, mm, "mono16"),
    "32FC1": lambda mm: floats(mm, 0),
    "NaN": lambda mm: floats(mm, np.nan),
    "infinities": lambda mm: floats(mm, np.resize([np.inf, -np.inf], mm.shape)),
    "saturated": lambda mm: image_message(HEAD, np.where(mm > 0, mm, 0xFFFF).astype(np.uint16)),
    "big-endian": lambda mm: replace(image_message(HEAD, mm.astype(">u2"), "16UC1"), is_bigendian=1),
    "padded": padded,
    "png": lambda mm: compressed("16UC1; compressedDepth png", bytes(12) + encoded(mm)),
    "png, older": lambda mm: compressed("16UC1; compressedDepth", bytes(12) + encoded(mm)),
    "plain png": lambda mm: compressed("16UC1; png compressed", encoded(mm)),
    "inverse depth": lambda mm: compressed("32FC1; compressedDepth png", inverse_depth(mm)),
    "rvl": lambda mm: compressed("16UC1; compressedDepth rvl", bytes(12) + rvl(mm)),
}
GREY_FORMS = {
    "mono8": lambda bgr: image_message(HEAD, grey(bgr)),
    "padded": lambda bgr: padded(grey(bgr)),
    "mono16": lambda bgr: image_message(HEAD, grey(bgr).astype(np.uint16) * 257, "mono16"),
    "12 bits, big-endian": lambda bgr: replace(
        image_message(HEAD, (grey(bgr) * 16.0).astype(">u2"), "mono16"), is_bigendian=1
    ),
    "bgr8": lambda bgr: image_message(HEAD, bgr, "bgr8"),
    "rgb8": lambda bgr: image_message(HEAD, bgr[..., ::-1], "rgb8"),
    "rgb16": lambda bgr: image_message(HEAD, bgr[..., ::-1].astype(np.uint16) * 257, "rgb16"),
    "bgra8": lambda bgr: image_message(HEAD, np.dstack([bgr, half(bgr)]), "bgra8"),
    "rgba8": lambda bgr: image_message(HEAD, np.dstack([bgr[..., ::-1], half(bgr)]), "rgba8"),
    "uyvy": lambda bgr: image_message(HEAD, np.dstack([half(bgr), grey(bgr)]), "yuv422"),
    "yuyv": lambda bgr: image_message(HEAD, np.dstack([grey(bgr), half(bgr)]), "yuv422_yuy2"),
    "nv21": lambda bgr: replace(image_message(HEAD, np.vstack([grey(bgr), half(bgr)[::2]]), "nv21"), height=len(bgr)),
    **{name: partial(mosaic, pattern=name) for name in ("rggb", "bggr", "gbrg", "grbg")},
    "jpeg": lambda bgr: compressed("rgb8; jpeg compressed bgr8", encoded(bgr, ".jpg")),
    "png": lambda bgr: compressed("png", encoded(bgr)),
    "bayer turned grey": lambda bgr: compressed("bayer_rggb8; jpeg compressed mono8", encoded(grey(bgr), ".jpg")),
    "bayer turned bgr": lambda bgr: compressed("bayer_rggb8; jpeg compressed bgr8", encoded(bgr, ".jpg")),
    "bayer in png": lambda bgr: compressed(
        "bayer_rggb8; png compressed ", encoded(mosaic(bgr, "rggb").data.reshape(bgr.shape[:2]))
    ),
}
