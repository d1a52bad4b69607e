"""Converts pipeline values to message fields. The keys are the names in msg/, which bags and episodes store."""

from array import array
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pitchsense.common.array_types import Float64Array
from pitchsense.types.estimates import (
    BallBelief,
    OpponentTracks,
    PoseBelief,
    PoseModes,
    PoseReset,
    SideDecision,
    Track,
    TrackedObjects,
    World,
)
from pitchsense.types.percepts import BallCandidates, BallPercepts, FieldPercepts
from pitchsense.types.referee import APPENDED_REFEREE_DEFAULTS, RefereeState
from pitchsense.types.sensors import ExternalPose
from pitchsense.types.stamped import Stamped
from pitchsense.types.team import TeamMessage, TeamReport
from pitchsense.types.world_items import WORLD_ITEM_TYPES

type _Fields = dict[str, Any]
type _ClassGetter = Callable[[str], Callable[..., Any]]


def build_message_fields(value: Stamped, get_class: _ClassGetter = lambda _: dict) -> _Fields:
    """Return every field but the header. A nested message becomes `get_class(its name)(**fields)`."""
    match value:
        case BallCandidates():
            return {"camera": value.camera, "in_image": _to_sequence(value.in_image)}
        case BallPercepts():
            return _build_ball_percepts(value)
        case FieldPercepts():
            return _build_field_percepts(value)
        case PoseBelief():
            return _build_pose_belief(value)
        case PoseModes():
            return {"modes": _to_sequence(value.modes), "support": value.consistent_weight}
        case PoseReset():
            return _build_pose_reset(value)
        case SideDecision():
            return {"fix": value.pose_epoch, "log_odds": value.log_odds, "turn_round": value.should_mirror}
        case BallBelief():
            return _build_tracked_objects(value, get_class) | {
                "own": _build_tracks(value.local_tracks, get_class),
                "stops_at": _to_sequence(value.stop_positions_m),
            }
        case OpponentTracks():
            return _build_tracked_objects(value, get_class) | {"robots": _to_sequence(value.robot_positions_m)}
        case World():
            return _build_world(value, get_class)
        case TeamReport():
            return _build_team_report(value)
        case TeamMessage():
            return {"player": value.player, "payload": array("B", value.payload)}
        case RefereeState():
            return _build_referee_state(value)
        case ExternalPose():
            return {"pose": _to_fixed_array(value.pose), "covariance": _to_fixed_array(value.covariance)}
    raise TypeError(f"{type(value).__name__} has no message")


def _to_sequence(numbers: Float64Array) -> array[float]:
    """Return a float64[] in the type that rclpy takes without checking each element."""
    return array("d", numbers.tobytes())


def _to_fixed_array(numbers: ArrayLike) -> Float64Array:
    return np.ravel(numbers).astype(float)


def _build_tracks(tracks: tuple[Track, ...], get_class: _ClassGetter) -> list[Any]:
    make_track = get_class("Track")
    return [
        make_track(
            id=track.id,
            x=track.x,
            y=track.y,
            vx=track.vx,
            vy=track.vy,
            var_x=track.var_x,
            cov_xy=track.cov_xy,
            var_y=track.var_y,
            existence=track.existence,
            unseen_s=track.time_since_detection_s,
        )
        for track in tracks
    ]


def _build_ball_percepts(percepts: BallPercepts) -> _Fields:
    return {
        "camera": percepts.camera,
        "view": _to_fixed_array(percepts.field_of_view),
        "on_ground": _to_sequence(percepts.on_ground),
        "in_image": _to_sequence(percepts.in_image),
        "spreads": _to_sequence(percepts.pixel_covariances),
        "track_id": percepts.track_id,
    }


def _build_field_percepts(percepts: FieldPercepts) -> _Fields:
    return {
        "camera": percepts.camera,
        "view": _to_fixed_array(percepts.field_of_view),
        "lines": _to_sequence(percepts.lines),
        "robots": _to_sequence(percepts.robots),
        "landmarks": _to_sequence(percepts.landmarks),
        "landmark_names": list(percepts.landmark_names),
        "line_pixels": _to_sequence(percepts.line_pixels),
        "robot_boxes": _to_sequence(percepts.robot_boxes),
        "segments": _to_sequence(percepts.segments),
        "teammate_chances": _to_sequence(percepts.teammate_probabilities),
        "segment_pixels": _to_sequence(percepts.segment_pixels),
        "landmark_pixels": _to_sequence(percepts.landmark_pixels),
        "landmark_pixel_names": list(percepts.landmark_pixel_names),
        "boundary_pixels": _to_sequence(percepts.boundary_pixels),
        "people": _to_sequence(percepts.people),
        "person_boxes": _to_sequence(percepts.person_boxes),
    }


def _build_pose_belief(belief: PoseBelief) -> _Fields:
    return {
        "camera": belief.camera,
        "state": belief.state,
        "pose": _to_fixed_array(belief.pose),
        "pose_covariance": _to_fixed_array(belief.pose_covariance),
        "mean": _to_fixed_array(belief.mean),
        "covariance": _to_fixed_array(belief.covariance),
        "odom_from_robot": _to_fixed_array(belief.odom_from_robot),
        "travelled": _to_fixed_array(belief.integrated_odometry),
        "velocity": _to_fixed_array(belief.velocity),
        "place_known": belief.is_localized,
        "side_log_odds": belief.side_log_odds,
        "fit": belief.inlier_ratio,
        "fix": belief.pose_epoch,
        "image_travelled": _to_fixed_array(belief.image_odometry),
        "latency_s": belief.latency_s,
        "latency_sd_s": belief.latency_sd_s,
        "image_timing": _to_fixed_array(belief.image_timing),
        "camera_index": belief.camera_index,
        "image_repeated": belief.image_repeated,
        "image_stale": belief.image_stale,
        "has_field_mismatch": belief.has_field_mismatch,
        "calibration": _to_sequence(belief.calibration),
        "noise_scales": _to_fixed_array(belief.noise_scales),
    }


def _build_pose_reset(reset: PoseReset) -> _Fields:
    return {
        "mean": _to_sequence(reset.mean),
        "covariance": _to_sequence(reset.covariance),
        "travelled": _to_fixed_array(reset.integrated_odometry),
        "side_log_odds": reset.side_log_odds,
        "settled": reset.is_converged,
    }


def _build_tracked_objects(objects: TrackedObjects, get_class: _ClassGetter) -> _Fields:
    return {
        "camera": objects.camera,
        "tracks": _build_tracks(objects.tracks, get_class),
        "sightings": _to_sequence(objects.detections),
        "view": _to_fixed_array(objects.field_of_view),
    }


def _build_world(world: World, get_class: _ClassGetter) -> _Fields:
    return {
        "player": world.player,
        "state": world.state,
        "pose": _to_fixed_array(world.pose),
        "pose_covariance": _to_fixed_array(world.pose_covariance),
        "ball": _build_tracks(world.ball, get_class),
        "opponents": _build_tracks(world.opponents, get_class),
        "teammates": _build_tracks(world.teammates, get_class),
        "velocity": _to_fixed_array(world.velocity),
        "own_ball": _build_tracks(world.own_ball, get_class),
        "ball_stops_at": _to_sequence(world.ball_stops_at),
        "people": _build_tracks(world.people, get_class),
        "ball_path": _to_sequence(world.ball_path),
        "ball_deceleration_mps2": world.ball_deceleration_mps2,
        "ball_drag_per_s": world.ball_drag_per_s,
        "first_to_ball": world.first_to_ball,
        "gaze": _to_fixed_array(world.gaze),
        "ball_search_position": _to_sequence(world.ball_search_position),
    } | {
        name: [get_class(item_type.__name__)(**item._asdict()) for item in getattr(world, name)]
        for name, item_type in WORLD_ITEM_TYPES.items()
    }


def _build_team_report(report: TeamReport) -> _Fields:
    return {
        "player": report.player,
        "state": report.state,
        "heading_rad": report.heading_rad,
        "position": _to_fixed_array(report.position),
        "view": _to_fixed_array(report.field_of_view),
        "balls": _to_sequence(report.balls),
        "robots": _to_sequence(report.robots),
        "place_known": report.is_localized,
        "side_log_odds": report.side_log_odds,
        "fix": report.pose_epoch,
        "trust": report.trust,
        "has_field_mismatch": report.has_field_mismatch,
        "velocity": _to_fixed_array(report.velocity),
        "fallen": report.fallen,
        "time_to_ball_s": report.time_to_ball_s,
        "first_to_ball": report.first_to_ball,
        "first_to_ball_term": report.first_to_ball_term,
    }


def _build_referee_state(referee: RefereeState) -> _Fields:
    appended = {name: getattr(referee, name) for name in APPENDED_REFEREE_DEFAULTS}
    return {
        "version": referee.version,
        "state": referee.state,
        "first_half": referee.first_half,
        "penalised": referee.penalised,
        "taken_off": referee.removed_from_field,
        "in_own_half": referee.in_own_half,
        "our_kick": referee.our_kick,
        "seconds_left": referee.seconds_left,
        "message_budget": referee.message_budget,
        **{name: array("B", value) if isinstance(value, bytes) else value for name, value in appended.items()},
    }
