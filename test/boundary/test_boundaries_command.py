import json

import cv2
import numpy as np
import pytest
from cards import CAMERA, L_RIG, compare, photograph, scattered_cards
from typer.testing import CliRunner

from objrec_ros.boundary.drawing import SEGMENT_COLOURS
from objrec_ros.cli.main import app
from objrec_ros.errors import InputError
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.mesh_files import read_cloud
from objrec_ros.sensors.recording import write_frames


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """A good frame, one whose right image has slipped by three rows, and a blank one."""
    left, right, third = photograph(scattered_cards(), L_RIG)
    slipped = View(np.roll(right.pixels, 3, axis=0), CAMERA, L_RIG[1])
    blank = tuple(View(left.pixels * 0, CAMERA, pose) for pose in L_RIG)
    path, rigs = tmp_path_factory.mktemp("boundaries") / "bag", [(left, right, third), (left, slipped, third), blank]
    write_frames(path, [Frame(images=images, stamp_ns=(index + 1) * 10**9) for index, images in enumerate(rigs)])
    return path


def run(*arguments):
    return CliRunner().invoke(app, ["boundaries", *map(str, arguments)], catch_exceptions=False).stdout


def test_each_frame_gets_a_line_a_cloud_and_a_picture(bag, tmp_path):
    good, slipped, blank = map(json.loads, run(bag, "--out", tmp_path, "--show", tmp_path, "--json").splitlines())
    assert good["seconds"] > 0 and good["epipolar_error"] < 0.15 and not good["warnings"]
    assert slipped["epipolar_error"] == pytest.approx(3, abs=0.1) and "Calibrate" in slipped["warnings"][0]
    assert blank["points"] == 0 and blank["epipolar_error"] is None
    assert len(list(tmp_path.glob("*.ply"))) == len(list(tmp_path.glob("*.png"))) == 3

    points = read_cloud(tmp_path / "boundaries_000000.ply").points
    assert len(points) == good["points"] and compare(points, scattered_cards())[1] > 0.95
    picture = cv2.imread(str(tmp_path / "boundaries_000000.png"))[: CAMERA.height, :, ::-1]
    assert all((panel == SEGMENT_COLOURS[0]).all(axis=2).sum() > 500 for panel in np.hsplit(picture, 3))


def test_the_range_limits_the_search(bag):
    assert run(bag, "--range", 2, 3).startswith("frame 0: 0 points")
    with pytest.raises(InputError, match="must be beyond"):
        run(bag, "--range", 3, 2)
