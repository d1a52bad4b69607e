"""Offline calibration of camera mounts, odometry and sensor noise from recordings."""
