"""What speaks for and against a pose in the images, as a few numbers that do not depend on which part it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.boundary.alignment import EdgeImage
from objrec_ros.boundary.aspects import OUTLINE, PIXELS_ACROSS, PLAIN_STRIDE
from objrec_ros.boundary.model import FULL_SCALE, Samples
from objrec_ros.fitting.hypotheses import Hypotheses

REACH = 1.5  # pixels within which an edge supports a sample
_HALVES = np.array([[np.cos(turn), np.sin(turn)] for turn in np.arange(4) * np.pi / 4], np.float32)


class Sighting:
    """The samples of some poses in one image. Arrays are (pose, sample)."""

    def __init__(self, image: EdgeImage, edges: Samples, plains: Samples, hypotheses: Hypotheses) -> None:
        self.image = image
        height, width = image.edges.index.shape
        poses, _ = image.place(hypotheses)
        self.diameters = edges.units[hypotheses.objects] * FULL_SCALE
        self.across = np.minimum(self.diameters * image.view.camera.fx / np.maximum(poses[:, 2, 3], 1e-6), width)
        traced = image.trace(edges, hypotheses, REACH)
        self.edge_places, (self.salience, crowd, along, edge) = traced[:3], traced[3:]
        self.matched = np.where(self.salience > 0, edge, -1).astype(np.int64)
        self.closeness = (self.matched >= 0) * (1 - (along / REACH) ** 2) ** 2
        self.chance = crowd * REACH / (1 + crowd * REACH)
        traced = image.trace(plains, hypotheses, 0.0)
        self.plain_places, self.flatness = traced[:3], traced[3]
        self.edges_inside, self.plains_inside = (
            (z > 0) & (u >= 0) & (u < width - 1) & (v >= 0) & (v < height - 1)
            for u, v, z in (self.edge_places, self.plain_places)
        )
        columns, rows = np.where(self.plains_inside, self.plain_places[:2] + 0.5, 0).astype(np.int32)
        half = np.rint(self.across[:, None] * (PLAIN_STRIDE - 1) / (2 * PIXELS_ACROSS) - 0.3).astype(np.int32)
        sums = cv2.integral((image.edges.index >= 0).view(np.uint8))
        left, right = np.maximum(columns - half, 0), np.minimum(columns + half + 1, width)
        top, bottom = np.maximum(rows - half, 0), np.minimum(rows + half + 1, height)
        crossing = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        self.marked = np.minimum(crossing / (2 * half + 1), 1).astype(np.float32)
        self.greys = image.edges.smoothed[rows, columns].astype(np.float32)
        self.normals = None

        # An edge runs on where the model does if its chain is matched a little to either side.
        total = len(image.edges.points)
        owners, samples = np.nonzero(self.matched >= 0)
        keys = owners * (total + 64) + self.matched[owners, samples]
        order = np.argsort(keys)
        gaps = np.diff(keys[order], prepend=-1000, append=1 << 60) <= 3 + 5 * np.append(self.across[owners[order]], 1) / PIXELS_ACROSS
        self.linked = np.zeros_like(self.closeness)
        self.linked[owners[order], samples[order]] = gaps[1:] & gaps[:-1]
        self.strength = np.append(image.edges.strengths, 1)[self.matched]

    def tally(self, edges_seen: Array, plains_seen: Array) -> dict[str, Array]:
        weight = self.salience * edges_seen
        outline = self.salience >= OUTLINE
        gain, room = weight * (self.closeness - self.chance), weight * (1 - self.chance)
        hit = weight * (self.matched >= 0)
        flat = self.flatness * plains_seen
        u, v, _ = np.where(edges_seen, self.edge_places, 0)
        whole = weight.sum(1, keepdims=True) + 1e-6
        u, v = u - (u * weight).sum(1, keepdims=True) / whole, v - (v * weight).sum(1, keepdims=True) / whole
        sides = np.stack([u * a + v * b > 0 for a, b in _HALVES], 1).astype(np.float32)
        g, r = (sides @ gain[..., None])[..., 0], (sides @ room[..., None])[..., 0]
        halves = np.hstack([g / (r + 2), (gain.sum(1)[:, None] - g) / (room.sum(1)[:, None] - r + 2)])
        mean = (flat * self.greys).sum(1, keepdims=True) / (flat.sum(1, keepdims=True) + 1e-6)
        return dict(
            og=(gain * outline).sum(1), orr=(room * outline).sum(1), ig=(gain * ~outline).sum(1), ir=(room * ~outline).sum(1),
            hit=hit.sum(1), close=(weight * self.closeness).sum(1), linked=(hit * self.linked).sum(1),
            seen=weight.sum(1), all=self.salience.sum(1), flat=flat.sum(1), marked=(flat * self.marked).sum(1),
            best=halves.max(1), worst=halves.min(1), across=self.across,
            spread=(flat * np.abs(self.greys - mean)).sum(1) / (mean[:, 0] + 20),
            strength=(hit * np.log(self.strength+1)).sum(1), chance=(weight * self.chance).sum(1),
        )


def cues(tallies) -> dict[str, Array]:
    t = {k: np.mean([each[k] for each in tallies], axis=0) for k in tallies[0]}
    each = np.array([(x["og"] + x["ig"]) / (x["orr"] + x["ir"] + 2) for x in tallies])
    gain = np.maximum(t["og"] + t["ig"], 0)
    return dict(
        outline=t["og"] / (t["orr"] + 5),
        inner=(t["ig"] + 3) / (t["ir"] + 10),
        overall=gain / (t["orr"] + t["ir"] + 5),
        uneven=each.max(0) - each.min(0),
        amount=np.log(1 + gain * t["across"] / PIXELS_ACROSS),
        samples=np.log(1 + gain),
        innergain=np.log(5 + np.maximum(t["ig"], 0)),
        missing=np.log(5 + t["orr"] - t["og"]),
        tight=t["close"] / (t["hit"] + 1),
        linked=t["linked"] / (t["hit"] + 1),
        hidden=1 - t["seen"] / (t["all"] + 1e-6),
        marked=np.sqrt(t["marked"] / (t["flat"] + 10)),
        unexplained=np.sqrt(t["marked"] / (t["marked"] + gain + 1)),
        best=t["best"], worst=t["worst"],
        spread=t["spread"] / (t["flat"] + 1),
        chance=t["chance"] / (t["seen"] + 1),
    )
