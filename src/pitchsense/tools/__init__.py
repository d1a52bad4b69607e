"""Offline tools. Nothing that runs on the robot imports them."""
