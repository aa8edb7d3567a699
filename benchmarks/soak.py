"""Runs each node for ten minutes, with bad frames, publisher restarts and jumps back in time mixed in.

./dev bench soak [--nodes depth stereo appearance] [--seconds 600]
It fails on a crash, a traceback, a stall, or memory that grows by more than 5%.
"""

import copy
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from objrec_ros.msg import ObjectArray
from rclpy.qos import qos_profile_sensor_data

from benchmarks.live import Rig, options
from objrec_ros.nodes.harness import Session, isolate, stamped

STALL = 5.0  # seconds with no result
GROWTH = 0.05
EPISODE = 5.0  # seconds between restarts and loops


class Gremlin:
    """A camera that spoils one frame in thirty, and whose time and quality of service can be changed."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._rng = rig, np.random.default_rng(0)
        self.quality, self.began_ns = 10, time.time_ns()

    def shoot(self, session: Session) -> None:
        messages = dict(next(self._rig.frames))
        if self._rng.random() < 1 / 30:
            self._spoil(messages)
        session.publish(stamped(messages, 10**9 + time.time_ns() - self.began_ns), self.quality)

    def _spoil(self, messages: dict) -> None:
        topic = self._rng.choice(list(messages))
        messages[topic] = message = copy.copy(messages[topic])
        if topic.endswith("camera_info"):
            message.k, message.p = np.zeros(9), np.zeros(12)
            return
        spoilt = {"data": message.data[:1000], "encoding": "nonsense", "step": 3, "height": 0}
        field = self._rng.choice(list(spoilt))
        setattr(message, field, spoilt[field])


def soak(rig: Rig, seconds: float) -> bool:
    with Session() as session:
        heard, memory, gremlin = [], [], Gremlin(rig)
        session.node.create_subscription(ObjectArray, "objects", lambda _: heard.append(time.monotonic()), 10, raw=True)
        node = session.start(rig.node, {"library": rig.library})
        session.until(lambda: len(heard) > 10, lambda: gremlin.shoot(session))
        del heard[:-1]
        for episode in range(max(round(seconds / EPISODE), 4)):
            rig.film(session, EPISODE, gremlin.shoot)
            if node.popen.poll() is not None:
                break
            memory.append(psutil.Process(node.popen.pid).memory_info().rss / 2**20)
            if episode % 2:
                gremlin.began_ns = time.time_ns()
            else:
                session.stop_publishing()
                gremlin.quality = 10 if episode % 4 else qos_profile_sensor_data
        gap = np.diff([*heard, time.monotonic()]).max()
        status = node.stop()
    if status or "Traceback" in node.output:
        print(f"{rig.node} failed, with status {status}:\n{node.output[-5000:]}")
        return False
    _, early, _, late = map(np.median, np.array_split(memory, 4))  # the first quarter is for settling
    print(
        f"{rig.node}: {len(heard)} results, longest gap {gap:.2f} s, "
        f"memory from {early:.0f} to {late:.0f} MB ({late / early - 1:+.1%})",
        flush=True,
    )
    return gap < STALL and late < (1 + GROWTH) * early


def main(arguments: list[str] | None = None) -> None:
    chosen, passed = options(__doc__, 600, arguments), True
    isolate()
    for kind in chosen.nodes:
        with tempfile.TemporaryDirectory() as library:
            passed &= soak(Rig(kind, chosen.objects, Path(library), chosen.rate), chosen.seconds)
    if not passed:
        sys.exit("The soak failed.")


if __name__ == "__main__":
    main()
