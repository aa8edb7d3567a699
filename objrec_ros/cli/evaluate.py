"""`objrec eval`."""

import csv
import json
import statistics
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from objrec_ros.cli import options
from objrec_ros.cli.terminal import print_table, progress_bar, tell
from objrec_ros.errors import InputError, concerning
from objrec_ros.methods import METHODS

_HEADINGS = ("object", "targets", "VSD", "MSSD", "MSPD", "average recall", "reported", "precision")


def evaluate(
    folder: Annotated[Path, Argument(metavar="BOP_DIR", help="A data set in BOP's layout.")],
    library: Annotated[
        Path | None, Option(metavar="DIR", help="Objects named obj_000001 and so on; by default learned from the set.")
    ] = None,
    method: options.MethodOption = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The results; by default objrec-METHOD_SET-SPLIT.csv.")
    ] = None,
    split: Annotated[str, Option(help="The folder of scenes.")] = "test",
    step: Annotated[int, Option(min=1, help="Take one frame in so many.")] = 1,
    as_json: options.JsonOption = False,
    params: options.ParamsOption = None,
    assignments: options.SetOption = None,
) -> None:
    """Measure BOP's recalls and precision on a data set, and write BOP's results file."""
    from objrec_ros.evaluation.bop import DataSet, object_number
    from objrec_ros.evaluation.scores import CSV_HEADINGS, Scores, csv_rows
    from objrec_ros.learning import learn
    from objrec_ros.recognizer import Recognizer

    settings = options.Configuration(params, method, assignments, target_frame="").settings
    if others := [name for name in settings.method if METHODS[name].sense != "depth"]:
        raise InputError(f"{others[0]} cannot be measured on BOP's depth images: use spin or sps")
    data = DataSet(folder, split)
    samples, scores, seconds, objects = data.samples[::step], Scores(data), [], []
    for name in [] if library else data.names:
        with progress_bar(f"learning {name}", 1.0) as progress:
            objects.append(learn(data.known_object(name), settings.method, settings, progress))
    recognizer = Recognizer(library or objects, settings)
    if not any(object_number(known.name) is not None for known in recognizer.objects):
        raise InputError(f"{library} has no object named as BOP does, such as obj_000001: leave out --library")

    out = out or Path(f"objrec-{'-'.join(settings.method)}_{folder.resolve().name.replace('_', '-')}-{split}.csv")
    with concerning(out):
        stream = out.open("w", newline="")
    with stream, progress_bar("frames", len(samples)) as progress:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(CSV_HEADINGS)
        for done, sample in enumerate(samples, 1):
            frame = sample.frame()
            result = recognizer.detect(frame)
            assert frame.depth is not None
            scores.add(sample, frame.depth, result)
            writer.writerows(csv_rows(sample, result))
            seconds.append(result.seconds)
            progress(done)

    if as_json:
        about = {"frames": len(samples), "seconds": statistics.median(seconds), "objects": scores.by_object()}
        print(json.dumps(scores.total() | about))
    else:
        rows = scores.by_object() | {"all": scores.total()}
        print_table(_HEADINGS, ([name, *map(_cell, figures.values())] for name, figures in rows.items()))
    tell(f"{len(samples)} frames, at a median of {statistics.median(seconds):.3f} s; results are in {out}")


def _cell(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"
