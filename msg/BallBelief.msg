# ball_filter's result, one for each PoseBelief.
std_msgs/Header header  # The map frame.
string camera           # As in the PoseBelief.
Track[] tracks          # The team's ball, or nothing when its position is unknown.
float64[] sightings     # This robot's own detections in this image. See TeamReport.
float64[7] view         # FieldPercepts.view in the map frame.
Track[] own             # See World.own_ball.
float64[] stops_at      # x, y (m) where each of tracks comes to rest by this filter's own velocity decay.
