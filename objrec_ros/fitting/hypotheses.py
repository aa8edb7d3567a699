"""Batches of guesses at which object is where."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from objrec_ros.arrays import Array, Pose


@dataclass(frozen=True, eq=False)
class Hypotheses:
    objects: Array  # (n,) int64, indices into the list of known objects
    frame_from_model: Pose  # (n, 4, 4) float64
    # (n,) the model's size over its learned one, about its origin. Left out, it is 1: see surface/sps/lone.py.
    scales: Array = field(default_factory=lambda: np.empty(0))
    # (n,) whether the fit to depth is a loose one. Left out, none is: see surface/evidence.py.
    loose: Array = field(default_factory=lambda: np.empty(0, bool))

    def __post_init__(self) -> None:
        if not len(self.scales):
            object.__setattr__(self, "scales", np.ones(len(self.objects)))
        if not len(self.loose):
            object.__setattr__(self, "loose", np.zeros(len(self.objects), bool))

    def __len__(self) -> int:
        return len(self.objects)

    def __getitem__(self, chosen: Array | slice) -> "Hypotheses":
        return Hypotheses(self.objects[chosen], self.frame_from_model[chosen], self.scales[chosen], self.loose[chosen])


def pooled(batches: Sequence[Hypotheses] = ()) -> Hypotheses:
    return Hypotheses(
        np.concatenate([np.empty(0, np.int64), *(batch.objects for batch in batches)]),
        np.concatenate([np.empty((0, 4, 4)), *(batch.frame_from_model for batch in batches)]),
        np.concatenate([np.empty(0), *(batch.scales for batch in batches)]),
        np.concatenate([np.empty(0, bool), *(batch.loose for batch in batches)]),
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
