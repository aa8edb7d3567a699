"""RVL, the run-length and variable-length coding of depth that `compressedDepth` offers beside PNG."""

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel
from objrec_ros.errors import InputError


def rvl_size(data: memoryview) -> tuple[int, int]:
    return int.from_bytes(data[:4], "little"), int.from_bytes(data[4:8], "little")


def decode_rvl(data: memoryview, width: int, height: int) -> Array:
    words, pixels = np.frombuffer(data, "<u4", len(data) // 4)[2:].astype(np.int64), np.zeros(width * height, np.uint16)
    if not _decode(words, pixels):
        raise InputError("the RVL data is damaged or cut short")
    return pixels.reshape(height, width)


@kernel
def _decode(words: Array, pixels: Array) -> bool:
    """Numbers of three bits a nibble give in turn a run of zeros, the length of a run of readings, and their steps."""
    place, number, shift, value, left = 0, 0, 0, 0, -1  # `left` is -1 before a run of zeros, and 0 before a length
    for index in range(8 * len(words)):
        if place >= len(pixels) or shift > 30:
            break
        nibble = words[index // 8] >> (28 - 4 * (index % 8)) & 15
        number, shift = number | (nibble & 7) << shift, shift + 3
        if nibble & 8:
            continue
        if left < 0:
            place, left = place + number, 0
        elif left == 0:
            left = number or -1
        else:
            value += -(number + 1) // 2 if number & 1 else number // 2
            pixels[place], place, left = value, place + 1, left - 1 or -1
        number, shift = 0, 0
    return place == len(pixels)
