"""Messages as camera drivers send them."""

import numpy as np

from objrec_ros.geometry.camera import Camera
from objrec_ros.sensors.assembler import Assembler
from objrec_ros.sensors.recording import header, image_message, info_message, message
from objrec_ros.settings import Settings

CAMERA = Camera(160, 120, 150.0, 152.0, 81.0, 58.5)
SECOND = 10**9
HEAD = header(5 * SECOND, "optical")
INFO = info_message(HEAD, CAMERA)


def millimetres(camera=CAMERA):
    """A slanted wall with a box before it, and a hole."""
    x, y, _ = np.moveaxis(camera.pixel_rays(), -1, 0)
    depth = np.where((abs(x - 0.1) < 0.12) & (abs(y) < 0.1), 600, 1000 / (1 + 0.3 * x + 0.2 * y))
    return np.where(np.hypot(x + 0.2, y) < 0.03, 0, depth).round().astype(np.uint16)


def compressed(form, data):
    return message("sensor_msgs/CompressedImage", header=HEAD, format=form, data=np.frombuffer(bytes(data), np.uint8))


def cloud_message(points, kind="<f4", step=32, head=HEAD):
    grid = points if points.ndim == 3 else points[None]
    size = np.dtype(kind).itemsize
    layout = np.dtype({"names": list("xyz"), "formats": [kind] * 3, "offsets": [0, size, 2 * size], "itemsize": step})
    packed = np.zeros(grid.shape[:2], layout)
    for axis, name in enumerate("xyz"):
        packed[name] = grid[..., axis]
    fields = [
        message("sensor_msgs/PointField", name=name, offset=axis * size, datatype={4: 7, 8: 8}[size], count=1)
        for axis, name in enumerate("xyz")
    ]
    return message(
        "sensor_msgs/PointCloud2",
        header=head,
        height=grid.shape[0],
        width=grid.shape[1],
        fields=fields,
        is_bigendian=kind[0] == ">",
        point_step=step,
        row_step=step * grid.shape[1],
        data=np.frombuffer(packed.tobytes(), np.uint8),
        is_dense=False,
    )


def depth_at(seconds, frame_id="optical"):
    return image_message(header(round(seconds * SECOND), frame_id), millimetres())


def grey_at(seconds, frame_id="optical"):
    return image_message(header(round(seconds * SECOND), frame_id), np.zeros((120, 160), np.uint8))


def view_of(image, info=INFO, stream="depth", raw=False, **settings):
    assembler = Assembler([stream], Settings(images_are="raw" if raw else "rectified", **settings))
    assembler.add_info(stream, info, "/cam/camera_info")
    (capture,) = assembler.add_image(stream, image, "/cam/image")
    frame = capture.frame()
    return frame.depth or frame.images[0]
