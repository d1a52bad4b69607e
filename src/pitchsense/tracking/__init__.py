"""Multiple-hypothesis tracking of the ball and the opponents."""
