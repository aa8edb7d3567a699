"""Running trained networks that are stored as plain arrays."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from objrec_ros.arrays import Array, Arrays

SHIPPED = Path(__file__).with_name("networks.npz")  # keys such as rough.screen.weights0 and judge1.eye.biases2


class Networks(NamedTuple):
    ranker: Arrays
    screen: Arrays
    judges: list[dict[str, Arrays]]  # each was trained from its own seed


def forward(weights: Arrays, inputs: Array) -> Array:
    """The last layer's sums; the layers `weights0`, `biases0`, `weights1`, ... before it are rectified."""
    sums, layer = inputs @ weights["weights0"] + weights["biases0"], 1
    while f"weights{layer}" in weights:
        sums = sums.clip(0, None) @ weights[f"weights{layer}"] + weights[f"biases{layer}"]
        layer += 1
    return sums


def convolved(weights: Arrays, images: Array) -> Array:
    """Rectified convolutions of (images, rows, columns, channels). A kernel of even size halves the image."""
    for layer in range(len(weights) // 2):
        kernels = weights[f"weights{layer}"]  # rows, columns, channels in, channels out
        size, stride, margin = len(kernels), 2 - len(kernels) % 2, (len(kernels) - 1) // 2
        padded = np.pad(images, ((0, 0), (margin, margin), (margin, margin), (0, 0)))
        patches = sliding_window_view(padded, (1, *kernels.shape[:3]))[:, ::stride, ::stride]
        sums = patches.reshape(-1, size * size * kernels.shape[2]) @ kernels.reshape(-1, kernels.shape[3])
        images = np.maximum(sums + weights[f"biases{layer}"], 0).reshape(*patches.shape[:3], -1)
    return images


@cache
def shipped() -> Networks:
    """The networks that come with the package; `python -m training` makes them."""
    named: dict[str, dict[str, Arrays]] = {}
    with np.load(SHIPPED) as arrays:
        for key, array in arrays.items():
            group, name, part = key.split(".")
            named.setdefault(group, {}).setdefault(name, {})[part] = array.astype(np.float32)
    return Networks(**named.pop("rough"), judges=list(named.values()))
