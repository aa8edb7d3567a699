"""Fitting the ranker and the verifier."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from objrec_ros.arrays import Array, Arrays
from objrec_ros.surface.rivals import Rivalry
from objrec_ros.surface.verifier import Verifier, network_inputs
from training.examples import Examples, Finalists, joined


def fit_ranker(ranked: Sequence[Examples]) -> Arrays:
    return _fit(joined(ranked), hidden=24, members=1, decay=0.01)


def fit_verifier(searches: Sequence[Finalists]) -> Verifier:
    def labelled(rows: Sequence[Array]) -> Examples:
        judged = [each.right | each.wrong for each in searches]
        return joined(
            [Examples(x[kept], each.right[kept]) for x, each, kept in zip(rows, searches, judged, strict=True)]
        )

    inputs = [network_inputs(each.cues) for each in searches]
    rivalries = [Rivalry(each.hypotheses, each.claims) for each in searches]
    alone = _fit(labelled(inputs), hidden=32, members=4, decay=0.15)
    first = Verifier(alone, _fit_merit(searches, inputs, rivalries), {})
    among = [first.with_standings(x, rivalry) for x, rivalry in zip(inputs, rivalries, strict=True)]
    return first._replace(among_rivals=_fit(labelled(among), hidden=24, members=6, decay=0.25))


def _fit_merit(searches: Sequence[Finalists], inputs: Sequence[Array], rivalries: Sequence[Rivalry]) -> Arrays:
    """A weighted sum of the cues that tends to be larger for a right pose than for its twins."""
    leads = []
    for each, x, rivalry in zip(searches, inputs, rivalries, strict=True):
        right, twin = np.nonzero(rivalry.twins & each.right[:, None] & (each.wrong | each.twin))
        leads.append(x[right] - x[twin])
    deviation = np.vstack(inputs).std(axis=0)
    scaled = np.vstack(leads) / deviation
    model = LogisticRegression(C=0.3, fit_intercept=False, max_iter=1000)
    model.fit(np.vstack([scaled, -scaled]), np.repeat([1, 0], len(scaled)))
    return {"weights0": (model.coef_ / deviation).T.astype(np.float32), "biases0": np.zeros(1, np.float32)}


def _fit(examples: Examples, hidden: int, members: int, decay: float) -> Arrays:
    """Several networks of one hidden layer, joined into one that gives their mean log odds."""
    mean, deviation = examples.inputs.mean(axis=0), examples.inputs.std(axis=0) + 1e-6
    standard = ((examples.inputs - mean) / deviation).astype(np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        networks = [
            MLPClassifier(
                (hidden,), alpha=decay, batch_size=512, learning_rate_init=0.002, max_iter=40, random_state=seed
            ).fit(standard, examples.right)
            for seed in range(members)
        ]
    first = np.hstack([network.coefs_[0] for network in networks]) / deviation[:, None]
    weights = {
        "weights0": first,
        "biases0": np.concatenate([network.intercepts_[0] for network in networks]) - mean @ first,
        "weights1": np.vstack([network.coefs_[1] for network in networks]) / members,
        "biases1": np.mean([network.intercepts_[1] for network in networks], axis=0),
    }
    return {name: array.astype(np.float32) for name, array in weights.items()}
