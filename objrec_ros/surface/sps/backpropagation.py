"""Training a perceptron whose first output accepts or rejects, and whose others say where on the object a point is.

scikit-learn's networks have one loss over all outputs, and so cannot leave out the place of a point that is clutter.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import kernel

# From the outputs for some examples and those examples' numbers, the slope of the loss at each output.
Slopes = Callable[[Array, Array], Array]

_BATCH = 256
_RATE = 0.006
_DECAY = 0.05


def train(
    inputs: Array,
    on_object: int,
    widths: Sequence[int],
    place_slopes: Slopes,
    epochs: int,
    rng: Generator,
    progress: Callable[[float], None],
) -> Arrays:
    """Weights for `network.forward`. The first `on_object` inputs are to be accepted, and the others are clutter."""
    mean = inputs.mean(axis=0)
    deviation = inputs.std(axis=0) + 0.5 * inputs.std() + np.float32(1e-6)
    inputs = (inputs - mean) / deviation
    weights = [
        rng.standard_normal((ins, outs), np.float32) / ins**0.5 for ins, outs in pairwise([inputs.shape[1], *widths])
    ]
    biases = [np.zeros(width, np.float32) for width in widths]
    moments = [np.zeros((2, each.size), np.float32) for each in weights + biases]
    order = np.concatenate([rng.permutation(len(inputs)) for _ in range(epochs)])
    batches = np.sort(np.resize(order, (len(order) // _BATCH + 1, _BATCH)), axis=1)
    for step, batch in enumerate(batches):
        gradients = _gradients(weights, biases, inputs[batch], batch[batch < on_object], place_slopes)
        done = step / len(batches)
        rate = _RATE * min((step + 1) / 100, 1 - done) / np.sqrt(1 / (1 - 0.99 ** (step + 1)))
        for values, gradient, moment in zip(weights + biases, gradients, moments, strict=True):
            _adam(values.reshape(-1), gradient.reshape(-1), moment, np.float32(rate))
        if step % 50 == 0:
            progress(done)
    weights[0] /= deviation[:, None]
    biases[0] -= mean @ weights[0]
    named = {"weights": weights, "biases": biases}
    return {f"{name}{layer}": each for name, layers in named.items() for layer, each in enumerate(layers)}


def _gradients(
    weights: list[Array], biases: list[Array], inputs: Array, placed: Array, slopes_of: Slopes
) -> list[Array]:
    """Of the weights, then of the biases. The examples numbered `placed` are on the object, and come first."""
    layers = [inputs]
    for weight, bias in zip(weights[:-1], biases, strict=False):
        layers.append(np.maximum(layers[-1] @ weight + bias, 0))
    hidden, last, count = layers.pop(), weights[-1], len(placed)
    accepting = expit(hidden @ last[:, 0] + biases[-1][0])
    accepting[:count] -= 1
    placing = slopes_of(hidden[:count] @ last[:, 1:] + biases[-1][1:], placed)
    of_weights = [np.column_stack([accepting @ hidden, hidden[:count].T @ placing])]
    of_biases = [np.append(accepting.sum(), placing.sum(axis=0))]
    slopes = np.outer(accepting, last[:, 0])
    slopes[:count] += placing @ last[:, 1:].T
    for weight in weights[-2::-1]:
        slopes *= hidden > 0
        hidden = layers.pop()
        of_weights.insert(0, hidden.T @ slopes)
        of_biases.insert(0, slopes.sum(axis=0))
        if layers:
            slopes = slopes @ weight.T
    return of_weights + of_biases


@kernel
def _adam(values: Array, gradient: Array, moments: Array, rate: float) -> None:
    """Kingma and Ba's step with weight decay. The small terms keep idle units clear of slow subnormal numbers."""
    means, squares, tiny = moments[0], moments[1], np.float32(1e-12)
    for k in range(len(values)):
        means[k] += np.float32(0.1) * (gradient[k] + tiny - means[k])
        squares[k] += np.float32(0.01) * (gradient[k] * gradient[k] + tiny - squares[k])
        values[k] -= rate * (means[k] / np.sqrt(squares[k]) + np.float32(_DECAY) * values[k])
