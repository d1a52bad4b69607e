"""The simulator's ROS nodes and the demo that drives them."""
