"""A point cloud as the depth image of a camera at its viewpoint, or as a mesh."""

from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.errors import InputError
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.mesh_files import Cloud, cleaned
from objrec_ros.geometry.pinhole_clouds import DepthImage, from_grid, from_lattice, is_reading
from objrec_ros.geometry.poses import transform
from objrec_ros.geometry.surfels import make_surfels, photographed, thinned
from objrec_ros.geometry.viewpoint import ViewFinder

_FEWEST = 50
_MOST = 400_000  # points, beyond which a camera's image gains nothing
_STEEPEST = 6.0  # depth over sideways distance, beyond which two pixels lie on different surfaces
_ALL_ROUND = 0.12  # the share that is unseen even from the best place, in a scan of every side


def _readings(cloud: Cloud) -> tuple[Array, Array | None]:
    points = cloud.points.reshape(-1, 3)
    valid = np.flatnonzero(is_reading(points))
    return points.take(valid, axis=0), None if cloud.normals is None else cloud.normals[valid]


class CloudCamera:
    """Takes a depth image of each cloud of one stream. A viewpoint that was searched for is kept while it serves."""

    def __init__(self) -> None:
        self.guessed_viewpoint: Array | None = None

    def depth_image(self, cloud: Cloud) -> DepthImage:
        if cloud.points.ndim == 3 and (found := from_grid(cloud.points)):
            return found
        points, normals = _readings(cloud)
        if (cloud.viewpoint is None or not cloud.viewpoint.any()) and (found := from_lattice(points)):
            return found
        points, normals = _distinct(points, normals)
        if len(points) < _FEWEST:
            return np.zeros((48, 64), np.float32), Camera(64, 48, 64.0, 64.0, 31.5, 23.5), np.eye(4)
        if (viewpoint := cloud.viewpoint) is None:
            viewpoint = ViewFinder(points, normals).viewpoint(self.guessed_viewpoint)
            self.guessed_viewpoint = viewpoint
        return photographed(make_surfels(points), viewpoint)


def _distinct(points: Array, normals: Array | None) -> tuple[Array, Array | None]:
    """No more points than serve, and no copies, which would have no spacing."""
    kept = thinned(points, _MOST)
    kept = kept[np.unique(points[kept] @ (1.0, np.e, np.pi), return_index=True)[1]]
    return points[kept].astype(float), None if normals is None else normals[kept]


def scan_mesh(cloud: Cloud) -> Mesh:
    """One-sided, unless the cloud goes all round its object."""
    points, normals = _distinct(*_readings(cloud))
    if len(points) < 4 * _FEWEST:
        raise InputError(f"has only {len(points)} points and no faces: scan it more densely, or export a mesh")
    if cloud.viewpoint is None:
        finder = ViewFinder(points, normals)
        if finder.unseen(viewpoint := finder.viewpoint()) > _ALL_ROUND:
            return _closed_surface(points)
        cloud = replace(cloud, viewpoint=viewpoint)
    depth, camera, cloud_from_camera = CloudCamera().depth_image(cloud)
    numbers = np.arange(depth.size, dtype=np.int32).reshape(depth.shape)
    a, b, c, d = (corner.ravel() for corner in (numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, :-1], numbers[1:, 1:]))
    triangles = np.vstack([np.column_stack([a, c, b]), np.column_stack([b, c, d])])
    corners = depth.ravel()[triangles]
    whole = np.ptp(corners, axis=1) < corners.min(axis=1) * _STEEPEST / camera.fx
    vertices = transform(cloud_from_camera, (camera.pixel_rays() * depth[..., None]).reshape(-1, 3))
    return cleaned(vertices, triangles[whole], one_sided=True)


def _closed_surface(points: Array) -> Mesh:
    import open3d

    kept = points[thinned(points, 20_000)]
    kept = kept + np.random.default_rng(0).normal(0, 1e-6, kept.shape)  # Qhull fails on an exact sphere or plane
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(kept))
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(12))
    cloud.orient_normals_consistent_tangent_plane(12)
    surface, _ = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, depth=7, n_threads=1)
    invented = open3d.geometry.PointCloud(surface.vertices).compute_point_cloud_distance(cloud)
    surface.remove_vertices_by_mask(np.asarray(invented) > 2 * np.median(make_surfels(kept).spacings))
    return cleaned(np.asarray(surface.vertices), np.asarray(surface.triangles))
