"""Assembles a World from the estimators' outputs and the teammates' reports."""

import math

import numpy as np

from pitchsense.common.parameters import declare_number
from pitchsense.geometry.field_model import Field
from pitchsense.team.world.ball_predictor import BallPredictor
from pitchsense.team.world.first_to_ball import FirstToBall
from pitchsense.team.world.goals import OPPONENT_SIDE, OWN_SIDE, locate_goal
from pitchsense.team.world.obstacles import ObstacleTracker
from pitchsense.team.world.recent_people import RecentPeople
from pitchsense.team.world.teammates import Teammates
from pitchsense.team.world.times_to_ball import TimesToBall, TimeToBallParams
from pitchsense.types.estimates import BallBelief, OpponentTracks, PoseBelief, PoseState, World
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.referee import RefereeState
from pitchsense.types.team import TEAMMATE_TIMEOUT_S, TeamReport, TrustedReport
from pitchsense.types.world_items import PATH_POSITION


class WorldModelParams(TimeToBallParams):
    first_to_ball_margin_s: float = declare_number(
        0.5, 0, 10, "To take over as `World.first_to_ball`, a robot must be earlier by this time plus 10%."
    )
    ball_deceleration_mps2: float = declare_number(
        0.4, 0.05, 5, "Initial value of the ball's rolling friction, which is learned during play."
    )
    obstacle_timeout_s: float = declare_number(
        6.0, 0.1, 60, "An obstacle out of view is removed from `World.obstacles` this long after its last detection."
    )
    teammate_timeout_s: float = declare_number(
        TEAMMATE_TIMEOUT_S, 0.1, 60, "A teammate is removed from `World.teammates` this long after its last report."
    )


class WorldModel:
    def __init__(self, params: WorldModelParams, field: Field, game: GameParams, player: int) -> None:
        self._field, self._player = field, player
        self._people = RecentPeople()
        self._obstacles = ObstacleTracker(game, params.obstacle_timeout_s)
        self._teammates = Teammates(game.max_speed_mps, params.teammate_timeout_s)
        self._ball_predictor = BallPredictor(field, game, params.ball_deceleration_mps2)
        self._times_to_ball = TimesToBall(params, game, player)
        # A uniform distribution on [-a, a] has the variance a^2 / 3.
        self._uniform_pose_covariance = np.diag(np.square([*field.half_size_m, math.pi]) / 3)
        self.first_to_ball = FirstToBall(player, params.first_to_ball_margin_s)
        self.is_fallen = False
        self.referee: RefereeState | None = None

    def add_report(self, report: TeamReport) -> None:
        """Add a teammate's report. Its pose and detections are used only if it is a TrustedReport."""
        is_trusted = isinstance(report, TrustedReport)
        self._teammates.add_report(report, is_trusted)
        self.first_to_ball.merge_register(report.first_to_ball, report.first_to_ball_term)
        if is_trusted:
            self._ball_predictor.add_detections(report.stamp_ns, report.balls, report.player)

    def make_world(
        self,
        belief: PoseBelief,
        ball: BallBelief | None,
        opponents: OpponentTracks | None,
        percepts: FieldPercepts | None,
    ) -> World:
        is_tracking = belief.state == PoseState.TRACKING
        team_ball, own_ball = (ball.tracks, ball.local_tracks) if ball else ((), ())
        opponent_tracks = opponents.tracks if opponents else ()
        teammates = self._teammates.predict_teammates(belief.stamp_ns)
        teammate_tracks = tuple(teammate.track for teammate in teammates if teammate.track)

        robots = [complex(robot.x, robot.y) for robot in (*opponent_tracks, *teammate_tracks)]
        if is_tracking:
            robots.append(complex(belief.pose.x_m, belief.pose.y_m))
        self._ball_predictor.set_context(next(iter(team_ball), None), robots, belief.latency_sd_s)
        if ball and is_tracking:
            self._ball_predictor.add_detections(belief.stamp_ns, ball.detections)
        prediction = self._ball_predictor.predict_ball(belief.stamp_ns)
        interceptions = self._times_to_ball.list_interceptions(
            belief, self.is_fallen, prediction.path, own_ball, teammates, self.referee
        )
        covariance = belief.pose_covariance
        return World(
            stamp_ns=belief.stamp_ns,
            player=self._player,
            state=belief.state,
            pose=belief.pose,
            pose_covariance=covariance if is_tracking else covariance + self._uniform_pose_covariance,
            ball=team_ball,
            opponents=opponent_tracks,
            teammates=teammate_tracks,
            velocity=belief.velocity,
            own_ball=own_ball,
            ball_stops_at=prediction.path[-1:, PATH_POSITION],
            people=self._people.update(belief, percepts),
            obstacles=self._obstacles.update(belief, percepts),
            teammate_states=tuple(teammate.state for teammate in teammates),
            ball_path=prediction.path,
            ball_deceleration_mps2=prediction.deceleration_mps2,
            ball_drag_per_s=prediction.drag_per_s,
            goal_line_crossing=prediction.crossing,
            interceptions=interceptions,
            first_to_ball=self.first_to_ball.update_holder(belief.stamp_ns, interceptions),
            own_goal=locate_goal(self._field, OWN_SIDE, belief),
            opponent_goal=locate_goal(self._field, OPPONENT_SIDE, belief),
        )
