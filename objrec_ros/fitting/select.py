"""One score from all the evidence, and the hypotheses that win the measurements they explain."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from objrec_ros.arrays import Array
from objrec_ros.fitting.evidence import Evidence
from objrec_ros.fitting.hypotheses import Hypotheses

_SHARED = 0.25  # of its measurements, which a hypothesis may share with better ones


def select(hypotheses: Hypotheses, evidence: Sequence[Evidence], min_score: float) -> tuple[Array, Array]:
    """The indices of the winners, best first, and their scores."""
    verdicts = [each.verify(hypotheses) for each in evidence]
    log_odds = np.sum([verdict.log_odds for verdict in verdicts], axis=0)
    scores, winners = expit(log_odds), []
    taken = [np.zeros(verdict.measurements, bool) for verdict in verdicts]
    for index in np.argsort(-log_odds, kind="stable"):
        if scores[index] < min_score:
            break
        claims = [(owned, verdict.claims[index]) for owned, verdict in zip(taken, verdicts, strict=True)]
        if all(np.count_nonzero(owned[claim]) <= _SHARED * len(claim) for owned, claim in claims):
            winners.append(index)
            for owned, claim in claims:
                owned[claim] = True
    return np.array(winners, np.int64), scores[winners]
