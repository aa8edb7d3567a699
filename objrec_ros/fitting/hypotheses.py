"""Batches of guesses at which object is where."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array, Pose


@dataclass(frozen=True, eq=False)
class Hypotheses:
    objects: Array  # (n,) int64, indices into the list of known objects
    frame_from_model: Pose  # (n, 4, 4) float64

    def __len__(self) -> int:
        return len(self.objects)

    def __getitem__(self, chosen: Array | slice) -> "Hypotheses":
        return Hypotheses(self.objects[chosen], self.frame_from_model[chosen])


def pooled(batches: Sequence[Hypotheses] = ()) -> Hypotheses:
    return Hypotheses(
        np.concatenate([np.empty(0, np.int64), *(batch.objects for batch in batches)]),
        np.concatenate([np.empty((0, 4, 4)), *(batch.frame_from_model for batch in batches)]),
    )


@dataclass(frozen=True, eq=False)
class Fits:
    """Hypotheses that were refined and verified."""

    hypotheses: Hypotheses
    scores: Array  # (n,) the probability that each is right
    information: Array  # (n, 6, 6) the last Hessians of the fit: see `evidence.Linearised`

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: Array | slice) -> "Fits":
        return Fits(self.hypotheses[chosen], self.scores[chosen], self.information[chosen])
