"""Settings by their dotted names, as nodes and parameter files give them, with checks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import Field, dataclass, fields, is_dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import yaml

from objrec_ros.errors import InputError, concerning
from objrec_ros.settings import Settings
from objrec_ros.settings.nodes import RecognitionOptions

Group = TypeVar("Group")

# Parameters of the nodes themselves, which a parameter file may hold beside the settings.
_OF_EVERY_NODE = ("use_sim_time", "qos_overrides", "start_type_description_service")
NODE_ONLY = (*(field.name for field in fields(RecognitionOptions)), *_OF_EVERY_NODE)

_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Declared:
    default: Any
    description: str
    low: float | None
    high: float | None
    choices: Sequence[str]

    @property
    def kind(self) -> type:
        """Of the value or, for a tuple, of its items."""
        return type(self.default[0] if isinstance(self.default, tuple) else self.default)

    @property
    def allowed(self) -> str:
        text = f"one of {', '.join(self.choices)}" if self.choices else _KIND_NAMES[self.kind]
        text += "" if self.low is None else f" from {self.low:.10g}"
        text += "" if self.high is None else f" up to {self.high:.10g}"
        return f"a list of items, each {text}" if isinstance(self.default, tuple) else text

    def checked(self, value: Any) -> Any:
        """The value in its declared type; ValueError if it is not allowed."""
        if not isinstance(self.default, tuple):
            return self._item(value)
        items = [item.strip() for item in value.split(",") if item] if isinstance(value, str) else list(value)
        if self.choices and not items:
            raise ValueError
        return tuple(map(self._item, items))

    def _item(self, value: Any) -> Any:
        if self.kind in (bool, str):
            if not isinstance(value, self.kind) or (self.choices and value not in self.choices):
                raise ValueError
            return value
        number = float(value)  # YAML 1.1 reads 1e-4 as text, where ROS reads a number
        outside = (self.low is not None and number < self.low) or (self.high is not None and number > self.high)
        if isinstance(value, bool) or math.isnan(number) or outside or (self.kind is int and not number.is_integer()):
            raise ValueError
        return self.kind(number)


def _leaves(group: Any, prefix: str = "") -> Iterator[tuple[str, Any, Field[Any]]]:
    for field in fields(group):
        if is_dataclass(value := getattr(group, field.name)):
            yield from _leaves(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, group, field


@cache
def declared(kind: type = Settings) -> dict[str, Declared]:
    return {name: Declared(field.default, **field.metadata) for name, _, field in _leaves(kind())}


def flatten(settings: Any) -> dict[str, Any]:
    return {name: getattr(group, field.name) for name, group, field in _leaves(settings)}


def updated(settings: Group, values: Mapping[str, Any]) -> Group:
    """The settings with these values in place. All of them are checked, not only the new ones."""
    kind: type = type(settings)
    known, checked = declared(kind), {}
    for name, value in (flatten(settings) | dict(values)).items():
        if name in NODE_ONLY and name not in known:
            raise InputError(f"{name!r} is a parameter of the nodes only, and no setting of the recogniser")
        if name not in known:
            likely = get_close_matches(name, [*known, *NODE_ONLY], 1)
            raise InputError(f"there is no parameter {name!r}" + (f": did you mean {likely[0]!r}?" if likely else ""))
        try:
            checked[name] = known[name].checked(value)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"parameter {name!r} is {value!r}, but must be {known[name].allowed}") from None
    return _built(settings, checked)


def _built(like: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    """Each group is made in one step, so that it can check its values against each other."""
    members = {field.name: getattr(like, field.name) for field in fields(like)}
    return type(like)(
        **{
            name: _built(old, values, f"{prefix}{name}.") if is_dataclass(old) else values[prefix + name]
            for name, old in members.items()
        }
    )


def read_yaml(path: Path) -> dict[Any, Any]:
    with concerning(path):
        try:
            content = yaml.safe_load(path.read_bytes())
        except yaml.YAMLError as error:
            raise InputError(f"not YAML in UTF-8: {' '.join(str(error).split())}") from None
        if not isinstance(content, dict):
            raise InputError("expected lines of the form `name: value`")
    return content


def read_parameters(path: Path, node: str) -> dict[str, Any]:
    """The values that a ROS parameter file gives to `node`, or those of a plain file of names and values.

    A file with a section for one recognising node only serves whatever that node is called.
    """
    sections = _sections(path)
    named = [owner for owner in sections if owner not in ("", "*", "**")]
    ours = [owner for owner in named if any(map(_is_meant_for_us, sections[owner]))]
    ours = ours or (named if len(sections) == 1 else [])  # so that its names are reported
    own = ours[0] if len(ours) == 1 and node not in named else node
    if ours and own not in named:
        raise InputError(f"{path}: has sections for {', '.join(ours)}, but none for {node}")
    return node_parameters(path, own)


def node_parameters(path: Path, node: str) -> dict[str, Any]:
    """The values for every node, under those of the sections that bear its name."""
    sections = _sections(path)
    return {name: value for owner in ("", "**", "*", node) for name, value in sections.get(owner, {}).items()}


def _sections(path: Path) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {}
    for key, value in _dotted(read_yaml(path)):
        owner, _, name = key.rpartition("ros__parameters.")
        sections.setdefault(owner.rstrip(".").replace(".", "/").rpartition("/")[2], {})[name] = value
    return sections


def _is_meant_for_us(name: str) -> bool:
    return bool(get_close_matches(name, [*declared(), "library"], 1, 0.9))


def _dotted(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def read_settings(path: Path, node: str = "depth_node") -> Settings:
    values = read_parameters(path, node)
    with concerning(path):
        return updated(Settings(), {name: each for name, each in values.items() if name.split(".")[0] not in NODE_ONLY})
