"""Fitting the networks' weights to labelled poses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from rich.progress import track
from scipy.linalg import block_diag
from torch import Tensor, from_numpy, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from objrec_ros.arrays import Array, Arrays
from objrec_ros.surface import cues as cue
from objrec_ros.surface.rivals import RELATIONS, TWIN
from objrec_ros.surface.verifier import network_inputs, plausible, screened
from training.examples import Examples, Finalists
from training.networks import Judge, Perceptron, as_arrays

_FRAMES = 10  # in one step of a judge's training
_EPOCHS = 24
_ONE_CELL = "V16"  # a map's channels as one item, which NumPy moves much faster


@dataclass(frozen=True)
class Plausible:
    """The finalists of one frame that pass the screen."""

    cues: Array
    maps: Array
    pairs: Array
    labels: Array  # columns: right, wrong, and twin of the truth

    @classmethod
    def of(cls, found: Finalists, screen: Arrays) -> "Plausible":
        kept, labels = plausible(screened(screen, found.cues)), np.column_stack([found.right, found.wrong, found.twin])
        return cls(found.cues[kept], found.maps[kept], found.rivalry.pairs(kept), labels[kept])


def fit_ranker(examples: Examples) -> Arrays:
    return _fit_perceptron(examples.inputs.astype(np.float32), examples.right, 32, 16)


def fit_screen(examples: Examples) -> Arrays:
    return _fit_perceptron(network_inputs(_unsettled(examples.inputs, np.random.default_rng(0))), examples.right, 48)


def fit_judge(frames: Sequence[Plausible], seed: int) -> dict[str, Arrays]:
    torch.manual_seed(seed)
    judge, rng = Judge(), np.random.default_rng(seed)

    def loss(chosen: Array) -> Tensor:
        batch = [_varied(frames[index], rng) for index in chosen]
        cues, labels = np.vstack([each.cues for each in batch]), np.vstack([each.labels for each in batch])
        maps = np.concatenate([each.maps for each in batch])
        # Poses of different frames are nothing to each other.
        pairs = from_numpy(np.dstack([block_diag(*(each.pairs[..., k] for each in batch)) for k in range(RELATIONS)]))
        odds = judge(from_numpy(network_inputs(_unsettled(cues, rng))), from_numpy(maps), pairs)
        right, wrong, twin = from_numpy(labels).T
        alone, among = (softplus(odds) @ wrong.float() + softplus(-odds) @ right.float()).unbind()
        # Twins that are all believed differ in small features alone, so the right one is also asked to lead.
        first, second = (pairs[..., TWIN] * right[:, None] * (wrong | twin)).nonzero().T
        return (0.5 * alone + among + 0.5 * softplus(odds[1, second] - odds[1, first]).sum()) / (12 * _FRAMES)

    _descend(judge, loss, len(frames), _FRAMES, _EPOCHS)
    return {name: as_arrays(network) for name, network in judge.items()}


def _fit_perceptron(inputs: Array, right: Array, *hidden: int) -> Arrays:
    torch.manual_seed(0)
    network = Perceptron(inputs.shape[1], *hidden, 1, standardised=True)
    rows, targets = from_numpy(inputs), from_numpy(right[:, None]).float()
    _descend(network, lambda k: binary_cross_entropy_with_logits(network(rows[k]), targets[k]), len(rows), 1024, 15)
    return as_arrays(network)


def _descend(network: nn.Module, loss: Callable[[Array], Tensor], count: int, batch: int, epochs: int) -> None:
    rng, steps = np.random.default_rng(0), count // batch
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.004, total_steps=epochs * steps, pct_start=0.1)
    for _ in track(range(epochs), "Fitting"):
        for chosen in rng.permutation(count)[: steps * batch].reshape(steps, batch):
            optimiser.zero_grad()
            loss(chosen).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()


def _varied(frame: Plausible, rng: Generator) -> Plausible:
    """With a few poses left out, and the maps turned or mirrored."""
    kept = np.flatnonzero(rng.permutation(len(frame.cues)) < np.ceil(len(frame.cues) * rng.uniform(0.75, 1)))
    maps = np.rot90(frame.maps[kept].view(_ONE_CELL)[:, :: rng.choice([1, -1])], rng.integers(4), (1, 2))
    pairs = frame.pairs[np.ix_(kept, kept)]
    return Plausible(frame.cues[kept], np.ascontiguousarray(maps).view(np.int8), pairs, frame.labels[kept])


def _unsettled(cues: Array, rng: Generator) -> Array:
    """Sensors read objects deeper than tables, and some objects sit in foam, a fixture or a cut-out."""
    cues, count = cues.copy(), len(cues)
    sinking = rng.normal(0.2, 0.4, count) + (rng.random(count) < 0.15) * rng.uniform(0, 5, count)
    height = (cues[:, cue.AFLOAT] - cues[:, cue.SUNK] - sinking) * cues[:, cue.HAS_PLANE]
    cues[:, cue.AFLOAT], cues[:, cue.SUNK] = np.maximum(height, 0), np.maximum(-height, 0)
    return cues
