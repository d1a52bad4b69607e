"""The example keeper and striker as processes, in lockstep with the simulated match over DDS."""

import cmath
import sys

import pytest
from helpers import PROJECT_DIRECTORY
from pitchsense.msg import RefereeState

from pitchsense.config.robot import FrameIds
from pitchsense.ros.encode import encode_message, get_message_class
from pitchsense.tools.simulation.closed_loop import ClosedLoopMatch
from pitchsense.tools.simulation.match import AWAY_TEAM, RobotCommand
from pitchsense.tools.simulation.ros.command_subscriber import CommandSubscriber
from pitchsense.types.estimates import World

KEEPER, STRIKER = 1, 3
COMMAND_TOPICS = "cmd_vel", "cmd_head", "cmd_kick"


class ExampleMatch:
    """The match advances when both examples have answered the last world. All other robots stand still."""

    def __init__(self, ros, seed=0):
        self._ros, self._node = ros, ros.open_node()
        examples = {KEEPER: "keeper", STRIKER: "striker"}
        ros.start_processes(
            {
                name: [
                    sys.executable,
                    f"{PROJECT_DIRECTORY}/examples/{name}.py",
                    "--ros-args",
                    "-r",
                    f"__ns:=/r{player}",
                ]
                for player, name in examples.items()
            }
        )
        self._subscribers = {player: CommandSubscriber(self._node, f"r{player}") for player in examples}
        self._publishers = {
            player: self._node.create_publisher(get_message_class(World), f"/r{player}/world", 1) for player in examples
        }
        match = ClosedLoopMatch(60, seed)
        self.control = match.control
        self.control.has_open_goals = self.control.is_away_team_stopped = True
        self.control.commands[2] = RobotCommand((0j, 0.0), kick_velocity=0j)
        self.control.commands |= {player: each.command for player, each in self._subscribers.items()}
        self._steps = match.play_steps()
        state, self.worlds = next(self._steps)
        self.states = [state]
        ros.wait_until(lambda: all(self._count_commands()), self.publish_worlds)  # Discovery.

    def publish_worlds(self):
        for player, publisher in self._publishers.items():
            publisher.publish(encode_message(self.worlds[player], FrameIds()))

    def play_until(self, condition, duration_s):
        """Return the states until `condition` holds for one, or `duration_s` of simulated time has passed."""
        start_index, end_s = len(self.states), self.states[-1].t_s + duration_s
        while self.states[-1].t_s < end_s and not condition(self.states[-1]):
            self._exchange_messages()
            state, self.worlds = next(self._steps)
            self.states.append(state)
        return self.states[start_index:]

    def _count_commands(self):
        return [each.message_counts[topic] for each in self._subscribers.values() for topic in COMMAND_TOPICS]

    def _exchange_messages(self):
        previous_counts = self._count_commands()
        self.publish_worlds()

        def are_all_answered():
            for _ in previous_counts:  # The harness's own poll period would slow each step down.
                if all(new > old for new, old in zip(self._count_commands(), previous_counts, strict=True)):
                    return True
                self._node.spin_once(0.02)
            return False

        self._ros.wait_until(are_all_answered)


@pytest.fixture
def match(ros):
    return ExampleMatch(ros)


def test_keeper_blocks_shot_and_striker_finds_moved_ball_and_scores(match):
    shot_start, shot_end = -1.2 - 2.4j, -4.5 - 0.55j  # It would miss a keeper that only guards the goal's middle.
    match.control.ball_placement = shot_start, 0j
    match.play_until(lambda _: False, 2)
    match.control.ball_placement = shot_start, cmath.rect(2.5, cmath.phase(shot_end - shot_start))
    states = match.play_until(lambda state: state.ball.real < -3 and state.ball_velocity.real >= 0, 4)
    assert states[-1].score == (0, 0)
    assert min(abs(state.ball - state.players[KEEPER - 1].position) for state in states) < 0.45

    match.control.ball_placement = 2.2 + 1j, 0j
    states = match.play_until(lambda state: state.score != (0, 0), 30)
    assert states[-1].score == (1, 0)
    opponents = [player.position for player in states[-1].players if player.side == AWAY_TEAM]
    assert min(abs(state.players[STRIKER - 1].position - each) for state in states for each in opponents) > 0.61
    assert states[-1].players[KEEPER - 1].position.real < -3.4


def test_striker_stands_still_while_referee_has_stopped_play(ros, match):
    command = match.control.commands[STRIKER]
    publisher = ros.node.create_publisher(RefereeState, f"/r{STRIKER}/referee", 1)
    match.play_until(lambda _: False, 1)
    assert abs(command.velocity[0]) > 0.1
    stop = RefereeState(state=RefereeState.PLAYING, stopped=True)
    ros.wait_until(lambda: command.velocity == (0j, 0.0), lambda: publisher.publish(stop))
    states = match.play_until(lambda _: False, 2)
    assert abs(states[-1].players[STRIKER - 1].position - states[-10].players[STRIKER - 1].position) < 1e-6
    resumed = RefereeState(state=RefereeState.PLAYING)
    ros.wait_until(lambda: command.velocity != (0j, 0.0), lambda: (publisher.publish(resumed), match.publish_worlds()))
