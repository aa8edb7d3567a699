"""Grasps for a parallel gripper, and their clearance."""
