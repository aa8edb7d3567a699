"""`objrec boundaries`."""

import json
import logging
import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from objrec_ros.cli import options
from objrec_ros.errors import concerning

if TYPE_CHECKING:
    from objrec_ros.boundary.types import Boundaries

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
    import cv2

    from objrec_ros.boundary.drawing import draw_boundaries
    from objrec_ros.boundary.stereo import reconstruct, warm_up
    from objrec_ros.cli.inputs import Inputs

    limits = dict(zip(("stereo.near", "stereo.far"), depth_range or (), strict=False))
    settings = options.Configuration(params, ["boundary"], assignments, target_frame="", **limits).settings
    with ExitStack() as stack:
        frames = Inputs([bag], options.chosen_topics(left=left, right=right, third=third)).open(
            {"edges"}, settings, stack
        )
        warm_up()
        for index, (_, frame) in enumerate(frames):
            start = time.perf_counter()
            found = reconstruct(frame.images, settings.stereo)
            seconds = time.perf_counter() - start
            if out:
                _save(out / f"boundaries_{index:06d}.ply", _as_ply(found))
            if show:
                picture = draw_boundaries(frame.images[0], found)
                _save(show / f"boundaries_{index:06d}.png", cv2.imencode(".png", picture)[1].tobytes())
            if found.warning:
                _log.warning(found.warning)
            error = None if math.isnan(found.epipolar_error) else round(found.epipolar_error, 3)
            if as_json:
                line = {"stamp": frame.stamp_ns / 1e9, "frame_id": frame.frame_id, "seconds": seconds}
                line |= {"points": len(found.points), "segments": len(found.segments), "epipolar_error": error}
                print(json.dumps(line | {"warnings": [found.warning] if found.warning else []}), flush=True)
            else:
                counts = f"{len(found.points)} points on {len(found.segments)} segments in {seconds * 1000:.0f} ms"
                print(f"frame {index}: {counts}, epipolar error {'unknown' if error is None else f'{error:.2f} px'}")


def _save(path: Path, content: bytes) -> None:
    with concerning(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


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
