"""The ball's stage: the team's ball in the field frame, and the robot's own in odometry's, which needs no pose.

Each is a multiple-hypothesis tracker, whose most probable track is reported. The tracks are kept at the time of the
last image, and predicted to each stamp: a filter that is ahead of all its detections estimates a kick's velocity with
the wrong sign. At a restart of play, the ball that the referee's state implies stands in for an undetected one.
"""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW, transform_field_of_view
from pitchsense.geometry.gaussian2d import NO_POINTS, POINT_COVARIANCE, POINT_POSITION
from pitchsense.geometry.pose2 import Pose2
from pitchsense.tracking.ball_in_play import SAME_BALL_M, BallInPlay
from pitchsense.tracking.expected_ball import PLACEMENT_SD_M, RECENT_DETECTION_S, ExpectedBall
from pitchsense.tracking.mht import MultipleHypothesisTracker, TrackerParams, make_isotropic_points
from pitchsense.tracking.observation_filter import NO_RULES, ObservationFilter, ObservationFilterParams
from pitchsense.tracking.percept_checks import count_missing_points, count_unusable_points
from pitchsense.tracking.pose_gate import PoseGate, is_pose_usable
from pitchsense.tracking.repeated_balls import RepeatedBalls
from pitchsense.tracking.retraction import Retraction
from pitchsense.tracking.self_clutter import BODY_RANGE_M, SelfClutter
from pitchsense.tracking.track_estimates import TrackEstimate
from pitchsense.types.detections import AGE_S, HIT_COUNT, NO_DETECTIONS, make_detections
from pitchsense.types.estimates import BallBelief, OpponentTracks, PoseBelief, Track
from pitchsense.types.game import GameParams
from pitchsense.types.odometry_frame import transform_points_to_odometry
from pitchsense.types.percepts import BallPercepts
from pitchsense.types.referee import RefereeState
from pitchsense.types.stage import Stage
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import ReceivedReport, TrustedReport, compute_timing_variance_s2
from pitchsense.types.track_transform import transform_track

_PENALTY_MARK_SD_M = 0.03
_MIN_LATENCY_S = 0.02  # Less is not worth a second prediction.
_KICK_SD_MPS = 1.0  # Of a velocity that the ball may have, and the filter has not estimated yet.
_REMOTE_DETECTION_TIMEOUT_NS, _MAX_REMOTE_DETECTIONS = NS_PER_S // 2, 64
_AGE_PENALTY_PER_S = 0.1  # On a track's probability, in choosing among several: the more recently detected one wins.
_EXPECTED_BALL_HIT_COUNT = 4  # As a detection, the expected ball confirms a track at once.
_NO_POSITIONS = np.empty((0, 2))


class BallFilter(Stage):
    def __init__(
        self, params: TrackerParams, field: Field, game: GameParams, filter_params: ObservationFilterParams = NO_RULES
    ) -> None:
        super().__init__()
        self._observation_filter = ObservationFilter(filter_params)
        self._params, radius_m = params, game.ball_radius_m
        self._in_play = BallInPlay(field, radius_m)
        self._team_tracker = MultipleHypothesisTracker(params, game, radius_m, field, 1.0, self._in_play.margin_m)
        self._local_tracker = MultipleHypothesisTracker(params, game, radius_m, None)
        self._team_tracker.max_object_count = self._local_tracker.max_object_count = 1
        self._pose_gate = PoseGate(self._team_tracker, params.pose_covariance_inflation)
        self._limits_m = np.add(field.half_size_m, params.margin_m)
        self._penalty_marks = make_isotropic_points(field.penalty_marks, _PENALTY_MARK_SD_M)
        self._occluders_m, self._velocity_mps = _NO_POSITIONS, (0.0, 0.0)
        self._latency_s = self._timing_variance_s2 = 0.0
        self._retraction = Retraction(self._team_tracker)
        self._expected, self._is_ball_tracked = ExpectedBall(field), False
        self._self_clutter, self._repeated = SelfClutter(), RepeatedBalls()
        # Stamps and positions of the detections that are too far from their observer to be part of its body.
        self._remote_detections = deque[tuple[int, complex]](maxlen=_MAX_REMOTE_DETECTIONS)

    def step(self, belief: PoseBelief, percepts: BallPercepts | None) -> BallBelief:
        self._pose_gate.on_pose(belief)
        if belief.camera:
            self._timing_variance_s2 = compute_timing_variance_s2(belief.latency_sd_s**2)
            self._latency_s = belief.latency_s if belief.latency_s > _MIN_LATENCY_S else 0.0
        detections, field_of_view = (
            self._update_trackers(belief, percepts) if percepts else (NO_DETECTIONS, NO_FIELD_OF_VIEW)
        )
        estimates = self._predict_estimates(self._team_tracker, belief.stamp_ns)
        best = self._select_best(estimates, self._in_play.compute_probability)
        local_best = self._select_best(self._predict_estimates(self._local_tracker, belief.stamp_ns))
        if self._expected.update(belief.stamp_ns, best):
            self._team_tracker.clear_tracks()
            estimates, best = [], None
            if local_best and local_best.time_since_detection_s > RECENT_DETECTION_S:
                self._local_tracker.clear_tracks()
                local_best = None
        self._in_play.update(belief.stamp_ns, estimates, best)
        self._is_ball_tracked = best is not None
        self._velocity_mps = (best.vx, best.vy) if best else (0.0, 0.0)
        in_field: tuple[Track, ...] = (self._team_tracker.convert_to_track(best, best.existence),) if best else ()
        in_field = in_field or self._filter_probable(self._expected.get_track(belief.stamp_ns))
        in_odometry = (self._local_tracker.convert_to_track(local_best, local_best.existence),) if local_best else ()
        in_robot = tuple(transform_track(belief.integrated_odometry.inverse(), ball) for ball in in_odometry)
        decay_s = self._params.velocity_decay_s  # The integral of an exponentially decaying velocity is v * decay_s.
        stop_positions_m = np.array([(ball.x + decay_s * ball.vx, ball.y + decay_s * ball.vy) for ball in in_field])
        return BallBelief(
            belief.stamp_ns,
            belief.camera,
            in_field,
            detections,
            field_of_view,
            in_robot,
            stop_positions_m.reshape(-1, 2),
        )

    def on_trusted_report(self, report: TrustedReport) -> None:
        self._retraction.on_trusted_report(report)
        detections, observer = report.balls, complex(*report.position[POINT_POSITION])
        if len(detections):
            self._repeated.on_teammate_balls(detections)
            self._record_remote_detections(report.stamp_ns, detections, observer)
            detections = detections[[not self._is_spare_inside(each, observer) for each in _list_positions(detections)]]
        self._update_team_tracker(report.stamp_ns, detections, report.field_of_view, report.player)

    def on_received_report(self, report: ReceivedReport) -> None:
        self._retraction.on_received_report(report)

    def on_robots(self, tracks: OpponentTracks) -> None:
        self._occluders_m = tracks.robot_positions_m

    def on_referee(self, referee: RefereeState) -> None:
        for ball in self._filter_probable(self._expected.on_referee(referee)):
            if not self._is_ball_tracked:
                detections = make_detections(make_isotropic_points(np.array([(ball.x, ball.y)]), PLACEMENT_SD_M))
                detections[:, HIT_COUNT] = _EXPECTED_BALL_HIT_COUNT
                self._team_tracker.update(referee.stamp_ns, detections, NO_FIELD_OF_VIEW, NO_POINTS, _NO_POSITIONS)

    def _filter_probable(self, ball: Track | None) -> tuple[Track, ...]:
        return (ball,) if ball and ball.existence >= self._params.min_report_probability else ()

    def _update_team_tracker(
        self, stamp_ns: int, detections: Float64Array, field_of_view: Float64Array, player: int = 0
    ) -> None:
        tracker, occluders_m = self._team_tracker, self._occluders_m
        scan = self._backdate_scan(stamp_ns, detections)
        tracker.update(*scan, field_of_view, self._penalty_marks, occluders_m, player)
        if len(positions_m := self._expected.positions_m):
            self._expected.add_scan(
                detections,
                tracker.compute_detection_probabilities(positions_m, PLACEMENT_SD_M, field_of_view, occluders_m),
            )

    def _update_trackers(self, belief: PoseBelief, percepts: BallPercepts) -> tuple[Float64Array, Float64Array]:
        """Return the detections and the field of view to send to teammates, in the field frame."""
        count_unusable_points(self, "on_ground", percepts.on_ground)
        count_missing_points(self, "on_ground", percepts.on_ground, len(percepts.in_image), percepts.field_of_view)
        percepts = self._observation_filter.filter_balls(belief, percepts)
        is_usable, is_shareable = self._repeated.classify_detections(belief, percepts)
        if not is_usable:
            return NO_DETECTIONS, NO_FIELD_OF_VIEW
        in_robot = make_detections(percepts.on_ground) if len(percepts.on_ground) else NO_DETECTIONS
        in_field, field_of_view = self._pose_gate.transform_to_field(belief, in_robot, percepts.field_of_view)
        if len(in_field):
            in_robot, in_field = self._reject_false_balls(belief, in_robot, in_field)
        self._update_local_tracker(belief, in_robot, percepts.field_of_view)
        if is_pose_usable(belief):
            self._update_team_tracker(belief.stamp_ns, in_field, field_of_view)
        return (in_field, field_of_view) if is_shareable else (NO_DETECTIONS, NO_FIELD_OF_VIEW)

    def _record_remote_detections(self, stamp_ns: int, in_field: Float64Array, observer: complex) -> None:
        remote = (position for position in _list_positions(in_field) if abs(position - observer) > BODY_RANGE_M)
        self._remote_detections += ((stamp_ns, position) for position in remote)

    def _is_detected_remotely(self, position: complex, stamp_ns: int) -> bool:
        return any(
            stamp_ns - detected_ns < _REMOTE_DETECTION_TIMEOUT_NS and abs(detected - position) < SAME_BALL_M
            for detected_ns, detected in self._remote_detections
        )

    def _is_spare_inside(self, position: complex, observer: complex) -> bool:
        """A spare's detection outside the lines maintains its track. One inside them would start a false ball."""
        return self._in_play.is_spare(position, observer) and not self._in_play.is_outside(position)

    def _reject_false_balls(
        self, belief: PoseBelief, in_robot: Float64Array, in_field: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        """Return the rows of `in_robot` that may enter the local tracker, and those of `in_field` for the team's."""
        local_mask = (np.abs(in_field[:, POINT_POSITION]) <= self._limits_m).all(axis=1)
        if not is_pose_usable(belief):  # The team's tracks cannot be compared with these.
            return in_robot[local_mask], in_field
        team_mask, stamp_ns = np.ones(len(in_field), bool), belief.stamp_ns
        observer = complex(belief.image_pose.x_m, belief.image_pose.y_m)
        for row, (local, position) in enumerate(zip(_list_positions(in_robot), _list_positions(in_field), strict=True)):
            if self._in_play.is_spare(position, observer):
                local_mask[row], team_mask[row] = False, self._in_play.is_outside(position)
            elif abs(local) <= BODY_RANGE_M:
                other_balls = (ball for ball in self._in_play.balls if abs(ball - position) > 2 * SAME_BALL_M)
                is_ball_elsewhere = any(self._is_detected_remotely(ball, stamp_ns) for ball in other_balls)
                is_clutter, is_certainly_clutter = self._self_clutter.classify_detection(
                    local,
                    stamp_ns,
                    belief.integrated_odometry,
                    is_ball_elsewhere,
                    self._is_detected_remotely(position, stamp_ns),
                )
                local_mask[row], team_mask[row] = local_mask[row] and not is_certainly_clutter, not is_clutter
        self._record_remote_detections(stamp_ns, in_field, observer)
        return in_robot[local_mask], in_field[team_mask]

    def _update_local_tracker(self, belief: PoseBelief, detections: Float64Array, field_of_view: Float64Array) -> None:
        """The arguments are in the robot frame. A known pose still adds the camera's errors and the penalty marks."""
        penalty_marks, occluders_m = NO_POINTS, _NO_POSITIONS
        odom_from_field = belief.integrated_odometry @ belief.pose.inverse()
        if is_pose_usable(belief):
            occluders_m = _transform_positions(odom_from_field, self._occluders_m)
        if len(detections):
            if belief.is_localized:
                penalty_marks = self._penalty_marks.copy()
                penalty_marks[:, POINT_POSITION] = _transform_positions(
                    odom_from_field, penalty_marks[:, POINT_POSITION]
                )
            inflation = self._params.pose_covariance_inflation
            detections = transform_points_to_odometry(belief, inflation, field_of_view, detections)
            detections[:, AGE_S] = belief.latency_s
        scan = self._backdate_scan(belief.stamp_ns, detections)
        self._local_tracker.update(
            *scan, transform_field_of_view(belief.image_odometry, field_of_view), penalty_marks, occluders_m
        )

    def _backdate_scan(self, stamp_ns: int, detections: Float64Array) -> tuple[int, Float64Array]:
        """Return the same scan with a stamp that is up to the camera's latency earlier.

        An error in a detection's time is one in its position, so its covariance gains var(t) E[v v^T].
        """
        if not self._latency_s:
            return stamp_ns, detections
        shift_s, shifted = max(detections[:, AGE_S].min(initial=self._latency_s), 0.0), detections.copy()
        shifted[:, AGE_S] -= shift_s
        (vx, vy), kick_variance = self._velocity_mps, _KICK_SD_MPS**2
        velocity_moments = vx * vx + kick_variance, vx * vy, vy * vy + kick_variance
        shifted[:, POINT_COVARIANCE] += np.multiply(self._timing_variance_s2, velocity_moments)
        return stamp_ns - round(shift_s * NS_PER_S), shifted

    def _predict_estimates(self, tracker: MultipleHypothesisTracker, stamp_ns: int) -> list[TrackEstimate]:
        """Predict `tracker` to the time of the last image, and return its estimates at `stamp_ns`."""
        image_ns, min_existence = stamp_ns - round(self._latency_s * NS_PER_S), self._params.min_report_probability
        tracker.predict(image_ns)
        estimates = tracker.prune_tracks(min_existence)
        if estimates and tracker.is_before(stamp_ns):
            return tracker.compute_predicted_estimates(stamp_ns, min_existence)
        return estimates

    def _select_best(
        self, estimates: list[TrackEstimate], compute_play_probability: Callable[[TrackEstimate], float] = lambda _: 1.0
    ) -> TrackEstimate | None:
        """Return the most probable track, if its probability reaches `min_report_probability`."""
        best, best_score = None, -math.inf
        for ball in estimates:
            probability = ball.existence * ball.near_probability * compute_play_probability(ball)
            score = probability - _AGE_PENALTY_PER_S * ball.time_since_detection_s
            if probability >= self._params.min_report_probability and score > best_score:
                best, best_score = ball, score
        return best


def _list_positions(points: Float64Array) -> list[complex]:
    return [complex(x_m, y_m) for x_m, y_m in points[:, POINT_POSITION].tolist()]


def _transform_positions(new_from_old: Pose2, positions_m: Float64Array) -> Float64Array:
    cos, sin = math.cos(new_from_old.heading_rad), math.sin(new_from_old.heading_rad)
    transformed: Float64Array = positions_m @ np.array([[cos, sin], [-sin, cos]]) + (new_from_old.x_m, new_from_old.y_m)
    return transformed
