import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli_in_process

from pitchsense.geometry.field_model import load_field

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
# Each worker has one core, on which further threads only busy-wait. The workers start after this, and inherit it.
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


def pytest_addoption(parser):
    parser.addoption("--extended", action="store_true", help="Also run the tests that are marked `extended`.")


def pytest_runtest_setup(item):
    if item.get_closest_marker("extended") and not item.config.getoption("--extended"):
        pytest.skip("needs --extended")


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection scans the objects of every library that a test module imports.


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Keep both workers busy: the longest tests start first, and the bridge's last, as they wait for a build."""
    ranks = {"test_recorded_episodes.py": -1, "test_bridge.py": 1}
    items.sort(key=lambda item: ranks.get(item.path.name, 0))


@pytest.fixture(scope="session", autouse=True)
def ros_home(tmp_path_factory):
    """Keep the tests' logs and flight recordings out of the user's ROS_HOME."""
    os.environ["ROS_HOME"] = str(tmp_path_factory.mktemp("ros_home"))


@pytest.fixture(scope="session")
def shared():
    """The directory beside a maintainer's checkout that has the recorded data and the reference scorers."""
    directory = Path(__file__).parents[2] / "shared"
    if not (directory / "data").is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs the real data in ../shared/data")
    return directory


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def field():
    return load_field("spl")


@pytest.fixture(scope="session")
def episode(tmp_path_factory):
    """The directory of a simulated episode of 8 s."""
    directory = tmp_path_factory.mktemp("episode")
    run_cli_in_process("simulate", "--out", directory, "--format", "episode", "--seconds", 8, "--seed", 5)
    return directory


@pytest.fixture(scope="session")
def match_bag(tmp_path_factory):
    """The directory of a simulated match of 3 s: a bag of sensor messages, the ground truth and the parameters."""
    directory = tmp_path_factory.mktemp("match")
    run_cli_in_process("simulate", "--out", directory, "--seconds", 3)
    yield directory
    shutil.rmtree(directory / "bag")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium")
    if not executable:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture(scope="session")
def frames(tmp_path_factory):
    """The directory of a COCO dataset of rendered images, with balls and robots labelled."""
    directory = tmp_path_factory.mktemp("frames")
    run_cli_in_process("simulate", "--out", directory, "--format", "frames", "--seconds", 10, "--seed", 6)
    return directory


@pytest.fixture(scope="session")
def shots():
    """A simulation of 3 s, and the rendered frames of its second robot."""
    from pitchsense.tools.simulation.simulator import Simulation

    simulation = Simulation(3, seed=7, is_calibrated=True)
    return simulation, [frame for _, frame, *_ in simulation.render_steps()]
