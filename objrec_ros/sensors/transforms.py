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
_Link = list[_Sample]  # the one at a stamp, the two around it, or none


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
        above_target, above_source = self._chain(frame_name(target), stamp), self._chain(frame_name(source), stamp)
        shared = next((name for name in above_source if name in above_target), None)
        if shared is None:
            return None
        return inverse(_composed(above_target[shared], stamp)) @ _composed(above_source[shared], stamp)

    def _chain(self, frame: str, stamp: int) -> dict[str, tuple[_Link, ...]]:
        """The links up to the frame itself and to each above it, as far as they are known at the stamp."""
        found: dict[str, tuple[_Link, ...]] = {frame: ()}
        while (link := self._link(frame, stamp)) and (parent := link[0][1]) not in found:
            found[parent], frame = (*found[frame], link), parent
        return found

    def _link(self, child: str, stamp: int) -> _Link:
        samples = self._moving.get(child, [])
        if child in self._static:
            return [self._static[child]]
        after = bisect_left(samples, (stamp,)) if stamp else len(samples) - 1
        if not samples or after == len(samples):
            return []
        return [samples[after]] if stamp in (0, samples[after][0]) else samples[after - 1 : after + 1] if after else []


def _composed(links: tuple[_Link, ...], stamp: int) -> Pose:
    top_from_frame = np.eye(4)
    for link in links:
        (early, parent, start), (late, next_parent, end) = link[0], link[-1]
        pose = from_quaternion(start[:3], start[3:])
        if late > early and parent == next_parent:
            share, first = (stamp - early) / (late - early), Rotation.from_quat(start[3:])
            turn = Rotation.from_rotvec(share * (first.inv() * Rotation.from_quat(end[3:])).as_rotvec())
            pose = make_pose((first * turn).as_matrix(), pose[:3, 3] + share * np.subtract(end[:3], start[:3]))
        top_from_frame = pose @ top_from_frame
    return top_from_frame
