"""Steady ids and poses at the camera's rate: every frame is refined, and now and then one is searched."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from typing import Any

from objrec_ros.compiled import on_this_thread
from objrec_ros.fitting.symmetries import in_model_frame
from objrec_ros.fitting.track import Follower, Sight, Track, as_fits, newcomers
from objrec_ros.frame import Frame
from objrec_ros.pipeline import Observation, PoseRecognizer
from objrec_ros.recognizer import Recognizer
from objrec_ros.results import Result
from objrec_ros.workspace import target_from_sensor

_BACKLOG = 30  # frames through which a slow search brings its finds up to date


class Tracker:
    """With `background`, searches run on a thread beside `update`; without, the same frames give the same results."""

    def __init__(self, recognizer: Recognizer, background: bool = False) -> None:
        self._searcher = ThreadPoolExecutor(1, thread_name_prefix="search") if background else None
        self._ids = count()
        self._recognizer = recognizer
        self.reset()
        self.use(recognizer)

    def reset(self) -> None:
        """Forget every object. Ids are never used twice."""
        self._tracks: list[Track] = []
        self._last: tuple[int, str] | None = None
        self._answering = False
        self._abandon_search()

    def use(self, recognizer: Recognizer) -> None:
        """Go on with another library or other settings. Objects that are still known keep their ids."""
        before, after = (each.poses.objects if each.poses else () for each in (self._recognizer, recognizer))
        numbers = {known.name: index for index, known in enumerate(after)}
        same_frame = recognizer.settings.target_frame == self._recognizer.settings.target_frame
        self._tracks = [
            replace(track, index=numbers[before[track.index].name])
            for track in self._tracks
            if same_frame and before[track.index].name in numbers
        ]
        self._recognizer = recognizer
        self._abandon_search()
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
        if self._recognizer.poses is None:
            return self._recognizer.complete(frame, None)
        if timeless:
            self._searched_ns = None
        result = self._follow(self._recognizer.poses, frame, search)
        return result and self._recognizer.complete(frame, result)

    def _follow(self, poses: PoseRecognizer, frame: Frame, search: bool) -> Result | None:
        with on_this_thread():
            seen = poses.observe(frame)
            sight = Sight(list(seen.evidence.values()), target_from_sensor(frame), frame.stamp_ns)
            if not sight.evidence:
                return poses.report(seen, as_fits([], sight), [])
            rivals, extras = self._finished_search(sight)
            before, follower = self._tracks, self._follower
            advanced = follower.advance([*before, *rivals], sight)
            self._tracks = follower.settle(before, advanced[: len(before)], advanced[len(before) :], sight)
        if any(old.supported and not new.supported for old, new in zip(before, self._tracks, strict=False)):
            self._searched_ns = None

        tracking = poses.settings.tracking
        due = self._searched_ns is None or frame.stamp_ns - self._searched_ns >= tracking.search_interval * 1e9
        if search or (due and not self._searcher):
            self._searched_ns, self._answering = frame.stamp_ns, True
            self._search_now(poses, seen, sight)
        elif due and self._searcher and not self._search:
            self._searched_ns, self._backlog = frame.stamp_ns, deque(maxlen=_BACKLOG)
            self._search = self._searcher.submit(_search, poses, follower, seen, sight, self._tracks, self._backlog)

        oldest = frame.stamp_ns - tracking.memory * 1e9
        self._tracks = [track for track in self._tracks if track.supported or track.stamp_ns > oldest]
        if not self._answering:
            return None
        shown = [track for track in self._tracks if track.supported]
        result = poses.report(seen, as_fits(shown, sight), [track.id for track in shown])
        return replace(result, extras=extras | result.extras)

    def _search_now(self, poses: PoseRecognizer, seen: Observation, sight: Sight) -> None:
        if rivals := self._follower.unexplained(newcomers(poses.search(seen), sight), self._tracks):
            shown = [track for track in self._tracks if track.supported]
            hidden = [track for track in self._tracks if not track.supported]
            self._tracks = self._follower.settle([*shown, *hidden], shown, rivals, sight)

    def _finished_search(self, sight: Sight) -> tuple[list[Track], dict[str, Any]]:
        """What the background search found, once it is done; until then it is handed each frame."""
        if self._search is None or not self._search.done():
            if self._search:
                self._backlog.append(sight)
            return [], {}
        finished, self._search = self._search, None
        self._backlog.clear()
        found = finished.result()
        self._answering = True
        return found

    def _abandon_search(self) -> None:
        self._search: Future[tuple[list[Track], dict[str, Any]]] | None = None
        self._backlog: deque[Sight] = deque()
        self._searched_ns: int | None = None


def _search(
    poses: PoseRecognizer,
    follower: Follower,
    seen: Observation,
    sight: Sight,
    tracks: list[Track],
    backlog: deque[Sight],
) -> tuple[list[Track], dict[str, Any]]:
    """Search one frame, then follow what is new through the frames that came meanwhile, since it may be moving."""
    with on_this_thread():
        found = follower.unexplained(newcomers(poses.search(seen), sight), tracks)
        for _ in range(2 * _BACKLOG):
            if not found or not backlog:
                break
            found = follower.advance(found, backlog.popleft())
    extras = {name: extra for each in sight.evidence for name, extra in each.extras.items()}
    return found, extras | {"searched_stamp_ns": sight.stamp_ns}
