"""What the edges of two or three images say about a pose."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.alignment import EdgeImage
from objrec_ros.boundary.edges import find_edges
from objrec_ros.boundary.features import Features, find_features
from objrec_ros.boundary.model import Samples
from objrec_ros.boundary.primitives import Curves
from objrec_ros.boundary.stereo import reconstruct
from objrec_ros.boundary.verification import Verifier
from objrec_ros.compiled import in_parallel, in_slices
from objrec_ros.fitting.evidence import Linearised, Stage, Verdicts
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import transform
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings

_VERTICES, _ARCS = 1200, 200  # of a scene
_MATCH_ERROR = 0.15  # pixels, across an edge
_GROWTH = 0.005  # the deviation of a part's apparent size


class EdgeSense:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self.settings = settings.stereo
        self.edge_samples = Samples.gather(objects, "edge")
        self.verifier = Verifier(objects, self.edge_samples)

    def observe(self, frame: Frame) -> "EdgeEvidence | None":
        if len(frame.images) < 2:
            return None
        return EdgeEvidence(self, in_parallel(lambda v: EdgeImage(v, find_edges(v.pixels, self.settings)), frame.images))


class EdgeEvidence:
    stages: Sequence[Stage] = (Stage(0.3, 3, 6, 200), Stage(0.1, 3, 4, 100), Stage(0.0, 4, 2, 60))

    def __init__(self, sense: EdgeSense, images: Sequence[EdgeImage]) -> None:
        self.images, self.edge_samples, self._sense = images, sense.edge_samples, sense
        self.verifier = sense.verifier
        self.warnings: Sequence[str] = ()
        self.extras: dict[str, Any] = {}

    def find_features(self) -> tuple[Features, float]:
        """Reconstruct the boundaries. The features are in the first camera's frame; see `Curves` for the noise."""
        first = self.images[0]
        views, edges = [image.view for image in self.images], [image.edges for image in self.images]
        found = reconstruct(views, self._sense.settings, edges)
        points, focal = transform(first.camera_from_frame, found.points), first.view.camera.fx
        noise = _MATCH_ERROR * focal * float(np.median(found.depth_errors / points[:, 2])) if len(points) else 1.0
        features = find_features(Curves.from_segments(points, found.segments, focal, noise), _VERTICES, _ARCS)
        self.warnings = (found.warning,) if found.warning else ()
        self.extras.update(
            boundaries=found,
            boundary_features=features.moved(first.view.frame_from_camera),
            epipolar_error=found.epipolar_error,
        )
        return features, noise

    def linearise(self, hypotheses: Hypotheses, coarseness: float) -> Linearised:
        most = round(40 / (coarseness + 0.08) ** 0.9)

        def summed(part: slice) -> list[Array]:
            each = [image.align(self.edge_samples, hypotheses[part], coarseness, most) for image in self.images]
            return [sum(terms) for terms in zip(*each, strict=True)]

        sums, support = map(np.concatenate, zip(*in_slices(summed, len(hypotheses), 24), strict=True))
        # Blur and glare make a part look a little larger or smaller, which must not pass for a change of depth. So its
        # apparent size is a seventh unknown, eliminated here by the Schur complement.
        sums -= sums[:, :, 6:7] * sums[:, 6:7] / (sums[:, 6:7, 6:7] + _GROWTH**-2)
        return Linearised(sums[:, :6, :6].copy(), sums[:, :6, 7].copy(), support[:, 0] / (support[:, 1] + 1e-9))

    def verify(self, hypotheses: Hypotheses) -> Verdicts:
        return self.verifier.verify(self.images, hypotheses)
