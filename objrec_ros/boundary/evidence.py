"""What the edges of two or three images say about a pose."""

from collections.abc import Sequence
from dataclasses import replace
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
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.poses import transform
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings

_FAINTER = 0.5  # of `stereo.edge_strength`: a model can vouch for edges that would be too doubtful on their own
_VERTICES, _ARCS = 1100, 160  # of a scene
_MATCH_ERROR = 0.15  # pixels, across an edge
_GROWTH = 0.012  # the deviation of a part's apparent size


class EdgeSense:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self.settings = replace(settings.stereo, edge_strength=_FAINTER * settings.stereo.edge_strength)
        self.edge_samples = Samples(objects)
        self.verifier = Verifier(objects, self.edge_samples)
        # The pixels by which the last search found each image off its calibration, for frames that are only tracked.
        self.offsets: Array = np.empty((0, 2))

    def observe(self, frame: Frame) -> "EdgeEvidence | None":
        return EdgeEvidence(self, frame.images) if len(frame.images) > 1 else None


class EdgeEvidence:
    stages: Sequence[Stage] = (Stage(0.25, 2, 4, 90), Stage(0.08, 3, 3, 50), Stage(0.0, 3, 2, 40))

    def __init__(self, sense: EdgeSense, views: Sequence[View]) -> None:
        self.sense, self._views = sense, views
        self._edges = in_parallel(lambda view: find_edges(view.pixels, sense.settings), views)
        offsets = sense.offsets
        self.images = self._shifted(offsets if len(offsets) == len(views) else np.zeros((len(views), 2)))
        self.warnings: Sequence[str] = ()
        self.extras: dict[str, Any] = {}

    def _shifted(self, offsets: Array) -> list[EdgeImage]:
        return [
            EdgeImage(replace(view, camera=replace(view.camera, cx=view.camera.cx + x, cy=view.camera.cy + y)), edges)
            for view, edges, (x, y) in zip(self._views, self._edges, offsets.tolist(), strict=True)
        ]

    def find_features(self) -> tuple[Features, float]:
        """Reconstruct the boundaries. The features are in the first camera's frame; see `Curves` for the noise."""
        found = reconstruct(self._views, self.sense.settings, self._edges)
        self.images, self.sense.offsets = self._shifted(found.offsets), found.offsets
        first = self.images[0]
        points, focal = transform(first.camera_from_frame, found.points), first.view.camera.fx
        noise = _MATCH_ERROR * focal * float(np.median(found.depth_errors / points[:, 2])) if len(points) else 1.0
        features = find_features(Curves.from_segments(points, found.segments, focal, noise), _VERTICES, _ARCS)
        self.warnings = (found.warning,) if found.warning else ()
        self.extras = {
            "boundaries": found,
            "boundary_features": features.moved(first.view.frame_from_camera),
            "epipolar_error": found.epipolar_error,
        }
        return features, noise

    def linearise(self, hypotheses: Hypotheses, coarseness: float) -> Linearised:
        samples = round(30 / (coarseness + 0.09))

        def summed(part: slice) -> list[Array]:
            each = [
                image.align(self.sense.edge_samples, hypotheses[part], coarseness, samples) for image in self.images
            ]
            return [np.sum(terms, axis=0) for terms in zip(*each, strict=True)]

        sums, support = map(np.concatenate, zip(*in_slices(summed, len(hypotheses), 12), strict=True))
        # Blur and glare make a part look a little larger or smaller, which must not pass for a change of depth. So its
        # apparent size is a seventh unknown, eliminated here by the Schur complement.
        sums -= sums[:, :, 6:7] * sums[:, 6:7] / (sums[:, 6:7, 6:7] + _GROWTH**-2)
        return Linearised(sums[:, :6, :6].copy(), sums[:, :6, 7].copy(), support[:, 0] / (support[:, 1] + 1e-9))

    def verify(self, hypotheses: Hypotheses) -> Verdicts:
        return self.sense.verifier.verify(self.images, hypotheses)
