"""Frames as the messages that a driver would publish, and those as a ROS 2 bag."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys.store import Typestore

from objrec_ros.arrays import Array, Pose
from objrec_ros.errors import InputError, concerning
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import quaternion
from objrec_ros.sensors.bags import ros2_types

_ENCODINGS = {"uint8": "mono8", "uint16": "16UC1", "float32": "32FC1"}
_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


def message(kind: str, /, **fields: Any) -> Any:
    return ros2_types().types[kind.replace("/", "/msg/")](**fields)


def header(stamp_ns: int, frame_id: str) -> Any:
    stamp = message("builtin_interfaces/Time", sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)
    return message("std_msgs/Header", stamp=stamp, frame_id=frame_id)


def image_message(head: Any, pixels: Array, encoding: str = "") -> Any:
    data = np.frombuffer(pixels.tobytes(), np.uint8)
    layout = {"height": pixels.shape[0], "width": pixels.shape[1], "step": len(data) // len(pixels), "is_bigendian": 0}
    encoding = encoding or _ENCODINGS[pixels.dtype.name]
    return message("sensor_msgs/Image", header=head, encoding=encoding, data=data, **layout)


def info_message(head: Any, camera: Camera, origin: Array | tuple[float, ...] = (0.0, 0.0, 0.0)) -> Any:
    k = camera.matrix
    return message(
        "sensor_msgs/CameraInfo",
        header=head,
        height=camera.height,
        width=camera.width,
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=np.c_[k, -k @ origin].ravel(),
        binning_x=0,
        binning_y=0,
        roi=message("sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False),
    )


def tf_message(head: Any, parent_from_children: Mapping[str, Pose]) -> Any:
    """The parent is the header's frame."""
    transforms = []
    for child, pose in parent_from_children.items():
        transform = message(
            "geometry_msgs/Transform",
            translation=message("geometry_msgs/Vector3", **dict(zip("xyz", pose[:3, 3].tolist(), strict=True))),
            rotation=message("geometry_msgs/Quaternion", **dict(zip("xyzw", quaternion(pose).tolist(), strict=True))),
        )
        stamped = message("geometry_msgs/TransformStamped", header=head, child_frame_id=child, transform=transform)
        transforms.append(stamped)
    return message("tf2_msgs/TFMessage", transforms=transforms)


def frame_messages(frame: Frame, target_frame: str = "base_link") -> dict[str, Any]:
    """By topic. A camera beside the first is placed by its `p`, and one that is also turned by /tf_static."""
    names = ("camera",) if len(frame.images) == 1 else ("left", "right", "third")
    views: dict[str, View] = dict(zip(names, frame.images, strict=False))
    views |= {} if frame.depth is None else {"depth": frame.depth}
    messages, by_tf = {}, {}
    for name, view in views.items():
        pose, head = view.frame_from_camera, header(frame.stamp_ns, frame.frame_id)
        origin = pose[:3, 3] if name in ("right", "third") and np.allclose(pose[:3, :3], np.eye(3)) else np.zeros(3)
        if not origin.any() and not np.allclose(pose, np.eye(4)):
            head.frame_id = f"{name}_optical_frame"
            by_tf[head.frame_id] = pose
        messages[f"/{name}/camera_info"] = info_message(head, view.camera, origin)
        messages[f"/{name}/image_rect"] = image_message(head, view.pixels)
    transforms = {"/tf_static": tf_message(header(frame.stamp_ns, frame.frame_id), by_tf)} if by_tf else {}
    if frame.target_from_frame is not None:
        transforms["/tf"] = tf_message(header(frame.stamp_ns, target_frame), {frame.frame_id: frame.target_from_frame})
    return transforms | messages


class BagWriter:
    def __init__(self, writer: Writer, types: Typestore, latched: Collection[str]) -> None:
        self._writer, self._types, self._latched = writer, types, latched
        self._connections: dict[str, Any] = {}

    def write(self, time_ns: int, messages: Mapping[str, Any]) -> None:
        for topic, each in messages.items():
            if topic not in self._connections:
                qos = [_LATCHED] if topic in self._latched else []
                self._connections[topic] = self._writer.add_connection(
                    topic, each.__msgtype__, typestore=self._types, offered_qos_profiles=qos
                )
            with concerning(self._writer.path):
                self._writer.write(self._connections[topic], time_ns, self._types.serialize_cdr(each, each.__msgtype__))


@contextmanager
def new_bag(
    path: Path | str, types: Typestore | None = None, latched: Collection[str] = ("/tf_static",)
) -> Iterator[BagWriter]:
    """An MCAP bag, which is closed properly whatever ends the writing."""
    with concerning(path):
        if Path(path).exists():
            raise InputError("exists already: name a new folder for the bag")
        writer = Writer(Path(path), version=8, storage_plugin=StoragePlugin.MCAP)
        writer.open()
    try:
        yield BagWriter(writer, types or ros2_types(), latched)
    finally:
        with concerning(path):
            writer.close()


def write_frames(path: Path | str, frames: Iterable[Frame], target_frame: str = "base_link") -> None:
    with new_bag(path) as bag:
        for frame in frames:
            bag.write(frame.stamp_ns, frame_messages(frame, target_frame))
