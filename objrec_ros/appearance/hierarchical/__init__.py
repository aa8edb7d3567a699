"""The parallel-hierarchical network of Sato and Hagiwara, as section 4.2 of Newkirk's survey describes it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import cv2
import numpy as np

from objrec_ros.appearance.generated import clutter
from objrec_ros.appearance.hierarchical.check import cells_at
from objrec_ros.appearance.hierarchical.lines import Region
from objrec_ros.appearance.hierarchical.network import Match, Network
from objrec_ros.appearance.hierarchical.regions import SMALLEST_RADIUS, cut_out, edge_groups, enclosing
from objrec_ros.appearance.hierarchical.views import learn_view
from objrec_ros.appearance.pyramid import Pyramid, best_apart, centre_of, wrapped
from objrec_ros.appearance.rbf import RbfDetector
from objrec_ros.arrays import Array, Arrays
from objrec_ros.errors import InputError
from objrec_ros.frame import Frame
from objrec_ros.library.known import KnownObject
from objrec_ros.results import Detection, Result
from objrec_ros.settings import Settings

_PROPOSED_FROM = 0.1  # the RBF detector's score
_DOUBTFUL = (0.01, 0.9)  # the scores between which a surface is looked at again, without its surroundings
_EXPLAINED = 0.9  # the share of a frame's edges on recognised objects, from which nothing more is looked for
_MASK_SIDE = 48


def recipe(settings: Settings) -> str:
    return "2"


def learn(known: KnownObject, settings: Settings, progress: Callable[[float], None]) -> Arrays:
    views = []
    for index, picture in enumerate(known.pictures):
        try:
            views.append(learn_view(picture))
        except InputError as error:
            raise InputError(f"Picture {index + 1} of {known.name} {error}") from error
        progress((index + 1) / len(known.pictures))
    return {name: np.array([view[name] for view in views]) for name in views[0]}


class HierarchicalDetector:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self._names, self._settings = [known.name for known in objects], settings
        self._network = Network([known.parts["hierarchical"] for known in objects], settings.hierarchical)
        self._proposer = RbfDetector(objects, settings)
        self._radii = {known.name: float(np.median(known.parts["hierarchical"]["radius"])) for known in objects}
        rehearsal = Pyramid(clutter(np.random.default_rng(0), (64, 64)))
        self._network.recognise(rehearsal, Region(np.full(2, 32.0), 30.0), turn_known=True)

    def detect(self, frame: Frame, surfaces: Iterable[Array] = ()) -> Result:
        """`surfaces` are groups of the image's pixels, x and y, that depth shows to belong together."""
        began = time.perf_counter()
        if not frame.images:
            return Result(frame.stamp_ns, frame.frame_id, (), 0.0)
        image, limit = Pyramid(frame.images[0].pixels), self._settings.hierarchical.max_regions
        matches: list[Match] = []
        examined: list[tuple[Region, bool]] = []
        extras: Arrays = {}
        warnings: tuple[str, ...] = ()
        for region, turn_known, surface in self._regions(image, surfaces, matches, extras):
            taken = any(_holds(match.region, region) for match in matches)
            tried = any(_alike(other, region) and known == turn_known for other, known in examined)
            # What stood alone has had its verdict, and a second opinion on it would only favour mistakes.
            tried |= turn_known and any(_fills(region, other) and not known for other, known in examined)
            if taken or tried or region.radius < SMALLEST_RADIUS:
                continue
            if sum(known == turn_known for _, known in examined) == limit:
                warnings = ("The frame has more regions than hierarchical.max_regions: some were not examined.",)
                continue
            examined.append((region, turn_known))
            match = self._network.recognise(image, region, turn_known)
            if surface is not None and _DOUBTFUL[0] < match.score < _DOUBTFUL[1]:
                again = self._network.recognise(cut_out(image, surface), match.region, turn_known=True)
                match = max(match, again, key=lambda each: each.quality)
            if match.score >= self._settings.min_box_score:
                matches.append(match)
        found = [self._detection(match) for match in matches]
        kept = best_apart(
            np.reshape([each.box for each in found], (-1, 4)), np.array([m.quality for m in matches]), 0.4
        )
        objects, seconds = tuple(found[index] for index in kept), time.perf_counter() - began
        return Result(frame.stamp_ns, frame.frame_id, objects, seconds, warnings=warnings, extras=extras)

    def _regions(
        self, image: Pyramid, surfaces: Iterable[Array], matches: list[Match], extras: Arrays
    ) -> Iterator[tuple[Region, bool, Array | None]]:
        """Each with whether its turn is known, and its surface. The cheap come first; `matches` grows meanwhile."""
        groups, edges = edge_groups(image)
        on_image = (each[((each > -1) & (each < image.shape[::-1])).all(axis=1)] for each in surfaces)
        yield from ((enclosing(points), False, points) for points in on_image if len(points))
        yield from ((enclosing(points), False, None) for points in groups if len(points))
        explained = np.zeros(len(edges), bool)
        for match in matches:
            explained |= np.hypot(*(edges - match.region.centre).T) < 1.5 * match.region.radius
        if explained.sum() >= _EXPLAINED * len(edges):
            return
        proposals, extras["response"] = self._proposer.find(image, _PROPOSED_FROM)
        for each in sorted(proposals, key=lambda each: -each.score):
            radius = self._radii[each.name] * (each.scale or 1.0)
            yield Region(centre_of(np.array(each.box)), radius, each.rotation or 0.0), True, None
        if not matches:  # the picture may be a crop of one object
            yield enclosing(edges), False, None

    def _detection(self, match: Match) -> Detection:
        views, owner = self._network.views, self._network.owners[match.view]
        outline = match.region.to_image(views["outline"][match.view])
        low, size = outline.min(axis=0), np.ptp(outline, axis=0)
        steps = (np.arange(_MASK_SIDE) + 0.5) / _MASK_SIDE
        over_box = low + size * np.stack(np.meshgrid(steps, steps), axis=-1)
        on_object = np.zeros((_MASK_SIDE, _MASK_SIDE), np.uint8)
        cv2.fillConvexPoly(on_object, ((outline - low) / size * (_MASK_SIDE - 1)).round().astype(np.int32), (1,))
        x, y, width, height = np.concatenate([low + 0.5, size]).tolist()
        return Detection(
            self._names[owner],
            match.score,
            (x, y, width, height),
            scale=float(match.region.radius / views["radius"][match.view]),
            rotation=float(wrapped(match.region.turn)),
            view=int(match.view - np.searchsorted(self._network.owners, owner)),
            hidden=match.hidden[cells_at(match.region.from_image(over_box))] & (on_object > 0),
        )


def _holds(outer: Region, inner: Region) -> bool:
    return bool(np.hypot(*(outer.centre - inner.centre)) < 0.5 * outer.radius and inner.radius < 1.4 * outer.radius)


def _fills(inner: Region, outer: Region) -> bool:
    return _holds(outer, inner) and inner.radius > 0.7 * outer.radius


def _alike(first: Region, second: Region) -> bool:
    near = np.hypot(*(first.centre - second.centre)) + abs(first.radius - second.radius) < 0.12 * first.radius
    return bool(near and abs(wrapped(first.turn - second.turn)) < 0.3)
