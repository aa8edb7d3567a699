"""Running a trained multi-layer perceptron that is stored as plain arrays."""

from functools import cache
from importlib.resources import files

import numpy as np

from objrec_ros.arrays import Array, Arrays


def forward(weights: Arrays, inputs: Array) -> Array:
    """The last layer's sums; the layers `weights0`, `biases0`, `weights1`, ... before it are rectified."""
    sums, layer = inputs.astype(np.float32, copy=False) @ weights["weights0"] + weights["biases0"], 1
    while f"weights{layer}" in weights:
        sums = np.maximum(sums, 0) @ weights[f"weights{layer}"] + weights[f"biases{layer}"]
        layer += 1
    return sums


@cache
def shipped(name: str) -> Arrays:
    """Weights that come with the package; `python -m training` makes them."""
    with (files(__package__) / f"{name}.npz").open("rb") as file:
        return dict(np.load(file))
