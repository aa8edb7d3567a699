import numpy as np
import pytest
from scipy.spatial import cKDTree

from objrec_ros.fitting import symmetries
from objrec_ros.fitting.symmetries import find_symmetry, in_mesh_frame
from objrec_ros.geometry.mesh import Mesh, merged
from objrec_ros.geometry.poses import make_pose, transform
from objrec_ros.geometry.symmetry import Symmetry, turns
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.solids import arc, box, cylinder, lathe, placed, prism, rectangle, tube

ASKEW = {"at": (0.3, -0.2, 0.6), "degrees": (20, 40, 65)}
CAN, BRICK = cylinder(0.04, 0.1), box(0.1, 0.06, 0.03)


@pytest.mark.parametrize(
    ("mesh", "count"),
    [
        (demo_parts()["bearing_block"], 2),
        (BRICK, 4),
        (cylinder(0.015, 0.012, bore=0.007, sides=6), 12),
        (box(0.05, 0.05, 0.05), 24),
        (prism(arc(0, 0, 1, steps=44) * np.tile([0.04, 0.04, 0.05, 0.05], 11)[:, None], 0.02), 22),
    ],
)
def test_discrete_turns_about_any_axis(mesh, count):
    mesh = placed(mesh, **ASKEW)
    found = find_symmetry(mesh)
    assert (len(found.rotations), len(found.axes)) == (count, 0)
    assert np.array_equal(found.discrete[0], np.eye(4))
    for turn in found.discrete:
        assert cKDTree(mesh.vertices).query(transform(turn, mesh.extremes))[0].max() < 0.001


def test_a_continuous_turn_is_given_in_the_meshs_frame():
    known = KnownObject("flange", placed(demo_parts()["flange"], **ASKEW))
    known.parts["symmetry"] = symmetries.learn(known, Settings(), print)
    found = in_mesh_frame(known)
    base, tip = placed(Mesh(np.array([[0, 0, 0], [0, 0, 1.0]]), np.empty((0, 3))), **ASKEW).vertices
    assert (len(found.rotations), len(found.axes)) == (1, 1)
    assert np.linalg.norm(np.cross(found.axes[0], tip - base)) < 0.004
    assert np.linalg.norm(np.cross(found.centre - base, tip - base)) < 0.0003


def test_winding_and_inner_faces_do_not_count():
    mesh = merged([CAN, placed(box(0.02, 0.03, 0.02), (0.01, 0, 0.01))])
    mesh.triangles[::3] = mesh.triangles[::3, ::-1]
    found = find_symmetry(mesh)
    assert (len(found.rotations), np.abs(found.axes).tolist()) == (2, [[0, 0, 1]])


def test_a_huge_ball_turns_about_every_axis():
    found = find_symmetry(lathe(arc(0, 0, 0.03, -90, 90, 300), 300))
    assert (len(found.axes), len(found.sampled)) == (3, 60)


@pytest.mark.parametrize(
    "mesh",
    [
        merged([CAN, placed(tube(arc(0.04, 0.065, 0.022, -90, 90), 0.002), degrees=(90, 0, 0))]),
        merged([BRICK, placed(cylinder(0.006, 0.01), (0.03, 0.01, 0.03))]),
        prism(rectangle(0.1, 0.06), 0.01, [arc(0.025, 0.012, 0.009)]),
        Mesh(CAN.vertices, CAN.triangles, one_sided=True),
    ],
    ids=["wire handle", "boss", "hole", "scan"],
)
def test_what_a_sensor_can_tell_apart_is_no_symmetry(mesh):
    assert len(find_symmetry(mesh).sampled) == 1


def test_nearest_undoes_any_spin_and_flip():
    axis, across = np.array([0.6, 0, 0.8]), np.array([0.0, 1, 0])
    symmetry = Symmetry(np.array([0.01, 0.02, 0.03]), turns(across, np.array([0, np.pi])), axis[None])
    reference, turn = make_pose(turns(np.ones(3), 1.0), (1, 2, 3)), turns(across, np.pi) @ turns(axis, 2.345)
    twin = reference @ make_pose(turn, symmetry.centre - turn @ symmetry.centre)
    assert symmetry.nearest(twin, reference) == pytest.approx(reference)
