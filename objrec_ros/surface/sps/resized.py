"""Depth as evidence for models of any size.

A copy s times as large looks like the learned model in a world s times as small, so the shared fit and verifier are
simply given the depth divided by s.
"""

from collections.abc import Iterator

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.fitting.evidence import Linearised, Verdicts
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.frame import Frame, View
from objrec_ros.surface.evidence import DepthEvidence, DepthSense


class AnySizeEvidence:
    def __init__(self, sense: DepthSense, view: View) -> None:
        self.view, self._sense = view, sense
        self._by_scale: dict[float, DepthEvidence] = {}
        plain = self.at(1.0)
        self.scene, self.stages, self.warnings, self.extras = plain.scene, plain.stages, plain.warnings, plain.extras

    def at(self, scale: float) -> DepthEvidence:
        if scale not in self._by_scale:
            view = self.view
            if scale != 1:
                view = View(view.pixels / np.float32(scale), view.camera, shrunk(view.frame_from_camera, scale))
            evidence = self._sense.observe(Frame(view))
            assert evidence is not None
            self._by_scale[scale] = evidence
        return self._by_scale[scale]

    def linearise(self, hypotheses: Hypotheses, coarseness: float) -> Linearised:
        if np.all(hypotheses.scales == 1):
            return self.at(1.0).linearise(hypotheses, coarseness)
        count = len(hypotheses)
        total = Linearised(np.empty((count, 6, 6)), np.empty((count, 6)), np.empty(count))
        for scale, chosen, small in _by_scale(hypotheses):
            fit, units = self.at(scale).linearise(small, coarseness), np.repeat([1 / scale, 1], 3)
            total.hessians[chosen], total.gradients[chosen] = (
                fit.hessians * np.outer(units, units),
                fit.gradients * units,
            )
            total.agreement[chosen] = fit.agreement
        return total

    def verify(self, hypotheses: Hypotheses) -> Verdicts:
        log_odds = np.empty(len(hypotheses))
        claims: dict[int, Array] = {}
        for scale, chosen, small in _by_scale(hypotheses):
            verdicts = self.at(scale).verify(small)
            log_odds[chosen] = verdicts.log_odds
            claims |= {h: self._own_cells(cells, scale) for h, cells in zip(chosen, verdicts.claims, strict=True)}
        return Verdicts(log_odds, [claims[h] for h in range(len(hypotheses))], self.scene.grid.depth.size)

    def _own_cells(self, cells: Array, scale: float) -> Array:
        """At another scale the grid may be finer or coarser."""
        ours, theirs = self.scene.grid.depth.shape, self.at(scale).scene.grid.depth.shape
        if ours == theirs:
            return cells
        claimed = np.zeros(theirs, bool)
        claimed.flat[cells] = True
        rows, columns = (np.arange(own) * other // own for own, other in zip(ours, theirs, strict=True))
        return np.flatnonzero(claimed[np.ix_(rows, columns)])


def shrunk(poses: Pose, scale: float) -> Pose:
    """The same poses in a world that is `scale` times as small."""
    poses = poses.copy()
    poses[..., :3, 3] /= scale
    return poses


def _by_scale(hypotheses: Hypotheses) -> Iterator[tuple[float, Array, Hypotheses]]:
    for scale in np.unique(hypotheses.scales).tolist():
        chosen = np.flatnonzero(hypotheses.scales == scale)
        alike = hypotheses[chosen]
        yield scale, chosen, Hypotheses(alike.objects, shrunk(alike.frame_from_model, scale), loose=alike.loose)
