"""What every node shares: its life from start to Ctrl-C, logging, and timers."""

import gc
import logging
import re
import signal
import sys
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import rclpy
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from objrec_ros.errors import InputError

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LATCHED_TRANSFORMS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_REPEAT_AFTER = 5.0  # seconds
_log = logging.getLogger(__name__)


@cache
def message_class(name: str) -> Any:
    package, folder, kind = name.split("/")
    return getattr(import_module(f"{package}.{folder}"), kind)


class BaseNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.log = ThrottledLog(self.get_logger())
        package = logging.getLogger("objrec_ros")
        package.handlers, package.propagate = [self.log], False
        package.setLevel(logging.INFO)

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        """A timer that goes on while simulated time stands still."""
        return self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def serve(self, kind: type, name: str, callback: Callable[..., Any]) -> None:
        """A service whose callback may wait without holding up the node's other callbacks."""
        self.create_service(kind, name, callback, callback_group=ReentrantCallbackGroup())

    def close(self) -> None:
        """Stop whatever might still publish."""


class ThrottledLog(logging.Handler):
    """Passes the package's log on to ROS's. A warning or error that comes again at once is only counted."""

    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger
        self._said: dict[str, tuple[float, int]] = {}  # when, and how often it has come since
        self.latest = (0.0, logging.NOTSET, "")  # when, level and text of the last warning or error

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            self._logger.info(record.getMessage())
            return
        now, kind = time.monotonic(), re.sub(r"(?<![\w/])[\d.]+", "", record.getMessage())
        self.latest = (now, record.levelno, record.getMessage())
        when, repeats = self._said.get(kind, (-_REPEAT_AFTER, 0))
        if now - when < _REPEAT_AFTER:
            self._said[kind] = (when, repeats + 1)
            return
        self._said = {key: each for key, each in self._said.items() if now - each[0] < 60} | {kind: (now, 0)}
        text = self.format(record) + (f" ({repeats} more like it)" if repeats else "")
        # rclpy allows each line of code one severity.
        if record.levelno == logging.WARNING:
            self._logger.warning(text)
        else:
            self._logger.error(text)


def run(build: Callable[[], BaseNode]) -> None:
    """Spin on one thread until SIGINT or SIGTERM. A start-up that fails on the user's input ends in one message."""
    node, stopping = None, False

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping, first = True, not stopping
        if node is None and first:
            raise KeyboardInterrupt

    # rclpy's own handlers would shut the context down under a worker that is still publishing.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    try:
        node = build()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        # Both keep latency down: collections skip all that is loaded, and no thread waits long for the interpreter.
        gc.collect()
        gc.freeze()
        sys.setswitchinterval(0.001)
        _log.info("ready")
        while not stopping:
            executor.spin_once(timeout_sec=0.1)
    except KeyboardInterrupt:
        pass
    except InputError as error:
        get_logger("objrec_ros").fatal(str(error))
        sys.exit(1)
    finally:
        if node is not None:
            node.close()
            node.destroy_node()
        rclpy.shutdown()
