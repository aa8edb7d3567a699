"""How real things differ from their meshes, and real depth images from rendered ones."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import sphere_directions
from objrec_ros.simulation.render import correlated_noise


def as_built(mesh: Mesh, error: float, rng: Generator) -> Mesh:
    """The real thing is never quite its mesh: scans are warped, and parts shrink or bend."""
    waves = rng.normal(0, 6 / mesh.diameter, (3, 6))
    bend = np.sin(mesh.vertices @ waves + rng.uniform(0, 6, 6)) @ rng.normal(0, 0.004 * mesh.diameter, (6, 3))
    stretch = rng.normal(0, 0.015) + rng.normal(0, 0.012, 3)
    vertices = _flexed(mesh, rng) if rng.random() < 0.35 * error else mesh.vertices
    return Mesh(vertices + error * (bend + mesh.vertices * stretch), mesh.triangles)


def _flexed(mesh: Mesh, rng: Generator) -> Array:
    """The vertices, with a slim part that sticks out, such as a handle or a tail, swung aside."""
    ways = sphere_directions(26)
    roots = np.percentile([(mesh.extremes @ ways.T).min(axis=0), (mesh.extremes @ ways.T).max(axis=0)], 65, axis=0)
    shares = mesh.areas @ (mesh.vertices[mesh.triangles].mean(axis=1) @ ways.T > roots) / mesh.areas.sum()
    slimmest = np.argmin(shares)
    if shares[slimmest] > 0.1:
        return mesh.vertices
    beyond = np.maximum(mesh.vertices @ ways[slimmest] - roots[slimmest], 0)
    swing = Rotation.from_rotvec(rng.normal(0, 0.2, 3)).apply(ways[slimmest]) - ways[slimmest]
    return mesh.vertices + beyond[:, None] * swing


def with_dents(depth: Array, owners: Array, errors: Array, usual: float, rng: Generator) -> Array:
    """Scans miss fine relief and close over hollows, and a sensor reads some materials too deep."""
    # After the objects come the table and the floor; what follows, and a miss, get the usual error.
    offsets = (
        np.concatenate([errors, [0, 0, usual]])[np.minimum(owners, len(errors) + 2)]
        * 0.0012
        * depth
        * (_field(rng, rng.uniform(6, 12)) + 0.7 * _field(rng, 25))
    )
    for owner, error in enumerate(errors):
        rows, columns = np.nonzero(owners == owner)
        offsets[rows, columns] += error * rng.normal(0.001, 0.002)
        if len(rows) > 200 and rng.random() < 0.2 * error:
            at = rng.integers(len(rows))
            offset = np.column_stack([rows - rows[at], columns - columns[at]]) @ (
                np.eye(2) + rng.normal(0, 0.3, (2, 2))
            )
            hollow = np.argsort(np.linalg.norm(offset, axis=1))[: int(len(rows) * rng.uniform(0.02, 0.15))]
            offsets[rows[hollow], columns[hollow]] += rng.choice([-0.01, 0.01, 0.02, 0.05]) * rng.uniform(0.6, 1.4)
    return np.where(depth > 0, depth + offsets, 0).astype(np.float32)


def with_faults(depth: Array, rng: Generator) -> Array:
    """What sensors and their drivers add: filled shadows, rounded corners, ragged or eroded outlines, and holes."""
    if rng.random() < 0.45:
        for _ in range(rng.integers(3, 20)):
            depth = np.where(depth > 0, depth, cv2.dilate(depth, np.ones((3, 3))))
    if rng.random() < 0.6:
        reach = rng.uniform(0.4, 1.5)
        moved = [pixels + np.float32(reach) * _field(rng, 8) for pixels in np.indices(depth.shape, np.float32)]
        depth = cv2.medianBlur(cv2.remap(depth, moved[1], moved[0], cv2.INTER_NEAREST), rng.choice([3, 5]))
    if rng.random() < 0.4:
        nearer = cv2.erode(np.where(depth > 0, depth, 99), np.ones((rng.choice([2, 3]), 3)))
        depth = np.where(depth - nearer > 0.008, nearer, depth)
    if rng.random() < 0.35:  # a matching window cannot see into narrow hollows
        window = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (rng.choice([5, 7, 9]),) * 2)
        bridged = cv2.morphologyEx(np.where(depth > 0, depth, 99), cv2.MORPH_OPEN, window)
        depth = np.where(depth > 0, bridged, 0)
    if rng.random() < 0.2:  # nor does it see what is much thinner than itself
        window = np.ones((rng.choice([3, 4, 5]),) * 2)
        behind = cv2.erode(cv2.dilate(depth, window), window, anchor=((len(window) - 1) // 2,) * 2)
        depth = np.where((depth > 0) & (behind > depth + 0.02), behind * rng.integers(2), depth)
    if rng.random() < 0.6:
        depth = (depth > 0) * cv2.bilateralFilter(depth, 9, rng.uniform(0.005, 0.025), rng.uniform(1, 3))
    if rng.random() < 0.25:
        size = rng.choice([3, 5, 7])
        depth = depth * (cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((size, size))) < 0.015 * size * depth)
    if rng.random() < 0.25:
        depth = depth * (_field(rng, 12) < rng.uniform(0.9, 2))
    if rng.random() < 0.6:  # a driver's smoothing leaves the sensor's noise as large as it was
        depth = depth + depth**2 * np.float32(rng.uniform(0.0003, 0.0012)) * _field(rng, rng.uniform(2.5, 5))
    return depth.astype(np.float32)


def with_hazards(depth: Array, owners: Array, objects: int, rng: Generator) -> Array:
    """What is less usual: black or glossy faces, cloths and fingers, and stereo and time-of-flight cameras' errors."""
    depth = depth.copy()
    draped = cv2.GaussianBlur(cv2.erode(_filled(depth), np.ones((11, 11))), (0, 0), 2.5) + 0.003 * _field(rng, 14)
    for owner in range(objects):
        if rng.random() < 0.25 and np.count_nonzero(own := owners == owner) > 200:
            patch = _patch(own, rng.uniform(0.1, 0.55), rng)
            if rng.random() < 0.5:
                depth[patch] = 0
            else:
                patch = (cv2.dilate(patch.view(np.uint8), np.ones((rng.integers(1, 14),) * 2)) > 0) & (depth > 0)
                depth[patch] = np.minimum(depth, draped - rng.uniform(0, 0.015))[patch]
    if rng.random() < 0.35:
        depth += depth**2 * np.float32(rng.uniform(0.0005, 0.002)) * _field(rng, rng.uniform(8, 20))
    if rng.random() < 0.25:  # pixels on an outline lie between the two surfaces
        size = rng.choice([3, 3, 5])
        depth = np.where(depth > 0, cv2.blur(_filled(depth), (size, size)), 0)
    return depth


def _filled(depth: Array) -> Array:
    farthest = cv2.dilate(depth, np.ones((15, 15)))
    return np.where(depth > 0, depth, np.where(farthest > 0, farthest, depth.max()))


def _patch(own: Array, share: float, rng: Generator) -> Array:
    """That share of a mask: a strip or an oval around one of its pixels."""
    pixels, patch = np.argwhere(own), np.zeros_like(own)
    apart = np.linalg.norm((pixels - rng.choice(pixels)) @ rng.normal(0, 1, (2, 2)), axis=1)
    patch[tuple(pixels[apart <= np.quantile(apart, share)].T)] = True
    return patch


def _field(rng: Generator, grain: float) -> Array:
    return correlated_noise(rng, (480, 640), grain)
