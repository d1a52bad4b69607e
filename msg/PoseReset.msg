# The particle localizer's replacement for the Kalman localizer's state.
std_msgs/Header header  # The pose's time; the map frame.
float64[] mean          # x, y (m), heading (rad), then the rest of the state in localization/state_vector.py.
float64[] covariance    # Of mean, row by row.
float64[3] travelled    # PoseBelief.travelled at that time, from which to propagate the pose.
float64 side_log_odds   # See PoseBelief.
bool settled            # Converged. False for the best of several modes, which only an unlocalized robot accepts.
