"""CPU and memory use of a launcher's child processes, read from /proc, and a CPU limit for them."""

import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_THROTTLE_PERIOD_S = 0.02  # Shorter than a frame at 30 Hz.
_UTIME_AND_STIME = slice(11, 13)  # Fields 14 and 15 of /proc/PID/stat, counted from field 3, after the command name.


class NodeProcesses:
    def __init__(self, launcher: subprocess.Popen[bytes]) -> None:
        self._launcher = launcher

    @property
    def is_running(self) -> bool:
        return self._launcher.poll() is None

    def list_pids(self) -> list[int]:
        """Return the process ids of the nodes, and of their bridges."""
        return list_descendant_pids(self._launcher.pid)

    def read_cpu_time_s(self) -> float:
        """Return the user and system time of all nodes together."""
        return sum(map(read_cpu_time_s, self.list_pids()))

    def read_memory_mb(self) -> float:
        """Return the resident set size of one process, or the sum of the proportional set sizes of several."""
        pids = self.list_pids()
        pattern = re.compile(rf"^{'Pss' if len(pids) > 1 else 'Rss'}: +(\d+)", re.MULTILINE)
        return sum(int(kb) for pid in pids for kb in pattern.findall(_read_proc_file(pid, "smaps_rollup"))) / 1024

    @contextmanager
    def limit_cpu(self, fraction: float) -> Iterator[None]:
        """Emulate a CPU quota: in each period, let the nodes run for `fraction` of it and stop them for the rest."""
        stop_event, pids = threading.Event(), self.list_pids()

        def send_signal(signal_number: signal.Signals) -> None:
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal_number)

        def throttle_nodes() -> None:
            while fraction < 1 and not stop_event.wait(fraction * _THROTTLE_PERIOD_S):
                send_signal(signal.SIGSTOP)
                time.sleep((1 - fraction) * _THROTTLE_PERIOD_S)
                send_signal(signal.SIGCONT)

        thread = threading.Thread(target=throttle_nodes)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join()


def list_descendant_pids(pid: int) -> list[int]:
    children = list(map(int, _read_proc_file(pid, f"task/{pid}/children").split()))
    return children + [descendant for child in children for descendant in list_descendant_pids(child)]


def read_cpu_time_s(pid: int) -> float:
    """Return the user and system time of all threads of the process."""
    _, _, fields = _read_proc_file(pid, "stat").rpartition(")")
    return sum(map(int, fields.split()[_UTIME_AND_STIME])) / os.sysconf("SC_CLK_TCK")


def _read_proc_file(pid: int, name: str) -> str:
    return Path("/proc", str(pid), name).read_text()
