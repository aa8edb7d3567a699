import csv
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from command_line import assert_pose, faulty_library, objrec, write_calibration, write_ply
from rosbags.highlevel import AnyReader

from objrec_ros.frame import Frame
from objrec_ros.geometry.mesh import merged
from objrec_ros.geometry.poses import from_quaternion, inverse, make_pose, transform
from objrec_ros.geometry.surfels import thinned
from objrec_ros.sensors.recording import write_frames
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import depth_view
from objrec_ros.simulation.scenes import table_scene
from objrec_ros.simulation.solids import box, placed

NAME = "obj_000007"
MOVE = from_quaternion((2.0, -1.0, 0.7), (0.3, -0.5, 0.7, 0.2))


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """One part, learned from a mesh with every usual fault, and seen once."""
    folder, rng = tmp_path_factory.mktemp("world"), np.random.default_rng(1)
    clean = demo_parts()["bracket"].moved(make_pose(translation=(0.6, -0.2, 0.1)))
    inner = box(0.01, 0.01, 0.004)
    faulty = merged([clean, placed(inner, clean.vertices.min(axis=0) + np.array([0.05, 0.035, 0.003]))])
    corners = faulty.vertices[faulty.triangles[np.arange(len(faulty.triangles)) % 400 > 0]]
    corners[::2] = corners[::2, ::-1]
    (folder / "models").mkdir()
    mesh = write_ply(
        folder / f"models/{NAME}.ply", corners.reshape(-1, 3) * 1000, np.arange(corners.size // 3).reshape(-1, 3)
    )
    learned = objrec("learn", mesh, "--library", folder / "library", "--units", "mm")
    assert learned.status == 0 and "mesh of 110 x 70" in learned.out
    scene = table_scene([clean], rng, distance=0.6)
    view = depth_view(scene, rng)
    frames = [Frame(view, (), 10**9 + index * 10**8, "eye", scene.world_from_camera) for index in range(2)]
    write_frames(folder / "bag", frames)
    points = (view.camera.pixel_rays() * view.pixels[..., None])[view.pixels > 0]
    return SimpleNamespace(
        folder=folder,
        mesh=mesh,
        scene=scene,
        view=view,
        points=points,
        truth=scene.camera_from_object[0],
        centre=clean.centre,
        detect=lambda *arguments: objrec("detect", *arguments, "--library", folder / "library"),
    )


def test_a_bag_gives_a_line_a_frame_with_the_meshs_own_pose(world):
    lines = world.detect(world.folder / "bag", "--json").lines
    assert [(line["stamp"], line["frame_id"]) for line in lines] == [(1.0, "eye"), (1.1, "eye")]
    (found,) = lines[0]["objects"]
    assert found["name"] == NAME and 0.5 <= found["score"] <= 1 and "id" not in found and lines[0]["seconds"] > 0
    assert_pose(found, world.truth, world.centre)
    pixels = world.view.camera.project(transform(world.truth, world.scene.meshes[0].vertices))
    np.testing.assert_allclose(found["box"], [*pixels.min(axis=0), *np.ptp(pixels, axis=0)], atol=4)
    assert {"position", "orientation", "width", "score", "opening"} <= found["grasps"][0].keys()


def test_tracks_in_the_robots_frame_are_recorded_and_drawn(world, tmp_path):
    options = "--track", "--target-frame", "base_link", "--record", tmp_path / "out", "--show", tmp_path / "shown"
    lines = world.detect(world.folder / "bag", "--json", *options).lines
    (first,), (second,) = (line["objects"] for line in lines)
    assert lines[1]["frame_id"] == "base_link" and first["id"] == second["id"]
    assert_pose(second, world.scene.world_from_object[0], world.centre)
    with AnyReader([tmp_path / "out"]) as bag:
        *_, (connection, _, data) = bag.messages([each for each in bag.connections if each.topic == "/objects"])
        assert bag.deserialize(data, connection.msgtype).objects[0].pose.pose.position.x == second["position"][0]
    tinted = np.ptp(cv2.imread(str(tmp_path / "shown/overlay_000001.png")), axis=2) > 20
    silhouette = world.scene.caster.look(world.view.camera, world.scene.world_from_camera).meshes == 0
    assert tinted[silhouette].mean() > 0.85 and tinted[~silhouette].mean() < 0.01
    assert "exists already" in world.detect(world.folder / "bag", "--record", tmp_path / "out").err


def test_depth_pictures_with_holes_or_nothing_in_them(world, tmp_path):
    tenths = np.round(world.view.pixels * 10_000).astype(np.uint16)
    middle = world.view.camera.project(transform(world.truth, world.centre)).astype(int).tolist()
    four = np.zeros_like(tenths)
    four[:2, :2] = 7000
    for index, pixels in enumerate([cv2.circle(tenths, middle, 9, 0, -1), 0 * tenths, 0 * tenths + 7000, four]):
        cv2.imwrite(str(tmp_path / f"{index}.png"), pixels)
    (tmp_path / "4.png").write_bytes(b"")
    assert "--camera" in world.detect(tmp_path).err
    run = world.detect(
        tmp_path, "--camera", write_calibration(tmp_path / "c.yaml", world.view.camera), "--units", 1e-4, "--json"
    )
    assert [len(line["objects"]) for line in run.lines] == [1, 0, 0, 0] and "4.png: the data is not" in run.err
    assert_pose(run.lines[0]["objects"][0], world.truth, world.centre)


def test_a_float_picture_in_millimetres(world, tmp_path):
    cv2.imwrite(str(tmp_path / "depth.tif"), world.view.pixels * 1000)
    arguments = tmp_path / "depth.tif", "--camera", write_calibration(tmp_path / "c.yaml", world.view.camera), "--json"
    assert "implausibly far: pass its unit with --units" in world.detect(*arguments).err
    assert_pose(world.detect(*arguments, "--units", "mm").lines[0]["objects"][0], world.truth, world.centre)


def test_the_textures_beside_meshes_are_not_learned_as_an_object(tmp_path):
    write_ply(tmp_path / "cup.ply", np.eye(3), [(0, 1, 2)])
    cv2.imwrite(str(tmp_path / "cup.png"), np.eye(64, dtype=np.uint8) * 255)
    run = objrec("learn", tmp_path, "--library", tmp_path / "library")
    assert run.status == 1 and f"name them, as {tmp_path}/*.ply" in run.err and not (tmp_path / "library").exists()


def test_a_file_in_place_of_a_folder_is_named(world):
    file = next((world.folder / "library").glob("*.npz"))
    assert "name the library's folder" in objrec("detect", world.folder / "bag", "--library", file).err
    assert "is a file, where a folder is needed" in world.detect(world.folder / "bag", "--show", file).err


def test_options_for_files_are_not_ignored_for_a_bag(world):
    run = world.detect(world.folder / "bag", "--viewpoint", 0, 0, 1)
    assert run.status == 1 and "--viewpoint is for files" in run.err


@pytest.mark.parametrize(
    ("option", "message"),
    [(("--depth", "/depth"), "/depth: only a bag has topics"), (("--viewpoint", "nan", 0, 0), "three finite numbers")],
)
def test_an_option_that_cannot_serve_a_cloud_is_refused(world, tmp_path, option, message):
    run = world.detect(write_ply(tmp_path / "cloud.ply", world.points[::50]), *option)
    assert run.status == 1 and message in run.err


@pytest.mark.parametrize("known", [True, False])
def test_a_thinned_and_moved_cloud_in_millimetres(world, tmp_path, known):
    near = world.points[np.linalg.norm(world.points - transform(world.truth, world.centre), axis=1) < 0.2]
    cloud = write_ply(tmp_path / "cloud.ply", transform(MOVE, near[thinned(near, 20_000)]) * 1000)
    run = world.detect(cloud, "--units", "mm", "--json", *(("--viewpoint", *MOVE[:3, 3] * 1000) if known else ()))
    (found,) = run.lines[0]["objects"]
    assert_pose(found, MOVE @ world.truth, world.centre)
    assert ("pass --viewpoint" in run.err) != known
    assert known or "--units mm" in world.detect(cloud).err


def test_a_one_sided_scan_is_learned_and_found_from_that_side(world, tmp_path):
    alone = depth_view(replace(world.scene, surroundings=()), np.random.default_rng(2), noise=0.3)
    points = (alone.camera.pixel_rays() * alone.pixels[..., None])[alone.pixels > 0]
    scan = write_ply(tmp_path / "Pièce (scan).PLY", transform(MOVE, points))
    assert "Piece_scan: one-sided scan" in objrec("learn", scan, "--library", tmp_path / "library").out
    (found,) = objrec("detect", world.folder / "bag", "--library", tmp_path / "library", "--json").lines[0]["objects"]
    assert_pose(found, inverse(MOVE), transform(MOVE @ world.truth, world.centre))
    assert objrec("list", "--library", tmp_path / "library", "--json").lines[0]["methods"] == ["spin"]
    assert objrec("forget", "Piece_scan", "--library", tmp_path / "library").status == 0
    assert objrec("list", "--library", tmp_path / "library", "--json").lines == []


def test_a_parameter_file_gives_the_library_and_settings_and_people_get_a_table(world, tmp_path):
    values = {"library": str(world.folder / "library"), "gripper": {"max_grasps": 1}}
    (tmp_path / "p.yaml").write_text(json.dumps({"/**": {"ros__parameters": values}}))
    run = objrec("detect", world.folder / "bag", "--params", tmp_path / "p.yaml")
    assert run.out.count(NAME) == run.out.count("1 grasp") == 2


def test_check_passes_the_same_run_and_fails_another(world, tmp_path):
    lines = world.detect(world.folder / "bag", "--json").lines

    def check():
        (tmp_path / "old.jsonl").write_text("\r\n".join(map(json.dumps, lines)), encoding="utf-8-sig")
        return objrec(
            "check", world.folder / "bag", "--expect", tmp_path / "old.jsonl", "--library", world.folder / "library"
        )

    assert check().status == 0
    lines[1]["objects"][0]["position"][2] += 0.01
    run = check()
    assert run.status == 1 and f"1.100 s: {NAME} moved by 10.0 mm" in run.out


def test_eval_scores_a_bop_folder_and_writes_its_results(world, tmp_path):
    scene, truth = world.folder / "test/000003", world.truth
    (scene / "depth").mkdir(parents=True)
    label = {"obj_id": 7, "cam_R_m2c": truth[:3, :3].ravel().tolist(), "cam_t_m2c": (truth[:3, 3] * 1000).tolist()}
    for index, pixels in enumerate([world.view.pixels, 0 * world.view.pixels]):
        cv2.imwrite(str(scene / f"depth/{index:06d}.png"), np.round(pixels * 10_000).astype(np.uint16))
    camera = {"cam_K": world.view.camera.matrix.ravel().tolist(), "depth_scale": 0.1}
    (scene / "scene_camera.json").write_text(json.dumps({"0": camera, "1": camera}))
    (scene / "scene_gt.json").write_text(json.dumps({"0": [label], "1": [label]}))
    (world.folder / "models/models_info.json").write_text("{}")
    (figures,) = objrec(
        "eval", world.folder, "--library", world.folder / "library", "--out", tmp_path / "r.csv", "--json"
    ).lines
    assert [figures[name] for name in ("targets", "ar_mssd", "ar_mspd", "precision")] == [2, 0.5, 0.5, 1]
    assert 0.4 < figures["ar_vsd"] <= 0.5
    (row,) = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    assert (row["scene_id"], row["im_id"], row["obj_id"]) == ("3", "0", "7")
    pose = make_pose(np.array(row["R"].split(), float).reshape(3, 3), np.array(row["t"].split(), float) / 1000)
    np.testing.assert_allclose(transform(pose, world.centre), transform(truth, world.centre), atol=0.004)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["detect", "nothing"], "nothing: No such file"),
        (["detect", "bag", "--method", "spin,sps"], "--method sps`"),
        (["detect", "bag", "--method", "spin", "--method", "sift"], "one of spin"),
        (["detect", "bag", "--method", "boundary"], "--left TOPIC"),
        (["detect", "bag", "--set", "min_score=2"], "from 0 up to 1"),
        (["detect", "bag", "--target-frame", "moon"], "no transform from 'eye' to 'moon'"),
        (["learn", f"models/{NAME}.ply"], "--units mm"),
        (["learn", "a/part.stl", "b/part.obj"], "both be named part"),
        (["forget", "\x1b[2Jcup"], r"\x1b[2Jcup"),
    ],
)
def test_mistakes_get_one_message_and_a_status(world, monkeypatch, arguments, message):
    monkeypatch.chdir(world.folder)
    run = objrec(*arguments, "--library", "library")
    assert (run.status, run.out) == (1, "") and message in run.err


@pytest.mark.parametrize("fault", ["missing", "empty", "damaged", "newer"])
def test_a_bad_library_is_named_with_its_cure(world, tmp_path, fault):
    library, said = faulty_library(tmp_path, fault)
    run = objrec("detect", world.folder / "bag", "--library", library)
    assert run.status == 1 and re.search(said, run.err)


def test_help_imports_nothing_heavy():
    code = "import sys, objrec_ros.cli.main; print(*{'cv2', 'numba', 'open3d', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_the_examples_of_the_python_api_run(world, tmp_path, monkeypatch, capsys):
    page = Path(__file__).parents[2] / "docs/python-api.md"
    monkeypatch.chdir(tmp_path)
    shutil.copy(world.mesh, "bracket.ply")
    shutil.copytree(world.folder / "bag", "my_bag")
    Path("parts").mkdir()
    shutil.copy(world.folder / f"library/{NAME}.npz", "parts/bracket.npz")  # which spares learning it again
    cv2.imwrite("depth.png", np.round(world.view.pixels * 1000).astype(np.uint16))
    exec("\n".join(re.findall("```python\n(.*?)```", page.read_text(), re.DOTALL)), {})
    assert capsys.readouterr().out.count("bracket") == 3 and Path("overlay.png").exists()


def test_a_mesh_of_twelve_triangles(tmp_path):
    rng, carton = np.random.default_rng(0), box(0.16, 0.1, 0.06)
    mesh = write_ply(tmp_path / "carton.ply", carton.vertices, carton.triangles)
    assert objrec("learn", mesh, "--library", tmp_path / "library").status == 0
    scene = table_scene([carton], rng, elevation=0.7)
    write_frames(tmp_path / "bag", [Frame(depth_view(scene, rng), stamp_ns=1)])
    (found,) = objrec("detect", tmp_path / "bag", "--library", tmp_path / "library", "--json").lines[0]["objects"]
    ours = transform(from_quaternion(found["position"], found["orientation"]), carton.vertices)
    true = transform(scene.camera_from_object[0], carton.vertices)
    assert np.linalg.norm(ours[:, None] - true, axis=-1).min(axis=0).max() < 0.005


def test_a_mesh_of_two_million_triangles(world, tmp_path):
    import open3d

    clean = world.scene.meshes[0]
    arrays = open3d.utility.Vector3dVector(clean.vertices), open3d.utility.Vector3iVector(clean.triangles)
    fine = open3d.geometry.TriangleMesh(*arrays)
    while len(fine.triangles) < 1_500_000:
        fine = fine.subdivide_midpoint()
    open3d.io.write_triangle_mesh(str(tmp_path / "fine.ply"), fine)
    assert objrec("learn", tmp_path / "fine.ply", "--library", tmp_path / "library").status == 0
    (found,) = objrec("detect", world.folder / "bag", "--library", tmp_path / "library", "--json").lines[0]["objects"]
    assert_pose(found, world.truth, world.centre)
