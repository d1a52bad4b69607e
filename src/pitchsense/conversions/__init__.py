"""Conversions from ROS messages to pipeline values, without rclpy, for nodes and bags alike."""
