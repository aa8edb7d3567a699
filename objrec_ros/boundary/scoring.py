"""A first, quick score for the many poses that feature matches give: how near their edges fall to one image's."""

import cv2
import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.boundary.alignment import HEADINGS, EdgeImage, heading
from objrec_ros.boundary.model import FULL_SCALE, Samples
from objrec_ros.compiled import kernel

_LEVELS = 4  # of cells 2, 4, 8 and 16 pixels wide
_CELLS_ACROSS = 100.0  # a part is scored on the finest level on which it spans fewer cells than this
_REACH = 3.0  # cells
_ROUNDS = ((10, 0.1), (24, 0.19), (56, 0.19))  # samples so far, and the mean nearness that a pose needs to go on


class Nearness:
    """By cell and heading, the nearness of a parallel edge, less what is usual thereabouts: clutter earns nothing."""

    def __init__(self, image: EdgeImage) -> None:
        self._intrinsics = image.view.camera.intrinsics
        x, y = image.edges.normals.T
        lower = np.floor(np.arctan2(y, x) * (HEADINGS / np.pi) - 0.5).astype(np.int64)
        maps = [self._level(image, lower, 2 << level) for level in range(_LEVELS)]
        firsts = np.cumsum([0] + [each.size for each in maps[:-1]])
        self._layout = np.column_stack([firsts, [each.shape[1:] for each in maps]])
        self._cells = np.concatenate([each.ravel() for each in maps])

    @staticmethod
    def _level(image: EdgeImage, lower: Array, cell: int) -> Array:
        height, width = (side // cell + 1 for side in image.edges.index.shape)
        columns, rows = image.edges.points.T.astype(np.int64) // cell
        empty = np.ones((HEADINGS, height, width), np.uint8)
        empty[lower % HEADINGS, rows, columns] = empty[(lower + 1) % HEADINGS, rows, columns] = 0
        level = np.empty(empty.shape, np.int8)
        for each in range(HEADINGS):
            distances = np.minimum(cv2.distanceTransform(empty[each], cv2.DIST_L2, 3), _REACH)
            near = 127 - distances**2 * (127 / _REACH**2)
            level[each] = near - 0.8 * cv2.blur(near, (21, 21))
        return level

    def score(self, samples: Samples, camera_from_model: Pose, aspects: Array, objects: Array) -> Array:
        """At most 1; 0 for a pose that was given up early."""
        return _score(
            camera_from_model, aspects, objects, samples.rows, samples.starts, samples.units,
            self._intrinsics, self._cells, self._layout,
        )  # fmt: skip


@kernel
def _score(
    poses: Pose,
    aspects: Array,
    objects: Array,
    rows: Array,
    starts: Array,
    units: Array,
    intrinsics: tuple[float, float, float, float],
    cells: Array,
    layout: Array,
) -> Array:
    fx, fy, cx, cy = intrinsics
    scores = np.zeros(len(poses), np.float32)
    for h in range(len(poses)):
        unit, first, level = units[objects[h]], starts[aspects[h]], 0
        while level < _LEVELS - 1 and unit * FULL_SCALE * fx > _CELLS_ACROSS * (2 << level) * poses[h, 2, 3]:
            level += 1
        origin, height, width, shrink = layout[level, 0], layout[level, 1], layout[level, 2], 1 / (2 << level)
        r00, r01, r02, tx = poses[h, 0, 0], poses[h, 0, 1], poses[h, 0, 2], poses[h, 0, 3] / unit
        r10, r11, r12, ty = poses[h, 1, 0], poses[h, 1, 1], poses[h, 1, 2], poses[h, 1, 3] / unit
        r20, r21, r22, tz = poses[h, 2, 0], poses[h, 2, 1], poses[h, 2, 2], poses[h, 2, 3] / unit
        total, weight, done = 0.0, 1e-9, first
        for count, needed in _ROUNDS:
            for sample in range(done, min(first + count, starts[aspects[h] + 1])):
                i = np.uint64(sample)
                x, y, z = float(rows[i, 0]), float(rows[i, 1]), float(rows[i, 2])
                near = 1 / (r20 * x + r21 * y + r22 * z + tz)
                u = (fx * (r00 * x + r01 * y + r02 * z + tx) * near + cx) * shrink
                v = (fy * (r10 * x + r11 * y + r12 * z + ty) * near + cy) * shrink
                weight += rows[i, 6]
                if 0 <= u < width and 0 <= v < height:
                    x, y, z = float(rows[i, 3]), float(rows[i, 4]), float(rows[i, 5])
                    way = heading(r00 * x + r01 * y + r02 * z, r10 * x + r11 * y + r12 * z)
                    total += float(rows[i, 6]) * cells[np.uint64(origin + (way * height + int(v)) * width + int(u))]
            done = first + count
            if total <= needed * 127 * weight:
                break
        else:
            scores[h] = total / (127 * weight)
    return scores
