"""Files that commit 0546478 wrote must open with the same results. See test/data/release_0546478/README.md."""

import json
import math
import re

import pandas as pd
import pytest
import yaml
from helpers import PROJECT_DIRECTORY, run_cli_in_process

from pitchsense.common.parameters import flatten_parameters
from pitchsense.config.migration import RENAMED_PARAMETERS
from pitchsense.config.robot import make_config, read_parameters
from pitchsense.io.episodes.estimates import read_estimates

RELEASE = PROJECT_DIRECTORY / "test/data/release_0546478"
EXPECTED = RELEASE / "expected"
ADDED_REPORT_FIELDS = (
    ', "has_field_mismatch": false, "velocity": [0.0, 0.0, 0.0], "fallen": false, "time_to_ball_s": -1.0, '
    '"first_to_ball": 0, "first_to_ball_term": 0'
)


def read_percepts(path):
    """Arrays in message rows may be flat or nested, and a report may have more fields, with their defaults."""
    percepts = pd.read_csv(path)
    return percepts.assign(
        name=percepts["name"].str.replace(rf"\[|\]|{re.escape(ADDED_REPORT_FIELDS)}", "", regex=True)
    )


def replay_to_percepts(recording, output_directory, *options):
    run_cli_in_process("replay", recording, "--out", output_directory, "--episode", "--no-report", *options)
    return read_percepts(output_directory / "episode/percepts.csv.gz")


def test_parameter_file_preserves_every_value():
    path = RELEASE / "all_parameters.yaml"
    stored = flatten_parameters(yaml.safe_load(path.read_text())["/**"]["ros__parameters"])
    assert stored.keys() >= RENAMED_PARAMETERS.keys()
    expected = {RENAMED_PARAMETERS.get(name, name): value for name, value in stored.items()}
    expected |= {"format_version": 2, "ball_tracker.preset": "default"}
    expected |= {name: pytest.approx(expected[name] * math.sqrt(30)) for name in expected if "per_sqrt_s" in name}
    loaded = flatten_parameters(make_config(read_parameters(path)).model_dump(mode="json"))
    assert {name: loaded[name] for name in expected} == expected


@pytest.mark.parametrize("category", ["ball", "robot"])
def test_model_yields_same_detections(tmp_path, category):
    options = "--category", category, "--model", RELEASE / f"models/{category}.npz", "--threshold", 0.1
    run_cli_in_process("detect", RELEASE / "images", *options, "--out", tmp_path / "detections.json")
    assert json.loads((tmp_path / "detections.json").read_text()) == [
        row | {"bbox": pytest.approx(row["bbox"], abs=0.05), "score": pytest.approx(row["score"], abs=1e-4)}
        for row in json.loads((EXPECTED / f"{category}_detections.json").read_text())
    ]


def test_bag_yields_same_percepts(tmp_path):
    percepts = replay_to_percepts(RELEASE / "match", tmp_path)
    pd.testing.assert_frame_equal(percepts, read_percepts(EXPECTED / "match_percepts.csv.gz"), check_exact=True)


def test_bag_images_and_models_give_the_same_percepts(tmp_path):
    models = {"ball_detector.model": "ball", "field_detector.robots.model": "robot"}
    models |= {"field_detector.landmark_model": "landmark"}
    params = tmp_path / "models.yaml"
    values = {name: str(RELEASE / f"models/{model}.npz") for name, model in models.items()}
    params.write_text(yaml.safe_dump(values | {"ball_detector.full_search_interval": 1}))  # As that release searched.
    percepts = replay_to_percepts(RELEASE / "match", tmp_path / "out", "--images", "--params", params)
    expected = read_percepts(EXPECTED / "match_image_percepts.csv.gz")
    # A robot that a side of the image cuts off now has a larger covariance.
    is_inflated = (expected["kind"] == "robot") & (percepts["var_y"] > expected["var_y"] + 1e-3)
    assert is_inflated.sum() == 4
    covariance_columns = ["var_x", "cov_xy", "var_y"]
    expected.loc[is_inflated, covariance_columns] = percepts.loc[is_inflated, covariance_columns]
    pd.testing.assert_frame_equal(percepts, expected, atol=1e-3)


@pytest.mark.parametrize("recording", ["flight", "episode"])
def test_recording_yields_same_inputs_and_similar_poses(tmp_path, recording):
    percepts = replay_to_percepts(RELEASE / recording, tmp_path)
    pd.testing.assert_frame_equal(percepts, read_percepts(RELEASE / "episode/percepts.csv.gz"), check_exact=True)
    # The localizer has more calibration states than it had then, so its poses are close but not identical.
    paths = tmp_path / "estimates.csv", EXPECTED / "flight_estimates.csv"
    poses, expected = (pd.read_csv(path).query("kind == 'self' and t >= 2")[["t", "x", "y"]] for path in paths)
    assert poses.to_numpy() == pytest.approx(expected.to_numpy(), abs=0.02)
    assert read_estimates(paths[0]).keys() == read_estimates(paths[1]).keys()
