"""The networks that judge poses: a rough one between the stages of refinement, and those that give the score."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import in_slices
from objrec_ros.surface import cues as cue
from objrec_ros.surface.icp import TOLERANCE, UNRESOLVED
from objrec_ros.surface.network import Networks, convolved, forward, shipped
from objrec_ros.surface.rivals import among_rivals

TRAITS = 40
_LEAST_PLAUSIBLE = -4.0  # log odds from the cues alone, below which a pose gets no closer look
_SIGNED = [cue.RELIEF_MATCH, cue.EDGE_OFFSET]


def promise(tallies: Array) -> Array:
    """From 0 to 1: how likely each pose is to refine into a right one."""
    odds = forward(shipped().ranker, tallies.astype(np.float32))[:, 0].astype(float)
    return expit(odds) * (tallies[:, TOLERANCE] < UNRESOLVED)


def first_looks(networks: Networks, cues: Array, maps: Array) -> tuple[Array, Array]:
    """Each pose by itself: the screen's log odds, and the (poses, judges, TRAITS) that the judges see in it."""
    odds, traits = screened(networks.screen, cues), np.zeros((len(cues), len(networks.judges), TRAITS), np.float32)
    chosen = plausible(odds)

    def look(part: slice) -> None:
        inputs, images = network_inputs(cues[chosen[part]]), maps[chosen[part]].astype(np.float32)
        for number, judge in enumerate(networks.judges):
            seen = convolved(judge["eye"], images)
            pooled = seen.mean(axis=(1, 2)), seen.max(axis=(1, 2))
            traits[chosen[part], number] = forward(judge["traits"], np.hstack([inputs, *pooled]))

    if len(chosen):
        in_slices(look, len(chosen), 4)
    return odds, traits


def log_odds(networks: Networks, odds: Array, traits: Array, pairs_of: Callable[[Array], Array]) -> Array:
    """That each pose is right, from the first looks at them all. Judges differ most on what training did not show."""
    odds, chosen = odds.copy(), plausible(odds)
    if len(chosen):
        pairs = pairs_of(chosen)
        verdicts = [among_rivals(judge, traits[chosen, k], pairs)[1] for k, judge in enumerate(networks.judges)]
        odds[chosen] = np.mean(verdicts, axis=0)
    return odds


def screened(screen: Arrays, cues: Array) -> Array:
    """Log odds from the cues alone."""
    odds = forward(screen, network_inputs(cues))[:, 0].astype(float)
    # A pose that matches next to nothing lies outside what the networks have seen.
    return np.where(cues[:, cue.READINGS] * cues[:, cue.MATCHED] >= 2, odds, np.minimum(odds, -10))


def plausible(odds: Array) -> Array:
    """The indices of the poses that are worth a closer look, by the screen's odds."""
    return np.flatnonzero(odds > _LEAST_PLAUSIBLE)


def network_inputs(cues: Array) -> Array:
    """Roots and logarithms spread out small shares; the limits keep any scene within the range trained on."""
    inputs = np.sqrt(np.clip(cues, 0, 1))
    inputs[:, _SIGNED] = cues[:, _SIGNED]
    for column, low, high in (
        (cue.SUNK, 0.3, 8),
        (cue.AFLOAT, 0.5, 8),
        (cue.READINGS, 10, 1500),
        (cue.TOLERANCE, 0.02, 0.2),
        (cue.NOISE, 0.05, 0.3),
        (cue.CELL, 0.01, 0.1),
    ):
        inputs[:, column] = np.log(np.clip(cues[:, column], low, high))
    return inputs.astype(np.float32)
