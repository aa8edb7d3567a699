"""The turns by which an object is most easily mistaken for itself.

A nearly symmetric object that is found the wrong way round looks right until it is compared with the right way.
"""

import numpy as np

from objrec_ros.arrays import Pose
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.symmetry import Symmetry, is_among, turns
from objrec_ros.library.known import KnownObject

_SAME_TURN = 0.2  # radians


def reversals(known: KnownObject) -> Pose:
    """Half turns about the principal axes, and quarter turns about the roundest, but for the object's symmetries."""
    mesh = Mesh(known.parts["shape"]["vertices"].astype(float), known.parts["shape"]["triangles"])
    corners, weights = mesh.vertices[mesh.triangles], np.repeat(mesh.areas, 3)
    # The middles of a triangle's sides give its second moments exactly, however coarse the mesh.
    middles = (corners + np.roll(corners, 1, axis=1)).reshape(-1, 3) / 2
    moments, axes = np.linalg.eigh(np.cov(middles.T, aweights=weights))
    roundest = axes[:, 2 if moments[0] * moments[2] > moments[1] ** 2 else 0]
    rotations = np.vstack([turns(axes.T, np.pi), turns(roundest, np.array([np.pi / 2, -np.pi / 2]))])
    symmetric = is_among(rotations, known.parts["symmetry"]["model_from_model"][:, :3, :3], _SAME_TURN)
    return Symmetry(np.average(middles, axis=0, weights=weights), rotations[~symmetric]).discrete
