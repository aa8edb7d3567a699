"""Steady ids and poses at the camera's rate: every frame is refined, and now and then one is searched."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from objrec_ros.arrays import Array
from objrec_ros.compiled import on_this_thread
from objrec_ros.fitting.symmetries import in_mesh_frame, in_model_frame
from objrec_ros.fitting.track import Follower, Review, Sight, Track, as_fits, newcomers, reviewed
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import inverse, transform
from objrec_ros.identities import Identities
from objrec_ros.pipeline import Observation, PoseRecognizer
from objrec_ros.recognizer import Recognizer
from objrec_ros.report import sensed_points
from objrec_ros.results import Result
from objrec_ros.workspace import target_from_sensor

_BACKLOG = 15  # frames through which a slow search brings its finds up to date
_HASTE = 4  # times as often, searches come while a find waits to be confirmed


class _Findings(NamedTuple):
    sight: Sight  # that was searched
    rivals: list[Track]
    reviews: dict[int, Review]


class Tracker:
    """With `background`, searches run on a thread beside `update`; without, the same frames give the same results."""

    def __init__(self, recognizer: Recognizer, background: bool = False) -> None:
        self._searcher = ThreadPoolExecutor(1, thread_name_prefix="search") if background else None
        self._ids = count()
        self._recognizer = recognizer
        self._search: Future[_Findings] | None = None
        self._backlog: deque[Sight] = deque()
        self._searched_ns: int | None = None  # None when a search is due at once
        self.reset()
        self.use(recognizer)

    def reset(self) -> None:
        """Forget every object. Ids are never used twice."""
        self._tracks: list[Track] = []
        self._last: tuple[int, str] | None = None
        self._answering = False
        self._identities = Identities(self._ids)
        self._boundary_points: Array | None = None  # of the last search, in the target frame
        self._abandon_search()

    def use(self, recognizer: Recognizer) -> None:
        """Go on with another library or other settings. Objects that are still known keep their ids."""
        before, after = (each.poses.objects if each.poses else () for each in (self._recognizer, recognizer))
        numbers = {known.name: index for index, known in enumerate(after)}
        if recognizer.settings.target_frame != self._recognizer.settings.target_frame:
            self.reset()
        self._tracks = [
            replace(track, index=numbers[before[track.index].name])
            for track in self._tracks
            if before[track.index].name in numbers
        ]
        self._recognizer = recognizer
        self._abandon_search()
        self._symmetries = {k.name: in_mesh_frame(k) for k in recognizer.objects if "symmetry" in k.parts}
        if recognizer.poses:
            symmetries = [in_model_frame(known) for known in after]
            self._follower = Follower(symmetries, recognizer.poses.diameters, recognizer.settings.min_score, self._ids)

    def close(self) -> None:
        if self._searcher:
            self._searcher.shutdown(cancel_futures=True)

    def update(self, frame: Frame, search: bool = False) -> Result | None:
        """The objects that this frame supports; None until the first search is done. `search` searches it right now."""
        if self._last and (frame.stamp_ns < self._last[0] or frame.frame_id != self._last[1]):
            self.reset()
        timeless = self._last is not None and frame.stamp_ns == self._last[0]
        self._last = frame.stamp_ns, frame.frame_id
        if timeless:
            self._searched_ns, search = None, search or not self._searcher
        recognizer, posed = self._recognizer, None
        if recognizer.poses and (posed := self._follow(recognizer.poses, frame, search)) is None:
            return None
        memory = recognizer.settings.tracking.memory
        return self._identities.assign(recognizer.complete(frame, posed), self._symmetries, memory)

    def _follow(self, poses: PoseRecognizer, frame: Frame, search: bool) -> Result | None:
        with on_this_thread():
            seen = poses.observe(frame)
            sight = Sight(list(seen.evidence.values()), target_from_sensor(frame), frame.stamp_ns)
            if not sight.evidence:
                return poses.report(seen, as_fits([], sight), [])
            rivals, searched = self._finished_search(sight)
            before, follower = self._tracks, self._follower
            advanced = follower.advance([*before, *rivals], sight)
            self._tracks = follower.settle(before, advanced[: len(before)], advanced[len(before) :], sight)
        if any(old.supported and not new.supported for old, new in zip(before, self._tracks, strict=False)):
            self._searched_ns = None

        tracking = poses.settings.tracking
        waiting = any(track.supported and not track.proven for track in self._tracks)
        interval = tracking.search_interval / (_HASTE if waiting else 1)
        due = self._searched_ns is None or frame.stamp_ns - self._searched_ns >= interval * 1e9
        if search or (due and not self._searcher):
            self._searched_ns = frame.stamp_ns
            self._search_now(poses, seen, sight)
        elif due and self._searcher and not self._search:
            self._searched_ns, self._backlog = frame.stamp_ns, deque(maxlen=_BACKLOG)
            job = partial(_search, poses, follower, seen, sight, self._tracks)
            self._search = self._searcher.submit(_caught_up, job, follower, self._backlog)

        oldest = frame.stamp_ns - tracking.memory * 1e9
        self._tracks = [track for track in self._tracks if track.supported or track.stamp_ns > oldest]
        if not self._answering:
            return None
        shown = [track for track in self._tracks if track.supported and (track.proven or search)]
        if self._boundary_points is not None:  # only a search reconstructs them
            sight.evidence[0].extras["obstacles"] = transform(inverse(sight.target_from_frame), self._boundary_points)
        result = poses.report(seen, as_fits(shown, sight), [track.id for track in shown])
        if searched is None:
            return result
        warnings = result.warnings + tuple(warning for each in searched.evidence for warning in each.warnings)
        extras = _extras(searched) | result.extras | {"searched_stamp_ns": searched.stamp_ns}
        return replace(result, warnings=tuple(dict.fromkeys(warnings)), extras=extras)

    def _search_now(self, poses: PoseRecognizer, seen: Observation, sight: Sight) -> None:
        findings = _search(poses, self._follower, seen, sight, self._tracks)
        self._take_in(findings)
        shown = [track for track in self._tracks if track.supported]
        hidden = [track for track in self._tracks if not track.supported]
        self._tracks = self._follower.settle([*shown, *hidden], shown, findings.rivals, sight)

    def _finished_search(self, sight: Sight) -> tuple[list[Track], Sight | None]:
        """What the background search found and where, once it is done; until then it is handed each frame."""
        if self._search is None or not self._search.done():
            if self._search:
                self._backlog.append(sight)
            return [], None
        finished, self._search = self._search, None
        self._backlog.clear()
        findings = finished.result()
        self._take_in(findings)
        return findings.rivals, findings.sight

    def _take_in(self, findings: _Findings) -> None:
        self._answering = True
        reviews = findings.reviews
        self._tracks = [reviewed(track, reviews[track.id]) if track.id in reviews else track for track in self._tracks]
        points = sensed_points(_extras(findings.sight))
        self._boundary_points = transform(findings.sight.target_from_frame, points) if len(points) else None

    def _abandon_search(self) -> None:
        if self._search:
            self._search.cancel()
        self._search, self._backlog, self._searched_ns = None, deque(), None


def _search(
    poses: PoseRecognizer, follower: Follower, seen: Observation, sight: Sight, tracks: list[Track]
) -> _Findings:
    found = newcomers(poses.search(seen), sight)
    return _Findings(sight, follower.unexplained(found, tracks), follower.reviews(found, tracks, sight))


def _caught_up(search: Callable[[], _Findings], follower: Follower, backlog: deque[Sight]) -> _Findings:
    """Search, then follow what is new through the frames that came meanwhile, since it may be moving."""
    with on_this_thread():
        findings = search()
        for _ in range(2 * _BACKLOG):
            if not findings.rivals or not backlog:
                break
            findings = findings._replace(rivals=follower.advance(findings.rivals, backlog.popleft()))
    return findings


def _extras(sight: Sight) -> dict[str, Any]:
    return {name: extra for each in sight.evidence for name, extra in each.extras.items()}
