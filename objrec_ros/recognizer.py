"""A library and settings, ready to answer for frames: the entry to the Python API."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from numba.core import event

from objrec_ros import learning
from objrec_ros.appearance.pyramid import overlaps
from objrec_ros.compiled import prepare_process
from objrec_ros.errors import InputError
from objrec_ros.frame import Frame
from objrec_ros.library.known import KnownObject
from objrec_ros.library.store import Library
from objrec_ros.methods import METHODS
from objrec_ros.pipeline import PoseRecognizer
from objrec_ros.rehearsal import rehearsal_frame
from objrec_ros.results import Result
from objrec_ros.settings import Settings
from objrec_ros.settings.loading import updated

_log = logging.getLogger(__name__)
_DEFAULTS = Settings()
_SAME_BOX = 0.5  # overlap above which two methods have found one thing


class _CompileNotice(event.Listener):
    """Explains the long wait of a first start, once."""

    told = False

    def on_start(self, started: event.Event) -> None:
        if not self.told:
            self.told = True
            _log.info("compiling inner loops, which can take a minute or more; later starts are quick")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


class Recognizer:
    """Building one relearns what is out of date and compiles, so that the first frame is as quick as the rest."""

    def __init__(self, library: Path | str | Sequence[KnownObject], settings: Settings = _DEFAULTS) -> None:
        self.settings = settings = updated(settings, {})
        self.objects = _prepared(library, settings)
        prepare_process()
        by_source = {
            source: [name for name in settings.method if METHODS[name].source == source]
            for source in ("mesh", "pictures")
        }
        self.poses: PoseRecognizer | None = None
        if by_source["mesh"]:
            meshed = _having(self.objects, by_source["mesh"][0])
            self.poses = PoseRecognizer(meshed, settings)
            self.poses.detect(rehearsal_frame(meshed[0], settings))
        self._detectors = [
            resolve_name(METHODS[name].finder)(_having(self.objects, name), settings) for name in by_source["pictures"]
        ]
        if self._detectors:
            from objrec_ros.lifting import Lifter

            self._lifter = Lifter([known for known in self.objects if known.pictures], settings)

    def detect(self, frame: Frame) -> Result:
        return self.complete(frame, self.poses.detect(frame) if self.poses else None)

    def complete(self, frame: Frame, posed: Result | None) -> Result:
        """Add what the picture methods find to the result of the pose methods."""
        if not self._detectors or not frame.images:
            return posed or Result(frame.stamp_ns, frame.frame_id, (), 0.0)
        began = time.perf_counter()
        boxed = self._lifter.lift(_pooled([self._lifter.boxes(detector, frame) for detector in self._detectors]), frame)
        result = _pooled([posed, boxed]) if posed else boxed
        return replace(result, seconds=time.perf_counter() - began + (posed.seconds if posed else 0.0))


def _having(objects: Sequence[KnownObject], method: str) -> list[KnownObject]:
    return [known for known in objects if method in learning.learned_methods(known)]


def _prepared(source: Path | str | Sequence[KnownObject], settings: Settings) -> list[KnownObject]:
    """The objects that were learned for the settings' methods, with their parts up to date."""
    usable = set(settings.method)
    if any(METHODS[name].source == "pictures" for name in usable):  # a box in depth leads on to a mesh's pose
        usable |= {name for name, method in METHODS.items() if method.sense != "edges"}
    library: Library | None = None
    if isinstance(source, str | Path):
        library = Library(source)
        source = library.load_all(learning.parts_of(usable))
    objects = source

    def cure(method: str) -> str:
        if not any(learning.has_source(known, method) for known in objects):
            sources = "MESH..." if METHODS[method].source == "mesh" else "FOLDER..."
            return f"run `objrec learn {sources} --library {library.path if library else 'DIR'} --method {method}`"
        return f"run `objrec learn --library {library.path if library else 'DIR'} --method {method}`"

    chosen = [known for known in objects if set(learning.learned_methods(known)) & set(settings.method)]
    for method in settings.method:
        having = _having(objects, method)
        if not having:
            raise InputError(f"no object was learned with {method}: {cure(method)}")
        lacking = [known for known in objects if learning.has_source(known, method) and known not in having]
        text = f"{', '.join(known.name for known in lacking)} not learned with {method}"
        pooled_with = [name for name in settings.method if METHODS[name].source == METHODS[method].source == "mesh"]
        if any(_having(lacking, name) for name in pooled_with):
            raise InputError(f"{text}, and pooled methods need the same objects: {cure(method)}")
        if lacking:
            _log.warning(f"{text}, which will not look for them: {cure(method)}")
    prepared = []
    for known in chosen:
        methods = [name for name in learning.learned_methods(known) if name in usable]
        prepared.append(
            learning.refreshed(library, known, methods, settings)
            if library
            else learning.learn(known, methods, settings)
        )
    return prepared


def _pooled(results: Sequence[Result]) -> Result:
    """One result. Of two methods' reports of one thing, the fitted pose or else the higher score stays."""
    pooled = results[0]
    for result in results[1:]:
        kept = list(pooled.objects)
        for found in result.objects:
            named = [each for each in pooled.objects if each.name == found.name]
            rivals = [each for each in named if overlaps(np.array(each.box), np.array(found.box)) > _SAME_BOX]
            if all(each.frame_from_object is None and each.score < found.score for each in rivals):
                kept = [each for each in kept if each not in rivals] + [found]
        extras, warnings = result.extras | pooled.extras, pooled.warnings + result.warnings
        pooled = replace(pooled, objects=tuple(kept), warnings=warnings, extras=extras)
    return pooled
