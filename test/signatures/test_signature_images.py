import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import log_softmax

from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import sphere_directions
from objrec_ros.surface.network import forward
from objrec_ros.surface.points import AREA, COLUMNS
from objrec_ros.surface.scene import Scene
from objrec_ros.surface.sps.backpropagation import _gradients
from objrec_ros.surface.sps.signatures import (
    ANGLES,
    DISTANCES,
    curvatures,
    important_points,
    network_inputs,
    signatures,
)
from objrec_ros.surface.sps.training import _score_slopes

CAMERA = Camera(320, 240, 290.0, 290.0, 159.5, 119.5)


def sphere(radius, count=2000):
    points = np.zeros((count, COLUMNS), np.float32)
    points[:, 3:6] = sphere_directions(count)
    points[:, :3], points[:, AREA] = radius * points[:, 3:6], 4 * np.pi * radius**2 / count
    return points


def test_curvature_of_a_sphere_is_that_of_equation_5():
    points, radius, spacing = sphere(0.06), 0.06, 0.008
    # A neighbour at distance d has 1 - cos = d^2 / 2r^2, and d^2 averages half the squared reach.
    assert curvatures(points[::50], points, spacing) == pytest.approx((3 * spacing / radius) ** 2 / 4, rel=0.08)


@pytest.mark.parametrize("noise", [0.0005, 0.002, 0.004])
def test_a_crease_is_important_and_noise_is_not(noise):
    x = CAMERA.pixel_rays()[..., 0]
    depth = 0.8 / (1 - 0.6 * np.abs(x))
    depth += np.random.default_rng(0).normal(0, noise, depth.shape) * depth**2
    scene = Scene(View(depth.astype(np.float32), CAMERA), 0.1, 10.0)
    from_crease = np.abs(important_points(scene, 0.008, 0.01)[:, 0])
    assert np.sum(from_crease < 0.025) > 40
    assert np.sum(from_crease > 0.04) < 0.002 * len(scene.samples(0.008))


def test_signature_of_a_sphere_has_the_papers_angles():
    points, reach = sphere(0.05, 4000), 0.08
    filled, filled_beta = signatures(points[:1], points, reach)[0]
    half_turns = np.arcsin(np.arange(1, DISTANCES) * reach / DISTANCES / 0.1)
    alphas = np.argmax(filled[:-1], axis=1) * np.pi / (ANGLES - 1)
    assert alphas == pytest.approx(np.pi / 2 - half_turns, abs=0.6 * np.pi / (ANGLES - 1))
    assert filled_beta[:-1].sum(axis=1) / filled[:-1].sum(axis=1) == pytest.approx(2 * half_turns, abs=0.06)
    assert not filled[:, ANGLES // 2 + 1 :].any()


def test_signatures_depend_on_neither_pose_nor_size():
    points = sphere(0.05)
    points[:, :3] *= np.float32((1, 0.7, 1.3))
    moved, turn = points.copy(), Rotation.from_rotvec((0.4, -1.0, 2.0))
    moved[:, :3], moved[:, 3:6] = 1.7 * turn.apply(points[:, :3]) + 0.3, turn.apply(points[:, 3:6])
    moved[:, AREA] *= 1.7**2
    images = signatures(points[::400], points, 0.07)
    assert signatures(moved[::400], moved, 1.7 * 0.07) == pytest.approx(images, abs=0.02)
    assert np.abs(images[0] - images[2]).max() > 0.2


def test_projections_are_the_means_of_columns_and_rows():
    image = np.zeros((1, 2, DISTANCES, ANGLES), np.float32)
    image[0, 1, 2, 5] = DISTANCES * ANGLES
    expected = np.zeros((2, ANGLES + DISTANCES))
    expected[1, 5], expected[1, ANGLES + 2] = ANGLES, DISTANCES
    assert network_inputs(image, "projections")[0] == pytest.approx(expected.ravel())


def test_back_propagation_gives_the_slopes_of_the_loss():
    rng = np.random.default_rng(0)
    weights = [rng.normal(0, 0.5, shape) for shape in ((5, 7), (7, 6), (6, 4))]
    biases = [rng.normal(0, 0.5, each.shape[1]) for each in weights]
    inputs, nearest, shares = rng.normal(size=(6, 5)), rng.integers(3, size=(4, 2)), np.full((4, 2), (0.7, 0.3))
    named = {f"weights{k}": each for k, each in enumerate(weights)} | {
        f"biases{k}": each for k, each in enumerate(biases)
    }

    def loss():
        sums = forward(named, inputs)
        accepting = np.logaddexp(0, -sums[:4, 0]).sum() + np.logaddexp(0, sums[4:, 0]).sum()
        return accepting - np.sum(shares * np.take_along_axis(log_softmax(sums[:4, 1:], axis=1), nearest, axis=1))

    gradients = _gradients(weights, biases, inputs, np.arange(4), _score_slopes(nearest, shares))
    for values, gradient in zip(weights + biases, gradients, strict=True):
        nudge, before = 1e-6 * rng.normal(size=values.shape), loss()
        values += nudge
        assert loss() - before == pytest.approx(np.sum(gradient * nudge), rel=1e-3)
