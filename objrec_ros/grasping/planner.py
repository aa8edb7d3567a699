"""Each frame's choice among the learned grasps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.frame import View
from objrec_ros.geometry.poses import inverse, make_pose, transform, unit
from objrec_ros.grasping.gripper import clearances, openings, swept_boxes
from objrec_ros.grasping.obstacles import Obstacles, gather, occupancy_of, overhead
from objrec_ros.library.known import KnownObject
from objrec_ros.results import Grasp
from objrec_ros.settings.arm import GripperSettings

_AMPLE_ROOM = 0.006  # beyond the margin; more does not raise the score
_SPARE = 3  # free grasps found beyond those offered, since room reorders them


class Surroundings(NamedTuple):
    """In the sensor's frame."""

    depth: View | None
    planes: Array  # (k, 4) that the gripper must stay above, the support first
    target_from_frame: Pose


class GraspPlanner:
    def __init__(self, objects: Sequence[KnownObject], gripper: GripperSettings) -> None:
        self._gripper, self._parts = gripper, [known.parts["grasps"] for known in objects]
        self._diameters = np.array([known.parts["shape"]["diameter"] for known in objects])
        self._occupancy = occupancy_of(self._parts)
        self._half_openings = [openings(gripper, part["widths"]) / 2 for part in self._parts]
        self._boxes = swept_boxes(gripper, gripper.margin)
        self._reach = float(np.linalg.norm(self._boxes[1, [0, 2, 3]]))
        self._grasp_from_tool = make_pose(
            Rotation.from_euler("xyz", gripper.tool_rpy).as_matrix(), gripper.tool_position
        )
        self._grasp_from_pregrasp = make_pose(translation=(0, 0, -gripper.approach)) @ self._grasp_from_tool

    def plan(self, found: Hypotheses, around: Surroundings) -> tuple[list[tuple[Grasp, ...]], Array]:
        """Each object's grasps in the target frame, best first, and how free it is to pick, from 0 to 1."""
        if not len(found) or self._gripper.max_grasps == 0:
            return [()] * len(found), np.zeros(len(found))
        objects, poses = found.objects, found.frame_from_model
        reach = self._reach + self._diameters[objects].max() / 2
        obstacles = gather(around.depth, around.planes, self._parts, self._occupancy, objects, poses, reach)
        eye = np.zeros(3) if around.depth is None else around.depth.frame_from_camera[:3, 3]
        to_eye = unit(eye - poses[:, :3, 3])
        up = around.planes[0, :3].copy() if len(around.planes) else unit(to_eye.mean(axis=0))
        # The gripper best comes from above, leaning to the side that the camera has seen.
        best_ways = -unit(up + 0.5 * to_eye)
        grasps = [
            self._grasps(int(index), pose, way, obstacles, owner, around)
            for owner, (index, pose, way) in enumerate(zip(objects, poses, best_ways, strict=True))
        ]
        covering = overhead(obstacles, self._occupancy, objects, inverse(poses), up)
        return grasps, np.array([each[0].score if each else 0.0 for each in grasps]) / (1 + 0.25 * covering)

    def _grasps(
        self,
        index: int,
        frame_from_model: Pose,
        best_way: Array,
        obstacles: Obstacles,
        owner: int,
        around: Surroundings,
    ) -> tuple[Grasp, ...]:
        part, outer, most = self._parts[index], self._half_openings[index], self._gripper.max_grasps
        planes, way = around.planes @ frame_from_model, best_way @ frame_from_model[:3, :3]
        scores = part["qualities"] * _suitability(part["model_from_grasp"], outer, self._boxes, planes, way)
        ranked = np.flatnonzero(scores)
        ranked = ranked[np.argsort(-scores[ranked], kind="stable")]
        poses = frame_from_model @ part["model_from_grasp"][ranked]
        spheres = obstacles.spheres.copy()
        spheres[obstacles.owners == owner, 3] = -1
        inner = part["widths"][ranked] / 2
        room = clearances(
            poses, inner, outer[ranked], self._boxes, obstacles.points, spheres, _AMPLE_ROOM, most + _SPARE
        )
        scores = scores[ranked] * (0.7 + 0.3 * room / _AMPLE_ROOM)
        free = np.flatnonzero(room)
        checked = _checked(poses[free], outer[ranked[free]], around)
        order = np.argsort(-scores[free], kind="stable")[:most]
        best, chosen = free[order], ranked[free[order]]
        placed = around.target_from_frame @ poses[best]
        fields = (part["widths"][chosen], scores[best], checked[order], 2 * outer[chosen], chosen)
        return tuple(
            map(
                Grasp,
                placed,
                placed @ self._grasp_from_tool,
                placed @ self._grasp_from_pregrasp,
                *(field.tolist() for field in fields),
            )
        )


def _checked(frame_from_grasp: Pose, half_openings: Array, around: Surroundings) -> Array:
    """Depth checks the grasps whose fingers are in view; without depth, a support plane must have been given."""
    if around.depth is None:
        return np.full(len(half_openings), len(around.planes) > 0)
    camera, sideways = around.depth.camera, frame_from_grasp[:, :3, 1] * half_openings[:, None]
    fingers = frame_from_grasp[:, :3, 3] + np.array([sideways, -sideways])
    pixels = camera.project(transform(inverse(around.depth.frame_from_camera), fingers))
    return np.all((pixels >= 0) & (pixels < (camera.width, camera.height)), axis=(0, 2))


@kernel
def _suitability(grasps: Pose, outer: Array, boxes: Array, planes: Array, best_way: Array) -> Array:
    """From 1 for an approach along `best_way` down to 0.4; 0 for one from behind or one that crosses a plane."""
    found = np.zeros(len(grasps))
    for g in range(len(grasps)):
        along = grasps[g, 0, 2] * best_way[0] + grasps[g, 1, 2] * best_way[1] + grasps[g, 2, 2] * best_way[2]
        # With no plane, the table could be anywhere behind the object.
        if along < (-0.3 if len(planes) else 0.5):
            continue
        lowest = np.inf
        for k in range(len(planes)):
            a, b, c = planes[k, 0], planes[k, 1], planes[k, 2]
            x = abs(a * grasps[g, 0, 0] + b * grasps[g, 1, 0] + c * grasps[g, 2, 0])
            y = abs(a * grasps[g, 0, 1] + b * grasps[g, 1, 1] + c * grasps[g, 2, 1])
            z = a * grasps[g, 0, 2] + b * grasps[g, 1, 2] + c * grasps[g, 2, 2]
            height = a * grasps[g, 0, 3] + b * grasps[g, 1, 3] + c * grasps[g, 2, 3] + planes[k, 3]
            for box in range(2):
                half_span = max(outer[g] + boxes[0, 2], boxes[box, 2])
                lowest = min(
                    lowest, height - x * boxes[box, 0] - y * half_span + min(z * boxes[box, 3], z * boxes[box, 4])
                )
        if lowest > 0:
            found[g] = 0.4 + 0.6 * max(along, 0.0)
    return found
