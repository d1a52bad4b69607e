# A teammate's state. If it is trusted, the track in World.teammates whose id is player has its position and velocity.
uint8 player
uint8 state              # One of World's constants.
bool trusted             # Its pose is probably correct. Only then is heading_rad valid.
bool fallen
float64 heading_rad      # In the map frame, predicted to the message's stamp.
float64 turn_rate_radps
float64 age_s            # Of its last report.
