"""The networks in PyTorch, and their weights as the package stores them."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from objrec_ros.arrays import Arrays
from objrec_ros.surface.cues import CUES
from objrec_ros.surface.maps import CHANNELS, FULL
from objrec_ros.surface.rivals import RELATIONS, among_rivals
from objrec_ros.surface.verifier import TRAITS

_EYE = ((2, 32), (4, 40), (3, 48))  # each convolution's size and channels
_OBJECTIONS, _CONTEXT = 32, 8


class Perceptron(nn.Sequential):
    def __init__(self, *widths: int, standardised: bool = False) -> None:
        layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU())][:-1]
        super().__init__(*[nn.BatchNorm1d(widths[0], momentum=0.02)] * standardised, *layers)

    def weights(self) -> dict[str, Tensor]:
        weights = {}
        for number, layer in enumerate(layer for layer in self if isinstance(layer, nn.Linear)):
            weights |= {f"weights{number}": layer.weight.T, f"biases{number}": layer.bias}
        if isinstance(self[0], nn.BatchNorm1d):
            scale, shift = _affine(self[0])
            first = weights["weights0"]
            weights |= {"weights0": scale[:, None] * first, "biases0": weights["biases0"] + shift @ first}
        return weights


class Eye(nn.Sequential):
    def __init__(self) -> None:
        layers, before = [], CHANNELS
        for size, channels in _EYE:
            convolution = nn.Conv2d(before, channels, size, 2 - size % 2, (size - 1) // 2, bias=False)
            layers += [convolution, nn.BatchNorm2d(channels, momentum=0.02), nn.ReLU(inplace=True)]
            before = channels
        super().__init__(*layers)
        self.to(memory_format=torch.channels_last)

    def weights(self) -> dict[str, Tensor]:
        weights, layers = {}, list(self)
        for number, (convolution, norm) in enumerate(zip(layers[::3], layers[1::3], strict=True)):
            scale, weights[f"biases{number}"] = _affine(norm)
            weights[f"weights{number}"] = convolution.weight.permute(2, 3, 1, 0) * scale / (1 if number else FULL)
        return weights


class Judge(nn.ModuleDict):
    def __init__(self) -> None:
        super().__init__()
        self["eye"], self["traits"] = Eye(), Perceptron(CUES + 2 * _EYE[-1][1], 80, TRAITS, standardised=True)
        self["alone"], self["context"] = Perceptron(TRAITS, 1), Perceptron(TRAITS, _CONTEXT)
        self["own"], self["rival"] = Perceptron(TRAITS, _OBJECTIONS), Perceptron(TRAITS, _OBJECTIONS)
        self["pair"] = Perceptron(RELATIONS, _OBJECTIONS)
        self["verdict"] = Perceptron(TRAITS + _OBJECTIONS + _CONTEXT + 2, 48, 1)

    def forward(self, inputs: Tensor, maps: Tensor, pairs: Tensor) -> Tensor:
        """(2, poses): the log odds alone and among rivals."""
        seen = self["eye"](maps.permute(0, 3, 1, 2).float().div_(FULL))
        traits = self["traits"](torch.hstack([inputs, seen.mean((2, 3)), seen.amax((2, 3))]))
        networks = {name: network.weights() for name, network in self.items() if name not in ("eye", "traits")}
        return torch.stack(among_rivals(networks, traits, pairs, torch))


def as_arrays(network: Perceptron | Eye) -> Arrays:
    return {name: np.ascontiguousarray(tensor.detach().numpy()) for name, tensor in network.weights().items()}


def _affine(norm: nn.BatchNorm1d | nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The scale and shift that a trained normalisation comes to."""
    scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    return scale, norm.bias - scale * norm.running_mean
