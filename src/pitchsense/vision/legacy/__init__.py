"""Inference for the robot and landmark models that release 0.2.0 trained. It is imported only to load such a file."""
