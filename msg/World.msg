# One robot's world model. Origin at the centre mark; the team defends -x.
uint8 UNLOCALIZED=0  # There has been no pose yet: pose is invalid.
uint8 LOST=1         # pose is unreliable, as when the percepts contradict it.
uint8 TRACKING=2     # pose is correct to within its covariance.
uint8 AMBIGUOUS=3    # pose is the most probable of several that fit the percepts, and may be mirrored.

std_msgs/Header header      # The map frame.
uint8 player
uint8 state
float64[3] pose             # x, y (m), heading (rad).
float64[9] pose_covariance  # Row by row. As wide as the field unless TRACKING.
Track[] ball                # The team's ball: one, or none when its position is unknown.
Track[] opponents
Track[] teammates           # Those with a recent, trusted report, predicted; id is the player, and existence the trust.
float64[3] velocity         # In the robot's frame: forward, left (m/s), turning (rad/s).
Track[] own_ball            # One or none, in the ROBOT's frame, from its own camera alone. Valid in every state.
float64[] ball_stops_at     # x, y (m) where the team's ball will come to rest if nobody touches it; empty with no ball.
Track[] people              # Obstacles in the ROBOT's frame, from each camera's last image. Not tracked: id, vx, vy are 0.
Obstacle[] obstacles        # Robots, people and goalposts in the ROBOT's frame, nearest first. Valid in every state.
TeammateState[] teammate_states  # Every teammate with a recent report, trusted or not, by player number.
float64[] ball_path         # The team's ball if nobody touches it. Rows of 6: time after the stamp (s), x, y (m), var_x,
                            # cov_xy, var_y (m^2). The first row is at 0 s and the last at rest. Empty with no ball.
float64 ball_deceleration_mps2  # The rolling friction learned so far: a ball at speed v decelerates by
float64 ball_drag_per_s         # ball_deceleration_mps2 + ball_drag_per_s * v.
GoalLineCrossing[] goal_line_crossing  # One if the ball may roll over our goal line, else none.
Interception[] interceptions  # For each robot of the team that can play the ball, this one included; earliest first.
uint8 first_to_ball         # The player that the team has agreed on, or 0. This robot is first if it equals player.
Goal[] own_goal             # These two are in the ROBOT's frame: one while TRACKING, else none.
Goal[] opponent_goal
float64[2] gaze             # Where to point the camera next: pan (rad, left of forward), tilt (rad, below the horizon).
float64[] ball_search_position  # x, y (m) where to go and look for a lost ball; empty with a ball, or unless TRACKING.
