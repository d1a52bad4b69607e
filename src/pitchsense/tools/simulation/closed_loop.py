"""The simulated match with every robot's estimators in the loop, on modelled percepts and without ROS."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pitchsense.config.robot import make_config
from pitchsense.pipeline.stage_registry import ESTIMATOR_STAGES, StageContext
from pitchsense.pipeline.team_replay import TeamReplay
from pitchsense.tools.simulation.match import START_POSES, MatchState, RobotCommand
from pitchsense.tools.simulation.percept_camera import PerceptCamera
from pitchsense.tools.simulation.simulator import START_STAMP_NS, MatchSimulation
from pitchsense.types.estimates import World
from pitchsense.types.sensors import InitialPose, Odometry
from pitchsense.types.stamped import Stamped


class ClosedLoopMatch(MatchSimulation):
    """What is written to `control` between two steps takes effect in the second."""

    def __init__(self, duration_s: float, seed: int, parameters: Mapping[str, Any] | None = None) -> None:
        super().__init__(duration_s, seed)
        self._parameters = {"platform": self.config.platform, **(parameters or {})}
        self._camera = PerceptCamera(self.field, self.config, np.random.default_rng(seed))
        self.replay = TeamReplay(ESTIMATOR_STAGES, self._make_context, seed)
        self.control.commands = {player: RobotCommand() for player in range(1, len(START_POSES) + 1)}
        self.outputs: list[tuple[int, Stamped]] = []  # Of every stage in the last step, with the player.

    def play_steps(self) -> Iterator[tuple[MatchState, dict[int, World]]]:
        """Yield each step's true state, and the world that each robot has made of its image, by player."""
        steps, worlds = self.generate_exposures(), dict[int, World]()
        for state, exposures in steps:
            inputs: list[tuple[int, Stamped]] = []
            for exposure in exposures:
                player, stamp_ns = exposure.viewer.number, exposure.stamp_ns
                if stamp_ns == START_STAMP_NS:
                    inputs.append((player, InitialPose(stamp_ns, START_POSES[player - 1])))
                inputs.append((player, Odometry(stamp_ns, exposure.odom_from_robot)))
                inputs += ((player, percepts) for percepts in self._camera.detect_percepts(exposure))
            self.outputs = list(self.replay.process_inputs(inputs))
            worlds = worlds | {player: value for player, value in self.outputs if isinstance(value, World)}
            yield state, worlds

    def _make_context(self, player: int) -> StageContext:
        return StageContext(make_config(self._parameters | {"team.player": player}), self.field)
