"""The shapes that the networks are trained on: the simulator's random ones, and kinds that are harder to tell."""

import numpy as np
from numpy.random import Generator

from objrec_ros.arrays import Array
from objrec_ros.geometry.mesh import Mesh, merged
from objrec_ros.geometry.poses import make_pose
from objrec_ros.simulation.parts import random_shape
from objrec_ros.simulation.solids import arc, blended, box, cylinder, lathe, placed, prism, tube, zero_level


def make_shape(seed: int) -> Mesh:
    rng = np.random.default_rng(1000 + seed)
    makers = (_lump, _lump, _moulded, _moulded, _moulded, _container, _assembly, _slender)
    if rng.random() < 0.5:
        return random_shape(rng)
    mesh = makers[rng.integers(len(makers))](rng)
    diameter = np.clip(0.155 * np.exp(rng.normal(0, 0.33)), 0.07, 0.3)
    return mesh.moved(make_pose(translation=-mesh.centre)).scaled(diameter / mesh.diameter)


def _lump(rng: Generator) -> Mesh:
    """A smooth thing with few features, like a fruit, a tube or a soft toy, which is easily seen where it is not."""
    joints, radii = np.cumsum(rng.normal((20, 0, 0), 14, (4, 3)), axis=0), rng.uniform(6, 24, 4)
    links = [(0, 1), (rng.integers(2), 2), (rng.integers(3), 3)][: rng.integers(1, 4)]
    lump = blended(np.array([(*joints[a], *joints[b], radii[a], radii[b]) for a, b in links]), rng.uniform(2, 5))
    return Mesh(lump.vertices * (1, rng.uniform(0.7, 1.4), rng.uniform(0.5, 1.1)), lump.triangles)


def _moulded(rng: Generator) -> Mesh:
    """A rounded, tapered block with others added or cut away, as housings and packs are, and as scans show them."""
    grid = np.stack(np.meshgrid(*[np.linspace(-85, 85, 58)] * 3, indexing="ij"), axis=-1)

    def block(at: Array, halves: Array) -> Array:
        radius, offsets = rng.uniform(0.15, 1) * halves.min(), grid - at
        taper = 1 + np.clip(offsets[..., 2:] / halves[2], -1, 1) * rng.normal(0, 0.15, 3) * (1, 1, 0)
        beyond = np.abs(offsets) - halves * taper + radius
        return np.linalg.norm(np.maximum(beyond, 0), axis=-1) + np.minimum(beyond.max(axis=-1), 0) - radius

    halves = rng.permutation([50, rng.uniform(18, 48), rng.uniform(10, 36)])
    distance, softness = block(np.zeros(3), halves), rng.uniform(1, 4)
    for _ in range(rng.integers(0, 5)):
        at = rng.uniform(-1, 1, 3) * halves
        side = rng.integers(3)
        at[side] = np.copysign(halves[side], at[side]) * rng.uniform(0.7, 1.2)
        feature, sign = block(at, np.minimum(rng.uniform(5, 32, 3), 72 - np.abs(at))), rng.choice([1, 1, -1])
        for axis in np.flatnonzero(rng.random(3) < 0.35):
            feature = np.minimum(feature, np.flip(feature, axis))
        distance = -sign * softness * np.logaddexp(-sign * distance / softness, -feature / softness)
    return zero_level(np.pad(distance, 1, constant_values=5))


def _container(rng: Generator) -> Mesh:
    """An open box, pail or jug with thin walls, and hoops or a spout."""
    height, foot, wall = rng.uniform(30, 110), rng.uniform(30, 50), rng.uniform(1.5, 4)
    profile = [(0, 0), (foot, 0), (50, height), (50 - wall, height), (foot - wall, wall), (0, wall)]
    sides = rng.choice([4, 6, 32, 32])
    pieces = [placed(lathe(profile, sides), degrees=(0, 0, 180 / sides))]
    for _ in range(rng.integers(0, 3)):
        hoop = tube(arc(0, 0, 48 * np.cos(np.pi / sides), 0, 180, 20) * (1, rng.uniform(0.7, 2)), rng.uniform(2, 5), 8)
        pieces.append(placed(hoop, (0, 0, height - 3), (rng.normal(90, 15), 0, 0)))
    if rng.random() < 0.3:
        pieces.append(placed(cylinder(8, rng.uniform(40, 80), sides=12), (foot - 8, 0, 0.3 * height), (0, 45, 0)))
    container = merged(pieces)
    return Mesh(container.vertices * (1, rng.choice([1, rng.uniform(0.6, 1)]), 1), container.triangles)


def _assembly(rng: Generator) -> Mesh:
    """Blocks, rods and sheets that are joined at right angles, or nearly."""
    pieces = []
    for _ in range(rng.integers(2, 5)):
        piece = (
            box(*rng.uniform(15, 80, 3)),
            box(*rng.uniform(40, 100, 2), rng.uniform(3, 12)),
            cylinder(rng.uniform(6, 30), rng.uniform(15, 90), sides=24),
        )[rng.integers(3)]
        degrees = 90 * rng.integers(4, size=3) + (rng.random() < 0.3) * rng.normal(0, (25, 0, 0))
        at = pieces[-1].centre + rng.uniform(-0.45, 0.45, 3) * pieces[-1].extent if pieces else np.zeros(3)
        pieces.append(placed(piece, at, degrees))
    return merged(pieces)


def _slender(rng: Generator) -> Mesh:
    """Bent rods, as in pliers, a hook or a cable; or a length of an angle or channel."""
    if rng.random() < 0.3:
        wall, rise, width = rng.uniform(3, 10), *rng.uniform(20, 60, 2)
        return prism([(0, 0), (width, 0), (width, wall), (wall, wall), (wall, rise), (0, rise)], rng.uniform(30, 120))
    bend = rng.uniform(30, 150)
    rod = tube(arc(0, -3000 / bend, 3400 / bend, 90 - bend / 2, 90 + bend, 16), rng.uniform(3, 10), 12)
    return merged([rod, placed(rod, degrees=(180, 0, rng.uniform(-30, 30)))] if rng.random() < 0.6 else [rod])
