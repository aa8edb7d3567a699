"""Runs `objrec` in this process, which spares each test the start-up."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest

from objrec_ros.cli.main import main
from objrec_ros.geometry.poses import angle_between, from_quaternion, transform


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


def objrec(*arguments):
    with (
        patch("sys.argv", ["objrec", *map(str, arguments)]),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
        pytest.raises(SystemExit) as end,
    ):
        main()
    return Run(end.value.code, out.getvalue(), err.getvalue())


def write_ply(path, vertices, triangles=()):
    with path.open("w") as file:
        file.write(f"ply\nformat ascii 1.0\nelement vertex {len(vertices)}\n")
        file.write("property float x\nproperty float y\nproperty float z\n")
        file.write(f"element face {len(triangles)}\nproperty list uchar int vertex_indices\nend_header\n")
        np.savetxt(file, vertices, "%.8g")
        file.writelines(f"3 {a} {b} {c}\n" for a, b, c in triangles)
    return path


def write_calibration(path, camera):
    matrix = {"data": camera.matrix.ravel().tolist()}
    path.write_text(json.dumps({"image_width": camera.width, "image_height": camera.height, "camera_matrix": matrix}))
    return path


def assert_pose(found, truth, centre, metres=0.004):
    pose = from_quaternion(found["position"], found["orientation"])
    assert np.linalg.norm(found["orientation"]) == pytest.approx(1)
    assert np.linalg.norm(transform(pose, centre) - transform(truth, centre)) < metres
    assert angle_between(pose, truth) < np.radians(3)


def faulty_library(folder, fault):
    """Its path, and a pattern for what must be said of it."""
    library, file = folder / "parts", folder / "parts/cup.npz"
    if fault != "missing":
        library.mkdir()
    if fault == "damaged":
        file.write_bytes(b"damaged")
    if fault == "newer":
        np.savez(file, format=2)
    return library, {
        "missing": "parts: there is no such library folder: .*objrec learn",
        "empty": "parts: the library is empty: .*objrec learn",
        "damaged": "cup.npz: damaged.*objrec forget cup",
        "newer": "cup.npz: has format 2.*upgrade",
    }[fault]
