"""Whether a pose rests on one of the scene's planes, and the pull that would settle it there."""

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel, lean_kernel
from objrec_ros.fitting.duplicates import LEVER
from objrec_ros.surface.points import tangents
from objrec_ros.surface.window import MATCH, Body, Window

_WAYS = 8  # in which an object is tried for toppling
_TOUCHING = 0.1  # diameters
_MOST_TILT = 0.45  # radians, beyond which an object must be leaning on something
_SETTLING = 0.1  # the pull's stiffness, against that of all the matched points


@kernel
def nearest_support(window: Window, states: Array, planes: Array, body: Body, pose: Pose, close: float) -> int:
    """The plane that the model comes nearest to touching, or -1."""
    nearest, least = -1, np.inf
    for k, gap in enumerate(_gaps(body, pose, planes)):
        if gap < least and not is_seen_behind(window, states, planes[k], close):
            nearest, least = k, gap
    return nearest


@kernel
def rest(body: Body, pose: Pose, plane: Array) -> tuple[float, float]:
    """The model's lowest height over the plane, and the slope by which it could tip before another point bears."""
    heights, axes = _heights(body.extremes, pose, plane), tangents(plane[0], plane[1], plane[2])
    lowest, tip = heights.min(), 0.0
    for way in range(_WAYS):
        a, b = np.cos(2 * np.pi * way / _WAYS), np.sin(2 * np.pi * way / _WAYS)
        upright = np.array([a * axes[0] + b * axes[3], a * axes[1] + b * axes[4], a * axes[2] + b * axes[5], 0])
        along, least = _heights(body.extremes, pose, upright), 1.0
        edge = _heights(body.centre, pose, upright)[0] + 0.03 * body.diameter
        for k in range(len(along)):
            if along[k] > edge:
                least = min(least, (heights[k] - lowest) / (along[k] - edge + 0.05 * body.diameter))
        tip = max(tip, least)
    return lowest, tip


@kernel
def add_settling(body: Body, pose: Pose, planes: Array, hessian: Array, gradient: Array) -> None:
    """Add to the normal equations a weak pull that lays the nearest stable face flat on the plane that it touches."""
    gaps = _gaps(body, pose, planes)
    if not (len(gaps) and len(body.downs)) or gaps.min() > _TOUCHING * body.diameter:
        return
    up, face = planes[np.argmin(gaps)], np.zeros(3)
    under = body.downs[np.argmin(_heights(body.downs, pose, up))]
    for i in range(3):
        face[i] = pose[i, 0] * under[0] + pose[i, 1] * under[1] + pose[i, 2] * under[2]
    if face[0] * up[0] + face[1] * up[1] + face[2] * up[2] > -np.cos(_MOST_TILT):
        return
    stiffness = _SETTLING * (hessian[0, 0] + hessian[1, 1] + hessian[2, 2]) * (LEVER * body.diameter) ** 2
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        gradient[3 + i] += stiffness * (face[j] * up[k] - face[k] * up[j])
        hessian[3 + i, 3 + i] += stiffness
        for column in range(3):
            hessian[3 + i, 3 + column] -= stiffness * up[i] * up[column]


@kernel
def _gaps(body: Body, pose: Pose, planes: Array) -> Array:
    gaps = np.empty(len(planes))
    for k in range(len(planes)):
        gaps[k] = abs(_heights(body.extremes, pose, planes[k]).min())
    return gaps


@kernel
def _heights(vertices: Array, pose: Pose, plane: Array) -> Array:
    a, b, c, heights = plane[0], plane[1], plane[2], np.empty(len(vertices))
    x, y = a * pose[0, 0] + b * pose[1, 0] + c * pose[2, 0], a * pose[0, 1] + b * pose[1, 1] + c * pose[2, 1]
    z = a * pose[0, 2] + b * pose[1, 2] + c * pose[2, 2]
    origin = a * pose[0, 3] + b * pose[1, 3] + c * pose[2, 3] + plane[3]
    for k in range(len(vertices)):
        heights[k] = x * vertices[k, 0] + y * vertices[k, 1] + z * vertices[k, 2] + origin
    return heights


@lean_kernel
def is_seen_behind(window: Window, states: Array, plane: Array, close: float) -> bool:
    """Readings behind a plane show that it ends before the object, as the near wall of a bin does."""
    matched, behind = 0, 0
    for v in range(states.shape[0]):
        for u in range(states.shape[1]):
            if states[v, u] == MATCH:
                ray = plane[0] * (u - window.cx) / window.fx + plane[1] * (v - window.cy) / window.fy + plane[2]
                matched, behind = matched + 1, behind + (ray * window.depth[v, u] + plane[3] < -2 * close)
    return behind > 0.2 * matched
