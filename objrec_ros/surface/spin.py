"""Spin images (Johnson and Hebert), compressed by PCA and matched by correlation."""

from collections.abc import Callable, Sequence

import numpy as np

from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import in_slices, kernel
from objrec_ros.fitting.hypotheses import Hypotheses, pooled
from objrec_ros.geometry.poses import unit
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.settings.depth import SpinSettings
from objrec_ros.surface import model
from objrec_ros.surface.evidence import DepthEvidence
from objrec_ros.surface.points import AREA, COLUMNS, MOST_NEIGHBOURS, SURFACE, Buckets, bucketed, gather, thinned
from objrec_ros.surface.spin_index import SpinIndex, cluster
from objrec_ros.surface.turns import REACH, list_voters, new_voters, search_turns

ALPHAS, BETAS = 8, 16
_MOST_CENTRES = 2600
_SMALL_SURFACE = 80  # samples
_CANDIDATES = 20  # model points that each scene point tries
_DETACHED = 0.4  # the weight of neighbours across a jump in depth, which are often clutter


def recipe(settings: Settings) -> str:
    return f"1 {model.recipe(settings)} {settings.spin.support_distance} {settings.spin.support_angle}"


def learn(known: KnownObject, settings: Settings, progress: Callable[[float], None]) -> Arrays:
    surface = known.parts["surface"]
    images, _ = spin_images(surface["anchors"], surface["samples"], float(surface["spacing"]), settings.spin)
    return {"images": images.astype(np.float16), "clusters": cluster(_standardised(images))}


class SpinProposer:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self._settings = settings.spin
        self._scales = []
        for spacing, group in model.by_spacing(objects).items():
            parts = [objects[index].parts["spin"] for index in group]
            index = SpinIndex([_standardised(part["images"]) for part in parts], [part["clusters"] for part in parts])
            self._scales.append((spacing, model.joined_anchors(objects, group), index))

    def propose(self, evidence: DepthEvidence) -> Hypotheses:
        scene, proposals = evidence.scene, []
        for spacing, anchors, index in self._scales:
            samples = scene.samples(spacing)
            centres = _centres(samples, spacing)
            images, voters = spin_images(centres, samples, spacing, self._settings)
            candidates = index.best_matches(_standardised(images), _CANDIDATES)
            proposals.append(search_turns(centres, voters, candidates, anchors, scene.frame_from_camera))
        return pooled(proposals)


def spin_images(centres: Array, samples: Array, spacing: float, settings: SpinSettings) -> tuple[Array, Array]:
    """The area in each (beta, alpha) bin around each centre, and its voters for the rotation search."""
    images, voters = np.zeros((len(centres), BETAS, ALPHAS), np.float32), new_voters(len(centres))
    buckets, least_cosine = bucketed(samples, REACH * spacing), np.cos(settings.support_angle)
    in_slices(
        lambda part: _spin(
            centres[part], buckets, spacing, settings.support_distance, least_cosine, images[part], voters[part]
        ),
        len(centres),
        64,
    )
    return images, voters


def _centres(samples: Array, spacing: float) -> Array:
    """The points to match. A small surface may be all that shows of an object, so each of its samples gets a try."""
    surfaces = samples[:, SURFACE].astype(np.int64)
    small = np.bincount(surfaces)[surfaces] < _SMALL_SURFACE
    small &= np.cumsum(small) <= _MOST_CENTRES // 2
    return np.vstack([samples[small], thinned(samples[~small], spacing, _MOST_CENTRES - np.count_nonzero(small))])


def _standardised(images: Array) -> Array:
    """Vectors whose dot product is the correlation coefficient. The root keeps full bins from drowning the rest."""
    roots = np.sqrt(images.reshape(-1, BETAS * ALPHAS), dtype=np.float32)
    return unit(roots - roots.mean(axis=1, keepdims=True))


@kernel
def _spin(
    centres: Array, buckets: Buckets, spacing: float, support: float, least_cosine: float, images: Array, voters: Array
) -> None:
    near = np.empty((COLUMNS, MOST_NEIGHBOURS), np.float32)
    bins = (ALPHAS - 1) / support
    for c in range(len(centres)):
        count = gather(buckets, centres[c], max(support, REACH) * spacing, spacing, near)
        list_voters(near, count, voters[c])
        for k in range(count):
            alpha, beta = np.sqrt(near[0, k] ** 2 + near[1, k] ** 2) * bins, near[2, k] * bins
            if near[5, k] < least_cosine or alpha * alpha + beta * beta >= (ALPHAS - 1) ** 2:
                continue
            area = near[AREA, k] * (1.0 if near[SURFACE, k] else _DETACHED)
            row, column = int(beta + BETAS // 2), int(alpha)
            down, right = beta + BETAS // 2 - row, alpha - column
            images[c, row, column] += area * (1 - down) * (1 - right)
            images[c, row, column + 1] += area * (1 - down) * right
            images[c, row + 1, column] += area * down * (1 - right)
            images[c, row + 1, column + 1] += area * down * right
