"""`PointCloud2` messages."""

from typing import Any

import numpy as np

from objrec_ros import limits
from objrec_ros.arrays import Array
from objrec_ros.errors import InputError

_FLOATS = {7: "f4", 8: "f8"}  # by PointField's datatype


def decode_points(message: Any) -> Array:
    """(height, width, 3) if the cloud is organised, and otherwise (n, 3)."""
    height, width, step = message.height, message.width, message.point_step
    limits.check_limit(height * width, limits.POINTS, "points", "thin or crop the cloud")
    if not height * width:
        return np.empty((0, 3), np.float32)
    fields = {field.name: field for field in message.fields}
    if not all(name in fields and fields[name].datatype in _FLOATS for name in "xyz"):
        raise InputError(f"needs fields x, y and z of FLOAT32 or FLOAT64, and has {', '.join(fields) or 'none'}")
    row_step = max(message.row_step, width * step)  # some publishers leave it zero
    if len(message.data) < row_step * (height - 1) + width * step:
        raise InputError("the data is cut short for the cloud's width, height and steps")
    points = np.empty((height, width, 3), np.float32)
    for axis, name in enumerate("xyz"):
        kind = np.dtype((">" if message.is_bigendian else "<") + _FLOATS[fields[name].datatype])
        if fields[name].offset + kind.itemsize > step:
            raise InputError(f"point_step {step} is too small for the field {name}")
        with np.errstate(all="ignore"):
            points[..., axis] = np.ndarray((height, width), kind, message.data, fields[name].offset, (row_step, step))
    return points if min(height, width) > 1 else points.reshape(-1, 3)
