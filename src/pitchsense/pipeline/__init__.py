"""Runs the stages without ROS: the stage registry, input synchronization, and offline replay of a team."""
