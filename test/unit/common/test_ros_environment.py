import os
import shutil
import subprocess
import sys

import pytest

from pitchsense.common import ros_environment
from pitchsense.common.ros_environment import prepare_in_process_ros, use_private_domain

RANGE_VARIABLE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, "LOCALHOST"),
        ({RANGE_VARIABLE: "SUBNET"}, "SUBNET"),
        ({RANGE_VARIABLE: "SUBNET", "ROS_DISTRO": "jazzy"}, "LOCALHOST"),
        ({RANGE_VARIABLE: "OFF", "ROS_DISTRO": "jazzy"}, "OFF"),
        ({RANGE_VARIABLE: "SUBNET", "ROS_DISTRO": "jazzy", "PITCHSENSE_DISCOVERY_RANGE": "SUBNET"}, "SUBNET"),
    ],
)
def test_discovery_is_localhost_unless_user_sets_range(monkeypatch, environment, expected):
    monkeypatch.setattr(os, "environ", environment.copy())
    prepare_in_process_ros()
    assert os.environ[RANGE_VARIABLE] == expected


@pytest.mark.parametrize(
    ("environment", "expected_warning"),
    [
        ({}, None),
        ({RANGE_VARIABLE: "SUBNET", "RMW_IMPLEMENTATION": "rmw_fastrtps_dynamic_cpp"}, None),
        ({RANGE_VARIABLE: "SUBNET", "ROS_DISTRO": "jazzy", "PITCHSENSE_DISCOVERY_RANGE": "LOCALHOST"}, None),
        ({RANGE_VARIABLE: "SUBNET", "ROS_DISTRO": "jazzy"}, "LOCALHOST instead of SUBNET"),
        ({"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"}, "rmw_fastrtps_cpp instead of rmw_cyclonedds_cpp"),
        ({"RMW_IMPLEMENTATION": "rmw_zenoh_cpp"}, "will not reach"),
        ({"ROS_DISTRO": "humble"}, "can crash nodes of humble"),
    ],
)
def test_replaced_setting_is_reported(monkeypatch, capsys, environment, expected_warning):
    monkeypatch.setattr(os, "environ", environment.copy())
    prepare_in_process_ros()
    warnings = capsys.readouterr().err.splitlines()
    assert [expected_warning in warning for warning in warnings] == ([True] if expected_warning else [])


def test_private_domain_on_humble_is_localhost_only(monkeypatch, capsys):
    monkeypatch.setattr(os, "environ", {"ROS_DISTRO": "humble"})
    use_private_domain()
    prepare_in_process_ros()
    assert (os.environ["ROS_LOCALHOST_ONLY"], capsys.readouterr().err) == ("1", "")


def test_restart_without_ros_wheels_saves_original_paths_and_keeps_middleware(tmp_path):
    package, libraries, distribution = (tmp_path / name for name in ("package/common", "python3.10/site", "humble"))
    for directory in (package, libraries, distribution / "rclpy"):
        directory.mkdir(parents=True)
    shutil.copy(ros_environment.__file__, package)
    program = "import os, ros_environment as module; module.restart_without_sourced_ros()\n"
    program += (
        "print(os.getenv('PYTHONPATH'), os.getenv('RMW_IMPLEMENTATION'), *module.get_sourced_environment().values())"
    )
    search_path = f"{libraries}:{package}:{distribution}"
    environment = {"PYTHONPATH": search_path, "RMW_IMPLEMENTATION": "rmw_zenoh_cpp"}
    output = subprocess.check_output([sys.executable, "-S", "-c", program], env=environment, text=True)
    assert output.split() == [str(package), "rmw_zenoh_cpp", search_path]


def test_restart_keeps_colcon_workspace_and_removes_other_distribution(tmp_path):
    package, sibling, distribution = (tmp_path / name for name in ("install/pitchsense", "install/team", "jazzy"))
    for directory in (package, sibling / "team_msgs", distribution / "rclpy"):
        directory.mkdir(parents=True)
    (tmp_path / "install/.colcon_install_layout").write_text("isolated")
    shutil.copy(ros_environment.__file__, package)
    program = "import os, ros_environment; ros_environment.restart_without_sourced_ros()\n"
    program += "print(os.getenv('PYTHONPATH'))"
    environment = os.environ | {"PYTHONPATH": f"{package}:{sibling}:{distribution}"}
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == f"{package}:{sibling}\n"
    )
