"""Segment-based stereo: two or three grey images in, 3-D boundaries out."""

from collections.abc import Sequence

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary import paths
from objrec_ros.boundary.candidates import describe, find_candidates, prepare
from objrec_ros.boundary.edges import find_edges
from objrec_ros.boundary.rig import stereo_pairs
from objrec_ros.boundary.segments import cut_segments
from objrec_ros.boundary.triangulation import matched_segments, smooth
from objrec_ros.boundary.types import Boundaries, Edges
from objrec_ros.compiled import in_parallel, in_slices
from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import make_pose, transform
from objrec_ros.settings.stereo import StereoSettings

LEAST_DISPARITY = 1.0


def reconstruct(views: Sequence[View], settings: StereoSettings, edges: Sequence[Edges] | None = None) -> Boundaries:
    """`edges` saves finding them again, where the caller has those of each view."""
    pairs = stereo_pairs(views)
    edges = edges or in_parallel(lambda view: find_edges(view.pixels, settings), views)
    first = edges[0]
    disparity_at_1m = max(pair.disparity_at_1m for pair in pairs)
    most = disparity_at_1m / (settings.near or max(pair.baseline for pair in pairs))
    least = disparity_at_1m / settings.far if settings.far else -1.0
    greys = np.arange(256, dtype=np.uint8)
    tables = [np.clip(greys * views[0].pixels.mean() / max(v.pixels.mean(), 1) + 0.5, 0, 255).astype("u1") for v in views[1:]]
    others = [prepare(e, pair, table, disparity_at_1m) for e, pair, table in zip(edges[1:], pairs, tables, strict=True)]
    segments, profiles = cut_segments(first), describe(first, 0.0, greys)
    segment_of = segments.of_points
    chain_of = np.repeat(np.arange(len(first.closed), dtype=np.int32), np.diff(first.starts))

    def match(chains: slice) -> Array:
        own = slice(first.starts[chains.start], first.starts[chains.stop])
        candidates, starts = find_candidates(
            first.points[own], first.normals[own], profiles[own], others[0], others[-1], len(views), least, most
        )
        segment_pairs, pair_of = paths.form_pairs(candidates, starts, segment_of[own])
        paths.best_paths(segment_pairs, chain_of[own])
        return paths.choose(candidates, starts, segment_pairs, pair_of)

    matches = np.concatenate(in_slices(match, len(first.closed)))
    for camera, other in enumerate(others):
        paths.keep_one_to_one(matches, camera, len(other.points))
    disparities, weights = smooth(matches, first.starts)
    sources = np.flatnonzero((weights > 0) & (disparities >= max(least, LEAST_DISPARITY))).astype(np.int32)
    disparities = disparities[sources]
    depths = disparity_at_1m / disparities
    rays = views[0].camera.rays(*first.points[sources].T.astype(float))
    return Boundaries(
        transform(views[0].frame_from_camera, rays * depths[:, None]),
        sources,
        depths / (disparities * np.sqrt(weights[sources])),
        matched_segments(segments, sources, disparities),
        tuple(edges),
        0.0,
        "",
    )


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    pixels = np.kron(np.random.default_rng(0).integers(0, 256, (8, 8), np.uint8), np.ones((8, 8), np.uint8))
    camera = Camera(64, 64, 64.0, 64.0, 32.0, 32.0)
    offsets = [(0.0, 0.0, 0.0), (0.1, 0.0, 0.0), (0.0, 0.1, 0.0)]
    reconstruct([View(pixels, camera, make_pose(None, offset)) for offset in offsets], StereoSettings())
