"""The odds that a pose is right, from its cues and from how its rivals for the same edges fare."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import log_expit

from objrec_ros.arrays import Array
from objrec_ros.boundary.alignment import EdgeImage
from objrec_ros.boundary.cues import Sighting, cues
from objrec_ros.boundary.model import Samples
from objrec_ros.fitting.evidence import Verdicts
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.library.known import KnownObject

_CELL = 4
_SAME = 0.1


class Verifier:
    def __init__(self, objects: Sequence[KnownObject], edges: Samples) -> None:
        self._edges, self._plains = edges, Samples.gather(objects, "plain")
        self._symmetries = [known.parts["symmetry"]["model_from_model"] for known in objects]
        self._diameters = np.array([known.parts["shape"]["diameter"] for known in objects])

    def examine(self, images, hypotheses):
        sightings = [Sighting(image, self._edges, self._plains, hypotheses) for image in images]
        found = cues([each.tally(each.edges_inside, each.plains_inside) for each in sightings])
        claims = self._claims(sightings[0], sightings[0].edges_inside)
        shares = claims @ claims.T / (claims.sum(axis=1, keepdims=True) + 1e-6)
        first = found["overall"] - 0.5*found["unexplained"]- 0.3*found["hidden"]
        front = []
        for h in np.argsort(-first):
            if first[h] > 0.35 and not np.any(shares[h, front] > 0.25):
                front.append(h)
        tallies = []
        for s in sightings:
            height, width = (side // _CELL + 1 for side in s.image.edges.index.shape)
            depth, owner = np.full((height, width), np.inf, np.float32), np.zeros((height, width), np.int64)
            for h in front:
                u, v, z = s.plain_places[:, h, s.plains_inside[h]]
                own = np.full((height, width), np.inf, np.float32)
                own[v.astype(int) // _CELL, u.astype(int) // _CELL] = z
                size = 3 + 2 * int(s.across[h] / 250)
                own = np.where(np.isfinite(cv2.dilate(cv2.erode(own, np.ones((size, size))), np.ones((size, size)))), cv2.erode(own, np.ones((size, size))), np.inf)
                owner[own < depth] = h
                depth = np.minimum(depth, own)
            seen = []
            for (u, v, z), inside in ((s.edge_places, s.edges_inside), (s.plain_places, s.plains_inside)):
                cell = np.where(inside, v, 0).astype(int) // _CELL, np.where(inside, u, 0).astype(int) // _CELL
                hidden = (depth[cell] < z - 0.1 * s.diameters[:, None]) & (np.take_along_axis(shares, owner[cell], 1) < 0.4)
                seen.append(inside & ~hidden)
            tallies.append(s.tally(*seen))
            if s is sightings[0]:
                claims = self._claims(s, seen[0])
        shares = claims @ claims.T / (claims.sum(axis=1, keepdims=True) + 1e-6)
        return cues(tallies), shares, self._distinct(hypotheses)

    def _claims(self, sighting, seen):
        points = sighting.image.edges.points.astype(np.int64) // _CELL
        _, cells = np.unique(points[:, 1] * 65536 + points[:, 0], return_inverse=True)
        owners, samples = np.nonzero(seen & (sighting.matched >= 0))
        claims = np.zeros((len(seen), cells.max(initial=0) + 1), np.float32)
        claims[owners, cells[sighting.matched[owners, samples]]] = 1
        return claims

    def _distinct(self, hypotheses: Hypotheses) -> Array:
        """Which pairs of poses differ by more than a symmetry."""
        distinct = np.ones((len(hypotheses), len(hypotheses)), bool)
        for index in np.unique(hypotheses.objects):
            chosen = np.flatnonzero(hypotheses.objects == index)
            copies = hypotheses.frame_from_model[chosen, None] @ self._symmetries[index]
            places = (copies[..., :3, :] * (0.35, 0.35, 0.35, 1 / self._diameters[index])).reshape(len(chosen), -1, 12)
            apart = cdist(places[:, 0], places.reshape(-1, 12)).reshape(len(chosen), len(chosen), -1).min(axis=2)
            distinct[np.ix_(chosen, chosen)] = apart > _SAME
        return distinct
from scipy.spatial.distance import cdist


def _verify(self, images, hypotheses):
    c, shares, distinct = self.examine(images, hypotheses)
    merit = c["overall"] - 0.5 * c["unexplained"] - 0.3 * c["hidden"]
    claims = self._claims(s := Sighting(images[0], self._edges, self._plains, hypotheses), s.edges_inside)
    return Verdicts(20 * (merit - 0.3), [np.flatnonzero(each) for each in claims], claims.shape[1])


Verifier.verify = _verify
