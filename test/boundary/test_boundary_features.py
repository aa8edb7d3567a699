import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from objrec_ros.boundary.aspects import OUTLINE, edge_samples, plain_samples, render
from objrec_ros.boundary.features import find_features
from objrec_ros.boundary.matching import distinct_aspects
from objrec_ros.boundary.model import ASPECTS, learn_aspect, nearest_aspects
from objrec_ros.boundary.primitives import Curves, fit_lines
from objrec_ros.geometry.mesh import Mesh, merged
from objrec_ros.geometry.poses import make_pose, sphere_directions, unit
from objrec_ros.geometry.raycast import RayCaster
from objrec_ros.simulation.solids import box, cylinder

FOCAL = 900.0
TILT = Rotation.from_rotvec((0.6, 0.3, 0.2)).as_matrix()
PLACE = np.array([0.1, -0.05, 0.7])


def seen(*runs):
    """Runs of points on a tilted card, with a millimetre of noise along the rays."""
    points = np.vstack(runs) @ TILT[:, :2].T + PLACE
    points *= 1 + np.random.default_rng(0).normal(0, 0.001 / 0.7, (len(points), 1))
    return Curves(points, np.cumsum([0, *map(len, runs)]), FOCAL, 1.3)


def line(start, stop):
    return np.linspace(start, stop, round(np.linalg.norm(np.subtract(stop, start)) / 0.0008))


def degrees(first, second):
    return np.degrees(np.arccos(np.clip(first @ second, -1, 1)))


@pytest.mark.parametrize("rounding", [0.0, 0.01])
def test_a_vertex_is_where_two_lines_would_meet(rounding):
    features = find_features(seen(line((0.05, 0), (rounding, 0)), line((0, rounding), (0, 0.04))), 10, 10)
    ((position, first, second),) = features.vertices
    assert np.linalg.norm(position - PLACE) < 0.001
    assert degrees(first, TILT[:, 0]) < 3
    assert degrees(second, TILT[:, 1]) < 3
    assert not len(features.arcs)


def test_lines_at_different_depths_make_no_vertex():
    curves = seen(line((0.05, 0), (0, 0)), line((0, 0), (0, 0.04)))
    curves.points[curves.starts[1] :] *= 1.1
    assert not len(find_features(curves, 10, 10).vertices)


def test_pieces_of_one_line_are_joined():
    (ends,) = fit_lines(seen(line((0, 0), (0.02, 0)), line((0.05, 0), (0.026, 0))))
    assert np.linalg.norm(ends[1] - ends[0]) == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("sweep", [2.6, 6.2])
def test_an_arc_gives_its_circle(sweep):
    angles = np.arange(-sweep / 2, sweep / 2, 0.0008 / 0.02)
    features = find_features(seen(0.02 * np.column_stack([np.cos(angles), np.sin(angles)])), 10, 10)
    ((position, normal, spoke),) = features.arcs
    assert features.radii[0] == pytest.approx(0.02, abs=0.0007)
    assert degrees(normal, -TILT[:, 2]) < 4
    assert degrees(spoke, TILT[:, 0]) < 4
    assert np.linalg.norm(position - PLACE - 0.02 * TILT[:, 0]) < 0.001


def test_nothing_has_no_features():
    features = find_features(Curves(np.empty((0, 3)), np.zeros(1, np.int64), FOCAL, 1.0), 10, 10)
    assert features.vertices.shape == features.arcs.shape == (0, 3, 3)


def centred(mesh):
    return mesh.moved(make_pose(translation=-mesh.centre))


def test_a_box_shows_its_nine_edges_whatever_its_winding_and_inner_faces():
    whole = merged([centred(box(0.1, 0.06, 0.04)), centred(box(0.05, 0.03, 0.02))])
    flipped = np.random.default_rng(0).random((len(whole.triangles), 1)) < 0.5
    mesh = Mesh(whole.vertices, np.where(flipped, whole.triangles[:, ::-1], whole.triangles))
    caster = RayCaster(mesh)
    rendering = render(caster, mesh, unit(np.array([1.0, 1.2, 0.9])))
    samples = edge_samples(caster, rendering)
    on_face = np.abs(np.abs(samples[:, :3]) - (0.05, 0.03, 0.02)) < 0.0006
    assert np.mean(on_face.sum(axis=1) >= 2) > 0.98
    sides = (np.sign(samples[:, :3]) * on_face)[on_face.sum(axis=1) == 2]
    assert len(np.unique(sides, axis=0)) == 9
    assert not np.any(sides.sum(axis=1) == -2)  # the three at the back
    plains = plain_samples(rendering)
    assert np.all(np.isclose(plains[:, :3], (0.05, 0.03, 0.02), atol=1e-5).any(axis=1))


@pytest.mark.parametrize("azimuth", [0.0, 1.0])
def test_the_outline_of_a_cylinder_moves_with_the_viewpoint(azimuth):
    mesh, direction = centred(cylinder(0.03, 0.1, sides=96)), np.array([np.cos(azimuth), np.sin(azimuth), 0])
    caster = RayCaster(mesh)
    samples = edge_samples(caster, render(caster, mesh, direction))
    flank = samples[np.abs(samples[:, 2]) < 0.045]
    assert len(flank) > 50
    assert np.all(flank[:, 6] == OUTLINE)
    assert np.abs(flank[:, :3] @ np.cross(direction, (0, 0, 1))) == pytest.approx(0.03, abs=0.0004)


@pytest.mark.parametrize(
    ("direction", "one_sided", "corners"),
    [((0, 0, 1), True, 4), ((0, 0, -1), False, 4), ((0, 0, -1), True, 0), ((1, 0, 0), False, 0)],
)
def test_a_sheet_is_learned_from_the_sides_that_show_it(direction, one_sided, corners):
    vertices = 0.05 * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
    mesh = Mesh(vertices, np.array([(0, 1, 2), (0, 2, 3)], np.int32), one_sided)
    learned = learn_aspect(RayCaster(mesh), mesh, np.array(direction, float))
    assert np.abs(learned["vertex_frames"][:, :2, 3]) == pytest.approx(np.full((corners, 2), 0.05), abs=0.001)
    assert (len(learned["edges"]) > 0) == (corners > 0)


def test_every_direction_has_an_aspect_near_it():
    directions = unit(np.random.default_rng(0).normal(size=(2000, 3)))
    cosines = np.sum(sphere_directions(ASPECTS)[nearest_aspects(directions)] * directions, axis=1)
    assert np.degrees(np.arccos(cosines.min())) < 6.5


def test_symmetry_prunes_aspects_and_leaves_none_uncovered():
    turns = make_pose(Rotation.from_rotvec(np.outer(np.arange(4) * np.pi / 2, (0, 0, 1))).as_matrix())
    directions, kept = sphere_directions(ASPECTS), distinct_aspects(turns)
    copies = np.vstack(directions[kept] @ turns[:, :3, :3])
    assert kept.mean() < 0.45
    assert np.degrees(np.arccos((directions @ copies.T).max(axis=1).min())) < 6.5
    assert distinct_aspects(turns[:1]).all()
