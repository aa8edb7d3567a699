"""Simulated depth frames with their truth, as varied as real tables, sensors and meshes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Pose
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import make_pose
from objrec_ros.geometry.raycast import RayCaster
from objrec_ros.simulation.render import depth_view
from objrec_ros.simulation.scenes import Scene, resting_pose, table_scene
from objrec_ros.simulation.solids import box, placed
from training.faults import as_built, with_dents, with_faults, with_hazards

_LIBRARY = 12


@dataclass(frozen=True)
class Case:
    frame: Frame
    library: Array  # indices into the shapes
    truth: Hypotheses  # its objects count through `library`


def make_cases(shapes: Sequence[Mesh], seed: int) -> list[Case]:
    """One frame, with a library that knows most of what is in it, and with one that knows little."""
    rng = np.random.default_rng(seed)
    library, others, unknown = np.split(rng.permutation(len(shapes)), [_LIBRARY, _LIBRARY + rng.choice([1, 3, 7, 15])])
    piled = rng.random() < 0.22
    many_alike = rng.random() < (0.5 if piled else 0.1)
    count = rng.choice([2, 6, 9, 12], p=[0.07, 0.15, 0.38, 0.4])
    present = rng.choice(rng.choice([1, 2, 4]), count) if many_alike else np.arange(count) % (_LIBRARY - 2)
    meshes = [shapes[index] for index in library[present]]
    strangers = [shapes[index] for index in unknown[: rng.integers(0, 3 if many_alike and piled else 5 + count)]]
    if rng.random() < 0.25:
        strangers.append(shapes[rng.choice(library)].scaled(rng.choice([0.78, 0.87, 1.13, 1.25])))
    scene = _arranged(meshes, strangers, piled, rng)
    if not piled and rng.random() < 0.4:
        on_top = [_laid_on(scene.solids[rng.integers(count)], shapes[index], rng) for index in unknown[-3:]]
        scene = replace(scene, surroundings=(*scene.surroundings, *on_top))

    usual, *odd = rng.choice([0, 0.5, 1.0, 1.5, 2.2], 1 + count, p=[0.25, 0.27, 0.26, 0.15, 0.07])
    errors = np.where(rng.random(count) < 0.25, odd, usual)
    scene = replace(scene, meshes=tuple(as_built(mesh, each, rng) for mesh, each in zip(meshes, errors, strict=True)))
    frame, truth = Frame(_sensed(scene, errors, usual, rng)), Hypotheses(present, scene.camera_from_object)
    kept = rng.choice([0, 1, 1, 2, 4])
    return [Case(frame, library, truth), Case(frame, np.concatenate([library[:kept], others]), truth[present < kept])]


def _arranged(meshes: Sequence[Mesh], strangers: Sequence[Mesh], piled: bool, rng: Generator) -> Scene:
    focal = rng.choice([525.0, 575.0, 620.0, 900.0, 1070.0], p=[0.2, 0.45, 0.1, 0.15, 0.1])
    scene = table_scene(
        meshes,
        rng,
        strangers,
        gap=rng.choice([-0.015, -0.005, 0.0, 0.01, 0.05]),
        wall=rng.random() < 0.3,
        piled=piled,
        camera=Camera(640, 480, focal, focal, 319.5, 239.5),
        distance=rng.uniform(0.6, 1.35),
        elevation=None if piled else rng.uniform(0.2, 1.2),
    )
    if rng.random() < 0.4:  # the objects stand on a tray or board that lies on the table
        thickness, (table, *rest) = rng.uniform(0.004, 0.03), scene.surroundings
        board = placed(box(rng.uniform(0.45, 0.8), rng.uniform(0.45, 0.8), thickness), (0, 0, -thickness))
        scene = replace(scene, surroundings=(placed(table, (0, 0, -thickness)), board, *rest))
    if not piled:
        unsettled = [_unsettled(mesh, pose, rng) for mesh, pose in zip(meshes, scene.world_from_object, strict=True)]
        scene = replace(scene, world_from_object=np.array(unsettled))
    # A camera that looks aside cuts objects off at the image's border.
    aside = Rotation.from_rotvec(rng.normal(0, (90 / focal, 130 / focal, 0.2)) * (rng.random() < 0.6)).as_matrix()
    return replace(scene, world_from_camera=scene.world_from_camera @ make_pose(aside))


def _unsettled(mesh: Mesh, world_from_object: Pose, rng: Generator) -> Pose:
    """A scan's underside is a guess, and some objects are propped up or held."""
    tilt, lift = (0.6, rng.choice([0, rng.uniform(0, 0.1)])) if rng.random() < 0.1 else (0.03, rng.normal(0, 0.002))
    rotation = Rotation.from_rotvec(rng.normal(0, tilt, 3)).as_matrix() @ world_from_object[:3, :3]
    return make_pose(rotation, (*world_from_object[:2, 3], lift - (mesh.extremes @ rotation[2]).min()))


def _laid_on(solid: Mesh, shape: Mesh, rng: Generator) -> Mesh:
    """A smaller copy of the shape, lowered onto or into the solid."""
    tilt: Pose = make_pose(Rotation.from_rotvec(rng.normal(0, 0.25, 3)).as_matrix())
    thing = shape.moved(tilt @ resting_pose(shape, rng)).scaled(
        rng.uniform(0.25, 0.9) * solid.diameter / shape.diameter
    )
    thing = placed(thing, (*solid.centre[:2] + rng.normal(0, 0.2, 2) * solid.extent[:2], 1))
    drops = RayCaster(solid).cast(thing.vertices, np.array([0, 0, -1.0])).distances
    return placed(thing, (0, 0, -min(drops.min() + rng.uniform(0, 0.01), thing.vertices[:, 2].min())))


def _sensed(scene: Scene, errors: Array, usual: float, rng: Generator) -> View:
    view = depth_view(scene, rng, rng.choice([0.0, 0.3, 0.7, 1.0, 1.5], p=[0.05, 0.1, 0.2, 0.4, 0.25]))
    hits = scene.caster.look(scene.camera, scene.world_from_camera)
    depth = with_dents(view.pixels, hits.meshes, errors, usual, rng)
    depth = with_faults(with_hazards(depth, hits.meshes, len(errors), rng) if rng.random() < 0.5 else depth, rng)
    up, eye = scene.world_from_camera[2, :3], scene.world_from_camera[2, 3]
    height = scene.camera.pixel_rays() @ up * np.minimum(hits.distances, 9) + eye
    # Clouds are cropped, some tables return no light, and the room beyond is often out of range.
    depth[height < rng.choice([0.005, -0.1, -9], p=[0.07, 0.3, 0.63])] = 0
    return View(depth, view.camera)
