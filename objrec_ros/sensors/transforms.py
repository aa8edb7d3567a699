"""A buffer of TF's transforms, for live topics and bags alike."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Pose
from objrec_ros.errors import InputError
from objrec_ros.geometry.poses import from_quaternion, inverse, make_pose

_HISTORY_NS = 10 * 10**9
_MOST_FRAMES = 5000
_MOST_SAMPLES = 20_000  # of one frame

_Sample = tuple[int, str, tuple[float, ...]]  # stamp, parent, and x, y, z with the quaternion


def stamp_ns(header: Any) -> int:
    return header.stamp.sec * 10**9 + header.stamp.nanosec


def frame_name(text: str) -> str:
    return text.lstrip("/")  # ROS 1 wrote a leading slash


class TransformBuffer:
    """As in tf2, moving frames are interpolated between samples and never extrapolated."""

    def __init__(self) -> None:
        self._static: dict[str, _Sample] = {}
        self._moving: dict[str, list[_Sample]] = {}

    def add(self, stamped: Any, static: bool) -> None:
        child, parent = frame_name(stamped.child_frame_id), frame_name(stamped.header.frame_id)
        shift, turn = stamped.transform.translation, stamped.transform.rotation
        values = (shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w)
        if not all(map(math.isfinite, values)) or abs(math.hypot(*values[3:]) - 1) > 0.01 or child == parent:
            raise InputError(f"the transform from {parent!r} to {child!r} is not a valid pose, and is ignored")
        sample = (stamp_ns(stamped.header), parent, values)
        if static:
            self._static[child] = sample
            return
        self._static.pop(child, None)
        samples = self._moving[child] = self._moving.pop(child, [])  # which keeps the frames in order of last use
        oldest = next(iter(self._moving))
        if oldest != child and (
            len(self._moving) > _MOST_FRAMES or self._moving[oldest][-1][0] < sample[0] - 6 * _HISTORY_NS
        ):
            del self._moving[oldest]  # the frames of objects come and go
        if samples and sample[0] < samples[-1][0] - _HISTORY_NS:  # time has jumped back
            samples.clear()
        place = bisect_left(samples, sample[:1])
        samples[place : bisect_left(samples, (sample[0] + 1,))] = [sample]
        del samples[: max(bisect_left(samples, (samples[-1][0] - _HISTORY_NS,)), len(samples) - _MOST_SAMPLES)]

    def forget_moving(self) -> None:
        """Static transforms stay, because they are sent only once."""
        self._moving.clear()

    def lookup(self, target: str, source: str, stamp: int) -> Pose | None:
        """`target_from_source` at the stamp, or the latest for a stamp of zero. None while it is not known."""
        from_target, from_source = (
            self._ancestors(frame_name(target), stamp),
            self._ancestors(frame_name(source), stamp),
        )
        shared = next((name for name in from_source if name in from_target), None)
        return None if shared is None else inverse(from_target[shared]) @ from_source[shared]

    def _ancestors(self, frame: str, stamp: int) -> dict[str, Pose]:
        """`ancestor_from_frame` for the frame itself and each above it, as far as they are known at the stamp."""
        found = {frame: np.eye(4)}
        while (link := self._link(frame, stamp)) is not None and link[0] not in found:
            found[link[0]] = link[1] @ found[frame]
            frame = link[0]
        return found

    def _link(self, child: str, stamp: int) -> tuple[str, Pose] | None:
        samples = self._moving.get(child, [])
        if child in self._static or (samples and not stamp):
            return _parent_and_pose(self._static.get(child) or samples[-1])
        after = bisect_left(samples, (stamp,))
        if after < len(samples) and samples[after][0] == stamp:
            return _parent_and_pose(samples[after])
        if after in (0, len(samples)):
            return None
        early, late = samples[after - 1 : after + 1]
        (parent, start), (next_parent, end) = _parent_and_pose(early), _parent_and_pose(late)
        share = (stamp - early[0]) / (late[0] - early[0]) if parent == next_parent else 0.0
        turn = Rotation.from_matrix(start[:3, :3].T @ end[:3, :3]).as_rotvec()
        rotation = start[:3, :3] @ Rotation.from_rotvec(share * turn).as_matrix()
        return parent, make_pose(rotation, start[:3, 3] + share * (end[:3, 3] - start[:3, 3]))


def _parent_and_pose(sample: _Sample) -> tuple[str, Pose]:
    _, parent, values = sample
    return parent, from_quaternion(values[:3], values[3:])
