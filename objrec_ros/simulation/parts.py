"""The demo's parts, and random objects for clutter and training. They are drawn in millimetres and given in metres."""

import numpy as np
from numpy.random import Generator

from objrec_ros.geometry.mesh import Mesh, merged
from objrec_ros.geometry.poses import make_pose, unit
from objrec_ros.simulation.solids import arc, blended, box, cylinder, lathe, placed, prism, rectangle, tube


def demo_parts() -> dict[str, Mesh]:
    """The flange turns freely about z and the bearing block by half turns; the others have no symmetry."""
    parts = {
        "bracket": _bracket(),
        "elbow": _elbow(),
        "flange": _flange(),
        "clamp": _clamp(),
        "bearing_block": _bearing_block(),
    }
    return {name: mesh.scaled(0.001) for name, mesh in parts.items()}


def random_shape(rng: Generator) -> Mesh:
    """An object 50 to 300 mm across, centred on its origin."""
    makers = (_machined, _machined, _figure, _figure, _figure, _carton, _turned, _bottle, _vessel, _tool)
    mesh = makers[rng.integers(len(makers))](rng)
    diameter = np.clip(0.14 * np.exp(rng.normal(0, 0.4)), 0.05, 0.3)
    return mesh.moved(make_pose(translation=-mesh.centre)).scaled(diameter / mesh.diameter)


def _bracket() -> Mesh:
    foot = prism(rectangle(110, 70, 8), 10, [arc(32, -18, 7), arc(32, 18, 7)])
    ear = prism(np.vstack([[(-27, 0), (27, 0)], arc(0, 42, 27, 0, 180, 25)]), 14, [arc(0, 42, 13)])
    rib = prism([(0, 0), (48, 0), (0, 36)], 10)
    return merged([foot, placed(ear, (-47, 0, 10), (90, 0, 90)), placed(rib, (-33, -14, 10), (90, 0, 0))])


def _elbow() -> Mesh:
    path = np.vstack([np.linspace((45, -35), (45, -5), 7), arc(0, 0, 45, 0, 90, 16), [(-5, 45), (-10, 45)]])
    plate = prism(rectangle(64, 64, 8), 9, [arc(0, 0, 14), *(arc(x, y, 4, steps=24) for x, y in rectangle(46, 46))])
    socket = placed(cylinder(25, 24, bore=14, sides=48), (-10, 45, 0), (0, -90, 0))
    return merged([tube(path, 20, 48), tube(path, 14, 48), placed(plate, (45, -35, 0), (90, 0, 0)), socket])


def _flange() -> Mesh:
    return lathe([(11, 0), (48, 0), (48, 12), (31, 12), (31, 30), (21, 30), (21, 52), (18, 55), (11, 55), (11, 0)], 96)


def _clamp() -> Mesh:
    outer = [[(-55, 45)], arc(-37, -17, 18, 180, 270, 9), arc(37, -17, 18, 270, 360, 9), [(55, 45), (33, 45)]]
    inner = [arc(25, -5, 8, 0, -90, 7), arc(-29, -5, 8, 270, 180, 7), [(-37, 45)]]
    outline = np.vstack([np.asarray(piece) for piece in (*outer, *inner)])
    screw = lathe([(0, 0), (11, 0), (11, 7), (7, 7), (7, 72), (16, 72), (16, 90), (0, 90)], 48)
    return merged([prism(outline, 26), placed(screw, (-2, 31, 13), (0, 90, 0))])


def _bearing_block() -> Mesh:
    foot = prism(rectangle(124, 42, 6), 14, [arc(-47, 0, 7), arc(47, 0, 7)])
    housing = prism(np.vstack([[(-31, 0), (31, 0)], arc(0, 24, 31, 0, 180, 33)]), 32, [arc(0, 24, 17)])
    return merged([foot, placed(housing, (0, 16, 14), (90, 0, 0))])


def _machined(rng: Generator) -> Mesh:
    """A plate or block with holes, bosses and ribs, often repeated by a half turn."""
    width, depth, height = 100, rng.uniform(35, 100), rng.uniform(8, 45)
    outline = rectangle(width, depth, rng.choice([0, 4, 12])) if rng.random() < 0.75 else arc(0, 0, 50)
    holes = [arc(x, 0, rng.uniform(4, 9), steps=20) for x in (-33, 0, 33) if rng.random() < 0.4]
    features = []
    for _ in range(rng.integers(1, 5)):
        radius, length = rng.uniform(7, 24), rng.uniform(12, 55)
        feature = (
            cylinder(radius, length, radius * rng.choice([0, 0.6]), rng.choice([6, 32, 32])),
            box(rng.uniform(8, 60), rng.uniform(8, depth), length),
            placed(prism([(-radius, 0), (radius, 0), (-radius, length)], rng.uniform(6, 25)), degrees=(90, 0, 0)),
        )[rng.integers(3)]
        at = (rng.uniform(-35, 35), rng.uniform(-0.3, 0.3) * depth, height - 1)
        features.append(placed(feature, at, (rng.choice([0, 0, 0, 90]), 0, 90 * rng.integers(4))))
    if rng.random() < 0.3:
        features += [placed(feature, degrees=(0, 0, 180)) for feature in features]
    return merged([prism(outline, height, holes), *features])


def _carton(rng: Generator) -> Mesh:
    width, depth, height = 100, rng.uniform(35, 100), rng.uniform(15, 70)
    return box(width, depth, height) if rng.random() < 0.6 else prism(rectangle(width, depth, 10), height)


def _turned(rng: Generator) -> Mesh:
    """A can, or a stepped part from a lathe."""
    steps = rng.choice([1, 1, 2, 3, 4])
    radii, heights = rng.uniform(15, 50, steps), np.cumsum([0, *rng.uniform(25, 130, steps) / steps])
    bore = radii.min() * rng.choice([0, 0, 0.6])
    side = np.column_stack([np.repeat(radii, 2), np.repeat(heights, 2)[1:-1]])
    return lathe([(bore, 0), *side, (bore, heights[-1]), (bore, 0)], 40)


def _bottle(rng: Generator) -> Mesh:
    heights, body, neck = np.linspace(0, 100, 30), rng.uniform(15, 30), rng.uniform(5, 10)
    waist = 1 + rng.uniform(0, 0.12) * np.sin(heights / rng.uniform(8, 25) + rng.uniform(0, 6))
    radii = neck + (body * waist - neck) / (1 + np.exp((heights - rng.uniform(55, 85)) / rng.uniform(2, 8)))
    bottle = lathe([(0, 0), *zip(radii, heights, strict=True), (0, 100)], 36)
    return Mesh(bottle.vertices * (1, rng.choice([1, 0.6]), 1), bottle.triangles)


def _vessel(rng: Generator) -> Mesh:
    """A bowl or a cup, which may have a handle."""
    is_bowl, share = rng.random() < 0.4, np.linspace(0, 1, 10)
    height, foot = (rng.uniform(25, 45), 20) if is_bowl else (rng.uniform(80, 130), rng.uniform(32, 50))
    outside = np.column_stack([foot + (50 - foot) * np.sin(share * np.pi / 2), share * height])
    inside = np.column_stack([outside[:, 0] - 4, 4 + share * (height - 4)])
    vessel = lathe([(0, 0), *outside, *inside[::-1], (0, 4)], 40)
    if is_bowl or rng.random() < 0.3:
        return vessel
    handle = tube(arc(46, 0.55 * height, 0.3 * height, -100, 90, 14), rng.uniform(4, 8), 12)
    return merged([vessel, placed(handle, degrees=(90, 0, 0))])


def _tool(rng: Generator) -> Mesh:
    """A grip with a head across it, as a hammer, drill or spray gun has."""
    length, radius, reach = rng.uniform(70, 130), rng.uniform(8, 16), rng.uniform(50, 120)
    grip = lathe([(0, 0), (radius, 0), (1.2 * radius, 0.4 * length), (0.8 * radius, length), (0, length)], 24)
    thick = rng.uniform(11, 24)
    barrel = lathe([(0, 0), (thick, 0), (thick, 0.7 * reach), (0.5 * thick, 0.8 * reach), (4, reach), (0, reach)], 28)
    head = barrel if rng.random() < 0.6 else box(2 * thick, 1.5 * thick, reach)
    pieces = [grip, placed(head, (-rng.uniform(0.2, 0.5) * reach, 0, length), (0, rng.uniform(75, 105), 0))]
    return merged([*pieces, placed(box(60, 45, 25), (8, 0, -20))] if rng.random() < 0.5 else pieces)


def _figure(rng: Generator) -> Mesh:
    """A toy: a body, a head, and limbs that mostly come in pairs."""
    length, girth, skull = rng.uniform(5, 50), rng.uniform(14, 28), rng.uniform(10, 20)
    head = np.array([length, 0, 0]) + (girth + 0.5 * skull) * unit(rng.normal((1, 0, 1), 0.4))
    capsules = [
        (0, 0, 0, length, 0, 0, girth, girth * rng.uniform(0.6, 1.1)),
        (*head, *(head + rng.normal((10, 0, 0), 5)), skull, skull * rng.uniform(0.3, 0.9)),
    ]
    for _ in range(rng.integers(2, 5)):
        on_head, radius = rng.random() < 0.25, rng.uniform(4.5, 10)
        root = head if on_head else np.array([rng.uniform(0, length), 0.4 * girth, 0])
        way = unit(rng.normal((0, 0.5, 1 if on_head else -0.7), 0.6))
        tip = root + way * ((skull if on_head else girth) + rng.uniform(6, 32))
        sides = ((1, 1, 1), (1, -1, 1))[: 1 + (rng.random() < 0.7)]
        capsules += [(*root * side, *tip * side, radius, radius * rng.uniform(0.6, 1.1)) for side in sides]
    figure = blended(np.array(capsules), rng.uniform(1.5, 4))
    return Mesh(figure.vertices * rng.uniform(0.8, 1.2, 3), figure.triangles)
