import subprocess
import sys

SCRIPT = """
import signal, sys
from pitchsense.ros.main import run_node

def raise_error():
    try:
        if sys.argv[1] == "interrupted":
            signal.raise_signal(signal.SIGINT)
    finally:
        raise RuntimeError("like an error from rclpy's C code")

sys.exit(run_node(raise_error))
"""


def test_node_exits_cleanly_only_if_error_follows_interrupt():
    stopped, crashed = (
        subprocess.run([sys.executable, "-c", SCRIPT, mode], capture_output=True, text=True)
        for mode in ("interrupted", "uninterrupted")
    )
    assert (stopped.returncode, stopped.stderr) == (0, "")
    assert crashed.returncode == 1
    assert "RuntimeError" in crashed.stderr
