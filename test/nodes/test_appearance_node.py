import numpy as np
import pytest
from live import Camera, assert_documented
from objrec_ros.srv import TeachSample
from sensor_msgs.msg import RegionOfInterest
from vision_msgs.msg import Detection2DArray

from objrec_ros.appearance.generated import clutter, emblem, placed
from objrec_ros.frame import Frame, View
from objrec_ros.library.store import Library
from objrec_ros.messages import numbers
from objrec_ros.nodes.harness import driver_messages
from objrec_ros.simulation.scenes import VGA

LENS = VGA.resized(320, 240)


def test_an_object_taught_live_is_found_elsewhere_and_placed_by_depth(session, tmp_path):
    rng = np.random.default_rng(0)
    card, background = emblem(rng), clutter(rng, (240, 320))
    first, second = placed(background, card, (90, 100)), placed(background, card, (220, 140))
    session.start("appearance_node", {"library": tmp_path})
    assert_documented(session, "appearance_node")
    boxes = session.listen(Detection2DArray, "detections_2d")
    camera = Camera(session, driver_messages(Frame(images=(View(first.pixels, LENS),))))

    def teach(x, y, width, height):
        box = RegionOfInterest(x_offset=x, y_offset=y, width=width, height=height)
        request = TeachSample.Request(name="my card", box=box)
        return session.call(TeachSample, "appearance_node/teach", request, camera.shoot)

    assert camera.answer(lambda array: True).objects == []
    assert not teach(400, 0, 50, 50).success
    response = teach(*first.box)
    assert response.success and response.samples == 1
    assert Library(tmp_path).load("my_card").pictures[0].box == first.box

    depth = np.full((240, 320), 0.8, np.float32)
    depth[placed(0 * background, (card[1], card[1]), (220, 140)).pixels > 0] = 0.7
    camera.messages = driver_messages(Frame(View(depth, LENS), (View(second.pixels, LENS),)))
    array = camera.answer()
    (found,) = array.objects
    assert found.name == "my_card" and found.pose_kind == found.POSE_OF_PRINCIPAL_AXES
    assert np.allclose(numbers(found.pose.pose.position), 0.7 * LENS.rays(220.0, 140.0), atol=0.02)
    (box,) = session.until(lambda: next((each for each in boxes if each.header == array.header), None)).detections
    assert box.results[0].hypothesis.class_id == "my_card"
    assert (box.bbox.center.position.x, box.bbox.center.position.y) == pytest.approx((220, 140), abs=5)
