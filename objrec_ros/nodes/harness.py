"""Real nodes in processes of their own, and a node to talk to them: for the demo, the tests and the benchmarks."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import count
from typing import Any, TypeVar

import rclpy
import yaml
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from objrec_ros.frame import Frame
from objrec_ros.nodes.base import LATCHED_TRANSFORMS
from objrec_ros.nodes.player import as_ros_message
from objrec_ros.sensors.recording import frame_messages

Value = TypeVar("Value")

# Seconds. A first start compiles, maybe on a busy machine.
PATIENCE = float(os.environ.get("OBJREC_PATIENCE", 300))
_numbers = count()


def isolate() -> None:
    """Keep this process and its children on loopback, and off the user's own domain."""
    domains = [each for each in range(30, 100) if str(each) != os.environ.get("ROS_DOMAIN_ID")]
    os.environ["ROS_DOMAIN_ID"] = str(domains[os.getpid() % len(domains)])
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.pop("ROS_STATIC_PEERS", None)
    os.environ.pop("ROS_DISCOVERY_SERVER", None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


class Process:
    def __init__(self, *command: object) -> None:
        self.popen = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._lines: list[str] = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def output(self) -> str:
        return "".join(self._lines)

    def wait(self, timeout: float = PATIENCE) -> int:
        status = self.popen.wait(timeout)
        self._reader.join(5)
        return status

    def stop(self) -> int:
        """As Ctrl-C would."""
        self.popen.send_signal(signal.SIGINT)
        try:
            return self.wait(60)
        finally:
            self.popen.kill()

    def _read(self) -> None:
        assert self.popen.stdout is not None
        with self.popen.stdout as stream:
            for line in stream:
                self._lines.append(line)


class Session:
    """A node in a namespace of its own, and the processes that it starts there. Call `isolate` first."""

    def __enter__(self) -> "Session":
        self.namespace = f"/run_{os.getpid()}_{next(_numbers)}"
        self.processes: list[Process] = []
        self._nodes: list[Process] = []
        self._publishers: dict[str, Any] = {}
        self._context = rclpy.Context()
        self._context.init(args=[])
        self.node = Node("harness", namespace=self.namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        return self

    def __exit__(self, *error: object) -> None:
        with ExitStack() as stack:
            stack.callback(self._context.shutdown)
            stack.callback(self.node.destroy_node)
            stack.callback(self._executor.shutdown)
            for process in self.processes:
                stack.callback(process.stop)

    def run(self, *command: object) -> Process:
        self.processes.append(Process(*command))
        return self.processes[-1]

    def ros_arguments(self, parameters: Mapping[str, Any], *remappings: str) -> list[str]:
        words = ["--ros-args", *(word for rule in (f"__ns:={self.namespace}", *remappings) for word in ("-r", rule))]
        for name, value in parameters.items():
            text = yaml.safe_dump(
                [str(value) if isinstance(value, os.PathLike) else value], default_flow_style=True, width=10**6
            )
            words += ["-p", f"{name}:={text.strip()[1:-1]}"]
        return words

    def start(
        self, executable: str, parameters: Mapping[str, Any] | None = None, *remappings: str, file: object = None
    ) -> Process:
        """Returns once the node is ready."""
        first = ["--ros-args", "--params-file", file] if file else []
        process = self.run(executable, *first, *self.ros_arguments(parameters or {}, *remappings))
        self._nodes.append(process)
        self.until(lambda: "]: ready" in process.output)
        return process

    def play(self, bag: object, topics: list[str], *options: object) -> Process:
        """`objrec play`, with these topics moved into the namespace."""
        rules = [word for topic in topics for word in ("--remap", f"{topic}:={self.namespace}{topic}")]
        return self.run("objrec", "play", bag, *rules, *options)

    def listen(self, kind: type, topic: str, quality: Any = 100) -> list[Any]:
        """A list that grows whenever the session waits."""
        messages: list[Any] = []
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), quality)
        return messages

    def publish(self, messages: Mapping[str, Any], quality: Any = 10) -> None:
        """By topic. A publisher is made on first use, and anew for another type."""
        for topic, message in messages.items():
            if topic in self._publishers and self._publishers[topic].msg_type is not type(message):
                self.node.destroy_publisher(self._publishers.pop(topic))
            if topic not in self._publishers:
                chosen = LATCHED_TRANSFORMS if topic.endswith("tf_static") else quality
                self._publishers[topic] = self.node.create_publisher(type(message), topic, chosen)
            self._publishers[topic].publish(message)

    def stop_publishing(self) -> None:
        while self._publishers:
            self.node.destroy_publisher(self._publishers.popitem()[1])

    def send(self, kind: type, service: str, request: Any) -> Any:
        """The future of the response."""
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        return client.call_async(request)

    def call(self, kind: type, service: str, request: Any, meanwhile: Callable[[], object] | None = None) -> Any:
        future = self.send(kind, service, request)
        self.until(future.done, meanwhile)
        return future.result()

    def spin(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)

    def until(
        self, condition: Callable[[], Value], meanwhile: Callable[[], object] | None = None, timeout: float = PATIENCE
    ) -> Value:
        """Wait for a true value, calling `meanwhile` ten times a second."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            for dead in (each for each in self._nodes if each.popen.poll() is not None):
                raise RuntimeError(f"a node ended with status {dead.wait()}:\n{dead.output[-3000:]}")
            if time.monotonic() > deadline:
                raise TimeoutError("the processes said:\n" + "\n".join(each.output[-3000:] for each in self.processes))
            if meanwhile is not None:
                meanwhile()
            self.spin(0.1)
        return value


def driver_messages(frame: Frame) -> dict[str, Any]:
    """What a driver would publish for the frame, by topic. All but TF's topics are relative."""
    return {
        topic if topic.startswith("/tf") else topic[1:]: as_ros_message(message)
        for topic, message in frame_messages(frame).items()
    }


def stamped(messages: Mapping[str, Any], stamp_ns: int) -> Mapping[str, Any]:
    """The same messages, changed in place."""
    for message in messages.values():
        for each in getattr(message, "transforms", [message]):
            each.header.stamp.sec, each.header.stamp.nanosec = divmod(stamp_ns, 10**9)
    return messages
