"""Boundary features: BF-vertices where two lines meet, and BF-arcs on circles.

Each has a frame whose z is along the ray that saw it, and traits that are measured in that frame. A feature of the
scene and one of a mesh have the same traits when both were seen from the same side, and their frames then give a pose.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.boundary.primitives import Curves, fit_circles, fit_lines, ray_axes
from objrec_ros.compiled import kernel
from objrec_ros.geometry.poses import make_pose, unit

_LEAST_SINE = 0.4  # of the angle between a vertex's lines in the image
_SAME_PLACE = 4.0  # pixels within which two vertices with the same tangents are one


class VertexTrait(IntEnum):
    """Lengths are across the ray. The columns of the second line follow those of the first."""

    OPENING = 0  # the angle between the lines in the image
    ELEVATION = 1  # of a line, away from the camera
    START = 3  # how far from the vertex a line was first seen
    STOP = 5


class ArcTrait(IntEnum):
    RADIUS = 0
    TILT = 1  # of the circle's axis from the ray
    AZIMUTH = 2  # of that axis about the ray, from the middle of the arc
    SWEEP = 3


@dataclass(frozen=True, eq=False)
class Features:
    """The clearest features come first. An arc's frame is at its circle's centre."""

    vertex_frames: Pose  # (n, 4, 4); x halves the opening
    vertex_traits: Array  # (n, 7) by VertexTrait
    arc_frames: Pose  # (m, 4, 4); x points to the middle of the arc
    arc_traits: Array  # (m, 4) by ArcTrait

    def moved(self, new_from_old: Pose) -> "Features":
        return Features(
            new_from_old @ self.vertex_frames, self.vertex_traits, new_from_old @ self.arc_frames, self.arc_traits
        )

    @property
    def vertices(self) -> Array:
        """(n, 3, 3): the feature point and the two unit tangents."""
        half, elevations = self.vertex_traits[:, :1] * (-0.5, 0.5), self.vertex_traits[:, 1:3]
        tangents = _directions(half, elevations) @ np.swapaxes(self.vertex_frames[:, :3, :3], 1, 2)
        return np.hstack([self.vertex_frames[:, None, :3, 3], tangents])

    @property
    def radii(self) -> Array:
        return self.arc_traits[:, ArcTrait.RADIUS]

    @property
    def arcs(self) -> Array:
        """(m, 3, 3): the middle of the arc, the circle's unit normal, and the unit vector from its centre."""
        normals = _directions(self.arc_traits[:, ArcTrait.AZIMUTH], self.arc_traits[:, ArcTrait.TILT] - np.pi / 2)
        spokes = unit(np.cross(normals, (0.0, 1.0, 0.0)))
        vectors = np.stack([normals, spokes], axis=1) @ np.swapaxes(self.arc_frames[:, :3, :3], 1, 2)
        return np.hstack([(self.arc_frames[:, :3, 3] + self.radii[:, None] * vectors[:, 1])[:, None], vectors])


def _directions(azimuths: Array, elevations: Array) -> Array:
    level = np.cos(elevations)
    return np.stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)], axis=-1)


def find_features(curves: Curves, most_vertices: int, most_arcs: int) -> Features:
    """In the frame of the curves, which is their camera's."""
    return Features(*_vertices(curves, most_vertices), *_arcs(curves, most_arcs))


def _vertices(curves: Curves, most: int) -> tuple[Pose, Array]:
    lines = fit_lines(curves)[: 2 * most]
    flat = np.concatenate([lines[..., :2], np.ones_like(lines[..., 2:])], axis=-1) * curves.focal / lines[..., 2:]
    meetings = _meetings(flat, curves.focal, 5 + 3 * curves.depth_noise)
    meetings = meetings[np.argsort(-meetings[:, 0], kind="stable")]
    meetings = meetings[_distinct(meetings, most)]
    depths = curves.focal / meetings[:, 3:4]
    positions = np.column_stack([meetings[:, 1:3] / curves.focal * depths, depths])
    # The ends of the two lines, nearer end first: (n, line, end, 3).
    numbers = meetings[:, 6:8].astype(int)
    ends = lines[numbers[..., None] // 2, (numbers[..., None] + (0, 1)) % 2]
    rays, tangents = unit(positions)[:, None], unit(ends[:, :, 1] - ends[:, :, 0])
    rises = np.sum(tangents * rays, axis=-1)
    level = unit(tangents - rises[..., None] * rays)
    reaches = np.einsum("nlec,nlc->nel", ends - positions[:, None, None], level).reshape(-1, 4)
    opening = np.arccos(np.clip(np.sum(level[:, 0] * level[:, 1], axis=-1), -1, 1))
    frames = make_pose(ray_axes(positions, level.sum(axis=1)), positions)
    return frames, np.column_stack([opening, np.arcsin(np.clip(rises, -1, 1)), reaches])


@kernel
def _meetings(lines: Array, focal: float, depth_tolerance: float) -> Array:
    """Where lines, given by column, row and inverse depth, meet when each is drawn on by up to its own length.

    A row holds merit, place, the headings of the two lines in clockwise order, and twice their numbers, plus one for a
    line that runs towards the place.
    """
    found, count = np.empty((40 * len(lines), 8)), 0
    for a in range(len(lines)):
        au, av = lines[a, 1, 0] - lines[a, 0, 0], lines[a, 1, 1] - lines[a, 0, 1]
        a_length = np.sqrt(au * au + av * av)
        for b in range(a):
            bu, bv = lines[b, 1, 0] - lines[b, 0, 0], lines[b, 1, 1] - lines[b, 0, 1]
            b_length, cross = np.sqrt(bu * bu + bv * bv), au * bv - av * bu
            if abs(cross) < _LEAST_SINE * a_length * b_length or count == len(found):
                continue
            u, v = lines[b, 0, 0] - lines[a, 0, 0], lines[b, 0, 1] - lines[a, 0, 1]
            s, t = (u * bv - v * bu) / cross, (u * av - v * au) / cross
            a_gap, b_gap = abs(s - 0.5) - 0.5, abs(t - 0.5) - 0.5
            if max(a_gap, b_gap) > 2.0 or min(a_gap, b_gap) < -0.35:
                continue
            a_nearness = lines[a, 0, 2] + s * (lines[a, 1, 2] - lines[a, 0, 2])
            b_nearness = lines[b, 0, 2] + t * (lines[b, 1, 2] - lines[b, 0, 2])
            nearness = (a_nearness * a_length + b_nearness * b_length) / (a_length + b_length)
            if abs(a_nearness - b_nearness) * focal >= nearness * (depth_tolerance + 0.2 * (a_length + b_length)):
                continue
            a_sign, b_sign = 1.0 if s < 0.5 else -1.0, 1.0 if t < 0.5 else -1.0
            first, row = 0 if cross * a_sign * b_sign > 0 else 1, found[count]
            row[0] = np.sqrt(a_length * b_length * abs(cross)) / (1 + max(a_gap, 0.0) + max(b_gap, 0.0))
            row[1], row[2], row[3] = lines[a, 0, 0] + s * au, lines[a, 0, 1] + s * av, nearness
            row[4 + first], row[5 - first] = np.arctan2(a_sign * av, a_sign * au), np.arctan2(b_sign * bv, b_sign * bu)
            row[6 + first], row[7 - first] = 2 * a + (a_sign < 0), 2 * b + (b_sign < 0)
            count += 1
    return found[:count]


@kernel
def _distinct(meetings: Array, most: int) -> Array:
    kept, count = np.empty(most, np.int64), 0
    for i in range(len(meetings)):
        for j in kept[:count]:
            near = (meetings[i, 1] - meetings[j, 1]) ** 2 + (meetings[i, 2] - meetings[j, 2]) ** 2 < _SAME_PLACE**2
            if near and min(np.cos(meetings[i, 4] - meetings[j, 4]), np.cos(meetings[i, 5] - meetings[j, 5])) > 0.99:
                break
        else:
            if count == most:
                break
            kept[count] = i
            count += 1
    return kept[:count]


def _arcs(curves: Curves, most: int) -> tuple[Pose, Array]:
    circles = fit_circles(curves)
    axes = ray_axes(circles.centres, circles.middles)
    x, y, z = np.einsum("nij,ni->jn", axes, circles.normals)
    traits = np.column_stack([circles.radii, np.arccos(np.clip(-z, -1, 1)), np.arctan2(y, x), circles.sweeps])
    return make_pose(axes, circles.centres)[:most], traits[:most]
