# What field_detector found in one image. Published for every image, also when empty.
# Ground points are rows of 5: x, y (m), var_x, cov_xy, var_y (m^2). The covariance omits the camera's orientation noise,
# which moves all of an image's points together. Without camera geometry there are none, and view is all zero.
std_msgs/Header header   # The image's stamp; the robot's base frame.
string camera            # The image's frame id.
float64[7] view          # Field of view: camera x, y, height (m), heading, half angle (rad), near, far (m).
float64[] lines          # Ground points on some field line.
float64[] robots         # Ground points under a robot of either team.
float64[] landmarks      # Ground points of landmarks,
string[] landmark_names  # and their names: L, T, X, circle (its centre), mark, post, or one in the field file.
float64[] line_pixels    # Rows of 2: u, v.
float64[] robot_boxes    # Rows of 5: left, top, width, height (px), score (0 to 1).
float64[] segments       # Rows of 10: two ground points, the ends of a segment of one straight line.
float64[] teammate_chances  # For each of robots, by its jersey: 0 an opponent, 1 a teammate, 0.5 unknown. Or empty.
float64[] segment_pixels    # Rows of 5: u, v of both ends, score. Chords of the circle are among them.
float64[] landmark_pixels   # Rows of 3: u, v, score, also of landmarks out of range,
string[] landmark_pixel_names  # and their names. Here, circle is the centre mark.
float64[] boundary_pixels   # Rows of 2: u, v along the field's far edge, left to right. Empty with no field in view.
float64[] people            # Ground points under a person on the field. They are obstacles, never opponents.
float64[] person_boxes      # Rows of 5, like robot_boxes.
