"""One live camera: ros2 launch objrec_ros appearance.launch.py library:=taught camera:=realsense"""

from functools import partial

from objrec_ros.nodes.launching import arguments, description, nodes


def generate_launch_description():
    return description(arguments("appearance"), partial(nodes, "appearance"))
