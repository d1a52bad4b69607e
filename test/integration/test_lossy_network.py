"""Two robots in separate network namespaces, connected by a relay with packet loss, delay and a partition."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from pitchsense.config.robot import format_parameter_file
from pitchsense.ros.compat.launcher import build_node_commands, run_child_processes

HOST_PROGRAM = str(Path(__file__).with_name("network_hosts.py"))


def run_ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


@pytest.fixture
def hosts():
    """Yield the command prefix for each namespace. Each robot's is linked only to the relay's."""
    names = [f"pitchsense-{os.getpid()}-{name}" for name in ("relay", 1, 2)]
    with ExitStack() as exit_stack:
        try:
            for name in names:
                run_ip("netns", "add", name)
                exit_stack.callback(run_ip, "netns", "delete", name)
        except FileNotFoundError, subprocess.CalledProcessError:
            pytest.skip("needs iproute2, and permission to create network namespaces")
        for player, name in enumerate(names[1:], 1):
            run_ip("-n", name, "link", "add", "wifi", "type", "veth", "peer", f"to{player}", "netns", names[0])
            for host, device, host_number in ((name, "wifi", 2), (names[0], f"to{player}", 1)):
                run_ip(
                    "-n", host, "address", "add", f"10.77.{player}.{host_number}/24", "broadcast", "+", "dev", device
                )
                run_ip("-n", host, "link", "set", device, "up")
                run_ip("-n", host, "link", "set", "lo", "up")
        yield [["ip", "netns", "exec", name] for name in names]


def test_reports_keep_order_and_stamps_on_lossy_network_and_resume_after_partition(hosts, tmp_path):
    commands = {"relay": [*hosts[0], sys.executable, HOST_PROGRAM, "relay", str(tmp_path)]}
    for player in (1, 2):
        values = {"team.player": player, "team.key": "secret", "network.address": f"10.77.{player}.255"}
        (tmp_path / f"{player}.yaml").write_text(format_parameter_file(values))
        node_commands = build_node_commands(
            "robot.launch.xml", {"params": str(tmp_path / f"{player}.yaml"), "namespace": f"r{player}"}
        )
        commands[f"link {player}"] = [*hosts[player], *node_commands[f"/r{player}/team_link"]]
        commands[player] = [*hosts[player], sys.executable, HOST_PROGRAM, "robot", str(tmp_path), str(player)]
    with run_child_processes(commands, {"ROS_DOMAIN_ID": "101"}) as processes:
        assert [processes[player].wait(180) for player in (1, 2)] == [0, 0]
    partition_start_s, partition_end_s = json.loads((tmp_path / "partition.json").read_text())
    for player in (1, 2):
        received = json.loads((tmp_path / f"received{player}.json").read_text())
        send_times_s = [sent_s for sent_s, _ in received]
        assert send_times_s == sorted(set(send_times_s))
        assert min(send_times_s) < partition_start_s < partition_end_s < max(send_times_s)
        assert not any(partition_start_s + 0.5 < sent_s < partition_end_s - 0.5 for sent_s in send_times_s)
        errors_s = sorted(abs(stamp_s - sent_s) for sent_s, stamp_s in received[-30:])
        assert errors_s[15] < 0.05  # The median. The delay is at least 0.15 s.
