"""Converts ROS messages to pipeline values, and validates them.

A number that is not finite or too large, or an array of the wrong size, raises InvalidReadingError. The attributes and
field names of `message` are those in msg/, which bags and episodes store.
"""

import math
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, cast

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.field_of_view import FOV_SIZE
from pitchsense.geometry.gaussian2d import POINT_SIZE
from pitchsense.geometry.measurement_model import MEASUREMENT_STATE_SIZE, POSE_SIZE
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.rotations import project_to_plane
from pitchsense.geometry.transform3 import Transform3, check_transform
from pitchsense.types.detections import DETECTION_ROW_SIZE
from pitchsense.types.estimates import (
    BallBelief,
    OpponentTracks,
    PoseBelief,
    PoseModes,
    PoseReset,
    PoseState,
    SideDecision,
    Track,
    World,
)
from pitchsense.types.percepts import BOX_SIZE, CIRCLE_SIZE, BallCandidates, BallPercepts, FieldPercepts
from pitchsense.types.referee import APPENDED_REFEREE_DEFAULTS, RefereeState
from pitchsense.types.sensors import ExternalPose
from pitchsense.types.stamped import NS_PER_S, Stamped
from pitchsense.types.team import (
    LocalMessage,
    LocalReport,
    ReceivedMessage,
    ReceivedReport,
    TeamMessage,
    TeamReport,
    TrustedReport,
)
from pitchsense.types.world_items import PATH_ROW_SIZE, WORLD_ITEM_TYPES

DEFAULT_CAMERA = "camera"  # Of percepts that name none.
MAX_MAGNITUDE = 1e7  # Larger than any length in metres or pixels, and far from overflow in a filter.
PLANAR_POSE_AXES = 0, 1, 5  # The indices of x, y and yaw in the 6x6 covariance of a geometry_msgs pose.
_MAX_ARRAY_SIZE = 50_000  # Bounds the processing time of one message.
_MIN_EXTERNAL_POSE_VARIANCE = 0.02**2  # In m^2 and rad^2. Chosen by hand.

# Array shapes; -1 is any number of rows. The files in msg/ describe the columns.
_FIELD_OF_VIEW_SHAPE = (FOV_SIZE,)
_POSE_COVARIANCE_SHAPE = POSE_SIZE, POSE_SIZE
_IMAGE_TIMING_SHAPE = (7,)
_NOISE_SCALES_SHAPE = (5,)
_PAIRS_SHAPE = -1, 2
_POINTS_SHAPE = -1, POINT_SIZE
_DETECTIONS_SHAPE = -1, DETECTION_ROW_SIZE
_CIRCLES_SHAPE = -1, CIRCLE_SIZE
_BOXES_SHAPE = -1, BOX_SIZE
_PIXEL_COVARIANCES_SHAPE = -1, 4
_SEGMENTS_SHAPE = -1, 2 * POINT_SIZE
_SEGMENT_PIXELS_SHAPE = -1, 5
_LANDMARK_PIXELS_SHAPE = -1, 3
_MODES_SHAPE = -1, POSE_SIZE + 1
_TRACKS_SHAPE = -1, len(Track._fields) - 1  # Without the id.


def get_stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec) * NS_PER_S + int(message.header.stamp.nanosec)


def decode_transform(message: Any) -> Transform3:
    """Decode a geometry_msgs Pose or Transform, without validation."""
    if hasattr(message, "position"):
        return make_transform(message.position, message.orientation)
    return make_transform(message.translation, message.rotation)


def make_transform(position: Any, rotation: Any) -> Transform3:
    return position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w


def decode_planar_pose(message: Any) -> Pose2:
    """Return x, y and yaw of a geometry_msgs Pose or Transform."""
    return check_planar_pose(decode_transform(message))


def check_planar_pose(transform: Transform3) -> Pose2:
    """Validate `transform`, and return its x, y and yaw."""
    x_m, y_m, yaw_rad = project_to_plane(check_transform(transform))
    return Pose2(_check_number("position.x", x_m), _check_number("position.y", y_m), yaw_rad)


def decode_external_pose(message: Any) -> ExternalPose:
    """Decode a PoseWithCovarianceStamped. Many localizers leave the covariance at zero, so a minimum is added."""
    covariance = _read_array(message.pose, "covariance", (6, 6))[np.ix_(PLANAR_POSE_AXES, PLANAR_POSE_AXES)]
    covariance = (covariance + covariance.T) / 2 + _MIN_EXTERNAL_POSE_VARIANCE * np.eye(POSE_SIZE)
    return ExternalPose(get_stamp_ns(message), decode_planar_pose(message.pose.pose), _check_covariance(covariance))


def _check_covariance(covariance: Float64Array) -> Float64Array:
    if (min_eigenvalue := np.linalg.eigvalsh(covariance).min()) <= 0:
        raise InvalidReadingError(
            "covariance_not_positive_definite",
            f"pose.covariance must be positive definite in x, y and yaw, got the eigenvalue {min_eigenvalue:g}",
        )
    return covariance


def decode_message[V: Stamped](value_type: type[V], message: Any) -> V:
    """Decode one of the messages in msg/."""
    return decode_fields(value_type, get_stamp_ns(message), message)


def decode_fields[V: Stamped](value_type: type[V], stamp_ns: int, message: Any) -> V:
    """Decode any object that has a message's fields as attributes.

    The fields that were added after the first release have defaults, because older bags lack them.
    """
    return cast("V", _DECODERS[value_type](stamp_ns, message))


def _decode_ball_candidates(stamp_ns: int, message: Any) -> BallCandidates:
    return BallCandidates(stamp_ns, str(message.camera), in_image=_read_array(message, "in_image", _CIRCLES_SHAPE))


def _decode_ball_percepts(stamp_ns: int, message: Any) -> BallPercepts:
    return BallPercepts(
        stamp_ns,
        _read_camera(message),
        field_of_view=_read_array(message, "view", _FIELD_OF_VIEW_SHAPE),
        on_ground=_read_array(message, "on_ground", _POINTS_SHAPE),
        in_image=_read_array(message, "in_image", _CIRCLES_SHAPE),
        pixel_covariances=_read_array(message, "spreads", _PIXEL_COVARIANCES_SHAPE),
        track_id=int(message.track_id),
    )


def _decode_field_percepts(stamp_ns: int, message: Any) -> FieldPercepts:
    return FieldPercepts(
        stamp_ns,
        _read_camera(message),
        field_of_view=_read_array(message, "view", _FIELD_OF_VIEW_SHAPE),
        lines=_read_array(message, "lines", _POINTS_SHAPE),
        robots=_read_array(message, "robots", _POINTS_SHAPE),
        landmarks=_read_array(message, "landmarks", _POINTS_SHAPE),
        landmark_names=tuple(message.landmark_names),
        line_pixels=_read_array(message, "line_pixels", _PAIRS_SHAPE),
        robot_boxes=_read_array(message, "robot_boxes", _BOXES_SHAPE),
        segments=_read_array(message, "segments", _SEGMENTS_SHAPE),
        teammate_probabilities=_read_array(message, "teammate_chances", (-1,)),
        segment_pixels=_read_array(message, "segment_pixels", _SEGMENT_PIXELS_SHAPE),
        landmark_pixels=_read_array(message, "landmark_pixels", _LANDMARK_PIXELS_SHAPE),
        landmark_pixel_names=tuple(message.landmark_pixel_names),
        boundary_pixels=_read_array(message, "boundary_pixels", _PAIRS_SHAPE),
        people=check_array("people", getattr(message, "people", ()), _POINTS_SHAPE),
        person_boxes=check_array("person_boxes", getattr(message, "person_boxes", ()), _BOXES_SHAPE),
    )


def _decode_pose_belief(stamp_ns: int, message: Any) -> PoseBelief:
    return PoseBelief(
        stamp_ns,
        str(message.camera),
        state=_decode_pose_state(message.state),
        pose=_read_pose(message, "pose"),
        pose_covariance=_read_array(message, "pose_covariance", _POSE_COVARIANCE_SHAPE),
        mean=_read_array(message, "mean", (MEASUREMENT_STATE_SIZE,)),
        covariance=_read_array(message, "covariance", (MEASUREMENT_STATE_SIZE, MEASUREMENT_STATE_SIZE)),
        odom_from_robot=_read_pose(message, "odom_from_robot"),
        integrated_odometry=_read_pose(message, "travelled"),
        velocity=_read_array(message, "velocity", (POSE_SIZE,)),
        is_localized=bool(message.place_known),
        side_log_odds=_read_number(message, "side_log_odds"),
        inlier_ratio=_read_number(message, "fit"),
        pose_epoch=int(message.fix),
        image_odometry=_read_pose(message, "image_travelled"),
        latency_s=_read_number(message, "latency_s"),
        latency_sd_s=_read_number(message, "latency_sd_s"),
        image_timing=_read_array(message, "image_timing", _IMAGE_TIMING_SHAPE),
        camera_index=int(message.camera_index),
        image_repeated=bool(message.image_repeated),
        image_stale=bool(message.image_stale),
        has_field_mismatch=bool(message.has_field_mismatch),
        calibration=_read_array(message, "calibration", _PAIRS_SHAPE),
        noise_scales=_read_array(message, "noise_scales", _NOISE_SCALES_SHAPE),
    )


def _decode_pose_modes(stamp_ns: int, message: Any) -> PoseModes:
    return PoseModes(
        stamp_ns, modes=_read_array(message, "modes", _MODES_SHAPE), consistent_weight=_read_number(message, "support")
    )


def _decode_pose_reset(stamp_ns: int, message: Any) -> PoseReset:
    return PoseReset(
        stamp_ns,
        mean=_read_array(message, "mean", (-1,)),
        covariance=_read_array(message, "covariance", (-1,)),
        integrated_odometry=_read_pose(message, "travelled"),
        side_log_odds=_read_number(message, "side_log_odds"),
        is_converged=bool(message.settled),
    )


def _decode_side_decision(stamp_ns: int, message: Any) -> SideDecision:
    return SideDecision(
        stamp_ns,
        pose_epoch=int(message.fix),
        log_odds=_read_number(message, "log_odds"),
        should_mirror=bool(message.turn_round),
    )


def _decode_ball_belief(stamp_ns: int, message: Any) -> BallBelief:
    return BallBelief(
        stamp_ns,
        str(message.camera),
        tracks=_read_tracks(message, "tracks"),
        detections=_read_array(message, "sightings", _DETECTIONS_SHAPE),
        field_of_view=_read_array(message, "view", _FIELD_OF_VIEW_SHAPE),
        local_tracks=_read_tracks(message, "own"),
        stop_positions_m=_read_array(message, "stops_at", _PAIRS_SHAPE),
    )


def _decode_opponent_tracks(stamp_ns: int, message: Any) -> OpponentTracks:
    return OpponentTracks(
        stamp_ns,
        str(message.camera),
        tracks=_read_tracks(message, "tracks"),
        detections=_read_array(message, "sightings", _DETECTIONS_SHAPE),
        field_of_view=_read_array(message, "view", _FIELD_OF_VIEW_SHAPE),
        robot_positions_m=_read_array(message, "robots", _PAIRS_SHAPE),
    )


def _decode_world(stamp_ns: int, message: Any) -> World:
    return World(
        stamp_ns,
        player=int(message.player),
        state=_decode_pose_state(message.state),
        pose=_read_pose(message, "pose"),
        pose_covariance=_read_array(message, "pose_covariance", _POSE_COVARIANCE_SHAPE),
        ball=_read_tracks(message, "ball"),
        opponents=_read_tracks(message, "opponents"),
        teammates=_read_tracks(message, "teammates"),
        velocity=_read_array(message, "velocity", (POSE_SIZE,)),
        own_ball=_read_tracks(message, "own_ball"),
        ball_stops_at=_read_array(message, "ball_stops_at", _PAIRS_SHAPE),
        people=_read_tracks(message, "people") if hasattr(message, "people") else (),
        ball_path=check_array("ball_path", getattr(message, "ball_path", ()), (-1, PATH_ROW_SIZE)),
        ball_deceleration_mps2=_check_number("ball_deceleration_mps2", getattr(message, "ball_deceleration_mps2", 0.0)),
        ball_drag_per_s=_check_number("ball_drag_per_s", getattr(message, "ball_drag_per_s", 0.0)),
        first_to_ball=int(getattr(message, "first_to_ball", 0)),
        gaze=check_array("gaze", getattr(message, "gaze", (0.0, 0.0)), (2,)),
        ball_search_position=check_array(
            "ball_search_position", getattr(message, "ball_search_position", ()), _PAIRS_SHAPE
        ),
        **{name: _read_items(message, name, item_type) for name, item_type in WORLD_ITEM_TYPES.items()},
    )


def _decode_team_report(report_type: type[TeamReport], stamp_ns: int, message: Any) -> TeamReport:
    return report_type(
        stamp_ns,
        player=int(message.player),
        state=_decode_pose_state(message.state),
        heading_rad=_read_number(message, "heading_rad"),
        position=_read_array(message, "position", (POINT_SIZE,)),
        field_of_view=_read_array(message, "view", _FIELD_OF_VIEW_SHAPE),
        balls=_read_array(message, "balls", _DETECTIONS_SHAPE),
        robots=_read_array(message, "robots", _DETECTIONS_SHAPE),
        is_localized=bool(message.place_known),
        side_log_odds=_read_number(message, "side_log_odds"),
        pose_epoch=int(message.fix),
        trust=_check_number("trust", getattr(message, "trust", 1.0)),
        has_field_mismatch=bool(getattr(message, "has_field_mismatch", False)),
        velocity=check_array("velocity", getattr(message, "velocity", np.zeros(POSE_SIZE)), (POSE_SIZE,)),
        fallen=bool(getattr(message, "fallen", False)),
        time_to_ball_s=_check_number("time_to_ball_s", getattr(message, "time_to_ball_s", -1.0)),
        first_to_ball=int(getattr(message, "first_to_ball", 0)),
        first_to_ball_term=int(getattr(message, "first_to_ball_term", 0)),
    )


def _decode_team_message(message_type: type[TeamMessage], stamp_ns: int, message: Any) -> TeamMessage:
    return message_type(stamp_ns, player=int(message.player), payload=bytes(message.payload))


def _decode_referee_state(stamp_ns: int, message: Any) -> RefereeState:
    appended: dict[str, Any] = {
        name: type(default)(getattr(message, name, default)) for name, default in APPENDED_REFEREE_DEFAULTS.items()
    }
    return RefereeState(
        stamp_ns,
        version=int(message.version),
        state=int(message.state),
        first_half=bool(message.first_half),
        penalised=bool(message.penalised),
        removed_from_field=bool(message.taken_off),
        in_own_half=bool(message.in_own_half),
        our_kick=bool(message.our_kick),
        seconds_left=int(message.seconds_left),
        message_budget=int(message.message_budget),
        **appended,
    )


def _decode_stored_external_pose(stamp_ns: int, message: Any) -> ExternalPose:
    """Decode an episode's row. On its topic, an external pose is a PoseWithCovarianceStamped."""
    return ExternalPose(
        stamp_ns,
        pose=_read_pose(message, "pose"),
        covariance=_check_covariance(_read_array(message, "covariance", _POSE_COVARIANCE_SHAPE)),
    )


_DECODERS: dict[type[Stamped], Callable[[int, Any], Stamped]] = {
    BallCandidates: _decode_ball_candidates,
    BallPercepts: _decode_ball_percepts,
    FieldPercepts: _decode_field_percepts,
    PoseBelief: _decode_pose_belief,
    PoseModes: _decode_pose_modes,
    PoseReset: _decode_pose_reset,
    SideDecision: _decode_side_decision,
    BallBelief: _decode_ball_belief,
    OpponentTracks: _decode_opponent_tracks,
    World: _decode_world,
    LocalReport: partial(_decode_team_report, LocalReport),
    ReceivedReport: partial(_decode_team_report, ReceivedReport),
    TrustedReport: partial(_decode_team_report, TrustedReport),
    LocalMessage: partial(_decode_team_message, LocalMessage),
    ReceivedMessage: partial(_decode_team_message, ReceivedMessage),
    RefereeState: _decode_referee_state,
    ExternalPose: _decode_stored_external_pose,
}


def _decode_pose_state(state: int) -> PoseState:
    if state not in PoseState:
        raise InvalidReadingError("unknown_pose_state", f"state must be one of World's constants, got {state}")
    return PoseState(state)


def _read_camera(message: Any) -> str:
    """A user's detector may copy a frame id with a leading slash, or give none. An empty camera means no image."""
    return str(message.camera).lstrip("/") or DEFAULT_CAMERA


def _read_number(message: Any, field_name: str) -> float:
    return _check_number(field_name, getattr(message, field_name))


def _read_array(message: Any, field_name: str, shape: tuple[int, ...]) -> Float64Array:
    return check_array(field_name, getattr(message, field_name), shape)


def _read_pose(message: Any, field_name: str) -> Pose2:
    return Pose2(*_read_array(message, field_name, (POSE_SIZE,)).tolist())


def _read_tracks(message: Any, field_name: str) -> tuple[Track, ...]:
    tracks = getattr(message, field_name)
    numbers = [(t.x, t.y, t.vx, t.vy, t.var_x, t.cov_xy, t.var_y, t.existence, t.unseen_s) for t in tracks]
    rows = check_array(field_name, numbers, _TRACKS_SHAPE).tolist()
    return tuple(Track(track.id, *row) for track, row in zip(tracks, rows, strict=True))


def _read_items(message: Any, field_name: str, item_type: Any) -> Any:
    """Return a list of nested messages as a tuple of `item_type`, a named tuple with the same fields."""
    items = tuple(map(item_type._make, map(attrgetter(*item_type._fields), getattr(message, field_name, ()))))
    if items:
        check_array(field_name, items, (-1,))
    return items


def _check_number(field_name: str, number: Any) -> float:
    if not abs(number) < MAX_MAGNITUDE:
        raise _make_range_error(field_name, number)
    return float(number)


def check_array(field_name: str, numbers: Any, shape: tuple[int, ...]) -> Float64Array:
    """Return a copy of `numbers` with `shape`."""
    array = np.array(numbers, dtype=float)
    if array.size > _MAX_ARRAY_SIZE:
        raise InvalidReadingError(
            "array_too_large", f"{field_name} must have at most {_MAX_ARRAY_SIZE} values, got {array.size}"
        )
    if not (is_in_range := np.abs(array) < MAX_MAGNITUDE).all():
        raise _make_range_error(field_name, array[~is_in_range][0])
    try:
        return array.reshape(shape)
    except ValueError as error:
        expected_size = math.prod(shape)
        expected = f"{expected_size} values" if expected_size > 0 else f"whole rows of {-expected_size} values"
        raise InvalidReadingError(
            "array_size_mismatch", f"{field_name} must have {expected}, got {array.size}"
        ) from error


def _make_range_error(field_name: str, number: float) -> InvalidReadingError:
    return InvalidReadingError(
        "value_out_of_range", f"{field_name} must be finite with magnitude below {MAX_MAGNITUDE:g}, got {number}"
    )
