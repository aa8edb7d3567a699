"""Pixels out of `Image` and `CompressedImage` messages and picture files."""

import io
import re
import struct
import warnings
from typing import Any

import cv2
import numpy as np

from objrec_ros import limits
from objrec_ros.arrays import Array
from objrec_ros.errors import InputError
from objrec_ros.sensors.rvl import decode_rvl, rvl_size

# Encoding: the type of a sample, the samples a pixel, and OpenCV's conversion to grey.
_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    "32FC1": ("f4", 1, None),
    "64FC1": ("f8", 1, None),
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2GRAY_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2GRAY_YUY2)),
    **dict.fromkeys(("nv12", "nv21", "nv24"), ("u1", 1, None)),  # brightness is their first plane
    **{
        name.format(bits): (f"u{bits // 8}", channels, conversion)
        for bits in (8, 16)
        for name, channels, conversion in (
            ("mono{}", 1, None),
            ("{}UC1", 1, None),
            ("rgb{}", 3, cv2.COLOR_RGB2GRAY),
            ("bgr{}", 3, cv2.COLOR_BGR2GRAY),
            ("{}UC3", 3, cv2.COLOR_BGR2GRAY),
            ("rgba{}", 4, cv2.COLOR_RGBA2GRAY),
            ("bgra{}", 4, cv2.COLOR_BGRA2GRAY),
            ("{}UC4", 4, cv2.COLOR_BGRA2GRAY),
            # OpenCV names a pattern after the second row's second and third pixels.
            ("bayer_rggb{}", 1, cv2.COLOR_BayerBG2GRAY),
            ("bayer_bggr{}", 1, cv2.COLOR_BayerRG2GRAY),
            ("bayer_gbrg{}", 1, cv2.COLOR_BayerGR2GRAY),
            ("bayer_grbg{}", 1, cv2.COLOR_BayerGB2GRAY),
        )
    },
}
DEPTH_ENCODINGS = ("16UC1", "mono16", "32FC1", "64FC1")
_DEPTH_HEADER = struct.Struct("<iff")  # of compressedDepth: an enum, then A and B of depth = A / (value - B)
_SENSOR_BITS = (8, 10, 12, 14, 16)
_BEYOND_ANY_SENSOR = 1e4  # metres


def encoding_of(message: Any) -> str:
    return message.encoding if hasattr(message, "encoding") else message.format.partition(";")[0].strip()


def image_size(message: Any) -> tuple[int, int]:
    """Width and height, without decoding."""
    if hasattr(message, "encoding"):
        size = message.width, message.height
    else:
        size = (rvl_size if "compressedDepth rvl" in message.format else _packed_size)(_payload(message))
    if not all(size):
        raise InputError("the image is empty")
    check_pixels(*size)
    return size


def check_pixels(width: int, height: int) -> None:
    limits.check_limit(width * height, limits.PIXELS, "pixels", "bin or crop the image")


def decode_grey(message: Any) -> Array:
    pixels, encoding = _pixels(message), encoding_of(message)
    if pixels.dtype.kind == "f":
        raise InputError(f"encoding {encoding} is depth, where a camera's picture was expected")
    conversion = _ENCODINGS.get(encoding, ("", 1, None))[2]
    # A mosaic is compressed as it is, unless the format ends with what it was turned into.
    if not hasattr(message, "encoding") and not re.fullmatch(
        r"bayer\w+;\s*\w+ compressed\s*(bayer\w+)?", message.format
    ):
        conversion = None if pixels.ndim == 2 else cv2.COLOR_BGR2GRAY  # whatever it was before it was compressed
    return eight_bit(pixels if conversion is None else cv2.cvtColor(pixels, conversion))


def eight_bit(grey: Array) -> Array:
    if grey.dtype == np.uint8:
        return grey
    # Cameras leave their 10 or 12 bits at either end of the 16.
    bits = next(bits for bits in _SENSOR_BITS if grey.max() < 1 << bits)
    return (grey >> (bits - 8)).astype(np.uint8)


def decode_depth(message: Any, depth_scale: float, float_scale: float = 1.0) -> Array:
    pixels = _pixels(message)
    if not hasattr(message, "encoding") and "compressedDepth" in message.format and encoding_of(message) == "32FC1":
        _, a, b = _DEPTH_HEADER.unpack_from(message.data)
        with np.errstate(all="ignore"):
            pixels = np.where(pixels > 0, a / (pixels.astype(np.float32) - b), np.float32(0))
    return metres(pixels, depth_scale, float_scale)


def metres(pixels: Array, depth_scale: float, float_scale: float = 1.0) -> Array:
    if pixels.ndim != 2 or pixels.dtype == np.uint8:
        raise InputError("8-bit or colour pixels are a picture of depth, not depth: use 16UC1 or 32FC1")
    if pixels.dtype.kind == "f":
        readings = np.where((pixels > 0) & (pixels < _BEYOND_ANY_SENSOR / float_scale), pixels, 0)
        return readings.astype(np.float32, copy=False) * np.float32(float_scale)
    depth = (pixels if pixels.dtype.kind == "u" else pixels.clip(0)) * np.float32(depth_scale)  # a TIFF may be signed
    depth[pixels == 0xFFFF] = 0  # saturated
    return depth.astype(np.float32, copy=False)


def unpack(data: Any, flags: int = cv2.IMREAD_UNCHANGED) -> Array:
    """The pixels of a PNG, JPEG or the like."""
    check_pixels(*_packed_size(data))
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise InputError("the compressed picture is damaged or cut short")
    return pixels


def _packed_size(data: Any) -> tuple[int, int]:
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            return Image.open(io.BytesIO(data)).size
    except Image.DecompressionBombError:
        raise InputError(f"the picture has more than the limit of {limits.PIXELS:,} pixels: bin or crop it") from None
    except (OSError, ValueError):
        raise InputError("the data is not a picture in a known format, such as PNG or JPEG") from None


def _payload(message: Any) -> memoryview:
    return memoryview(message.data)[_DEPTH_HEADER.size if "compressedDepth" in message.format else 0 :]


def _pixels(message: Any) -> Array:
    if not hasattr(message, "encoding"):
        if "compressedDepth rvl" in message.format:
            return decode_rvl(_payload(message), *image_size(message))
        return unpack(_payload(message))
    if message.encoding not in _ENCODINGS:
        raise InputError(f"unknown encoding {message.encoding!r}")
    sample, channels, _ = _ENCODINGS[message.encoding]
    kind = np.dtype((">" if message.is_bigendian else "<") + sample)
    (width, height), step = image_size(message), message.step
    row = width * channels * kind.itemsize
    if step < row:
        raise InputError(f"step {step} is too small for {width} pixels of {message.encoding}")
    if len(message.data) < step * (height - 1) + row:
        raise InputError(f"the data is cut short: {height} rows of {step} bytes need {height * step}")
    strides = (step, channels * kind.itemsize, kind.itemsize)
    pixels: Array = np.ndarray((height, width, channels), kind, message.data, strides=strides)
    return np.array(pixels[..., 0] if channels == 1 else pixels, kind.newbyteorder("="), order="C")
