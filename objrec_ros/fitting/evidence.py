"""What a kind of sensor and a method must offer to the shared fitting code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from objrec_ros.arrays import Array
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.frame import Frame
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings


@dataclass(frozen=True)
class Stage:
    """A few steps of the optimiser, after which only the best hypotheses go on."""

    coarseness: float  # 1 for raw proposals, down to 0 for the final fit
    steps: int
    keep_each: int  # hypotheses that each object keeps in any case
    keep_best: int  # and the best of all objects that are kept besides
    reversed_places: int = 0  # the best places at which the object is first tried other ways round, too
    by_place: bool = False  # whether the best hypotheses of each place go before the lesser ones of a crowded place


@dataclass(frozen=True)
class Linearised:
    """Normal equations of residuals r divided by their standard deviations.

    The six unknowns are a shift, then a turn about the model's origin, both along the frame's axes.
    """

    hessians: Array  # (n, 6, 6) J'J
    gradients: Array  # (n, 6) J'r
    agreement: Array  # (n,) at most about 1; it ranks hypotheses between stages


@dataclass(frozen=True)
class Verdicts:
    log_odds: Array  # (n,) that each pose is right
    claims: Sequence[Array]  # for each, the numbers of the measurements that it explains, below `measurements`
    measurements: int


class Evidence(Protocol):
    """One frame as one kind of sensor saw it."""

    stages: Sequence[Stage]
    warnings: Sequence[str]
    extras: dict[str, Any]

    def linearise(self, hypotheses: Hypotheses, coarseness: float) -> Linearised: ...

    def verify(self, hypotheses: Hypotheses) -> Verdicts: ...


class Sense(Protocol):
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None: ...

    def observe(self, frame: Frame) -> Evidence | None:
        """None when the frame lacks this sensor. Work that only a search needs is put off until it asks."""


class Proposer(Protocol):
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None: ...

    def propose(self, evidence: Any) -> Hypotheses: ...
