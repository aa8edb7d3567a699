"""The part "sps": an object's important points, and a network of its own that knows their signatures."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.spatial import cKDTree

from objrec_ros.arrays import Array, Arrays
from objrec_ros.errors import InputError
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import transform, unit
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.settings.signatures import SpsSettings
from objrec_ros.surface.scene import Scene
from objrec_ros.surface.sps.backpropagation import Slopes, train
from objrec_ros.surface.sps.signatures import (
    curvatures,
    farthest_first,
    important_points,
    network_inputs,
    pixel_size,
    signature_length,
    signatures,
)
from objrec_ros.surface.sps.views import training_views

_MOST_SIGNATURES = 640
_HIDDEN = (128, 96)
_EPOCHS = 8
_OF_EACH_KIND = 80  # points that one view gives at most: on the object, and on clutter
_TARGETS = 4  # library points that share the score of a point between them
_NORMAL_WEIGHT = 2.0  # sample spacings that a turn of the normal by one radian counts as
_RENDERING = 0.35  # its share of the time


def recipe(settings: Settings) -> str:
    sps = settings.sps
    return f"1 {sps.input} {sps.output} {sps.curvature_threshold} {sps.reach} {sps.views} {sps.seed}"


def learn(known: KnownObject, settings: Settings, progress: Callable[[float], None]) -> Arrays:
    sps, surface, rng = settings.sps, known.parts["surface"], np.random.default_rng(settings.sps.seed)
    spacing, diameter = float(surface["spacing"]), float(known.parts["shape"]["diameter"])
    important = np.flatnonzero(curvatures(surface["anchors"], surface["samples"], spacing) > sps.curvature_threshold)
    if not len(important):
        raise _too_flat(known)
    library = important[farthest_first(_features(surface["anchors"][important], spacing), _MOST_SIGNATURES)]
    points, reach = surface["anchors"][library], sps.reach * signature_length(diameter)

    on_object, places, clutter = _examples(known, reach, sps, rng, lambda share: progress(_RENDERING * share))
    distances, nearest = _nearest_twins(places, points, known.parts["symmetry"]["model_from_model"], spacing)
    near = distances[:, 0] < 2.2 * spacing
    if not near.any():
        raise _too_flat(known)
    distances, nearest = distances[near], nearest[near]
    shares = np.exp((distances[:, :1] ** 2 - distances**2) / spacing**2)
    shares = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
    if sps.output == "scores":
        outputs, slopes = len(points), _score_slopes(nearest, shares)
    else:
        outputs, slopes = 3, _coordinate_slopes(as_outputs(points[nearest[:, 0]], diameter))
    weights = train(
        np.vstack([on_object[near], clutter]),
        len(nearest),
        (*_HIDDEN, 1 + outputs),
        slopes,
        _EPOCHS,
        rng,
        lambda share: progress(_RENDERING + (1 - _RENDERING) * share),
    )
    return {name: each.astype(np.float16) for name, each in weights.items()} | {
        "library": library,
        "reach": np.array(reach),
    }


def as_outputs(points: Array, diameter: float) -> Array:
    """Model coordinates in the unit that a network gives them in, which makes them about as large as its other sums."""
    return points[:, :3] * np.float32(8 / diameter)


def _too_flat(known: KnownObject) -> InputError:
    return InputError(f"{known.name} has no important points: lower sps.curvature_threshold, or use the method spin")


def _features(points: Array, spacing: float) -> Array:
    return np.hstack([points[:, :3], _NORMAL_WEIGHT * spacing * points[:, 3:6]])


def _examples(
    known: KnownObject, reach: float, sps: SpsSettings, rng: Generator, progress: Callable[[float], None]
) -> tuple[Array, Array, Array]:
    """The network's inputs at important points of the object, where those are on the model, and inputs at clutter."""
    shape, surface = known.parts["shape"], known.parts["surface"]
    mesh, spacing = Mesh(shape["vertices"], shape["triangles"], known.model.one_sided), float(surface["spacing"])
    on_model = cKDTree(_features(surface["samples"], spacing / 2))
    on_object, places, clutter = [], [], []
    for done, (view, model_from_camera) in enumerate(training_views(mesh, spacing, sps.views, rng)):
        # Beside a much larger object in the library, a small table is not taken for a plane.
        scene = Scene(view, mesh.diameter, mesh.diameter * rng.choice([1, 5], p=[0.9, 0.1]))
        centres = rng.permutation(important_points(scene, spacing, sps.curvature_threshold))
        placed = np.hstack(
            [transform(model_from_camera, centres[:, :3]), unit(centres[:, 3:6] @ model_from_camera[:3, :3].T)]
        )
        hits = np.isfinite(on_model.query(_features(placed, spacing / 2), distance_upper_bound=1.2 * spacing)[0])
        ours, others = np.flatnonzero(hits)[:_OF_EACH_KIND], np.flatnonzero(~hits)[:_OF_EACH_KIND]
        images = signatures(centres[np.append(ours, others)], scene.samples(pixel_size(reach)), reach)
        inputs = network_inputs(images, sps.input)
        on_object.append(inputs[: len(ours)])
        places.append(placed[ours])
        clutter.append(inputs[len(ours) :])
        progress(done / sps.views)
    return np.vstack(on_object), np.vstack(places), np.vstack(clutter)


def _nearest_twins(places: Array, points: Array, symmetries: Array, spacing: float) -> tuple[Array, Array]:
    """For each place, the library points that lie nearest under any symmetry, and how far off they are."""
    twins = [np.hstack([transform(each, points[:, :3]), points[:, 3:6] @ each[:3, :3].T]) for each in symmetries]
    distances, nearest = cKDTree(_features(np.vstack(twins), spacing)).query(_features(places, spacing), _TARGETS)
    return distances, nearest % len(points)


def _score_slopes(nearest: Array, shares: Array) -> Slopes:
    """Of the cross entropy between the scores' softmax and the shares."""

    def slopes(scores: Array, examples: Array) -> Array:
        scores -= scores.max(axis=1, keepdims=True)
        np.exp(np.maximum(scores, -30, out=scores), out=scores)
        scores /= scores.sum(axis=1, keepdims=True)
        np.subtract.at(scores, (np.arange(len(examples))[:, None], nearest[examples]), shares[examples])
        return scores

    return slopes


def _coordinate_slopes(coordinates: Array) -> Slopes:
    """Of the distance, not its square: where a signature fits two places, the mean of them is on neither."""

    def slopes(answers: Array, examples: Array) -> Array:
        errors = answers - coordinates[examples]
        return errors / (np.linalg.norm(errors, axis=1, keepdims=True) + np.float32(0.2))

    return slopes
