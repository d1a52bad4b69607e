"""The stage that tracks opponents. Every robot is tracked; an opponent is one that no teammate has reported as itself.

An unidentified track may still be a teammate whose position is unknown. Its odds of that are

    (teammates without a track + _MIN_UNTRACKED_TEAMMATES) / max_opponents
    * exp(jersey log odds - _DEFENDER_LOG_ODDS * (x / half length)^3)

and its existence as an opponent is its existence / (1 + odds).
"""

import math

from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.tracking.observation_filter import NO_RULES, ObservationFilter, ObservationFilterParams
from pitchsense.tracking.percept_checks import count_missing_points, count_unusable_points
from pitchsense.tracking.pose_gate import PoseGate, is_pose_usable
from pitchsense.tracking.retraction import Retraction
from pitchsense.tracking.robot_tracker import OpponentTrackerParams, RobotTracker
from pitchsense.tracking.track_estimates import TrackEstimate
from pitchsense.types.detections import NO_DETECTIONS, TEAMMATE_PROBABILITY, make_detections
from pitchsense.types.estimates import OpponentTracks, PoseBelief, Track
from pitchsense.types.game import GameParams, TeamParams
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.stage import Stage
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import TEAMMATE_TIMEOUT_S, ReceivedReport, TrustedReport

_TEAMMATE_TIMEOUT_NS = TEAMMATE_TIMEOUT_S * NS_PER_S
_SILENT_ON_FIELD_PROBABILITY = 0.1  # While other teammates' packets arrive, a silent one is most likely off the field.
_MIN_UNTRACKED_TEAMMATES = 0.05  # An expected count: an identity may be on the wrong track.
_DEFENDER_LOG_ODDS = 2.0  # That a robot at a goal line is of the team that defends it.


class OpponentTracker(Stage):
    def __init__(
        self,
        params: OpponentTrackerParams,
        field: Field,
        game: GameParams,
        team: TeamParams,
        filter_params: ObservationFilterParams = NO_RULES,
    ) -> None:
        super().__init__()
        self._observation_filter = ObservationFilter(filter_params)
        self._params, self._field, self._game, self._team = params, field, game, team
        self._tracker = RobotTracker(params, field, game)
        self._pose_gate = PoseGate(self._tracker, params.pose_covariance_inflation)
        self._received_ns: dict[int, int] = {}  # By player: the stamp of its last report.
        self._retraction = Retraction(self._tracker)

    def step(self, belief: PoseBelief, percepts: FieldPercepts | None) -> OpponentTracks:
        stamp_ns, detections, field_of_view = belief.stamp_ns, NO_DETECTIONS, NO_FIELD_OF_VIEW
        if percepts:
            count_unusable_points(self, "robots", percepts.robots)
            count_missing_points(self, "robots", percepts.robots, len(percepts.robot_boxes), percepts.field_of_view)
            percepts = self._observation_filter.filter_robots(belief, percepts)
            in_robot = (
                make_detections(percepts.robots, percepts.teammate_probabilities)
                if len(percepts.robots)
                else NO_DETECTIONS
            )
            detections, field_of_view = self._pose_gate.transform_to_field(belief, in_robot, percepts.field_of_view)
        self._pose_gate.on_pose(belief)
        if is_pose_usable(belief):
            self._tracker.add_scan(stamp_ns, detections, field_of_view, self._team.player, belief.position)
        if belief.image_repeated:  # It may be a frozen camera's, so teammates do not get it.
            detections, field_of_view = NO_DETECTIONS, NO_FIELD_OF_VIEW
        self._tracker.predict(stamp_ns)
        robots = self._tracker.prune_robots()
        untracked_count = self._estimate_untracked_teammates(stamp_ns, robots)
        self._tracker.max_object_count = self._game.max_opponents + math.ceil(untracked_count)
        opponents = self._select_opponents(robots, untracked_count)
        return OpponentTracks(stamp_ns, belief.camera, opponents, detections, field_of_view, self._tracker.occluders_m)

    def on_trusted_report(self, report: TrustedReport) -> None:
        self._retraction.on_trusted_report(report)
        # A certain teammate reports itself. Far from its last report, its detection would start a false opponent.
        robots = report.robots[report.robots[:, TEAMMATE_PROBABILITY] < 1]
        self._tracker.add_scan(report.stamp_ns, robots, report.field_of_view, report.player, report.position)

    def on_received_report(self, report: ReceivedReport) -> None:
        self._received_ns[report.player] = report.stamp_ns
        self._retraction.on_received_report(report)

    def _estimate_untracked_teammates(self, stamp_ns: int, robots: list[TrackEstimate]) -> float:
        """Return the expected number of our robots that are on the field without an identified track."""
        identified = {robot.player_id for robot in robots}
        active = {player for player, last_ns in self._received_ns.items() if stamp_ns - last_ns < _TEAMMATE_TIMEOUT_NS}
        silent_count = max(self._team.size - 1 - len(active), 0)
        on_field_probability = _SILENT_ON_FIELD_PROBABILITY if active else 1
        return len({*active, self._team.player} - identified) + silent_count * on_field_probability

    def _select_opponents(self, robots: list[TrackEstimate], untracked_count: float) -> tuple[Track, ...]:
        (half_length_m, _), max_count, candidates = self._field.half_size_m, self._game.max_opponents, []
        for robot in robots:
            if not robot.player_id and max_count:
                position_log_odds = -_DEFENDER_LOG_ODDS * (robot.x / half_length_m) ** 3
                prior_odds = (untracked_count + _MIN_UNTRACKED_TEAMMATES) / max_count
                existence = robot.existence / (1 + prior_odds * math.exp(robot.jersey_log_odds + position_log_odds))
                if (probability := existence * robot.near_probability) >= self._params.min_report_probability:
                    candidates.append((-probability, self._tracker.convert_to_track(robot, existence)))
        return tuple(track for _, track in sorted(candidates)[:max_count])
