# The balls measured in one image. Published for every image, also when empty; never a prediction.
std_msgs/Header header  # The image's stamp; the robot's base frame.
string camera           # The image's frame id.
float64[7] view         # See FieldPercepts.
float64[] on_ground     # Rows of 5: x, y (m), var_x, cov_xy, var_y (m^2). Empty without camera geometry.
float64[] in_image      # Rows of 4: centre u, centre v, radius (px), score (0 to 1). The tracked ball comes first.
float64[] spreads       # For each row of in_image: var_u, cov_uv, var_v, var_radius (px^2).
uint32 track_id         # Stays the same while one ball is tracked; 0 when in_image is empty.
