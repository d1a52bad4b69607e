"""The estimators' outputs, in the field frame. msg/ documents the corresponding messages."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.field_of_view import FieldOfView
from pitchsense.geometry.measurement_model import MEASUREMENT_STATE_SIZE, POSE_SIZE, X, Y
from pitchsense.geometry.pose2 import Pose2
from pitchsense.types.detections import DetectionRows
from pitchsense.types.stamped import ImageStamped, Stamped
from pitchsense.types.world_items import (
    NO_BALL_PATH,
    BallPath,
    Goal,
    GoalLineCrossing,
    Interception,
    Obstacle,
    TeammateState,
)

CONFIDENT_SIDE_LOG_ODDS = 3.0  # Odds of 20 to 1, at which the side of the field counts as resolved.

type Velocity = Annotated[Float64Array, (3,)]  # In the robot frame: forward, left (m/s), angular (rad/s).
type PoseCovariance = Annotated[Float64Array, (POSE_SIZE, POSE_SIZE)]
type Positions = Annotated[Float64Array, (-1, 2)]


class PoseState(IntEnum):
    UNLOCALIZED = 0
    LOST = 1
    TRACKING = 2
    AMBIGUOUS = 3


class Track(NamedTuple):
    id: int
    x: float
    y: float
    vx: float
    vy: float
    var_x: float
    cov_xy: float
    var_y: float
    existence: float
    time_since_detection_s: float


@dataclass(frozen=True, eq=False)
class PoseBelief(ImageStamped):
    state: PoseState
    pose: Pose2
    pose_covariance: PoseCovariance
    mean: Annotated[Float64Array, (MEASUREMENT_STATE_SIZE,)]  # At the image's time: see geometry.measurement_model.
    covariance: Annotated[Float64Array, (MEASUREMENT_STATE_SIZE, MEASUREMENT_STATE_SIZE)]
    odom_from_robot: Pose2  # As reported.
    integrated_odometry: Pose2  # The same without jumps and with the lag applied, so its differences are motion.
    velocity: Velocity
    is_localized: bool  # The pose or its mirror image is correct. The covariance is valid only then.
    side_log_odds: float  # For the pose and against its mirror image.
    inlier_ratio: float  # Of recent percepts.
    pose_epoch: int  # Changes at each discontinuity of the pose.
    image_odometry: Pose2  # `integrated_odometry` at the image's time.
    latency_s: float
    latency_sd_s: float
    image_timing: Annotated[Float64Array, (7,)]  # The localizer's ImageTiming.
    camera_index: int
    image_repeated: bool
    image_stale: bool
    has_field_mismatch: bool
    calibration: Annotated[Float64Array, (-1, 2)]  # The mean and variance of each of the localizer's states.
    noise_scales: Annotated[Float64Array, (5,)]

    @cached_property
    def image_pose(self) -> Pose2:
        return Pose2(*self.mean[:POSE_SIZE].tolist())

    @cached_property
    def position(self) -> Float64Array:
        """As a point: x, y, var_x, cov_xy, var_y."""
        covariance = self.pose_covariance
        return np.array([self.pose.x_m, self.pose.y_m, covariance[X, X], covariance[X, Y], covariance[Y, Y]])


@dataclass(frozen=True, eq=False)
class PoseModes(Stamped):
    modes: Annotated[Float64Array, (-1, 4)]  # x, y, heading and weight, in descending order of weight.
    consistent_weight: float  # Of the poses that agree with the Kalman localizer's.


@dataclass(frozen=True, eq=False)
class PoseReset(Stamped):
    mean: Annotated[Float64Array, (-1,)]  # The localizer's state vector, which starts with the pose.
    covariance: Annotated[Float64Array, (-1,)]  # In row-major order.
    integrated_odometry: Pose2
    side_log_odds: float
    is_converged: bool  # False: it is the best of several modes, which only a robot that is not localized accepts.

    def __post_init__(self) -> None:
        if len(self.mean) < POSE_SIZE or len(self.covariance) != len(self.mean) ** 2:
            raise InvalidReadingError(
                "array_size_mismatch",
                f"mean must have n >= {POSE_SIZE} values and covariance n squared, "
                f"got {len(self.mean)} and {len(self.covariance)}",
            )


@dataclass(frozen=True, eq=False)
class SideDecision(Stamped):
    """The team's estimate of whether this robot's pose or its mirror image is correct."""

    pose_epoch: int  # Of the pose that was evaluated.
    log_odds: float
    should_mirror: bool


@dataclass(frozen=True, eq=False)
class TrackedObjects(ImageStamped):
    tracks: tuple[Track, ...]
    detections: DetectionRows  # This robot's, from this image, to be sent to teammates.
    field_of_view: FieldOfView


@dataclass(frozen=True, eq=False)
class BallBelief(TrackedObjects):
    local_tracks: tuple[Track, ...]  # In the robot frame, from this robot's cameras alone.
    stop_positions_m: Positions  # Where each of `tracks` is predicted to come to rest.


@dataclass(frozen=True, eq=False)
class OpponentTracks(TrackedObjects):
    robot_positions_m: Positions  # Of the tracked robots of both teams, which occlude other objects.


@dataclass(frozen=True, eq=False)
class World(Stamped):
    player: int
    state: PoseState
    pose: Pose2
    pose_covariance: PoseCovariance
    ball: tuple[Track, ...]
    opponents: tuple[Track, ...]
    teammates: tuple[Track, ...]
    velocity: Velocity
    own_ball: tuple[Track, ...]  # BallBelief.local_tracks.
    ball_stops_at: Positions
    people: tuple[Track, ...] = ()  # In the robot frame.
    obstacles: tuple[Obstacle, ...] = ()  # In the robot frame.
    teammate_states: tuple[TeammateState, ...] = ()
    ball_path: BallPath = field(default_factory=lambda: NO_BALL_PATH)
    ball_deceleration_mps2: float = 0.0
    ball_drag_per_s: float = 0.0
    goal_line_crossing: tuple[GoalLineCrossing, ...] = ()
    interceptions: tuple[Interception, ...] = ()
    first_to_ball: int = 0
    own_goal: tuple[Goal, ...] = ()  # In the robot frame, as is the next.
    opponent_goal: tuple[Goal, ...] = ()
    gaze: Annotated[Float64Array, (2,)] = field(default_factory=lambda: np.zeros(2))  # Pan and tilt (rad).
    ball_search_position: Positions = field(default_factory=lambda: np.empty((0, 2)))
