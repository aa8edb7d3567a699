"""Fits as the results that users get: the mesh's own frame in the target frame, with covariance and grasps."""

import time
from collections.abc import Sequence

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.fitting.covariance import fit_covariances, reported_covariance
from objrec_ros.fitting.evidence import Evidence
from objrec_ros.fitting.hypotheses import Fits, Hypotheses
from objrec_ros.fitting.symmetries import in_model_frame
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import inverse, transform
from objrec_ros.grasping.planner import GraspPlanner, Surroundings
from objrec_ros.library.known import KnownObject
from objrec_ros.results import Detection, Result
from objrec_ros.settings import Settings
from objrec_ros.workspace import Workspace, target_from_sensor

_RESTING = 0.01  # the gap below an object that still rests on a plane


class Reporter:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self._objects, self._target_frame = objects, settings.target_frame
        self._shapes = [known.parts["shape"] for known in objects]
        self._diameters = np.array([shape["diameter"] for shape in self._shapes])
        self._symmetries = [in_model_frame(known) for known in objects]
        self._workspace = Workspace(settings.workspace, self._diameters.max())
        self._planner = GraspPlanner(objects, settings.gripper)
        plane = np.array(settings.workspace.support_plane)
        self._given_planes = plane[None] / np.linalg.norm(plane[:3]) if plane.any() else np.empty((0, 4))

    def result(
        self, frame: Frame, evidence: dict[str, Evidence], fits: Fits, ids: Sequence[int] | None, began: float
    ) -> Result:
        """Objects come in the order of how free they are to pick, and then of their scores."""
        found, target_from_frame = fits.hypotheses, target_from_sensor(frame)
        extras = {name: extra for each in evidence.values() for name, extra in each.extras.items()}
        sensed_planes = np.reshape(extras.get("planes", extras.get("support_plane", ())), (-1, 4))
        planes = np.vstack([self._given_planes @ target_from_frame, self._bounding(sensed_planes, found)])
        around = Surroundings(self._workspace.unmasked_depth(frame), planes, target_from_frame)
        grasps, freedom = self._planner.plan(found, around)
        covariances = fit_covariances(fits.information, self._diameters[found.objects])
        target_from_model = target_from_frame @ found.frame_from_model
        order = np.lexsort((-fits.scores, -freedom))

        detections = []
        for h in order[self._workspace.holds(target_from_model[order, :3, 3])]:
            index, frame_from_model = found.objects[h], found.frame_from_model[h]
            known, shape = self._objects[index], self._shapes[index]
            origin = known.model_from_object[:3, 3]
            detections.append(
                Detection(
                    known.name,
                    float(fits.scores[h]),
                    _box(frame, frame_from_model, shape["extremes"]),
                    frame_from_object=target_from_model[h] @ known.model_from_object,
                    covariance=reported_covariance(
                        covariances[h], frame_from_model, self._symmetries[index], origin, target_from_frame
                    ),
                    frame_from_bounds=target_from_model[h],
                    size=shape["extent"],
                    id=None if ids is None else ids[h],
                    grasps=grasps[h],
                )
            )
        return Result(
            frame.stamp_ns,
            frame.frame_id if frame.target_from_frame is None else self._target_frame,
            tuple(detections),
            time.perf_counter() - began,
            frame_from_sensor=frame.target_from_frame,
            support_plane=planes[0] @ inverse(target_from_frame) if len(planes) else None,
            warnings=tuple(warning for each in evidence.values() for warning in each.warnings),
            extras=extras,
        )

    def _bounding(self, planes: Array, found: Hypotheses) -> Array:
        """The planes that no object is behind; first that on which most rest, since the largest may be a wall."""
        gaps = np.empty((len(found), len(planes)))
        for row, index, pose in zip(gaps, found.objects, found.frame_from_model, strict=True):
            in_model = planes @ pose
            row[:] = (self._shapes[index]["extremes"] @ in_model[:, :3].T).min(axis=0) + in_model[:, 3]
        order = np.argsort(-np.sum(gaps < _RESTING, axis=0), kind="stable")
        return planes[order[np.all(found.frame_from_model[:, :, 3] @ planes[order].T > 0, axis=0)]]


def _box(frame: Frame, frame_from_model: Pose, extremes: Array) -> tuple[float, float, float, float]:
    view = frame.images[0] if frame.images else frame.depth
    assert view is not None
    pixels = view.camera.project(transform(inverse(view.frame_from_camera) @ frame_from_model, extremes)) + 0.5
    low, high = np.clip([pixels.min(axis=0), pixels.max(axis=0)], 0, (view.camera.width, view.camera.height))
    x, y, width, height = np.concatenate([low, high - low]).tolist()
    return x, y, width, height
