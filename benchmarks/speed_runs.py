"""Frames through each interface, and through a peer: in a fresh process, after one frame that is not timed."""

import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import Hint
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import from_quaternion
from objrec_ros.library.known import KnownObject
from objrec_ros.methods import METHODS
from objrec_ros.results import Detection
from objrec_ros.settings import Settings

_NODES = {"depth": "depth_node", "edges": "stereo_node", "image": "appearance_node"}


@dataclass(frozen=True)
class Run:
    seconds: Sequence[float]  # for each frame
    answers: Sequence[Sequence[Detection]] | None  # None where no objects are sought
    megabytes: float
    whole_process: float | None = None  # seconds, for one frame
    cpu_seconds: Sequence[float] | None = None


def api(library: Path, method: str, frames: Sequence[Frame]) -> Run:
    """`Recognizer.detect`."""
    return _apart(partial(_detector, library, method), [(frame,) for frame in frames])


def boundaries(frames: Sequence[Frame]) -> Run:
    return _apart(_reconstructor, [(frame,) for frame in frames])


def peer(kind: type, objects: Sequence[KnownObject], frames: Sequence[Frame], hints: Sequence[Hint]) -> Run:
    sources = [replace(known, parts={}) for known in objects if any(known.name in hint.names for hint in hints)]
    return _apart(partial(kind, sources), list(zip(frames, hints, strict=True)))


def cli(library: Path, method: str, frames: Sequence[Frame]) -> Run:
    """`objrec detect` on a bag: from one line of JSON to the next, so with reading and printing."""
    from objrec_ros.sensors.recording import write_frames

    command = [sys.executable, "-m", "objrec_ros.cli", "detect", "--json", "--library", library, "--method", method]
    stamped = [replace(frame, stamp_ns=second * 10**9) for second, frame in enumerate([frames[0], *frames], 1)]
    with tempfile.TemporaryDirectory() as folder:
        write_frames(every := Path(folder, "every"), stamped)
        write_frames(single := Path(folder, "single"), stamped[:1])
        with subprocess.Popen([*command, every], stdout=subprocess.PIPE) as process:
            heard = [(time.perf_counter(), line, peak_megabytes(process.pid)) for line in process.stdout]
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        began = time.perf_counter()
        subprocess.run([*command, single], stdout=subprocess.DEVNULL, check=True)
        whole_process = time.perf_counter() - began
    times, lines, peaks = zip(*heard, strict=True)
    answers = [[_from_json(each) for each in json.loads(line)["objects"]] for line in lines[1:]]
    return Run(np.diff(times), answers, max(peaks), whole_process)


def node(library: Path, method: str, frames: Sequence[Frame]) -> Run:
    """From publishing a frame to hearing its result. Tracking is off, so that each frame is searched."""
    from objrec_ros.msg import ObjectArray
    from vision_msgs.msg import Detection2DArray

    from objrec_ros.nodes.harness import Session, driver_messages, isolate, stamped
    from objrec_ros.sensors.transforms import stamp_ns

    sense, heard = METHODS[method].sense, {}
    kind, topic = (Detection2DArray, "detections_2d") if sense == "image" else (ObjectArray, "objects")
    isolate()
    with Session() as session:
        session.node.create_subscription(
            kind, topic, lambda array: heard.update({stamp_ns(array.header): (time.time_ns(), array)}), 10
        )
        parameters = {"library": library, "method": [method], "tracking.enabled": False}
        process = session.start(_NODES[sense], parameters)

        def answer(frame: Frame) -> tuple[float, list[Detection]]:
            session.publish(stamped(driver_messages(frame), sent := time.time_ns()))
            when, array = session.until(lambda: heard.get(sent))
            found = map(_from_box, array.detections) if sense == "image" else map(_from_object, array.objects)
            return (when - sent) / 1e9, list(found)

        first = driver_messages(frames[0])
        session.until(lambda: heard, lambda: session.publish(stamped(first, time.time_ns())))
        answer(frames[0])  # by now the node has no frame left to work on
        seconds, answers = zip(*map(answer, frames), strict=True)
        return Run(seconds, answers, peak_megabytes(process.popen.pid))


INTERFACES = {run.__name__: run for run in (api, cli, node)}


def _detector(library: Path, method: str) -> Callable[[Frame], Iterable[Detection]]:
    from objrec_ros.recognizer import Recognizer

    recognizer = Recognizer(library, Settings(method=(method,)))
    return lambda frame: recognizer.detect(frame).objects


def _reconstructor() -> Callable[[Frame], None]:
    from objrec_ros.boundary.stereo import reconstruct, warm_up

    def work(frame: Frame) -> None:
        reconstruct(frame.images, settings)

    settings = Settings().stereo
    warm_up()
    return work


def _apart(build: Callable[[], Callable], calls: Sequence[tuple]) -> Run:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_timed, build, calls).result()


def _timed(build: Callable[[], Callable], calls: Sequence[tuple]) -> Run:
    work, spans, answers = build(), [], []
    for arguments in (calls[0], *calls):
        began = np.array([time.perf_counter(), time.process_time()])
        found = work(*arguments)
        answers.append(None if found is None else list(found))
        spans.append((time.perf_counter(), time.process_time()) - began)
    seconds, cpu_seconds = np.transpose(spans[1:])
    return Run(seconds, None if answers[0] is None else answers[1:], peak_megabytes("self"), cpu_seconds=cpu_seconds)


def peak_megabytes(process: int | str) -> float:
    """0 once the process has ended. `getrusage` would count the memory of the process that started it."""
    rows = map(str.split, Path(f"/proc/{process}/status").read_text().splitlines())
    return sum(int(row[1]) for row in rows if row[0] == "VmHWM:") / 1024


def _from_json(found: dict[str, Any]) -> Detection:
    pose = from_quaternion(found["position"], found["orientation"]) if "position" in found else None
    return Detection(found["name"], found["score"], found["box"], pose)


def _from_object(found: Any) -> Detection:
    from objrec_ros.messages import matrix

    return Detection(found.name, found.score, tuple(found.image_box), matrix(found.pose.pose))


def _from_box(found: Any) -> Detection:
    named, middle, size = (
        found.results[0].hypothesis,
        found.bbox.center.position,
        (found.bbox.size_x, found.bbox.size_y),
    )
    return Detection(named.class_id, named.score, (middle.x - size[0] / 2, middle.y - size[1] / 2, *size))
