"""Segment-based stereo: two or three grey images in, 3-D boundaries out."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from threading import Lock
from typing import TypeVar

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.calibration import Check, check_calibration
from objrec_ros.boundary.candidates import Partner, find_candidates
from objrec_ros.boundary.crossings import find_crossings
from objrec_ros.boundary.edges import find_edges
from objrec_ros.boundary.paths import score_paths
from objrec_ros.boundary.profiles import describe
from objrec_ros.boundary.rig import StereoPair, stereo_pairs
from objrec_ros.boundary.segments import cut_segments
from objrec_ros.boundary.triangulation import matched_segments, smooth, triangulate
from objrec_ros.boundary.types import Boundaries, Edges, Segments
from objrec_ros.boundary.uniqueness import one_to_one
from objrec_ros.compiled import THREADS, in_parallel, kernel, prepare_process
from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import make_pose
from objrec_ros.settings.stereo import StereoSettings

LEAST_DISPARITY = 1.0  # pixels; anything further has no depth to speak of
BLOCK = 8000  # points whose candidates fit in a core's cache

Answer = TypeVar("Answer")


def reconstruct(views: Sequence[View], settings: StereoSettings, edges: Sequence[Edges] | None = None) -> Boundaries:
    """`edges` saves finding them again, where the caller has those of each view."""
    pairs = stereo_pairs(views)
    disparity_at_1m = max(pair.disparity_at_1m for pair in pairs)
    near = settings.near or min(*(pair.baseline for pair in pairs), settings.far / 2 or math.inf)
    # Without a limit the search goes beyond the horizon, so that distant edges find their own partners.
    least, most = disparity_at_1m / settings.far if settings.far else -1.0, disparity_at_1m / near

    first, profiles, segments, check = _look(views, pairs, settings, edges, least, most)
    disparities, weights = _match(first, profiles, segments, check.partners, least, most)
    disparities = smooth(disparities, weights, first.strengths, first.starts)
    sources = np.flatnonzero(disparities >= max(least, LEAST_DISPARITY))
    disparities = disparities[sources]
    points, errors = triangulate(views[0], first.points, sources, disparities, weights, disparity_at_1m)
    all_edges = (first, *(partner.edges for partner in check.partners))
    matched = matched_segments(segments, sources, disparities)
    return Boundaries(points, sources, errors, matched, all_edges, check.offsets, check.error, check.warning)


def _look(
    views: Sequence[View],
    pairs: Sequence[StereoPair],
    settings: StereoSettings,
    edges: Sequence[Edges] | None,
    least: float,
    most: float,
) -> tuple[Edges, Array, Segments, Check]:
    """All that comes before matching, in steps small enough for two cores to share three images evenly."""
    longest = max(pair.disparity_at_1m for pair in pairs)

    def edges_of(camera: int) -> Edges:
        return edges[camera] if edges else find_edges(views[camera].pixels, settings)

    def partner(camera: int) -> Partner:
        pair, own = pairs[camera - 1], seen[camera]()
        return Partner(pair, own, describe(own, pair.roll), find_crossings(own, pair), pair.disparity_at_1m / longest)

    def calibration() -> Check:
        others = [each() for each in partners]
        return check_calibration(seen[0](), profiles(), others, least, most, settings.max_epipolar_error)

    seen = [_once(partial(edges_of, camera)) for camera in range(len(views))]
    partners = [_once(partial(partner, camera)) for camera in range(1, len(views))]
    profiles, segments = _once(lambda: describe(seen[0](), 0.0)), _once(lambda: cut_segments(seen[0]()))
    check = _once(calibration)
    # Each step comes well after those that it waits for.
    steps: list[Callable[[], object]] = [*seen[::-1], *partners[::-1], profiles, check, segments]
    in_parallel(lambda step: step(), steps)
    return seen[0](), profiles(), segments(), check()


def _once(step: Callable[[], Answer]) -> Callable[[], Answer]:
    """The first thread to ask does the work, and any other waits for its answer."""
    lock, remembered = Lock(), cache(step)

    def answer() -> Answer:
        with lock:
            return remembered()

    return answer


def _match(
    first: Edges, profiles: Array, segments: Segments, partners: Sequence[Partner], least: float, most: float
) -> tuple[Array, Array]:
    """Disparity and weight of each point of the first image. Threads share it out in blocks of whole chains."""

    def search(ends: tuple[int, int]) -> tuple[int, Array, Array]:
        own = slice(*ends)
        candidates, starts = find_candidates(
            first.points[own], first.normals[own], profiles[own], partners, least, most
        )
        score_paths(candidates, starts, _runs(segments.starts, *ends), _runs(first.starts, *ends))
        return own.start, candidates, starts

    blocks = THREADS * (len(first.points) // (THREADS * BLOCK) + 1)
    cuts = first.starts[np.searchsorted(first.starts, np.arange(blocks + 1) * len(first.points) // blocks)]
    found = in_parallel(search, pairwise(cuts.tolist()))
    return one_to_one(found, first.points, first.index.shape, [len(partner.profiles) for partner in partners])


@kernel
def _runs(starts: Array, first: int, end: int) -> Array:
    """The number of the run that holds each of these points."""
    numbers, run = np.empty(end - first, np.int32), 0
    for point in range(first, end):
        while starts[np.uint32(run + 1)] <= point:
            run += 1
        numbers[np.uint32(point - first)] = run
    return numbers


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    prepare_process()
    pixels = np.kron(np.random.default_rng(0).integers(0, 256, (8, 8), np.uint8), np.ones((8, 8), np.uint8))
    camera = Camera(64, 64, 64.0, 64.0, 32.0, 32.0)
    offsets = [(0.0, 0.0, 0.0), (0.1, 0.0, 0.0), (0.0, 0.1, 0.0)]
    reconstruct([View(pixels, camera, make_pose(None, offset)) for offset in offsets], StereoSettings())
