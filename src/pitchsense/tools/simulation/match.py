"""The true state of a scripted three-against-three match. Positions and velocities on the field are complex, x + iy.

Robots follow a proportional controller with speed and acceleration limits. The ball decelerates at a constant rate.
All constants were chosen by hand, to give a match with frequent kicks, occlusions and head motion.
"""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from dataclasses import field as dataclass_field
from itertools import combinations, count

import cv2
import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.pose2 import Pose2, wrap_angle
from pitchsense.types.game import GameParams

STEP_S = 0.1
START_POSES = (Pose2(-3.6, 0.0, 0.0), Pose2(-1.9, 1.3, -0.3), Pose2(-1.0, -0.5, 0.3))  # The opponents' are mirrored.
HOME_TEAM, AWAY_TEAM = 1, -1  # Values of Player.side: the sign of x at the goal that the team attacks.
NO_TEAM = 0  # The referee's side.

MAX_PAN_RAD, MAX_HEAD_RATE_RADPS = 1.2, 1.6
DEFAULT_TILT_RAD, _MAX_TILT_RAD = 0.5, 1.2  # Below the horizon.

_START_POSITION_SD_M, _START_HEADING_SD_RAD, _BALL_START_SD_M = 0.12, 0.06, 0.15  # Errors of manual placement.
_GOALKEEPER_NUMBER = 1

_MAX_SPEED_MPS, _MAX_ACCELERATION_MPS2, _MAX_YAW_RATE_RADPS = 0.5, 0.8, 1.0
_POSITION_GAIN_PER_S = 1.5
_MIN_SEPARATION_RADII = 3  # Between the centres of two robots.
_GAIT_PHASE_RAD_PER_M = 14

# The head pans towards the ball, plus a sinusoidal scan.
_MAX_BALL_PAN_RAD = 0.7
_SCAN_AMPLITUDE_RAD, _SCAN_FREQUENCY_RADPS = 0.55, 1.4

# A supporting robot targets its scaled start position, shifted towards the ball, plus a slow circular motion.
_FORMATION_SCALE, _FORMATION_BALL_GAIN, _GOALKEEPER_BALL_GAIN = 1.1, 0.45, 0.25
_ORBIT_RADIUS_M, _ORBIT_RATE_RADPS = 0.5, 0.35
_GOAL_LINE_MARGIN_M, _TOUCHLINE_MARGIN_M = 0.5, 0.4

# The referee follows the ball along a touchline, inside the field, and yields to the robots.
_REFEREE_START_X_M, _REFEREE_TOUCHLINE_MARGIN_M, _REFEREE_CLEARANCE_M = 1.0, 0.7, 0.9

BALL_DECELERATION_MPS2 = 0.7
_KICK_RANGE_M, _MAX_KICKABLE_SPEED_MPS = 0.1, 0.3  # The range is between the robot's and the ball's surfaces.
_KICK_SPEED_RANGE_MPS, _KICK_DIRECTION_SD_RAD = (1.0, 1.9), 0.35
_KICK_NORMAL_WEIGHT = 1.3  # Of the direction from robot to ball. Above the goal's weight of 1, so the ball moves away.
_MAX_KICK_SPEED_MPS, _MAX_KICK_BEARING_RAD, _COMMANDED_KICK_SD_RAD = 3.0, math.pi / 3, 0.05
_RESTITUTION = 0.4  # Of a collision between the ball and a robot.
_BALL_BOUNDARY_MARGIN_M = 0.3  # The ball is reflected this far inside the lines, so play never stops.


@dataclass
class Player:
    side: int  # HOME_TEAM, AWAY_TEAM or NO_TEAM.
    number: int
    position: complex
    heading_rad: float
    pan_rad: float = 0.0
    velocity: complex = 0j
    distance_walked_m: float = 0.0
    tilt_rad: float = DEFAULT_TILT_RAD

    @property
    def pose(self) -> Pose2:
        return Pose2(self.position.real, self.position.imag, self.heading_rad)

    @property
    def gait_phase_rad(self) -> float:
        return self.distance_walked_m * _GAIT_PHASE_RAD_PER_M


@dataclass
class MatchState:
    t_s: float
    players: list[Player]  # The home team first.
    ball: complex
    ball_rotation: Float64Array  # 3x3, from the ball's frame to the field's.
    ball_velocity: complex = 0j
    referee: Player | None = None
    score: tuple[int, int] = (0, 0)  # The home team's goals, and the away team's.


@dataclass
class RobotCommand:
    """Each value holds until it is replaced. While one is None, the script controls that part of the robot."""

    velocity: tuple[complex, float] | None = None  # In the robot frame (m/s), and the yaw rate (rad/s).
    pan_rad: float | None = None
    tilt_rad: float | None = None
    kick_velocity: complex | None = None  # To give the ball, in the robot frame (m/s). A kick resets it to zero.


@dataclass
class MatchControl:
    """The inputs of a match, which it reads at each step."""

    commands: dict[int, RobotCommand] = dataclass_field(default_factory=dict)  # By player number in the home team.
    has_open_goals: bool = False  # False: the ball is also reflected in front of the goals.
    is_away_team_stopped: bool = False
    ball_placement: tuple[complex, complex] | None = None  # A position and a velocity. Applied once.

    def get_command(self, player: Player) -> RobotCommand:
        if player.side == HOME_TEAM:
            return self.commands.get(player.number, _NO_COMMAND)
        return _STOP_COMMAND if self.is_away_team_stopped else _NO_COMMAND


_NO_COMMAND, _STOP_COMMAND = RobotCommand(), RobotCommand((0j, 0.0), kick_velocity=0j)


def get_position(pose: Pose2) -> complex:
    return complex(pose.x_m, pose.y_m)


def convert_rotation_vector(rotation_vector: Float64Array) -> Float64Array:
    """Return the 3x3 matrix of a rotation given as axis times angle."""
    matrix, _ = cv2.Rodrigues(rotation_vector)
    return np.asarray(matrix, float)


def interpolate_states(first: MatchState, second: MatchState, fraction: float) -> MatchState:
    """Return `first` with poses, head angles and the ball's position interpolated linearly towards `second`."""
    players = []
    for player, other in zip(first.players, second.players, strict=True):
        x_m, y_m, heading_rad = player.pose.interpolate_to(other.pose, fraction)
        pan_rad = player.pan_rad + fraction * (other.pan_rad - player.pan_rad)
        tilt_rad = player.tilt_rad + fraction * (other.tilt_rad - player.tilt_rad)
        players.append(
            replace(player, position=complex(x_m, y_m), heading_rad=heading_rad, pan_rad=pan_rad, tilt_rad=tilt_rad)
        )
    return replace(first, players=players, ball=first.ball + fraction * (second.ball - first.ball))


def simulate_match(
    field: Field, game: GameParams, rng: np.random.Generator, control: MatchControl | None = None
) -> Iterator[MatchState]:
    """Yield the state every STEP_S, without end."""
    control = control or MatchControl()
    players = [
        Player(
            side,
            number,
            get_position(pose) + complex(*rng.normal(0, _START_POSITION_SD_M, 2)),
            pose.heading_rad + rng.normal(0, _START_HEADING_SD_RAD),
        )
        for side, poses in ((HOME_TEAM, START_POSES), (AWAY_TEAM, [pose.get_mirror_pose() for pose in START_POSES]))
        for number, pose in enumerate(poses, 1)
    ]
    state = MatchState(0.0, players, complex(*rng.normal(0, _BALL_START_SD_M, 2)), np.eye(3))
    _, half_width_m = field.half_size_m
    referee_y_m = _REFEREE_TOUCHLINE_MARGIN_M - half_width_m
    referee = Player(NO_TEAM, 0, complex(_REFEREE_START_X_M, referee_y_m), math.pi / 2)
    phases_rad = rng.uniform(0, math.tau, len(players))
    for step in count(1):
        yield replace(state, players=[replace(player) for player in players], referee=replace(referee))
        state.t_s = step * STEP_S
        for player, phase_rad in zip(players, phases_rad, strict=True):
            command = control.get_command(player)
            _move_player(player, _choose_target(player, state, field, phase_rad), state, phase_rad, command)
        _separate_players(players, game)
        _move_referee(referee, referee_y_m, state)
        _apply_ball_contacts(state, field, game, control, rng)
        _move_ball(state, field, game, control.has_open_goals)
        if control.ball_placement:
            (state.ball, state.ball_velocity), control.ball_placement = control.ball_placement, None


def _clamp_magnitude(value: complex, max_magnitude: float) -> complex:
    return value if abs(value) <= max_magnitude else value * max_magnitude / abs(value)


def _choose_target(player: Player, state: MatchState, field: Field, phase_rad: float) -> complex:
    """Return the ball's position for each team's nearest robot, and a position in the formation for the others."""
    team = [other for other in state.players if other.side == player.side]
    if player is min(team, key=lambda other: abs(other.position - state.ball)):
        return state.ball
    start_position = get_position(START_POSES[player.number - 1]) * player.side
    if player.number == _GOALKEEPER_NUMBER:
        return start_position + _GOALKEEPER_BALL_GAIN * 1j * state.ball.imag
    orbit = cmath.rect(_ORBIT_RADIUS_M, phase_rad + _ORBIT_RATE_RADPS * state.t_s)
    target = start_position * _FORMATION_SCALE + _FORMATION_BALL_GAIN * state.ball + orbit
    half_length_m, half_width_m = field.half_size_m
    max_x_m, max_y_m = half_length_m - _GOAL_LINE_MARGIN_M, half_width_m - _TOUCHLINE_MARGIN_M
    return complex(np.clip(target.real, -max_x_m, max_x_m), np.clip(target.imag, -max_y_m, max_y_m))


def _move_player(player: Player, target: complex, state: MatchState, phase_rad: float, command: RobotCommand) -> None:
    """Advance the body and the head by STEP_S. The script walks to `target` and faces the ball."""
    if command.velocity:
        velocity_in_robot, yaw_rate_radps = command.velocity
        desired_velocity = velocity_in_robot * cmath.rect(1, player.heading_rad)
    else:
        desired_velocity = _POSITION_GAIN_PER_S * (target - player.position)
    velocity_error = _clamp_magnitude(desired_velocity, _MAX_SPEED_MPS) - player.velocity
    player.velocity += _clamp_magnitude(velocity_error, _MAX_ACCELERATION_MPS2 * STEP_S)
    player.position += player.velocity * STEP_S
    player.distance_walked_m += abs(player.velocity) * STEP_S

    ball_bearing_rad = wrap_angle(cmath.phase(state.ball - player.position) - player.heading_rad)
    turn_rad = yaw_rate_radps * STEP_S if command.velocity else ball_bearing_rad
    player.heading_rad = wrap_angle(player.heading_rad + _clamp_magnitude(turn_rad, _MAX_YAW_RATE_RADPS * STEP_S).real)

    scan_rad = _SCAN_AMPLITUDE_RAD * math.sin(phase_rad + _SCAN_FREQUENCY_RADPS * state.t_s)
    scripted_pan_rad = _clamp_magnitude(ball_bearing_rad, _MAX_BALL_PAN_RAD) + scan_rad
    target_pan_rad = _clamp_magnitude(scripted_pan_rad if command.pan_rad is None else command.pan_rad, MAX_PAN_RAD)
    player.pan_rad += _clamp_magnitude(target_pan_rad - player.pan_rad, MAX_HEAD_RATE_RADPS * STEP_S).real
    if command.tilt_rad is not None:
        target_tilt_rad = min(max(command.tilt_rad, 0.0), _MAX_TILT_RAD)
        player.tilt_rad += _clamp_magnitude(target_tilt_rad - player.tilt_rad, MAX_HEAD_RATE_RADPS * STEP_S).real


def _move_referee(referee: Player, y_m: float, state: MatchState) -> None:
    target_x_m = state.ball.real + _REFEREE_START_X_M * math.cos(_ORBIT_RATE_RADPS * state.t_s)
    _move_player(referee, complex(target_x_m, y_m), state, 0.0, _NO_COMMAND)
    for position in (state.ball, *(player.position for player in state.players)):
        offset = referee.position - position
        if abs(offset) < _REFEREE_CLEARANCE_M:
            referee.position = position + cmath.rect(_REFEREE_CLEARANCE_M, cmath.phase(offset))


def _separate_players(players: list[Player], game: GameParams) -> None:
    for first, second in combinations(players, 2):
        offset = first.position - second.position
        if (overlap_m := _MIN_SEPARATION_RADII * game.robot_radius_m - abs(offset)) > 0:
            correction = offset / abs(offset) * overlap_m / 2
            first.position, second.position = first.position + correction, second.position - correction


def _apply_ball_contacts(
    state: MatchState, field: Field, game: GameParams, control: MatchControl, rng: np.random.Generator
) -> None:
    """Let each scripted robot in range kick a slow ball towards the opposing goal, or deflect a fast one."""
    half_length_m, _ = field.half_size_m
    for player in state.players:
        offset = state.ball - player.position
        if abs(offset) >= game.robot_radius_m + game.ball_radius_m + _KICK_RANGE_M:
            continue
        if (command := control.get_command(player)).kick_velocity is not None:
            _apply_commanded_contact(state, player, command, game, rng)
        elif abs(state.ball_velocity) < _MAX_KICKABLE_SPEED_MPS:
            to_goal = player.side * half_length_m - state.ball
            direction_rad = cmath.phase(to_goal / abs(to_goal) + _KICK_NORMAL_WEIGHT * offset / abs(offset))
            direction_rad += rng.normal(0, _KICK_DIRECTION_SD_RAD)
            state.ball_velocity = cmath.rect(rng.uniform(*_KICK_SPEED_RANGE_MPS), direction_rad)
        elif (separation_rate_per_s := (state.ball_velocity / offset).real) < 0:
            state.ball_velocity -= (1 + _RESTITUTION) * separation_rate_per_s * offset


def _apply_commanded_contact(
    state: MatchState, player: Player, command: RobotCommand, game: GameParams, rng: np.random.Generator
) -> None:
    """Kick a ball that is in front of `player`, if `command` has a kick. Otherwise collide with it, which dribbles."""
    offset, forward = state.ball - player.position, cmath.rect(1, player.heading_rad)
    if command.kick_velocity and abs(cmath.phase(offset / forward)) < _MAX_KICK_BEARING_RAD:
        direction_error = cmath.rect(1, rng.normal(0, _COMMANDED_KICK_SD_RAD))
        state.ball_velocity = _clamp_magnitude(command.kick_velocity, _MAX_KICK_SPEED_MPS) * forward * direction_error
        command.kick_velocity = 0j
        return
    relative_velocity = state.ball_velocity - player.velocity
    is_touching = abs(offset + relative_velocity * STEP_S) < game.robot_radius_m + game.ball_radius_m
    if is_touching and offset and (separation_rate_per_s := (relative_velocity / offset).real) < 0:
        state.ball_velocity -= (1 + _RESTITUTION) * separation_rate_per_s * offset


def _move_ball(state: MatchState, field: Field, game: GameParams, has_open_goals: bool) -> None:
    """Advance the ball by STEP_S. It rolls without slipping. After a goal, it is at rest on the centre mark."""
    half_length_m, half_width_m = field.half_size_m
    velocity = state.ball_velocity - _clamp_magnitude(state.ball_velocity, BALL_DECELERATION_MPS2 * STEP_S)
    is_in_goal_mouth = has_open_goals and abs(state.ball.imag) < field.field.goal_width / 2
    if is_in_goal_mouth and abs(state.ball.real) > half_length_m + game.ball_radius_m:
        (home_goals, away_goals), is_home_goal = state.score, state.ball.real > 0
        state.score = home_goals + is_home_goal, away_goals + (not is_home_goal)
        state.ball = state.ball_velocity = 0j
        return
    is_at_goal_line = abs(state.ball.real) > half_length_m - _BALL_BOUNDARY_MARGIN_M
    if is_at_goal_line and not is_in_goal_mouth and state.ball.real * velocity.real > 0:
        velocity = -velocity.conjugate()
    if abs(state.ball.imag) > half_width_m - _BALL_BOUNDARY_MARGIN_M and state.ball.imag * velocity.imag > 0:
        velocity = velocity.conjugate()
    state.ball, state.ball_velocity = state.ball + velocity * STEP_S, velocity
    rotation_vector = np.array([-velocity.imag, velocity.real, 0.0]) * STEP_S / game.ball_radius_m
    state.ball_rotation = convert_rotation_vector(rotation_vector) @ state.ball_rotation
