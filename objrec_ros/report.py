"""Fits as the results that users get: the mesh's own frame in the target frame, with covariance and grasps."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.fitting.covariance import covariances
from objrec_ros.fitting.evidence import Evidence
from objrec_ros.fitting.hypotheses import Fits
from objrec_ros.fitting.symmetries import in_model_frame
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import inverse, make_pose
from objrec_ros.grasping.planner import GraspPlanner, Surroundings
from objrec_ros.library.known import KnownObject
from objrec_ros.results import Detection, Result
from objrec_ros.settings import Settings
from objrec_ros.workspace import Workspace, target_from_sensor

_PLACED = 0.02  # metres of depth for a pixel of error, beyond which a boundary point is too vague to avoid
_RESTING = 0.01  # the gap below an object that still rests on a plane


class Reporter:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self._objects, self._target_frame = objects, settings.target_frame
        with_edges = "boundary" in settings.method  # which know the learned size only
        self._measures_scale = "sps" in settings.method and settings.sps.measure_scale and not with_edges
        shapes = [known.parts["shape"] for known in objects]
        self._diameters = np.array([shape["diameter"] for shape in shapes])
        most = max(len(shape["extremes"]) for shape in shapes)
        self._extremes = np.ones((len(shapes), most, 4))  # homogeneous, and repeated to one length
        self._extremes[..., :3] = [np.resize(shape["extremes"], (most, 3)) for shape in shapes]
        self._origins = np.array([known.model_from_object[:3, 3] for known in objects])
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
        outlines = self._extremes[found.objects]
        outlines[..., :3] *= found.scales[:, None, None]
        outlines = outlines @ np.swapaxes(found.frame_from_model, 1, 2)
        sensed_planes = extras.get("planes", np.empty((0, 4)))
        planes = np.vstack([self._given_planes @ target_from_frame, _bounding(sensed_planes, outlines)])
        around = Surroundings(self._workspace.unmasked_depth(frame), sensed_points(extras), planes, target_from_frame)
        # Grasps were planned for the learned size. A copy of another size has none, and is an unknown obstacle.
        graspable, freedom = np.flatnonzero(found.scales == 1), np.zeros(len(found))
        planned, freedom[graspable] = self._planner.plan(found[graspable], around)
        grasps = dict(zip(graspable, planned, strict=True))
        origins = self._origins[found.objects] * found.scales[:, None]
        spreads = covariances(fits, self._diameters, self._symmetries, origins, target_from_frame)
        target_from_model, boxes = target_from_frame @ found.frame_from_model, _boxes(frame, outlines)
        target_from_object = target_from_model @ make_pose(translation=origins)
        order = np.lexsort((-fits.scores, -freedom))

        detections = []
        for h in order[self._workspace.holds(target_from_model[order, :3, 3])]:
            known = self._objects[found.objects[h]]
            detections.append(
                Detection(
                    known.name,
                    float(fits.scores[h]),
                    boxes[h],
                    frame_from_object=target_from_object[h],
                    covariance=spreads[h],
                    frame_from_bounds=target_from_model[h],
                    size=known.parts["shape"]["extent"] * found.scales[h],
                    scale=float(found.scales[h]) if self._measures_scale else None,
                    id=None if ids is None else ids[h],
                    grasps=tuple(grasps.get(h, ())),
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


def sensed_points(extras: dict[str, Any]) -> Array:
    """Obstacles that are not in the depth image: this frame's 3-D boundaries, or those that a tracker remembers."""
    if "boundaries" in extras:
        return extras["boundaries"].points[extras["boundaries"].depth_errors < _PLACED][::3]
    return extras.get("obstacles", np.empty((0, 3)))


def _bounding(planes: Array, outlines: Array) -> Array:
    """The planes that no object is behind; first that on which most rest, since the largest may be a wall."""
    heights = outlines @ planes.T
    order = np.argsort(-np.sum(heights.min(axis=1) < _RESTING, axis=0), kind="stable")
    return planes[order[np.all(heights.mean(axis=1)[:, order] > 0, axis=0)]]


def _boxes(frame: Frame, outlines: Array) -> list[tuple[float, float, float, float]]:
    view = frame.images[0] if frame.images else frame.depth
    if view is None:
        return []
    x, y, z = np.moveaxis(outlines @ inverse(view.frame_from_camera)[:3].T, -1, 0)
    camera = view.camera
    columns = np.clip(x / z * camera.fx + camera.cx + 0.5, 0, camera.width)
    rows = np.clip(y / z * camera.fy + camera.cy + 0.5, 0, camera.height)
    boxes = np.column_stack([columns.min(axis=1), rows.min(axis=1), np.ptp(columns, axis=1), np.ptp(rows, axis=1)])
    return list(map(tuple, boxes.tolist()))
