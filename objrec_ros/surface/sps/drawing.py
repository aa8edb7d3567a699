"""A sheet of what the depth methods make of an object: its important points, spin images and signatures."""

from collections.abc import Sequence

import cv2
import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import inverse, look_at, transform, unit
from objrec_ros.geometry.rendering import render_depth, shading
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.surface.points import sampled
from objrec_ros.surface.spin import spin_images
from objrec_ros.surface.sps.signatures import curvatures, farthest_first, pixel_size, signature_length, signatures

_SIDE, _CAPTION, _SAMPLES = 300, 28, 4
_FOCAL = 3.5 * _SIDE
_CAMERA = Camera(_SIDE, _SIDE, _FOCAL, _FOCAL, _SIDE / 2, _SIDE / 2)
_RED, _BLUE, _BLANK = (40, 40, 230), (200, 90, 0), (250, 232, 215)


def thresholds(settings: Settings) -> list[float]:
    return [settings.sps.curvature_threshold + more for more in (0, 0.04, 0.09, 0.19)]


def draw_learned(known: KnownObject, settings: Settings) -> Array:
    """In BGR. Two views for each threshold, then the spin image and the signature of some numbered points."""
    shape, surface = known.parts["shape"], known.parts["surface"]
    mesh, samples, spacing = Mesh(shape["vertices"], shape["triangles"]), surface["samples"], float(surface["spacing"])
    curvature = curvatures(samples, samples, spacing)
    front = unit(mesh.areas @ mesh.face_normals) if known.model.one_sided else unit(np.array([0.6, -1, 0.7]))
    views = [inverse(look_at(4 * mesh.diameter * way, (0, 0, 0))) for way in (front, -front)]

    pictures, seen = zip(*(_view(mesh, pose, samples, spacing) for pose in views), strict=True)
    rows = [
        [
            _captioned(
                _dotted(picture, pose, samples[visible & (curvature > least)]),
                f"curvature > {least:.3g}: {np.sum(curvature > least)} of {len(samples)}",
            )
            for least in thresholds(settings)
        ]
        for picture, pose, visible in zip(pictures, views, seen, strict=True)
    ]
    curved = samples[seen[0] & (curvature >= np.median(curvature[seen[0]]))]
    chosen = np.resize(curved[farthest_first(curved[:, :3], _SAMPLES)], (_SAMPLES, samples.shape[1]))
    for number, (column, row) in enumerate(_pixels(views[0], chosen), 1):
        at = (int(column), int(row) + _CAPTION)
        cv2.circle(rows[0][0], at, 10, _BLUE, -1, cv2.LINE_AA)
        _write(rows[0][0], str(number), (at[0] - 5, at[1] + 5), (255, 255, 255))

    spins = np.sqrt(spin_images(chosen, samples, spacing, settings.spin)[0])
    rows.append(_numbered([_grey(spin[::-1] / spin.max()) for spin in spins], "spin: alpha right, beta up"))
    reach = settings.sps.reach * signature_length(float(shape["diameter"]))
    images = signatures(chosen, sampled(samples, pixel_size(reach)), reach)
    rows.append(_numbered([_signature(*image) for image in images], "SPS: distance right, angle up"))
    return np.vstack([np.hstack(row) for row in rows])


def _view(mesh: Mesh, camera_from_model: Pose, samples: Array, spacing: float) -> tuple[Array, Array]:
    """The shaded mesh, and which samples are seen on it."""
    depth = render_depth(mesh, camera_from_model, _CAMERA)
    picture = _grey(np.where(depth > 0, 1 - 0.9 * shading(depth, _CAMERA), 0))
    (columns, rows), placed = _pixels(camera_from_model, samples).T, transform(camera_from_model, samples[:, :3])
    facing = samples[:, 3:6] @ camera_from_model[2, :3] < 0
    return picture, facing & (np.abs(placed[:, 2] - depth[rows, columns]) < spacing)


def _pixels(camera_from_model: Pose, points: Array) -> Array:
    return _CAMERA.project(transform(camera_from_model, points[:, :3])).round().clip(0, _SIDE - 1).astype(int)


def _dotted(picture: Array, camera_from_model: Pose, points: Array) -> Array:
    picture = picture.copy()
    for pixel in _pixels(camera_from_model, points).tolist():
        cv2.circle(picture, pixel, 2, _RED, -1, cv2.LINE_AA)
    return picture


def _grey(darkness: Array) -> Array:
    return np.repeat(255 * (1 - darkness.clip(0, 1))[..., None], 3, axis=2).astype(np.uint8)


def _signature(filled: Array, filled_beta: Array) -> Array:
    """As in the paper, dark is a large change of normal. Pixels that no surface falls in are tinted."""
    picture = _grey(filled_beta / np.maximum(filled, 1e-6) / np.pi)
    picture[filled < 0.05] = _BLANK
    return np.ascontiguousarray(np.rot90(picture))


def _numbered(images: Sequence[Array], caption: str) -> list[Array]:
    enlarged = (cv2.resize(image, (_SIDE - 40, _SIDE - 40), interpolation=cv2.INTER_NEAREST) for image in images)
    framed = (
        np.pad(np.pad(image, ((1, 1), (1, 1), (0, 0))), ((0, 8), (19, 19), (0, 0)), constant_values=255)
        for image in enlarged
    )
    return [_captioned(image, f"{number}  {caption}") for number, image in enumerate(framed, 1)]


def _captioned(picture: Array, caption: str) -> Array:
    picture = np.pad(picture, ((_CAPTION, 0), (0, 0), (0, 0)), constant_values=255)
    _write(picture, caption, (19, 19), (0, 0, 0))
    return picture


def _write(picture: Array, text: str, at: tuple[int, int], colour: tuple[int, int, int]) -> None:
    cv2.putText(picture, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.47, colour, 1, cv2.LINE_AA)
