import numpy as np
import pytest

from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import unit
from objrec_ros.surface.points import AREA, COLUMNS, sampled, thinned
from objrec_ros.surface.scene import Scene

CAMERA = Camera(640, 480, 570.0, 570.0, 319.5, 239.5)
NORMAL = unit(np.array([0.1, -0.5, -1.0]))


def plane(distance):
    return (-distance / (CAMERA.pixel_rays() @ NORMAL)).astype(np.float32)


def prepared(depth):
    return Scene(View(depth, CAMERA), 0.1, 0.2)


def test_normals_and_the_plane_of_a_table():
    scene = prepared(plane(0.8))
    assert np.allclose(scene.grid.normals[5:-5, 5:-5], NORMAL, atol=2e-3)
    assert np.allclose(scene.regions.planes, [[*NORMAL, 0.8]], atol=1e-3)
    assert len(scene.samples(0.008)) == 0


@pytest.mark.parametrize("on_table", [True, False])
def test_a_flat_face_of_an_object_is_not_taken_for_a_table(on_table):
    depth = plane(0.8) * on_table
    depth[200:290, 280:370] = plane(0.75)[200:290, 280:370]
    scene = prepared(depth)
    samples = scene.samples(0.008)
    assert len(scene.regions.planes) == on_table
    assert np.allclose(samples[:, :3] @ NORMAL, -0.75, atol=1e-3)
    z = depth[245, 325]
    assert samples[:, AREA].sum() == pytest.approx((90 * z / 570) ** 2 * z / 0.75, rel=0.05)


def test_a_board_seen_aslant_is_still_a_plane():
    rays = CAMERA.pixel_rays()
    depth = 0.2 / np.maximum(rays[..., 1], 1e-3)  # the camera is 0.2 m above it, and looks along it
    on_board = (abs(depth - 1) < 0.15) & (abs(rays[..., 0] * depth) < 0.05)
    assert np.allclose(prepared((depth * on_board).astype(np.float32)).regions.planes, [[0, -1, 0, 0.2]], atol=0.01)


@pytest.mark.parametrize("sigma", [0.001, 0.004])
def test_noise_is_measured_from_the_image(sigma):
    noise = np.random.default_rng(0).normal(0, sigma, (480, 640))
    assert prepared((1 + noise).astype(np.float32)).grid.noise == pytest.approx(sigma / 2, rel=0.2)  # means of four


def test_both_sides_of_a_thin_wall_keep_their_samples():
    x, y = np.mgrid[0.001:0.08:0.002, 0.001:0.08:0.002].reshape(2, -1)
    points = np.zeros((2, len(x), COLUMNS), np.float32)
    points[..., 0], points[..., 1], points[..., AREA] = x, y, 0.002**2
    points[..., 2], points[..., 5] = [[0.003], [0.002]], [[1], [-1]]
    samples = sampled(points.reshape(-1, COLUMNS), 0.008)
    assert sorted(samples[:, 5]) == [-1] * 100 + [1] * 100
    assert 15 <= len(thinned(samples, 0.008, 40)) <= 40
