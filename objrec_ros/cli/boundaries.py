"""`objrec boundaries`."""

import json
import logging
import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from objrec_ros.cli import options
from objrec_ros.cli.saving import save, save_png
from objrec_ros.settings.stereo import StereoSettings

if TYPE_CHECKING:
    from objrec_ros.boundary.types import Boundaries
    from objrec_ros.frame import Frame

_log = logging.getLogger(__name__)

RangeOption = Annotated[
    tuple[float, float] | None,
    Option("--range", metavar="NEAR FAR", help="Depths to search, in metres; by default all that the rig can measure."),
]


def boundaries(
    bag: Annotated[Path, Argument(metavar="BAG", help="A recording of two or three cameras.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Write a PLY file of each frame.")] = None,
    depth_range: RangeOption = None,
    as_json: options.JsonOption = False,
    show: Annotated[Path | None, Option(metavar="DIR", help="Write a picture of each frame's boundaries.")] = None,
    params: options.ParamsOption = None,
    assignments: options.SetOption = None,
    left: options.LeftOption = None,
    right: options.RightOption = None,
    third: options.ThirdOption = None,
) -> None:
    """Reconstruct each frame's 3-D boundaries, in the left camera's frame, and check the rig's calibration."""
    from objrec_ros.boundary.stereo import warm_up
    from objrec_ros.cli.inputs import Inputs

    limits: dict[str, Any] = dict(zip(("stereo.near", "stereo.far"), depth_range or (), strict=False))
    settings = options.Configuration(params, ["boundary"], assignments, target_frame="", **limits).settings
    inputs = Inputs([bag], options.chosen_topics(left=left, right=right, third=third))
    with ExitStack() as stack:
        frames = inputs.open({"edges"}, settings, stack)
        warm_up()
        for index, (_, frame) in enumerate(frames):
            line = _process(frame, settings.stereo, f"boundaries_{index:06d}", out, show)
            print(json.dumps(line) if as_json else f"frame {index}: {_in_words(line)}", flush=True)


def _process(
    frame: "Frame", settings: StereoSettings, name: str, out: Path | None, show: Path | None
) -> dict[str, Any]:
    from objrec_ros.boundary.drawing import draw_boundaries
    from objrec_ros.boundary.stereo import reconstruct

    start = time.perf_counter()
    found = reconstruct(frame.images, settings)
    seconds = time.perf_counter() - start
    if out:
        save(out / f"{name}.ply", _as_ply(found))
    if show:
        save_png(show / f"{name}.png", draw_boundaries(frame.images[0], found))
    if found.warning:
        _log.warning(found.warning)
    return {
        "stamp": frame.stamp_ns / 10**9,
        "frame_id": frame.frame_id,
        "seconds": seconds,
        "points": len(found.points),
        "segments": len(found.segments),
        "epipolar_error": None if math.isnan(found.epipolar_error) else found.epipolar_error,
        "warnings": [found.warning] if found.warning else [],
    }


def _in_words(line: dict[str, Any]) -> str:
    error = "unknown" if line["epipolar_error"] is None else f"{line['epipolar_error']:.2f} px"
    return f"{line['points']} points on {line['segments']} segments in {line['seconds']:.3f} s, epipolar error {error}"


def _as_ply(found: "Boundaries") -> bytes:
    """Open3D can write a cloud, but takes as long to import as a hundred frames take to match."""
    import numpy as np

    features = np.zeros(len(found.points), np.uint8)
    np.put(features, *found.segments.features())
    segment = found.segments.of_points
    columns = [*found.points.T, segment, found.segments.kinds[segment], features]
    vertices = np.rec.fromarrays(columns, np.dtype("<f4, <f4, <f4, <i4, u1, u1"))
    properties = ("float x", "float y", "float z", "int segment", "uchar kind", "uchar feature")
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    return (
        "\n".join([*header, *(f"property {each}" for each in properties), "end_header\n"]).encode() + vertices.tobytes()
    )
