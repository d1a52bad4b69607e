"""The parameter file of the simulated team."""

from pathlib import Path

import yaml

from pitchsense.common.yaml_loader import read_yaml
from pitchsense.config.robot import RobotConfig, make_config, read_parameters
from pitchsense.tools.simulation.match import START_POSES
from pitchsense.tools.simulation.simulator import TEAM_PARAMETERS_PATH


def write_team_parameters(directory: Path, port: int = 0) -> dict[str, RobotConfig]:
    """Write params.yaml with `port` as network.port, and return each robot's configuration by namespace."""
    content = read_yaml(TEAM_PARAMETERS_PATH)
    content["/**"]["ros__parameters"]["network"]["port"] = port
    (directory / "params.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return read_team_configs(directory / "params.yaml")


def read_team_configs(path: Path) -> dict[str, RobotConfig]:
    """Return the configuration of each simulated robot, by namespace."""
    namespaces = [f"robot{player}" for player in range(1, len(START_POSES) + 1)]
    return {namespace: make_config(read_parameters(path, namespace)) for namespace in namespaces}
