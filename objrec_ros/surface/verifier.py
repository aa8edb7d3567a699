"""Two small networks that judge poses: a rough one between the stages of refinement, and one for the final score."""

import numpy as np
from scipy.special import expit

from objrec_ros.arrays import Array
from objrec_ros.surface import cues as cue
from objrec_ros.surface.network import forward, shipped


def promise(tallies: Array) -> Array:
    """From 0 to 1: how likely each pose is to refine into a right one."""
    return expit(forward(shipped("ranker"), tallies)[:, 0].astype(float))


def log_odds(cues: Array) -> Array:
    """That each pose is right. A pose that matches next to nothing lies outside what the network has seen."""
    odds = forward(shipped("verifier"), network_inputs(cues))[:, 0].astype(float)
    return np.where(cues[:, cue.READINGS] * cues[:, cue.MATCHED] >= 2, odds, np.minimum(odds, -10))


def network_inputs(cues: Array) -> Array:
    """Roots and logarithms spread out small shares; the limits keep any scene within the range trained on."""
    inputs = np.sqrt(np.clip(cues, 0, 1))
    inputs[:, cue.RELIEF_MATCH] = cues[:, cue.RELIEF_MATCH]
    for column, low, high in (
        (cue.SUNK, 0.3, 8),
        (cue.AFLOAT, 0.5, 8),
        (cue.READINGS, 10, 1500),
        (cue.TOLERANCE, 0.02, 0.2),
        (cue.NOISE, 0.05, 0.3),
        (cue.CELL, 0.01, 0.1),
    ):
        inputs[:, column] = np.log(np.clip(cues[:, column], low, high))
    return inputs
