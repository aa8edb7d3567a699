"""Flat cards of one grey each, drawn exactly for any camera."""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from objrec_ros.frame import View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import inverse, make_pose, transform

CAMERA = Camera(400, 300, 500.0, 500.0, 199.5, 149.5)
L_RIG = [make_pose(None, origin) for origin in [(0, 0, 0), (0.06, 0, 0), (0, -0.06, 0)]]
ROW_RIG = [make_pose(None, origin) for origin in [(0, 0, 0), (0.06, 0, 0), (0.03, 0, 0)]]
FINE = 8  # samples along a pixel's side


def paint(polygons, width=200, height=200, background=60, noise=1.0, seed=0):
    """Each polygon is its corners in pixels, and a grey level."""
    fine = np.full((height * FINE, width * FINE), background, np.uint8)
    for corners, grey in polygons:
        cv2.fillPoly(fine, [np.rint(((np.asarray(corners) + 0.5) * FINE - 0.5) * 16).astype(np.int32)], grey, shift=4)
    pixels = cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA)
    return np.clip(np.rint(np.random.default_rng(seed).normal(pixels, noise)), 0, 255).astype(np.uint8)


def arc(centre, radius, first=0, last=360):
    angles = np.radians(np.linspace(first, last, 90))
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])


def photograph(cards, rig, cameras=(CAMERA,) * 3):
    """Each card is its corners in 3-D, and a grey level. Later cards hide earlier ones."""
    views = []
    for seed, (pose, camera) in enumerate(zip(rig, cameras, strict=False)):
        polygons = [(camera.project(transform(inverse(pose), corners)), grey) for corners, grey in cards]
        views.append(View(paint(polygons, camera.width, camera.height, seed=seed), camera, pose))
    return views


def scattered_cards(scale=1.0):
    """Twelve tilted polygons about 0.6 m away, which do not hide each other."""
    rng, cards = np.random.default_rng(1), []
    for x in (-0.12, -0.03, 0.06, 0.15):
        for y in (-0.12, -0.03, 0.06):
            sides = rng.integers(3, 6)
            angles = (np.arange(sides) + rng.uniform(-0.15, 0.15, sides) + rng.uniform()) * 2 * np.pi / sides
            flat = 0.033 * np.column_stack([np.cos(angles), np.sin(angles)])
            depth = rng.uniform(0.57, 0.66)
            corners = np.column_stack(
                [flat + np.multiply((x, y), depth / 0.6), depth + flat @ rng.uniform(-0.5, 0.5, 2)]
            )
            cards.append((corners * scale, int(rng.integers(100, 200))))
    return cards


def compare(points, cards, near=0.003):
    """Each point's distance from the cards' outlines, and the share of those outlines with a point near."""
    outline = np.vstack([np.linspace(a, b, 400) for c, _ in cards for a, b in zip(c, np.roll(c, 1, 0), strict=True)])
    return cKDTree(outline).query(points)[0], np.mean(cKDTree(points).query(outline)[0] < near)
