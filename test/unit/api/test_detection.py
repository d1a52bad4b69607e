"""Detector, BallTracker and Camera."""

import json
import math

import numpy as np
import pytest
from helpers import run_cli_in_process

from pitchsense import api

INTRINSICS = api.make_intrinsics(640, 480, horizontal_fov_deg=90)
CAMERA = api.Camera(INTRINSICS, xyz_m=(0.1, 0, 1), rpy_deg=(0, 30, 0))
BLANK = np.zeros((480, 640, 3), np.uint8)


@pytest.fixture(scope="module")
def detector():
    return api.Detector()


@pytest.fixture
def image_file(frames):
    return frames / "images" / "000001.jpg"


@pytest.mark.parametrize("category", ["robot", "line", "landmark"])
def test_records_equal_output_of_detect(detector, image_file, tmp_path, category):
    run_cli_in_process("detect", image_file, "--category", category, "--out", tmp_path / "out.json")
    expected = json.loads((tmp_path / "out.json").read_text())
    image = api.read_image(image_file)
    records = api.Detector(category).detect_objects(image).to_records()
    assert expected
    assert [{"file_name": image_file.name, **record} for record in records] == expected
    assert all(record in detector.detect_objects(image).to_records() for record in records)


def test_result_is_independent_of_memory_layout_and_earlier_images(detector, image_file):
    image = api.read_image(image_file)
    original, expected = image.copy(), detector.detect_objects(image, CAMERA)
    read_only = np.frombuffer(image.tobytes(), np.uint8).reshape(image.shape)
    for variant in (read_only, np.asfortranarray(image), image[..., ::-1].copy()[..., ::-1]):
        detector.detect_objects(np.roll(image, 2, axis=1), CAMERA)
        assert detector.detect_objects(variant, CAMERA) == expected
    assert expected.landmarks
    assert not np.array_equal(expected.draw_overlay(image), original)
    assert np.array_equal(image, original)


@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 3), (2, 300, 1), (300, 2, 3)])
def test_tiny_image_has_no_detections(detector, shape):
    assert detector.detect_objects(np.zeros(shape, np.uint8)) == api.Detections()


def test_ground_position_of_ball_matches_simulation_and_projection(shots):
    _, rendered_frames = shots
    readings = rendered_frames[0].readings
    camera = api.Camera(readings.intrinsics, robot_from_camera=readings.make_camera_image().geometry.robot_from_camera)
    detections = api.Detector("ball", overrides={"platform": "sim"}).detect_objects(readings.image, camera)
    [ball], [point] = detections.balls, detections.on_ground.balls
    assert camera.project_to_ground(ball.center_px, 0.095) == pytest.approx([point.x_m, point.y_m], abs=0.15)
    assert detections.robots == detections.on_ground.robots == ()
    overrides = {"platform": "sim", "camera": {"correction": {"yaw_deg": np.float32(5)}}}
    [rotated] = api.Detector("ball", overrides=overrides).detect_objects(readings.image, camera).on_ground.balls
    assert 3 < math.degrees(math.atan2(rotated.y_m, rotated.x_m) - math.atan2(point.y_m, point.x_m)) < 8


def test_projection_follows_geometry_and_is_invertible():
    assert CAMERA.project_to_ground((319.5, 239.5)) == pytest.approx([0.1 + math.sqrt(3), 0])
    pixels = np.array([[0, 479], [600, 100], [320, 0]])
    positions_m = CAMERA.project_to_ground(pixels, height_m=0.1)
    (_, left_y_m), (_, right_y_m), above_horizon = positions_m
    assert left_y_m > 0 > right_y_m
    assert np.isnan(above_horizon).all()
    np.testing.assert_allclose(
        CAMERA.project_to_image(positions_m, 0.1), [[0, 479], [600, 100], [np.nan] * 2], atol=1e-6
    )
    assert np.isnan(CAMERA.project_to_image((-5, 0))).all()
    assert CAMERA.project_to_ground([]).shape == CAMERA.project_to_image([]).shape == (0, 2)


def test_body_frame_transform_emits_warning():
    robot_from_body = np.eye(4)
    robot_from_body[2, 3] = 1
    with pytest.warns(RuntimeWarning, match="optical frame"):
        api.Camera(INTRINSICS, robot_from_camera=robot_from_body)


def test_tracker_is_unaffected_by_reuse_of_image_buffer(shots):
    images = [frame.readings.image for frame in shots[1][:8]]
    tracker, other_tracker, buffer = api.BallTracker(), api.BallTracker(), np.empty_like(BLANK)
    for index, image in enumerate(images):
        buffer[:] = image
        detections = tracker.step(index * 10**8, buffer)
        assert detections.balls
        assert detections == other_tracker.step(index * 10**8, image)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ("frame.jpg", "must be a NumPy array.*read_image"),
        (None, "must be a NumPy array, got None"),
        (BLANK / 255, "uint8.*got float64"),
        (BLANK.transpose(2, 0, 1), "move the channels last"),
        (np.zeros((480, 640, 4), np.uint8), "alpha channel"),
        (BLANK[None], r"got \(1, 480, 640, 3\)"),
        (BLANK[:0], "got 640x0"),
        (BLANK[::2, ::2], r"scale_to_size\(320, 240\)"),
    ],
    ids=range(8),
)
def test_invalid_image_is_rejected(detector, image, message):
    with pytest.raises(api.InputError, match=f"^image: .*{message}"):
        detector.detect_objects(image, CAMERA)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.read_image("missing.png"), "missing.png: No such file"),
        (lambda: api.read_intrinsics(None), "path: must be a path"),
        (lambda: api.Detector("balls"), "categories: must be among ball, robot"),
        (lambda: api.Detector(providers="Missing"), "execution provider Missing: is not available"),
        (lambda: api.Detector(class_map={"K1": "robot"}), "class_map: must be a string or a list"),
        (lambda: api.make_intrinsics(160, 120, camera_matrix=INTRINSICS.camera_matrix), "camera_matrix: .*principal"),
        (lambda: api.Detector(threshold=50), "threshold: must be from 0 to 1, got 50"),
        (lambda: api.Detector(model="missing.npz"), "missing.npz: no such file"),
        (lambda: api.Detector(ball_diameters_px=(40, 10)), "ball_diameters_px: must be a minimum and a maximum"),
        (lambda: api.Detector(parameters={"platform": "sim"}), "pass a mapping as `overrides`"),
        (lambda: api.Detector(overrides={"ball_radius_m": 0.1}), "did you mean game.ball_radius_m"),
        (lambda: api.Detector(overrides={"game.ball_radius_m": 95}), "game.ball_radius_m: .* less than"),
        (lambda: api.make_intrinsics(640, 480), "exactly one of"),
        (lambda: api.make_intrinsics(640, 480, horizontal_fov_deg=1.2), "from 5 to 170 degrees"),
        (lambda: api.make_intrinsics(640, 480, camera_matrix=INTRINSICS.camera_matrix.T), "must be .*fx"),
        (lambda: api.make_intrinsics(640, 480, camera_matrix=np.eye(3)), "in pixels"),
        (lambda: api.make_intrinsics(640, 480, horizontal_fov_deg=60, distortion=[0.1]), "distortion: unknown"),
        (lambda: api.Camera(np.eye(3), xyz_m=(0, 0, 1)), "intrinsics: must be a CameraIntrinsics"),
        (lambda: api.Camera(INTRINSICS), "needs either xyz_m"),
        (lambda: api.Camera(INTRINSICS, xyz_m=(0, 0, 850)), "xyz_m: .*within 10 m"),
        (lambda: api.Camera(INTRINSICS, xyz_m=(0, 0, math.nan)), "xyz_m: must be finite"),
        (lambda: api.Camera(INTRINSICS, robot_from_camera=CAMERA.robot_from_camera.T), "must be a rotation"),
        (lambda: CAMERA.project_to_ground([[1, 2, 3]]), r"pixels: must have the shape \(2,\) or \(N, 2\)"),
        (lambda: CAMERA.project_to_ground(["1", "2"]), "pixels: must consist of real numbers"),
        (lambda: CAMERA.project_to_ground((1, 2), height_m=95), "height_m: must be from 0 to 1 m"),
    ],
)
def test_invalid_argument_is_named(call, message):
    with pytest.raises(api.InputError, match=message):
        call()
