"""The room that a parallel gripper takes, and the test of points against it."""

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel
from objrec_ros.settings.arm import GripperSettings

BUNCH = 32  # neighbouring points that one sphere bounds


class Candidates(NamedTuple):
    """Grasps of one object. Each finger closes from `outer` to `inner`, measured from the grasp's origin."""

    model_from_grasp: Pose
    inner: Array
    outer: Array
    boxes: Array  # see `swept_boxes`


def swept_boxes(gripper: GripperSettings, margin: float) -> Array:
    """Half width, inner y, outer y, rear z and front z of a finger and of the palm, all along the approach.

    Both are mirrored in y. A finger's inner y counts from its contact, and its outer y from where it is when open.
    """
    (width, thickness, length), (palm_x, palm_y, palm_z) = gripper.finger_size, gripper.palm_size
    palm_front = gripper.fingertip - length
    boxes = np.array(
        [
            [width / 2, 0, thickness, palm_front, gripper.fingertip],
            [palm_x / 2, 0, palm_y / 2, palm_front - palm_z - gripper.approach, palm_front],
        ]
    )
    return boxes + margin * np.array([1, 0, 1, -1, 1])


def openings(gripper: GripperSettings, widths: Array) -> Array:
    """How far the fingers are apart on approach."""
    return np.minimum(widths + 2 * gripper.finger_gap, gripper.opening)


@kernel
def bounding_spheres(points: Array) -> Array:
    spheres = np.zeros(((len(points) + BUNCH - 1) // BUNCH, 4))
    for bunch in range(len(spheres)):
        for axis in range(3):
            low, high = np.inf, -np.inf
            for i in range(bunch * BUNCH, min(len(points), (bunch + 1) * BUNCH)):
                low, high = min(low, points[i, axis]), max(high, points[i, axis])
            spheres[bunch, axis] = (low + high) / 2
            spheres[bunch, 3] += (high - low) ** 2 / 4
        spheres[bunch, 3] = np.sqrt(spheres[bunch, 3])
    return spheres


@kernel
def clearances(
    grasps: Candidates,
    tried: Array,
    frame_from_model: Pose,
    points: Array,
    spheres: Array,
    bunches: Array,
    enough: float,
    wanted: int,
) -> Array:
    """For each tried grasp, the distance from the gripper to these bunches: at most `enough`, and 0 for a collision.

    After `wanted` free grasps, the rest get 0. `bunches` is reordered.
    """
    found, pose, boxes = np.zeros(len(tried)), np.empty((3, 4)), grasps.boxes
    for number, g in enumerate(tried):
        for i in range(3):
            for j in range(4):
                pose[i, j] = 0
                for k in range(4):
                    pose[i, j] += frame_from_model[i, k] * grasps.model_from_grasp[g, k, j]
        nearest, inner, outer = enough, grasps.inner[g], grasps.outer[g]
        for place, bunch in enumerate(bunches):
            if _distance(pose, inner, outer, boxes, spheres, bunch) < nearest + spheres[bunch, 3]:
                for i in range(bunch * BUNCH, min(len(points), (bunch + 1) * BUNCH)):
                    nearest = min(nearest, _distance(pose, inner, outer, boxes, points, i))
                if nearest <= 0:
                    # What blocks one grasp tends to block the next, so it moves towards the front.
                    front = number % (1 + min(place, 15))
                    bunches[place], bunches[front] = bunches[front], bunch
                    break
        if nearest > 0:
            found[number], wanted = nearest, wanted - 1
            if wanted == 0:
                break
    return found


@kernel
def _distance(grasp: Pose, inner: float, outer: float, boxes: Array, points: Array, i: int) -> float:
    """Along the grasp's axis on which the point is farthest out, which is never more than the true distance."""
    a, b, c = points[i, 0] - grasp[0, 3], points[i, 1] - grasp[1, 3], points[i, 2] - grasp[2, 3]
    x = abs(a * grasp[0, 0] + b * grasp[1, 0] + c * grasp[2, 0])
    y = abs(a * grasp[0, 1] + b * grasp[1, 1] + c * grasp[2, 1])
    z = a * grasp[0, 2] + b * grasp[1, 2] + c * grasp[2, 2]
    finger = max(x - boxes[0, 0], inner - y, y - outer - boxes[0, 2], boxes[0, 3] - z, z - boxes[0, 4])
    palm = max(x - boxes[1, 0], y - max(boxes[1, 2], outer + boxes[0, 2]), boxes[1, 3] - z, z - boxes[1, 4])
    return min(finger, palm)
