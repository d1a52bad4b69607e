# The Kalman localizer's estimate: one for each image, and from odometry alone while there are no images.
std_msgs/Header header      # The map frame.
string camera               # The image's frame id; empty for odometry alone.
uint8 state                 # One of World's constants.
float64[3] pose             # x, y (m), heading (rad) at the stamp, on odometry's clock.
float64[9] pose_covariance  # Row by row.
float64[8] mean             # The pose when the image was taken; then that image's camera error: see geometry/measurement_model.py.
float64[64] covariance      # Of mean, row by row.
float64[3] odom_from_robot  # The robot's odometry at this stamp, as reported.
float64[3] travelled        # Integrated odometry: the same without jumps, and with the lag applied.
float64[3] velocity         # In the robot's frame: forward, left (m/s), turning (rad/s).
bool place_known            # The pose or its mirror image is correct. Only then is the covariance valid.
float64 side_log_odds       # Log odds of the pose against its mirror image, from its initialization and its age.
float64 fit                 # The inlier ratio of recent percepts.
uint8 fix                   # The pose epoch: it changes at each reset of the pose.
float64[3] image_travelled  # travelled when the image was taken.
float64 latency_s           # How long before the stamp that was.
float64 latency_sd_s        # The deviation of that estimate.
float64[7] image_timing     # How the filter linearized that: see localization/image_state.py.
uint8 camera_index          # Of the camera's block in calibration.
bool image_repeated         # The image is the same as the one before. Its detections are not sent to teammates.
bool image_stale            # It is the same though the camera has moved, and is not used.
bool has_field_mismatch     # This robot's own images show that the field's size is not the configured one.
float64[] calibration       # Rows of 2: mean and variance of each state in localization/state_vector.py.
float64[5] noise_scales     # Learned factors on the variances of position, heading, tilt, yaw and percepts.
