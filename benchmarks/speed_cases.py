"""The objects and labelled frames that `speed` runs on. Frames stay the same whatever the size of the library."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from benchmarks.cases import match, rig_paths, rig_views
from benchmarks.peers import Hint
from objrec_ros.appearance.generated import clutter, emblem, placed
from objrec_ros.appearance.pyramid import overlaps
from objrec_ros.arrays import Pose
from objrec_ros.errors import InputError
from objrec_ros.evaluation.bop import VISIBLE_ENOUGH, DataSet
from objrec_ros.evaluation.pose_errors import RIGHT, mssd
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh_files import MESH_SUFFIXES, read_mesh
from objrec_ros.library.known import KnownObject
from objrec_ros.library.store import object_name
from objrec_ros.results import Detection
from objrec_ros.simulation.parts import demo_parts, random_shape
from objrec_ros.simulation.render import depth_view, grey_views
from objrec_ros.simulation.scenes import VGA, table_scene

Size = tuple[int, int]  # width and height

EXTRA = "extra_"  # starts the name of each of the user's extra meshes


@dataclass(frozen=True)
class Label:
    name: str
    is_target: bool  # whether it counts towards recall
    fits: Callable[[Detection, KnownObject], bool]
    distance: float = 0.0


@dataclass(frozen=True)
class Shot:
    frame: Frame
    labels: Sequence[Label]

    def hint(self, objects: dict[str, KnownObject]) -> Hint:
        names = sorted({label.name for label in self.labels if label.is_target and label.name in objects})
        distances = [label.distance for label in self.labels] or [1.0]
        return Hint(names, 0.8 * min(distances), 1.25 * max(distances))


def tally(
    shots: Sequence[Shot], answers: Sequence[Sequence[Detection]], objects: dict[str, KnownObject]
) -> tuple[int, int, list[str]]:
    """The targets found, all the targets in the library, and the name of each wrong report."""
    hits, targets, wrong = 0, 0, []
    for shot, answer in zip(shots, answers, strict=True):
        free = [label for label in shot.labels if label.name in objects]
        targets += sum(label.is_target for label in free)
        for found in answer:
            label = next((each for each in free if each.name == found.name and each.fits(found, objects[each.name])), 0)
            if label:
                free.remove(label)
                hits += label.is_target
            else:
                wrong.append(found.name)
    return hits, targets, wrong


class Tables:
    """The demo's parts and two strangers on a table. Random shapes fill the library."""

    name = "tables"

    def objects(self) -> Iterator[KnownObject]:
        yield from (KnownObject(name, mesh) for name, mesh in demo_parts().items())
        for seed in count(1):  # [1, 0] is the same seed as 1, and would learn that scene's stranger
            yield KnownObject(f"shape_{seed}", random_shape(np.random.default_rng([1, seed])))

    def shots(self, sense: str, size: Size | None, frames: int) -> Iterator[Shot]:
        parts = demo_parts()
        for seed in range(frames):
            rng = np.random.default_rng(seed)
            scene = replace(table_scene(list(parts.values()), rng, clutter=2), camera=_fitted(VGA, size))
            frame = Frame(depth_view(scene, rng)) if sense == "depth" else Frame(images=grey_views(scene, rng))
            truths = zip(parts, scene.camera_from_object, scene.visible_fractions >= VISIBLE_ENOUGH, strict=True)
            yield Shot(frame, [Label(name, seen, partial(self._fits, pose), pose[2, 3]) for name, pose, seen in truths])

    @staticmethod
    def _fits(truth: Pose, found: Detection, known: KnownObject) -> bool:
        return match(found, [known], truth[None]) is not None


class Cards:
    """Five printed cards and a stranger at any turn in clutter. A larger picture has more clutter, not larger cards."""

    name = "cards"

    def objects(self) -> Iterator[KnownObject]:
        for seed in count():
            card = emblem(np.random.default_rng(seed))
            pictures = tuple(placed(np.full((240, 320), grey, np.uint8), card, (160, 120)) for grey in (105, 135))
            yield KnownObject(f"card_{seed}", pictures=pictures)

    def shots(self, sense: str, size: Size | None, frames: int) -> Iterator[Shot]:
        camera = _fitted(VGA, size)
        for seed in range(frames):
            rng = np.random.default_rng([1, 1 + seed])  # [1, 0] is the same seed as 1, which makes a learned card
            cards = {f"card_{index}": emblem(np.random.default_rng(index)) for index in range(5)}
            cards["stranger"] = emblem(rng)
            pixels, labels = clutter(rng, (camera.height, camera.width)), []
            for (name, card), cell in zip(cards.items(), rng.permutation(6), strict=True):
                centre = (cell % 3 + 0.5) * camera.width / 3, (cell // 3 + 0.5) * camera.height / 2
                picture = placed(pixels, card, centre, rng.uniform(-np.pi, np.pi), rng.uniform(0.9, 1.1))
                pixels = picture.pixels
                labels.append(Label(name, True, partial(self._fits, picture.box)))
            yield Shot(Frame(images=(View(pixels, camera),)), labels)

    @staticmethod
    def _fits(box: Sequence[int], found: Detection, known: KnownObject) -> bool:
        return overlaps(np.array(found.box), np.array(box)) > 0.5


class Bop:
    """Evenly spaced frames of a BOP folder. Its labelled objects come first in the library, then the extra meshes."""

    def __init__(self, folder: Path, extra_folders: Sequence[Path]) -> None:
        self.name, self._data, self._extras = f"bop_{_tag(folder)}", DataSet(folder), []
        self.labelled = self._data.names
        self.has_rig = all(path.exists() for path in rig_paths(self._data.samples[0]))
        for extra in extra_folders:
            if not (paths := sorted(path for path in extra.glob("*") if path.suffix.lower() in MESH_SUFFIXES)):
                raise InputError(f"{extra} is not a folder with meshes in it")
            self._extras += paths
        self.most_objects = len(self.labelled) + len(self._extras)

    def objects(self) -> Iterator[KnownObject]:
        yield from map(self._data.known_object, self.labelled)
        for path in self._extras:
            yield KnownObject(object_name(f"{EXTRA}{_tag(path)}_{path.stem}"), read_mesh(path, "mm"))

    def shots(self, sense: str, size: Size | None, frames: int) -> Iterator[Shot]:
        samples = self._data.samples
        for index in np.linspace(0, len(samples) - 1, min(frames, len(samples))).round().astype(int):
            sample = samples[index]
            depth = sample.frame().depth
            frame = Frame(_resampled(depth, size, cv2.INTER_NEAREST))
            if sense == "edges":
                views = rig_views(sample, depth.camera)
                frame = Frame(images=tuple(_resampled(view, size, cv2.INTER_LINEAR) for view in views))
            truths = ((each.name, each.is_target, each.camera_from_object) for each in sample.truth)
            yield Shot(
                frame, [Label(name, target, partial(self._fits, pose), pose[2, 3]) for name, target, pose in truths]
            )

    def _fits(self, truth: Pose, found: Detection, known: KnownObject) -> bool:
        return mssd(self._data.model(known.name), found.frame_from_object, truth) < RIGHT


Source = Tables | Cards | Bop


def _tag(path: Path) -> str:
    """BOP's sets all use the same file names."""
    return f"{zlib.crc32(bytes(path.resolve())):08x}"


def _fitted(camera: Camera, size: Size | None) -> Camera:
    """A camera of that size whose picture just holds this one's."""
    width, height = size or (camera.width, camera.height)
    scale = min(width / camera.width, height / camera.height)
    cx = (camera.cx - (camera.width - 1) / 2) * scale + (width - 1) / 2
    cy = (camera.cy - (camera.height - 1) / 2) * scale + (height - 1) / 2
    return Camera(width, height, scale * camera.fx, scale * camera.fy, cx, cy)


def _resampled(view: View, size: Size | None, interpolation: int) -> View:
    camera = _fitted(view.camera, size)
    warp = (camera.matrix @ np.linalg.inv(view.camera.matrix))[:2]
    pixels = cv2.warpAffine(view.pixels, warp, (camera.width, camera.height), flags=interpolation)
    return replace(view, pixels=pixels, camera=camera)
