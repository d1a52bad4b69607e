"""The shared episodes with model errors that the parameters do not state, scored by the reference scorers."""

import json
from typing import NamedTuple

import pytest
from helpers import run_cli_in_process, run_reference_scorer, run_shared_tool

DURATION_S = 40
BASELINE_GOSPA = {"nao-a": 0.047, "msl-a": 0.055}  # Of Monte Carlo localization, without any model error.


class ReplayResult(NamedTuple):
    scores: dict
    faults_by_player: dict
    stderr: str


@pytest.fixture
def replay_with_errors(shared, tmp_path):
    def run_replay(name, **values_by_error):
        episode, output_directory = shared / "data" / "episodes" / name, tmp_path / "out"
        for error, value in values_by_error.items():
            run_shared_tool(shared, "perturb_episode.py", episode, tmp_path / error, error, value, DURATION_S)
            episode = tmp_path / error
        stderr = run_cli_in_process("replay", episode, "--out", output_directory, "--no-report").stderr
        estimates_file = output_directory / "estimates.csv"
        scores = run_reference_scorer(shared, "score_episode.py", episode, estimates_file)
        scores |= run_reference_scorer(shared, "score_confidence.py", episode / "truth.csv.gz", estimates_file)
        robots = json.loads((output_directory / "diagnostics.json").read_text())["robots"]
        return ReplayResult(scores, {int(player): robot["faults"] for player, robot in robots.items()}, stderr)

    return run_replay


@pytest.mark.parametrize(
    ("name", "error", "value"), [("msl-a", "pitch", -3), ("nao-a", "pitch", 3), ("nao-a", "latency", 0.2)]
)
def test_calibration_error_is_corrected_and_reported(replay_with_errors, name, error, value):
    scores, _, stderr = replay_with_errors(name, **{error: value})
    assert scores["self"]["gospa"] <= BASELINE_GOSPA[name]
    assert scores["self"]["in_ellipse"] >= 0.85
    assert scores["confidently_wrong"] <= 0.005
    assert f"the {error} of camera" in stderr


@pytest.mark.parametrize(("name", "ratio"), [("nao-a", 1.05), ("msl-a", 1.1)])
def test_wrong_field_size_is_reported(replay_with_errors, name, ratio):
    scores, _, stderr = replay_with_errors(name, field=ratio)
    assert scores["confidently_wrong"] <= 0.01
    assert "the field's size is not the configured one" in stderr


def test_frozen_camera_is_reported_and_creates_no_false_ball(replay_with_errors):
    scores, faults_by_player, _ = replay_with_errors("nao-a", freeze=2)
    assert scores["confidently_wrong"] <= 0.01
    assert scores["ball"]["hallucinated"] <= 0.04
    assert [player for player, faults in faults_by_player.items() if "camera.frozen" in faults] == [2]


def test_neither_foot_nor_spare_ball_becomes_team_ball(replay_with_errors):
    """Robot 2 detects its foot as a ball, and a spare ball is 0.4 m outside the field. Each counts as hallucinated."""
    assert replay_with_errors("nao-a", foot=2, spare=0.4).scores["ball"]["hallucinated"] <= 0.04
