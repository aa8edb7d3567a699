"""Each frame's choice among the learned grasps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import inverse, make_pose, transform, unit
from objrec_ros.grasping.gripper import Candidates, clearances, openings, swept_boxes
from objrec_ros.grasping.obstacles import Obstacles, Surroundings, gather, occupancy_of, overhead
from objrec_ros.library.known import KnownObject
from objrec_ros.results import Grasp
from objrec_ros.settings.arm import GripperSettings

_AMPLE_ROOM = 0.006  # beyond the margin; more does not raise the score
_SPARE = 3  # free grasps found beyond those offered, since room reorders them


class _Choice(NamedTuple):
    owner: int  # among the objects found
    among: Candidates
    number: int
    score: float


class GraspPlanner:
    def __init__(self, objects: Sequence[KnownObject], gripper: GripperSettings) -> None:
        self._most, self._parts = gripper.max_grasps, [known.parts["grasps"] for known in objects]
        self._diameters = np.array([known.parts["shape"]["diameter"] for known in objects])
        self._occupancy, boxes = occupancy_of(self._parts), swept_boxes(gripper, gripper.margin)
        self._candidates = [
            Candidates(part["model_from_grasp"], part["widths"] / 2, openings(gripper, part["widths"]) / 2, boxes)
            for part in self._parts
        ]
        self._reach = float(np.linalg.norm(boxes[1, [0, 2, 3]]))
        tool_turn = Rotation.from_euler("xyz", gripper.tool_rpy).as_matrix()
        self._grasp_from_tool = make_pose(tool_turn, gripper.tool_position)
        self._grasp_from_pregrasp = make_pose(translation=(0, 0, -gripper.approach)) @ self._grasp_from_tool
        # Compile now, in case the first frames hold nothing.
        ahead = Hypotheses(np.zeros(1, np.int64), make_pose(translation=[(0, 0, 1)]))
        depth = View(np.ones((8, 8), np.float32), Camera(8, 8, 8, 8, 4, 4))
        self.plan(ahead, Surroundings(depth, np.ones((1, 3)), np.empty((0, 4)), np.eye(4)))

    def plan(self, found: Hypotheses, around: Surroundings) -> tuple[list[list[Grasp]], Array]:
        """Each object's grasps in the target frame, best first, and how free it is to pick, from 0 to 1."""
        offered: list[list[Grasp]] = [[] for _ in range(len(found))]
        if not len(found) or self._most == 0:
            return offered, np.zeros(len(found))
        objects, poses = found.objects, found.frame_from_model
        reach = self._reach + self._diameters[objects].max() / 2
        obstacles = gather(found, around, self._parts, self._occupancy, reach)
        eye = np.zeros(3) if around.depth is None else around.depth.frame_from_camera[:3, 3]
        to_eye = unit(eye - poses[:, :3, 3])
        up = around.planes[0, :3].copy() if len(around.planes) else unit(to_eye.mean(axis=0))
        # The gripper best comes from above, leaning to the side that the camera has seen.
        best_ways = np.einsum("ni,nij->nj", -unit(up + 0.5 * to_eye), poses[:, :3, :3], order="C")
        choices = [
            _Choice(owner, self._candidates[index], number, score)
            for owner, (index, way) in enumerate(zip(objects, best_ways, strict=True))
            for score, number in self._best(index, poses[owner], way, around.planes, obstacles, owner)
        ]
        for choice, grasp in zip(choices, self._grasps(choices, poses, around), strict=True):
            offered[choice.owner].append(grasp)
        covering = overhead(obstacles, self._occupancy, objects, inverse(poses), up)
        return offered, np.array([each[0].score if each else 0.0 for each in offered]) / (1 + 0.25 * covering)

    def _best(
        self, index: int, frame_from_model: Pose, way_in_model: Array, planes: Array, obstacles: Obstacles, owner: int
    ) -> list[tuple[float, int]]:
        """The scores and numbers of an object's best free grasps."""
        grasps, (points, spheres, owners) = self._candidates[index], obstacles
        scores = self._parts[index]["qualities"] * _suitability(grasps, planes @ frame_from_model, way_in_model)
        tried = scores.nonzero()[0]
        tried = tried[(-scores[tried]).argsort(kind="stable")]
        others = (owners != owner).nonzero()[0]
        room = clearances(grasps, tried, frame_from_model, points, spheres, others, _AMPLE_ROOM, self._most + _SPARE)
        free = tried[room > 0]
        scores = scores[free] * (0.7 + 0.3 / _AMPLE_ROOM * room[room > 0])
        return sorted(zip(scores.tolist(), free.tolist(), strict=True), reverse=True)[: self._most]

    def _grasps(self, choices: Sequence[_Choice], frame_from_model: Pose, around: Surroundings) -> list[Grasp]:
        model_from_grasp = np.reshape([each.among.model_from_grasp[each.number] for each in choices], (-1, 4, 4))
        poses = frame_from_model[[each.owner for each in choices]] @ model_from_grasp
        outer = np.array([each.among.outer[each.number] for each in choices])
        placed = around.target_from_frame @ poses
        tools, pregrasps = placed @ self._grasp_from_tool, placed @ self._grasp_from_pregrasp
        checked = _checked(poses, outer, around).tolist()
        return [
            Grasp(
                placed[n],
                tools[n],
                pregrasps[n],
                2 * float(among.inner[number]),
                score,
                checked[n],
                2 * float(outer[n]),
                number,
            )
            for n, (_, among, number, score) in enumerate(choices)
        ]


def _checked(frame_from_grasp: Pose, half_openings: Array, around: Surroundings) -> Array:
    """Depth checks the grasps whose fingers are in view; without depth, a support plane must have been given.

    A dark or shiny table gives no readings, so a finger needs a reading behind it or else a known plane.
    """
    if around.depth is None:
        return np.full(len(half_openings), len(around.planes) > 0)
    camera, sideways = around.depth.camera, frame_from_grasp[:, :3, 1] * half_openings[:, None]
    fingers = frame_from_grasp[:, :3, 3] + np.array([sideways, -sideways])
    pixels = camera.project(transform(inverse(around.depth.frame_from_camera), fingers))
    inside = np.all((pixels >= 0) & (pixels < (camera.width, camera.height)), axis=-1)
    columns, rows = np.where(inside[..., None], pixels, 0).astype(int).transpose(2, 0, 1)
    return np.all(inside & ((around.depth.pixels[rows, columns] > 0) | (len(around.planes) > 0)), axis=0)


@kernel
def _suitability(candidates: Candidates, planes: Array, best_way: Array) -> Array:
    """From 1 for an approach along `best_way` down to 0.4; 0 for one from behind or one that crosses a plane."""
    grasps, outer, boxes = candidates.model_from_grasp, candidates.outer, candidates.boxes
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
