from pathlib import Path
from xml.etree import ElementTree

import pytest

from pitchsense.ros.compat.image_profile import provide_image_profile

NEW_VARIABLE, OLD_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"


@pytest.fixture(autouse=True)
def unset_profile(monkeypatch):
    monkeypatch.delenv(NEW_VARIABLE, raising=False)
    monkeypatch.delenv(OLD_VARIABLE, raising=False)


@pytest.mark.parametrize(
    ("distribution", "localhost_only", "expected_variable", "expected_transports"),
    [
        ("humble", "0", OLD_VARIABLE, ["large_shared_memory", "udp"]),
        ("humble", "1", OLD_VARIABLE, ["large_shared_memory"]),
        ("jazzy", "0", OLD_VARIABLE, ["large_shared_memory", "udp"]),
        ("kilted", "0", NEW_VARIABLE, ["large_shared_memory", "udp"]),
    ],
)
def test_profile_fits_distribution(monkeypatch, distribution, localhost_only, expected_variable, expected_transports):
    monkeypatch.setenv("ROS_DISTRO", distribution)
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", localhost_only)
    with provide_image_profile() as variables:
        profile = ElementTree.parse(Path(variables[expected_variable]))
    assert [element.text for element in profile.findall(".//{*}userTransports/*")] == expected_transports


@pytest.mark.parametrize("variable", [NEW_VARIABLE, OLD_VARIABLE])
def test_profile_of_user_is_kept_under_either_name(monkeypatch, variable):
    monkeypatch.setenv(variable, "team.xml")
    with provide_image_profile() as variables:
        assert variables == {}
