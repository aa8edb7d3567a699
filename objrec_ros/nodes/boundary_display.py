"""3-D boundaries and their features for RViz."""

from array import array

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from objrec_ros.boundary.drawing import POINT_COLOURS, SEGMENT_COLOURS
from objrec_ros.boundary.features import Features
from objrec_ros.boundary.types import Boundaries, PointKind
from objrec_ros.nodes.markers import geometry, marker, replacing_all

_ARM = 0.01  # metres


def boundary_cloud(header: Header, boundaries: Boundaries) -> PointCloud2:
    """Coloured by the kind of segment."""
    rows = np.zeros(len(boundaries.points), [("xyz", "<f4", 3), ("bgra", "u1", 4)])
    rows["xyz"] = boundaries.points
    rows["bgra"][:, 2::-1] = np.asarray(SEGMENT_COLOURS)[boundaries.segments.kinds[boundaries.segments.of_points]]
    names = enumerate(("x", "y", "z", "rgb"))
    fields = [PointField(name=name, offset=4 * place, datatype=PointField.FLOAT32, count=1) for place, name in names]
    return PointCloud2(
        header=header,
        height=1,
        width=len(rows),
        fields=fields,
        point_step=rows.itemsize,
        row_step=rows.nbytes,
        data=array("B", rows.tobytes()),
        is_dense=True,
    )


def feature_markers(header: Header, boundaries: Boundaries, features: Features) -> MarkerArray:
    """Feature points by kind, each vertex's two tangents, and each arc's radius and axis."""
    indices, kinds = boundaries.segments.features()
    markers = []
    for kind in PointKind:
        points = geometry.points(boundaries.points[indices[kinds == kind]])
        markers.append(marker(kind.name.lower(), Marker.SPHERE_LIST, POINT_COLOURS[kind], 0.003, points=points))
    corners, first, second = features.vertices.transpose(1, 0, 2)
    lines = np.hstack([corners, corners + _ARM * first, corners, corners + _ARM * second])
    markers.append(marker("vertices", Marker.LINE_LIST, (255, 255, 0), 0.001, points=geometry.points(lines)))
    rims, normals, outwards = features.arcs.transpose(1, 0, 2)
    centres = rims - outwards * features.radii[:, None]
    lines = np.hstack([rims, centres, centres, centres + _ARM * normals])
    markers.append(marker("arcs", Marker.LINE_LIST, (0, 255, 255), 0.001, points=geometry.points(lines)))
    return replacing_all(header, markers)
