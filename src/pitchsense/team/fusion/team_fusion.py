"""The stage that assembles the world model and this robot's report, and gates the reports of teammates.

Fusion is at the level of measurements. A report holds only its sender's detections, and each robot's trackers process
them like their own, so no estimate is counted twice. symmetry_resolver supplies the two decisions that are made here:

    a report is trusted      if its sender is TRACKING and P(its pose is correct) >= min_trust
    this pose is mirrored    if l <= -CONFIDENT_SIDE_LOG_ODDS, or if l < 0 for longer than side_conflict_timeout_s while
                             this robot's own history is confident

l is the log odds for this robot's pose against its mirror image. The timeout resolves a conflict between two robots
that are both confident, in which neither l reaches the threshold.
"""

from dataclasses import replace
from typing import Any

from pitchsense.common.parameters import declare_number
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import FOV_FAR, NO_FIELD_OF_VIEW
from pitchsense.team.fusion.symmetry_resolver import SymmetryResolver
from pitchsense.team.gaze.gaze_planner import GazePlanner
from pitchsense.team.world.world_model import WorldModel, WorldModelParams
from pitchsense.types.detections import NO_DETECTIONS
from pitchsense.types.estimates import (
    CONFIDENT_SIDE_LOG_ODDS,
    BallBelief,
    OpponentTracks,
    PoseBelief,
    PoseState,
    SideDecision,
    World,
)
from pitchsense.types.game import GameParams, TeamParams
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.referee import FallState, RefereeState
from pitchsense.types.stage import Stage
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import LocalReport, ReceivedReport, TrustedReport


class TeamFusionParams(WorldModelParams):
    min_trust: float = declare_number(
        0.9, 0.5, 1, "Minimum probability that a teammate's pose is correct for its reports to be used."
    )
    side_conflict_timeout_s: float = declare_number(
        4.0,
        0,
        60,
        "A pose that is less probable than its mirror image, but not decisively, is mirrored after this long.",
    )


class TeamFusion(Stage):
    def __init__(
        self, params: TeamFusionParams, field: Field, game: GameParams, team: TeamParams, gaze_planner: GazePlanner
    ) -> None:
        super().__init__()
        self._gaze_planner = gaze_planner
        self._params, self._player, self._is_field_symmetric = params, team.player, field.is_symmetric
        self._resolver = SymmetryResolver(field, game, team.player)
        self._conflict_start_ns: int | None = None
        self._world_model = WorldModel(params, field, game, team.player)

    def step(
        self,
        belief: PoseBelief,
        ball: BallBelief | None,
        opponents: OpponentTracks | None,
        percepts: FieldPercepts | None,
    ) -> tuple[World | LocalReport | SideDecision, ...]:
        world = self._world_model.make_world(belief, ball, opponents, percepts)
        gaze, search_position_m = self._gaze_planner.plan_gaze(world, belief, ball, opponents, percepts)
        world = replace(world, gaze=gaze, ball_search_position=search_position_m)
        report = self._make_report(belief, ball, opponents, world)
        if self._resolver.update(report) and self._is_field_symmetric:
            return world, report, self._update_side_decision(belief)
        return world, report

    def on_received_report(self, report: ReceivedReport) -> TrustedReport | None:
        self._resolver.update(report)
        trust = self._resolver.compute_trust(report.player)
        if report.state != PoseState.TRACKING or trust < self._params.min_trust:
            self._world_model.add_report(report)
            return None
        fields: dict[str, Any] = vars(report) | {"trust": trust}
        trusted = TrustedReport(**fields)
        self._world_model.add_report(trusted)
        self._gaze_planner.on_trusted_report(trusted)
        return trusted

    def on_fallen(self, fall_state: FallState) -> None:
        self._world_model.is_fallen = fall_state.fallen

    def on_referee(self, referee: RefereeState) -> None:
        self._world_model.referee = referee

    def _make_report(
        self, belief: PoseBelief, ball: BallBelief | None, opponents: OpponentTracks | None, world: World
    ) -> LocalReport:
        # Teammates take a field of view to mean that all objects in it are listed, which requires both detectors.
        is_complete = ball and opponents and opponents.field_of_view[FOV_FAR]
        return LocalReport(
            stamp_ns=belief.stamp_ns,
            player=self._player,
            state=belief.state,
            heading_rad=belief.pose.heading_rad,
            position=belief.position,
            field_of_view=ball.field_of_view if ball and is_complete else NO_FIELD_OF_VIEW,
            balls=ball.detections if ball else NO_DETECTIONS,
            robots=opponents.detections if opponents else NO_DETECTIONS,
            is_localized=belief.is_localized,
            side_log_odds=belief.side_log_odds,
            pose_epoch=belief.pose_epoch,
            has_field_mismatch=belief.has_field_mismatch,
            velocity=belief.velocity,
            fallen=self._world_model.is_fallen,
            time_to_ball_s=next((each.time_s for each in world.interceptions if each.player == self._player), -1.0),
            first_to_ball=self._world_model.first_to_ball.holder,
            first_to_ball_term=self._world_model.first_to_ball.term,
        )

    def _update_side_decision(self, belief: PoseBelief) -> SideDecision:
        log_odds = self._resolver.get_side_log_odds(self._player)
        if log_odds >= 0 or belief.side_log_odds < CONFIDENT_SIDE_LOG_ODDS or self._conflict_start_ns is None:
            self._conflict_start_ns = belief.stamp_ns
        has_timed_out = belief.stamp_ns - self._conflict_start_ns > self._params.side_conflict_timeout_s * NS_PER_S
        should_mirror = log_odds <= -CONFIDENT_SIDE_LOG_ODDS or has_timed_out
        return SideDecision(belief.stamp_ns, belief.pose_epoch, log_odds, should_mirror)
