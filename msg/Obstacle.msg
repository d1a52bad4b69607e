# One obstacle in the robot's frame, from its own camera and odometry alone. Metres and seconds.
uint8 ROBOT=0  # Of either team.
uint8 PERSON=1
uint8 GOALPOST=2

uint32 id          # Stays the same while the obstacle is tracked.
uint8 category
float64 x
float64 y
float64 vx         # Over the ground, along the robot's axes.
float64 vy
float64 var_x
float64 cov_xy
float64 var_y
float64 radius_m   # Nominal, by category.
float64 existence  # The probability that the obstacle is real.
float64 unseen_s   # How long before the message's stamp this robot last detected it.
