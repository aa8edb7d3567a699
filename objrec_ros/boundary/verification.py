"""The odds that a pose is right, from its own cues and from how its rivals for the same edges fare."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.alignment import EdgeImage
from objrec_ros.boundary.cues import CELL, Sighting, cues
from objrec_ros.boundary.model import PlainSamples, Samples
from objrec_ros.fitting.duplicates import Duplicates
from objrec_ros.fitting.evidence import Verdicts
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.library.known import KnownObject

# Logistic weights, which `python -m training.edge_verifier` fits to simulated scenes and prints.
PRESENCE = {"outline": 7.98, "inner": 2.81, "worst_half": 5.21, "amount": 1.64, "stray": -4.21, "buried": -11.72}
PRESENCE_BIAS = -14.51
MERIT = {"found": 12.09, "amount": 3.6, "stray": -5.32}

_RIVALRY = 0.4  # of a pose's edges, which a rival claims too
_SAME = 0.14  # diameters within which two poses are one answer
_DOUBT = -3.0  # the lowest log odds: edges fail in ways that no simulation shows, and other evidence must have its say


@dataclass(frozen=True, eq=False)
class Findings:
    cues: dict[str, Array]
    rivals: Array  # (n, n) bool: the column's pose is another answer for the edges of the row's
    claims: list[Array]  # cells of the first image

    def weighed(self, weights: dict[str, float]) -> Array:
        return _weighed(self.cues, weights)

    def lead(self, weights: dict[str, float]) -> Array:
        """The log odds of each pose against its best rival."""
        merits = self.weighed(weights)
        return merits - np.where(self.rivals, merits, -np.inf).max(axis=1)


def _weighed(found: dict[str, Array], weights: dict[str, float]) -> Array:
    return np.sum([weight * found[name] for name, weight in weights.items()], axis=0)


class Verifier:
    def __init__(self, objects: Sequence[KnownObject], edges: Samples) -> None:
        self._edges, self._plains = edges, PlainSamples(objects, edges.units)
        self._duplicates = Duplicates(objects)

    def verify(self, images: Sequence[EdgeImage], hypotheses: Hypotheses) -> Verdicts:
        height, width = images[0].edges.index.shape
        cells = (height // CELL + 1) * (width // CELL + 1)
        if not len(hypotheses):
            return Verdicts(np.empty(0), [], cells)
        found = self.examine(images, hypotheses)
        # The odds against are those that nothing like it is there, plus those that a rival is.
        log_odds = -np.logaddexp(-PRESENCE_BIAS - found.weighed(PRESENCE), -found.lead(MERIT))
        return Verdicts(np.logaddexp(log_odds, _DOUBT), found.claims, cells)

    def examine(self, images: Sequence[EdgeImage], hypotheses: Hypotheses) -> Findings:
        """Look twice: the parts that are sure at first sight then excuse whatever they hide of the others."""
        sightings = [Sighting(image, self._edges, self._plains, hypotheses) for image in images]
        nothing = np.empty(0, np.int64), np.zeros((len(hypotheses), len(hypotheses)), bool)
        tallies, claims = zip(*(sighting.tally(*nothing) for sighting in sightings), strict=True)
        first_sight, shares = cues(tallies), _shares(claims[0])
        front: list[int] = []
        sure = np.flatnonzero(_weighed(first_sight, PRESENCE) + PRESENCE_BIAS > 0)
        for index in sure[np.argsort(-_weighed(first_sight, MERIT)[sure])]:
            if not np.any(shares[index, front] > _RIVALRY):
                front.append(index)
        hiding = np.array(front, np.int64), shares <= _RIVALRY
        tallies, claims = zip(*(sighting.tally(*hiding) for sighting in sightings), strict=True)
        rivals = (shares > _RIVALRY) & (self._duplicates.apart(hypotheses) > _SAME)
        return Findings(cues(tallies), rivals, [np.unique(cells[cells >= 0]) for cells in claims[0]])


def _shares(claims: Array) -> Array:
    """Of the cells that the row's pose claims, the share that the column's claims too."""
    poses, samples = np.nonzero(claims >= 0)
    cells, numbers = np.unique(claims[poses, samples], return_inverse=True)
    table = np.zeros((len(claims), len(cells)), np.float32)
    table[poses, numbers] = 1
    return table @ table.T / np.maximum(table.sum(axis=1, keepdims=True), 1)
