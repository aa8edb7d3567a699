"""`objrec play`."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from objrec_ros.errors import InputError

_TOPIC = r"(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*"


def play(
    bag: Annotated[Path, typer.Argument(help="A ROS 1 or ROS 2 bag.")],
    rate: Annotated[float, typer.Option(min=0.001, help="Speed relative to the recording.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end, until Ctrl-C.")] = False,
    wait: Annotated[float, typer.Option(min=0, help="Most seconds to wait for subscribers before starting.")] = 5.0,
    remap: Annotated[list[str] | None, typer.Option(metavar="OLD:=NEW", help="Rename a topic.")] = None,
) -> None:
    """Publish a bag's topics, with /clock. Needs ROS 2."""
    if find_spec("rclpy") is None:
        raise InputError("`objrec play` needs ROS 2: source its setup.bash, or use `./dev exec objrec play`")
    from objrec_ros.nodes.player import play_bag

    if wrong := [rule for rule in remap or () if not re.fullmatch(f"{_TOPIC}:={_TOPIC}", rule, re.ASCII)]:
        raise InputError(f"--remap {wrong[0]}: expected OLD:=NEW, with topics of letters, digits, _ and /")
    play_bag(bag, rate, loop, wait, remap or [])
