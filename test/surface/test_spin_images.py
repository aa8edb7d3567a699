import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from objrec_ros.geometry.poses import angle_between, make_pose, transform, unit
from objrec_ros.settings.depth import SpinSettings
from objrec_ros.surface.points import AREA, COLUMNS, sampled
from objrec_ros.surface.spin import BETAS, spin_images
from objrec_ros.surface.spin_index import SpinIndex, cluster
from objrec_ros.surface.turns import Anchors, search_turns, turn_masks

SPACING = 0.008


def oriented(positions, normals, area):
    points = np.zeros((len(positions), COLUMNS), np.float32)
    points[:, :3], points[:, 3:6], points[:, AREA] = positions, normals, area
    return points


def moved(pose, points):
    return oriented(transform(pose, points[:, :3]), points[:, 3:6] @ pose[:3, :3].T, points[:, AREA])


def hills():
    x, y = np.mgrid[-0.08:0.08:0.003, -0.08:0.08:0.003]
    z = 0.02 * np.sin(45 * x + 1) * np.cos(30 * y + 12 * x) + 1.5 * x * y
    slopes = np.gradient(z, 0.003)
    normals = unit(np.dstack([-slopes[0], -slopes[1], np.ones_like(z)])).reshape(-1, 3)
    return oriented(np.dstack([x, y, z]).reshape(-1, 3), normals, 0.003**2 / normals[:, 2])


def test_a_neighbour_is_shared_between_four_bins():
    centre = oriented([(0, 0, 0)], [(0, 0, 1)], 0)
    neighbour = oriented(np.array([(0.6 * 2.25, 0.8 * 2.25, -1.5)]) * SPACING, [(0, 0, 1)], SPACING**2)
    (image,), _ = spin_images(centre, neighbour, SPACING, SpinSettings(support_distance=7))
    assert np.allclose(image[BETAS // 2 - 2 : BETAS // 2, 2:4], [[0.375, 0.125], [0.375, 0.125]], atol=1e-5)
    assert image.sum() == pytest.approx(1)


@pytest.mark.parametrize(("distance", "angle", "counted"), [(8, 1.4, 1), (4, 1.4, 0), (8, 0.9, 0)])
def test_support_distance_and_angle_limit_what_is_counted(distance, angle, counted):
    neighbour = oriented([(5 * SPACING, 0, 0)], [(np.sin(1), 0, np.cos(1))], SPACING**2)
    images, _ = spin_images(oriented([(0, 0, 0)], [(0, 0, 1)], 0), neighbour, SPACING, SpinSettings(distance, angle))
    assert images.sum() == pytest.approx(counted)


def test_spin_images_do_not_change_with_pose():
    samples = sampled(hills(), SPACING)
    elsewhere = moved(make_pose(Rotation.random(random_state=1).as_matrix(), (0.1, -0.2, 0.9)), samples)
    here, there = (spin_images(each[::9], each, SPACING, SpinSettings())[0] for each in (samples, elsewhere))
    assert np.abs(here - there).mean() < 1e-3 * here.mean()


@pytest.mark.parametrize("seed", range(4))
def test_one_true_match_gives_the_pose(seed):
    surface = hills()
    samples = sampled(surface, SPACING)
    anchor = samples[np.argmin(np.linalg.norm(samples[:, :2], axis=1))][None]
    anchors = Anchors(anchor, np.array([0]), turn_masks(anchor, surface, SPACING))
    truth = make_pose(Rotation.random(random_state=seed).as_matrix(), (0.1, 0, 0.8))
    centre = moved(truth, anchor)
    _, voters = spin_images(centre, sampled(moved(truth, surface), SPACING), SPACING, SpinSettings())
    (pose,) = search_turns(centre, voters, np.zeros((1, 1), np.int32), anchors, np.eye(4)).frame_from_model
    assert np.degrees(angle_between(pose, truth)) < 360 / 32
    assert np.allclose(transform(pose, anchor[:, :3]), centre[:, :3], atol=1e-5)


def test_the_compressed_index_finds_the_best_correlated_image():
    rng = np.random.default_rng(0)
    library = unit(rng.normal(size=(900, 8)) @ rng.normal(size=(8, 128))).astype(np.float32)
    objects = np.split(library, [400])
    queries = unit(library[::7] + rng.normal(0, 0.01, (129, 128))).astype(np.float32)
    matches = SpinIndex(objects, [cluster(each) for each in objects]).best_matches(queries, 6)
    assert np.mean(np.any(matches == np.arange(0, 900, 7)[:, None], axis=1)) > 0.95
