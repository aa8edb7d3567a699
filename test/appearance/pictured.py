"""Generated objects and frames for the tests of recognition from pictures."""

from functools import cache

import numpy as np

from objrec_ros.appearance.generated import clutter, emblem, placed
from objrec_ros.appearance.pyramid import overlaps, wrapped
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject

SHAPE = (300, 400)


def card(name):
    pixels, mask = emblem(np.random.default_rng(list(name.encode())))
    bright = np.median(pixels) > 128
    return (pixels if bright != (name == "dark") else 255 - pixels), mask


def plain(grey=120, shape=SHAPE):
    return np.full(shape, grey, np.uint8)


def busy(seed, shape=SHAPE):
    return clutter(np.random.default_rng(seed), shape)


@cache
def taught(name):
    pictures = tuple(placed(plain(grey), card(name), (200, 150)) for grey in (105, 135))
    return learn(KnownObject(name, pictures=pictures), ["rbf", "hierarchical"])


def frame_of(pixels):
    height, width = pixels.shape
    return Frame(images=(View(pixels, Camera(width, height, 500.0, 500.0, (width - 1) / 2, (height - 1) / 2)),))


def overlap(first, second):
    return overlaps(np.array(first, float), np.array(second, float))


def degrees_apart(first, second):
    return abs(np.degrees(wrapped(first - second)))
