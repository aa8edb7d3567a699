"""The ways in which a solid can lie on a plane."""

import numpy as np
from scipy.spatial import ConvexHull

from objrec_ros.arrays import Array


def stable_faces(extremes: Array, diameter: float) -> tuple[Array, Array]:
    """For outermost points about the centre of mass: the directions that can be down, and the centre's heights then."""
    faces = ConvexHull(extremes, qhull_options="QJ").equations  # joggled, as a scan may be flat
    downs, heights = faces[:, :3], -faces[:, 3]
    # A face bears the object if the centre of mass, dropped straight onto its plane, stays within the hull.
    stable = np.all((downs * heights[:, None]) @ downs.T <= heights + 1e-4 * diameter, axis=1)
    return downs[stable], heights[stable]
