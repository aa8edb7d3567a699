"""Options that several commands share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import update_wrapper
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import yaml
from typer import Argument, Option

from objrec_ros.errors import InputError
from objrec_ros.methods import METHODS
from objrec_ros.settings import Settings
from objrec_ros.settings.loading import read_parameters, read_settings, updated
from objrec_ros.settings.nodes import NODE_METHODS

_TOPICS, _INPUT = "Topics of a bag, where it has several", "Input"
_NODES = {METHODS[methods[0]].sense: node for node, methods in NODE_METHODS.items()}


def _topic(what: str) -> Any:
    return Option(metavar="TOPIC", help=what, rich_help_panel=_TOPICS)


LibraryOption = Annotated[Path | None, Option(metavar="DIR", help="The library; by default that of --params.")]
MethodOption = Annotated[
    list[str] | None, Option(metavar="NAME", help=f"{', '.join(METHODS)}. Repeat it or use commas for several.")
]
ParamsOption = Annotated[Path | None, Option(metavar="FILE", help="A node's parameter file.")]
SetOption = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="One parameter, over --params.")]
JsonOption = Annotated[bool, Option("--json", help="Print lines of JSON, and nothing else.")]
LeftOption = Annotated[str | None, _topic("The rig's left images.")]
RightOption = Annotated[str | None, _topic("The rig's right images.")]
ThirdOption = Annotated[str | None, _topic("The rig's third images.")]
UnitsOption = Annotated[
    str | None, Option(metavar="UNIT", help="m, cm, mm, in, or the metres a unit measures.", rich_help_panel=_INPUT)
]
ViewpointOption = Annotated[
    tuple[float, float, float] | None,
    Option(metavar="X Y Z", help="Where a cloud was seen from, in its own units.", rich_help_panel=_INPUT),
]


@dataclass(frozen=True)
class SearchOptions:
    """What `detect` and `check` share."""

    paths: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="A bag, depth images, clouds, pictures, a folder of them, or a video."),
    ]
    library: LibraryOption = None
    method: MethodOption = None
    track: Annotated[bool, Option("--track", help="Follow objects from frame to frame, and give each an id.")] = False
    target_frame: Annotated[str | None, Option(metavar="FRAME", help="Report poses in this frame of the bag's TF.")] = (
        None
    )
    params: ParamsOption = None
    assignments: SetOption = None
    depth: Annotated[str | None, _topic("Depth images or point clouds.")] = None
    left: LeftOption = None
    right: RightOption = None
    third: ThirdOption = None
    image: Annotated[str | None, _topic("A single camera's images.")] = None
    camera: Annotated[
        Path | None, Option(metavar="FILE", help="ROS calibration YAML of the images.", rich_help_panel=_INPUT)
    ] = None
    raw: Annotated[
        bool | None,
        Option(
            "--raw/--rectified",
            help="Whether images have lens distortion, if their name misleads.",
            rich_help_panel=_INPUT,
        ),
    ] = None
    units: UnitsOption = None
    viewpoint: ViewpointOption = None


def with_search_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no groups of options, so the command's first parameter is spread out into its fields."""
    shared = signature(SearchOptions).parameters
    _, *own = signature(command).parameters.values()

    def spread(**values: Any) -> None:
        command(SearchOptions(**{name: values.pop(name) for name in shared}), **values)

    parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in (*own, *shared.values())]
    update_wrapper(spread, command)
    spread.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {each.name: each.annotation for each in parameters}
    return spread


class Configuration:
    """Defaults, under the parameter file, under the command line."""

    def __init__(
        self,
        params: Path | None = None,
        method: Sequence[str] | None = None,
        assignments: Sequence[str] | None = None,
        **named: Any,
    ) -> None:
        values = dict(map(_assigned, assignments or ()))
        values |= {name: value for name, value in named.items() if value is not None}
        values |= {"method": ",".join(method)} if method else {}
        node = _NODES[METHODS[updated(Settings(), values).method[0]].sense]
        self._in_file = read_parameters(params, node) if params else {}
        self.settings = updated(read_settings(params, node) if params else Settings(), values)
        self.method_is_given = "method" in values or "method" in self._in_file

    def library(self, given: Path | None) -> Path:
        if given is None and not self._in_file.get("library"):
            raise InputError("name the library with --library DIR")
        return given or Path(str(self._in_file["library"]))


def _assigned(text: str) -> tuple[str, Any]:
    name, _, value = text.replace(":=", "=", 1).partition("=")
    try:
        return name, yaml.safe_load(value) if value else ""
    except yaml.YAMLError:
        raise InputError(f"--set {text}: the value is not valid YAML") from None


def chosen_topics(**topics: str | None) -> dict[str, str]:
    return {stream: topic for stream, topic in topics.items() if topic}
