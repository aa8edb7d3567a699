"""A simulated table with known poses, against which the demo, the tests and the benchmarks judge live nodes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Pose
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import angle_between, look_at, transform
from objrec_ros.geometry.symmetry import Symmetry
from objrec_ros.learning import teach
from objrec_ros.library.known import KnownObject, Picture
from objrec_ros.library.store import Library
from objrec_ros.messages import matrix, numbers
from objrec_ros.methods import METHODS
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import L_RIG, depth_view, grey_views
from objrec_ros.simulation.scenes import table_scene

CAMERA_FRAME, ROBOT_FRAME = "camera_optical_frame", "base_link"

# Whether each kind of node gets depth, and how many cameras.
SENSORS = {"depth": (True, 0), "stereo": (False, 3), "appearance": (True, 1)}


class Stage:
    """The robot's frame lies on the table, with z up."""

    def __init__(self, names: Sequence[str], clutter: int = 0, seed: int = 0) -> None:
        self.names, self._rng, parts = names, np.random.default_rng(seed), demo_parts()
        self.scene = table_scene([parts[name] for name in names], self._rng, clutter, gap=0.04, elevation=1.0)

    def learn(self, library: Path, methods: Collection[str]) -> None:
        pictures = self._pictures() if any(METHODS[name].source == "pictures" for name in methods) else {}
        for name, mesh in dict(zip(self.names, self.scene.meshes, strict=True)).items():
            teach(Library(library), KnownObject(name, mesh, pictures.get(name, ())), methods)

    def frame(self, depth: bool = True, cameras: int = 0, stamp_ns: int = 10**9) -> Frame:
        """With new noise each time, and depth in millimetres as drivers send it."""
        view = depth_view(self.scene, self._rng) if depth else None
        view = view and replace(view, pixels=np.round(1000 * view.pixels).astype(np.uint16))
        images = grey_views(self.scene, self._rng, L_RIG[:cameras])
        return Frame(view, images, stamp_ns, CAMERA_FRAME, self.scene.world_from_camera)

    def truth(self, frame_id: str) -> Pose:
        return self.scene.world_from_object if frame_id == ROBOT_FRAME else self.scene.camera_from_object

    def error(self, found: Any, frame_id: str) -> tuple[float, float]:
        """Metres and radians from the nearest true pose of that name, up to the symmetry that was published."""
        turns = [(*numbers(each.rotation), each.rotation.w) for each in found.symmetry.discrete]
        rotations = Rotation.from_quat([(0, 0, 0, 1), *turns]).as_matrix()
        axes = np.reshape([numbers(axis) for axis in found.symmetry.axes], (-1, 3))
        symmetry, errors = Symmetry(np.array(numbers(found.symmetry.center)), rotations, axes), []
        for name, true in zip(self.names, self.truth(frame_id), strict=True):
            if name == found.name:
                pose = symmetry.nearest(matrix(found.pose.pose), true)
                errors.append((float(np.linalg.norm(pose[:3, 3] - true[:3, 3])), float(angle_between(pose, true))))
        return min(errors)

    def _pictures(self, count: int = 4) -> dict[str, tuple[Picture, ...]]:
        """Each object boxed in a few pictures from around the camera's place."""
        pictures: dict[str, tuple[Picture, ...]] = dict.fromkeys(self.names, ())
        eye, forward = self.scene.world_from_camera[:3, 3], self.scene.world_from_camera[:3, 2]
        for offset in self._rng.normal(0, 0.04, (count, 3)):
            scene = replace(self.scene, world_from_camera=look_at(eye + offset, eye - forward * eye[2] / forward[2]))
            (view,) = grey_views(scene, self._rng, L_RIG[:1])
            for name, mesh, pose in zip(self.names, scene.meshes, scene.camera_from_object, strict=True):
                outline = scene.camera.project(transform(pose, mesh.extremes))
                x, y, width, height = cv2.boundingRect(np.clip(outline, 0, view.pixels.shape[::-1]).astype(np.int32))
                pictures[name] += (Picture(view.pixels, (x, y, width - 1, height - 1)),)
        return pictures
