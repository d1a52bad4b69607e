# One object in the map frame. Metres and seconds.
uint32 id
float64 x
float64 y
float64 vx
float64 vy
float64 var_x
float64 cov_xy
float64 var_y
float64 existence  # The probability that the object is real.
float64 unseen_s   # How long before the message's stamp any robot last detected it.
