import re
import sys
import time

import pytest
from command_line import faulty_library
from diagnostic_msgs.msg import DiagnosticStatus
from live import Camera, assert_right, having, values

from objrec_ros.nodes.harness import driver_messages
from objrec_ros.sensors.transforms import stamp_ns

# A real node in which the recogniser breaks on frames from one camera.
FAULTY_NODE = """
from objrec_ros.nodes.depth_node import main
from objrec_ros.pipeline import PoseRecognizer

search = PoseRecognizer.search
PoseRecognizer.search = lambda self, seen: 1 / 0 if seen.frame.frame_id == "cursed" else search(self, seen)
main()
"""
SLOW_NODE = (
    "from objrec_ros import limits; limits.MESSAGE_RATE = 4; from objrec_ros.nodes.depth_node import main; main()"
)


@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ({}, "'library' is not set"),
        ({"library": "any", "min_score": 1.5}, "'min_score' is 1.5, but must be a number from 0 up to 1"),
        ({"library": "any", "target_fram": "base"}, "'target_fram': did you mean 'target_frame'?"),
    ],
)
def test_a_bad_start_ends_in_one_message(session, parameters, said):
    node = session.run("depth_node", *session.ros_arguments(parameters))
    assert node.wait() == 1
    assert said in node.output and "Traceback" not in node.output


@pytest.mark.parametrize(
    ("executable", "fault"),
    [("depth_node", "missing"), ("stereo_node", "empty"), ("stereo_node", "newer"), ("appearance_node", "damaged")],
)
def test_a_bad_library_is_named_with_its_cure(session, tmp_path, executable, fault):
    library, said = faulty_library(tmp_path, fault)
    node = session.run(executable, *session.ros_arguments({"library": library}))
    assert node.wait() == 1
    assert re.search(said, node.output) and "Traceback" not in node.output


def test_a_fault_in_the_search_is_reported_and_survived(session, library, stage, depth_frame):
    parameters = {"library": library, "method": "spin", "wheel_radius": 0.1}
    node = session.run(sys.executable, "-c", FAULTY_NODE, *session.ros_arguments(parameters))
    camera = Camera(session, driver_messages(depth_frame))
    header = camera.messages["depth/image_rect"].header
    usual, header.frame_id = header.frame_id, "cursed"
    status = camera.status(lambda status: status.level == DiagnosticStatus.ERROR, camera.shoot)
    assert "ZeroDivisionError" in status.message and int(values(status)["frames failed"]) > 0

    header.frame_id = usual
    assert_right(stage, camera.answer(having(2)))
    node.popen.terminate()
    assert node.wait() == 0
    assert "ZeroDivisionError" in node.output and "no parameter 'wheel_radius'" in node.output


def test_past_the_limit_on_the_rate_the_newest_frames_are_taken(session, library, stage, depth_frame):
    began = time.monotonic()
    session.run(sys.executable, "-c", SLOW_NODE, *session.ros_arguments({"library": library}))
    camera = Camera(session, driver_messages(depth_frame))
    camera.answer(having(2))

    def flood():
        for _ in range(10):
            camera.shoot()
            session.spin(0.01)

    status = camera.status(lambda status: "limit of 4 messages a second" in status.message, flood)
    assert status.message.startswith(f"{session.namespace}/depth/")
    assert int(values(status)["frames assembled"]) < 1 + 4 * (time.monotonic() - began)
    session.until(lambda: stamp_ns(camera.arrays[-1].header) == camera.stamps[-1])
    assert_right(stage, camera.answer(having(2)))
