"""Functions and constants that several test modules use."""

import gzip
import io
import json
import math
import runpy
import shutil
import socket
import struct
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from typer.testing import CliRunner

from pitchsense.cli.main import app
from pitchsense.geometry.gaussian2d import POINT_SIZE
from pitchsense.geometry.measurement_model import MEASUREMENT_STATE_SIZE, POSE_SIZE
from pitchsense.types.estimates import PoseBelief

PROJECT_DIRECTORY = Path(__file__).parents[1]
CLI_PATH = str(Path(sys.executable).with_name("pitchsense"))
EXAMPLE_FIELD_OF_VIEW = np.array([0, 0, 0.5, 0, 0.6, 0.3, 5.0])  # In the order of ground_projection's FOV_* indices.

_PROCESS_TIMEOUT_S = 600
_CONTRAST_FLOOR, _CONTRAST_SCALE = 2.5, 64
_REFEREE_PLAYER_COUNT = 20
_REFEREE_PLAYER_BYTES = {18: 2, 19: 4, 20: 3}  # By protocol version.
_OPPONENT_TEAM, _OPPONENT_PENALTIES, _OPPONENT_BUDGET = 99, {1: 5, 2: 5}, 1


def run_cli(*arguments, expected_status=0):
    """Run `pitchsense` as a subprocess, and return its CompletedProcess."""
    return _run_process([CLI_PATH, *arguments], expected_status)


def run_benchmark(*arguments, expected_status=0):
    """Run `python -m benchmarks` as a subprocess, and return its CompletedProcess."""
    return _run_process([sys.executable, "-m", "benchmarks", *arguments], expected_status, cwd=PROJECT_DIRECTORY)


def _run_process(command, expected_status, cwd=None):
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, input="", capture_output=True, text=True, timeout=_PROCESS_TIMEOUT_S
    )
    assert result.returncode == expected_status, result.stderr
    return result


def run_cli_in_process(*arguments, expected_status=0):
    """Like `run_cli`, without the seconds that a new process takes to load the kernels. InputError propagates."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == expected_status, result.stderr
    return result


def run_shared_tool(shared, name, *arguments):
    """Run a script of shared/tools and return its stdout. It runs in this process, which imports pandas only once."""
    path = str(shared / "tools" / name)
    with patch.object(sys, "argv", [path, *map(str, arguments)]), redirect_stdout(io.StringIO()) as stdout:
        runpy.run_path(path, run_name="__main__")
    return stdout.getvalue()


def run_reference_scorer(shared, name, *arguments):
    """Return the scores of a scorer in shared/tools, which shares no code with pitchsense."""
    return json.loads(run_shared_tool(shared, name, *arguments))


def read_scores(output_directory):
    return json.loads((output_directory / "scores.json").read_text())


def make_camera_image(rendered_frame, with_geometry=True):
    image = rendered_frame.readings.make_camera_image()
    return image if with_geometry else replace(image, geometry=None)


def make_gaussian_points(*positions_m, sd_m=0.05):
    """Return a point with an isotropic covariance for each (x, y)."""
    return np.array([(x, y, sd_m**2, 0, sd_m**2) for x, y in positions_m], dtype=float).reshape(-1, POINT_SIZE)


def make_pose_estimate(stamp_ns, pose, state, is_localized=True):
    """Return an estimate of `pose` with negligible covariance, for a robot whose odometry also reads `pose`."""
    return PoseBelief(
        stamp_ns,
        "camera",
        state=state,
        pose=pose,
        pose_covariance=1e-7 * np.eye(POSE_SIZE),
        mean=np.append(pose, np.zeros(MEASUREMENT_STATE_SIZE - POSE_SIZE)),
        covariance=1e-7 * np.eye(MEASUREMENT_STATE_SIZE),
        odom_from_robot=pose,
        integrated_odometry=pose,
        velocity=np.zeros(3),
        is_localized=is_localized,
        side_log_odds=4.0,
        inlier_ratio=1.0,
        pose_epoch=1,
        image_odometry=pose,
        latency_s=0.0,
        latency_sd_s=0.0,
        image_timing=np.zeros(7),
        camera_index=0,
        image_repeated=False,
        image_stale=False,
        has_field_mismatch=False,
        calibration=np.ones((16, 2)),
        noise_scales=np.ones(5),
    )


def compute_planar_distance(first, second):
    """Return the distance between two sequences that each start with x and y."""
    (first_x, first_y, *_), (second_x, second_y, *_) = first, second
    return math.hypot(first_x - second_x, first_y - second_y)


def compute_reference_channels(pixels, contrast):
    """Return the channels that the cascade search sums over a window, and the window's contrast in units of 1/64.

    `pixels` is the window with one more row and column. `contrast` names the normalization.
    """
    pixels = pixels.astype(float)
    grey = pixels[:-1, :-1]
    if contrast == "deviation":
        channels = np.array([grey, grey**2 // 256, grey**2 % 256])
        return channels, int(_CONTRAST_SCALE * np.sqrt(grey.var() + _CONTRAST_FLOOR**2))
    gradients = np.abs(pixels[:-1, 1:] - grey), np.abs(pixels[1:, :-1] - grey)
    return np.array([grey, *gradients]), int(_CONTRAST_SCALE * (sum(gradients).mean() + _CONTRAST_FLOOR))


def find_free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
        udp_socket.bind(("127.0.0.1", 0))
        _, port = udp_socket.getsockname()
        return port


def copy_episode_with_edit(episode, output_directory, edit_rows, with_truth=False):
    """Copy `episode`, replacing the lines of its percept table by `edit_rows(lines)`. Return `output_directory`."""
    output_directory.mkdir()
    shutil.copy(episode / "episode.yaml", output_directory)
    if with_truth:
        shutil.copy(episode / "truth.csv.gz", output_directory)
    header, *rows = gzip.decompress((episode / "percepts.csv.gz").read_bytes()).decode().splitlines()
    (output_directory / "percepts.csv").write_text("\n".join([header, *edit_rows(rows)]))
    return output_directory


def make_referee_packet(
    version=18, team=7, state=3, penalties=(), budget=1200, first_half=1, seconds=600, set_play=0, phase=0, kicker=None
):
    """Return a GameController packet as the leagues' C header defines it.

    `team` is the second team in it. `penalties` maps its player numbers to penalty codes, and `kicker` is the number of
    the kicking team.
    """
    game_fields = phase, state, set_play, first_half, kicker or team, seconds
    packet = struct.pack("<4s10Bhh", b"RGme", version, 0, 5, 0, 0, *game_fields, 0)
    teams = (_OPPONENT_TEAM, _OPPONENT_PENALTIES, _OPPONENT_BUDGET), (team, dict(penalties), budget)
    for team_number, team_penalties, message_budget in teams:
        packet += struct.pack("<6BHH", team_number, 0, 0, 1, 0, 0, 0, message_budget)
        for player in range(1, _REFEREE_PLAYER_COUNT + 1):
            packet += bytes([team_penalties.get(player, 0), 30, 1, 1][: _REFEREE_PLAYER_BYTES[version]])
    return packet
