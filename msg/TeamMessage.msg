# The team's own bytes, which are appended to pitchsense's packets.
std_msgs/Header header  # In received messages, when the packet was sent, on this robot's clock.
uint8 player            # In received messages, the sender.
uint8[] payload         # At most team.message_bytes.
