from dataclasses import replace

import numpy as np
import pytest
from driver_messages import CAMERA, cloud_message, millimetres, view_of
from scipy.spatial import cKDTree

from objrec_ros.errors import InputError
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh_files import Cloud
from objrec_ros.geometry.poses import from_quaternion, transform, unit
from objrec_ros.geometry.scans import CloudCamera, scan_mesh
from objrec_ros.geometry.surfels import thinned
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import depth_view
from objrec_ros.simulation.scenes import table_scene

DEPTH = millimetres() / 1000
POINTS = CAMERA.pixel_rays() * np.where(DEPTH > 0, DEPTH, np.nan)[..., None]
MOVE = from_quaternion((2.0, -1.0, 0.7), (0.3, -0.5, 0.7, 0.2))


def points_of(depth, camera, cloud_from_camera):
    return transform(cloud_from_camera, (camera.pixel_rays() * depth[..., None])[depth > 0])


@pytest.mark.parametrize(
    "message",
    [
        cloud_message(POINTS),
        cloud_message(POINTS, ">f8"),
        cloud_message(np.nan_to_num(POINTS), step=12),
        cloud_message(POINTS.reshape(-1, 3)),
        cloud_message(np.random.default_rng(0).permutation(POINTS[DEPTH > 0])),
    ],
    ids=["organised", "big-endian doubles", "zeros", "flattened", "shuffled"],
)
def test_a_depth_cameras_cloud_gives_its_image_back(message):
    view = view_of(message)
    np.testing.assert_allclose(view.pixels, DEPTH, atol=1e-6)
    np.testing.assert_allclose(view.camera.matrix, CAMERA.matrix, atol=1e-3)
    np.testing.assert_array_equal(view.frame_from_camera, np.eye(4))


def test_an_organised_cloud_in_another_frame_tells_where_its_camera_was():
    view = view_of(cloud_message(transform(MOVE, POINTS)))
    np.testing.assert_allclose(view.pixels, DEPTH, atol=1e-4)
    np.testing.assert_allclose(view.frame_from_camera, MOVE, atol=1e-4)


@pytest.mark.parametrize("points", [np.empty((0, 3)), np.eye(4)[:, :3], np.full((9, 9, 3), np.nan), np.ones((500, 3))])
def test_next_to_nothing_gives_an_empty_image(points):
    assert not view_of(cloud_message(points)).pixels.any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": b"1234"}, "cut short"),
        ({"fields": []}, "needs fields x, y and z"),
        ({"point_step": 8}, "point_step 8 is too small"),
        ({"width": 10**5, "height": 10**4}, "limit of 20,000,000"),
    ],
)
def test_bad_clouds_are_refused(change, cause):
    with pytest.raises(InputError, match=f"/cam/image: .*{cause}"):
        view_of(replace(cloud_message(POINTS), **change))


def test_a_sparse_surface_hides_a_dense_one_behind_it_and_does_not_grow():
    rng = np.random.default_rng(0)
    steps = np.linspace(-0.1, 0.1, 41)
    plate = np.c_[
        np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2) + rng.normal(0, 0.001, (41**2, 2)), np.ones(41**2)
    ]
    wall = np.c_[rng.uniform(-0.25, 0.25, (20000, 2)), np.full(20000, 1.3)]
    depth, camera, pose = CloudCamera().depth_image(Cloud(np.vstack([plate, wall]), viewpoint=np.zeros(3)))
    rays = camera.pixel_rays() @ pose[:3, :3].T
    reach, z = np.abs(rays[..., :2] / rays[..., 2:]).max(axis=-1), depth * rays[..., 2]
    np.testing.assert_allclose(z[reach < 0.097], 1.0, atol=1e-4)
    around = z[(reach > 0.107) & (reach < 0.18)]
    assert np.mean(np.abs(around - 1.3) < 1e-4) > 0.99 and not np.any(np.abs(around - 1) < 0.1)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_thinned_and_moved_cloud_is_seen_from_about_where_its_sensor_was(seed):
    rng = np.random.default_rng(seed)
    scene = table_scene(list(demo_parts().values()), rng, camera=Camera(320, 240, 290.0, 290.0, 159.5, 119.5))
    view = depth_view(scene, rng)
    points = points_of(view.pixels, view.camera, MOVE)
    points, cloud_camera = points[thinned(points, 30_000)], CloudCamera()
    depth, camera, pose = cloud_camera.depth_image(Cloud(points))
    centre = points.mean(axis=0)
    assert unit(pose[:3, 3] - centre) @ unit(MOVE[:3, 3] - centre) > np.cos(np.radians(30))
    assert np.percentile(cKDTree(points_of(depth, camera, pose)).query(points)[0], 90) < 0.01
    np.testing.assert_array_equal(cloud_camera.depth_image(Cloud(points[1:]))[2][:3, 3], pose[:3, 3])


@pytest.mark.parametrize("all_round", [False, True])
def test_a_scan_becomes_a_mesh_that_faces_outwards(all_round):
    directions = unit(np.random.default_rng(0).normal(size=(4000, 3)))
    points = 0.05 * (directions if all_round else directions[directions[:, 0] > 0.3]) + (0.3, 1, 0.2)
    mesh = scan_mesh(Cloud(points))
    outwards = mesh.vertices - (0.3, 1, 0.2)
    assert mesh.one_sided != all_round
    np.testing.assert_allclose(np.linalg.norm(outwards, axis=1), 0.05, atol=0.001)
    assert mesh.areas.sum() == pytest.approx(4 * np.pi * 0.05**2 * (1 if all_round else 0.35), rel=0.15)
    assert all_round or np.mean(np.sum(mesh.face_normals * outwards[mesh.triangles[:, 0]], axis=1) > 0) > 0.99
