import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from live import Camera, assert_documented, assert_right, having, values
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from objrec_ros.geometry.poses import transform
from objrec_ros.nodes.harness import driver_messages, stamped
from objrec_ros.nodes.recognition import streams_for


class SkewedRig(Camera):
    skew_ns = 2 * 10**6

    def shoot(self):
        self.stamps.append(time.time_ns())
        for topic, message in self.messages.items():
            self.session.publish(stamped({topic: message}, self.stamps[-1] + self.skew_ns * topic.startswith("right")))


@pytest.fixture(scope="module")
def both_methods(stage, library, tmp_path_factory):
    path = shutil.copytree(library, tmp_path_factory.mktemp("copy") / "library")
    stage.learn(path, ["boundary"])
    return path


@pytest.fixture(scope="module")
def frame(stage):
    return replace(stage.frame(cameras=3), target_from_frame=None)


def test_a_rig_gives_poses_boundaries_and_features(session, both_methods, stage, frame):
    session.start("stereo_node", {"library": both_methods})
    assert_documented(session, "stereo_node")
    clouds, features = session.listen(PointCloud2, "boundaries", 1), session.listen(MarkerArray, "boundary_features", 1)
    rig = SkewedRig(session, driver_messages(replace(frame, depth=None)))
    rig.skew_ns = 30 * 10**6
    status = rig.status(lambda status: "sync_tolerance" in status.message, rig.shoot)
    assert f"{session.namespace}/right/image_rect" in status.message and not rig.arrays

    rig.skew_ns = 2 * 10**6
    assert_right(stage, rig.answer(having(2)))
    session.until(lambda: clouds and features, rig.shoot)
    points = np.frombuffer(clouds[-1].data, "<f4").reshape(-1, 4)[:, :3]
    heights = transform(stage.scene.world_from_camera, points)[:, 2]
    assert len(points) > 300 and np.mean((heights > -0.01) & (heights < 0.15)) > 0.7
    assert {"corner", "vertices"} <= {each.ns for each in features[-1].markers}


def test_a_node_with_both_senses_reports_each_object_once_under_ids_of_its_own(session, both_methods, stage, frame):
    session.start("stereo_node", {"library": both_methods, "method": ["spin", "boundary"]}, "__node:=both")
    rig = Camera(session, driver_messages(frame))
    array = rig.answer(having(2))
    assert_right(stage, array)
    assert all(found.id.startswith(f"{session.namespace[1:]}/both/") for found in array.objects)
    rig.status(lambda status: values(status)["streams heard"] == "left, right, third, depth", rig.shoot)


def test_a_picture_method_beside_a_rig_needs_no_camera_of_its_own():
    assert streams_for({"edges", "image"}) == ["left", "right", "third"]
    assert streams_for({"edges", "image", "depth"}) == ["left", "right", "third", "depth"]
    assert streams_for({"image", "depth"}) == ["camera", "depth"]
