"""Ids for what the picture methods find. They have no refinement to follow by, so each frame is matched to the last."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from objrec_ros.geometry.symmetry import Symmetry, turns
from objrec_ros.results import Detection, Result

# The direction of a principal axis is arbitrary, and its z always faces the camera.
_PRINCIPAL_AXES = Symmetry(rotations=turns(np.array([0.0, 0.0, 1.0]), np.array([0, np.pi])))


class Identities:
    def __init__(self, ids: Iterator[int]) -> None:
        self._ids = ids
        self._known: dict[int, tuple[int, Detection]] = {}

    def assign(self, result: Result, symmetries: Mapping[str, Symmetry], memory: float) -> Result:
        """Give each object without an id that of the nearest earlier one; `symmetries` are in the meshes' frames."""
        objects = list(result.objects)
        waiting, free = {n for n, found in enumerate(objects) if found.id is None}, dict(self._known)
        pairs = [
            (_apart(objects[n], old), number, n)
            for n in waiting
            for number, (_, old) in free.items()
            if old.name == objects[n].name
        ]
        for apart, number, n in sorted(pairs):
            if apart < 1 and n in waiting and number in free:
                objects[n] = _continuing(objects[n], free.pop(number)[1], symmetries)
                waiting.remove(n)
                self._known[number] = result.stamp_ns, objects[n]
        for n in sorted(waiting):
            number = next(self._ids)
            objects[n] = replace(objects[n], id=number)
            self._known[number] = result.stamp_ns, objects[n]
        oldest = result.stamp_ns - memory * 1e9
        self._known = {number: last for number, last in self._known.items() if last[0] >= oldest}
        return replace(result, objects=tuple(objects))


def _apart(new: Detection, old: Detection) -> float:
    """In the object's own size: in space where both were placed, since the camera may move, or else in the image."""
    if new.frame_from_bounds is not None and old.frame_from_bounds is not None and new.size is not None:
        return float(np.linalg.norm((new.frame_from_bounds - old.frame_from_bounds)[:3, 3]) / max(new.size))
    shift = np.subtract(new.box, old.box)
    return float(np.linalg.norm(shift[:2] + shift[2:] / 2) / max(*new.box[2:], 1))


def _continuing(new: Detection, old: Detection, symmetries: Mapping[str, Symmetry]) -> Detection:
    pose, bounds = new.frame_from_object, new.frame_from_bounds
    if pose is None or bounds is None or old.frame_from_object is None:
        return replace(new, id=old.id)
    symmetry = _PRINCIPAL_AXES if new.principal_axes_only else symmetries[new.name]
    twin = symmetry.nearest(pose, old.frame_from_object)
    return replace(new, id=old.id, frame_from_object=twin, frame_from_bounds=twin @ np.linalg.inv(pose) @ bounds)
