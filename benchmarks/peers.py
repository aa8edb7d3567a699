"""What a user might take instead, from Open3D and OpenCV. Unlike a recogniser, each is told what a frame holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.raycast import outer_surface
from objrec_ros.library.known import KnownObject
from objrec_ros.results import Detection


@dataclass(frozen=True)
class Hint:
    names: Sequence[str]
    near: float
    far: float


class Fpfh:
    """The largest plane is removed. Then, for each object, RANSAC over FPFH matches and point-to-plane ICP."""

    title = "Open3D FPFH + RANSAC + ICP"

    def __init__(self, objects: Sequence[KnownObject]) -> None:
        import open3d

        open3d.utility.random.seed(0)
        open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
        self._open3d, self._registration = open3d, open3d.pipelines.registration
        self._voxel = 0.05 * np.median([known.mesh.diameter for known in objects])
        self._models = {}
        for known in objects:
            cloud = open3d.geometry.PointCloud()
            cloud.points, cloud.normals = map(open3d.utility.Vector3dVector, outer_surface(known.mesh, self._voxel / 2))
            self._models[known.name] = self._described(cloud)

    def _described(self, cloud: Any) -> tuple[Any, Any]:
        sparse = cloud.voxel_down_sample(self._voxel).normalize_normals()
        around = self._open3d.geometry.KDTreeSearchParamHybrid(5 * self._voxel, 100)
        return sparse, self._registration.compute_fpfh_feature(sparse, around)

    def __call__(self, frame: Frame, hint: Hint) -> Iterator[Detection]:
        geometry, registration, voxel = self._open3d.geometry, self._registration, self._voxel
        depth, camera = frame.depth.pixels, frame.depth.camera
        lens = self._open3d.camera.PinholeCameraIntrinsic(camera.width, camera.height, *camera.intrinsics)
        image = geometry.Image(depth)
        scene = geometry.PointCloud.create_from_depth_image(image, lens, depth_scale=1, depth_trunc=hint.far)
        scene = scene.voxel_down_sample(voxel / 2)
        if len(scene.points) >= 3:
            scene = scene.select_by_index(scene.segment_plane(voxel, 3, 200)[1], invert=True)
        if not scene.has_points():
            return
        scene.estimate_normals(geometry.KDTreeSearchParamHybrid(2 * voxel, 30))
        scene.orient_normals_towards_camera_location()
        sparse, features = self._described(scene)
        checks = [
            registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            registration.CorrespondenceCheckerBasedOnDistance(1.5 * voxel),
        ]
        for name in hint.names:
            model, model_features = self._models[name]
            rough = registration.registration_ransac_based_on_feature_matching(
                model, sparse, model_features, features, False, 1.5 * voxel, checkers=checks
            )
            fine = registration.registration_icp(
                model, scene, voxel, rough.transformation, registration.TransformationEstimationPointToPlane()
            )
            yield Detection(name, fine.fitness, (0, 0, 0, 0), np.array(fine.transformation))


class Sgbm:
    """Disparities from the left and right cameras. It names no objects."""

    title = "OpenCV SGBM, disparities only"

    def __init__(self, objects: Sequence[KnownObject]) -> None:
        self._matcher = cv2.StereoSGBM.create(blockSize=5, P1=200, P2=800, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY)

    def __call__(self, frame: Frame, hint: Hint) -> None:
        self.sixteenths(frame, hint)

    def sixteenths(self, frame: Frame, hint: Hint) -> Array:
        """Of a pixel; negative where there is no match."""
        self._matcher.setNumDisparities(16 * int(_disparity_at_1m(frame) / hint.near / 16 + 1))
        return self._matcher.compute(frame.images[0].pixels, frame.images[1].pixels)


class SgbmFpfh:
    """The usual way from a stereo pair to poses: dense depth, and then a method for depth."""

    title = "OpenCV SGBM + Open3D FPFH"

    def __init__(self, objects: Sequence[KnownObject]) -> None:
        self._stereo, self._poses = Sgbm(objects), Fpfh(objects)

    def __call__(self, frame: Frame, hint: Hint) -> Iterator[Detection]:
        sixteenths = self._stereo.sixteenths(frame, hint)
        depth = np.where(sixteenths > 0, 16 * _disparity_at_1m(frame) / np.maximum(sixteenths, 1), 0)
        return self._poses(Frame(View(depth.astype(np.float32), frame.images[0].camera)), hint)


def _disparity_at_1m(frame: Frame) -> float:
    return frame.images[0].camera.fx * frame.images[1].frame_from_camera[0, 3]


class Templates:
    """Normalised correlation with the middle of the first sample, at 24 turns and a third of the resolution."""

    title = "OpenCV template matching"
    _SHRINK = 3

    def __init__(self, objects: Sequence[KnownObject]) -> None:
        self._templates: dict[str, list[tuple[Array, Array]]] = {known.name: [] for known in objects}
        for known in objects:
            pixels, (x, y, width, height) = known.pictures[0].pixels, known.pictures[0].box
            centre, side = (x + width / 2, y + height / 2), int(0.8 * min(width, height))
            for degrees in range(0, 360, 15):
                warp = cv2.getRotationMatrix2D(centre, degrees, 1)
                middle = cv2.getRectSubPix(cv2.warpAffine(pixels, warp, pixels.shape[::-1]), (side, side), centre)
                self._templates[known.name].append((self._shrunk(middle), _extent(warp, width, height)))

    def _shrunk(self, pixels: Array) -> Array:
        return cv2.resize(pixels, None, fx=1 / self._SHRINK, fy=1 / self._SHRINK, interpolation=cv2.INTER_AREA)

    def __call__(self, frame: Frame, hint: Hint) -> Iterator[Detection]:
        pixels = self._shrunk(frame.images[0].pixels)
        for name in hint.names:
            peaks = []
            for template, extent in self._templates[name]:
                _, score, _, corner = cv2.minMaxLoc(cv2.matchTemplate(pixels, template, cv2.TM_CCOEFF_NORMED))
                centre = self._SHRINK * np.add(corner, len(template) / 2)
                peaks.append(Detection(name, score, (*(centre - extent / 2), *extent)))
            yield max(peaks, key=lambda peak: peak.score)


class Sift:
    """Keypoints in the first sample's box, Lowe's ratio test, and a similarity by RANSAC."""

    title = "OpenCV SIFT"
    _LEAST_MATCHES = 3

    def __init__(self, objects: Sequence[KnownObject]) -> None:
        self._sift, self._models = cv2.SIFT.create(), {}
        for known in objects:
            picture = known.pictures[0]
            mask = cv2.rectangle(np.zeros_like(picture.pixels), picture.box, (255,), cv2.FILLED)
            self._models[known.name] = (picture.box, *self._sift.detectAndCompute(picture.pixels, mask))

    def __call__(self, frame: Frame, hint: Hint) -> Iterator[Detection]:
        points, descriptors = self._sift.detectAndCompute(frame.images[0].pixels, None)
        for name in hint.names:
            (x, y, width, height), own_points, own_descriptors = self._models[name]
            nearest = cv2.BFMatcher().knnMatch(own_descriptors, descriptors, 2)
            matches = [first for first, second in nearest if first.distance < 0.8 * second.distance]
            if len(matches) < self._LEAST_MATCHES:
                continue
            learned = np.array([own_points[each.queryIdx].pt for each in matches])
            warp, agree = cv2.estimateAffinePartial2D(learned, np.array([points[each.trainIdx].pt for each in matches]))
            if agree.sum() >= self._LEAST_MATCHES:
                centre, extent = warp @ (x + width / 2, y + height / 2, 1), _extent(warp, width, height)
                yield Detection(name, agree.mean(), (*(centre - extent / 2), *extent))


def _extent(warp: Array, width: int, height: int) -> Array:
    """Of the ellipse in a box, once warped."""
    return np.hypot(*(warp[:, :2] * (width, height)).T)


PEERS = {"depth": (Fpfh,), "edges": (SgbmFpfh,), "image": (Templates, Sift)}
