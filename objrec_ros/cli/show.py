"""`objrec show`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from objrec_ros.cli import options
from objrec_ros.cli.saving import save_png
from objrec_ros.errors import InputError


def show(
    name: Annotated[str, Argument(metavar="OBJECT", help="The object's name in the library.")],
    library: options.LibraryOption = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="The PNG to write; by default OBJECT_learned.png.")] = None,
    params: options.ParamsOption = None,
    assignments: options.SetOption = None,
) -> None:
    """Draw an object's important points at a few thresholds, and some of its spin images and signatures."""
    from objrec_ros.library.store import Library
    from objrec_ros.surface.sps.drawing import draw_learned

    if out and out.suffix.lower() != ".png":
        raise InputError(f"--out {out}: name a .png file")
    configuration = options.Configuration(params, None, assignments)
    folder = configuration.library(library)
    known = Library(folder).load(name, ("shape", "surface"))
    if "surface" not in known.parts:
        mesh = "" if known.mesh else f"MESH --name {known.name} "
        raise InputError(
            f"{known.name} was not learned for depth: run `objrec learn {mesh}--library {folder} --method spin`"
        )
    out = out or Path(f"{known.name}_learned.png")
    save_png(out, draw_learned(known, configuration.settings))
    print(out)
