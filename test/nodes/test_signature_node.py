from dataclasses import replace

import numpy as np
import pytest
from live import Camera, assert_right

from objrec_ros.learning import teach
from objrec_ros.library.known import KnownObject
from objrec_ros.library.store import Library
from objrec_ros.nodes.harness import driver_messages
from objrec_ros.nodes.stage import Stage
from objrec_ros.settings import Settings
from objrec_ros.settings.signatures import SpsSettings
from objrec_ros.simulation.scenes import table_scene


def test_the_node_names_a_lone_copy_with_its_scale(session, tmp_path):
    stage = Stage(["bracket"])
    (mesh,) = stage.scene.meshes
    teach(Library(tmp_path), KnownObject("bracket", mesh), ["sps"], Settings(sps=SpsSettings(views=150)))
    stage.scene = table_scene([mesh.scaled(1.5)], np.random.default_rng(0))

    session.start("depth_node", {"library": tmp_path, "method": "sps", "sps.views": 150})
    array = Camera(session, driver_messages(replace(stage.frame(), target_from_frame=None))).answer()
    assert [(found.scale, len(found.grasps)) for found in array.objects] == [(pytest.approx(1.5, rel=0.05), 0)]
    assert_right(stage, array, metres=0.006)
