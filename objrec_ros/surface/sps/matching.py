"""From a scene's signatures, through each object's network, to poses."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logit

from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import in_parallel, in_slices, kernel
from objrec_ros.fitting.hypotheses import Hypotheses, pooled
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.settings.signatures import SpsSettings
from objrec_ros.surface import model
from objrec_ros.surface.evidence import DepthEvidence
from objrec_ros.surface.network import forward
from objrec_ros.surface.points import COLUMNS, MOST_NEIGHBOURS, Buckets, bucketed, gather
from objrec_ros.surface.scene import Scene
from objrec_ros.surface.sps.signatures import important_points, network_inputs, pixel_size, signatures
from objrec_ros.surface.sps.training import as_outputs
from objrec_ros.surface.turns import REACH, list_voters, new_voters, search_turns

_CANDIDATES = 8  # library points that each accepted scene point tries
_MATCHES = 3200  # of a frame, shared out among the objects
_LEAST_MATCHES = 200  # an object's share in a library of any size


class Network:
    """One object's. The last layer is split, so that rejected points cost no more than their rejection."""

    def __init__(self, known: KnownObject, settings: SpsSettings) -> None:
        part = known.parts["sps"]
        self.library, self.reach, self._settings = part["library"], float(part["reach"]), settings
        weights = {name: each.astype(np.float32) for name, each in part.items() if name.startswith(("weights", "bias"))}
        last = len(weights) // 2 - 1
        self._weights, self._biases = weights.pop(f"weights{last}"), weights.pop(f"biases{last}")
        self._hidden: Arrays = weights
        self._coordinates = as_outputs(
            known.parts["surface"]["anchors"][self.library], float(known.parts["shape"]["diameter"])
        )

    def match(self, inputs: Array, most: int) -> tuple[Array, Array]:
        """The inputs that it accepts, and for each the likeliest of the object's anchors, padded with -1."""
        hidden = np.maximum(forward(self._hidden, inputs), 0)
        log_odds = hidden @ self._weights[:, 0] + self._biases[0]
        accepted = np.argsort(-log_odds, kind="stable")[:most]
        accepted = accepted[log_odds[accepted] > logit(self._settings.acceptance)]
        answers = hidden[accepted] @ self._weights[:, 1:] + self._biases[1:]
        if self._settings.output == "coordinates":
            answers = -cdist(answers, self._coordinates).astype(np.float32)
        return accepted, _best(answers, self.library)


class SpsProposer:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self._settings = settings.sps
        self.networks = [Network(known, settings.sps) for known in objects]
        self._scales = [
            (spacing, group, model.joined_anchors(objects, group))
            for spacing, group in model.by_spacing(objects).items()
        ]
        self._most = max(_MATCHES // len(objects), _LEAST_MATCHES)

    def propose(self, evidence: DepthEvidence) -> Hypotheses:
        return self.among(evidence.scene, range(len(self.networks)), self._most)

    def among(self, scene: Scene, wanted: Collection[int], most: int) -> Hypotheses:
        """Poses of the wanted objects, from at most so many matches each."""
        proposals = []
        for spacing, group, anchors in self._scales:
            if not (chosen := [index for index in group if index in wanted]):
                continue
            centres = important_points(scene, spacing, self._settings.curvature_threshold)
            matches = self._matches(scene, centres, chosen, most)
            firsts = np.searchsorted(anchors.objects, chosen)
            accepted = np.concatenate([points for points, _ in matches])
            candidates = np.vstack(
                [np.where(rows < 0, -1, rows + first) for (_, rows), first in zip(matches, firsts, strict=True)]
            ).astype(np.int32)
            distinct, repeats = np.unique(accepted, return_inverse=True)
            voters = _voters(centres[distinct], scene.samples(spacing), spacing)[repeats]
            proposals.append(search_turns(centres[accepted], voters, candidates, anchors, scene.frame_from_camera))
        return pooled(proposals)

    def _matches(self, scene: Scene, centres: Array, chosen: list[int], most: int) -> list[tuple[Array, Array]]:
        networks = [self.networks[index] for index in chosen]
        inputs = {
            reach: network_inputs(signatures(centres, scene.samples(pixel_size(reach)), reach), self._settings.input)
            for reach in {network.reach for network in networks}
        }
        return in_parallel(lambda network: network.match(inputs[network.reach], most), networks)


def _voters(centres: Array, samples: Array, spacing: float) -> Array:
    voters, buckets = new_voters(len(centres)), bucketed(samples, REACH * spacing)
    in_slices(lambda part: _fill_voters(centres[part], buckets, spacing, voters[part]), len(centres), 64)
    return voters


@kernel
def _fill_voters(centres: Array, buckets: Buckets, spacing: float, voters: Array) -> None:
    near = np.empty((COLUMNS, MOST_NEIGHBOURS), np.float32)
    for c in range(len(centres)):
        list_voters(near, gather(buckets, centres[c], REACH * spacing, spacing, near), voters[c])


@kernel
def _best(scores: Array, names: Array) -> Array:
    """The names of each row's highest scores, best first."""
    best, highest = np.full((len(scores), _CANDIDATES), -1, np.int64), np.empty(_CANDIDATES, np.float32)
    for row in range(len(scores)):
        highest[:] = -np.inf
        for k in range(len(names)):
            score, slot = scores[row, k], _CANDIDATES - 1
            if score > highest[slot]:
                while slot > 0 and score > highest[slot - 1]:
                    highest[slot], best[row, slot] = highest[slot - 1], best[row, slot - 1]
                    slot -= 1
                highest[slot], best[row, slot] = score, names[k]
    return best
