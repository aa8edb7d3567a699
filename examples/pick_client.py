#!/usr/bin/env python3
"""Asks for a fresh look, chooses the best grasp of the object most free to pick, and prints the arm's moves.

python3 pick_client.py [NAME...] [--ros-args -r depth_node/detect:=stereo_node/detect]
"""

import sys

import rclpy
from objrec_ros.srv import DetectObjects, HoldObject
from rclpy.utilities import remove_ros_args


def call(node, client, request):
    future = client.call_async(request)
    rclpy.spin_until_future_complete(node, future, timeout_sec=60.0)
    if not future.done():
        sys.exit(f"{client.srv_name} did not answer")
    if not future.result().success:
        sys.exit(future.result().message)
    return future.result()


def move(what, pose, frame):
    """Put your motion planner here."""
    at, turn = pose.position, pose.orientation
    print(f"{what} in {frame}: {at.x:.4f} {at.y:.4f} {at.z:.4f}, {turn.x:.4f} {turn.y:.4f} {turn.z:.4f} {turn.w:.4f}")


def main():
    rclpy.init()
    node = rclpy.create_node("pick_client")
    detect = node.create_client(DetectObjects, "depth_node/detect")
    hold = node.create_client(HoldObject, "moveit_bridge_node/hold")
    if not detect.wait_for_service(timeout_sec=30.0):
        sys.exit(f"{detect.srv_name} is not there")

    found = call(node, detect, DetectObjects.Request(names=remove_ros_args()[1:], timeout=30.0)).result
    choices = [(thing, grasp) for thing in found.objects for grasp in thing.grasps if grasp.clearance_checked]
    if not choices:
        sys.exit(f"none of the {len(found.objects)} objects has a free grasp")
    thing, grasp = choices[0]

    if with_moveit := hold.service_is_ready():
        call(node, hold, HoldObject.Request(id=thing.id, hold=True))
    print(f"picking {thing.id}: open to {grasp.opening:.4f} m")
    move("pre-grasp", grasp.pregrasp_pose, found.header.frame_id)
    move("grasp", grasp.tool_pose, found.header.frame_id)
    print(f"close to {grasp.width:.4f} m")
    move("retreat", grasp.pregrasp_pose, found.header.frame_id)
    if with_moveit:
        call(node, hold, HoldObject.Request(id=thing.id, hold=False))
    rclpy.shutdown()


if __name__ == "__main__":
    main()
