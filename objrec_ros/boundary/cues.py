"""What speaks for and against a pose in the images, as a few numbers that do not depend on which part it is."""

from collections.abc import Sequence

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.alignment import EdgeImage, Traced
from objrec_ros.boundary.aspects import OUTLINE, PIXELS_ACROSS, PLAIN_STRIDE
from objrec_ros.boundary.model import FULL_SCALE, PlainSamples, Samples
from objrec_ros.compiled import kernel
from objrec_ros.fitting.hypotheses import Hypotheses

COLUMN, ROW, DEPTH, WEIGHT, CHANCE, EDGE = (int(column) for column in Traced)
CELL = 4  # pixels, of the cells that a pose claims or hides

# What is summed for each pose. Samples that are seen, found an edge, or would by luck: on the outline, within it, and
# in each of eight sectors.
_SEEN, _FOUND, _LUCKY = range(3)
_OUTLINE, _INNER, _SECTORS = 0, 3, 6
# The image's edges on the part, and those unexplained where it is flat. Samples of surface, and those hidden.
_COVERED, _STRAY, _SURFACE, _HIDDEN, _SUMS = range(30, 35)
_BEHIND = 0.1  # diameters behind another part at which a sample is hidden
_BOLD = 0.1  # gradient over grey level from which a stray edge counts in full: shading makes fainter ones


class Sighting:
    """The samples of some poses, laid over one image."""

    def __init__(self, image: EdgeImage, edges: Samples, plains: PlainSamples, hypotheses: Hypotheses) -> None:
        self._image, self._diameters = image, edges.units[hypotheses.objects] * FULL_SCALE
        self._edges, self._plains = image.trace(edges, hypotheses, True), image.trace(plains, hypotheses, False)
        camera, depths = image.view.camera, image.place(hypotheses)[0][:, 2, 3]
        self._zooms = np.minimum(self._diameters * camera.fx / np.maximum(depths, 1e-9), camera.width) / PIXELS_ACROSS
        self._grid = (camera.height // CELL + 1, camera.width // CELL + 1)

    def tally(self, front: Array, hides: Array) -> tuple[Array, Array]:
        """The sums for `cues`, and for each sample the cell of the edge that it found, or -1.

        Samples are left out where they are behind one of the poses `front`, if `hides[pose, that one]`.
        """
        edges = self._image.edges
        nearest, owners = _cover(self._plains, self._zooms, front, self._grid)
        cover = (nearest, owners, hides, _BEHIND * self._diameters)
        return _tally(self._edges, self._plains, self._zooms, cover, edges.index, edges.strengths, edges.smoothed)


def cues(tallies: Sequence[Array]) -> dict[str, Array]:
    """From the sums of every image. The small constants keep a few samples from passing for proof."""
    sums = np.mean(tallies, axis=0)
    outline, inner = sums[:, _OUTLINE:_INNER], sums[:, _INNER:_SECTORS]
    whole, sectors = outline + inner, sums[:, _SECTORS:_COVERED].reshape(-1, 8, 3)
    halves = np.sum([np.roll(sectors, shift, axis=1) for shift in range(4)], axis=0)
    return {
        "outline": _support(outline),
        "inner": _support(inner + np.array([6, 3, 0])),  # a view with no inner edges is neither good nor bad
        "worst_half": _support(halves).min(axis=1),
        "found": whole[:, _FOUND] / (whole[:, _SEEN] + 5),
        "amount": np.log1p(np.maximum(whole[:, _FOUND] - whole[:, _LUCKY], 0)),
        "stray": np.sqrt(sums[:, _STRAY] / (sums[:, _COVERED] + 10)),
        # A part's shadow has its outline too, and lies mostly behind it.
        "buried": np.maximum(sums[:, _HIDDEN] / (sums[:, _SURFACE] + 1) - 0.5, 0),
    }


def _support(sums: Array) -> Array:
    """The share of samples that found an edge, beyond chance."""
    return (sums[..., _FOUND] - sums[..., _LUCKY]) / (sums[..., _SEEN] - sums[..., _LUCKY] + 4)


@kernel
def _cover(plains: Array, zooms: Array, front: Array, grid: tuple[int, int]) -> tuple[Array, Array]:
    """By cell, the depth of the nearest of these poses, and which it is."""
    nearest, owners = np.full(grid, np.inf, np.float32), np.zeros(grid, np.int32)
    for h in front:
        half = 0.4 * PLAIN_STRIDE * zooms[h]
        for i in range(plains.shape[1]):
            u, v, z = plains[h, i, COLUMN], plains[h, i, ROW], plains[h, i, DEPTH]
            if z > 0:
                for y in range(int(max(v - half, 0) / CELL), min(int((v + half) / CELL) + 1, grid[0])):
                    for x in range(int(max(u - half, 0) / CELL), min(int((u + half) / CELL) + 1, grid[1])):
                        if z < nearest[y, x]:
                            nearest[y, x], owners[y, x] = z, h
    return nearest, owners


@kernel
def _is_seen(traced: Array, h: int, i: int, nearest: Array, owners: Array, hides: Array, margin: float) -> bool:
    if traced[h, i, DEPTH] == 0:
        return False
    y, x = int(traced[h, i, ROW]) // CELL, int(traced[h, i, COLUMN]) // CELL
    return not (nearest[y, x] < traced[h, i, DEPTH] - margin and hides[h, owners[y, x]])


@kernel
def _tally(
    edges: Array,
    plains: Array,
    zooms: Array,
    cover: tuple[Array, Array, Array, Array],
    index: Array,
    strengths: Array,
    greys: Array,
) -> tuple[Array, Array]:
    nearest, owners, hides, margins = cover
    height, width = index.shape
    sums, claims = np.zeros((len(edges), _SUMS)), np.full(edges.shape[:2], -1, np.int64)
    explained, counted = np.full(len(strengths), -1, np.int32), np.full(len(strengths), -1, np.int32)  # by which pose
    for h in range(len(edges)):
        count, inside, middle_u, middle_v = 0, 1e-9, 0.0, 0.0
        for i in range(edges.shape[1]):
            count += edges[h, i, WEIGHT] > 0
            if edges[h, i, DEPTH] > 0:
                inside, middle_u, middle_v = inside + 1, middle_u + edges[h, i, COLUMN], middle_v + edges[h, i, ROW]
        between = 2 + int(1.5 * zooms[h])  # edge points from one sample to the next
        for i in range(count):
            # The samples of a part that looks small share pixels, and so count for less.
            weight, edge = edges[h, i, WEIGHT] * min(zooms[h], 1.0), int(edges[h, i, EDGE])
            if not _is_seen(edges, h, i, nearest, owners, hides, margins[h]):
                continue
            u, v = edges[h, i, COLUMN], edges[h, i, ROW]
            right, down = u - middle_u / inside, v - middle_v / inside
            sector = int(abs(down) > abs(right))
            sector = sector if right * down > 0 else 3 - sector
            sector += 4 * (down < 0)
            for group in (_OUTLINE if edges[h, i, WEIGHT] >= OUTLINE else _INNER, _SECTORS + 3 * sector):
                sums[h, group + _SEEN] += weight
                sums[h, group + _FOUND] += weight * (edge >= 0)
                sums[h, group + _LUCKY] += weight * edges[h, i, CHANCE]
            if edge >= 0:
                claims[h, i] = int(v) // CELL * nearest.shape[1] + int(u) // CELL
                for near in range(max(edge - between, 0), min(edge + between + 1, len(strengths))):
                    explained[near] = h
        half = 0.5 * PLAIN_STRIDE * zooms[h]
        for i in range(plains.shape[1]):
            seen, inside_image = _is_seen(plains, h, i, nearest, owners, hides, margins[h]), plains[h, i, DEPTH] > 0
            sums[h, _SURFACE] += inside_image
            sums[h, _HIDDEN] += inside_image and not seen
            if seen:
                u, v = plains[h, i, COLUMN], plains[h, i, ROW]
                for y in range(max(int(v - half) + 1, 0), min(int(v + half) + 1, height)):
                    for x in range(max(int(u - half) + 1, 0), min(int(u + half) + 1, width)):
                        edge = index[y, x]
                        if edge >= 0 and counted[edge] != h:
                            counted[edge] = h
                            bold = min(strengths[edge] / (_BOLD * (greys[y, x] + 16.0)), 1.0) / max(zooms[h], 1.0)
                            sums[h, _COVERED] += bold
                            sums[h, _STRAY] += bold * plains[h, i, WEIGHT] * (explained[edge] != h)
    return sums, claims
