"""Data sets in the layout of the BOP benchmark, read in metres."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Pose
from objrec_ros.errors import InputError, concerning
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.mesh_files import read_mesh
from objrec_ros.geometry.poses import make_pose, unit
from objrec_ros.library.known import KnownObject
from objrec_ros.sensors.images import metres, unpack

VISIBLE_ENOUGH = 0.1  # the share of an object that must be seen for it to count
_TURN_STEPS = 315  # so that no vertex moves by more than 1% of the diameter in a step


@dataclass(frozen=True, eq=False)
class Instance:
    name: str
    camera_from_object: Pose
    visible: float
    is_target: bool  # whether it counts towards recall


@dataclass(frozen=True, eq=False)
class Sample:
    scene: int
    image: int
    path: Path  # of the depth image
    camera: dict[str, Any]
    truth: tuple[Instance, ...]

    def frame(self) -> Frame:
        with concerning(self.path):
            depth = metres(unpack(self.path.read_bytes()), self.camera.get("depth_scale", 1.0) / 1000)
        return Frame(View(depth, Camera.from_matrix(np.reshape(self.camera["cam_K"], (3, 3)), *depth.shape[::-1])))


@dataclass(frozen=True, eq=False)
class Model:
    mesh: Mesh
    diameter: float
    symmetries: Pose  # (n, 4, 4), the identity among them


def object_number(name: str) -> int | None:
    return int(name[4:]) if name.startswith("obj_") and name[4:].isdecimal() else None


def _name(number: int) -> str:
    return f"obj_{number:06d}"


def _json(path: Path) -> Any:
    with concerning(path):
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise InputError(f"not valid JSON: {error}") from None


class DataSet:
    def __init__(self, root: Path | str, split: str = "test") -> None:
        self.root, self._split = Path(root), split
        self._models: dict[str, Model] = {}

    @cached_property
    def names(self) -> list[str]:
        """Of the objects that are labelled in any frame."""
        return sorted({instance.name for sample in self.samples for instance in sample.truth})

    def known_object(self, name: str) -> KnownObject:
        """With the CAD mesh, to learn from."""
        return KnownObject(name, read_mesh(self._folder("models", "models_cad") / f"{name}.ply", "mm"))

    def model(self, name: str) -> Model:
        """The mesh that errors are measured on."""
        if name not in self._models:
            folder = self._folder("models_eval", "models", "models_cad")
            info = _json(folder / "models_info.json").get(str(object_number(name)), {})
            mesh = read_mesh(folder / f"{name}.ply", "mm")
            self._models[name] = Model(mesh, info.get("diameter", 0) / 1000 or mesh.diameter, _symmetries(info))
        return self._models[name]

    @cached_property
    def samples(self) -> list[Sample]:
        """The frames whose depth is there: of a test split with a list of targets, those on the list."""
        listed = self.root / "test_targets_bop19.json"
        targets = _json(listed) if listed.exists() and self._split.startswith("test") else None
        try:
            counts = targets and {(t["scene_id"], t["im_id"], t["obj_id"]): t["inst_count"] for t in targets}
            scenes = sorted(self._folder(self._split, f"{self._split}_primesense").glob("[0-9]*"))
            samples = [sample for scene in scenes for sample in _scene(scene, counts)]
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"{self.root}: its JSON files are not as BOP's format has them ({error!r})") from None
        if not samples:
            raise InputError(f"{self.root}: has no {self._split}/SCENE/depth/IMAGE.png")
        return samples

    def _folder(self, *names: str) -> Path:
        for name in names:
            if (self.root / name).is_dir():
                return self.root / name
        raise InputError(f"{self.root}: has no folder {' or '.join(names)}, so it is not a BOP data set with that part")


def _scene(folder: Path, counts: dict[tuple[int, int, int], int] | None) -> Iterator[Sample]:
    cameras, truths = _json(folder / "scene_camera.json"), _json(folder / "scene_gt.json")
    infos = _json(folder / "scene_gt_info.json") if (folder / "scene_gt_info.json").exists() else {}
    listed = {key[:2] for key in counts or ()}
    for path in sorted([*folder.glob("depth/*.png"), *folder.glob("depth/*.tif")]):
        scene, image = int(folder.name), int(path.stem)
        if counts and (scene, image) not in listed:
            continue
        labels = truths.get(str(image), [])
        shares = [info["visib_fract"] for info in infos[str(image)]] if infos else [1.0] * len(labels)
        instances, taken = [], Counter[int]()
        for visible, label in sorted(zip(shares, labels, strict=True), key=lambda pair: -pair[0]):
            taken[number := label["obj_id"]] += 1
            is_target = taken[number] <= counts.get((scene, image, number), 0) if counts else visible >= VISIBLE_ENOUGH
            pose = make_pose(np.reshape(label["cam_R_m2c"], (3, 3)), np.ravel(label["cam_t_m2c"]) / 1000)
            instances.append(Instance(_name(number), pose, visible, is_target))
        yield Sample(scene, image, path, cameras[str(image)], tuple(instances))


def _symmetries(info: dict[str, Any]) -> Pose:
    listed = np.reshape(info.get("symmetries_discrete", []), (-1, 4, 4))
    flips = np.vstack([np.eye(4)[None], make_pose(listed[:, :3, :3], listed[:, :3, 3] / 1000)])
    turns, angles = [np.eye(4)[None]], np.arange(1, _TURN_STEPS) * 2 * np.pi / _TURN_STEPS
    for each in info.get("symmetries_continuous", []):
        rotations = Rotation.from_rotvec(angles[:, None] * unit(np.array(each["axis"], float))).as_matrix()
        offset = np.array(each["offset"]) / 1000
        turns.append(make_pose(rotations, offset - rotations @ offset))
    return (np.vstack(turns)[:, None] @ flips).reshape(-1, 4, 4)
