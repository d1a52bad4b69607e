"""The truth command, with each type of source."""

import numpy as np
import pytest
import yaml
from helpers import compute_planar_distance, run_cli_in_process

from benchmarks.overhead_accuracy import render_overhead_video
from pitchsense.config.robot import FrameIds
from pitchsense.geometry.pose2 import Pose2
from pitchsense.io.bags.writer import write_bag
from pitchsense.io.episodes.estimates import read_truth
from pitchsense.ros.encode import encode_pose_with_covariance, serialize_for_bag
from pitchsense.tools.ground_truth.clock_offset import estimate_clock_offset
from pitchsense.tools.ground_truth.setup_file import ObjectLabel
from pitchsense.tools.ground_truth.trajectories import interpolate_trajectory
from pitchsense.tools.simulation.simulator import Simulation
from pitchsense.types.stamped import NS_PER_S

SOURCE_CLOCK_LEAD_S = 1234.56
MAX_ERROR_M = 0.03


def list_source_samples(episode):
    """Return the episode's ground truth as (time, name, x, y, theta), on the clock of a motion capture system."""
    return [
        (time_s + SOURCE_CLOCK_LEAD_S, f"{category}_{object_id:.0f}", x, y, theta)
        for time_s, objects_by_category in read_truth(episode / "truth.csv.gz").items()
        for category, objects in objects_by_category.items()
        for object_id, x, y, theta in objects
    ]


def compute_error_m(measured, trajectory, time_s):
    [expected_pose] = interpolate_trajectory(trajectory, np.array([time_s]), max_gap_s=1)
    return compute_planar_distance((measured.x, measured.y), expected_pose)


def assert_truth_matches_episode(path, episode):
    actual, expected = read_truth(path), read_truth(episode / "truth.csv.gz")
    for category in ("teammate", "opponent", "ball"):
        first_objects = {time_s: expected[time_s][category][0] for time_s in sorted(expected)}
        trajectory = np.array([(time_s, x, y, theta) for time_s, (_, x, y, theta) in first_objects.items()])
        errors_m = [compute_error_m(actual[time_s][category][0], trajectory, time_s) for time_s in actual]
        assert np.nanmedian(errors_m) < MAX_ERROR_M
    assert len(actual) > 0.9 * len(expected)


def test_pose_table_in_millimetres_is_aligned_with_robot_clock(episode, tmp_path):
    lines = [
        f"{time_s};{name};{1000 * x};{1000 * y};{theta}".replace(".", ",").replace("nan", "")
        for time_s, name, x, y, theta in list_source_samples(episode)
    ]
    (tmp_path / "vicon.csv").write_text("\r\n".join(["Take 3", "T;Name;X;Y;Theta", *lines]), "utf-8-sig")
    (tmp_path / "setup.yaml").write_text("metres_per_unit: 0.001")
    options = "--setup", tmp_path / "setup.yaml", "--robots", episode, "--out", tmp_path / "truth.csv"
    assert "Clock offset -1234.5" in run_cli_in_process("truth", tmp_path / "vicon.csv", *options).stdout
    assert_truth_matches_episode(tmp_path / "truth.csv", episode)


def test_motion_capture_bag_is_converted_with_given_offset(episode, tmp_path):
    with write_bag(tmp_path / "mocap") as write_message:
        for time_s, name, x, y, theta in list_source_samples(episode):
            stamp_ns = round(time_s * NS_PER_S)
            pose = encode_pose_with_covariance(stamp_ns, Pose2(x, y, np.nan_to_num(theta)), None, FrameIds())
            write_message(f"/vrpn/{name}/pose", stamp_ns, *serialize_for_bag(pose))
    run_cli_in_process(
        "truth", tmp_path / "mocap", "--offset", -SOURCE_CLOCK_LEAD_S, "--out", tmp_path / "truth.csv.gz"
    )
    assert_truth_matches_episode(tmp_path / "truth.csv.gz", episode)


def test_overhead_video_error_is_below_three_centimetres(tmp_path, rng):
    video = render_overhead_video(tmp_path / "ceiling.mp4", Simulation(2, seed=1), 1920, rng)
    setup = video.setup.model_dump(mode="json") | {"field": "hsl-s"}
    (tmp_path / "setup.yaml").write_text(yaml.safe_dump(setup))
    (tmp_path / "robots.yaml").write_text("platform: sim")
    options = "--setup", tmp_path / "setup.yaml", "--params", tmp_path / "robots.yaml", "--offset", video.offset_s
    run_cli_in_process("truth", tmp_path / "ceiling.mp4", *options, "--out", tmp_path / "truth.csv")
    assert (tmp_path / "truth-calibration.png").exists()
    errors_m = [
        compute_error_m(measured, video.true_trajectories[ObjectLabel(category, int(measured.id))], time_s)
        for time_s, objects_by_category in read_truth(tmp_path / "truth.csv").items()
        for category, objects in objects_by_category.items()
        for measured in objects
    ]
    assert len(errors_m) > 55
    assert np.nanpercentile(errors_m, 95) < MAX_ERROR_M


def test_clock_offset_estimation_fails_for_stationary_robots():
    stationary = {ObjectLabel("teammate", 1): np.array([(index / 10, 1, 2, 0) for index in range(200)], float)}
    with pytest.raises(ValueError, match="at no offset"):
        estimate_clock_offset(stationary, stationary)
