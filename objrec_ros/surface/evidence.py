"""Depth as evidence for the shared fitting code."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import in_slices
from objrec_ros.fitting.evidence import Linearised, Stage, Verdicts
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import inverse
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.surface.cues import CUES, measure_cues
from objrec_ros.surface.icp import TALLIES, VISIBLE_POINTS, FitModels, linearise_depth, new_work
from objrec_ros.surface.rivals import Rivalry
from objrec_ros.surface.scene import Scene
from objrec_ros.surface.verifier import Verifier, promise

# Coarseness, steps, and the hypotheses that go on.
_STAGES = ((1.0, 1, 2000), (0.9, 2, 700), (0.5, 4, 220), (0.2, 5, 90), (0.0, 5, 64))


class DepthSense:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self.stages: Sequence[Stage] = [
            Stage(coarseness, steps, max(1, kept // (2 * len(objects))), kept) for coarseness, steps, kept in _STAGES
        ]
        self.shapes = [known.parts["shape"] for known in objects]
        self.models = FitModels(
            np.stack([known.parts["surface"]["fit_points"] for known in objects]),
            np.stack([known.parts["surface"]["visible"] for known in objects]),
            np.stack([known.parts["surface"]["outlines"] for known in objects]),
            np.array([shape["diameter"] for shape in self.shapes]),
        )

    def observe(self, frame: Frame) -> "DepthEvidence | None":
        if frame.depth is None:
            return None
        diameters = self.models.diameters
        return DepthEvidence(Scene(frame.depth, float(diameters.min()), float(diameters.max())), self)


class DepthEvidence:
    warnings: Sequence[str] = ()

    def __init__(self, scene: Scene, sense: DepthSense) -> None:
        self.scene, self._sense, self.stages = scene, sense, sense.stages
        self._camera_from_frame = inverse(scene.frame_from_camera)
        self.extras: dict[str, Any] = {"planes": scene.regions.planes @ self._camera_from_frame}

    def linearise(self, hypotheses: Hypotheses, coarseness: float) -> Linearised:
        hessians, gradients, tallies = self.tally(hypotheses, coarseness)
        return Linearised(hessians, gradients, promise(tallies))

    def tally(self, hypotheses: Hypotheses, coarseness: float) -> tuple[Array, Array, Array]:
        """The normal equations, and the tallies that rank the poses."""
        count, scene = len(hypotheses), self.scene
        poses = self._camera_from_frame @ hypotheses.frame_from_model
        hessians, gradients, tallies = np.empty((count, 6, 6)), np.empty((count, 6)), np.zeros((count, TALLIES))
        budget = int(VISIBLE_POINTS / (1 + 19 * coarseness))
        in_slices(
            lambda part: linearise_depth(
                scene.grid, scene.regions.labels, self._sense.models, hypotheses.objects[part], poses[part],
                coarseness, budget, hessians[part], gradients[part], tallies[part], new_work(),
            ),
            count,
            1 + 5000 // budget,
        )  # fmt: skip
        if not np.array_equal(self._camera_from_frame[:3, :3], np.eye(3)):
            axes = np.kron(np.eye(2), self._camera_from_frame[:3, :3])
            hessians, gradients = axes.T @ hessians @ axes, gradients @ axes
        return hessians, gradients, tallies

    def cues(self, hypotheses: Hypotheses) -> tuple[Array, list[Array]]:
        """Each pose's cues, and the cells that it explains."""
        poses = self._camera_from_frame @ hypotheses.frame_from_model
        cues, grid, regions = np.zeros((len(poses), CUES)), self.scene.grid, self.scene.regions

        def measure(part: slice) -> list[Array]:
            shapes = (self._sense.shapes[index] for index in hypotheses.objects[part])
            return [
                measure_cues(grid, regions, shape["vertices"], shape["triangles"], float(shape["diameter"]), pose, row)
                for shape, pose, row in zip(shapes, poses[part], cues[part], strict=True)
            ]

        return cues, [claim for claims in in_slices(measure, len(poses), 3) for claim in claims]

    def verify(self, hypotheses: Hypotheses) -> Verdicts:
        cues, claims = self.cues(hypotheses)
        return Verdicts(Verifier.load().log_odds(cues, Rivalry(hypotheses, claims)), claims, self.scene.grid.depth.size)
