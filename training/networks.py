"""Fitting the ranker and the verifier."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from objrec_ros.arrays import Array, Arrays


def fit(inputs: Array, right: Array, hidden: int, members: int, decay: float, epochs: int) -> Arrays:
    """Several networks of one hidden layer, joined into one that gives their mean log odds."""
    mean, deviation = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    standard = ((inputs - mean) / deviation).astype(np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        networks = [
            MLPClassifier(
                (hidden,), alpha=decay, batch_size=512, learning_rate_init=0.003, max_iter=epochs, random_state=seed
            ).fit(standard, right)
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
