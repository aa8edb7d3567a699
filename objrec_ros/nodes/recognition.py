"""The one recognising node. Its methods decide its inputs; it only converts, calls and publishes."""

import logging
import math
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from std_srvs.srv import Trigger

from objrec_ros.errors import InputError
from objrec_ros.frame import Frame
from objrec_ros.messages import ResultMessages
from objrec_ros.methods import METHODS
from objrec_ros.msg import ObjectArray
from objrec_ros.nodes.base import BaseNode, message_class
from objrec_ros.nodes.health import Health
from objrec_ros.nodes.inputs import Inputs
from objrec_ros.nodes.outputs import Outputs
from objrec_ros.nodes.parameters import declare
from objrec_ros.nodes.worker import Waiter, Worker
from objrec_ros.recognizer import Recognizer
from objrec_ros.rehearsal import rehearse_depth_decoding
from objrec_ros.results import Result
from objrec_ros.sensors.capture import Capture
from objrec_ros.settings import Settings
from objrec_ros.settings.nodes import FIXED, NODE_METHODS, RecognitionOptions
from objrec_ros.srv import DetectObjects
from objrec_ros.tracker import Tracker

_log = logging.getLogger(__name__)

DEFAULT_TIMEOUT = 10.0  # seconds
_SAME_CLOCK_NS = 5 * 10**9  # stamps farther than this from the node's time are taken to come from another clock
_SLOW = 0.3  # seconds between frames
_STREAMS = {"edges": ("left", "right", "third"), "image": ("camera", "depth"), "depth": ("depth",)}


def streams_for(senses: Collection[str]) -> list[str]:
    """The leading one first. Beside a rig, the picture methods look at its left camera, as they do in a bag."""
    own = set(senses) - {"image"} if "edges" in senses else senses
    return list(dict.fromkeys(stream for sense in _STREAMS if sense in own for stream in _STREAMS[sense]))


@dataclass(eq=False)
class _Request:
    after_ns: int
    answer: Future[Any] = field(default_factory=Future)


@dataclass(frozen=True)
class _Job:
    capture: Capture
    arrived: float
    unhurried: bool  # there is time to search this very frame, and the next may be long in coming
    requests: list[_Request]


@dataclass(frozen=True)
class _Engine:
    """Replaced whole when the library or a setting changes."""

    recognizer: Recognizer | None  # None while nothing has been taught
    names: list[str]
    messages: ResultMessages


class RecognitionNode(BaseNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        defaults = Settings(method=NODE_METHODS[name]), RecognitionOptions()
        self.settings, self.options = declare(self, defaults, FIXED, self._apply)
        if not self.options.library:
            raise InputError("parameter 'library' is not set: give the folder that `objrec learn --library` wrote")
        senses = {METHODS[method].sense for method in self.settings.method}
        self._outputs = Outputs(self, senses)
        self.load()
        self._tracker: Tracker | None = None
        self._switch_to(self._engine)
        self._epoch, self._last_arrival = 0, -math.inf
        self._requests: list[_Request] = []
        self._loader = ThreadPoolExecutor(1, "loader")
        self._worker = Worker(self._process)
        streams = streams_for(senses)
        if "depth" in streams:
            rehearse_depth_decoding()
        optional = {"third"} if "depth" in senses else {"third", "depth"}
        self._inputs = Inputs(self, streams, optional.intersection(streams), self.settings, self.on_capture)
        self.health = Health(self, self._inputs, self._worker, lambda: self.options.on_demand and not self._requests)
        self.waiter = Waiter(self)
        self.serve(DetectObjects, "~/detect", self._detect)
        self.serve(Trigger, "~/reload_library", self._reload)

    def close(self) -> None:
        self._worker.close()
        self._loader.shutdown(cancel_futures=True)
        if self._tracker is not None:
            self._tracker.close()

    def load(self, settings: Settings | None = None) -> str:
        """Read the library and put it to use. If that fails, the old one stays."""
        settings = settings or self.settings
        recognizer = self.build_recognizer(settings)
        objects = recognizer.objects if recognizer else []
        names = [known.name for known in objects]
        prefix = self.options.frame_prefix or f"{self.get_fully_qualified_name()[1:]}/"
        self._engine = _Engine(recognizer, names, ResultMessages(message_class, objects, prefix))
        self.settings = settings
        self._outputs.publish_models(self._engine.messages)
        _log.info(summary := f"looking for: {', '.join(names) or 'nothing yet'}")
        return summary

    def build_recognizer(self, settings: Settings) -> Recognizer | None:
        return Recognizer(self.options.library, settings)

    async def answer_with(self, work: Callable[[], str], response: Any) -> Any:
        """Change the library on the loading thread, and fill in `success` and `message`."""
        await self.waiter.wait(done := self._loader.submit(work))
        try:
            response.message, response.success = done.result(), True
        except Exception as error:
            response.message = str(error)
            _log.error(f"{error}; the library in use is unchanged", exc_info=not isinstance(error, InputError))
        return response

    def on_capture(self, capture: Capture) -> None:
        other_clock = abs(self.get_clock().now().nanoseconds - capture.stamp_ns) > _SAME_CLOCK_NS
        requests = [each for each in self._requests if other_clock or capture.stamp_ns >= each.after_ns]
        before, self._last_arrival = self._last_arrival, time.monotonic()
        if requests or not self.options.on_demand:
            self._worker.submit(_Job(capture, self._last_arrival, self._last_arrival - before > _SLOW, requests))

    def _process(self, job: _Job) -> None:
        requests = [each for each in job.requests if not each.answer.done()]
        if self.options.on_demand and not requests:
            return
        engine, frame = self._engine, job.capture.frame()
        if (result := self._recognise(engine, frame, job.capture.epoch, job.unhurried or bool(requests))) is None:
            return
        for warning in result.warnings:
            _log.warning(warning)
        array = self._outputs.publish(engine.messages, result, frame.frame_id)
        self.health.note_result(len(result.objects), job.arrived, result.stamp_ns)
        for request in requests:
            request.answer.set_result(array)

    def _recognise(self, engine: _Engine, frame: Frame, epoch: int, search: bool) -> Result | None:
        if engine is not self._in_use:
            self._switch_to(engine)
        if engine.recognizer is None:
            return Result(frame.stamp_ns, frame.frame_id, (), 0.0)
        if self._tracker is None:
            return engine.recognizer.detect(frame)
        if epoch != self._epoch:
            _log.info("time jumped back: tracks, queues and transforms start afresh")
            self._tracker.reset()
            self._epoch, search = epoch, True
        return self._tracker.update(frame, search=search)

    def _switch_to(self, engine: _Engine) -> None:
        self._in_use = engine
        if engine.recognizer is not None and self.settings.tracking.enabled:
            if self._tracker is None:
                self._tracker = Tracker(engine.recognizer, background=True)
            else:
                self._tracker.use(engine.recognizer)

    def _apply(self, settings: Settings, options: RecognitionOptions) -> None:
        if settings != self.settings:
            self._loader.submit(self.load, settings).result()
            self._inputs.assembler.settings = settings
        self.options = options

    async def _reload(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        return await self.answer_with(self.load, response)

    async def _detect(self, request: DetectObjects.Request, response: DetectObjects.Response) -> DetectObjects.Response:
        names = self._engine.names
        if unknown := [name for name in request.names if name not in names]:
            response.message = f"the library has no {', '.join(unknown)}; it has: {', '.join(names)}"
            return response
        timeout = request.timeout if request.timeout > 0 else DEFAULT_TIMEOUT
        self._requests.append(waiting := _Request(self.get_clock().now().nanoseconds))
        await self.waiter.wait(waiting.answer, timeout)
        self._requests.remove(waiting)
        if not waiting.answer.done():
            response.message = (
                f"no frame taken after the request was searched in {timeout:g} s: {self.health.obstacle()}"
            )
            return response
        array = waiting.answer.result()
        response.success = True
        response.result = ObjectArray(**{name: getattr(array, name) for name in array.get_fields_and_field_types()})
        response.result.objects = [each for each in array.objects if not request.names or each.name in request.names]
        return response
