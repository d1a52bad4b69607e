# One goal in the robot's frame. Metres and radians. Left and right are as seen from the centre mark.
float64 x  # The middle of the goal line between the posts, and its covariance.
float64 y
float64 var_x
float64 cov_xy
float64 var_y
float64 left_post_x
float64 left_post_y
float64 right_post_x
float64 right_post_y
