"""The picture methods: what they find, what they reject, and how long they take. Each prints lines of JSON.

boxes  the RBF detector, by default and as published. FOLDER is a sequence with boxes.csv: 16 evenly spaced pictures
       are learned, and the rest searched, also turned and scaled, and with the object painted out.
views  the hierarchical network. FOLDER holds a folder of crops for each object, in order round a turntable: every
       third is learned, and the next ones are shown turned and scaled, partly hidden, in clutter, and to a library
       that lacks their object.

Without FOLDER, objects are generated.
"""

import argparse
import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from objrec_ros.appearance.generated import clutter, emblem, placed
from objrec_ros.appearance.hierarchical import HierarchicalDetector
from objrec_ros.appearance.pyramid import overlaps, wrapped
from objrec_ros.appearance.rbf import RbfDetector
from objrec_ros.appearance.samples import box_of
from objrec_ros.arrays import Array
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject, Picture
from objrec_ros.results import Detection
from objrec_ros.sample_folders import read_folder
from objrec_ros.settings import Settings
from objrec_ros.settings.appearance import RbfSettings

VGA = (480, 640)
Figures = dict[str, float | str]


def run(detector: RbfDetector | HierarchicalDetector, images: Sequence[Array]) -> tuple[list, Figures]:
    answers, times = [], []
    for pixels in images:
        frame = Frame(images=(View(pixels, Camera(pixels.shape[1], pixels.shape[0], 500.0, 500.0, 0.0, 0.0)),))
        began = time.process_time()
        result = detector.detect(frame)
        times.append((result.seconds, time.process_time() - began))
        answers.append(result.objects)
    seconds, cpu_seconds = np.median(times, axis=0)
    return answers, {"seconds": seconds, "cpu_seconds": cpu_seconds}


def timed_learning(known: KnownObject, method: str) -> tuple[KnownObject, Array]:
    began = np.array([time.perf_counter(), time.process_time()])
    return learn(known, [method]), (time.perf_counter(), time.process_time()) - began


def hits(found: Sequence[Detection], picture: Picture) -> bool:
    return bool(found) and overlaps(np.array(found[0].box), np.array(box_of(picture))) > 0.5


def turned(picture: Picture, rng: np.random.Generator) -> Picture:
    """The whole picture turned and scaled about the object, whose box becomes that of its inscribed ellipse."""
    x, y, width, height = box_of(picture)
    centre, degrees, scale = (x + width / 2, y + height / 2), rng.uniform(-180, 180), np.exp(rng.uniform(-0.3, 0.3))
    warp = cv2.getRotationMatrix2D(centre, degrees, scale)
    size = np.hypot(*(warp[:, :2] * (width, height)).T)
    pixels = cv2.warpAffine(picture.pixels, warp, picture.pixels.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return Picture(pixels, (*(centre - size / 2), *size))


def boxes(folder: Path | None, rng: np.random.Generator) -> Iterator[Figures]:
    if folder:
        pictures = read_folder(folder)
    else:
        thing = emblem(rng)
        pictures = tuple(placed(clutter(rng, VGA), thing, rng.uniform(80, 400, 2)) for _ in range(76))
    chosen = set(np.linspace(0, len(pictures) - 1, 16).round().astype(int))
    tests = [picture for index, picture in enumerate(pictures) if index not in chosen]
    samples = KnownObject("object", pictures=tuple(pictures[index] for index in sorted(chosen)))
    learn(KnownObject("rehearsal", pictures=samples.pictures[:1]), ["rbf"])
    known, (seconds, cpu_seconds) = timed_learning(samples, "rbf")
    yield {"case": "learning", "seconds": seconds, "cpu_seconds": cpu_seconds}

    moved = [turned(picture, rng) for picture in tests]
    erased = [cv2.rectangle(each.pixels.copy(), box_of(each), (each.pixels.mean(),), cv2.FILLED) for each in tests]
    for case, published in (("default", False), ("as published", True)):
        detector = RbfDetector([known], Settings(rbf=RbfSettings(as_published=published)))
        answers, times = run(detector, [picture.pixels for picture in tests])
        yield {
            "case": case,
            "recall": np.mean(list(map(hits, answers, tests))),
            "turned_recall": np.mean(list(map(hits, run(detector, [each.pixels for each in moved])[0], moved))),
            "ghosts_per_frame": np.mean([len(found) for found in run(detector, erased)[0]]),
            **times,
        }


def turntables(folder: Path | None, rng: np.random.Generator) -> dict[str, list[Array]]:
    if folder:
        objects = sorted(each for each in folder.iterdir() if each.is_dir())
        return {each.name: [picture.pixels for picture in read_folder(each)] for each in objects}
    views = {}
    for index in range(8):
        pixels, mask = emblem(rng, (128, 128))
        card = np.where(mask, np.maximum(pixels, 60), 0).astype(np.uint8)
        views[f"card{index}"] = [cv2.resize(card, (width, 128)) for width in range(128, 92, -2)]
    return views


def shown(crop: Array, background: Array | None, hidden: float, rng: np.random.Generator) -> tuple[Array, float, float]:
    """A crop at any turn, on its own backdrop or cut out and laid over a background; its turn and its scale."""
    crop, backdrop = crop.copy(), int(crop[0, -1])
    mask = np.full_like(crop, 255)
    if background is None:
        background = np.full((2 * max(crop.shape),) * 2, backdrop, np.uint8)
    else:
        mask = cv2.morphologyEx(
            mask * (cv2.absdiff(crop, np.full_like(crop, backdrop)) > 20), cv2.MORPH_CLOSE, mask[:15, :15]
        )
    crop[:, : round(hidden * crop.shape[1])] = rng.integers(60, 200)
    turn, scale = rng.uniform(-np.pi, np.pi), rng.uniform(0.8, 1.2)
    centre = np.array(background.shape[::-1]) * rng.uniform(0.45, 0.55, 2)
    return placed(background, (crop, mask), tuple(centre), turn, scale).pixels, turn, scale


def views(folder: Path | None, rng: np.random.Generator) -> Iterator[Figures]:
    crops = turntables(folder, rng)
    samples = [KnownObject(name, pictures=tuple(map(Picture, each[::3]))) for name, each in crops.items()]
    objects, times = zip(*(timed_learning(known, "hierarchical") for known in samples), strict=True)
    seconds, cpu_seconds = np.median(times, axis=0)
    yield {"case": "learning an object", "seconds": seconds, "cpu_seconds": cpu_seconds}

    def trials(name: str, count: int, hidden: float = 0.0, cluttered: bool = False) -> list:
        between = crops[name][1::3]
        return [
            (*shown(between[index], clutter(rng, VGA) if cluttered else None, hidden, rng), name)
            for index in rng.integers(len(between), size=count)
        ]

    detector = HierarchicalDetector(objects, Settings())
    for case, hidden, cluttered in (
        ("any turn", 0.0, False),
        ("a quarter hidden", 0.25, False),
        ("clutter", 0.0, True),
    ):
        tests = [trial for name in crops for trial in trials(name, 3, hidden, cluttered)]
        answers, spent = run(detector, [test[0] for test in tests])
        errors = [
            (abs(np.degrees(wrapped(found[0].rotation - turn))), abs(found[0].scale / scale - 1))
            for found, (_, turn, scale, name) in zip(answers, tests, strict=True)
            if found and found[0].name == name
        ]
        degrees_off, scale_off = np.median(errors or [(np.nan, np.nan)], axis=0)
        wrong = sum(map(len, answers)) - len(errors)
        shares = {"named": len(errors) / len(tests), "wrong_per_picture": wrong / len(tests)}
        yield {"case": case, **shares, "degrees_off": degrees_off, "scale_off": scale_off, **spent}

    rejected, each_spent = [], []
    for left_out in objects:
        detector = HierarchicalDetector([known for known in objects if known is not left_out], Settings())
        answers, spent = run(detector, [test[0] for test in trials(left_out.name, 5)])
        rejected += [not found for found in answers]
        each_spent.append(spent)
    medians = {name: np.median([spent[name] for spent in each_spent]) for name in each_spent[0]}
    yield {"case": "left out", "rejected": np.mean(rejected), **medians}


def main() -> None:
    tasks = {task.__name__: task for task in (boxes, views)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("folder", type=Path, nargs="?", metavar="FOLDER")
    arguments = parser.parse_args()
    for figures in tasks[arguments.task](arguments.folder, np.random.default_rng(0)):
        rounded = {name: value if isinstance(value, str) else round(float(value), 4) for name, value in figures.items()}
        print(json.dumps(rounded), flush=True)


if __name__ == "__main__":
    main()
