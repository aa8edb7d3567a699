"""The layers joined, and the iteration that undoes transformation and occlusion (section 4.2.13)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objrec_ros.appearance.hierarchical.check import cells_at, check
from objrec_ros.appearance.hierarchical.lines import Region, lines_in, placements
from objrec_ros.appearance.hierarchical.modules import largest_parts, occlusion, transformations
from objrec_ros.appearance.hierarchical.recognition import WIDEST, RecognitionLayer
from objrec_ros.appearance.pyramid import Pyramid
from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import in_parallel
from objrec_ros.settings.appearance import HierarchicalSettings

_TURN_STEP = np.pi / 9
_TURNS = _TURN_STEP * np.arange(-8, 10)
_NEAR_TURN = 0.8  # turns up to this are tried first
_SCALES = (1.0, 0.84)  # whatever hides part of an object makes its region larger
_ROUND_PROPOSAL = [(turn, scale) for turn in (-_TURN_STEP, 0.0, _TURN_STEP) for scale in (1.08, 0.92)]
_VIEWS_AN_OBJECT = 4
_WIDE, _NARROW = 2, 1  # strides of the check layer's moving range
_SILENT, _FIRING = 0.25, 0.8  # the inputs between which a check cell's output rises
_HIDDEN_COST = 0.3
_ENOUGH_CELLS, _SCARCITY_COST = 60.0, 0.3  # a few straight lines fit almost anything
_EXPLAINING = 0.6  # how much candidates gain on each other by accounting for the region's lines
_HOPELESS, _EVEN_ODDS, _SURE, _PLAIN = 0.45, 0.72, 0.78, 0.88  # qualities
_BEHIND = 0.1  # in rank, from which a candidate is given up
_GLANCED, _SHORT = 8, 2  # the candidates, and the reach of the recognition layer, at a glance
_STILL = np.zeros(2)
_PER_VIEW = ("coarse_weights", "coarse_gains", "fine_weights", "fine_features", "importance", "radius", "outline")

Guess = tuple[int, Region]


@dataclass(frozen=True, eq=False)
class Match:
    view: int  # among all objects' views
    region: Region  # where that view lies in the image
    quality: float  # the firing rate outside the hidden part, less costs for that part and for having few cells
    rank: float
    hidden: Array  # of the check layer's cells
    settled: bool

    @property
    def guess(self) -> Guess:
        return self.view, self.region

    @property
    def score(self) -> float:
        return float(1 / (1 + np.exp(-25 * (self.quality - _EVEN_ODDS))))


class Network:
    def __init__(self, learned: Sequence[Arrays], settings: HierarchicalSettings) -> None:
        self._settings = settings
        self.views = {name: np.concatenate([each[name] for each in learned]) for name in _PER_VIEW}
        self.owners = np.repeat(np.arange(len(learned)), [len(each["radius"]) for each in learned])
        self._recognition = RecognitionLayer(self.views.pop("coarse_weights"), self.views.pop("coarse_gains"))
        turns = _TURNS[np.abs(_TURNS) < settings.max_rotation + _TURN_STEP / 2]
        near = np.abs(turns) < _NEAR_TURN
        self._turns = [each for each in (turns[near], turns[~near]) if len(each)]
        self._rounds = [[(turn, scale) for turn in each for scale in _SCALES] for each in self._turns]

    def recognise(self, image: Pyramid, region: Region, turn_known: bool = False) -> Match:
        """The learned view that fits best, however poorly."""
        lines, matches = lines_in(image, region), []
        if plain := self._at_a_glance(image, lines, region, [np.zeros(1)] if turn_known else self._turns):
            return plain
        count = -(-self._settings.candidates // (2 if turn_known else 1))
        for starts in [_ROUND_PROPOSAL] if turn_known else self._rounds:
            guesses = self._candidates(lines, region, [region.moved(_STILL, *start) for start in starts], count, WIDEST)
            found = self._iterate(lines, region, guesses, (_WIDE, _WIDE, _NARROW, _NARROW))
            matches.append(self._settled(image, found[0]))
            if matches[-1].quality > _HOPELESS:
                matches += [self._settled(image, each) for each in found[1:3] if each.rank > found[0].rank - _BEHIND]
                matches.append(self._again(image, _best_first(matches)[0]))
            if _best_first(matches)[0].quality > _SURE:
                break
        return _best_first(matches)[0]

    def _at_a_glance(self, image: Pyramid, lines: Array, region: Region, rounds: list[Array]) -> Match | None:
        """An object that is whole and fills its region needs few starts, short moving ranges and few candidates."""
        for turns in rounds:
            starts = [region.moved(_STILL, turn, 1.0) for turn in turns]
            guesses = self._candidates(lines, region, starts, min(self._settings.candidates, _GLANCED), _SHORT)
            best = self._iterate(lines, region, guesses, (_WIDE, _NARROW, _NARROW))[0]
            if best.quality > _SURE and (best := self._settled(image, best)).quality > _PLAIN:
                return self._again(image, best)
        return None

    def _candidates(self, lines: Array, seen_in: Region, starts: list[Region], count: int, reach: int) -> list[Guess]:
        """The `count` views that fire most, but only a few of each object where there are many objects."""
        answers = in_parallel(lambda at: self._recognition.firing_rates(lines, at, reach), placements(seen_in, starts))
        rates = np.array([rate for rate, _ in answers])
        from_starts, views = np.divmod(np.argsort(-rates, axis=None)[: 40 * count], rates.shape[1])
        owners = self.owners[views]
        earlier = np.cumsum(owners[:, None] == np.unique(owners), axis=0)
        place = earlier[np.arange(len(owners)), np.searchsorted(np.unique(owners), owners)]
        chosen = np.flatnonzero(place <= max(_VIEWS_AN_OBJECT, count // (self.owners[-1] + 1)))[:count]
        return [
            (view, starts[start].moved(answers[start][1][view], 0.0, 1.0))
            for start, view in zip(from_starts[chosen].tolist(), views[chosen].tolist(), strict=True)
        ]

    def _iterate(self, lines: Array, seen_in: Region, guesses: list[Guess], strides: Sequence[int]) -> list[Match]:
        """Check and transform by turns, dropping the worse half of the candidates from the second round on."""
        for index, stride in enumerate(strides):
            matches = _best_first(self._checked(lines, seen_in, guesses, stride))
            guesses = [match.guess for match in matches[: max(len(matches) // 2, 3) if index else None]]
        return matches

    def _again(self, image: Pyramid, match: Match) -> Match:
        """Recognition once more, on the input with the transformation undone and the hidden part removed."""
        lines = lines_in(image, match.region)
        visible = lines[~match.hidden[cells_at(lines[:, :2])]]
        guesses = self._candidates(visible, match.region, [match.region], _VIEWS_AN_OBJECT, _SHORT)
        best = self._iterate(lines, match.region, guesses, (_WIDE, _NARROW, _NARROW))[0]
        return _best_first([match, best if best.view == match.view else self._settled(image, best)])[0]

    def _settled(self, image: Pyramid, match: Match) -> Match:
        """Until the transformation repeats. Lines are found anew, so that they are as fine as the learned ones."""
        seen_in, lines = match.region, lines_in(image, match.region)
        for _ in range(3):
            (match,) = self._checked(lines, seen_in, [match.guess], _NARROW)
            if match.settled:
                break
        return match

    def _checked(self, lines: Array, seen_in: Region, guesses: list[Guess], stride: int) -> list[Match]:
        """One pass through the check layer and both modules."""
        views, placed = np.array([view for view, _ in guesses]), placements(seen_in, [region for _, region in guesses])
        weights, features = self.views["fine_weights"], self.views["fine_features"]
        inputs, movements, line_shares = check(weights, features, views, lines, placed, stride)
        importance = self.views["importance"][views]
        firing = np.clip((inputs - _SILENT) / (_FIRING - _SILENT), 0, 1)
        hidden = occlusion(firing, importance)
        # Only one hidden part is excused: silence in several places is the mark of a similar object.
        visible = importance * ~largest_parts(hidden, importance)
        cells, shown, fired, explained = np.sum([importance, visible, visible * firing, line_shares * firing], (2, 3))
        qualities = fired / (shown + 1e-6) - _HIDDEN_COST * (1 - shown / cells)
        qualities += _SCARCITY_COST * np.log(np.clip(fired / _ENOUGH_CELLS, 0.01, 1))
        ranks, matches = qualities + _EXPLAINING * explained, []
        for index, (shift, turn, scale) in enumerate(transformations(movements, importance * firing)):
            view, region = guesses[index]
            settled = turn == 0 and scale == 1 and float(shift @ shift) < 0.01**2
            moved = region.moved(shift, turn, scale)
            matches.append(Match(view, moved, float(qualities[index]), float(ranks[index]), hidden[index], settled))
        return matches


def _best_first(matches: list[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: -match.rank)
