from importlib.util import find_spec

# `./dev test` always has ROS. Plain pytest without it runs all the rest.
collect_ignore = [] if find_spec("rclpy") else ["nodes"]
