import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from objrec_ros.cli.main import app
from objrec_ros.errors import InputError
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.poses import angle_between, from_quaternion, inverse, make_pose, transform
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject, Picture
from objrec_ros.library.store import Library
from objrec_ros.recognizer import Recognizer
from objrec_ros.sensors.recording import write_frames
from objrec_ros.settings import Settings
from objrec_ros.settings.signatures import SpsSettings
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import depth_view
from objrec_ros.simulation.scenes import table_scene
from objrec_ros.surface import sps
from objrec_ros.surface.scene import Scene
from objrec_ros.surface.sps.matching import Network
from objrec_ros.surface.sps.signatures import important_points, network_inputs, pixel_size, signatures
from objrec_ros.tracker import Tracker

PARTS = demo_parts()
BRACKET = PARTS["bracket"].moved(make_pose(translation=(0.3, -0.1, 0.2)))  # an origin far off shows a wrong scaling
VIEWS = 150


def settings(**changes):
    return Settings(method=("sps",), sps=SpsSettings(**{"views": VIEWS} | changes))


def seen(meshes, seed, **arrangement):
    rng = np.random.default_rng(seed)
    scene = table_scene(meshes, rng, **arrangement)
    return Frame(depth_view(scene, rng)), scene.camera_from_object


def assert_placed(pose, truth, mesh):
    assert np.linalg.norm(transform(pose, mesh.centre) - transform(truth, mesh.centre)) < 0.04 * mesh.diameter
    assert angle_between(pose, truth) < np.radians(4)


@pytest.fixture(scope="module")
def objects():
    meshes = {"bracket": BRACKET, "clamp": PARTS["clamp"]}
    return [learn(KnownObject(name, mesh), ["spin", "sps"], settings()) for name, mesh in meshes.items()]


@pytest.fixture(scope="module")
def recognizer(objects):
    return Recognizer(objects, settings())


@pytest.fixture(scope="module")
def cluttered():
    return seen([BRACKET, PARTS["clamp"]], 2, clutter=4, distance=0.75)


@pytest.fixture
def library(objects, tmp_path):
    Library(tmp_path / "library").save(objects[0])
    return tmp_path / "library"


@pytest.mark.parametrize("output", ["scores", "coordinates"])
@pytest.mark.parametrize("kind", ["image", "projections"])
def test_each_network_tells_where_on_the_object_a_point_is(objects, cluttered, kind, output):
    chosen, (frame, truths) = settings(input=kind, output=output), cluttered
    known = learn(objects[0], ["sps"], chosen)
    surface, network, scene = known.parts["surface"], Network(known, chosen.sps), Scene(frame.depth, 0.1, 0.2)
    centres = important_points(scene, float(surface["spacing"]), chosen.sps.curvature_threshold)
    images = signatures(centres, scene.samples(pixel_size(network.reach)), network.reach)
    accepted, candidates = network.match(network_inputs(images, kind), len(centres) // 3)

    places = transform(known.model_from_object @ inverse(truths[0]), centres[:, :3])
    on_it = np.linalg.norm(places[:, None] - surface["samples"][:, :3], axis=2).min(axis=1) < 0.008
    assert on_it[accepted].mean() > {"image": 1.4, "projections": 1.1}[kind] * on_it.mean()
    accepted, candidates = accepted[on_it[accepted]], candidates[on_it[accepted]]

    def error(anchors):
        return np.median(np.linalg.norm(surface["anchors"][anchors, :3] - places[accepted], axis=1))

    by_chance = error(np.random.default_rng(0).choice(network.library, len(accepted)))
    assert error(candidates[:, 0]) < 0.85 * by_chance
    (found,) = Recognizer([known], chosen).detect(frame).objects
    assert_placed(found.frame_from_object, truths[0], BRACKET)


@pytest.mark.parametrize("method", [("sps",), ("spin", "sps")])
def test_objects_are_found_once_each_in_clutter(objects, cluttered, method):
    result = Recognizer(objects, replace(settings(), method=method)).detect(cluttered[0])
    found = sorted(result.objects, key=lambda each: each.name)
    assert [(each.name, each.scale) for each in found] == [("bracket", 1), ("clamp", 1)]
    for each, truth, known in zip(found, cluttered[1], objects, strict=True):
        assert_placed(each.frame_from_object, truth, known.mesh)


def test_training_is_seeded_and_shows_its_progress(objects):
    shares = []
    first, again, other = (sps.learn(objects[0], settings(views=20, seed=seed), shares.append) for seed in (0, 0, 1))
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.array_equal(first["weights0"], other["weights0"])
    assert shares[:21] == sorted(set(shares[:21])) and max(shares) <= 1


def test_a_threshold_that_leaves_no_point_is_refused(objects):
    with pytest.raises(InputError, match="curvature_threshold"):
        learn(objects[0], ["sps"], settings(curvature_threshold=1.0))


@pytest.mark.parametrize("depth", [0.0, 0.8])
def test_nothing_is_found_in_an_empty_view(recognizer, cluttered, depth):
    view = cluttered[0].depth
    assert not recognizer.detect(Frame(View(np.full_like(view.pixels, depth), view.camera))).objects


@pytest.mark.parametrize("scale", [0.5, 0.8, 1.0, 1.1, 2.0])
def test_a_lone_copy_is_named_with_its_scale(recognizer, scale):
    frame, truths = seen([BRACKET.scaled(scale)], 3, distance=0.6)
    (found,) = recognizer.detect(frame).objects
    assert (found.name, found.scale) == ("bracket", pytest.approx(scale, rel=0.05))
    ours = transform(found.frame_from_object, found.scale * BRACKET.extremes)
    assert np.abs(ours - transform(truths[0], scale * BRACKET.extremes)).max() < 0.05 * scale * BRACKET.diameter
    assert found.size == pytest.approx(scale * BRACKET.extent, rel=0.05)
    assert bool(found.grasps) == (scale == 1)


def test_the_scale_does_not_depend_on_the_frame(recognizer):
    frame, truths = seen([PARTS["clamp"].scaled(1.5)], 4)
    frame_from_camera = from_quaternion((2.0, -1.0, 0.7), (0.3, -0.5, 0.7, 0.2))
    (found,) = recognizer.detect(Frame(replace(frame.depth, frame_from_camera=frame_from_camera))).objects
    assert (found.name, found.scale) == ("clamp", pytest.approx(1.5, rel=0.05))
    assert_placed(found.frame_from_object, frame_from_camera @ truths[0], PARTS["clamp"].scaled(1.5))


@pytest.mark.parametrize("name", ["elbow", "flange", "bearing_block"])
def test_a_lone_stranger_is_not_named_at_any_size(recognizer, name):
    assert not recognizer.detect(seen([PARTS[name]], 5)[0]).objects


def test_without_measuring_a_copy_is_not_taken_for_the_object(objects):
    frame, _ = seen([BRACKET.scaled(1.5)], 3)
    assert not Recognizer(objects, settings(measure_scale=False)).detect(frame).objects
    assert not Recognizer(objects, Settings(method=("spin",))).detect(frame).objects


def test_a_tracked_copy_keeps_its_id_and_scale(recognizer):
    (frame, truths), tracker = seen([PARTS["clamp"].scaled(0.7)], 4), Tracker(recognizer)
    results = [tracker.update(replace(frame, stamp_ns=10**9 + step * 4 * 10**8)) for step in range(5)]
    assert [[(each.id, each.scale) for each in result.objects] for result in results] == 5 * [
        [(0, pytest.approx(0.7, rel=0.05))]
    ]
    assert_placed(results[-1].objects[0].frame_from_object, truths[0], PARTS["clamp"].scaled(0.7))


def test_detect_prints_the_scale(library, tmp_path):
    write_frames(tmp_path / "bag", [replace(seen([BRACKET.scaled(1.4)], 3)[0], stamp_ns=10**9)])
    options = ["--library", str(library), "--method", "sps", "--set", f"sps.views={VIEWS}", "--json"]
    (found,) = json.loads(CliRunner().invoke(app, ["detect", str(tmp_path / "bag"), *options]).stdout)["objects"]
    assert (found["name"], found["scale"]) == ("bracket", pytest.approx(1.4, rel=0.05))


def test_show_draws_fewer_points_at_higher_thresholds(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, ["show", "bracket", "--library", str(library)]).stdout == "bracket_learned.png\n"
    picture = cv2.imread("bracket_learned.png").astype(int)
    dots = [np.sum(column[..., 2] - column[..., 0] > 100) for column in np.hsplit(picture, 4)]
    assert dots[0] > dots[1] > dots[2] > dots[3] > 0


def test_show_names_the_cure_for_an_object_without_a_mesh(library):
    Library(library).save(KnownObject("label", pictures=(Picture(np.zeros((40, 40), np.uint8)),)))
    refusal = CliRunner().invoke(app, ["show", "label", "--library", str(library)]).exception
    assert isinstance(refusal, InputError) and "objrec learn MESH --name label" in str(refusal)
