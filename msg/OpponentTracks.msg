# opponent_tracker's result, one for each PoseBelief.
std_msgs/Header header  # The map frame.
string camera           # As in the PoseBelief.
Track[] tracks          # The opponents in the best hypothesis.
float64[] sightings     # This robot's own detections in this image. See TeamReport.
float64[7] view         # FieldPercepts.view in the map frame.
float64[] robots        # Rows of 2: x, y (m) of every robot of either team that is tracked. For occlusion.
