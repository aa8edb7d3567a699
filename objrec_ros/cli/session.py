"""Runs the recogniser over the user's input, for `objrec detect` and `objrec check`."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from objrec_ros.cli.inputs import Inputs
from objrec_ros.cli.options import Configuration, SearchOptions, chosen_topics
from objrec_ros.cli.terminal import progress_bar
from objrec_ros.errors import InputError
from objrec_ros.frame import Frame
from objrec_ros.geometry.mesh_files import metres_per_unit
from objrec_ros.library.store import Library
from objrec_ros.methods import METHODS
from objrec_ros.recognizer import Recognizer
from objrec_ros.results import Result

_log = logging.getLogger(__name__)


class Session:
    def __init__(self, given: SearchOptions, stack: ExitStack) -> None:
        unit = metres_per_unit(given.units) if given.units else None
        configuration = Configuration(
            given.params,
            given.method,
            given.assignments,
            target_frame=given.target_frame,
            depth_scale=unit,
            float_scale=unit,
            images_are={True: "raw", False: "rectified", None: None}[given.raw],
        )
        topics = chosen_topics(
            depth=given.depth, left=given.left, right=given.right, third=given.third, camera=given.image
        )
        inputs = Inputs(given.paths, topics, given.camera, given.viewpoint)
        library, settings, self._stack = configuration.library(given.library), configuration.settings, stack
        choices = [settings.method] if configuration.method_is_given else _choices(Library(library), settings.method)
        refusals = []
        for method in choices:
            try:
                self._frames = inputs.open({METHODS[name].sense for name in method}, settings, stack)
                break
            except InputError as error:
                refusals.append(error)
        else:
            raise refusals[0]
        if refusals:
            _log.warning(f"using {', '.join(method)}, since for {', '.join(choices[0])}: {refusals[0]}")
        self.recognizer = Recognizer(library, replace(settings, method=method))

    def results(self, track: bool) -> Iterator[tuple[str, Frame, Result]]:
        """The name of the file where a frame has its own, the frame, and its result."""
        tracker = None
        if track:
            from objrec_ros.tracker import Tracker

            tracker = Tracker(self.recognizer, background=False)
            self._stack.callback(tracker.close)
        progress = self._stack.enter_context(progress_bar("frames", self._frames.count))
        for done, (file, frame) in enumerate(self._frames, 1):
            result = tracker.update(frame) if tracker else self.recognizer.detect(frame)
            assert result is not None
            for warning in result.warnings:
                _log.warning(warning)
            yield file, frame, result
            progress(done)


def _choices(library: Library, default: tuple[str, ...]) -> list[tuple[str, ...]]:
    """With no method given: the default, then the others, as far as the library was learned for them."""
    parts = library.part_names()
    learned = [name for name, method in METHODS.items() if method.parts[-1] in parts]
    first_of_sense: dict[str, tuple[str, ...]] = {METHODS[name].sense: (name,) for name in reversed(learned)}
    if set(default) <= set(learned):
        first_of_sense[METHODS[default[0]].sense] = default
    return sorted(first_of_sense.values(), key=lambda each: list(METHODS).index(each[0])) or [default]
