# The earliest point of the ball's path that one robot of the team can reach.
uint8 player
float64 time_s     # After the message's stamp.
bool has_position  # False if the time is known only from that robot's own_ball: x and y are then 0.
float64 x          # In the map frame (m).
float64 y
