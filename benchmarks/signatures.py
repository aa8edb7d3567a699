"""Surface point signatures on simulated tables, or on the frames of a BOP folder. Each row is a line of JSON.

networks  the four networks: recall, precision, time and size
random    the default network, and the same with its answers replaced by random ones
methods   spin images, signatures, and both pooled
scale     lone copies of 0.5 to 2 times the learned size, and lone strangers, always simulated
"""

import argparse
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.cases import match, unlearned_objects
from objrec_ros.arrays import Array, Pose
from objrec_ros.evaluation.bop import VISIBLE_ENOUGH, DataSet
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import make_pose
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from objrec_ros.recognizer import Recognizer
from objrec_ros.settings import Settings
from objrec_ros.settings.signatures import SpsSettings
from objrec_ros.simulation.parts import random_shape
from objrec_ros.simulation.render import depth_view
from objrec_ros.simulation.scenes import table_scene
from objrec_ros.surface.sps.matching import Network

SPS = Settings(method=("sps",))
SCALES = (0.5, 0.6, 0.75, 0.9, 1.0, 1.1, 1.3, 1.6, 2.0)

Row = dict[str, object]


@dataclass(frozen=True)
class Labelled:
    frame: Frame
    objects: Sequence[KnownObject]
    camera_from_object: Pose
    visible: Array


def labelled_frames(options: argparse.Namespace, objects: Sequence[KnownObject]) -> Iterator[Labelled]:
    if options.bop:
        by_name = {known.name: known for known in objects}
        for sample in DataSet(options.bop).samples[: options.scenes]:
            names, poses, visible = zip(*((t.name, t.camera_from_object, t.visible) for t in sample.truth), strict=True)
            yield Labelled(sample.frame(), [by_name[name] for name in names], np.array(poses), np.array(visible))
        return
    for seed in range(options.scenes):
        rng = np.random.default_rng(seed)
        present = [objects[index] for index in rng.integers(len(objects), size=5)]
        scene = table_scene([known.mesh for known in present], rng, clutter=5)
        yield Labelled(Frame(depth_view(scene, rng)), present, scene.camera_from_object, scene.visible_fractions)


def measured(recognizer: Recognizer, frames: Sequence[Labelled]) -> Row:
    found, right, reported, seconds = 0, 0, 0, []
    for each in frames:
        began = time.process_time()
        result = recognizer.detect(each.frame)
        seconds.append((result.seconds, time.process_time() - began))
        matches = (match(detection, each.objects, each.camera_from_object) for detection in result.objects)
        instances = list({matched[0] for matched in matches if matched})
        found += np.sum(each.visible[instances] >= VISIBLE_ENOUGH)
        right, reported = right + len(instances), reported + len(result.objects)
    wall, cpu = np.median(seconds, axis=0)
    recall = found / sum(np.sum(each.visible >= VISIBLE_ENOUGH) for each in frames)
    return {"recall": recall, "precision": right / max(reported, 1), "seconds": wall, "cpu_seconds": cpu}


def networks(objects: Sequence[KnownObject], frames: Sequence[Labelled]) -> Iterator[Row]:
    for output, kind in product(("coordinates", "scores"), ("image", "projections")):
        settings, began = replace(SPS, sps=SpsSettings(input=kind, output=output)), time.process_time()
        learned = [learn(known, ["sps"], settings) for known in objects]
        learning = (time.process_time() - began) / len(objects)
        size = np.mean([sum(array.nbytes for array in known.parts["sps"].values()) for known in learned])
        figures = measured(Recognizer(learned, settings), frames)
        yield {"input": kind, "output": output, **figures, "learn_cpu_seconds": learning, "kilobytes": size / 1000}


def random(objects: Sequence[KnownObject], frames: Sequence[Labelled]) -> Iterator[Row]:
    """As many points are accepted, and each tries as many library points, but which ones is left to chance."""
    recognizer, real, rng = Recognizer(objects, SPS), Network.match, np.random.default_rng(0)

    def guess(network: Network, inputs: Array, most: int) -> tuple[Array, Array]:
        accepted, candidates = real(network, inputs, most)
        return rng.permutation(len(inputs))[: len(accepted)], rng.choice(network.library, candidates.shape)

    yield {"answers": "network", **measured(recognizer, frames)}
    with patch.object(Network, "match", guess):
        yield {"answers": "random", **measured(recognizer, frames)}


def methods(objects: Sequence[KnownObject], frames: Sequence[Labelled]) -> Iterator[Row]:
    for method in (("spin",), ("sps",), ("spin", "sps")):
        yield {"method": ",".join(method), **measured(Recognizer(objects, Settings(method=method)), frames)}


def scale(objects: Sequence[KnownObject], scenes: int) -> Iterator[Row]:
    """`wrong` counts reports with another name, a wrong pose, or a scale more than 5% off."""
    recognizers = {name: Recognizer(objects, Settings(method=(name,))) for name in ("sps", "spin")}
    for true_scale in (*SCALES, None):
        errors: dict[str, list[float]] = {name: [] for name in recognizers}
        for seed in range(scenes):
            rng, known = np.random.default_rng([seed, int(100 * (true_scale or 0))]), objects[seed % len(objects)]
            scene = table_scene([known.mesh.scaled(true_scale) if true_scale else random_shape(rng)], rng)
            frame = Frame(depth_view(scene, rng))
            for name, recognizer in recognizers.items():
                for found in recognizer.detect(frame).objects:
                    off, truth = (found.scale or 1) / (true_scale or np.inf) - 1, scene.camera_from_object[0]
                    poses = np.array([found.frame_from_object, truth])
                    ours, truth = make_pose(poses[:, :3, :3], poses[:, :3, 3] / (true_scale or 1))
                    is_placed = match(replace(found, frame_from_object=ours), [known], truth[None])
                    errors[name].append(abs(off) if is_placed else np.inf)
        for name, each in errors.items():
            right = [error for error in each if error <= 0.05]
            counts = {"scenes": scenes, "named": len(right), "wrong": len(each) - len(right)}
            yield {"method": name, "scale": true_scale or "stranger", **counts, "worst_error": max(right, default=None)}


def main() -> None:
    trials = {trial.__name__: trial for trial in (networks, random, methods)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="+", choices=[*trials, "scale"])
    parser.add_argument("--bop", type=Path, help="a BOP folder; without one, the demo's parts are simulated")
    parser.add_argument("--scenes", type=int, default=40, help="the most scenes to use; for scale, at each size")
    options = parser.parse_args()
    objects = [learn(known, ["spin"]) for known in unlearned_objects(options.bop)]
    frames = list(labelled_frames(options, objects)) if set(options.trials) & set(trials) else []
    for trial in sorted(options.trials, key=lambda name: name != "networks"):
        if trial != "networks":
            objects = [learn(known, ["sps"], SPS) for known in objects]
        for row in scale(objects, options.scenes) if trial == "scale" else trials[trial](objects, frames):
            rounded = {name: round(value, 3) if isinstance(value, float) else value for name, value in row.items()}
            print(json.dumps({"trial": trial} | rounded), flush=True)


if __name__ == "__main__":
    main()
