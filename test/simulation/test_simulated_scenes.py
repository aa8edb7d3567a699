from itertools import combinations

import numpy as np
import pytest
from scipy.spatial import ConvexHull, cKDTree

from objrec_ros.geometry.poses import transform
from objrec_ros.geometry.raycast import RayCaster
from objrec_ros.simulation.parts import demo_parts, random_shape
from objrec_ros.simulation.render import depth_view, grey_views
from objrec_ros.simulation.scenes import VGA, resting_pose, table_scene
from objrec_ros.simulation.solids import arc, blended, box, prism, rectangle

SMALL = VGA.resized(320, 240)


def volume(mesh):
    return np.sum(mesh.vertices[mesh.triangles[:, 0]] * mesh.face_normals * mesh.areas[:, None]) / 3


def test_solids_enclose_their_volume():
    assert volume(prism(rectangle(10, 6), 2, [arc(1, 0, 2)])) == pytest.approx(2 * (60 - 4 * np.pi), rel=0.002)
    assert volume(blended(np.array([[0, 0, 0, 0, 0, 0, 10.0, 10.0]]), 1.0)) == pytest.approx(4189, rel=0.01)


def test_random_shapes_have_the_promised_size_and_rest_on_their_footprint():
    rng = np.random.default_rng(0)
    for _ in range(40):
        mesh = random_shape(rng)
        assert 0.0499 < mesh.diameter < 0.3001
        points = transform(resting_pose(mesh, rng), mesh.vertices)
        assert points[:, 2].min() == pytest.approx(0, abs=1e-9)
        feet = points[points[:, 2] < 0.02 * mesh.diameter, :2]
        assert ConvexHull(feet, qhull_options="QJ").equations[:, 2].max() < 0.05 * mesh.diameter


def test_objects_on_a_table_keep_their_gap():
    scene = table_scene(list(demo_parts().values()), np.random.default_rng(1), gap=0.01)
    for first, second in combinations(scene.solids[:5], 2):
        assert cKDTree(first.vertices).query(second.vertices)[0].min() >= 0.01


def test_piled_boxes_lie_on_each_other_without_entering():
    scene = table_scene([box(0.08, 0.06, 0.04)] * 6, np.random.default_rng(2), piled=True)
    assert max(solid.vertices[:, 2].min() for solid in scene.solids[:6]) > 0.01
    inner = np.random.default_rng(0).uniform((-0.038, -0.028, 0.002), (0.038, 0.028, 0.038), (3000, 3))
    for first, second in combinations(scene.world_from_object, 2):
        points = transform(np.linalg.inv(first) @ second, inner)
        assert not np.all(np.abs(points - (0, 0, 0.02)) < (0.04, 0.03, 0.02), axis=1).any()


def test_exact_depth_lies_on_the_true_pose_and_shows_the_visible_fraction():
    rng, meshes = np.random.default_rng(3), list(demo_parts().values())
    scene = table_scene(meshes, rng, clutter=6, elevation=0.4, camera=SMALL)
    depth = depth_view(scene, rng, noise=0).pixels
    assert scene.visible_fractions.min() < 0.9
    for mesh, pose, fraction in zip(meshes, scene.camera_from_object, scene.visible_fractions, strict=True):
        alone = RayCaster(mesh.moved(pose)).look(SMALL, np.eye(4)).distances
        assert np.mean(np.abs(alone - depth)[np.isfinite(alone)] < 1e-4) == pytest.approx(fraction, abs=0.05)


def test_depth_noise_grows_with_the_square_of_the_range():
    errors = []
    for distance in (0.5, 1.0):
        rng = np.random.default_rng(4)
        scene = table_scene([box(1, 1, 0.01)], rng, distance=distance, elevation=1.5, camera=SMALL)
        noisy, exact = (depth_view(scene, rng, noise).pixels[80:160, 120:200] for noise in (1, 0))
        errors.append(np.std(np.diff(noisy - exact, 4)[np.abs(np.diff(noisy, 4)) < 0.05]))
    assert errors[1] / errors[0] == pytest.approx(4, rel=0.15)


def test_a_rig_sees_the_true_disparity():
    rng = np.random.default_rng(5)
    scene = table_scene([box(0.08, 0.08, 0.002)], rng, distance=0.5, elevation=np.pi / 2, camera=SMALL)
    centres = []
    for view in grey_views(scene, rng, noise=0):
        patch = view.pixels[40:220, 60:240].astype(float)
        rows, columns = np.nonzero(patch > (patch.max() + np.median(patch)) / 2)
        centres.append((columns.mean(), rows.mean()))
    disparity = SMALL.fx * 0.08 / 0.5
    assert np.subtract(centres[1:], centres[0]) == pytest.approx(np.diag([-disparity, disparity]), abs=0.6)
