"""Detection of the ball, field lines, landmarks and robots in camera images."""
