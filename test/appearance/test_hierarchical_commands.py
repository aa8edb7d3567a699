import json

import cv2
import pytest
from pictured import card, degrees_apart, frame_of, overlap, plain
from typer.testing import CliRunner

from objrec_ros.appearance.generated import placed
from objrec_ros.cli.main import app
from objrec_ros.sensors.recording import write_frames


def test_crops_are_learned_and_named_in_a_bag_with_the_hidden_part(tmp_path):
    def objrec(*arguments):
        options = "--library", tmp_path / "library", "--method", "hierarchical"
        return CliRunner().invoke(app, list(map(str, arguments + options)), catch_exceptions=False).stdout

    (tmp_path / "tin").mkdir()
    for number, name in ((2, "dark"), (10, "bright")):
        crop = placed(plain(shape=(110, 90)), card(name), (45, 55)).pixels
        cv2.imwrite(str(tmp_path / "tin" / f"{number}.png"), crop)
    assert "tin: 2 pictures; hierarchical" in objrec("learn", tmp_path / "tin")

    picture = placed(plain(shape=(480, 640)), card("bright"), (200, 150), 0.2, 1.3)
    picture.pixels[80:120, 140:250] = 30
    write_frames(tmp_path / "bag", [frame_of(picture.pixels)])
    (found,) = json.loads(objrec("detect", tmp_path / "bag", "--json", "--show", tmp_path))["objects"]
    assert (found["name"], found["view"], found["scale"]) == ("tin", 1, pytest.approx(1.3, rel=0.04))
    assert degrees_apart(found["rotation"], 0.2) < 3
    assert overlap(found["box"], picture.box) > 0.8
    assert 0.08 < found["hidden"] < 0.3
    overlay = cv2.imread(str(tmp_path / "overlay_000000.png")).astype(int)
    reddened = overlay[..., 2] - overlay[..., 0] > 100
    assert reddened[100:115, 180:210].mean() > 0.8
    assert reddened[160:195, 180:220].mean() < 0.05
