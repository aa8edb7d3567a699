"""Where in a frame the network should look."""

import cv2
import numpy as np

from objrec_ros.appearance.hierarchical.lines import Region
from objrec_ros.appearance.pyramid import Pyramid
from objrec_ros.arrays import Array

SMALLEST_RADIUS = 16.0  # pixels
_LONGEST_SIDE = 680  # of the picture in which edges are grouped
_GAP = 9  # pixels of that picture, across which edges belong together
_EDGE = 0.3  # the gradient of an edge, over the picture's range of grey


def enclosing(points: Array) -> Region:
    centre, radius = cv2.minEnclosingCircle(cv2.convexHull(points.astype(np.float32)))
    return Region(np.array(centre), float(radius))


def cut_out(image: Pyramid, points: Array) -> Pyramid:
    """The surface that these pixels sample, on black or white, so that its outline shows even against its own grey."""
    pixels, samples = image.level(0), np.zeros(image.shape, np.float32)
    places = tuple(points.astype(int).T[::-1])
    samples[places] = 1
    spacing = np.sqrt(cv2.contourArea(cv2.convexHull(points.astype(np.float32))) / len(points))
    density = cv2.GaussianBlur(samples, (0, 0), max(spacing, 1))
    backdrop = np.uint8(0 if np.median(pixels[places]) > 100 else 255)
    return Pyramid(np.where(density > np.median(density[places]) / 2, pixels, backdrop))


def edge_groups(image: Pyramid) -> tuple[list[Array], Array]:
    """The pixels of each group of edges that stands alone on a plain background, largest first; and of all edges."""
    level = int(np.ceil(np.log2(max(max(image.shape) / _LONGEST_SIDE, 1))))
    smooth = cv2.GaussianBlur(image.level(level), (0, 0), 1.0)
    threshold = _EDGE * max(int(smooth.max()) - int(smooth.min()), 64)
    edges = cv2.Canny(smooth, threshold / 2, threshold, L2gradient=True)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(edges, np.ones((_GAP, _GAP), np.uint8)))
    rows, columns = np.nonzero(edges)
    rim, sizes = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]]), stats[:, 2:4]
    pixels, labels = np.column_stack([columns, rows]) * 2**level, labels[rows, columns]
    at_rim = np.bincount(rim, minlength=len(stats))
    alone = (at_rim == 0) | (
        (at_rim < 0.2 * sizes.sum(axis=1)) & (sizes < 0.95 * np.array(edges.shape[::-1])).all(axis=1)
    )
    alone &= np.hypot(*sizes.T) * 2**level > 2 * SMALLEST_RADIUS + _GAP
    order = np.argsort(-sizes.prod(axis=1))
    return [pixels[labels == group] for group in order[alone[order]] if group], pixels
