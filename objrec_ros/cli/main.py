"""The `objrec` command. Commands import their heavy modules when they run, to keep start-up short."""

import atexit
import gc
import logging
import sys

import typer

from objrec_ros.cli.boundaries import boundaries
from objrec_ros.cli.check import check
from objrec_ros.cli.detect import detect
from objrec_ros.cli.evaluate import evaluate
from objrec_ros.cli.learn import forget, learn, list_objects
from objrec_ros.cli.play import play
from objrec_ros.cli.show import show
from objrec_ros.cli.terminal import Messages, tell
from objrec_ros.errors import InputError

app = typer.Typer(
    name="objrec",
    help="Recognise known objects and their poses in depth and camera images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (learn, forget, show, detect, boundaries, check, play):
    app.command()(command)
app.command("list")(list_objects)
app.command("eval")(evaluate)


def main() -> None:
    # Importing SciPy and Numba makes many lasting objects, which the collector would go through again and again.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    messages, log = Messages(), logging.getLogger("objrec_ros")
    log.addHandler(messages)
    log.setLevel(logging.INFO)
    try:
        app(prog_name="objrec")
    except (InputError, OSError) as error:
        tell(f"error: {error}")
        sys.exit(1)
    finally:
        messages.sum_up()
        log.removeHandler(messages)
        log.setLevel(logging.NOTSET)
