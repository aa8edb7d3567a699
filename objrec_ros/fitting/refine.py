"""The one optimiser: damped Gauss-Newton over the residuals of every kind of evidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel
from objrec_ros.fitting.duplicates import LEVER, Duplicates
from objrec_ros.fitting.evidence import Evidence, Linearised, Stage
from objrec_ros.fitting.hypotheses import Hypotheses

_DAMPING = 2e-3  # of the mean curvature: holds still what the view leaves free
_LONGEST_STEP = 0.15  # in diameters
_LOOSE_FIT = Stage(0.0, 6, 0, 0)


def refine(
    hypotheses: Hypotheses, evidence: Sequence[Evidence], stages: Sequence[Stage], duplicates: Duplicates
) -> Hypotheses:
    """Improve the poses stage by stage, dropping the worse and the repeated ones."""
    for stage in stages:
        if stage.reversed_places:
            hypotheses = duplicates.with_reversals(hypotheses, stage.reversed_places)
        hypotheses, fit = descend(hypotheses, evidence, stage, duplicates.diameters)
        order = np.argsort(-fit.agreement, kind="stable")
        order = order[fit.agreement[order] > 0]
        ranked = hypotheses[order]
        if stage.by_place:
            ranked = duplicates.by_place(ranked, fit.agreement[order], stage)
        hypotheses = ranked[duplicates.distinct(ranked, stage)]
    return hypotheses


def descend(
    hypotheses: Hypotheses, evidence: Sequence[Evidence], stage: Stage, diameters: Array
) -> tuple[Hypotheses, Linearised]:
    """Take a stage's steps, keeping every hypothesis in its place."""
    hypotheses = replace(hypotheses, frame_from_model=hypotheses.frame_from_model.copy())
    for _ in range(stage.steps):
        fit = linearise(hypotheses, evidence, stage.coarseness)
        _step(hypotheses.frame_from_model, fit.hessians, fit.gradients, diameters[hypotheses.objects])
    return hypotheses, fit


def loosened(hypotheses: Hypotheses, evidence: Sequence[Evidence], diameters: Array) -> Hypotheses:
    """The loose fits that start from these poses."""
    return descend(replace(hypotheses, loose=np.ones(len(hypotheses), bool)), evidence, _LOOSE_FIT, diameters)[0]


def linearise(hypotheses: Hypotheses, evidence: Sequence[Evidence], coarseness: float) -> Linearised:
    total, *others = (each.linearise(hypotheses, coarseness) for each in evidence)
    for fit in others:
        total = Linearised(
            total.hessians + fit.hessians, total.gradients + fit.gradients, total.agreement + fit.agreement
        )
    return total


@kernel
def _step(poses: Pose, hessians: Array, gradients: Array, diameters: Array) -> None:
    system, twist, turned = np.empty((6, 7)), np.empty(6), np.empty(3)
    for h in range(len(poses)):
        lever = LEVER * diameters[h]
        damping = _DAMPING * (hessians[h, 0, 0] + hessians[h, 1, 1] + hessians[h, 2, 2]) / 3 + 1e-6
        for i in range(6):
            for j in range(6):
                system[i, j] = hessians[h, i, j]
            system[i, i] += damping * (1.0 if i < 3 else lever * lever)
            system[i, 6] = -gradients[h, i]
        _solve(system, twist)
        angle = np.sqrt(twist[3] ** 2 + twist[4] ** 2 + twist[5] ** 2) + 1e-12
        length = np.sqrt(twist[0] ** 2 + twist[1] ** 2 + twist[2] ** 2 + (angle * lever) ** 2)
        share = min(1.0, _LONGEST_STEP * diameters[h] / length)
        x, y, z = twist[3] / angle, twist[4] / angle, twist[5] / angle
        sine, cosine = np.sin(angle * share), np.cos(angle * share)
        for column in range(3):  # Rodrigues' formula
            a, b, c = poses[h, 0, column], poses[h, 1, column], poses[h, 2, column]
            along = (x * a + y * b + z * c) * (1 - cosine)
            turned[0] = a * cosine + (y * c - z * b) * sine + x * along
            turned[1] = b * cosine + (z * a - x * c) * sine + y * along
            turned[2] = c * cosine + (x * b - y * a) * sine + z * along
            for row in range(3):
                poses[h, row, column] = turned[row]
            poses[h, column, 3] += share * twist[column]


@kernel
def _solve(system: Array, solution: Array) -> None:
    """Gaussian elimination; a positive definite system needs no pivoting, and LAPACK's overhead is ten times this."""
    for i in range(6):
        for j in range(i + 1, 6):
            factor = system[j, i] / system[i, i]
            for k in range(i, 7):
                system[j, k] -= factor * system[i, k]
    for i in range(5, -1, -1):
        rest = system[i, 6]
        for k in range(i + 1, 6):
            rest -= system[i, k] * solution[k]
        solution[i] = rest / system[i, i]
