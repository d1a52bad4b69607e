# One robot's own pose and detections since its last report, in the map frame: the content of a team packet.
# A detection is a row of 8: x, y (m), var_x, cov_xy, var_y (m^2), age at the stamp (s), the number of images that showed
# it, and the probability, by its jersey, that it is a teammate.
std_msgs/Header header  # On the clock of the robot that publishes this message.
uint8 player
uint8 state             # One of World's constants.
float64 heading_rad
float64[5] position     # x, y (m), var_x, cov_xy, var_y (m^2).
float64[7] view         # FieldPercepts.view in the map frame, if all detections in it are listed; else zeros.
float64[] balls         # Detections.
float64[] robots        # Detections, of either team.
bool place_known        # These three are PoseBelief's.
float64 side_log_odds
uint8 fix
float64 trust           # In trusted reports: the probability that the sender's pose is correct.
bool has_field_mismatch # PoseBelief's.
float64[3] velocity     # In the sender's frame: forward, left (m/s), turning (rad/s).
bool fallen
float64 time_to_ball_s -1.0  # Negative: the sender cannot play the ball.
uint8 first_to_ball     # The player that the sender takes to be first to the ball, or 0.
uint8 first_to_ball_term  # Grows by 1 at each change of first_to_ball, and wraps. The team adopts the newest term.
