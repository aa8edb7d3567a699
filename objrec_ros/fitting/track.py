"""Known poses carried from frame to frame by refinement alone, and joined with what a search finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit

from objrec_ros.arrays import Array, Pose
from objrec_ros.fitting.duplicates import LEVER
from objrec_ros.fitting.evidence import Evidence, Linearised, Stage, Verdicts
from objrec_ros.fitting.hypotheses import Fits, Hypotheses
from objrec_ros.fitting.refine import descend
from objrec_ros.fitting.select import select
from objrec_ros.geometry.poses import inverse, make_pose
from objrec_ros.geometry.symmetry import Symmetry

_FINE = Stage(0.0, 3, 0, 0)
_WIDE = (Stage(1.0, 4, 0, 0), Stage(0.5, 4, 0, 0), Stage(0.2, 3, 0, 0), _FINE)
_SLIPPED = 0.85  # of its usual agreement, below which a fit is tried again from farther off
_NOISE = 6.0  # deviations of the fit within which a change of pose is mostly noise
_PLAIN_MOTION = 18.0  # and beyond which it is none
_FREE = 0.05  # diameters of deviation, from which the view leaves a direction free
_COASTING = 0.5  # seconds for which an object that is not seen is taken to move on
_INCUMBENCY = 3.0  # the least log odds that having been seen before adds, against rivals and the threshold
_LEAST_SUPPORT = -2.0  # the frame's own log odds, below which no history makes a pose fresh
_SAME_POSE, _SAME_PLACE = 0.04, 0.15  # diameters
# Trust is the sum of the searches' log odds above the threshold. A track is reported from _PROVEN until none is left.
_PROVEN, _MOST_TRUST = 2.0, 6.0
_FOUND_AGAIN, _MISSED, _MOST_LOST = 0.5, -1.5, -3.0
_BELIEF_GAIN = 0.3
_JUST_NOW = 0.15  # seconds; an object lost longer ago may be hidden, with another of its kind put beside it


@dataclass(frozen=True)
class Sight:
    """One frame's evidence. Tracks are kept in the target frame, where a moving camera leaves them still."""

    evidence: Sequence[Evidence]
    target_from_frame: Pose
    stamp_ns: int


@dataclass(frozen=True, eq=False)
class Track:
    index: int  # of the known object
    target_from_model: Pose
    stamp_ns: int  # of the last frame that supported the pose
    belief: float  # log odds, smoothed over frames
    information: Array
    scale: float
    loose: bool
    id: int = -1  # until it is admitted
    doubt: float = 0.0  # by how much less the searches believe it, which see its rivals too
    trust: float = 0.0
    proven: bool = False
    supported: bool = False  # by the latest frame
    twist: Array = field(default_factory=lambda: np.zeros(6))  # velocity of the origin, and rate of turn
    agreement: float = 0.0  # that its fits usually reach


class Review(NamedTuple):
    """What a search says of a track."""

    gain: float  # of trust
    doubt: float
    tight: bool = False  # it found the same pose without a loose fit


def reviewed(track: Track, review: Review) -> Track:
    if review.tight and track.loose:
        track = replace(track, loose=False, agreement=0.0)
    trust = float(np.clip(track.trust + review.gain, 0, _MOST_TRUST))
    return replace(track, trust=trust, proven=trust >= _PROVEN or (track.proven and trust > 0), doubt=review.doubt)


def newcomers(fits: Fits, sight: Sight) -> list[Track]:
    found = fits.hypotheses
    poses, beliefs = sight.target_from_frame @ found.frame_from_model, _log_odds(fits.scores)
    rows = zip(found.objects.tolist(), poses, beliefs, fits.information, found.scales, found.loose, strict=True)
    return [Track(index, pose, sight.stamp_ns, *rest) for index, pose, *rest in rows]


def as_fits(tracks: Sequence[Track], sight: Sight) -> Fits:
    information = np.reshape([track.information for track in tracks], (-1, 6, 6))
    return Fits(
        _hypotheses(tracks, _poses(tracks), sight), expit([track.belief - track.doubt for track in tracks]), information
    )


class Follower:
    def __init__(self, symmetries: Sequence[Symmetry], diameters: Array, min_score: float, ids: Iterator[int]) -> None:
        self._symmetries, self._diameters, self._min_score, self._ids = symmetries, diameters, min_score, ids
        self._threshold = float(_log_odds(min_score))

    def advance(self, tracks: Sequence[Track], sight: Sight) -> list[Track]:
        """Where each would be in this frame. Whether the frame supports that is for `settle` to say."""
        if not tracks:
            return []
        last, twists = _poses(tracks), np.array([track.twist for track in tracks])
        elapsed = np.array([[sight.stamp_ns - track.stamp_ns] for track in tracks]) * 1e-9
        start = _hypotheses(tracks, _moved(last, twists * elapsed * (elapsed <= _COASTING)), sight)
        usual = np.array([track.agreement or np.inf for track in tracks])
        found, fit = self._fitted(start, usual, sight)

        poses = sight.target_from_frame @ found.frame_from_model
        for pose, before, track in zip(poses, last, tracks, strict=True):
            if len(self._symmetries[track.index].axes):
                pose[:] = self._symmetries[track.index].nearest(pose, before)
        axes = np.kron(np.eye(2), sight.target_from_frame[:3, :3])
        motions = _steadied(_motion(last, poses), axes @ fit.hessians @ axes.T, self._diameters[found.objects])
        twists = np.where(elapsed > 0, 0.4 * twists + 0.6 * motions / np.maximum(elapsed, 1e-3), twists)
        usual = np.where(np.isinf(usual), fit.agreement, 0.8 * usual + 0.2 * fit.agreement)
        # Anything may have happened to an object that was not watched, so the next search alone decides.
        trusts = np.minimum([track.trust for track in tracks], np.where(elapsed[:, 0] > _COASTING, -_MISSED, np.inf))
        rows = zip(tracks, _moved(last, motions), twists, usual.tolist(), fit.hessians, trusts.tolist(), strict=True)
        return [
            replace(
                track,
                target_from_model=pose,
                stamp_ns=sight.stamp_ns,
                information=hessian,
                twist=twist,
                agreement=usually,
                trust=trust,
            )
            for track, pose, twist, usually, hessian, trust in rows
        ]

    def unexplained(self, found: Sequence[Track], tracks: Sequence[Track]) -> list[Track]:
        """What a search found, less what is being followed already."""
        return [new for new in found if not any(old.supported and self._apart(new, old) < _SAME_POSE for old in tracks)]

    def reviews(self, found: Sequence[Track], tracks: Sequence[Track], sight: Sight) -> dict[int, Review]:
        """By id, from what a search found in the frame at which the tracks stand.

        Only a search sees a pose's rivals, so tracking alone never adds to the trust in it.
        """
        reviews = {}
        for old in tracks:
            near = _SAME_PLACE * self._diameters[old.index]
            new = next((new for new in found if new.index == old.index and _distance(new, old) < near), None)
            if new and old.supported:
                gain = new.belief - self._threshold + _FOUND_AGAIN
                if (apart := self._apart(new, old)) > _SAME_PLACE:
                    # Searches waver between the two ways of a nearly symmetric object, so only the margin counts.
                    gain = float(np.clip(_lead(old, new, sight), _MOST_LOST, 0))
                reviews[old.id] = Review(gain, max(old.belief - new.belief, 0.0), apart < _SAME_POSE and not new.loose)
            elif not new and (old.supported or not old.proven):
                reviews[old.id] = Review(_MISSED, old.doubt)
        return reviews

    def settle(
        self, tracks: Sequence[Track], advanced: Sequence[Track], rivals: Sequence[Track], sight: Sight
    ) -> list[Track]:
        """Verify the first tracks as `advanced`, and their rivals from a search. One that fails stays as it was."""
        candidates = [*advanced, *rivals]
        if not candidates:
            return list(tracks)
        incumbency = [max(_INCUMBENCY, track.trust) if track.trust > 0 else -np.inf for track in advanced]
        history = _History(np.concatenate([incumbency, np.zeros(len(rivals))]))
        hypotheses = _hypotheses(candidates, _poses(candidates), sight)
        winners, scores = select(hypotheses, [*sight.evidence, cast(Evidence, history)], self._min_score)
        threshold = self._threshold
        settled = [
            replace(track, supported=False, belief=min(track.belief, threshold + track.doubt)) for track in tracks
        ]
        arrivals = []
        for winner, log_odds in zip(winners, _log_odds(scores) - history.log_odds[winners], strict=True):
            track = candidates[winner]
            if winner >= len(advanced):
                review = Review(track.belief - threshold, max(log_odds - track.belief, 0))
                arrivals.append(reviewed(replace(track, supported=True, belief=log_odds), review))
                continue
            belief = track.belief + _BELIEF_GAIN * (log_odds - track.belief)
            if track.trust > 0 and belief - track.doubt >= threshold and log_odds >= min(threshold, _LEAST_SUPPORT):
                settled[winner] = replace(track, supported=True, belief=belief)
        return self._admitted(settled, arrivals)

    def _admitted(self, tracks: list[Track], arrivals: list[Track]) -> list[Track]:
        """An arrival takes over the nearest lost track of its kind that could have got there, or gets a new id."""
        pairs = []
        for slot, old in enumerate(tracks):
            for number, new in enumerate(arrivals):
                unseen = (new.stamp_ns - old.stamp_ns) * 1e-9
                reach = self._diameters[old.index] * (1.0 if unseen < _JUST_NOW else 0.4)
                reach += min(unseen, 2.0) * np.linalg.norm(old.twist[:3])
                distance = _distance(new, old)
                if new.index == old.index and distance < reach and abs(new.scale / old.scale - 1) < 0.1:
                    pairs.append((distance, slot, number))
        waiting = dict(enumerate(arrivals))
        for _, slot, number in sorted(pairs):
            if number in waiting and not tracks[slot].supported:
                old, new = tracks[slot], waiting.pop(number)
                pose = self._symmetries[old.index].nearest(new.target_from_model, old.target_from_model)
                if old.trust > 0 and self._apart(new, old) < _SAME_PLACE:
                    new = reviewed(replace(new, proven=old.proven), Review(old.trust + _FOUND_AGAIN, new.doubt))
                tracks[slot] = replace(new, id=old.id, target_from_model=pose)
        return tracks + [replace(new, id=next(self._ids)) for new in waiting.values()]

    def _fitted(self, start: Hypotheses, usual: Array, sight: Sight) -> tuple[Hypotheses, Linearised]:
        found, fit = descend(start, sight.evidence, _FINE, self._diameters)
        slipped = np.flatnonzero(fit.agreement < _SLIPPED * usual)
        if len(slipped):
            again = start[slipped]
            for stage in _WIDE:
                again, refit = descend(again, sight.evidence, stage, self._diameters)
            better = (refit.agreement > fit.agreement[slipped] + 0.02) & ~self._on_another(again, slipped, found)
            found.frame_from_model[slipped[better]] = again.frame_from_model[better]
            fit.hessians[slipped[better]], fit.agreement[slipped[better]] = (
                refit.hessians[better],
                refit.agreement[better],
            )
        return found, fit

    def _on_another(self, moved: Hypotheses, slots: Array, others: Hypotheses) -> Array:
        """When an object is taken away, its track must not slide onto a neighbour of the same kind."""
        apart = np.linalg.norm(moved.frame_from_model[:, None, :3, 3] - others.frame_from_model[:, :3, 3], axis=-1)
        apart[np.arange(len(slots)), slots] = np.inf
        alike = moved.objects[:, None] == others.objects
        return np.any(alike & (apart < _SAME_POSE * self._diameters[others.objects]), axis=1)

    def _apart(self, first: Track, second: Track) -> float:
        """In diameters, up to symmetry."""
        if first.index != second.index:
            return np.inf
        twin = self._symmetries[first.index].nearest(first.target_from_model, second.target_from_model)
        change = twin - second.target_from_model
        turn = LEVER * np.linalg.norm(change[:3, :3]) / np.sqrt(2)
        return float(np.hypot(np.linalg.norm(change[:3, 3]) / self._diameters[first.index], turn))


class _History:
    """Earlier frames as one more kind of evidence."""

    def __init__(self, log_odds: Array) -> None:
        self.log_odds = log_odds

    def verify(self, hypotheses: Hypotheses) -> Verdicts:
        return Verdicts(self.log_odds, [np.empty(0, int)] * len(hypotheses), 0)


def _lead(first: Track, second: Track, sight: Sight) -> float:
    """The log odds of one pose against another in this frame."""
    both = _hypotheses([first, second], _poses([first, second]), sight)
    return sum(float(np.subtract(*each.verify(both).log_odds)) for each in sight.evidence)


def _steadied(motions: Array, information: Array, diameters: Array) -> Array:
    """Along each of the fit's own directions, keep a motion of z deviations by the share z^2 / (z^2 + noise^2).

    Real motion passes with next to no lag, jitter is damped, and what the view leaves free stays where it was.
    """
    scales = np.repeat(np.column_stack([np.ones(len(diameters)), LEVER * diameters]), 3, axis=1)
    precisions, directions = np.linalg.eigh(information / (scales[:, :, None] * scales[:, None]))
    along = np.einsum("nij,ni->nj", directions, motions * scales)
    squared = along**2 * np.maximum(precisions, 0)
    # What plainly moves in one direction is not at rest in the others, where it would otherwise fall behind.
    fixed = precisions > (_FREE * diameters[:, None]) ** -2
    squared += fixed * np.maximum(squared.sum(axis=1, keepdims=True) - _PLAIN_MOTION**2, 0)
    return np.einsum("nij,nj->ni", directions, along * squared / (squared + _NOISE**2)) / scales


def _motion(before: Pose, after: Pose) -> Array:
    turns = Rotation.from_matrix(after[:, :3, :3] @ np.swapaxes(before[:, :3, :3], 1, 2)).as_rotvec()
    return np.hstack([after[:, :3, 3] - before[:, :3, 3], turns])


def _moved(poses: Pose, motions: Array) -> Pose:
    return make_pose(
        Rotation.from_rotvec(motions[:, 3:]).as_matrix() @ poses[:, :3, :3], poses[:, :3, 3] + motions[:, :3]
    )


def _distance(first: Track, second: Track) -> float:
    return float(np.linalg.norm(first.target_from_model[:3, 3] - second.target_from_model[:3, 3]))


def _poses(tracks: Sequence[Track]) -> Pose:
    return np.reshape([track.target_from_model for track in tracks], (-1, 4, 4))


def _hypotheses(tracks: Sequence[Track], target_from_model: Pose, sight: Sight) -> Hypotheses:
    objects = np.array([track.index for track in tracks], np.int64)
    scales, loose = np.array([track.scale for track in tracks]), np.array([track.loose for track in tracks], bool)
    return Hypotheses(objects, inverse(sight.target_from_frame) @ target_from_model, scales, loose)


def _log_odds(scores: Any) -> Array:
    return logit(np.clip(scores, 1e-9, 1 - 1e-9))
