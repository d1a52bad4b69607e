# The particle localizer's modes, at each of its updates.
std_msgs/Header header  # The map frame.
float64[] modes         # By descending weight, rows of 4: x, y (m), heading (rad), weight. A mode includes its mirror image.
float64 support         # The weight of the poses that agree with the Kalman localizer's.
