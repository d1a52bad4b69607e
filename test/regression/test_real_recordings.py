"""Localization from the images of a real robot, scored by the reference scorers."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import run_cli_in_process, run_reference_scorer

from pitchsense.config.robot import read_parameters
from pitchsense.io.episodes.description import read_episode_description

BASELINE_GOSPA = {"robocin-a": 0.113, "robocin-b": 0.201}  # Of a textbook particle filter on the same line points.


def replay_and_score(shared, name, output_directory, *options, **parameters):
    recording = shared / "data" / "recordings" / name
    if parameters:
        (output_directory / "overrides.yaml").write_text(yaml.safe_dump(parameters))
        options += "--params", output_directory / "overrides.yaml"
    run_cli_in_process("replay", recording / "bag", "--out", output_directory, "--no-report", *options)
    estimates = output_directory / "estimates.csv"
    scores = run_reference_scorer(shared, "score_episode.py", recording, estimates)["self"]
    return scores | run_reference_scorer(shared, "score_confidence.py", recording / "truth.csv.gz", estimates)


def assert_confidence_is_consistent(scores):
    assert scores["confident"] >= 0.8
    assert scores["confidently_wrong"] <= 0.005
    assert 0.8 <= scores["in_ellipse"] <= 0.99


def read_diagnostics(output_directory):
    return json.loads((output_directory / "diagnostics.json").read_text())["robots"]["1"]


@pytest.mark.parametrize("name", BASELINE_GOSPA)
def test_replay_has_half_of_baseline_error_with_recorded_parameters(shared, tmp_path, name):
    scores = replay_and_score(shared, name, tmp_path, "--episode")
    assert scores["gospa"] <= round(BASELINE_GOSPA[name] / 2, 3)
    assert_confidence_is_consistent(scores)
    [latency_s] = (
        value for key, value in read_diagnostics(tmp_path)["estimates"].items() if key.endswith(".latency_s")
    )
    assert latency_s == pytest.approx(0.15, abs=0.04)
    assert len(read_episode_description(tmp_path / "episode").strokes) == 8


@pytest.mark.parametrize(("name", "error_deg"), [("robocin-a", -2), ("robocin-b", -2), ("robocin-b", 2)])
def test_replay_reaches_baseline_error_with_pitch_off_by_two_degrees(shared, tmp_path, name, error_deg):
    scores = replay_and_score(shared, name, tmp_path, camera={"mount_rpy_deg": [0.0, 16.7 + error_deg, 0.0]})
    assert scores["gospa"] <= BASELINE_GOSPA[name]
    assert_confidence_is_consistent(scores)


@pytest.mark.parametrize("name", BASELINE_GOSPA)
def test_robot_is_localized_within_five_seconds_without_initial_pose(shared, tmp_path, name):
    scores = replay_and_score(shared, name, tmp_path, kalman_localizer={"initial_pose": None})
    poses = pd.read_csv(tmp_path / "estimates.csv").query("kind == 'self'")
    assert poses.t[np.maximum(poses.var_x, poses.var_y) < 0.15**2].min() < 5
    assert_confidence_is_consistent(scores)


def test_calibration_from_one_recording_transfers_to_another(shared, tmp_path):
    calibrated_file = tmp_path / "calibrated.yaml"
    run_cli_in_process(
        "calibrate", "robot", shared / "data" / "recordings" / "robocin-a" / "bag", "--out", calibrated_file
    )
    values = read_parameters(calibrated_file)
    assert values["camera.latency_s"] == pytest.approx(0.15, abs=0.04)
    assert values["odometry.distance_scale"] == pytest.approx(1 / 1.07, abs=0.04)
    values.pop("kalman_localizer.initial_pose")
    scores = replay_and_score(shared, "robocin-b", tmp_path, **values)
    assert scores["gospa"] <= BASELINE_GOSPA["robocin-b"] / 2
    assert read_diagnostics(tmp_path)["faults"] == {}


@pytest.mark.parametrize(("name", "duration_s"), [("robocin-a", 20), ("robocin-b", 6)])
def test_doctor_notes_latency_and_finds_no_fault(shared, name, duration_s):
    recording = shared / "data" / "recordings" / name
    options = "--bag", recording / "bag", "--namespace", "/", "--seconds", duration_s
    result = run_cli_in_process("doctor", recording / "params.yaml", *options)
    assert "note       the latency of camera_optical_frame is +0." in result.stdout
    assert "WRONG" not in result.stdout
    assert "no pose" not in result.stdout  # The localizer's fault poor_fit.
