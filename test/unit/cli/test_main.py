"""The registration of the commands."""

import subprocess
import sys

HEAVY_PACKAGES = {"cv2", "numba", "numpy", "optuna", "plotly", "pydantic", "rclpy", "rosbags", "scipy", "yaml"}


def test_main_module_imports_no_heavy_package():
    """Otherwise --help would be slow or need the extra `lab`, and `prepare_process` would run too late."""
    code = "import sys, pitchsense.cli.main; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert HEAVY_PACKAGES.intersection(modules) == set()
