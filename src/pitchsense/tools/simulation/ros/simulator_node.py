"""The simulator as a node: the team's sensors in real time, and each robot's command topics."""

import sys
import time

from pitchsense.common.process import stop_requested

_MAX_DURATION_S = 24 * 3600


def run_simulator_node() -> None:
    from pitchsense.ros.context import open_node
    from pitchsense.tools.simulation.match import STEP_S
    from pitchsense.tools.simulation.ros.command_subscriber import CommandSubscriber
    from pitchsense.tools.simulation.ros.sensor_publisher import SensorPublisher
    from pitchsense.tools.simulation.simulator import TEAM_PARAMETERS_PATH, Simulation
    from pitchsense.tools.simulation.team_parameters import read_team_configs

    simulation, robots = Simulation(_MAX_DURATION_S, seed=0), read_team_configs(TEAM_PARAMETERS_PATH)
    simulation.control.has_open_goals = True

    with open_node("simulator", sys.argv, publishes_images=True) as node:
        publisher, next_step_at_s = SensorPublisher(node, robots), time.monotonic()
        for namespace, config in robots.items():
            simulation.control.commands[config.team.player] = CommandSubscriber(node, namespace).command
        publisher.wait_for_robots()
        for rendered_frames in simulation.render_steps():
            simulation.truth.clear()
            next_step_at_s = max(next_step_at_s + STEP_S, time.monotonic() + 0.01)
            publisher.publish_readings([frame.readings for frame in rendered_frames])
            node.spin_until(next_step_at_s)
            if stop_requested.is_set():
                return
