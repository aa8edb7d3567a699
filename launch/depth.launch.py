"""A live depth camera: ros2 launch objrec_ros depth.launch.py library:=parts camera:=realsense"""

from functools import partial

from objrec_ros.nodes.launching import arguments, description, nodes


def generate_launch_description():
    return description(arguments("depth"), partial(nodes, "depth"))
