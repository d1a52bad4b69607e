import pytest

from pitchsense.config.robot import make_config
from pitchsense.ros.udp_socket import get_team_address


@pytest.mark.parametrize(("use_sim_time", "expected_address"), [(True, "127.255.255.255"), (False, "192.0.2.255")])
def test_team_address_is_loopback_only_with_sim_time(ros, use_sim_time, expected_address):
    node = ros.open_node(arguments=["--ros-args", "-p", f"use_sim_time:={use_sim_time}"])
    config = make_config({"network.address": "192.0.2.255", "team.id": 7})
    assert get_team_address(node, config) == (expected_address, 10_007)
