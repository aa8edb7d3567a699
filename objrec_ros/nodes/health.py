"""`/diagnostics`, and the warning that says why nothing is coming out."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from objrec_ros.nodes.base import BaseNode
from objrec_ros.nodes.inputs import Inputs
from objrec_ros.nodes.worker import Worker

_log = logging.getLogger(__name__)

_QUIET = 3.0  # seconds with no frame before that is a problem; a warning also shows for this long
_STUCK = 10.0  # seconds on one frame


class Health:
    def __init__(self, node: BaseNode, inputs: Inputs, worker: Worker[Any], idle: Callable[[], bool]) -> None:
        self._node, self._inputs, self._worker, self._idle = node, inputs, worker, idle
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._timings: deque[tuple[float, float]] = deque(maxlen=100)
        self._published = self._objects = self._assembled = 0
        self._problems: Counter[str] = Counter()
        self._began = self._reported = self._last_capture = self._last_result = time.monotonic()
        self._counts: Counter[str] = Counter()
        self._heard: list[str] = []
        node.every(1.0, self._report)

    def note_result(self, objects: int, arrived: float, stamp_ns: int) -> None:
        self._last_result, self._published, self._objects = time.monotonic(), self._published + 1, objects
        age = (self._node.get_clock().now().nanoseconds - stamp_ns) / 1e9
        self._timings.append((self._last_result - arrived, age))

    def obstacle(self) -> str:
        """Why no result is coming, as far as can be told."""
        when, _, text = self._node.log.latest
        if time.monotonic() - self._last_capture > _QUIET or not self._inputs.assembler.assembled:
            return self._inputs.waiting_for()
        if self._worker.busy_for < _QUIET and time.monotonic() - when < _QUIET:
            return text
        return "frames arrive, but the search has not finished"

    def _report(self) -> None:
        now, assembler = time.monotonic(), self._inputs.assembler
        for problem in assembler.problems - self._problems:
            _log.warning(f"{problem} ({assembler.problems[problem]} so far)")
        self._problems = assembler.problems.copy()
        if assembler.assembled > self._assembled:
            self._assembled, self._last_capture = assembler.assembled, now
            if (heard := self._inputs.heard()) != self._heard:
                _log.info(f"working from: {', '.join(heard)}")
                self._heard = heard
        level, message = self._state(now)
        values = [KeyValue(key=key, value=str(value)) for key, value in self._values(now).items()]
        name = self._node.get_fully_qualified_name()
        status = DiagnosticStatus(level=level, name=f"{name[1:]}: recognition", message=message, hardware_id=name)
        status.values = values
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _state(self, now: float) -> tuple[bytes, str]:
        if self._worker.busy_for > _STUCK:
            _log.error(f"one frame has been in work for {self._worker.busy_for:.0f} s")
        elif now - self._last_capture > _QUIET:
            _log.warning(f"no results: {self.obstacle()}")
        elif self._last_capture == now and now - self._began > _QUIET and (silent := self._inputs.silent()):
            _log.warning(f"{'; '.join(silent)}: going on without it")
        when, level, text = self._node.log.latest
        if when and now - when < _QUIET:
            return DiagnosticStatus.WARN if level == logging.WARNING else DiagnosticStatus.ERROR, text
        if self._idle():
            return DiagnosticStatus.OK, "waiting for a request"
        if now - self._last_result > _QUIET or not self._published:
            return DiagnosticStatus.WARN, f"no results: {self.obstacle()}"
        return DiagnosticStatus.OK, f"objects found: {self._objects}"

    def _values(self, now: float) -> dict[str, object]:
        assembler, worker = self._inputs.assembler, self._worker
        counts = assembler.received + Counter(results=self._published)
        rates = {name: (counts[name] - self._counts[name]) / (now - self._reported) for name in sorted(counts)}
        self._counts, self._reported = counts, now
        values: dict[str, object] = {f"{name} (Hz)": f"{rate:.1f}" for name, rate in rates.items()}
        values |= {
            "streams heard": ", ".join(self._inputs.heard()),
            "frames assembled": assembler.assembled,
            "frames published": self._published,
            "frames skipped while busy": worker.skipped,
            "frames dropped as bad": worker.refused,
            "frames failed": worker.failed,
        }
        if timings := list(self._timings):
            for name, column in zip(("from arrival", "from stamp"), 1000 * np.transpose(timings), strict=True):
                values[f"latency {name}, median (ms)"] = f"{np.median(column):.1f}"
                values[f"latency {name}, 95th percentile (ms)"] = f"{np.percentile(column, 95):.1f}"
        return values | dict(assembler.problems)
