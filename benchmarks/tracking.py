"""Tracking at 30 Hz: its cost, how still it holds, and how it follows objects, a wrist camera and recordings.

still     each scene is rendered again and again with fresh noise (8 objects, or a BOP frame's own)
moving    an object circles at 0.3 m/s while turning at 90 degrees a second
wrist     the camera circles and swings over still objects; poses are in the robot's frame
disturbed a board sweeps across the view, and then an object is taken away
recorded  the BOP folder's own frames, in order
live      still scenes at the camera's pace, with the search on its thread; times are by the wall clock
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.cases import Case, arguments, cases, match, recognizer_for, sensed
from objrec_ros.geometry.poses import angle_between, make_pose
from objrec_ros.recognizer import Recognizer
from objrec_ros.simulation.scenes import Scene
from objrec_ros.simulation.solids import box, placed
from objrec_ros.tracker import Tracker

RATE = 30
SPEED, TURN_RATE, RADIUS = 0.3, np.radians(90), 0.1


def _circling(seconds: float) -> np.ndarray:
    angle = SPEED * seconds / RADIUS
    return RADIUS * np.array([np.sin(angle), np.cos(angle) - 1, 0])


def _turned(pose: np.ndarray, axis: Sequence[float], angle: float, about: np.ndarray) -> np.ndarray:
    rotation = Rotation.from_rotvec(np.multiply(axis, angle)).as_matrix()
    return make_pose(rotation, about - rotation @ about) @ pose


def at_time(scene: Scene, trial: str, seconds: float) -> Scene:
    if trial == "moving":
        pose = scene.world_from_object[0]
        pose = _turned(pose, (0, 0, 1), TURN_RATE * seconds, pose[:3, :3] @ scene.meshes[0].centre + pose[:3, 3])
        return replace(scene, world_from_object=make_pose(translation=_circling(seconds)) @ pose[None])
    if trial == "wrist":
        swung = _turned(scene.world_from_camera, (0, 0, 1), 0.5 * seconds, np.zeros(3))
        return replace(scene, world_from_camera=make_pose(translation=0.5 * _circling(seconds)) @ swung)
    if trial == "disturbed":
        board = placed(box(0.12, 0.5, 0.01), (0.6 * seconds - 0.3, 0, 0.4)).moved(scene.world_from_camera)
        poses = scene.world_from_object.copy()
        poses[0, 2, 3] -= 5 * (seconds > 1.1)
        return replace(scene, world_from_object=poses, surroundings=(*scene.surroundings, board))
    return scene


def sequences(options: argparse.Namespace, recognizer: Recognizer) -> Iterator[Iterable[Case]]:
    if options.trial == "recorded":
        recorded = enumerate(cases(options, recognizer))
        yield (
            replace(case, frame=replace(case.frame, stamp_ns=n * 10**9 // RATE, target_from_frame=None))
            for n, case in recorded
        )
        return
    count, distance = {"moving": (1, 0.75), "wrist": (5, 0.8)}.get(options.trial, (8, None))
    for seed, case in enumerate(cases(options, recognizer, count, gap=0.02, distance=distance)):
        rng, sequence, kept = np.random.default_rng(seed), [], slice(1 if options.trial == "moving" else None)
        start = replace(
            case.scene, meshes=case.scene.meshes[kept], world_from_object=case.scene.world_from_object[kept]
        )
        for n in range(options.frames):
            scene = at_time(start, options.trial, n / RATE)
            frame = sensed(scene, rng, options.method, n * 10**9 // RATE)
            sequence.append(Case(scene, case.objects[kept], frame))
        yield sequence


def run(sequence: Iterable[Case], recognizer: Recognizer, trial: str, figures: dict[str, list[float]]) -> None:
    live = trial == "live"
    tracker, began = Tracker(recognizer, background=live), time.perf_counter()
    clock = time.perf_counter if live else time.process_time
    ids, poses, truths_of_id = defaultdict(set), defaultdict(list), defaultdict(set)
    for number, case in enumerate(sequence):
        if live:
            time.sleep(max(0.0, began + number / RATE - time.perf_counter()))
        before = clock()
        result = tracker.update(case.frame)
        figures["ms"].append(1000 * (clock() - before))
        if result is None:
            continue
        scene = case.scene
        truths = scene.camera_from_object if case.frame.target_from_frame is None else scene.world_from_object
        right = set()
        for found in result.objects:
            poses[found.id].append(found.frame_from_bounds)
            matched = match(found, case.objects, truths)
            figures["wrong"].append(matched is None)
            if matched:
                index, truth = matched
                right.add(index)
                ids[index].add(found.id)
                truths_of_id[found.id].add(index)
                centre = truth @ [*case.objects[index].mesh.centre, 1]
                figures["error mm"].append(1000 * np.linalg.norm(found.frame_from_bounds[:, 3] - centre))
                figures["error degrees"].append(np.degrees(angle_between(found.frame_from_object, truth)))
        clear = scene.visible_fractions > 0.7 if trial == "disturbed" else np.ones(len(truths))
        figures["shown"] += [index in right for index in np.flatnonzero(clear)]
    tracker.close()
    figures["id changes"] += [len(each) - 1 for each in [*ids.values(), *truths_of_id.values()]]
    for history in map(np.array, poses.values()):
        figures["wander mm"].append(1000 * np.linalg.norm(history[:, :3, 3] - history[0, :3, 3], axis=1).max())
        figures["wander degrees"].append(np.degrees(angle_between(history, history[0]).max()))


def main() -> None:
    parser = arguments(__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("trial", choices=["still", "moving", "wrist", "disturbed", "recorded", "live"])
    parser.add_argument("--frames", type=int, default=45, help="of each rendered sequence")
    options = parser.parse_args()
    recognizer, figures = recognizer_for(options), defaultdict(list)
    for sequence in sequences(options, recognizer):
        run(sequence, recognizer, options.trial, figures)
    report = {
        "frames": len(figures["ms"]),
        "share shown": round(np.mean(figures["shown"]), 3),
        "wrong": int(sum(figures["wrong"])),
        "id changes": sum(figures["id changes"]),
    }
    still = options.trial in ("still", "wrist", "disturbed", "live")
    for name in ("ms", "error mm", "error degrees", *(("wander mm", "wander degrees") if still else ())):
        report[f"{name} (median, 95%, most)"] = (
            np.percentile(figures[name] or [np.nan], [50, 95, 100]).round(1).tolist()
        )
    print(json.dumps(report))


if __name__ == "__main__":
    main()
