"""The speed benchmarks measure what they claim to. No test here asserts a speed."""

from helpers import run_benchmark

from benchmarks.command_speed import measure_command_speed
from benchmarks.library_speed import measure_library_speed
from benchmarks.team_speed import TeamScenario, measure_team_speed
from benchmarks.vision_speed import measure_vision_speed


def ignore_progress(description, fraction):
    pass


def test_vision_speed_reports_more_memory_for_larger_image():
    table = measure_vision_speed([(160, 120), (800, 600)], None, ignore_progress)
    assert table["800x600 all vision"]["MB"] > table["160x120 all vision"]["MB"]
    assert all(row["ms"] > 0 and row["times the baseline"] > 0 for row in table.values())


def test_team_speed_reports_positive_metrics():
    table = measure_team_speed([TeamScenario(2, "hsl-l", 3)], ignore_progress)
    assert min(table["2 a side on hsl-l, 3 times the clutter"].values()) > 0


def test_command_speed_excludes_memory_of_benchmark_process():
    table = measure_command_speed(["--help", "detect one image"], ignore_progress)
    assert table["--help"].keys() == {"s", "MB", "times the baseline"}
    assert table["--help"]["MB"] < 60 < table["detect one image"]["MB x10"]


def test_command_speed_rejects_unknown_command():
    assert "dance: is not one of" in run_benchmark("commands", "dance", expected_status=2).stderr


def test_library_speed_compares_script_with_command():
    [row] = measure_library_speed(["import"], ignore_progress, round_count=1).values()
    assert min(row["command s"], row["script s"], row["script MB"]) > 0
