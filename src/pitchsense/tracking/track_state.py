"""The columns of the tracker's two row types: a track under one hypothesis, and a detection in a scan.

A track is one row of floats, so that copying a hypothesis is one contiguous copy. It has a block for each mode of the
IMM filter, then its attributes, then its association history.
"""

from pitchsense.common.jit import inline_kernel
from pitchsense.types.detections import TEAMMATE_PROBABILITY

STATIONARY, CONSTANT_VELOCITY, MANEUVER, MODE_COUNT = range(4)

# A mode's block: the mean in metres and m/s, its covariance row by row, and the mode's probability.
X, Y, VX, VY, STATE_SIZE = range(5)
AXIS_COUNT = 2  # The velocity along `axis` is state `VX + axis`.
COVARIANCE = STATE_SIZE
VAR_X, COV_XY, VAR_Y = COVARIANCE, COVARIANCE + Y, COVARIANCE + STATE_SIZE * Y + Y
MODE_PROBABILITY = COVARIANCE + STATE_SIZE**2
MODE_SIZE = MODE_PROBABILITY + 1
FILTER_SIZE = MODE_COUNT * MODE_SIZE

TRACK_ID = FILTER_SIZE
EXISTENCE = TRACK_ID + 1  # The probability that the object exists, given the hypothesis.
TIME_SINCE_DETECTION_S = EXISTENCE + 1
DETECTION_COUNT = TIME_SINCE_DETECTION_S + 1
PLAYER_ID = DETECTION_COUNT + 1  # Of the teammate that has reported this object as itself, or 0.
IDENTITY_AGE_S = PLAYER_ID + 1
JERSEY_LOG_ODDS = IDENTITY_AGE_S + 1  # For a teammate's jersey.
OBSERVER_MASK = JERSEY_LOG_ODDS + 1  # A bit for each robot that has detected it.
HISTORY = OBSERVER_MASK + 1  # From here on, newest first: the index of the associated detection plus one, or 0.

# A scan's row has the columns of types.detections, and then these.
CLUTTER_DENSITY = TEAMMATE_PROBABILITY + 1  # Of false detections at its position, per square metre.
REPORTING_PLAYER_ID = CLUTTER_DENSITY + 1  # Of a teammate that reports its own position with this row, or 0.
OBSERVER_BIT = REPORTING_PLAYER_ID + 1
DETECTION_SIZE = OBSERVER_BIT + 1


@inline_kernel
def get_covariance_index(mode_offset: int, row: int, column: int) -> int:
    """Return where P[row, column] is, for the mode whose block starts at `mode_offset`."""
    return mode_offset + COVARIANCE + STATE_SIZE * row + column
