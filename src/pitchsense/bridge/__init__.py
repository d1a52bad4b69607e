"""All use of rclpy: in a node's own process, or in the bridge, a process on the robot's ROS and Python.

This package runs on Python 3.10 and later. It imports only the standard library and what rclpy itself needs.
"""
