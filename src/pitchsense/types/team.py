"""The data that teammates exchange. Each step of its path has a subclass, which the pipeline routes by."""

from dataclasses import dataclass, field

import numpy as np

from pitchsense.geometry.field_of_view import FieldOfView
from pitchsense.geometry.gaussian2d import Point
from pitchsense.geometry.measurement_model import POSE_SIZE
from pitchsense.types.detections import DetectionRows
from pitchsense.types.estimates import PoseState, Velocity
from pitchsense.types.stamped import Stamped

# A teammate's last report is current for this long. Chosen by hand: on the default part of the SPL's budget, each of
# five robots sends one packet in 5.6 s, so this is about two intervals.
TEAMMATE_TIMEOUT_S = 12.0
# The state that is accumulated about a teammate, its side and its track's identity, is discarded after this long. It is
# the longer of the two, so that a teammate whose report is still current always has that state.
TEAMMATE_STATE_TIMEOUT_S = 15.0
_AGE_ROUNDING_SD_S = 0.012  # A packet gives ages in steps of 40 ms.


def compute_timing_variance_s2(latency_variance_s2: float) -> float:
    """Return the variance of the time of a teammate's detection, if its camera's latency is as uncertain as ours."""
    return 2 * latency_variance_s2 + _AGE_ROUNDING_SD_S**2


@dataclass(frozen=True, eq=False)
class TeamReport(Stamped):
    """One robot's pose and detections, in the field frame. It never includes detections received from teammates."""

    player: int
    state: PoseState
    heading_rad: float
    position: Point
    field_of_view: FieldOfView  # Everything that was detected in it is listed. Zeros: it is not known.
    balls: DetectionRows
    robots: DetectionRows
    is_localized: bool  # This and the next two are PoseBelief's.
    side_log_odds: float
    pose_epoch: int
    trust: float = 1.0  # In a TrustedReport, the probability that the sender's pose is correct.
    has_field_mismatch: bool = False
    velocity: Velocity = field(default_factory=lambda: np.zeros(POSE_SIZE))
    fallen: bool = False
    time_to_ball_s: float = -1.0  # Negative: the sender cannot play the ball.
    first_to_ball: int = 0  # A player, or 0.
    first_to_ball_term: int = 0  # Grows by 1 at each change of `first_to_ball`, modulo 256.


class LocalReport(TeamReport):
    """This robot's report, to be sent."""


class ReceivedReport(TeamReport):
    """A teammate's report, with its stamp converted to this robot's clock."""


class TrustedReport(TeamReport):
    """A received report whose pose is probable enough for it to enter this robot's estimators."""


@dataclass(frozen=True, eq=False)
class TeamMessage(Stamped):
    """An opaque payload from the team's behaviour code."""

    player: int
    payload: bytes


class LocalMessage(TeamMessage):
    """This robot's message, to be sent."""


class ReceivedMessage(TeamMessage):
    """A teammate's message."""


@dataclass(frozen=True, eq=False)
class Packet(Stamped):
    payload: bytes


class OutgoingPacket(Packet):
    """A datagram to be broadcast."""


class IncomingPacket(Packet):
    """A received datagram, stamped on arrival."""
