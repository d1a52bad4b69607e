import pytest

from pitchsense.ros.compat.launcher import build_node_commands
from pitchsense.ros.parameters import NodeParameters


@pytest.mark.parametrize(("team_line", "expected_id"), [("", 34), ("team.id: 9", 9)])
def test_robots_get_team_id_and_parameter_file_and_keep_their_identity(ros, tmp_path, team_line, expected_id):
    (tmp_path / "team.yaml").write_text(f"format_version: 2\nteam.link: hsl\nteam.player: 1\n{team_line}")
    arguments = {"params": str(tmp_path / "team.yaml"), "team_id": "34", "rviz": "false"}
    command = build_node_commands("team.launch.xml", arguments)["/robot2/composed"]
    config = NodeParameters(ros.open_node("composed", command), "composed").config
    assert (config.team.id, config.team.link, config.team.player) == (expected_id, "hsl", 2)
    assert (config.platform, config.frames.odom) == ("sim", "robot2/odom")
