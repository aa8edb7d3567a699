"""Run the search on a simulated case, and label what it considers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial import cKDTree

from objrec_ros.arrays import Array, Pose
from objrec_ros.fitting.duplicates import Duplicates
from objrec_ros.fitting.hypotheses import Hypotheses, pooled
from objrec_ros.fitting.refine import descend, loosened, refine
from objrec_ros.geometry.poses import inverse
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.surface.evidence import DepthEvidence, DepthSense
from objrec_ros.surface.rivals import Rivalry
from objrec_ros.surface.spin import SpinProposer
from training.cases import Case

_RIGHT, _WRONG = 0.15, 0.2  # diameters; poses between are left out
_SAME_SURFACE = 0.04  # and so are near-symmetric twins of the truth, which are as good to an arm
_WRONG_KEPT = 60  # of a stage's wrong poses, for the ranker
_LEADERS = 16  # the finalists that may get a second fit


@dataclass(frozen=True)
class Examples:
    inputs: Array
    right: Array


@dataclass(frozen=True)
class Finalists:
    """What a search hands to the verifier."""

    cues: Array
    maps: Array
    rivalry: Rivalry
    right: Array  # masks; some poses are neither
    wrong: Array
    twin: Array  # of the truth, with nearly the same surface


def stage_examples(objects: Sequence[KnownObject], case: Case) -> Examples:
    """What the ranker is asked at each stage."""
    (evidence, hypotheses), duplicates, ranked = _proposed(objects, case), Duplicates(objects), []
    for stage in evidence.stages:
        asked = duplicates.with_reversals(hypotheses, stage.reversed_places)
        if stage.steps > 1:  # a pose is ranked before its last step
            asked, _ = descend(asked, [evidence], replace(stage, steps=stage.steps - 1), duplicates.diameters)
        right, wrong, _ = map(np.flatnonzero, _judged(objects, case, asked, 1 + stage.coarseness))
        chosen = np.concatenate([right[:: 1 + len(right) // 30], wrong[:: 1 + len(wrong) // _WRONG_KEPT]])
        ranked.append(Examples(evidence.tally(asked[chosen], stage.coarseness)[2], np.isin(chosen, right)))
        hypotheses = refine(hypotheses, [evidence], [stage], duplicates)
    return joined(ranked)


def finalists(objects: Sequence[KnownObject], case: Case, rng: Generator) -> Finalists | None:
    (evidence, hypotheses), duplicates = _proposed(objects, case), Duplicates(objects)
    if not len(hypotheses := refine(hypotheses, [evidence], evidence.stages, duplicates)):
        return None
    # Chance picks the second fits, so that having one tells a judge nothing of what an earlier judge thought.
    chosen = np.flatnonzero(rng.random(min(len(hypotheses), _LEADERS)) < rng.choice([0, 0.3, 0.6]))
    hypotheses = pooled([hypotheses, loosened(hypotheses[chosen], [evidence], duplicates.diameters)])
    cues, maps, claims = evidence.cues(hypotheses)
    return Finalists(cues, maps, Rivalry(hypotheses, claims), *_judged(objects, case, hypotheses, 1))


def joined(batches: Sequence[Examples]) -> Examples:
    return Examples(np.vstack([each.inputs for each in batches]), np.concatenate([each.right for each in batches]))


def _proposed(objects: Sequence[KnownObject], case: Case) -> tuple[DepthEvidence, Hypotheses]:
    evidence = DepthSense(objects, Settings()).observe(case.frame)
    assert evidence is not None
    return evidence, SpinProposer(objects, Settings()).propose(evidence)


def _judged(objects: Sequence[KnownObject], case: Case, hypotheses: Hypotheses, leniency: float) -> tuple[Array, ...]:
    errors = np.full((2, len(hypotheses)), np.inf)
    for index, truth in zip(case.truth.objects, case.truth.frame_from_model, strict=True):
        apart = np.linalg.norm(hypotheses.frame_from_model[:, :3, 3] - truth[:3, 3], axis=1)
        near = (hypotheses.objects == index) & (apart < 0.3 * objects[index].parts["shape"]["diameter"])
        if near.any():
            found = _pose_errors(objects[index], hypotheses.frame_from_model[near], truth)
            errors[:, near] = np.minimum(errors[:, near], found)
    farthest, surfaces = errors / leniency
    off, same_surface = farthest > _WRONG, surfaces < _SAME_SURFACE
    return farthest < _RIGHT, off & ~same_surface, off & same_surface


def _pose_errors(known: KnownObject, poses: Pose, truth: Pose) -> tuple[Array, Array]:
    """In diameters: the farthest that a point is off, up to symmetry, and how far apart the two surfaces lie."""
    points, diameter = known.parts["surface"]["fit_points"][:, :3], known.parts["shape"]["diameter"]
    offsets, symmetries = inverse(truth) @ poses, known.parts["symmetry"]["model_from_model"]
    moved = points[:100] @ np.swapaxes(offsets[:, :3, :3], 1, 2) + offsets[:, None, :3, 3]
    twins = points[:20] @ np.swapaxes(symmetries[:, :3, :3], 1, 2) + symmetries[:, None, :3, 3]
    farthest = np.linalg.norm(moved[:, None, :20] - twins, axis=-1).max(axis=-1).min(axis=-1)
    return farthest / diameter, np.percentile(cKDTree(points).query(moved)[0], 90, axis=-1) / diameter
