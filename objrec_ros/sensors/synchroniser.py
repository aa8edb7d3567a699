"""Groups messages of several streams by their stamps."""

from collections import Counter, deque
from collections.abc import Collection, Mapping
from typing import Generic, TypeVar

Item = TypeVar("Item")

QUEUE = 30  # messages that a stream may be ahead of the others
_PATIENCE = 3  # frames that wait for an optional stream
_SILENCE = 15  # frames after which an optional stream is no longer waited for


class Synchroniser(Generic[Item]):
    """The first stream leads: each of its messages takes the nearest of every other stream, within its tolerance."""

    def __init__(self, tolerances_ns: Mapping[str, int], optional: Collection[str] = ()) -> None:
        self._tolerances, self._optional = tolerances_ns, optional
        self._lead, *self._others = tolerances_ns
        self._queues: dict[str, deque[tuple[int, Item]]] = {name: deque(maxlen=QUEUE) for name in tolerances_ns}
        self._unheard_for = dict.fromkeys(optional, _SILENCE)
        self.unmatched: Counter[str] = Counter()  # leading messages given up, by the stream that failed them

    def expect(self, stream: str) -> None:
        """Note a sign of life from an optional stream."""
        self._unheard_for[stream] = 0

    def add(self, stream: str, stamp: int, item: Item) -> list[dict[str, Item]]:
        self._queues[stream].append((stamp, item))
        self.expect(stream)
        if stream == self._lead:
            self._unheard_for = {name: count + 1 for name, count in self._unheard_for.items()}
        return self.groups()

    def clear(self) -> None:
        for queue in self._queues.values():
            queue.clear()

    def groups(self, final: bool = False) -> list[dict[str, Item]]:
        """The groups that are complete. With `final`, nothing more is waited for."""
        leading, groups = self._queues[self._lead], []
        while leading:
            stamp, item = leading[0]
            partners = {name: self._nearest(name, stamp) for name in self._others}
            lacking = [name for name, place in partners.items() if place is None]
            hopeless = [name for name in lacking if final or not self._may_come(name, stamp)]
            failed = [name for name in hopeless if name not in self._optional]
            if lacking != hopeless and not failed:
                break
            leading.popleft()
            self.unmatched.update(failed[:1])
            if not failed:
                taken = {name: self._take(name, place) for name, place in partners.items() if place is not None}
                groups.append({self._lead: item, **taken})
        return groups

    def _nearest(self, stream: str, stamp: int) -> int | None:
        gaps = [abs(other - stamp) for other, _ in self._queues[stream]]
        return gaps.index(min(gaps)) if gaps and min(gaps) <= self._tolerances[stream] else None

    def _may_come(self, stream: str, stamp: int) -> bool:
        queue, waiting = self._queues[stream], len(self._queues[self._lead])
        if queue and queue[-1][0] > stamp:
            return False
        if stream in self._optional:
            return waiting <= _PATIENCE and self._unheard_for[stream] < _SILENCE
        return waiting < QUEUE

    def _take(self, stream: str, place: int) -> Item:
        return [self._queues[stream].popleft() for _ in range(place + 1)][-1][1]
