"""The time that each robot of the team needs to reach the ball.

A teammate's time is the one that it reported, plus the change since then in the time that this robot computes for it.
So all robots compare the same numbers, whatever their own ball and the teammate's parameters, and still follow a kick
between two reports.
"""

from collections.abc import Sequence

import numpy as np

from pitchsense.common.parameters import Params, declare_number
from pitchsense.geometry.pose2 import Pose2
from pitchsense.team.world.interception import find_interception
from pitchsense.team.world.teammates import PredictedTeammate
from pitchsense.types.estimates import PoseBelief, PoseState, Track
from pitchsense.types.game import GameParams
from pitchsense.types.referee import REFEREE_TIMEOUT_NS, RefereeState
from pitchsense.types.world_items import PATH_POSITION, PATH_ROW_SIZE, BallPath, Interception

_RELOCALIZATION_TIME_S = 3.0  # A robot that is not TRACKING cannot aim, and is this much later. Chosen by hand.


class TimeToBallParams(Params):
    approach_speed_fraction: float = declare_number(
        0.75, 0.05, 1, "Mean speed of a robot on its way to the ball, as a fraction of `game.max_speed_mps`."
    )
    turn_rate_radps: float = declare_number(1.0, 0.05, 30, "Rate at which a robot turns towards the ball.")
    get_up_time_s: float = declare_number(5.0, 0, 30, "Time that a fallen robot needs to stand up.")
    time_to_ball_offset_s: float = declare_number(
        0.0, 0, 30, "Added to this robot's time to the ball. Set it on a goalkeeper, so that it is first less often."
    )


class TimesToBall:
    def __init__(self, params: TimeToBallParams, game: GameParams, player: int) -> None:
        self._params, self._player = params, player
        self._mobility = (
            params.approach_speed_fraction * game.max_speed_mps,
            params.turn_rate_radps,
            game.robot_radius_m + game.ball_radius_m,
        )
        self._offsets: dict[int, tuple[int, float]] = {}  # By player: a report's stamp, and its time minus ours.

    def list_interceptions(
        self,
        belief: PoseBelief,
        is_fallen: bool,
        path: BallPath,
        own_ball: tuple[Track, ...],
        teammates: Sequence[PredictedTeammate],
        referee: RefereeState | None,
    ) -> tuple[Interception, ...]:
        """Return one for each robot that can play the ball, earliest first."""
        candidates = (
            self._compute_own_interception(belief, is_fallen, path, own_ball),
            *(self._compute_teammate_interception(teammate, path) for teammate in teammates),
        )
        eligible = [each for each in candidates if each]
        if referee and belief.stamp_ns - referee.stamp_ns < REFEREE_TIMEOUT_NS:
            eligible = [each for each in eligible if not self._is_penalised(each.player, referee)]
        return tuple(sorted(eligible, key=lambda each: (each.time_s, each.player)))

    def _is_penalised(self, player: int, referee: RefereeState) -> bool:
        return referee.penalised if player == self._player else any(referee.penalties[player - 1 : player])

    def _find_interception(self, path: BallPath, pose: Pose2, is_fallen: bool) -> tuple[float, float, float]:
        return find_interception(path, pose[:], self._mobility, is_fallen * self._params.get_up_time_s)

    def _compute_own_interception(
        self, belief: PoseBelief, is_fallen: bool, path: BallPath, own_ball: tuple[Track, ...]
    ) -> Interception | None:
        offset_s, is_tracking = self._params.time_to_ball_offset_s, belief.state == PoseState.TRACKING
        if is_tracking and len(path):
            time_s, x_m, y_m = self._find_interception(path, belief.pose, is_fallen)
            return Interception(self._player, time_s + offset_s, True, x_m, y_m)
        if not own_ball:
            return None
        [ball], in_robot = own_ball, np.zeros((1, PATH_ROW_SIZE))
        in_robot[:, PATH_POSITION] = ball.x, ball.y
        time_s, _, _ = self._find_interception(in_robot, Pose2(), is_fallen)
        offset_s += 0.0 if is_tracking else _RELOCALIZATION_TIME_S
        return Interception(self._player, time_s + offset_s, False, 0.0, 0.0)

    def _compute_teammate_interception(self, teammate: PredictedTeammate, path: BallPath) -> Interception | None:
        report, state, track, is_overdue = teammate
        if report.time_to_ball_s < 0 or is_overdue:
            return None
        if not (track and len(path)):
            return Interception(report.player, report.time_to_ball_s, False, 0.0, 0.0)
        time_s, x_m, y_m = self._find_interception(path, Pose2(track.x, track.y, state.heading_rad), report.fallen)
        stamp_ns, offset_s = self._offsets.get(report.player, (None, 0.0))
        if stamp_ns != report.stamp_ns:
            offset_s = report.time_to_ball_s - time_s
            self._offsets[report.player] = report.stamp_ns, offset_s
        return Interception(report.player, max(time_s + offset_s, 0.0), True, x_m, y_m)
