from dataclasses import replace

import numpy as np
import pytest
from pictured import busy, card, frame_of, overlap, taught

from objrec_ros.appearance.generated import placed
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.poses import angle_between, make_pose, transform
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from objrec_ros.lifting import Lifter
from objrec_ros.recognizer import Recognizer
from objrec_ros.results import Detection, Result
from objrec_ros.settings import Settings
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import depth_view
from objrec_ros.simulation.scenes import table_scene

BOXED = Result(0, "camera", (Detection("block", 0.9, (240, 100, 50, 100), rotation=0.1),), 0.0)


def before_a_wall(reading=1.0, depth_origin=(0.0, 0.0, 0.0)):
    """A face of 0.1 x 0.2 m at 1 m, centred on x = 0.13 m."""
    frame = frame_of(busy(0))
    depth, left = np.full((300, 400), 1.3, np.float32), 240 - round(500 * depth_origin[0])
    depth[100:200, left : left + 50] = reading
    return replace(frame, depth=View(depth, frame.images[0].camera, make_pose(translation=depth_origin)))


@pytest.mark.parametrize("depth_origin", [(0.0, 0.0, 0.0), (0.05, 0.0, 0.0)])
def test_position_and_principal_axes(depth_origin):
    (found,) = Lifter([], Settings()).lift(BOXED, before_a_wall(depth_origin=depth_origin)).objects
    assert found.principal_axes_only
    np.testing.assert_allclose(found.frame_from_object[:3, 3], (0.13, 0, 1), atol=0.003)
    np.testing.assert_allclose(found.frame_from_object[:3, :3], [[0, 1, 0], [1, 0, 0], [0, 0, -1]], atol=0.02)
    np.testing.assert_allclose(found.size, (0.2, 0.1, 0), atol=0.006)


def test_positions_are_in_the_target_frame():
    frame = replace(before_a_wall(), target_from_frame=make_pose(translation=(1, 2, 3)))
    result = Lifter([], Settings(target_frame="base")).lift(BOXED, frame)
    assert result.frame_id == "base"
    np.testing.assert_allclose(result.objects[0].frame_from_object[:3, 3], (1.13, 2, 4), atol=0.003)


def test_an_object_without_readings_is_not_put_on_the_wall_behind():
    frame = before_a_wall(reading=0.0)
    frame.depth.pixels[145:155, 260:270] = 1.3
    for each in (frame, replace(frame, depth=replace(frame.depth, pixels=0 * frame.depth.pixels))):
        (found,) = Lifter([], Settings()).lift(BOXED, each).objects
        assert found.frame_from_object is None


def test_depth_proposes_a_region_that_the_picture_does_not():
    picture = placed(busy(3, (480, 640)), card("bright"), (300, 240), 0.5, 2.4)  # larger than the RBF detector looks
    frame = frame_of(picture.pixels)
    on_card = placed(0 * picture.pixels, (card("bright")[1],) * 2, (300, 240), 0.5, 2.4).pixels > 128
    depth = View(np.where(on_card, 0.5, 0.9).astype(np.float32), frame.images[0].camera)
    recognizer = Recognizer([taught("bright")], Settings(method=("hierarchical",)))
    assert recognizer.detect(frame).objects == ()
    (found,) = recognizer.detect(replace(frame, depth=depth)).objects
    assert overlap(found.box, picture.box) > 0.85
    assert found.frame_from_object[2, 3] == pytest.approx(0.5, abs=0.005)


def test_a_mesh_gives_the_full_pose_of_the_boxed_instance():
    rng, mesh = np.random.default_rng(0), demo_parts()["bracket"]
    scene = table_scene([mesh, mesh], rng, clutter=1)
    depth, truth = depth_view(scene, rng), scene.camera_from_object[0]
    pixels = depth.camera.project(transform(truth, mesh.vertices))
    box = (*pixels.min(axis=0), *np.ptp(pixels, axis=0))
    lifter = Lifter([learn(KnownObject("bracket", mesh), ["spin"])], Settings())
    frame = Frame(depth, (replace(depth, pixels=np.zeros(depth.pixels.shape, np.uint8)),))
    nearer_than_taught = Detection("bracket", 0.9, box, scale=1.4, rotation=0.3)
    (found,) = lifter.lift(Result(0, "camera", (nearer_than_taught,), 0.0), frame).objects
    assert (found.scale, found.rotation) == (1, 0.3)
    assert not found.principal_axes_only
    assert np.linalg.norm(found.frame_from_object[:3, 3] - truth[:3, 3]) < 0.003
    assert angle_between(found.frame_from_object, truth) < np.radians(3)
