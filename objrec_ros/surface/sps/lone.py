"""An object that stands alone shows its own extent, so it can be named and measured whatever its size."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.fitting.duplicates import Duplicates
from objrec_ros.fitting.evidence import Stage
from objrec_ros.fitting.hypotheses import Hypotheses, pooled
from objrec_ros.fitting.refine import refine
from objrec_ros.fitting.select import select
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import inverse, transform
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.surface.evidence import DepthSense
from objrec_ros.surface.scene import Scene
from objrec_ros.surface.sps.matching import SpsProposer
from objrec_ros.surface.sps.resized import AnySizeEvidence, shrunk
from objrec_ros.surface.sps.sizing import Lone, Sized, Sizer, lone_surface

_SMALLEST, _LARGEST, _MARGIN = 0.5, 2.0, 0.06
_RUNGS = np.geomspace(_SMALLEST, _LARGEST, 9).tolist()  # networks and the rotation search bridge the gaps between them
_AS_LEARNED = 0.04  # sensors and scanned meshes err by nearly this much, so a closer scale is taken to be 1
_CLUTTERED = 0.15  # the share of the view, off every plane, that leaves no need for a second look
_MATCHES = 120
_STAGES = (Stage(1.0, 2, 20, 60), Stage(0.9, 3, 4, 20), Stage(0.7, 3, 0, 4))
_ROUGH, _FINE = (0.05, 0.04, 0.03, 0.02), (0.02, 0.015, 0.01, 0.01, 0.01, 0.01)
_FINALISTS, _ROUGH_POINTS = 4, 80
_MOST_MISFIT = 0.65  # a free size lets more wrong things fit, so a copy must be all that is there


class LoneObjects:
    """The sense of depth for hypotheses of any scale, and the search that finds that scale."""

    def __init__(
        self, objects: Sequence[KnownObject], settings: Settings, sense: DepthSense, proposer: SpsProposer
    ) -> None:
        self._sense, self._proposer, self._min_score = sense, proposer, settings.min_score
        self._duplicates, self._sizers = Duplicates(objects), [Sizer(known) for known in objects]
        self._diameters = self._duplicates.diameters
        widths = np.array([np.median(known.parts["shape"]["extent"]) for known in objects])
        self._end_on = np.minimum(0.55 * self._diameters, 0.8 * widths)  # the least extent that a view may show

    def observe(self, frame: Frame) -> AnySizeEvidence | None:
        return None if frame.depth is None else AnySizeEvidence(self._sense, frame.depth)

    def corrected(self, evidence: AnySizeEvidence, found: Hypotheses) -> Hypotheses | None:
        """What was found at the learned sizes, with a lone copy in place of what lies on it. None if there is none."""
        frame_from_camera = evidence.scene.frame_from_camera
        for lone in self._readings(evidence):
            centre = transform(frame_from_camera, lone.points[:, :3].mean(axis=0))
            on_it = np.linalg.norm(found.frame_from_model[:, :3, 3] - centre, axis=1) < 0.7 * lone.length
            if np.count_nonzero(on_it) > 1:  # a heap of known objects
                return None
            known = self._fitted(lone, list(_starts(found[on_it], frame_from_camera, 1.0)), _FINE)
            if any(_is_as_learned(each) and each.explained > 0.8 for each in known):
                return None
            sketch = replace(lone, points=lone.points[:_ROUGH_POINTS])
            rough = self._fitted(sketch, list(self._search(evidence, lone)), _ROUGH)
            for fit in self._fitted(lone, known + rough[:_FINALISTS], _FINE)[:2]:
                if copy := self._verified(evidence, fit):
                    return pooled([copy, found[~on_it]])
        return None

    def _readings(self, evidence: AnySizeEvidence) -> Iterator[Lone]:
        """What may be the lone object. A large copy's face passes for a table, so the second look keeps such planes."""
        scene = evidence.scene
        if plain := lone_surface(scene):
            yield plain
        if len(scene.regions.planes) and (plain or len(scene.points) < _CLUTTERED * scene.grid.depth.size):
            wide = lone_surface(Scene(evidence.view, self._diameters.min(), _LARGEST * self._diameters.max()))
            if wide and not (plain and wide.cells < 1.1 * plain.cells):
                yield wide

    def _verified(self, evidence: AnySizeEvidence, fit: Sized) -> Hypotheses:
        """The fit after the shared refinement, if the shared verifier accepts it."""
        if fit.misfit > _MOST_MISFIT or not _SMALLEST * (1 - _MARGIN) < fit.scale < _LARGEST * (1 + _MARGIN):
            return pooled()
        pose = evidence.scene.frame_from_camera @ fit.camera_from_model
        copy = Hypotheses(np.array([fit.index]), pose[None], np.array([1.0 if _is_as_learned(fit) else fit.scale]))
        copy = refine(copy, [evidence], evidence.stages[-2:], self._duplicates)
        return copy[select(copy, [evidence], self._min_score)[0]]

    def _search(self, evidence: AnySizeEvidence, lone: Lone) -> Iterator[Sized]:
        """The scene is normalised to each size at which an object could show the lone surface's length."""
        for scale in _RUNGS:
            length = lone.length / scale
            if len(wanted := np.flatnonzero((self._end_on < length) & (length < 1.15 * self._diameters))):
                small = evidence.at(scale)
                poses = refine(self._proposer.among(small.scene, wanted, _MATCHES), [small], _STAGES, self._duplicates)
                yield from _starts(poses, small.scene.frame_from_camera, scale)

    def _fitted(self, lone: Lone, starts: list[Sized], slacks: tuple[float, ...]) -> list[Sized]:
        fits = [self._sizers[start.index].fit(lone, start, slacks) for start in starts]
        return sorted(fits, key=lambda fit: fit.misfit)


def _is_as_learned(fit: Sized) -> bool:
    return abs(fit.scale - 1) < _AS_LEARNED


def _starts(poses: Hypotheses, frame_from_camera: Array, scale: float) -> Iterator[Sized]:
    """From poses in a world `scale` times as small."""
    for index, pose in zip(poses.objects, inverse(frame_from_camera) @ poses.frame_from_model, strict=True):
        yield Sized(int(index), shrunk(pose, 1 / scale), scale)
