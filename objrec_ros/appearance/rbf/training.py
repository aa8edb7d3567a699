"""Learning the default detector: the peak interval, the screen, and the network with mined negatives."""

from collections.abc import Callable, Sequence

import numpy as np

from objrec_ros.appearance.pyramid import Pyramid, overlaps
from objrec_ros.appearance.rbf.examples import Examples
from objrec_ros.appearance.rbf.network import HiddenLayer, isodata, lms, spreads, squared_distances
from objrec_ros.appearance.rbf.patterns import Window
from objrec_ros.appearance.rbf.screen import SCALE_STEP, TURNS, Screen, fit_filter
from objrec_ros.appearance.rbf.search import ANYWHERE, Search, response_map
from objrec_ros.appearance.rbf.wavelets import local_maxima
from objrec_ros.arrays import Array, Arrays
from objrec_ros.library.known import Picture
from objrec_ros.settings.appearance import RbfSettings

_OBJECT_CLUSTERS, _OTHER_CLUSTERS = 48, 128
_WIDTH = 1.4  # of a Gaussian, over its cluster's spread
_DECAY = 1e-5
_OTHERS_SHARE = 5.0  # of the LMS samples, over the share of the object: frames hold far more of them


def train(pictures: Sequence[Picture], progress: Callable[[float], None]) -> Arrays:
    rng = np.random.default_rng(0)
    examples = Examples(pictures, rng)
    learned = {
        "size": examples.window.size,
        "log_scales": np.array([examples.log_scales.min(), examples.log_scales.max()]),
        **_peak_statistics(examples),
    }
    search = Search(learned, RbfSettings())
    learned["filters"] = _screen_filters(examples, search, rng)
    progress(0.4)

    window = examples.window
    wanted = np.vstack([window.patterns(each, examples.jittered(6, 0.2, 0.07, 0.05)) for each in examples.close_ups])
    own = _units(wanted, _OBJECT_CLUSTERS, rng)
    starts = [search.starts(scene, ANYWHERE, 60) for scene in examples.scenes]
    others = [window.patterns(scene, places) for scene, places in zip(examples.scenes, starts, strict=True)]
    others += [window.patterns(each, _askew(examples)) for each in examples.vacated]
    others += [window.patterns(each, _misplaced(examples, rng)) for each in examples.close_ups]
    unwanted = _unlike(np.vstack(others), wanted, own[0])
    units = [own, _units(unwanted, _OTHER_CLUSTERS, rng)]
    first = Search(learned | _network(units, wanted, unwanted, rng), RbfSettings())
    progress(0.7)

    mistakes = np.vstack([_mistakes(first, *each) for each in zip(examples.scenes, starts, strict=True)])
    mistakes = _unlike(mistakes, wanted, own[0])
    if len(mistakes):
        units.append(_units(mistakes, _OTHER_CLUSTERS // 3, rng))
    # Samples of a rare look, such as the one picture in shadow, count twice.
    wanted = np.vstack([wanted, wanted[first.answers(wanted) < 0.6]])
    learned["size"] = window.size * examples.shrink
    return learned | _network(units, wanted, np.vstack([unwanted, mistakes, mistakes]), rng)


def _mistakes(search: Search, scene: Pyramid, places: Array) -> Array:
    """The patterns that the network, climbing as it does in use, likes best."""
    values = search.output(scene, places)
    best = np.argsort(-values)[:14]
    places, values, visited = places[best], values[best], []
    for stride in (1.0, 0.7):
        places, values = search.step(scene, places, values, stride)
        visited.append(places)
    return search.window.patterns(scene, np.vstack(visited))


def _unlike(patterns: Array, wanted: Array, centres: Array) -> Array:
    """Without those that are as like the object as its own samples are: another instance, which was given no box."""
    usual = np.median(squared_distances(wanted, centres).min(axis=1))
    return patterns[squared_distances(patterns, centres).min(axis=1) > usual]


def _peak_statistics(examples: Examples) -> Arrays:
    """How high the response's nearest peak is, and how many cells from the object's centre, at any turn and scale."""
    window, heights, distances = examples.window, [], []
    side = 2 * (max(window.columns, window.rows) + 4)
    for image, place in zip(examples.close_ups, examples.jittered(len(examples.close_ups), 0, np.pi, 0.4), strict=True):
        pixels = image.resampled(place[:2], place[2], window.cell * np.exp(place[3]) / 2, (2 * side, 2 * side))
        height = np.abs(response_map(Pyramid(pixels), Window(window.size * 2 / window.cell)))
        rows, columns = np.nonzero(local_maxima(height) & (height > 0))
        if len(rows):
            away = np.hypot(rows - (len(height) - 1) / 2, columns - (len(height) - 1) / 2)
            heights.append(height[rows, columns][away.argmin()])
            distances.append(away.min())
    low, high = np.percentile(heights or [0], (10, 100))
    return {"peak_interval": np.array([low / 4, high * 3]), "peak_reach": np.max(distances or [side]) + 2}


def _screen_filters(examples: Examples, search: Search, rng: np.random.Generator) -> Array:
    """One column a turn. Each is fitted three times, to the scenes' views that it has mistaken most so far."""
    screen = search.screen
    others = np.vstack([_scene_views(screen, scene, search.log_scales, rng) for scene in examples.scenes])
    wanted = []
    for turn in TURNS:
        places = examples.jittered(len(examples.close_ups), 0.65, TURNS[1] / 2, SCALE_STEP / 2) - (0, 0, turn, 0)
        wanted.append(screen.views_at(examples.close_ups, places))
    filters = np.zeros((others.shape[1] + 1, len(TURNS)), np.float32)
    chosen = [rng.choice(len(others), 400)] * len(TURNS)
    for fit in range(3):
        values = filters[:-1].T @ others.T if fit else None
        for index, turn in enumerate(TURNS):
            if values is not None:
                chosen[index] = np.append(chosen[index], np.argpartition(-values[index], 300)[:300])
            covered = screen.covered(turn)
            filters[np.append(covered, True), index] = fit_filter(
                wanted[index][:, covered], others[chosen[index]][:, covered]
            )
    return filters


def _scene_views(screen: Screen, scene: Pyramid, log_scales: Array, rng: np.random.Generator) -> Array:
    """Some thousands of the screen's views."""
    views = []
    for log_scale in log_scales:
        grid, _, _ = screen.shrunken(scene, log_scale)
        height, width = (side - 2 * screen.radius for side in grid.shape[:2])
        views.append(screen.views(grid, *np.divmod(rng.permutation(height * width)[: 3000 // len(log_scales)], width)))
    return np.vstack(views)


def _askew(examples: Examples) -> Array:
    """Places about the object's, at each quarter turn."""
    return examples.jittered(4, 0.4, 0.1, 0.1) + np.outer(np.arange(4), (0, 0, np.pi / 2, 0))


def _misplaced(examples: Examples, rng: np.random.Generator) -> Array:
    """Places in a close-up that take in part of the object, or too much round it."""
    places = examples.jittered(24, 3.0, 0.2, 0.6)
    places[::2, 2] = rng.uniform(-np.pi, np.pi, 12)
    boxes = examples.window.boxes(np.vstack([examples.place, places * (1, 1, 0, 1)]))
    return places[overlaps(boxes[1:], boxes[0]) < 0.45][:4]


def _units(patterns: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    centres, labels = isodata(patterns, count, rng)
    spread = spreads(patterns, centres, labels)
    return centres, (_WIDTH * np.maximum(spread, max(np.median(spread[labels]), 0.3))).astype(np.float32)


def _network(units: list[tuple[Array, Array]], wanted: Array, unwanted: Array, rng: np.random.Generator) -> Arrays:
    """The last weight is a bias."""
    centres, widths = map(np.concatenate, zip(*units, strict=True))
    hidden = HiddenLayer(centres, widths)(np.vstack([wanted, unwanted]))
    targets = np.repeat([1.0, 0.0], [len(wanted), len(unwanted)])
    shares = np.where(targets, 1 / len(wanted), _OTHERS_SHARE / len(unwanted))
    weights = lms(np.column_stack([hidden, np.ones(len(hidden))]), targets, shares, _DECAY, rng)
    return {"centres": centres, "widths": widths, "weights": weights}
