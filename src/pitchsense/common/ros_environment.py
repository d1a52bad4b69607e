"""The environment variables that select the ROS installation, the middleware and the DDS discovery range."""

import json
import os
import re
import secrets
import sys
from pathlib import Path

_SAVED_ENVIRONMENT_VARIABLE = "PITCHSENSE_SOURCED_ROS"
_ROS_RANGE_VARIABLE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_EXPLICIT_RANGE_VARIABLE = "PITCHSENSE_DISCOVERY_RANGE"
_MIDDLEWARE_VARIABLE = "RMW_IMPLEMENTATION"
_PRIVATE_DOMAIN_VARIABLE = "PITCHSENSE_PRIVATE_DOMAIN"
_WHEELS_MODULE = "ros_wheels_bootstrapper"  # A .pth file of the ROS wheels imports it at start-up.
_WHEELS_MIDDLEWARE = "rmw_fastrtps_cpp"
_BRIDGE_ADVICE = "Build the bridge to use your own ROS: see docs/install.md"
# These ignore ROS_AUTOMATIC_DISCOVERY_RANGE, and their nodes can crash on a later distribution's discovery traffic.
_EARLY_DISTRIBUTIONS = "foxy", "galactic", "humble"
_PYTHON_DIRECTORY = re.compile(r"python3\.\d+")
MAX_DOMAIN_ID = 101  # The DDS ports of higher domains are in Linux's ephemeral range, and may be in use.
# For each search path, the glob patterns that identify one of its directories as part of a ROS installation.
_ROS_PATTERNS = {
    "PYTHONPATH": ("rclpy", "rospy", "*_msgs"),
    "LD_LIBRARY_PATH": ("librcl*", "librmw*", "libfast*", "*rosidl*"),
    "AMENT_PREFIX_PATH": ("share/rclpy", "share/rmw*", "share/*_msgs"),
}


def restart_without_sourced_ros() -> None:
    """Re-execute this process without the paths of a sourced ROS distribution, unless colcon built it for that one.

    Changing os.environ is not enough, because the dynamic loader reads LD_LIBRARY_PATH only at start-up.
    """
    has_generated_messages = (Path(__file__).parents[1] / "msg").is_dir()
    if has_generated_messages and _WHEELS_MODULE not in sys.modules:
        return
    changes = {}
    for name, patterns in _ROS_PATTERNS.items():
        entries = os.environ.get(name, "").split(os.pathsep)
        remaining = [entry for entry in entries if not (entry and _is_other_ros_directory(Path(entry), patterns))]
        if name == "PYTHONPATH":
            remaining = [entry for entry in remaining if not _is_for_other_python(Path(entry))]
        if remaining != entries:
            changes[name] = os.pathsep.join(remaining or [sys.prefix] * (name == "AMENT_PREFIX_PATH"))
    if changes:
        original_values = json.dumps({name: os.environ[name] for name in changes})
        os.execve(sys.executable, sys.orig_argv, os.environ | changes | {_SAVED_ENVIRONMENT_VARIABLE: original_values})


def get_sourced_environment() -> dict[str, str]:
    """Return the original values of the variables that `restart_without_sourced_ros` changed.

    They are for the sourced distribution's own programs, such as rviz2, so the paths under sys.prefix are left out.
    """
    original_values: dict[str, str] = json.loads(os.environ.get(_SAVED_ENVIRONMENT_VARIABLE, "{}"))
    return {
        name: os.pathsep.join(entry for entry in text.split(os.pathsep) if not Path(entry).is_relative_to(sys.prefix))
        for name, text in original_values.items()
    }


def prepare_in_process_ros() -> None:
    """Select the middleware and the discovery range for rclpy in this process. The bridge uses the user's own.

    Each setting that is replaced is reported on stderr.
    """
    warnings = _limit_discovery()
    if _WHEELS_MODULE in sys.modules:
        warnings += _select_middleware_of_wheels() + _check_distribution()
    for warning in warnings:
        print(f"pitchsense: {warning}", file=sys.stderr)


def _limit_discovery() -> list[str]:
    """Limit DDS discovery to this machine, unless the user has chosen another range. Return the warnings.

    Sourcing a ROS distribution sets the range to SUBNET, so with ROS_DISTRO set that value may not be a choice.
    """
    ros_range, explicit_range = os.environ.get(_ROS_RANGE_VARIABLE, ""), os.environ.get(_EXPLICIT_RANGE_VARIABLE)
    is_default = not ros_range or (ros_range == "SUBNET" and "ROS_DISTRO" in os.environ)
    os.environ[_ROS_RANGE_VARIABLE] = explicit_range or ("LOCALHOST" if is_default else ros_range)
    if explicit_range or not (ros_range and is_default):
        return []
    return [
        f"using {_ROS_RANGE_VARIABLE}=LOCALHOST instead of SUBNET, so other machines cannot see this node. "
        f"Set {_EXPLICIT_RANGE_VARIABLE} to SUBNET or LOCALHOST to choose"
    ]


def _select_middleware_of_wheels() -> list[str]:
    middleware = os.environ.get(_MIDDLEWARE_VARIABLE) or _WHEELS_MIDDLEWARE
    if middleware.startswith("rmw_fastrtps"):
        return []
    os.environ[_MIDDLEWARE_VARIABLE] = _WHEELS_MIDDLEWARE
    effect = "may" if "dds" in middleware else "will"
    return [
        f"using {_MIDDLEWARE_VARIABLE}={_WHEELS_MIDDLEWARE} instead of {middleware}, which the ROS wheels lack. "
        f"Your own nodes {effect} not reach this one. {_BRIDGE_ADVICE}"
    ]


def _check_distribution() -> list[str]:
    distribution = os.environ.get("ROS_DISTRO")
    if distribution not in _EARLY_DISTRIBUTIONS or _PRIVATE_DOMAIN_VARIABLE in os.environ:
        return []
    return [f"this node runs on Kilted, whose discovery traffic can crash nodes of {distribution}. {_BRIDGE_ADVICE}"]


def use_private_domain(domain_id: int | None = None) -> int:
    """Confine this process and its children to a domain on this machine, and return its id.

    The default is a random domain. It is never 0, where the user's robots are likely to be.
    """
    domain_id = 1 + secrets.randbelow(MAX_DOMAIN_ID) if domain_id is None else domain_id
    os.environ |= {
        _ROS_RANGE_VARIABLE: "LOCALHOST",
        _EXPLICIT_RANGE_VARIABLE: "LOCALHOST",
        "ROS_DOMAIN_ID": str(domain_id),
        "ROS_STATIC_PEERS": "",
        _PRIVATE_DOMAIN_VARIABLE: "1",
    }
    if os.environ.get("ROS_DISTRO") in _EARLY_DISTRIBUTIONS:
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    return domain_id


def _is_for_other_python(directory: Path) -> bool:
    """A robot's PYTHONPATH may list the libraries of its own Python, which would hide those of this one."""
    own_name = f"python3.{sys.version_info.minor}"
    return any(_PYTHON_DIRECTORY.fullmatch(name) and name != own_name for name in directory.parts)


def _is_other_ros_directory(directory: Path, patterns: tuple[str, ...]) -> bool:
    # All packages of a colcon workspace that contains this package were built against the same ROS.
    workspaces = [parent for parent in Path(__file__).parents if (parent / ".colcon_install_layout").exists()]
    is_compatible = any(directory.is_relative_to(prefix) for prefix in [Path(sys.prefix), *workspaces])
    return not is_compatible and any(next(directory.glob(pattern), None) for pattern in patterns)
