"""Poses from matches between the boundary features of a scene and those of the library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.boundary.evidence import EdgeEvidence
from objrec_ros.boundary.features import ArcTrait, VertexTrait
from objrec_ros.boundary.model import ASPECTS
from objrec_ros.boundary.scoring import Nearness
from objrec_ros.compiled import in_parallel, kernel
from objrec_ros.fitting.evidence import Stage
from objrec_ros.fitting.hypotheses import Hypotheses, pooled
from objrec_ros.fitting.refine import descend
from objrec_ros.geometry.poses import inverse, make_pose, sphere_directions, unit
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings

OPENING, ELEVATION, START, STOP = (int(trait) for trait in VertexTrait)
RADIUS, TILT, AZIMUTH, SWEEP = (int(trait) for trait in ArcTrait)

_OPENING_TOLERANCE = 0.11  # radians, as are the next three
_ELEVATION_TOLERANCE = 0.13  # besides what the depth's noise explains
_AXIS_TOLERANCE = 0.25
_TURN_STEP = np.pi / 18
_MOST_MATCHES = 50_000  # of one feature of the scene
_BEST_OF_FEATURE = 3  # poses of each object that one feature of the scene proposes
_SPARE = 12  # every so many aspects are kept in any case, as one rendering can miss a feature
_CHUNK = 200  # features of the scene that a thread takes at a time, times the objects: their matches fill memory
# Steps of the optimiser; then the poses kept of one object in one place, and in all.
_SIFTING = ((None, 14, 1400), (Stage(0.7, 3, 0, 0), 8, 320), (Stage(0.35, 3, 0, 0), 6, 130))


@dataclass(frozen=True, eq=False)
class _Catalogue:
    """One kind of feature of the whole library, in order of the first trait."""

    traits: Array
    feature_from_model: Array  # the upper three rows
    aspects: Array  # numbered through the library

    @classmethod
    def gather(cls, objects: Sequence[KnownObject], distinct: Array, kind: str) -> "_Catalogue":
        traits, frames, aspects = [], [], []
        for index, known in enumerate(objects):  # one at a time, which keeps the peak of memory low
            part = known.parts["boundary"]
            own = index * ASPECTS + np.repeat(np.arange(ASPECTS), part[f"{kind}_counts"])
            kept = distinct[own]
            traits.append(part[f"{kind}_traits"][kept])
            frames.append(inverse(part[f"{kind}_frames"][kept])[:, :3].astype(np.float32))
            aspects.append(own[kept])
        order = np.argsort(np.concatenate([each[:, 0] for each in traits]), kind="stable")
        return cls(*(np.concatenate(pieces)[order] for pieces in (traits, frames, aspects)))


def distinct_aspects(symmetries: Pose) -> Array:
    """A mask of aspects, such that each of the rest is a symmetric copy of one in it."""
    # Of each direction's copies, the one nearest to some pole that lies on no likely axis.
    angles = np.arccos(unit(np.array([0.85, 0.4, 0.3])) @ symmetries[:, :3, :3] @ sphere_directions(ASPECTS).T)
    distinct = angles[0] < angles.min(axis=0) + np.radians(4)
    distinct[::_SPARE] = True
    return distinct


class BoundaryProposer:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        distinct = np.concatenate([distinct_aspects(known.parts["symmetry"]["model_from_model"]) for known in objects])
        self._vertices, self._arcs = (_Catalogue.gather(objects, distinct, kind) for kind in ("vertex", "arc"))
        self._diameters = np.array([known.parts["shape"]["diameter"] for known in objects])

    def propose(self, evidence: EdgeEvidence) -> Hypotheses:
        hypotheses, merits = self.match(evidence)
        for stage, each, most in _SIFTING:
            if stage:
                hypotheses, fit = descend(hypotheses, [evidence], stage, self._diameters)
                merits = fit.agreement
            hypotheses = hypotheses[np.argsort(-merits, kind="stable")]
            hypotheses = hypotheses[
                _best_in_place(hypotheses.objects, hypotheses.frame_from_model, self._diameters, each, most)
            ]
        return hypotheses

    def match(self, evidence: EdgeEvidence) -> tuple[Hypotheses, Array]:
        """The best poses of every feature of the scene, unrefined, and their quick scores."""
        features, depth_noise = evidence.find_features()
        image = evidence.images[0]
        nearness = Nearness(image)

        def best_poses(job: tuple[Callable[..., Array], _Catalogue, Pose, Array]) -> tuple[Hypotheses, Array]:
            pair, catalogue, frames, traits = job
            pixels = frames[:, 2, 3] / image.view.camera.fx
            matches = pair(traits, pixels, depth_noise, catalogue.traits)
            poses = _poses(matches, frames, catalogue.feature_from_model)
            aspects = catalogue.aspects[matches[:, 1]]
            objects = aspects // ASPECTS
            scores = nearness.score(evidence.sense.edge_samples, poses, aspects, objects)
            best = _best_of_groups(scores, matches[:, 0] * len(self._diameters) + objects)
            camera_from_model = make_pose(poses[best, :, :3], poses[best, :, 3])
            return Hypotheses(objects[best], image.view.frame_from_camera @ camera_from_model), scores[best]

        chunk = 1 + _CHUNK // max(len(self._diameters), 8)
        jobs = [
            (pair, catalogue, frames[first : first + chunk], traits[first : first + chunk])
            for pair, catalogue, frames, traits in (
                (_pair_vertices, self._vertices, features.vertex_frames, features.vertex_traits),
                (_pair_arcs, self._arcs, features.arc_frames, features.arc_traits),
            )
            for first in range(0, len(frames) + 1, chunk)
        ]
        found = in_parallel(best_poses, jobs)
        return pooled([poses for poses, _ in found]), np.concatenate([scores for _, scores in found])


def _best_of_groups(scores: Array, groups: Array) -> Array:
    order = np.flatnonzero(scores)
    order = order[np.lexsort((-scores[order], groups[order]))]
    return order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < _BEST_OF_FEATURE]


@kernel
def _first_above(traits: Array, value: float) -> int:
    low, high = 0, len(traits)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if traits[middle, 0] < value else (low, middle)
    return low


@kernel
def _pair_vertices(seen: Array, pixels: Array, depth_noise: float, learned: Array) -> Array:
    """Rows of a vertex of the scene, one of the library that looks like it, and no turn."""
    matches, count = np.empty((len(seen) * _MOST_MATCHES + 1, 3), np.int32), 0
    slack, trials = np.empty(2), np.empty(len(learned) + 1, np.uint32)
    for s in range(len(seen)):
        for line in range(2):
            length = max((seen[s, STOP + line] - seen[s, START + line]) / pixels[s], 1.0)
            slope_error = 7 * depth_noise / length**1.5
            slack[line] = _ELEVATION_TOLERANCE + 2 * slope_error * np.cos(seen[s, ELEVATION + line]) ** 2
        opening, room = seen[s, OPENING], count + _MOST_MATCHES
        first, last = (
            _first_above(learned, opening - _OPENING_TOLERANCE),
            _first_above(learned, opening + _OPENING_TOLERANCE),
        )
        # Every trial is stored and only the good ones are counted: branches on them would often be mispredicted.
        near = 0
        for m in range(np.uint64(first), np.uint64(last)):
            first_off = abs(seen[s, ELEVATION] - learned[m, ELEVATION])
            second_off = abs(seen[s, ELEVATION + 1] - learned[m, ELEVATION + 1])
            trials[np.uint32(near)] = m
            near += (first_off <= slack[0]) & (second_off <= slack[1])
        for trial in range(near):
            m, alike, slot = trials[trial], count < room, np.uint32(count)
            for line in range(2):
                start, stop = seen[s, START + line], seen[s, STOP + line]
                shared = min(stop, learned[m, STOP + line]) - max(start, learned[m, START + line])
                alike &= shared > 0.6 * (stop - start)
                alike &= shared > 0.18 * (learned[m, STOP + line] - learned[m, START + line])
            matches[slot, 0], matches[slot, 1], matches[slot, 2] = s, m, 0
            count += alike
    return matches[:count]


@kernel
def _pair_arcs(seen: Array, pixels: Array, depth_noise: float, learned: Array) -> Array:
    """Rows of an arc of the scene, one of the library, and the steps of turn about the ray that align their axes."""
    matches, count = np.empty((len(seen) * _MOST_MATCHES, 3), np.int32), 0
    for s in range(len(seen)):
        radius, tilt, room = seen[s, RADIUS], seen[s, TILT], count + _MOST_MATCHES
        slack = 0.12 * radius + pixels[s]
        for m in range(_first_above(learned, radius - slack), _first_above(learned, radius + slack)):
            if abs(tilt - learned[m, TILT]) > _AXIS_TOLERANCE:
                continue
            level, leaning = np.cos(tilt) * np.cos(learned[m, TILT]), np.sin(tilt) * np.sin(learned[m, TILT])
            swing = np.arccos(max((np.cos(_AXIS_TOLERANCE) - level) / (leaning + 1e-9), -1.0))
            aligned = seen[s, AZIMUTH] - learned[m, AZIMUTH]
            overlapping = (seen[s, SWEEP] + learned[m, SWEEP]) / 2 - 0.5
            for step in range(round((aligned - swing) / _TURN_STEP), round((aligned + swing) / _TURN_STEP) + 1):
                if count < room and abs((step * _TURN_STEP + np.pi) % (2 * np.pi) - np.pi) < overlapping:
                    matches[count, 0], matches[count, 1], matches[count, 2] = s, m, step
                    count += 1
    return matches[:count]


@kernel
def _poses(matches: Array, camera_from_feature: Pose, feature_from_model: Pose) -> Array:
    """The upper three rows of each match's pose."""
    poses = np.empty((len(matches), 3, 4))
    for h in range(len(matches)):
        s, m, turn = matches[h, 0], matches[h, 1], matches[h, 2] * _TURN_STEP
        cosine, sine = (np.cos(turn), np.sin(turn)) if turn else (1.0, 0.0)
        for i in range(3):
            x, y, z = camera_from_feature[s, i, 0], camera_from_feature[s, i, 1], camera_from_feature[s, i, 2]
            x, y = x * cosine + y * sine, y * cosine - x * sine
            for j in range(4):
                poses[h, i, j] = (
                    x * feature_from_model[m, 0, j] + y * feature_from_model[m, 1, j] + z * feature_from_model[m, 2, j]
                )
            poses[h, i, 3] += camera_from_feature[s, i, 3]
    return poses


@kernel
def _best_in_place(objects: Array, poses: Pose, diameters: Array, each: int, most: int) -> Array:
    """Of ranked poses, the first few distinct ones of an object in each place: no clear part crowds out a faint one."""
    kept, count = np.empty(most, np.int64), 0
    latest, earlier = np.full(len(diameters), -1), np.empty(len(objects), np.int64)  # a list for each object
    for h in range(len(objects)):
        other, rivals = latest[objects[h]], 0
        while other >= 0 and rivals < each:
            apart = turned = 0.0
            for i in range(3):
                apart += ((poses[h, i, 3] - poses[other, i, 3]) / diameters[objects[h]]) ** 2
            if apart < 0.25**2:
                for i in range(3):
                    for j in range(3):
                        turned += (poses[h, i, j] - poses[other, i, j]) ** 2
                rivals += each if apart + 0.06 * turned < 0.04**2 else 1
            other = earlier[other]
        if rivals < each:
            kept[count], earlier[h], latest[objects[h]] = h, latest[objects[h]], h
            count += 1
            if count == most:
                break
    return kept[:count]
