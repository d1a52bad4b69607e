# Where and when the ball's centre crosses our goal line if nobody touches it, in the map frame. Metres and seconds.
# The means and variances are conditional on its reaching the line.
float64 x                 # The goal line: minus half the field's length.
float64 y
float64 var_y
float64 time_s            # After the message's stamp.
float64 var_time
float64 speed_mps         # At the line.
float64 probability       # That the ball reaches the line.
float64 goal_probability  # That it reaches the line between the posts.
