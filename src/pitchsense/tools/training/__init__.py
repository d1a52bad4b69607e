"""Training and evaluation of the ball, robot and landmark detectors."""
