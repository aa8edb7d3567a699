"""How a mesh looks from one direction: where an image of it would have edges, and where it would have none.

Everything comes from ray casts, so winding, inner faces and the way the mesh was triangulated do not matter, a tight
fillet counts as a crease, and the outline of a rounded part is the one that this direction sees.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.compiled import kernel
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import inverse, look_at, transform, unit
from objrec_ros.geometry.raycast import RayCaster

PIXELS_ACROSS = 160  # of the part's diameter
PLAIN_STRIDE = 5  # pixels between the samples of plain surface
OUTLINE = 1.0  # the salience of an edge against the background; inner edges have less

_DISTANCE = 6.0  # diameters
_MARGIN = 6  # pixels
_JUMP = 3.0  # pixel widths of depth that make a step
_FAINTEST = 0.13  # change of the normal a pixel, after smoothing: a crease of about 25 degrees
_GENTLE = 0.045  # and the change below which shading makes no edge
_PROFILE = np.linspace(-1.5, 1.5, 10)  # pixels across an edge
_MOST_SAMPLES = 640
_CLOSEST = 2.0  # pixels between samples


@dataclass(frozen=True, eq=False)
class Rendering:
    camera: Camera
    model_from_camera: Pose
    depth: Array  # 0 off the part
    normals: Array  # in the camera's frame; 0 off the part
    pixel: float  # metres that a pixel spans at the part
    changes: Array  # see `_changes`
    smoothed: Array  # the same, blurred


def render(caster: RayCaster, mesh: Mesh, direction: Array) -> Rendering:
    model_from_camera = look_at(_DISTANCE * mesh.diameter * direction, (0, 0, 0))
    focal, corners = PIXELS_ACROSS * _DISTANCE, transform(inverse(model_from_camera), mesh.extremes)
    seen = focal * corners[:, :2] / corners[:, 2:]
    centre = _MARGIN - seen.min(axis=0)
    width, height = (seen.max(axis=0) + centre + _MARGIN + 1).astype(int).tolist()
    camera = Camera(width, height, focal, focal, *centre)
    depth, normals = _cast(caster, model_from_camera, camera.pixel_rays())
    pixel = mesh.diameter / PIXELS_ACROSS
    changes = _changes(depth, normals, pixel)
    return Rendering(camera, model_from_camera, depth, normals, pixel, changes, cv2.GaussianBlur(changes, (5, 5), 0.9))


def _cast(caster: RayCaster, model_from_camera: Pose, rays: Array) -> tuple[Array, Array]:
    turn = model_from_camera[:3, :3].astype(np.float32)
    hits = caster.cast(model_from_camera[:3, 3], rays.astype(np.float32) @ turn.T)
    return np.where(hits.meshes >= 0, hits.distances, np.float32(0)), hits.normals @ turn


def edge_samples(caster: RayCaster, seen: Rendering) -> Array:
    """Rows of position, direction across the edge and salience. Any first few are spread over the clearest edges."""
    ridges = _ridges(seen.smoothed)
    ridges = ridges[_spread(ridges)]
    across = np.column_stack([ridges[:, 2:4], np.zeros(len(ridges))])
    profiles = ridges[:, None, :2] + _PROFILE[:, None] * ridges[:, None, 2:4]
    depth, normals = _cast(caster, seen.model_from_camera, seen.camera.rays(profiles[..., 0], profiles[..., 1]))
    offsets, depths, salience = _locate(depth, normals, seen.pixel).T
    rays = seen.camera.rays(*(ridges[:, :2] + offsets[:, None] * ridges[:, 2:4]).T)
    across[:, 2] = -np.sum(across * rays, axis=1)  # the normal of the plane through the edge and the eye
    positions = transform(seen.model_from_camera, rays * depths[:, None])
    return np.column_stack([positions, unit(across) @ seen.model_from_camera[:3, :3].T, salience])[salience > 0]


def plain_samples(seen: Rendering) -> Array:
    """Rows of position, on a grid, and flatness, which is 0 near an edge of any kind."""
    around, grid = np.ones((PLAIN_STRIDE + 2, PLAIN_STRIDE + 2), np.uint8), np.s_[::PLAIN_STRIDE, ::PLAIN_STRIDE]
    rough = cv2.dilate(np.einsum("ijk,ijk->ij", seen.changes, seen.changes), around)[grid]
    bending = cv2.blur(np.einsum("ijk,ijk->ij", seen.smoothed, seen.smoothed), around.shape)[grid]
    flatness = (rough < 2 * _FAINTEST**2) / (1 + (bending / _GENTLE**2) ** 2)
    inside = seen.depth[grid] > 0
    rows, columns = (PLAIN_STRIDE * each for each in np.nonzero(inside))
    positions = transform(seen.model_from_camera, seen.camera.rays(columns, rows) * seen.depth[rows, columns, None])
    return np.column_stack([positions, flatness[inside]])


@kernel
def _changes(depth: Array, normals: Array, pixel: float) -> Array:
    """Along x and then y, the central differences of the normal and a signed mark on steps in depth."""
    height, width = depth.shape
    changes = np.zeros((height, width, 8), np.float32)
    for y in range(height - 1):
        for x in range(width - 1):
            for axis in range(2):
                v, u = y + axis, x + 1 - axis
                if depth[y, x] == 0 and depth[v, u] == 0:
                    continue
                if depth[y, x] == 0 or depth[v, u] == 0:
                    step = 3.0 if depth[y, x] == 0 else -3.0
                else:
                    rise = (depth[v, u] - depth[y, x]) / pixel
                    here = normals[y, x, axis] / max(-normals[y, x, 2], 0.05)
                    there = normals[v, u, axis] / max(-normals[v, u, 2], 0.05)
                    step = 0.6 * ((rise > max(here, there) + _JUMP) - (rise < min(here, there) - _JUMP))
                for c in range(4):
                    half = 0.5 * (step if c == 3 else normals[v, u, c] - normals[y, x, c])
                    changes[y, x, 4 * axis + c] += half
                    changes[v, u, 4 * axis + c] += half
    return changes


@kernel
def _ridges(changes: Array) -> Array:
    """Column, row, direction and strength of the maxima of Di Zenzo's gradient of several channels."""
    height, width, _ = changes.shape
    field, ridges, count = np.zeros((height, width, 3)), np.empty((height * width, 5)), 0
    for y in range(height):
        for x in range(width):
            xx = xy = yy = 0.0
            for c in range(4):
                along, down = changes[y, x, c], changes[y, x, 4 + c]
                xx, xy, yy = xx + along * along, xy + along * down, yy + down * down
            strength = np.sqrt((xx + yy + np.sqrt((xx - yy) ** 2 + 4 * xy * xy)) / 2)
            field[y, x, 0], field[y, x, 1], field[y, x, 2] = strength, xx - yy, 2 * xy
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            strength = field[y, x, 0]
            if strength > _FAINTEST:
                angle = np.arctan2(field[y, x, 2], field[y, x, 1]) / 2
                cosine, sine = np.cos(angle), np.sin(angle)
                u, v = (1, 0) if cosine > abs(sine) else (0, 1)
                if field[y - v, x - u, 0] < strength >= field[y + v, x + u, 0]:
                    ridges[count, 0], ridges[count, 1], ridges[count, 2], ridges[count, 3] = x, y, cosine, sine
                    ridges[count, 4] = strength
                    count += 1
    return ridges[:count]


@kernel
def _spread(ridges: Array) -> Array:
    """Farthest-point sampling, in which strong edges seem farther."""
    x, y = ridges[:, 0].astype(np.float32), ridges[:, 1].astype(np.float32)
    apart, weights = np.full(len(x), 1e6, np.float32), np.minimum(ridges[:, 4], 0.6).astype(np.float32) ** 2
    chosen = np.empty(_MOST_SAMPLES, np.int64)
    for count in range(_MOST_SAMPLES):
        best, farthest = -1, 0.0
        for i in range(len(x)):
            if apart[i] * weights[i] > farthest and apart[i] >= _CLOSEST**2:
                best, farthest = i, apart[i] * weights[i]
        if best < 0:
            return chosen[:count]
        chosen[count] = best
        u, v = x[best], y[best]
        for i in range(len(x)):
            apart[i] = min(apart[i], (x[i] - u) * (x[i] - u) + (y[i] - v) * (y[i] - v))
    return chosen


@kernel
def _locate(depth: Array, normals: Array, pixel: float) -> Array:
    """The offset, depth and salience of the edge in each profile. A step belongs to its nearer side."""
    found, last = np.zeros((len(depth), 3)), len(_PROFILE) - 1
    for i in range(len(depth)):
        step, stepped, total, moment, contrast = _JUMP * pixel, -1, 1e-9, 0.0, 0.0
        for k in range(last):
            near, far = min(depth[i, k], depth[i, k + 1]), max(depth[i, k], depth[i, k + 1])
            if far - near > step:  # the background, at depth 0, makes the largest step of all
                step, stepped = far - near, k
            turn = 0.0
            for c in range(3):
                turn += (normals[i, k + 1, c] - normals[i, k, c]) ** 2
            total += np.sqrt(turn)
            moment += np.sqrt(turn) * (k + 0.5)
        for c in range(3):
            contrast += (normals[i, last, c] - normals[i, 0, c]) ** 2
        salience = min(0.15 + 0.4 * np.sqrt(contrast), 0.75)
        if stepped >= 0:
            near, far = min(depth[i, stepped], depth[i, stepped + 1]), max(depth[i, stepped], depth[i, stepped + 1])
            place, found[i, 1], found[i, 2] = stepped + 0.5, near if near else far, salience if near else OUTLINE
        else:
            place = moment / total
            k = int(place)
            found[i, 1] = depth[i, k] + (place - k) * (depth[i, k + 1] - depth[i, k])
            found[i, 2] = salience if contrast > 0.1 else 0.0
        found[i, 0] = _PROFILE[0] + place * (_PROFILE[1] - _PROFILE[0])
    return found
