import pytest
from command_line import objrec
from sensor_msgs.msg import CameraInfo

from objrec_ros.geometry.camera import Camera
from objrec_ros.nodes.base import LATCHED
from objrec_ros.nodes.player import Player
from objrec_ros.sensors.bags import Bag
from objrec_ros.sensors.recording import header, info_message, new_bag


def test_a_calibration_that_was_recorded_once_reaches_a_late_subscriber(session, tmp_path):
    info = info_message(header(1, "eye"), Camera(64, 48, 60.0, 60.0, 31.5, 23.5))
    with new_bag(tmp_path / "bag") as writer:
        writer.write(1, {f"{session.namespace}/camera_info": info})
    with Bag(tmp_path / "bag") as bag:
        Player(session.node, bag).play(1.0)
    infos = session.listen(CameraInfo, "camera_info", LATCHED)
    assert list(session.until(lambda: infos)[0].k) == list(info.k)


@pytest.mark.parametrize("rule", ["/a=/b", "/a:=/my-camera/image", "/a:=/b/", "/a:="])
def test_a_remapping_that_ros_would_refuse_gets_one_message(rule):
    run = objrec("play", "bag", "--remap", rule)
    assert run.status == 1 and run.err.startswith(f"error: --remap {rule}: expected OLD:=NEW")
