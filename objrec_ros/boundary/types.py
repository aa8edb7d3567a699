"""What boundary stereo passes from step to step. Runs of points are flat arrays, cut by `starts`."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from objrec_ros.arrays import Array


class SegmentKind(IntEnum):
    """The shape, in the image, of the region on the boundary's brighter side."""

    STRAIGHT = 0
    CONVEX = 1
    CONCAVE = 2


class PointKind(IntEnum):
    """Why a segment stops. END is no feature point: the boundary, or its match, just goes no further."""

    END = 0
    CORNER = 1
    INFLECTION = 2
    TRANSITION = 3
    BRANCH = 4


@dataclass(frozen=True, eq=False)
class Edges:
    """One image's edge points, in order along chains that have their brighter side on the right."""

    points: Array  # (n, 2) float32 column and row, to sub-pixel
    normals: Array  # (n, 2) float32 unit gradient, towards the brighter side
    strengths: Array  # (n,) float32 grey levels a pixel
    starts: Array  # (chains + 1,) int32
    closed: Array  # (chains,) bool: the last point leads to the first
    branches: Array  # (n,) bool: another chain meets this one here
    index: Array  # (height, width) int32: the point at each pixel, or -1
    smoothed: Array  # (height, width) uint8: the image whose gradient this is


@dataclass(frozen=True, eq=False)
class Segments:
    """Segment i holds the points `starts[i]:starts[i + 1]`."""

    starts: Array  # (m + 1,) int32
    kinds: Array  # (m,) uint8 SegmentKind
    ends: Array  # (m, 2) uint8 PointKind at the first and the last point
    following: Array  # (m,) int32: the next segment on the same boundary, or -1

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def of_points(self) -> Array:
        """The segment of each point."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def features(self) -> tuple[Array, Array]:
        """The index and the PointKind of each feature point, one where two segments share it."""
        wanted = self.ends != PointKind.END
        wanted[:, 1] &= self.following < 0
        return np.column_stack([self.starts[:-1], self.starts[1:] - 1])[wanted], self.ends[wanted]


@dataclass(frozen=True, eq=False)
class Boundaries:
    """The 3-D boundaries of a frame: a point for each matched edge point of the first image, in the same order."""

    points: Array  # (n, 3) float64 in the frame
    sources: Array  # (n,) int32 index into `edges[0]`
    depth_errors: (
        Array  # (n,) float32 metres along the first camera's ray, for one pixel of error; more for a doubtful match
    )
    segments: Segments  # of `points`; a stretch without a match ends a segment
    edges: tuple[Edges, ...]  # one for each image
    offsets: Array  # (images, 2) pixels by which each image was found to be off its calibration, and matched so
    epipolar_error: float  # pixels; NaN when too few edges were matched to tell
    warning: str  # what is wrong with the calibration, or ""
