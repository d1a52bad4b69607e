"""The replay and score commands on a simulated episode."""

import csv
import gzip
import json
import re
from typing import NamedTuple

import pytest
from helpers import copy_episode_with_edit, read_scores, run_cli, run_cli_in_process

from pitchsense.geometry.pose2 import Pose2


class Row(NamedTuple):
    """The leading columns of a line of percepts.csv or estimates.csv."""

    time_s: float
    player: int


def parse_row(line):
    time_s, player, *_ = line.split(",")
    return Row(float(time_s), int(player))


def read_estimates_text(output_directory):
    return (output_directory / "estimates.csv").read_text()


def run_replay(source, output_directory, *options):
    """Return the text of estimates.csv."""
    run_cli_in_process("replay", source, "--out", output_directory, *options)
    return read_estimates_text(output_directory)


@pytest.fixture(scope="module")
def baseline(episode, tmp_path_factory):
    """The results of the unchanged episode. A separate process writes them, so equality holds across processes."""
    output_directory = tmp_path_factory.mktemp("baseline")
    run_cli("replay", episode, "--out", output_directory)
    return output_directory


def test_replay_writes_scores_timings_packets_and_report(baseline):
    assert read_scores(baseline)["self"]["gospa"] < 0.05
    timings = json.loads((baseline / "timings.json").read_text())
    assert set(timings["opponent_tracker"]) == {"calls", "mean_ms", "p99_ms", "max_ms"}
    packets = csv.DictReader((baseline / "packets.csv").read_text().splitlines())
    assert {packet["robot"] for packet in packets} == {"1", "2", "3"}
    assert (baseline / "report.html").exists()


def test_estimates_are_identical_without_ground_truth(episode, baseline, tmp_path):
    episode_without_truth = copy_episode_with_edit(episode, tmp_path / "episode", list)
    assert run_replay(episode_without_truth, tmp_path / "out") == read_estimates_text(baseline)
    assert not (tmp_path / "out" / "scores.json").exists()
    assert (tmp_path / "out" / "report.html").exists()


def test_estimates_of_truncated_episode_are_prefix_of_full_estimates(episode, baseline, tmp_path):
    truncated_episode = copy_episode_with_edit(
        episode, tmp_path / "episode", lambda lines: [line for line in lines if parse_row(line).time_s < 5]
    )
    estimates = run_replay(truncated_episode, tmp_path / "out", "--no-report")
    assert estimates.splitlines()[-1].startswith("4.9,")
    assert read_estimates_text(baseline).startswith(estimates)


def test_invalid_readings_are_dropped_and_counted(episode, baseline, tmp_path):
    invalid_lines = "9,1,odom,,nan,0,0", "9,1,line,,inf,0,"
    edited_episode = copy_episode_with_edit(episode, tmp_path / "episode", lambda lines: [*lines, *invalid_lines])
    result = run_cli_in_process("replay", edited_episode, "--out", tmp_path / "out", "--no-report")
    assert result.stderr.count("dropped 1:") == 2
    assert read_estimates_text(tmp_path / "out") == read_estimates_text(baseline)


def test_team_link_reduces_opponent_error(episode, baseline, tmp_path):
    run_replay(episode, tmp_path, "--link", "none", "--no-report")
    assert (tmp_path / "packets.csv").read_text() == "t,robot,bytes\n"
    # Every robot detects the ball here, and the cameras' latencies have not converged, so the ball gains little.
    assert read_scores(baseline)["ball"]["gospa"] < read_scores(tmp_path)["ball"]["gospa"] + 0.035
    assert read_scores(baseline)["opponent"]["gospa"] < 0.8 * read_scores(tmp_path)["opponent"]["gospa"]


def test_robot_without_ball_detections_uses_those_of_teammates(episode, tmp_path):
    edited_episode = copy_episode_with_edit(
        episode, tmp_path / "episode", lambda lines: [line for line in lines if ",2,ball," not in line], with_truth=True
    )
    run_replay(edited_episode, tmp_path / "out", "--no-report")
    assert read_scores(tmp_path / "out")["ball"]["correct"] > 0.9


def test_score_command_agrees_with_replay(episode, baseline, tmp_path):
    run_cli_in_process("score", episode / "truth.csv.gz", baseline / "estimates.csv", "--out", tmp_path)
    assert read_scores(tmp_path) == read_scores(baseline)


def test_replay_localizes_from_images_of_simulated_bag(match_bag, tmp_path):
    run_cli_in_process("replay", match_bag, "--out", tmp_path, "--no-report")
    assert read_scores(tmp_path)["self"]["gospa"] < 0.05
    assert read_scores(tmp_path)["ball"]["correct"] > 0.7


def test_scores_are_identical_with_truth_exported_from_spreadsheet(episode, baseline, tmp_path):
    header, *rows = gzip.decompress((episode / "truth.csv.gz").read_bytes()).decode().splitlines()
    lines = [line.replace(",", ";").replace(".", ",") for line in (header.upper(), *rows)]
    (tmp_path / "truth.csv").write_text("\r\n".join(["Final", *lines, ";;;;;"]), "utf-8-sig")
    run_cli_in_process("score", tmp_path / "truth.csv", baseline / "estimates.csv", "--out", tmp_path)
    assert read_scores(tmp_path) == read_scores(baseline)
    assert (tmp_path / "cost.json").read_text() == (baseline / "cost.json").read_text()


def select_second_player(lines):
    return [line for line in lines if parse_row(line).player == 2]


def test_estimates_are_independent_of_other_robots_without_link(episode, tmp_path):
    single_robot_episode = copy_episode_with_edit(episode, tmp_path / "episode", select_second_player)
    options = "--link", "none", "--no-report"
    _, *single_robot_lines = run_replay(single_robot_episode, tmp_path / "out", *options).splitlines()
    _, *team_lines = run_replay(episode, tmp_path / "out", *options).splitlines()
    assert single_robot_lines == select_second_player(team_lines)


def reset_odometry(lines):
    """Make player 2's odometry restart from the origin at 5 s."""
    origin = None
    for line in lines:
        time_s, player, kind, name, *pose = line.split(",")
        if (player, kind) == ("2", "odom") and float(time_s) >= 5:
            origin = origin or Pose2(*map(float, pose))
            pose = map(str, origin.inverse() @ Pose2(*map(float, pose)))
        yield ",".join((time_s, player, kind, name, *pose))


def insert_non_finite_values(lines):
    """Replace x or y in every 37th line."""
    for index, line in enumerate(lines):
        time_s, player, kind, name, *values = line.split(",")
        if index % 37 == 5 and kind not in ("frame", "start"):
            values[index % 2] = ("nan", "inf", "-inf")[index % 3]
        yield ",".join((time_s, player, kind, name, *values))


def occlude_camera(lines):
    """Remove all of player 1's lines except odometry from 4 to 7 s."""
    return [line for line in lines if not re.match(r"[456](\.\d+)?,1,(?!odom)", line)]


@pytest.mark.parametrize("inject_fault", [reset_odometry, insert_non_finite_values, occlude_camera])
def test_gospa_rises_little_with_sensor_fault(episode, baseline, tmp_path, inject_fault):
    faulty_episode = copy_episode_with_edit(episode, tmp_path / "episode", inject_fault, with_truth=True)
    run_replay(faulty_episode, tmp_path, "--no-report")
    assert read_scores(tmp_path)["self"]["gospa"] < read_scores(baseline)["self"]["gospa"] + 0.02
    assert read_scores(tmp_path)["ball"]["gospa"] < read_scores(baseline)["ball"]["gospa"] + 0.02
