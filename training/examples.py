"""Run the search on a simulated case, and label what it considers at each stage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.fitting.duplicates import Duplicates
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.fitting.refine import refine
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.surface.evidence import DepthSense
from objrec_ros.surface.spin import SpinProposer
from training.cases import Case, pose_errors

_RIGHT, _WRONG = 0.15, 0.2  # diameters; poses between are left out
_SAME_SURFACE = 0.04  # and so are near-symmetric twins of the truth, which are as good to an arm
_WRONG_KEPT = 60  # of a stage's wrong poses, for the ranker


@dataclass(frozen=True)
class Examples:
    inputs: Array
    right: Array


@dataclass(frozen=True)
class Finalists:
    """What a search hands to the verifier."""

    hypotheses: Hypotheses
    cues: Array
    claims: list[Array]
    right: Array  # masks; some poses are neither
    wrong: Array
    twin: Array  # of the truth, with nearly the same surface


def examples(shapes: Sequence[KnownObject], case: Case) -> tuple[Examples, Finalists]:
    """For the ranker, and for the verifier."""
    objects, settings = [shapes[index] for index in case.library], Settings()
    evidence, duplicates = DepthSense(objects, settings).observe(case.frame), Duplicates(objects)
    assert evidence is not None
    hypotheses, ranked = SpinProposer(objects, settings).propose(evidence), []
    for stage in evidence.stages:
        right, wrong, _ = map(np.flatnonzero, _judged(objects, case, hypotheses, 1 + stage.coarseness))
        chosen = np.concatenate([right[:: 1 + len(right) // 30], wrong[:: 1 + len(wrong) // _WRONG_KEPT]])
        ranked.append(Examples(evidence.tally(hypotheses[chosen], stage.coarseness)[2], np.isin(chosen, right)))
        hypotheses = refine(hypotheses, [evidence], [stage], duplicates)
    return joined(ranked), Finalists(hypotheses, *evidence.cues(hypotheses), *_judged(objects, case, hypotheses, 1))


def joined(batches: Sequence[Examples]) -> Examples:
    return Examples(np.vstack([each.inputs for each in batches]), np.concatenate([each.right for each in batches]))


def _judged(objects: Sequence[KnownObject], case: Case, hypotheses: Hypotheses, leniency: float) -> tuple[Array, ...]:
    errors = np.full((2, len(hypotheses)), np.inf)
    for index, truth in zip(case.truth.objects, case.truth.frame_from_model, strict=True):
        apart = np.linalg.norm(hypotheses.frame_from_model[:, :3, 3] - truth[:3, 3], axis=1)
        near = (hypotheses.objects == index) & (apart < 0.3 * objects[index].parts["shape"]["diameter"])
        if near.any():
            found = pose_errors(objects[index], hypotheses.frame_from_model[near], truth)
            errors[:, near] = np.minimum(errors[:, near], found)
    farthest, surfaces = errors / leniency
    off, same_surface = farthest > _WRONG, surfaces < _SAME_SURFACE
    return farthest < _RIGHT, off & ~same_surface, off & same_surface
