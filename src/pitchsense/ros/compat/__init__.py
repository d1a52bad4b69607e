"""Substitutes for missing ROS tools, and workarounds for faults of libraries."""
