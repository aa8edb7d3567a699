"""Bags of each format, from topics, seconds and messages."""

from driver_messages import SECOND
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from objrec_ros.sensors.bags import ros2_types


def write_ros2(path, messages, storage="MCAP", compression="NONE"):
    writer, connections = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage]), {}
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, seconds, each in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, each.__msgtype__, typestore=ros2_types())
            writer.write(connections[topic], seconds * SECOND, ros2_types().serialize_cdr(each, each.__msgtype__))
    return next(file for file in path.iterdir() if file.suffix != ".yaml")


def write_ros1(path, messages, compression=None, names=None, after_images=b""):
    types, writer, connections = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(path), {}
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        for topic, seconds, each in messages:
            kind = each.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection((names or {}).get(topic, topic), kind, typestore=types)
            data = ros2_types().cdr_to_ros1(ros2_types().serialize_cdr(each, kind), kind)
            writer.write(connections[topic], seconds * SECOND, bytes(data) + after_images * ("Image" in kind))
    return path
