"""Topic snapshots of a running ROS graph."""
