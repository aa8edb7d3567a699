"""Rate, latency, memory and start-up of live nodes over DDS, on a simulated table."""

import argparse
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
from objrec_ros.msg import ObjectArray
from rclpy.serialization import deserialize_message

from benchmarks.speed_runs import peak_megabytes
from objrec_ros.nodes.harness import Session, driver_messages, isolate, stamped
from objrec_ros.nodes.stage import SENSORS, Stage
from objrec_ros.sensors.transforms import stamp_ns
from objrec_ros.settings.nodes import NODE_METHODS
from objrec_ros.simulation.parts import demo_parts


class Rig:
    """A learned table and a camera that shows it at a steady rate, with new noise in each of a few frames."""

    def __init__(self, kind: str, objects: int, library: Path, rate: float) -> None:
        self.node, self.library, self.rate = f"{kind}_node", library, rate
        self.stage = Stage(list(islice(cycle(demo_parts()), objects)), clutter=2)
        self.stage.learn(library, NODE_METHODS[self.node])
        frames = [driver_messages(self.stage.frame(*SENSORS[kind])) for _ in range(4)]
        self.frames = cycle([{topic: each for topic, each in frame.items() if topic != "/tf"} for frame in frames])

    def shoot(self, session: Session) -> None:
        session.publish(stamped(next(self.frames), time.time_ns()))

    def film(self, session: Session, seconds: float, shoot=None) -> int:
        """Returns how many frames were sent."""
        began, sent = time.monotonic(), 0
        while time.monotonic() - began < seconds:
            (shoot or self.shoot)(session)
            sent += 1
            session.spin(max(began + sent / self.rate - time.monotonic(), 0.001))
        return sent


def measure(rig: Rig, seconds: float) -> dict[str, str]:
    with Session() as session:  # fills the compiler's cache
        arrays = session.listen(ObjectArray, "objects")
        session.start(rig.node, {"library": rig.library})
        session.until(lambda: len(arrays) > 10, lambda: rig.shoot(session))
    with Session() as session:
        heard = []  # left serialised until the end, so that listening takes little from the node
        session.node.create_subscription(
            ObjectArray, "objects", lambda data: heard.append((time.time_ns(), data)), 100, raw=True
        )
        began = time.time_ns()
        process = psutil.Process(session.start(rig.node, {"library": rig.library}).popen.pid)
        session.until(lambda: heard, lambda: rig.shoot(session))
        start_up = (heard[0][0] - began) / 1e9
        rig.film(session, 2)
        heard.clear()
        busy = sum(process.cpu_times()[:2])
        sent = rig.film(session, seconds)
        busy = sum(process.cpu_times()[:2]) - busy
        megabytes = peak_megabytes(process.pid)
    arrays = [deserialize_message(data, ObjectArray) for _, data in heard]
    delays = [(when - stamp_ns(array.header)) / 1e6 for (when, _), array in zip(heard, arrays, strict=True)]
    return {
        "objects a frame": f"{np.mean([len(array.objects) for array in arrays]):.1f} of {len(rig.stage.names)}",
        "frames in, results out (Hz)": f"{sent / seconds:.1f}, {len(arrays) / seconds:.1f}",
        "image to message, median and 95th percentile (ms)": "{:.0f}, {:.0f}".format(*np.percentile(delays, (50, 95))),
        "CPU a result (ms)": f"{1000 * busy / len(arrays):.0f}",
        "peak memory (MB)": f"{megabytes:.0f}",
        "warm start to first result (s)": f"{start_up:.1f}",
    }


def options(description: str, seconds: float, arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--nodes", nargs="+", choices=SENSORS, default=list(SENSORS))
    parser.add_argument("--objects", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=seconds, help="for each node")
    parser.add_argument("--rate", type=float, default=30.0, help="frames a second")
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> None:
    chosen = options(__doc__, 20, arguments)
    isolate()
    for kind in chosen.nodes:
        with tempfile.TemporaryDirectory() as library:
            figures = measure(Rig(kind, chosen.objects, Path(library), chosen.rate), chosen.seconds)
        print(f"{kind}_node", *(f"  {name}: {value}" for name, value in figures.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
