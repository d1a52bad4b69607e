"""Recording, Pipeline, replay_recording and score_estimates."""

import json
import math
from itertools import islice

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import read_scores, run_cli_in_process

from pitchsense import api
from pitchsense.api.recording import _assemble_frames
from pitchsense.types.sensors import CameraImage

PERIOD_NS = 10**8
TRUTH = {"t": [1.0], "kind": ["teammate"], "id": [1], "x": [0], "y": [0], "theta": [0]}
ESTIMATES = TRUTH | {"kind": ["self"], "robot": [1], "x": [0.1], "var_x": [1], "cov_xy": [0], "var_y": [1]}


@pytest.fixture(scope="module")
def robot_frames(match_bag):
    return list(islice(api.Recording(match_bag).read_frames(2), 6))


def test_table_and_scores_equal_files_of_replay_command(episode, tmp_path):
    run_cli_in_process("replay", episode, "--out", tmp_path, "--link", "hsl", "--seed", 3, "--no-report")
    recording = api.Recording(episode, overrides={"team.link": "hsl"})
    assert recording.robots == (1, 2, 3)  # A pass before that of the replay.
    table = api.replay_recording(recording, seed=3).estimates
    expected = pd.read_csv(tmp_path / "estimates.csv")
    pd.testing.assert_frame_equal(pd.DataFrame(table), expected, rtol=1e-12, atol=0)
    for truth, estimates in ((recording.truth, table), (episode, expected)):
        scores = api.score_estimates(truth, estimates)
        assert scores.metrics == read_scores(tmp_path)
        assert scores.cost == json.loads((tmp_path / "cost.json").read_text())


def test_pipeline_returns_poses_of_replay_and_corrects_mount_once(match_bag):
    overrides = {"team.link": "none", "camera.correction.pitch_deg": 1.0}
    recording, expected = api.Recording(match_bag, overrides=overrides), {}

    def store_world(robot, value):
        if robot == 2 and isinstance(value, api.World):
            expected[value.stamp_ns] = value.pose

    result = api.replay_recording(recording, on_output=store_world, keep_estimates=False)
    assert len(result.estimates) == 0
    pipeline = api.Pipeline(match_bag / "params.yaml", namespace="robot2", overrides=overrides)
    assert {
        stamp_ns: pipeline.step(stamp_ns, *rest).pose for _, stamp_ns, *rest in recording.read_frames(2)
    } == expected
    assert pipeline.detections.on_ground.lines
    assert pipeline.dropped == {}
    assert pipeline.faults.keys() == result.faults[2].keys()


def test_passes_over_one_recording_can_be_interleaved(match_bag):
    recording = api.Recording(match_bag, use_images=True)
    pairs = list(zip(recording.read_frames(1), recording.read_frames(3), strict=True))
    assert len(pairs) > 25
    assert all((first.robot, second.robot, first.stamp_ns) == (1, 3, second.stamp_ns) for first, second in pairs)


def test_frame_odometry_is_interpolated_except_across_gap():
    pixels = np.zeros((1, 1), np.uint8)
    inputs = [CameraImage(tick * PERIOD_NS, "camera", pixels) for tick in (0, 2, 5, 9, 21)]
    readings = [api.Odometry(tick * PERIOD_NS, api.Pose2(tick)) for tick in (1, 5, 20)]
    frames = _assemble_frames((1, value) for value in sorted(readings + inputs, key=lambda value: value.stamp_ns))
    assert [frame.odometry and frame.odometry.x_m for frame in frames] == [None, 2, 5, None, None]


def test_pipeline_reads_fixed_camera_from_parameters(robot_frames, tmp_path):
    frame, calibration = robot_frames[0], tmp_path / "camera.yaml"
    matrix = frame.camera.intrinsics.camera_matrix.ravel().tolist()
    calibration.write_text(yaml.safe_dump({"K": matrix, "D": [], "resolution": [640, 480]}))
    camera = {"calibration": calibration, "mount_xyz_m": np.array([0, 0, 0.85]), "mount_rpy_deg": (0, 29, 0)}
    pipeline = api.Pipeline(overrides={"platform": "sim", "camera": camera})
    pipeline.step(frame.stamp_ns, frame.image)
    assert pipeline.detections.on_ground.line_points
    pipeline = api.Pipeline(overrides={"camera": camera | {"pose_topic": "head_pose"}})
    with pytest.raises(api.InputError, match="camera: is required"):  # The mount is on a moving head.
        pipeline.step(frame.stamp_ns, frame.image)


def test_pipeline_follows_odometry_from_set_pose_and_warns_of_jump():
    pipeline = api.Pipeline()
    pipeline.set_pose((-1, 2, math.pi / 2))
    worlds = [pipeline.step(tick * 2 * PERIOD_NS, odometry=(0.05 * tick, 0, 0)) for tick in range(1, 6)]
    assert worlds[-1].pose == pytest.approx((-1, 2.2, math.pi / 2), abs=0.03)
    with pytest.warns(RuntimeWarning, match="odometry_jump.*metres and radians"):
        pipeline.step(12 * PERIOD_NS, odometry=(300, 0, 0))
    assert pipeline.dropped == {"odometry_jump": 1}


def test_rejected_step_changes_nothing(robot_frames):
    pipeline, reference = (api.Pipeline(overrides={"platform": "sim"}) for _ in range(2))
    (_, stamp_ns, image, camera, odometry), *later_frames = robot_frames
    for each in (pipeline, reference):
        each.step(stamp_ns, image, camera, odometry)
    next_ns = stamp_ns + PERIOD_NS
    for arguments, message in [
        ((next_ns / 1e9, image, camera), "stamp_ns: must be an integer .* in nanoseconds"),
        ((stamp_ns, image, camera), "must be after that of the previous image"),
        ((stamp_ns - 1, None, None, odometry), "must be after that of the previous odometry"),
        ((stamp_ns + 33, image, camera, odometry), "must be in nanoseconds, but two images are only 33 ns apart"),
        ((1_800_000_000 * 10**9, image, camera), "one clock"),
        ((next_ns, image / 255, camera, odometry), "image: must have the dtype uint8"),
        ((next_ns, image, None, odometry), "camera: is required unless"),
        ((next_ns, image, odometry), "camera: must be a Camera"),
        ((next_ns, None, camera, odometry), "image: must not be None"),
        ((next_ns, image, camera, (0, 0)), r"odometry: must have the shape \(3,\)"),
        ((next_ns, image, camera, (0, math.nan, 0)), "odometry: must be finite"),
    ]:
        with pytest.raises(api.InputError, match=message):
            pipeline.step(*arguments)
    for pose in ((-1900, 1300, 0), (0, 0, 90)):
        with pytest.raises(api.InputError, match="pose: must be within"):
            pipeline.set_pose(pose)
    for _, *readings in later_frames:
        assert pipeline.step(*readings).pose == reference.step(*readings).pose
    pipeline.step(100 * PERIOD_NS, odometry=later_frames[-1].odometry)
    with pytest.raises(api.InputError, match="older than the newest input"):
        pipeline.step(50 * PERIOD_NS, image, camera)


def test_scores_accept_dicts_of_columns():
    assert api.score_estimates(TRUTH, ESTIMATES).metrics["self"]["rmse"] == 0.1


@pytest.mark.parametrize(
    ("truth", "estimates", "message"),
    [
        (None, ESTIMATES, "truth: .*no ground truth"),
        ("missing.csv", ESTIMATES, "missing.csv: No such file"),
        (TRUTH, TRUTH, "estimates: must be a path, or a table with the columns kind, t, robot"),
        (TRUTH, np.zeros((3, 12)), "estimates: must be a path, or a table"),
        (TRUTH, ESTIMATES | {"x": ["left"]}, "the column x must consist of numbers"),
        (TRUTH, ESTIMATES | {"x": [0, 1]}, "of equal length"),
        (TRUTH, ESTIMATES | {"kind": ["goal"]}, "row 0: kind must be one of"),
        (TRUTH, ESTIMATES | {"t": [1e9]}, "does not overlap"),
    ],
)
def test_invalid_table_is_rejected(truth, estimates, message):
    with pytest.raises(api.InputError, match=message):
        api.score_estimates(truth, estimates)


def test_invalid_recording_arguments_are_named(episode, match_bag):
    for call, message in [
        (lambda: api.Recording("missing"), "missing: No such file"),
        (lambda: api.Recording(episode).read_frames(), "no images"),
        (lambda: api.Recording(episode, overrides={"team.lnk": "hsl"}), "did you mean team.link"),
        (lambda: api.Recording(match_bag).read_frames("robot2"), r"player numbers \(1, 2, 3\)"),
        (lambda: api.replay_recording(episode, seed=-1), "seed: must be an integer"),
        (lambda: api.Pipeline(match_bag / "params.yaml", namespace="robot9"), "no section for the namespace robot9"),
    ]:
        with pytest.raises(api.InputError, match=message):
            call()
