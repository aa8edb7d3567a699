"""The differences between a run and the JSON lines of an earlier one."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from objrec_ros.errors import InputError, concerning
from objrec_ros.fitting.symmetries import in_mesh_frame
from objrec_ros.geometry.poses import angle_between, from_quaternion, transform
from objrec_ros.geometry.symmetry import Symmetry
from objrec_ros.library.known import KnownObject

Line = dict[str, Any]

_FLIPS = ((1.0, 1.0, 1.0), (1.0, -1.0, -1.0), (-1.0, 1.0, -1.0), (-1.0, -1.0, 1.0))
_SAME_STAMP = 1e-5  # seconds; JSON's numbers do not hold nanoseconds


@dataclass(frozen=True)
class Tolerances:
    metres: float
    radians: float
    pixels: float
    score: float


def read_lines(path: Path) -> list[Line]:
    with concerning(path):
        lines = [
            _checked(text, number) for number, text in enumerate(path.read_bytes().splitlines(), 1) if text.strip()
        ]
        if not lines:
            raise InputError("is empty: write it with `objrec detect --json`")
    return lines


def _checked(text: bytes, number: int) -> Line:
    try:
        line = json.loads(text)
        line["stamp"], line["frame_id"] = float(line["stamp"]), str(line["frame_id"])
        for each in line["objects"]:
            each["name"], each["score"] = str(each["name"]), float(each["score"])
            each["box"] = np.array(each["box"], float).reshape(4)
            if "position" in each:
                from_quaternion(each["position"], each["orientation"]).reshape(4, 4)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"line {number} is not as `objrec detect --json` writes it, in UTF-8 ({error!r})") from None
    return line


class Comparison:
    def __init__(self, objects: Sequence[KnownObject], tolerances: Tolerances) -> None:
        self._meshed = {known.name: known for known in objects if "symmetry" in known.parts}
        self._tolerances = tolerances

    def differences(self, expected: Sequence[Line], lines: Iterable[Line]) -> Iterator[str]:
        """Frames are paired by their stamps, in order."""
        waiting = list(expected)
        ids: dict[tuple[str, int], int] = {}
        for line in lines:
            same = (place for place, each in enumerate(waiting) if abs(each["stamp"] - line["stamp"]) < _SAME_STAMP)
            place = next(same, None)
            texts = ["the frame is new"] if place is None else self._in_frame(waiting.pop(place), line, ids)
            yield from (f"{line['stamp']:.3f} s: {text}" for text in texts)
        yield from (f"{line['stamp']:.3f} s: the frame is missing" for line in waiting)

    def _in_frame(self, expected: Line, line: Line, ids: dict[tuple[str, int], int]) -> Iterator[str]:
        if expected["frame_id"] != line["frame_id"]:
            yield f"poses are in {line['frame_id']}, and were in {expected['frame_id']}"
            return
        for name in sorted({each["name"] for each in expected["objects"] + line["objects"]}):
            old, new = ([each for each in side["objects"] if each["name"] == name] for side in (expected, line))
            gaps = [[self._gaps(before, now) for now in new] for before in old]
            costs = np.reshape([sum(gap.values()) for row in gaps for gap in row], (len(old), len(new)))
            rows, columns = linear_sum_assignment(np.nan_to_num(costs, nan=1e9))
            for row, column in zip(rows, columns, strict=True):
                yield from (f"{name} {text}" for text, gap in gaps[row][column].items() if not gap <= 1)
                before, now = old[row].get("id"), new[column].get("id")
                paired_alike = ids.get(("old", before), now) == now and ids.get(("new", now), before) == before
                if None not in (before, now) and not paired_alike:
                    yield f"{name} changed its id at another time than before"
                ids["old", before], ids["new", now] = now, before
            yield from (f"{name} is missing ({_where(each)})" for row, each in enumerate(old) if row not in rows)
            yield from (f"{name} is new ({_where(each)})" for column, each in enumerate(new) if column not in columns)

    def _gaps(self, old: Line, new: Line) -> dict[str, float]:
        """Each way in which they differ, with its size in tolerances."""
        allowed = self._tolerances
        gaps = {f"scores {new['score']:.2f}, not {old['score']:.2f}": abs(new["score"] - old["score"]) / allowed.score}
        kinds = {("position" in each, each.get("principal_axes_only", False)) for each in (old, new)}
        if len(kinds) > 1:
            return gaps | {"has another kind of pose": 1e3}
        if "position" not in old:
            pixels = np.abs(np.subtract(old["box"], new["box"])).max()
            return gaps | {f"has a box that is {pixels:.1f} pixels off": pixels / allowed.pixels}
        before, now = (from_quaternion(each["position"], each["orientation"]) for each in (old, new))
        known = None if old.get("principal_axes_only") else self._meshed.get(old["name"])
        # Principal axes have no sign.
        symmetry = in_mesh_frame(known) if known else Symmetry(rotations=np.array([np.diag(each) for each in _FLIPS]))
        now, centre = symmetry.nearest(now, before), -known.model_from_object[:3, 3] if known else np.zeros(3)
        shift, turn = np.linalg.norm(transform(now, centre) - transform(before, centre)), angle_between(now, before)
        return gaps | {
            f"moved by {shift * 1000:.1f} mm": float(shift / allowed.metres),
            f"turned by {np.degrees(turn):.1f} degrees": float(turn / allowed.radians),
        }


def _where(found: Line) -> str:
    return f"score {found['score']:.2f}, box at {found['box'][0]:.0f}, {found['box'][1]:.0f}"
