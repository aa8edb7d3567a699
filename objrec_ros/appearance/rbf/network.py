"""The RBF network: Gaussian centres by ISODATA (section 2.3) and output weights by the LMS rule (section 2.4)."""

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel

_SPLIT_ABOVE = 1.2  # a cluster's spread, over the typical one
_MERGE_BELOW = 0.6  # the distance between two centres, over the typical spread


def squared_distances(patterns: Array, centres: Array) -> Array:
    return np.maximum(_powers(patterns)[:, None] + _powers(centres) - 2 * (patterns @ centres.T), 0)


class HiddenLayer:
    def __init__(self, centres: Array, widths: Array) -> None:
        self._doubled, self._powers = np.ascontiguousarray(2 * centres.T), _powers(centres)
        self._sharpness = 1 / (2 * widths**2)

    def __call__(self, patterns: Array) -> Array:
        """exp(-|pattern - centre|^2 / 2 width^2)"""
        return np.exp((patterns @ self._doubled - self._powers - _powers(patterns)[:, None]) * self._sharpness)


def isodata(patterns: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The centres, and each pattern's cluster. K-means from `count` clusters, splitting wide and merging close ones."""
    centres = patterns[rng.choice(len(patterns), min(count, len(patterns)), replace=False)]
    centres, labels = _k_means(patterns, centres)
    for _ in range(4):
        spread = spreads(patterns, centres, labels)
        typical = np.sqrt(np.mean(spread[labels] ** 2))
        close = np.triu(squared_distances(centres, centres) < (_MERGE_BELOW * typical) ** 2, 1)
        merged = close.any(axis=0)  # k-means hands their patterns to the neighbour
        wide = np.flatnonzero((spread > _SPLIT_ABOVE * typical) & (np.bincount(labels) > 3))
        if not merged.any() and not len(wide):
            break
        offshoots = [(centres[each] + rng.choice(patterns[labels == each])) / 2 for each in wide]
        centres, labels = _k_means(patterns, np.vstack([centres[~merged], *offshoots]))
    return centres, labels


def spreads(patterns: Array, centres: Array, labels: Array) -> Array:
    """Each cluster's root mean square distance from its centre."""
    return np.sqrt(np.bincount(labels, _powers(patterns - centres[labels])) / np.bincount(labels))


def lms(hidden: Array, targets: Array, shares: Array, decay: float, rng: np.random.Generator) -> Array:
    """Output weights, from samples drawn in proportion to `shares`.

    Overlapping Gaussians respond alike, which stalls the rule, so it runs on their decorrelated outputs.
    `decay` damps the mixtures of units that the samples hardly excite.
    """
    shares = shares / shares.sum()
    powers, mixtures = np.linalg.eigh((hidden.T * shares) @ hidden)
    whitening = mixtures / np.sqrt(np.maximum(powers, 0) + decay)
    inputs = np.ascontiguousarray(hidden @ whitening)
    order = rng.choice(len(hidden), 200_000, p=shares)
    leaks = decay / (np.maximum(powers, 0) + decay)
    return (whitening @ _lms_rule(inputs, targets.astype(float), order, leaks)).astype(np.float32)


@kernel
def _lms_rule(inputs: Array, targets: Array, order: Array, leaks: Array) -> Array:
    count = inputs.shape[1]
    weights = np.zeros(count)
    for step in range(len(order)):
        sample, error = inputs[order[step]], targets[order[step]]
        for unit in range(count):
            error -= weights[unit] * sample[unit]
        rate = 1 / (step + 20 * count)
        for unit in range(count):
            weights[unit] += rate * (error * sample[unit] - leaks[unit] * weights[unit])
    return weights


def _powers(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)


def _k_means(patterns: Array, centres: Array) -> tuple[Array, Array]:
    for _ in range(4):
        _, labels = np.unique(squared_distances(patterns, centres).argmin(axis=1), return_inverse=True)
        members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
        centres = members @ patterns / members.sum(axis=1, keepdims=True)
    return centres, labels
