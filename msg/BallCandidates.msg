# What ball_detector found in one image, best first. Published for every image, also when empty.
std_msgs/Header header  # The image's stamp and frame.
string camera           # The image's frame id.
float64[] in_image      # Rows of 4: centre u, centre v, radius (px), score (0 to 1).
