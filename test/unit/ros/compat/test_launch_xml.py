import os
import sys
from pathlib import Path

import pytest

from pitchsense.common.errors import InputError
from pitchsense.common.resources import get_share_directory
from pitchsense.pipeline.stage_registry import STAGES
from pitchsense.ros.compat.launch_xml import read_launch_file
from pitchsense.tools.simulation.match import START_POSES
from pitchsense.tools.simulation.simulator import TEAM_PARAMETERS_PATH
from pitchsense.tools.simulation.team_parameters import read_team_configs

ROBOT_LAUNCH_PATH = get_share_directory() / "launch" / "robot.launch.xml"


def test_robot_launch_file_starts_each_stage_once():
    nodes = read_launch_file(ROBOT_LAUNCH_PATH, {"namespace": "r7", "camera": "true"})
    assert [(node.executable, node.name) for node in nodes] == [
        (name, f"/r7/{name}") for name in ("camera", *STAGES, "recorder")
    ]
    assert [node.executable for node in read_launch_file(ROBOT_LAUNCH_PATH, {"composed": "true"})] == ["composed"]


def test_every_node_is_installed():
    installed = {path.name for path in Path(sys.prefix, "lib", "pitchsense").iterdir() if os.access(path, os.X_OK)}
    assert installed == {"camera", *STAGES, "recorder", "composed", "simulator"}


def test_team_launch_file_starts_robots_at_simulator_start_poses():
    nodes = read_launch_file(ROBOT_LAUNCH_PATH.with_name("team.launch.xml"), {})
    expected_names = ["/simulator", "/robot1/composed", "/robot1/rviz", "/robot2/composed", "/robot3/composed"]
    assert [node.name for node in nodes] == expected_names
    configs = read_team_configs(TEAM_PARAMETERS_PATH).values()
    assert tuple(config.kalman_localizer.initial_pose for config in configs) == START_POSES


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"namespce": "a"}, "has no argument namespce"),
        ({"composed": "yes"}, "true or false"),
        ({"params": "no.yaml"}, "no.yaml"),
    ],
)
def test_error_names_invalid_launch_argument(arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_launch_file(ROBOT_LAUNCH_PATH, arguments)
