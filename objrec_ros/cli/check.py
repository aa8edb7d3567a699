"""`objrec check`."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from objrec_ros.cli import options
from objrec_ros.cli.terminal import printable


@options.with_search_options
def check(
    search: options.SearchOptions,
    expect: Annotated[Path, Option(metavar="FILE", help="What `objrec detect --json` printed earlier.")],
    millimetres: Annotated[float, Option(min=1e-6, help="How far an object's centre may move.")] = 2.0,
    degrees: Annotated[float, Option(min=1e-6, help="How far it may turn, apart from its symmetry.")] = 2.0,
    pixels: Annotated[float, Option(min=1e-6, help="How far the box of an object with no pose may change.")] = 3.0,
    score: Annotated[float, Option(min=1e-6, help="How far its score may change.")] = 0.2,
) -> None:
    """Detect again, print what differs from an earlier run, and fail if anything does."""
    from objrec_ros.cli.session import Session
    from objrec_ros.evaluation.regression import Comparison, Tolerances, read_lines
    from objrec_ros.result_lines import as_line

    expected, count = read_lines(expect), 0
    track = search.track or any("id" in each for line in expected for each in line["objects"])
    with ExitStack() as stack:
        session = Session(search, stack)
        tolerances = Tolerances(millimetres / 1000, math.radians(degrees), pixels, score)
        lines = (as_line(result) for _, _, result in session.results(track))
        for difference in Comparison(session.recognizer.objects, tolerances).differences(expected, lines):
            print(printable(difference), flush=True)
            count += 1
    print(f"{count or 'no'} difference{'' if count == 1 else 's'} from the {len(expected)} frames expected")
    if count:
        raise Exit(1)
