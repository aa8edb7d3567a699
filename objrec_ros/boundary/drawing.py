"""A picture of a frame's boundaries: on the first image, from the front and from above."""

import cv2
import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.types import Boundaries, PointKind, SegmentKind
from objrec_ros.frame import View
from objrec_ros.geometry.poses import inverse, transform

# Red, green and blue from 0 to 255, by SegmentKind and by PointKind.
SEGMENT_COLOURS = np.array([(60, 220, 60), (255, 90, 60), (70, 150, 255)], np.uint8)
POINT_COLOURS = np.array([(128, 128, 128), (255, 230, 0), (255, 0, 255), (0, 230, 230), (255, 255, 255)], np.uint8)
UNMATCHED = (150, 150, 150)
STRAYS = 1.0  # per cent of the points, on each side, that may fall outside the front and top views
LINE = 22  # height of a line of text


def draw_boundaries(view: View, boundaries: Boundaries) -> Array:
    """A BGR picture. `view` is the first image."""
    height, width = view.pixels.shape
    colours = SEGMENT_COLOURS[boundaries.segments.kinds[boundaries.segments.of_points]]
    image = cv2.cvtColor(view.pixels // 2, cv2.COLOR_GRAY2RGB)
    _plot(image, boundaries.edges[0].points, np.tile(UNMATCHED, (len(boundaries.edges[0].points), 1)))
    pixels = boundaries.edges[0].points[boundaries.sources]
    _plot(image, pixels, colours)
    for index, kind in zip(*boundaries.segments.features(), strict=True):
        cv2.circle(image, np.rint(pixels[index]).astype(int).tolist(), 2, POINT_COLOURS[kind].tolist())
    _write(image, "left image", 8, (255, 255, 255))

    points = transform(inverse(view.frame_from_camera), boundaries.points)
    low, high = np.percentile(points, [STRAYS, 100 - STRAYS], axis=0) if len(points) else np.zeros((2, 3))
    panels = [image]
    for name, axes, flip in (("front", [0, 1], 1), ("top", [0, 2], -1)):
        panel = np.full_like(image, 20)
        scale = 0.8 * min((width, height) / np.maximum(high - low, 1e-3)[axes])
        _plot(panel, (points - (low + high) / 2)[:, axes] * (scale, flip * scale) + (width / 2, height / 2), colours)
        _write(panel, f"{name}, {width / scale:.2f} m wide", 8, (255, 255, 255))
        panels.append(panel)

    legend, column = np.zeros((LINE + 8, 3 * width, 3), np.uint8), 8
    entries = [(kind.name, SEGMENT_COLOURS[kind]) for kind in SegmentKind] + [("unmatched", np.array(UNMATCHED))]
    for name, colour in entries + [(f"o {kind.name}", POINT_COLOURS[kind]) for kind in list(PointKind)[1:]]:
        column = _write(legend, name.lower(), column, colour.tolist())
    return cv2.cvtColor(np.vstack([np.hstack(panels), legend]), cv2.COLOR_RGB2BGR)


def _plot(picture: Array, places: Array, colours: Array) -> None:
    inside = ((places >= 0) & (places <= np.array(picture.shape[1::-1]) - 1)).all(axis=1)
    columns, rows = np.rint(places[inside]).astype(int).T
    picture[rows, columns] = colours[inside]


def _write(picture: Array, text: str, column: int, colour: tuple[int, int, int]) -> int:
    """Returns the column for the next text."""
    cv2.putText(picture, text, (column, LINE - 2), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
    return column + cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)[0][0] + LINE
