"""Which hypotheses say the same thing, given each object's symmetries."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel
from objrec_ros.fitting.evidence import Stage
from objrec_ros.fitting.hypotheses import Hypotheses, pooled
from objrec_ros.fitting.reversals import reversals
from objrec_ros.library.known import KnownObject

LEVER = 0.35  # diameters from the centre to a typical surface point: what a turn of one radian moves it by
_PLACE, _REVERSED_PLACE, _CROWDED_PLACE = 0.08, 0.3, 0.4  # diameters
_OWN_KIND = 3  # how much more a hypothesis is crowded by one of the same object than by another


class Duplicates:
    def __init__(self, objects: Sequence[KnownObject]) -> None:
        self.diameters = np.array([known.parts["shape"]["diameter"] for known in objects])
        symmetries = [known.parts["symmetry"] for known in objects]
        self._centres = np.array([symmetry["centre"] for symmetry in symmetries], float)
        turns = [symmetry["model_from_model"][:, :3, :3].reshape(-1, 9) for symmetry in symmetries]
        self._turns, self._starts = np.vstack(turns), np.cumsum([0, *map(len, turns)])
        self._reversals = cache(lambda index: reversals(objects[index]))

    def distinct(self, ranked: Hypotheses, stage: Stage) -> Array:
        """The indices of the first hypotheses that differ from all before them, as many as the stage keeps.

        One place keeps only a few turns of an object, or a nearly round one would crowd out the rest.
        """
        return _distinct(
            ranked.objects,
            ranked.frame_from_model,
            self.diameters,
            self._centres,
            self._turns,
            self._starts,
            0.04 + 0.04 * stage.coarseness,
            int(4 + 12 * stage.coarseness),
            stage.keep_each,
            stage.keep_best,
        )

    def by_place(self, ranked: Hypotheses, agreement: Array, stage: Stage) -> Hypotheses:
        """Ranked anew, with each agreement divided by the number of hypotheses that are as good in the same place."""
        kept = self.distinct(ranked, replace(stage, keep_best=3 * stage.keep_best))
        crowds = _crowds(ranked.objects[kept], ranked.frame_from_model[kept, :3, 3], self.diameters)
        return ranked[kept[np.argsort(-agreement[kept] / crowds, kind="stable")]]

    def with_reversals(self, ranked: Hypotheses, places: int) -> Hypotheses:
        """The hypotheses, and the reversals of the best one in each of the first places."""
        leaders, batches = ranked[: 8 * places], [ranked]
        for h in np.flatnonzero(~np.tril(self.in_place(leaders), -1).any(axis=1))[:places]:
            turns = self._reversals(leaders.objects[h])
            copies = leaders[np.full(len(turns), h)]
            batches.append(replace(copies, frame_from_model=copies.frame_from_model @ turns))
        return pooled(batches)

    def in_place(self, hypotheses: Hypotheses) -> Array:
        """(n, n): whether two poses put the same object in about the same place, whichever way round."""
        objects, centres = hypotheses.objects, hypotheses.frame_from_model[:, :3, 3]
        return (objects[:, None] == objects) & (cdist(centres, centres) < _REVERSED_PLACE * self.diameters[objects])

    def apart(self, hypotheses: Hypotheses) -> Array:
        """(n, n): how far each pose is from the nearest twin of each other, in diameters; infinite between objects."""
        objects, poses = hypotheses.objects, hypotheses.frame_from_model
        return _apart(objects, poses, self.diameters, self._centres, self._turns, self._starts)


@kernel
def _place(poses: Pose, h: int, centres: Array, diameters: Array, o: int, i: int) -> float:
    """One coordinate of the centre of symmetry, in diameters."""
    turned = poses[h, i, 0] * centres[o, 0] + poses[h, i, 1] * centres[o, 1] + poses[h, i, 2] * centres[o, 2]
    return (turned + poses[h, i, 3]) / diameters[o]


@kernel
def _turned(poses: Pose, h: int, other: int, turns: Array, first: int, end: int, relative: Array) -> float:
    """The square of the diameters by which the least turn between two poses moves a point. `relative` is scratch."""
    for i in range(3):
        for j in range(3):
            relative[3 * i + j] = (
                poses[h, 0, i] * poses[other, 0, j]
                + poses[h, 1, i] * poses[other, 1, j]
                + poses[h, 2, i] * poses[other, 2, j]
            )
    most = -1.0
    for turn in range(first, end):
        trace = 0.0
        for i in range(9):
            trace += relative[i] * turns[turn, i]
        most = max(most, trace)
    return max(3 - most, 0.0) * LEVER**2  # 3 - trace is about the angle squared


@kernel
def _apart(objects: Array, poses: Pose, diameters: Array, centres: Array, turns: Array, starts: Array) -> Array:
    apart, relative = np.full((len(objects), len(objects)), np.inf), np.empty(9)
    for h in range(len(objects)):
        o = objects[h]
        for other in range(h + 1):
            if objects[other] == o:
                square = _turned(poses, h, other, turns, starts[o], starts[o + 1], relative)
                for i in range(3):
                    shift = _place(poses, h, centres, diameters, o, i) - _place(poses, other, centres, diameters, o, i)
                    square += shift * shift
                apart[h, other] = apart[other, h] = np.sqrt(square)
    return apart


@kernel
def _crowds(objects: Array, at: Array, diameters: Array) -> Array:
    crowds = np.ones(len(objects))
    for h in range(len(objects)):
        for k in range(h):
            apart = (at[h, 0] - at[k, 0]) ** 2 + (at[h, 1] - at[k, 1]) ** 2 + (at[h, 2] - at[k, 2]) ** 2
            if apart < (_CROWDED_PLACE * min(diameters[objects[h]], diameters[objects[k]])) ** 2:
                crowds[h] += _OWN_KIND if objects[h] == objects[k] else 1
    return crowds


@kernel
def _distinct(
    objects: Array,
    poses: Pose,
    diameters: Array,
    centres: Array,
    turns: Array,
    starts: Array,
    alike: float,
    most_in_place: int,
    keep_each: int,
    keep_best: int,
) -> Array:
    kept, counts, total = np.empty(len(objects), np.int64), np.zeros(len(diameters), np.int64), 0
    places = np.empty((len(diameters), max(keep_each, keep_best) + 1, 4))  # the centre in diameters, and the index
    relative = np.empty(9)
    for h in range(len(objects)):
        o = objects[h]
        count, repeated, in_place = counts[o], False, 0
        if total >= keep_best and count >= keep_each:
            continue
        for i in range(3):
            places[o, count, i] = _place(poses, h, centres, diameters, o, i)
        x, y, z = places[o, count, 0], places[o, count, 1], places[o, count, 2]
        for k in range(count):
            apart = (x - places[o, k, 0]) ** 2 + (y - places[o, k, 1]) ** 2 + (z - places[o, k, 2]) ** 2
            room, in_place = alike * alike - apart, in_place + (apart < _PLACE**2)
            if room > 0 and _turned(poses, h, int(places[o, k, 3]), turns, starts[o], starts[o + 1], relative) < room:
                repeated = True
                break
        if not repeated and in_place < most_in_place:
            kept[total], places[o, count, 3] = h, h
            total += 1
            counts[o] += 1
    return kept[:total]
