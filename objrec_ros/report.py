"""Fits as the results that users get: in the mesh's own frame, with boxes."""

import time
from collections.abc import Sequence

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.fitting.evidence import Evidence
from objrec_ros.fitting.hypotheses import Fits
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.poses import inverse, transform
from objrec_ros.library.known import KnownObject
from objrec_ros.results import Detection, Result
from objrec_ros.settings import Settings


class Reporter:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self._objects, self._settings = objects, settings

    def result(
        self, frame: Frame, evidence: dict[str, Evidence], fits: Fits, ids: Sequence[int] | None, began: float
    ) -> Result:
        view = frame.images[0] if frame.images else frame.depth
        detections = []
        for index, frame_from_model in enumerate(fits.hypotheses.frame_from_model):
            assert view is not None
            known = self._objects[fits.hypotheses.objects[index]]
            shape = known.parts["shape"]
            detections.append(
                Detection(
                    known.name,
                    float(fits.scores[index]),
                    _box(view, frame_from_model, shape["extremes"]),
                    frame_from_object=frame_from_model @ known.model_from_object,
                    frame_from_bounds=frame_from_model,
                    size=shape["extent"],
                    id=None if ids is None else ids[index],
                )
            )
        return Result(
            frame.stamp_ns,
            frame.frame_id,
            tuple(detections),
            time.perf_counter() - began,
            warnings=tuple(warning for each in evidence.values() for warning in each.warnings),
            extras={name: extra for each in evidence.values() for name, extra in each.extras.items()},
        )


def _box(view: View, frame_from_model: Pose, extremes: Array) -> tuple[float, float, float, float]:
    pixels = view.camera.project(transform(inverse(view.frame_from_camera) @ frame_from_model, extremes)) + 0.5
    low, high = np.clip([pixels.min(axis=0), pixels.max(axis=0)], 0, (view.camera.width, view.camera.height))
    x, y, width, height = np.concatenate([low, high - low]).tolist()
    return x, y, width, height
