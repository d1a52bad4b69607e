import mmap
import os
from pathlib import Path

import pytest

from pitchsense.ros.compat.shared_memory_port import PortDeletedError, PortMonitor, use_profile_with_random_port

PROFILES_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE"


def map_new_file(path):
    path.unlink(missing_ok=True)
    path.write_bytes(bytes(8))
    with path.open("r+b") as file:
        return mmap.mmap(file.fileno(), 0)


def check_repeatedly(monitor):
    for _ in range(5):
        monitor.check_port()


@pytest.fixture
def port_path(tmp_path):
    (tmp_path / "fastdds_port7411_el").touch()
    return tmp_path / "fastdds_port7411"


@pytest.mark.parametrize("is_recreated", [False, True])
def test_monitor_raises_when_sender_deletes_mapped_port(port_path, is_recreated):
    with map_new_file(port_path):
        check_repeatedly(monitor := PortMonitor(port_path, os.getpid()))
        port_path.unlink()
        if is_recreated:
            port_path.touch()
        with pytest.raises(PortDeletedError, match="fastdds_port7411"):
            check_repeatedly(monitor)


def test_monitor_accepts_port_that_listener_has_regenerated(port_path):
    monitor = PortMonitor(port_path, os.getpid())
    for _ in range(4):
        with map_new_file(port_path):
            monitor.check_port()
        port_path.unlink()
        monitor.check_port()


def test_monitor_accepts_removal_of_all_files_at_logout(port_path):
    with map_new_file(port_path):
        for path in port_path.parent.iterdir():
            path.unlink()
        check_repeatedly(PortMonitor(port_path, os.getpid()))


@pytest.mark.parametrize(("domain_id", "has_offset"), [(101, True), (232, False)])
def test_profile_has_port_offset_that_child_processes_do_not_inherit(monkeypatch, domain_id, has_offset):
    monkeypatch.setenv(PROFILES_VARIABLE, "")
    with use_profile_with_random_port(domain_id):
        assert ("<offsetd3>" in Path(os.environ[PROFILES_VARIABLE]).read_text()) == has_offset
    assert "<offsetd3>" not in Path(os.environ[PROFILES_VARIABLE]).read_text()


def test_profile_of_user_is_not_replaced(monkeypatch):
    monkeypatch.setenv(PROFILES_VARIABLE, "team.xml")
    with use_profile_with_random_port(0):
        assert os.environ[PROFILES_VARIABLE] == "team.xml"
