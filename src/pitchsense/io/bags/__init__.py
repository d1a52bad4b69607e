"""ROS 1 and ROS 2 bags and flight recordings, read and written without a running ROS."""
