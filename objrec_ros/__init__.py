"""Recognise known objects and their poses in depth and camera images, without a GPU."""

from pkgutil import extend_path

# Lets the source tree find `objrec_ros.msg` and `objrec_ros.srv`, which colcon generates elsewhere.
__path__ = extend_path(__path__, __name__)
