"""Grasps, covariance and frames, from true poses of a brick on a table."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from objrec_ros.errors import InputError
from objrec_ros.fitting import symmetries
from objrec_ros.fitting.hypotheses import Fits, Hypotheses
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import inverse, look_at, make_pose, transform
from objrec_ros.grasping import candidates
from objrec_ros.library import shape
from objrec_ros.library.known import KnownObject
from objrec_ros.overrides import read_overrides
from objrec_ros.report import Reporter
from objrec_ros.settings import Settings
from objrec_ros.settings.arm import GripperSettings, WorkspaceSettings
from objrec_ros.simulation.render import depth_view
from objrec_ros.simulation.scenes import VGA, Scene
from objrec_ros.simulation.solids import box, cylinder, lathe, placed

BRICK = box(0.12, 0.04, 0.03)  # too long to grasp along x
TABLE, CAMERA = placed(box(2, 2, 0.02), (0, 0, -0.02)), look_at((0.25, -0.1, 0.6), (0, 0, 0))
SETTINGS = Settings(target_frame="base")


def learned(mesh, overrides=None, settings=SETTINGS):
    known = KnownObject("part", mesh, overrides=overrides or {})
    for name, part in (("shape", shape), ("symmetry", symmetries), ("grasps", candidates)):
        known.parts[name] = part.learn(known, settings, print)
    return known


@pytest.fixture(scope="module")
def brick():
    return learned(BRICK)


def reported(known, places=((0, 0, 0),), others=(TABLE,), settings=SETTINGS, depth=True, information=None, extras=None):
    poses = make_pose(translation=places)
    scene = Scene((known.mesh,) * len(poses), poses, tuple(others), CAMERA)
    frame = Frame(images=(View(np.zeros((480, 640), np.uint8), VGA),), target_from_frame=CAMERA)
    if depth:
        frame = replace(frame, depth=depth_view(scene, np.random.default_rng(0)))
        extras = extras or {"planes": np.array([[0, 0, 1, 0]]) @ CAMERA}
    found = Hypotheses(np.zeros(len(poses), np.int64), scene.camera_from_object @ inverse(known.model_from_object))
    information = np.eye(6) * 1e9 if information is None else information
    fits = Fits(found, np.linspace(0.99, 0.9, len(poses)), np.array([information] * len(poses)))
    evidence = {"any": SimpleNamespace(extras=extras or {}, warnings=())}
    return Reporter([known], settings).result(frame, evidence, fits, range(len(poses)), 0.0)


def test_learned_grasps_close_on_opposite_faces(brick):
    part = brick.parts["grasps"]
    closings, centres = np.abs(part["model_from_grasp"][:, :3, 1]), part["model_from_grasp"][:, :3, 3]
    axes = closings.argmax(axis=1)
    assert set(axes) == {1, 2}
    assert closings.max(axis=1) == pytest.approx(1)
    assert part["widths"] == pytest.approx(BRICK.extent[axes], abs=1e-5)
    assert centres[np.arange(len(axes)), axes] == pytest.approx(0, abs=1e-5)
    assert np.linalg.det(part["model_from_grasp"]) == pytest.approx(1, abs=1e-5)


def test_a_steep_cone_is_grasped_only_with_enough_friction():
    cone = lathe([(0, 0), (0.04, 0), (0, 0.06)])  # its sides slope by 34 degrees, and by 56 to its base
    counts = [
        len(learned(cone, settings=Settings(gripper=GripperSettings(friction=friction))).parts["grasps"]["widths"])
        for friction in (0.3, 1.2)
    ]
    assert counts[0] == 0 < counts[1]


def test_a_wide_cup_is_grasped_by_its_rim_whatever_its_winding():
    cup = lathe([(0, 0), (0.06, 0), (0.06, 0.1), (0.056, 0.1), (0.056, 0.004), (0, 0.004)])
    part = learned(Mesh(cup.vertices, cup.triangles[:, ::-1])).parts["grasps"]
    assert len(part["widths"]) > 100
    assert part["widths"] == pytest.approx(0.004, abs=0.0003)
    assert part["model_from_grasp"][:, 2, 3].min() > 0


def test_the_first_grasp_comes_from_above_in_the_target_frame(brick):
    gripper = GripperSettings(tool_position=(0, 0, -0.15), tool_rpy=(0, 0, np.pi / 2))
    result = reported(brick, settings=replace(SETTINGS, gripper=gripper))
    (found,) = result.objects
    assert result.frame_id == "base"
    assert result.support_plane == pytest.approx([0, 0, 1, 0])
    assert found.frame_from_object == pytest.approx(np.eye(4))
    assert [grasp.score for grasp in found.grasps] == sorted((grasp.score for grasp in found.grasps), reverse=True)
    first, origin, approach = found.grasps[0], *found.grasps[0].frame_from_grasp[:3, [3, 2]].T
    assert (first.width, first.opening, first.clearance_checked) == (pytest.approx(0.04), pytest.approx(0.056), True)
    assert approach[2] < -0.9
    assert abs(origin[0]) < 0.015
    assert first.frame_from_tool[:3, 3] == pytest.approx(origin - 0.15 * approach)
    assert first.frame_from_tool[:3, 0] == pytest.approx(first.frame_from_grasp[:3, 1])
    assert first.frame_from_pregrasp[:3, 3] == pytest.approx(origin - 0.25 * approach)


def test_no_finger_reaches_the_table(brick):
    (found,) = reported(brick, settings=replace(SETTINGS, gripper=GripperSettings(max_grasps=100))).objects
    assert len(found.grasps) == 100
    for grasp in found.grasps:
        tips = [(x, y * (grasp.opening / 2 + 0.01), 0.006) for x in (-0.01, 0.01) for y in (-1, 1)]
        assert transform(grasp.frame_from_grasp, np.array(tips))[:, 2].min() > 0.002


def test_fingers_avoid_an_unknown_neighbour(brick):
    short, long = (placed(box(length, 0.03, 0.04), (0.07 - length / 2, 0.042, 0)) for length in (0.08, 0.16))
    (found,) = reported(brick, others=[TABLE, short]).objects
    assert found.grasps
    assert all(grasp.frame_from_grasp[0, 3] < -0.015 for grasp in found.grasps)
    assert reported(brick, others=[TABLE, long]).objects[0].grasps == ()


def test_objects_are_ordered_by_freedom_and_block_each_other_without_depth(brick):
    settings = replace(SETTINGS, workspace=WorkspaceSettings(support_plane=(0, 0, 2, 0)))
    objects = reported(brick, [(0, 0, 0), (0, 0.045, 0), (0, -0.12, 0)], settings=settings, depth=False).objects
    assert [(found.id, bool(found.grasps)) for found in objects] == [(2, True), (0, False), (1, False)]
    assert objects[0].grasps[0].clearance_checked


def test_an_object_under_another_thing_comes_last(brick):
    objects = reported(
        brick, [(0, 0, 0), (0, -0.14, 0)], [TABLE, placed(box(0.015, 0.1, 0.01), (0.052, 0, 0.045))]
    ).objects
    assert [(found.id, bool(found.grasps)) for found in objects] == [(1, True), (0, True)]


def test_without_depth_or_a_plane_grasps_are_flagged_and_avoid_boundaries(brick):
    assert [grasp.clearance_checked for grasp in reported(brick, depth=False).objects[0].grasps] == [False] * 5
    rail = transform(inverse(CAMERA), np.linspace((-0.2, 0.03, 0.04), (0.2, 0.03, 0.04), 200))
    boundaries = SimpleNamespace(points=rail, depth_errors=np.full(200, 0.005))
    assert reported(brick, depth=False, extras={"boundaries": boundaries}).objects[0].grasps == ()


@pytest.mark.parametrize(("others", "checked"), [([TABLE], True), ([], False)])
def test_a_table_that_gives_no_readings_leaves_clearance_unchecked(brick, others, checked):
    (found,) = reported(brick, others=others, extras={"planes": np.empty((0, 4))}).objects
    assert {grasp.clearance_checked for grasp in found.grasps} == {checked}


def test_the_support_is_the_table_and_not_a_larger_wall(brick):
    planes = np.array([[1, 0, 0, 0.3], [0, 0, 1, 0]]) @ CAMERA
    assert reported(brick, extras={"planes": planes}).support_plane == pytest.approx([0, 0, 1, 0])


def test_covariance_is_large_along_what_the_view_leaves_free(brick):
    free = np.concatenate([CAMERA[0, :3], np.zeros(3)])  # the world's x
    (found,) = reported(brick, information=1e9 * (np.eye(6) - np.outer(free, free)), depth=False).objects
    deviations = np.sqrt(np.diag(found.covariance))
    assert deviations[0] > 0.05
    assert deviations[1:3].max() < 0.001
    assert deviations[3:].max() < 0.01


def test_covariance_of_a_spin_moves_an_origin_that_is_off_the_axis():
    (found,) = reported(learned(placed(cylinder(0.03, 0.05), (0.1, 0, 0))), depth=False).objects
    variances, ways = np.linalg.eigh(found.covariance)
    assert variances[-1] > 3 > 1e-4 > variances[-2]
    assert ways[:, -1] / ways[5, -1] == pytest.approx([0, -0.1, 0, 0, 0, 1], abs=1e-3)


def overrides(tmp_path, text):
    (tmp_path / "part.yaml").write_text(text)
    return read_overrides(tmp_path / "part.yaml")


def test_the_users_grasp_comes_first_on_either_end_of_a_symmetric_part(tmp_path):
    given = overrides(tmp_path, "grasps: [{position: [0.045, 0, 0.02], orientation: [1, 0, 0, 0], width: 4e-2}]")
    grasps = reported(learned(BRICK, given)).objects[0].grasps
    assert np.abs([grasp.frame_from_grasp[:3, 3] for grasp in grasps[:2]])[:, :2] == pytest.approx(
        np.array([[0.045, 0]] * 2)
    )
    assert grasps[0].frame_from_grasp[2, 2] == pytest.approx(-1)


def test_the_users_symmetry_replaces_the_one_found(tmp_path):
    assert len(learned(BRICK, overrides(tmp_path, "symmetry: none")).parts["symmetry"]["model_from_model"]) == 1
    text = "symmetry: {centre: [0, 0, 0.01], turns: [{axis: [0, 0, 2], order: 3}, {axis: [1, 0, 0], order: 2}]}"
    symmetry = symmetries.in_mesh_frame(learned(BRICK, overrides(tmp_path, text)))
    assert symmetry.centre == pytest.approx([0, 0, 0.01])
    assert sorted(Rotation.from_matrix(symmetry.rotations).magnitude() / np.pi) == pytest.approx(
        [0, 2 / 3, 2 / 3, 1, 1, 1]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grasp: []", "takes the keys symmetry"),
        ("grasps: [", "not YAML"),
        ("grasps: [{position: [0, 0], orientation: [0, 0, 0, 1], width: 0.01}]", "position must be 3"),
        ("grasps: [{position: [0, 0, 0], orientation: [0, 0, 0, 0], width: 0.01}]", "all zeros"),
        ("grasps: [{position: [0, 0, 0], orientation: [0, 0, 0, 1], width: 40}]", "gripper.opening"),
        ("grasps: [{position: [45, 0, 20], orientation: [0, 0, 0, 1], width: 0.04}]", "in metres"),
        ("symmetry: {turns: [{axis: [0, 0, 1], order: 1.5}]}", "order must be"),
        ("symmetry: {turns: [{axis: [0, 0, 1], order: 4}, {axis: [0, 1, 3], order: 2}]}", "no object has"),
    ],
)
def test_faulty_overrides_name_their_fault(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        learned(BRICK, overrides(tmp_path, text))
