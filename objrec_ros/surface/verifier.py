"""Two small networks that judge poses: a rough one between the stages of refinement, and one for the final score."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from objrec_ros.arrays import Array, Arrays
from objrec_ros.surface import cues as cue
from objrec_ros.surface.icp import TOLERANCE, UNRESOLVED
from objrec_ros.surface.network import forward, shipped
from objrec_ros.surface.rivals import Rivalry

_COMPARED = [cue.MATCHED, cue.SQUARED_RESIDUAL, cue.NORMAL_ERROR, cue.RELIEF_MATCH, cue.RUNS_ON, cue.EDGE_FOUND]
_QUALITY = [cue.TIGHT, cue.NEAR_COVARIANCE, cue.FAR_COVARIANCE, cue.RELIEF_UNEXPLAINED, cue.EDGE_SCATTER, cue.RUNS_ON]
_SIGNED = [cue.RELIEF_MATCH, cue.EDGE_OFFSET]


def promise(tallies: Array) -> Array:
    """From 0 to 1: how likely each pose is to refine into a right one."""
    return expit(forward(shipped("ranker"), tallies)[:, 0].astype(float)) * (tallies[:, TOLERANCE] < UNRESOLVED)


class Verifier(NamedTuple):
    alone: Arrays  # log odds from a pose's own cues
    merit: Arrays  # orders the twins of one place
    among_rivals: Arrays  # log odds from the cues and the standings

    @classmethod
    def load(cls) -> "Verifier":
        return cls(*map(shipped, cls._fields))

    def log_odds(self, cues: Array, rivalry: Rivalry) -> Array:
        inputs = network_inputs(cues)
        odds = forward(self.among_rivals, self.with_standings(inputs, rivalry))[:, 0].astype(float)
        # A pose that matches next to nothing lies outside what the networks have seen.
        odds = np.where(cues[:, cue.READINGS] * cues[:, cue.MATCHED] >= 2, odds, np.minimum(odds, -10))
        # Twins that are all believed differ in small features alone, which their merit is made to tell.
        believed = (rivalry.twins & (odds > 0) & (odds[:, None] > 0)) | np.eye(len(odds), dtype=bool)
        merit = forward(self.merit, inputs)[:, 0]
        shortfall = np.where(believed, merit, -np.inf).max(axis=1) - merit
        return np.where(believed, odds, -np.inf).max(axis=1) - shortfall

    def with_standings(self, inputs: Array, rivalry: Rivalry) -> Array:
        odds, merit = forward(self.alone, inputs)[:, 0], forward(self.merit, inputs)
        standings = rivalry.standings(odds, np.hstack([merit, inputs[:, _COMPARED]]))
        return np.column_stack([inputs, odds, standings, rivalry.context(odds, inputs[:, _QUALITY])])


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
    return inputs
