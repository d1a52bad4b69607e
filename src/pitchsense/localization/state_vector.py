"""Named indices into the localizer's two state vectors.

The *filter state* x holds at one time on the odometry clock. Its size is 13, plus 9 for each camera.

    X, Y, HEADING                    the robot's pose in the field frame (m, m, rad)
    PITCH, ROLL, YAW                 camera shake: the zero-mean, short-lived error of the camera's orientation (rad)
    DISTANCE_SCALE, SIDEWAYS_SCALE   log of true over reported distance; a further such term for sideways motion
    TURN_SCALE                       true over reported rotation, minus 1
    DRIFT_PER_M, DRIFT_PER_S         unreported rotation (rad/m, rad/s)
    LENGTH_ERROR, WIDTH_ERROR        the configured half length and half width of the field, minus the true ones (m)
    FIRST_CAMERA onwards             one block for each camera

The *calibration* is the part from index CALIBRATION on: the states that are nearly constant.

The *image state* z is all that one image's measurements depend on: the state of geometry.measurement_model, which
defines the indices X to YAW, followed by the two errors of the field's size.
"""

from pitchsense.geometry.measurement_model import HEADING, MEASUREMENT_STATE_SIZE, POSE_SIZE, YAW

POSITION, POSE = slice(HEADING), slice(POSE_SIZE)  # Of either state vector, and of a Pose2.
POSITION_SIZE = HEADING

CALIBRATION = YAW + 1
DISTANCE_SCALE, SIDEWAYS_SCALE, TURN_SCALE, DRIFT_PER_M, DRIFT_PER_S = range(CALIBRATION, CALIBRATION + 5)
LENGTH_ERROR, WIDTH_ERROR, FIRST_CAMERA = range(DRIFT_PER_S + 1, DRIFT_PER_S + 4)
ODOMETRY_ERRORS = slice(DISTANCE_SCALE, LENGTH_ERROR)

# Offsets in a camera's block. The first five are the constant parts of the measurement model's camera errors, in the
# same order. MOUNT_X and MOUNT_Y are the error of the camera's position in the robot frame (m).
MOUNT_PITCH, MOUNT_ROLL, MOUNT_YAW, MOUNT_HEIGHT, MOUNT_ELEVATION, MOUNT_X, MOUNT_Y = range(7)
# The time from an image's exposure to its stamp (s): relative to odometry, and relative to the camera's reported pan.
LATENCY, PAN_LATENCY, CAMERA_SIZE = range(7, 10)
MAX_CAMERAS = 4

IMAGE_LENGTH_ERROR, IMAGE_WIDTH_ERROR, IMAGE_STATE_SIZE = range(MEASUREMENT_STATE_SIZE, MEASUREMENT_STATE_SIZE + 3)

# Indices of the noise scales: adaptive factors on the variances that the parameters specify.
POSITION_NOISE, HEADING_NOISE, TILT_NOISE, YAW_NOISE, PERCEPT_NOISE, NOISE_COUNT = range(6)


def get_camera_offset(camera_index: int) -> int:
    """Return the index in the filter state at which the block of camera `camera_index` starts."""
    return FIRST_CAMERA + CAMERA_SIZE * camera_index
