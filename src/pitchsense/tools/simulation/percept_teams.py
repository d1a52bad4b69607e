"""Two teams of SimulatedRobot, of any size and on any field: inputs for long or crowded matches without rendering."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pitchsense.config.robot import make_config
from pitchsense.geometry.field_model import load_field
from pitchsense.io.episodes.estimates import GroundTruth, GroundTruthObject
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.simulation.match import get_position
from pitchsense.tools.simulation.percept_robot import FRAME_PERIOD_NS, SimulatedRobot
from pitchsense.types.percepts import BallPercepts
from pitchsense.types.sensors import InitialPose, Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped

_MEAN_CLUTTER_COUNT = 0.1  # False balls per frame, and false robots per frame: about the rate in recorded matches.
_TRUTH_INTERVAL_FRAMES = 3  # 5 Hz.
_BALL_ORBIT_FRACTION, _BALL_ORBIT_S_PER_RAD = 0.7, 10  # The ball circles the centre at this fraction of the half width.


class SimulatedTeams:
    def __init__(self, team_size: int, field: str, clutter_factor: float = 1, seed: int = 0) -> None:
        self.parameters = {"game.field": field, "game.max_opponents": team_size, "team.size": team_size}
        self.field = load_field(field)
        self.truth: GroundTruth = {}  # Filled by generate_inputs.
        self._mean_clutter_count = clutter_factor * _MEAN_CLUTTER_COUNT
        rng, config = np.random.default_rng(seed), make_config(self.parameters)
        self._teammates = [SimulatedRobot(self.field, config, rng, clutter_factor) for _ in range(team_size)]
        self._opponents = [SimulatedRobot(self.field, config, rng) for _ in range(team_size)]

    def make_context(self, player: int) -> StageContext:
        return StageContext(make_config(self.parameters | {"team.player": player}), self.field)

    def generate_inputs(self, duration_s: float) -> Iterator[tuple[int, Stamped]]:
        """Yield player numbers and values in time order, as a recording does."""
        for player, robot in enumerate(self._teammates, 1):
            yield player, InitialPose(FRAME_PERIOD_NS, robot.pose)
        all_robots, (_, half_width_m) = (*self._teammates, *self._opponents), self.field.half_size_m
        for frame_number in range(1, round(duration_s * NS_PER_S / FRAME_PERIOD_NS) + 1):
            for robot in all_robots:
                robot.advance_frame()
            time_s = frame_number * FRAME_PERIOD_NS / NS_PER_S
            ball = cmath.rect(half_width_m * _BALL_ORBIT_FRACTION, time_s / _BALL_ORBIT_S_PER_RAD)
            if frame_number % _TRUTH_INTERVAL_FRAMES == 0:
                self.truth[time_s] = self._get_true_objects(ball)
            robot_positions = np.array([get_position(robot.pose) for robot in all_robots])
            for player, robot in enumerate(self._teammates, 1):
                percepts = robot.observe_lines()
                yield player, Odometry(robot.stamp_ns, robot.odom_from_robot)
                ball_points = robot.observe_objects([ball], self._mean_clutter_count)
                yield player, BallPercepts(percepts.stamp_ns, percepts.camera, percepts.field_of_view, ball_points)
                robot_points = robot.observe_objects(robot_positions, self._mean_clutter_count, are_robots=True)
                yield player, replace(percepts, robots=robot_points)

    def _get_true_objects(self, ball: complex) -> dict[str, list[GroundTruthObject]]:
        return {"ball": [GroundTruthObject(0, ball.real, ball.imag, math.nan)]} | {
            category: [GroundTruthObject(number, *robot.pose) for number, robot in enumerate(robots, 1)]
            for category, robots in (("teammate", self._teammates), ("opponent", self._opponents))
        }
