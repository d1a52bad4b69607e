"""Works around a race in Fast DDS that leaves a process unable to receive any message from the same machine.

A process receives through its port, the file /dev/shm/fastdds_portN. A sender that finds no listener on a port creates
and deletes that file and its mutex for every message. If a process opens the port meanwhile, the sender may delete the
file after it was mapped, and the listener never notices. Senders are in that state for 20 s after a subscriber was
killed, and while a subscriber is suspended. A respawned node gets its predecessor's port by default.

Observed with Fast DDS 3.2; see https://github.com/eProsima/Fast-DDS/issues/5737. Remove this module when `Port::~Port`
in SharedMemGlobal.hpp no longer deletes the named mutex.
"""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pitchsense.common.resources import get_share_directory
from pitchsense.common.ros_environment import MAX_DOMAIN_ID

CHECK_PERIOD_S = 1.0
_MAX_FAILED_CHECK_COUNT = 3  # After a suspension, Fast DDS needs a moment to replace the port itself.
PROFILES_VARIABLE, DEPRECATED_PROFILES_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"
# The data port is 7400 + 250 domain_id + offsetd3 + 2 participant_id. These offsets make it odd, unlike the discovery
# ports, and keep it in Linux's ephemeral range, where no service has a fixed port, in each domain up to MAX_DOMAIN_ID.
_PORT_OFFSETS = range(25369, 28200, 2)


class PortDeletedError(RuntimeError):
    pass


@contextmanager
def use_profile_with_random_port(domain_id: int) -> Iterator[None]:
    """Give the node that is created in this context config/fastdds.xml and a random data port.

    The port is announced by discovery, so other nodes need no configuration. A user's own profile is left as it is.
    """
    bundled_path, user_path = get_share_directory() / "config" / "fastdds.xml", os.environ.get(PROFILES_VARIABLE)
    is_bundled = not user_path or Path(user_path).resolve() == bundled_path.resolve()
    if not is_bundled or DEPRECATED_PROFILES_VARIABLE in os.environ:
        yield
        return
    offset = secrets.choice(_PORT_OFFSETS)
    port_element = f"<port><offsetd3>{offset}</offsetd3></port>" if domain_id <= MAX_DOMAIN_ID else ""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as profile:
        print(bundled_path.read_text("utf-8").replace("<rtps>", f"<rtps>{port_element}"), file=profile, flush=True)
        os.environ[PROFILES_VARIABLE] = profile.name
        try:
            yield
        finally:
            os.environ[PROFILES_VARIABLE] = str(bundled_path)  # Child processes must not inherit the port.


def find_data_port(pid: int) -> Path | None:
    """Return the file of the data port that process `pid` has locked, or None if it uses no shared memory."""
    ports = []
    for descriptor in Path(f"/proc/{pid}/fd").glob("*"):  # Empty if the process has died.
        with suppress(FileNotFoundError):  # The descriptor was closed meanwhile.
            if match := re.fullmatch(r"(/dev/shm/fast\w+_port(\d+))_el", str(descriptor.readlink())):
                ports.append((int(match[2]), Path(match[1])))
    return max(ports)[1] if ports else None  # The port for the ROS graph has a lower number.


class PortMonitor:
    """Detects that the process `pid` listens on a deleted file. Only a new process recovers from that."""

    def __init__(self, port_path: Path, pid: int) -> None:
        self._port_path, self._pid = port_path, pid
        self._verified_inode: int | None = None
        self._failed_check_count = 0

    def check_port(self) -> None:
        """Call every CHECK_PERIOD_S. Raises PortDeletedError."""
        self._failed_check_count = 0 if self._is_reachable() else self._failed_check_count + 1
        if self._failed_check_count >= _MAX_FAILED_CHECK_COUNT:
            raise PortDeletedError(
                f"the node receives no messages, because Fast DDS deleted its port {self._port_path}"
            )

    def _is_reachable(self) -> bool:
        # At logout, systemd deletes all of a user's files in /dev/shm. Senders keep their mappings and still reach this
        # process, whereas a new process could not reach the others.
        if not Path(f"{self._port_path}_el").exists():
            return True
        try:
            inode = self._port_path.stat().st_ino
        except FileNotFoundError:
            return False
        if inode == self._verified_inode:  # Reading the mappings takes milliseconds.
            return True
        mappings = Path(f"/proc/{self._pid}/maps").read_bytes()
        is_mapped, is_deleted_mapped = (bytes(self._port_path) + end in mappings for end in (b"\n", b" (deleted)\n"))
        if is_mapped and not is_deleted_mapped:  # With both, the current file may be mapped only for sending.
            self._verified_inode = inode
        return is_mapped
