"""A live rig: ros2 launch objrec_ros stereo.launch.py library:=parts left_image:=/rig/left/image_raw ..."""

from functools import partial

from objrec_ros.nodes.launching import arguments, description, nodes


def generate_launch_description():
    return description(arguments("stereo"), partial(nodes, "stereo"))
