"""Work that is kept off the spinning thread."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import rclpy.task

from objrec_ros.errors import InputError
from objrec_ros.nodes.base import BaseNode

Job = TypeVar("Job")

_log = logging.getLogger(__name__)


class Worker(Generic[Job]):
    """A thread that takes the newest job, and outlives any job's failure."""

    def __init__(self, do: Callable[[Job], None]) -> None:
        self.skipped = self.refused = self.failed = 0
        self._do = do
        self._job: Job | None = None
        self._began: float | None = None
        self._closed = False
        self._change = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._thread.start()

    @property
    def busy_for(self) -> float:
        began = self._began
        return 0.0 if began is None else time.monotonic() - began

    def submit(self, job: Job) -> None:
        with self._change:
            self.skipped += self._job is not None
            self._job = job
            self._change.notify()

    def close(self) -> None:
        with self._change:
            self._closed = True
            self._change.notify()
        self._thread.join(timeout=10)

    def _run(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._job is not None or self._closed)
                job, self._job = self._job, None
            if self._closed or job is None:
                return
            self._began = time.monotonic()
            try:
                self._do(job)
            except InputError as error:
                self.refused += 1
                _log.warning(f"{error}; frame dropped")
            except BaseException as error:
                self.failed += 1
                _log.exception(f"a frame failed with {error!r}, which is a fault of objrec_ros; going on")
            self._began = None


class Waiter:
    """Lets a service callback wait for another thread while the node goes on spinning."""

    def __init__(self, node: BaseNode) -> None:
        self._node = node
        self._waiting: list[tuple[Future[Any], float, Any]] = []
        self._guard = node.create_guard_condition(self._wake)
        self._timer = node.every(0.05, self._wake)
        self._timer.cancel()

    async def wait(self, work: Future[Any], timeout: float = math.inf) -> None:
        """Until the work is done or the time is up."""
        woken = rclpy.task.Future(executor=self._node.executor)
        self._waiting.append((work, time.monotonic() + timeout, woken))
        self._timer.reset()
        work.add_done_callback(lambda _: self._guard.trigger())
        await woken

    def _wake(self) -> None:
        for work, deadline, woken in self._waiting:
            if work.done() or time.monotonic() > deadline:
                woken.set_result(None)
        self._waiting = [each for each in self._waiting if not each[2].done()]
        if not self._waiting:
            self._timer.cancel()
