import numpy as np
import pytest
from helpers import make_camera_image, run_cli_in_process, run_reference_scorer

from benchmarks.robot_accuracy import evaluate_robot_detector
from pitchsense.common.errors import InputError
from pitchsense.common.parameters import validate_parameters
from pitchsense.tools.simulation.rendering.labels import compute_robot_boxes
from pitchsense.tools.simulation.staging.frames import render_staged_frames
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import BOX_SCORE, BOX_SIZE
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.legacy.robot_model import (
    convert_to_log_opponent_color,
    normalize_patches,
)
from pitchsense.vision.robots.detector import RobotDetector, RobotDetectorParams


@pytest.fixture(scope="module")
def detector():
    params = RobotDetectorParams(teammate_jerseys=["blue"], opponent_jerseys=["red"])
    return RobotDetector(params, GameParams(robot_radius_m=0.2))


@pytest.fixture(scope="module")
def rendered_frames(shots):
    _, rendered_frames = shots
    return rendered_frames


def test_normalize_patches_matches_reference_implementation(rng):
    patches = rng.integers(0, 256, (2, 8, 8, 3), np.uint8)
    expected = convert_to_log_opponent_color(patches)
    luminance, _, _ = np.moveaxis(expected, -1, 0)
    luminance -= luminance.mean(axis=(1, 2), keepdims=True)
    luminance /= np.sqrt(luminance.var(axis=(1, 2), keepdims=True) + 0.02)
    assert normalize_patches(patches) == pytest.approx(expected, abs=1e-4)


def test_detector_localizes_and_classifies_robots_in_rendered_match(detector, rendered_frames):
    metrics = evaluate_robot_detector(detector, rendered_frames, fallen=False)
    assert metrics["robots within 7 m"] > 50
    assert metrics["recall"] > 0.8
    assert metrics["false positives per frame"] < 0.1
    assert 0 < metrics["range bias, median (m)"] < 0.2  # The feet are nearer than the center, by up to a radius.
    assert abs(metrics["lateral bias, median (m)"]) < 0.03
    assert metrics["team accuracy"] > 0.85


def test_detector_detects_fallen_robots(detector):
    rendered_frames = [staged.frame for staged in render_staged_frames(30, seed=1)]
    assert evaluate_robot_detector(detector, rendered_frames, fallen=True)["recall"] > 0.5


@pytest.mark.parametrize("with_geometry", [True, False])
def test_detector_ignores_robots_beyond_boundary(detector, rendered_frames, with_geometry):
    image = make_camera_image(max(rendered_frames, key=lambda each: len(compute_robot_boxes(each))), with_geometry)
    all_u, _ = detector.detect_robots(image, None).foot_pixels.T
    right_u, _ = detector.detect_robots(image, np.where(np.arange(640) < np.median(all_u), 480, 0)).foot_pixels.T
    assert 0 < len(right_u) < len(all_u)
    assert right_u.min() > all_u.min()
    assert not len(detector.detect_robots(image, np.full(640, 480.0)).boxes)


def test_detector_returns_superset_at_threshold_zero(detector, rendered_frames):
    image = make_camera_image(rendered_frames[0], with_geometry=False)
    all_boxes, default_boxes = detector.detect_robots(image, None, 0).boxes, detector.detect_robots(image, None).boxes
    assert len(all_boxes) > len(default_boxes) > 0
    assert np.array_equal(all_boxes[all_boxes[:, BOX_SCORE] >= 0.3], default_boxes)


@pytest.mark.parametrize("shape", [(1, 1), (2, 700, 3), (700, 3), (13, 17, 3), (481, 643), (1080, 1920, 3)])
def test_detector_returns_valid_arrays_for_any_image_shape(detector, rendered_frames, rng, shape):
    for geometry in (None, make_camera_image(rendered_frames[0]).geometry):
        noise_image = CameraImage(0, "", rng.integers(0, 256, shape, np.uint8), geometry)
        boxes, foot_pixels, probabilities = detector.detect_robots(noise_image, None, 0)
        count = len(boxes)
        assert (boxes.shape, foot_pixels.shape, probabilities.shape) == ((count, BOX_SIZE), (count, 2), (count,))
        assert np.isfinite(boxes).all()
        assert not len(detector.detect_robots(CameraImage(0, "", np.zeros(shape, np.uint8), geometry), None).boxes)


def test_unknown_jersey_color_is_rejected_with_list_of_valid_names():
    with pytest.raises(InputError, match=r"teammate_jerseys.*magenta"):
        validate_parameters(RobotDetectorParams, {"teammate_jerseys": ["mauve"]}, "robot.yaml")


@pytest.mark.parametrize(("dataset", "model"), [("nao-val", "default"), ("msl-val", "msl")])
def test_average_precision_is_high_on_real_images_of_other_venues(shared, tmp_path, dataset, model):
    directory, output_file = shared / "data" / "frames" / dataset, tmp_path / "detections.json"
    options = "--category", "robot", "--model", model, "--threshold", 0
    run_cli_in_process("detect", directory / "images", "--out", output_file, *options)
    assert (
        run_reference_scorer(shared, "score_boxes.py", directory / "labels.json", output_file, "robot")["ap50"] > 0.65
    )
