"""Objects, and scenes with their true poses, for the benchmarks: simulated, or from a BOP folder."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.errors import InputError
from objrec_ros.evaluation.bop import DataSet, Sample
from objrec_ros.evaluation.pose_errors import RIGHT
from objrec_ros.fitting.symmetries import in_mesh_frame
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import inverse, look_at, transform
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from objrec_ros.recognizer import Recognizer
from objrec_ros.results import Detection
from objrec_ros.settings import Settings
from objrec_ros.settings.arm import WorkspaceSettings
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import L_RIG, depth_view, grey_views
from objrec_ros.simulation.scenes import Scene, table_scene
from objrec_ros.simulation.solids import box, placed

_RIG_FOLDERS = ("left", "right", "top")


@dataclass(frozen=True)
class Case:
    scene: Scene
    objects: Sequence[KnownObject]  # one for each of the scene's meshes
    frame: Frame


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--bop", type=Path, help="a BOP folder; without one, the demo's parts are simulated")
    parser.add_argument("--scenes", type=int, default=16, help="the most scenes to use")
    parser.add_argument("--method", nargs="+", default=["spin"], help="boundary needs a BOP folder to have rig views")
    return parser


def recognizer_for(options: argparse.Namespace) -> Recognizer:
    table = WorkspaceSettings(support_plane=(0.0, 0.0, float(options.method == ["boundary"]), 0.0))
    settings = Settings(method=tuple(options.method), target_frame="world", workspace=table)
    return Recognizer([learn(known, options.method) for known in unlearned_objects(options.bop)], settings)


def unlearned_objects(bop: Path | None) -> list[KnownObject]:
    if bop:
        data = DataSet(bop)
        return [data.known_object(name) for name in data.names]
    return [KnownObject(name, mesh) for name, mesh in demo_parts().items()]


def rig_paths(sample: Sample) -> list[Path]:
    return [sample.path.parents[1] / folder / sample.path.name for folder in _RIG_FOLDERS]


def rig_views(sample: Sample, camera: Camera) -> tuple[View, ...]:
    """The rectified grey views that a BOP folder may hold beside its depth."""
    pictures = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in rig_paths(sample)]
    if any(pixels is None for pixels in pictures):
        raise InputError(f"boundary needs these pictures: {', '.join(map(str, rig_paths(sample)))}")
    return tuple(View(pixels, camera, at) for pixels, at in zip(pictures, L_RIG, strict=True))


def cases(options: argparse.Namespace, recognizer: Recognizer, count: int = 5, **arrangement: float) -> Iterator[Case]:
    """`count` and the arguments of `table_scene` shape the simulated ones."""
    if options.bop:
        yield from islice(_bop_cases(options.bop, recognizer), options.scenes)
        return
    for seed in range(options.scenes):
        rng = np.random.default_rng(seed)
        objects = [recognizer.objects[index] for index in rng.integers(len(recognizer.objects), size=count)]
        scene = table_scene([known.mesh for known in objects], rng, **arrangement)
        yield Case(scene, objects, sensed(scene, rng, options.method))


def sensed(scene: Scene, rng: np.random.Generator, methods: Sequence[str], stamp_ns: int = 0) -> Frame:
    depth = depth_view(scene, rng) if set(methods) - {"boundary"} else None
    images = grey_views(scene, rng) if "boundary" in methods else ()
    return Frame(depth, images, stamp_ns, target_from_frame=scene.world_from_camera)


def match(found: Detection, objects: Sequence[KnownObject], truths: Pose) -> tuple[int, Pose] | None:
    """Which true object this is, and its pose turned by symmetry to lie nearest; None for a wrong detection."""
    for index, (known, truth) in enumerate(zip(objects, truths, strict=True)):
        if known.name == found.name:
            twin = in_mesh_frame(known).nearest(truth, found.frame_from_object)
            off = transform(twin, known.mesh.extremes) - transform(found.frame_from_object, known.mesh.extremes)
            if np.linalg.norm(off, axis=1).max() < RIGHT * known.mesh.diameter:
                return index, twin
    return None


def _bop_cases(folder: Path, recognizer: Recognizer) -> Iterator[Case]:
    by_name = {known.name: known for known in recognizer.objects}
    for sample in DataSet(folder).samples:
        frame, objects = sample.frame(), [by_name[instance.name] for instance in sample.truth]
        poses = np.array([instance.camera_from_object for instance in sample.truth])
        scene = _on_table(frame.depth, objects, poses)
        images = rig_views(sample, frame.depth.camera) if "boundary" in recognizer.settings.method else ()
        yield Case(scene, objects, replace(frame, images=images, target_from_frame=scene.world_from_camera))


def _on_table(view: View, objects: Sequence[KnownObject], camera_from_object: Pose) -> Scene:
    """The labelled objects on the largest plane in the depth image."""
    import open3d

    points = (view.camera.pixel_rays() * view.pixels[..., None])[view.pixels > 0][::20]
    open3d.utility.random.seed(0)
    plane: Array = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)).segment_plane(0.002, 3, 300)[0]
    plane *= np.sign(plane[3])
    middle = camera_from_object[:, :, 3].mean(axis=0)
    foot = middle[:3] - (plane @ middle) * plane[:3]
    world_from_camera = inverse(look_at(foot, foot + plane[:3]))
    table = placed(box(3, 3, 0.03), (0, 0, -0.03))
    meshes = tuple(known.mesh for known in objects)
    return Scene(meshes, world_from_camera @ camera_from_object, (table,), world_from_camera, view.camera)
