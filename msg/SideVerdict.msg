# The team's decision on whether this robot's pose is mirrored.
std_msgs/Header header  # The map frame.
uint8 fix               # The PoseBelief.fix that was evaluated.
float64 log_odds        # Of the pose against its mirror image, the robot's own history included.
bool turn_round         # The localizer must switch to the mirror pose.
