"""The file in which users give an object's symmetry and their own grasps, in metres and in the mesh's frame."""

from pathlib import Path
from typing import Any

import numpy as np

from objrec_ros.arrays import Array, Arrays
from objrec_ros.errors import InputError, concerning
from objrec_ros.geometry.poses import from_quaternion, unit
from objrec_ros.geometry.symmetry import MOST_TURNS, generated, turns
from objrec_ros.settings.loading import read_yaml


def read_overrides(path: Path | str) -> Arrays:
    """The arrays for `KnownObject.overrides`."""
    content = read_yaml(Path(path))
    with concerning(path):
        _check_keys(content, "the file", optional=("symmetry", "grasps"))
        symmetry = _symmetry(content["symmetry"]) if "symmetry" in content else {}
        return symmetry | (_grasps(content["grasps"]) if "grasps" in content else {})


def _symmetry(given: Any) -> Arrays:
    given = {"turns": []} if given == "none" else given
    _check_keys(given, "symmetry (unless it is `none`)", required=("turns",), optional=("centre",))
    generators, axes = [np.eye(3)], []
    for turn in _items(given["turns"], "turns"):
        _check_keys(turn, "a turn", required=("axis", "order"))
        axis, order = _direction(turn, "axis", 3), turn["order"]
        if order == "continuous":
            axes.append(axis)
        elif isinstance(order, int) and 2 <= order <= 120:
            generators.append(turns(axis, 2 * np.pi / order))
        else:
            raise InputError(f"order must be `continuous` or a whole number from 2 to 120, not {order!r}")
    rotations = generated(np.array(generators))
    if axes and np.any(np.abs(np.vstack([axes, rotations @ axes[0]]) @ axes[0]) < 0.999):
        rotations, axes = rotations[:1], list(np.eye(3))  # only a ball turns freely about two axes
    elif axes:
        rotations, axes = np.vstack([rotations[:1], rotations[rotations @ axes[0] @ axes[0] < 0][:1]]), axes[:1]
    elif len(rotations) > MOST_TURNS:
        raise InputError("no object has these turns together: check the angles between their axes")
    return {
        "symmetry_centre": _numbers(given, "centre", 3) if "centre" in given else np.zeros(3),
        "symmetry_rotations": rotations,
        "symmetry_axes": np.reshape(axes, (-1, 3)),
    }


def _grasps(given: Any) -> Arrays:
    poses, widths = [], []
    for grasp in _items(given, "grasps"):
        _check_keys(grasp, "a grasp", required=("position", "orientation", "width"))
        poses.append(from_quaternion(_numbers(grasp, "position", 3), _direction(grasp, "orientation", 4)))
        widths.append(_numbers(grasp, "width", 1)[0])
        if widths[-1] <= 0:
            raise InputError("a grasp's width must be above zero")
    return {"grasp_poses": np.reshape(poses, (-1, 4, 4)), "grasp_widths": np.array(widths)}


def _check_keys(given: Any, what: str, required: tuple[str, ...] = (), optional: tuple[str, ...] = ()) -> None:
    if not isinstance(given, dict) or not set(required) <= set(given) <= {*required, *optional}:
        keys = ", ".join([*required, *(f"{key} (optional)" for key in optional)])
        raise InputError(f"{what} takes the keys {keys}, but is {given!r:.80}")


def _items(given: Any, what: str) -> list[Any]:
    if not isinstance(given, list):
        raise InputError(f"{what} must be a list, but is {given!r:.80}")
    return given


def _numbers(given: dict[str, Any], key: str, count: int) -> Array:
    try:
        return np.asarray_chkfinite(given[key], float).reshape(count)
    except (TypeError, ValueError) as error:
        raise InputError(f"{key} must be {count} finite number(s), but is {given[key]!r:.80}") from error


def _direction(given: dict[str, Any], key: str, count: int) -> Array:
    numbers = _numbers(given, key, count)
    if not numbers.any():
        raise InputError(f"{key} must not be all zeros")
    return unit(numbers)
