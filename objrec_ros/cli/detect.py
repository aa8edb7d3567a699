"""`objrec detect`."""

import json
import math
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from objrec_ros.cli import options
from objrec_ros.cli.saving import save_png
from objrec_ros.cli.terminal import printable

if TYPE_CHECKING:
    from objrec_ros.results import Result


@options.with_search_options
def detect(
    search: options.SearchOptions,
    as_json: options.JsonOption = False,
    show: Annotated[Path | None, Option(metavar="DIR", help="Write an overlay picture of each frame.")] = None,
    record: Annotated[Path | None, Option(metavar="OUT", help="Write the results as a new bag.")] = None,
) -> None:
    """Find the library's objects in each frame."""
    from objrec_ros.cli.session import Session
    from objrec_ros.result_lines import as_line

    with ExitStack() as stack:
        session = Session(search, stack)
        if record:
            from objrec_ros.result_bags import result_bag

            write = stack.enter_context(result_bag(record, session.recognizer))
        for index, (file, frame, result) in enumerate(session.results(search.track)):
            if as_json:
                print(json.dumps(as_line(result) | ({"file": file} if file else {})), flush=True)
            else:
                _print_rows(index, file, result, max(len(known.name) for known in session.recognizer.objects))
            if record:
                write(frame, result)
            if show:
                from objrec_ros.drawing import overlay

                save_png(show / f"overlay_{index:06d}.png", overlay(frame, result, session.recognizer.objects))


def _print_rows(index: int, file: str, result: "Result", longest_name: int) -> None:
    """The table grows a frame at a time, so its columns have fixed widths."""
    from scipy.spatial.transform import Rotation

    found = f"{len(result.objects)} found in {result.seconds * 1000:.0f} ms"
    print(printable(f"frame {index}, {file or f'{result.stamp_ns / 1e9:.3f} s'}, in {result.frame_id}: {found}"))
    width = max(longest_name, len("object")) + 5
    if result.objects:
        print(f"  {'object':{width}} score  {'box x, y, w, h':19}  {'x, y, z (m)':23}  roll, pitch, yaw (deg)")
    for each in result.objects:
        label = each.name if each.id is None else f"{each.name} #{each.id}"
        cells = [f"{label:{width}} {each.score:5.2f}", " ".join(f"{value:4.0f}" for value in each.box)]
        if (pose := each.frame_from_object) is not None:
            cells.append(" ".join(f"{value:7.4f}" for value in pose[:3, 3]))
            cells.append(
                " ".join(f"{a:6.1f}" for a in Rotation.from_matrix(pose[:3, :3]).as_euler("xyz", degrees=True))
            )
        cells += ["principal axes only"] if each.principal_axes_only else []
        cells += [] if each.rotation is None else [f"turned {math.degrees(each.rotation):.0f} deg"]
        cells += [] if each.scale is None else [f"scale {each.scale:.2f}"]
        cells += [f"{len(each.grasps)} grasp{'s' * (len(each.grasps) > 1)}"] if each.grasps else []
        print("  " + "  ".join(cells), flush=True)
