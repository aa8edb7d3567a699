"""Depth as evidence for the shared fitting code."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import in_slices
from objrec_ros.fitting.evidence import Linearised, Stage, Verdicts
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import inverse
from objrec_ros.geometry.resting import stable_faces
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.surface.cues import CUES, LOOSE, measure_cues
from objrec_ros.surface.icp import TALLIES, VISIBLE_POINTS, FitModels, linearise_depth, new_work
from objrec_ros.surface.maps import new_maps
from objrec_ros.surface.network import shipped
from objrec_ros.surface.rivals import Rivalry
from objrec_ros.surface.scene import Scene
from objrec_ros.surface.support import add_settling
from objrec_ros.surface.verifier import first_looks, log_odds, promise
from objrec_ros.surface.window import Body

# Coarseness, steps, the hypotheses that go on, and the places that are tried other ways round.
_STAGES = ((1.0, 1, 1600, 0), (0.9, 2, 600, 0), (0.5, 4, 200, 16), (0.2, 5, 90, 0), (0.0, 5, 64, 0))
_PLACED = 0.5  # the coarseness from which hypotheses have settled enough to be ranked by place
_USUAL_LIBRARY = 10  # objects; a larger one brings more false hypotheses, so more go on
# A tight fit clings to the part that matches best. Where the mesh is wrong or much is hidden, a loose one does better:
# it shares the misfit over the whole surface, with the gates of this coarseness, and lets the object settle.
_LOOSE = 0.5
_LOOSE_PRECISION = 0.25  # its residuals are about twice as large


class DepthSense:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        more = np.sqrt(max(1, len(objects) / _USUAL_LIBRARY))
        self.stages: Sequence[Stage] = [
            Stage(
                coarseness, steps, max(1, kept // (2 * len(objects))), int(more * kept), places, coarseness <= _PLACED
            )
            for coarseness, steps, kept, places in _STAGES
        ]
        self.bodies = [_body(known) for known in objects]
        self.models = FitModels(
            np.stack([known.parts["surface"]["fit_points"] for known in objects]),
            np.stack([known.parts["surface"]["visible"] for known in objects]),
            np.stack([known.parts["surface"]["outlines"] for known in objects]),
            np.array([body.diameter for body in self.bodies]),
        )

    def observe(self, frame: Frame) -> "DepthEvidence | None":
        if frame.depth is None:
            return None
        diameters = self.models.diameters
        return DepthEvidence(Scene(frame.depth, float(diameters.min()), float(diameters.max())), self)


def _body(known: KnownObject) -> Body:
    shape, centre = known.parts["shape"], known.parts["surface"]["fit_points"][:, :3].mean(axis=0, dtype=float)
    diameter = float(shape["diameter"])
    downs, _ = stable_faces(shape["extremes"] - centre, diameter)
    return Body(shape["vertices"], shape["triangles"], shape["extremes"], centre[None], downs, diameter)


class DepthEvidence:
    warnings: Sequence[str] = ()

    def __init__(self, scene: Scene, sense: DepthSense) -> None:
        self.scene, self._sense, self.stages = scene, sense, sense.stages
        self._camera_from_frame = inverse(scene.frame_from_camera)
        self.extras: dict[str, Any] = {"planes": scene.regions.planes @ self._camera_from_frame}
        self._looks: dict[tuple[int, bytes], tuple[float, Array, Array]] = {}  # a pose is often verified twice

    def linearise(self, hypotheses: Hypotheses, coarseness: float) -> Linearised:
        hessians, gradients, tallies = self.tally(hypotheses, coarseness)
        return Linearised(hessians, gradients, promise(tallies))

    def tally(self, hypotheses: Hypotheses, coarseness: float) -> tuple[Array, Array, Array]:
        """The normal equations, and the tallies that rank the poses."""
        poses, objects = self._camera_from_frame @ hypotheses.frame_from_model, hypotheses.objects
        gates = np.where(hypotheses.loose, max(coarseness, _LOOSE), coarseness)
        hessians, gradients, tallies = self._matched(objects, poses, gates, int(VISIBLE_POINTS / (1 + 19 * coarseness)))
        for h in np.flatnonzero(hypotheses.loose):
            add_settling(self._sense.bodies[objects[h]], poses[h], self.scene.regions.planes, hessians[h], gradients[h])
            hessians[h] *= _LOOSE_PRECISION
            gradients[h] *= _LOOSE_PRECISION
        if not np.array_equal(self._camera_from_frame[:3, :3], np.eye(3)):
            axes = np.kron(np.eye(2), self._camera_from_frame[:3, :3])
            hessians, gradients = axes.T @ hessians @ axes, gradients @ axes
        return hessians, gradients, tallies

    def _matched(self, objects: Array, poses: Pose, coarseness: Array, budget: int) -> tuple[Array, Array, Array]:
        count, scene = len(objects), self.scene
        hessians, gradients, tallies = np.empty((count, 6, 6)), np.empty((count, 6)), np.zeros((count, TALLIES))
        in_slices(
            lambda part: linearise_depth(
                scene.grid, scene.regions.labels, self._sense.models, objects[part], poses[part],
                coarseness[part], budget, hessians[part], gradients[part], tallies[part], new_work(),
            ),
            count,
            1 + 5000 // budget,
        )  # fmt: skip
        return hessians, gradients, tallies

    def cues(self, hypotheses: Hypotheses) -> tuple[Array, Array, list[Array]]:
        """Each pose's cues and maps, and the cells that it explains."""
        poses = self._camera_from_frame @ hypotheses.frame_from_model
        cues, maps, scene = np.zeros((len(poses), CUES)), new_maps(len(poses)), self.scene
        cues[:, LOOSE] = hypotheses.loose

        def measure(part: slice) -> list[Array]:
            rows = zip(hypotheses.objects[part], poses[part], cues[part], maps[part], strict=True)
            return [measure_cues(scene.grid, scene.regions, self._sense.bodies[index], *own) for index, *own in rows]

        return cues, maps, [claim for claims in in_slices(measure, len(poses), 3) for claim in claims]

    def verify(self, hypotheses: Hypotheses) -> Verdicts:
        keys = list(zip(hypotheses.objects.tolist(), map(np.ndarray.tobytes, hypotheses.frame_from_model), strict=True))
        if new := [h for h, key in enumerate(keys) if key not in self._looks]:
            cues, maps, cells = self.cues(hypotheses[np.array(new)])
            for h, odds, traits, claim in zip(new, *first_looks(shipped(), cues, maps), cells, strict=True):
                self._looks[keys[h]] = odds, traits, claim
        all_odds, all_traits, claims = zip(*(self._looks[key] for key in keys), strict=True)

        def pairs_of(chosen: Array) -> Array:
            return Rivalry(hypotheses[chosen], [claims[h] for h in chosen]).pairs(np.arange(len(chosen)))

        verdicts = log_odds(shipped(), np.array(all_odds), np.array(all_traits), pairs_of)
        return Verdicts(verdicts, claims, self.scene.grid.depth.size)
