"""Results as the JSON lines of `objrec detect --json`."""

from typing import Any

from objrec_ros.arrays import Pose
from objrec_ros.geometry.poses import quaternion
from objrec_ros.results import Detection, Result


def as_line(result: Result) -> dict[str, Any]:
    return {
        "stamp": result.stamp_ns / 10**9,
        "frame_id": result.frame_id,
        "seconds": result.seconds,
        "objects": [_object(each) for each in result.objects],
    }


def _pose(pose: Pose) -> dict[str, list[float]]:
    return {"position": pose[:3, 3].tolist(), "orientation": quaternion(pose).tolist()}


def _object(found: Detection) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": found.name, "score": float(found.score), "box": list(map(float, found.box))}
    for name, kind in (("id", int), ("rotation", float), ("scale", float), ("view", int)):
        if (value := getattr(found, name)) is not None:
            fields[name] = kind(value)
    if found.hidden is not None:
        fields["hidden"] = float(found.hidden.mean())
    if found.principal_axes_only:
        fields["principal_axes_only"] = True
    if found.frame_from_object is not None:
        fields |= _pose(found.frame_from_object)
        fields["grasps"] = [
            _pose(grasp.frame_from_grasp)
            | {"width": float(grasp.width), "score": float(grasp.score)}
            | {"opening": float(grasp.opening), "clearance_checked": bool(grasp.clearance_checked)}
            for grasp in found.grasps
        ]
    return fields
