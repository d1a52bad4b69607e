import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from helpers import run_cli, run_cli_in_process
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage

from benchmarks.mount_accuracy import apply_mount_error, simulate_head_scan
from pitchsense.config.robot import read_parameters
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.camera_mount import MountCorrection
from pitchsense.geometry.field_model import load_field
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.transform3 import BODY_FROM_OPTICAL, convert_rpy_to_matrix
from pitchsense.io.bags.recording import BagRecording
from pitchsense.io.bags.writer import write_bag
from pitchsense.ros.encode import encode_camera_info, encode_image, encode_transform, serialize_for_bag
from pitchsense.tools.calibration.camera_mount.columns import TRANSLATION, XYZ, Z
from pitchsense.tools.calibration.camera_mount.fit import fit_mount
from pitchsense.tools.calibration.camera_mount.line_association import associate_lines
from pitchsense.tools.calibration.camera_mount.observations import LineObservation
from pitchsense.types.sensors import CameraImage

PINHOLE = CameraIntrinsics(640, 480, np.array([[600.0, 0, 320], [0, 600, 240], [0, 0, 1]]), np.empty(0))
FISHEYE = CameraIntrinsics(800, 600, np.array([[240.0, 0, 400], [0, 240, 300], [0, 0, 1]]), np.zeros(4), "equidistant")
MOUNT_ERROR, NO_CORRECTION = MountCorrection(roll_deg=-4, pitch_deg=5, yaw_deg=3, height_m=0.03), MountCorrection()
CORRECTION_NAMES = "roll_deg", "pitch_deg", "yaw_deg", "height_m"


def simulate_observations(field, poses, rng, intrinsics=PINHOLE, pitch_rad=0.35, pan_rad=1.0, has_odometry=True):
    """Return line pixels with noise, clutter and jitter, from a camera whose reported pose lacks MOUNT_ERROR."""
    lengths = np.array([math.dist(start, end) for start, end in field.strokes])
    image_size, observations = (intrinsics.width_px, intrinsics.height_px), []
    for step, pose in enumerate(poses):
        x_m, y_m, heading_rad = pose
        head_rpy = 0, pitch_rad, pan_rad * math.sin(step / 2)
        robot_from_camera = convert_rpy_to_matrix((0.05, 0, 0.55), head_rpy) @ BODY_FROM_OPTICAL
        body_rpy = *rng.normal(0, 0.002, 2), heading_rad + rng.normal(0, 0.002)
        field_from_camera = convert_rpy_to_matrix((x_m, y_m, 0), body_rpy) @ robot_from_camera
        starts, ends = rng.choice(field.strokes, 2000, p=lengths / lengths.sum()).transpose(1, 0, 2)
        points_m = starts + (ends - starts) * rng.random((2000, 1))
        points_m = points_m[np.hypot(*(points_m - (x_m, y_m)).T) < 5]
        pixels = CameraGeometry(intrinsics, field_from_camera).project_points(np.pad(points_m, ((0, 0), (0, 1))))
        pixels = pixels[((pixels > 0) & (pixels < image_size)).all(axis=1)][:70]
        pixels = np.vstack((pixels + rng.normal(0, 0.5, pixels.shape), rng.uniform(0, image_size, (6, 2))))
        reported_geometry = CameraGeometry(intrinsics, apply_mount_error(robot_from_camera, MOUNT_ERROR))
        odom_from_robot = poses[0].inverse() @ pose if has_odometry else None
        observations.append(LineObservation(step, reported_geometry, pixels, np.empty(0), odom_from_robot))
    return observations


def assert_recovers_only(fit, *names):
    assert set(fit.standard_deviations) == set(names)
    for name in names:
        expected = pytest.approx(getattr(MOUNT_ERROR, name), abs=0.005 if "height" in name else 0.2)
        assert getattr(fit.correction, name) == expected


@pytest.mark.parametrize(("field_name", "intrinsics", "pitch_rad"), [("spl", PINHOLE, 0.35), ("hsl-m", FISHEYE, 1.4)])
def test_fit_recovers_all_values_with_known_heading(rng, field_name, intrinsics, pitch_rad):
    field = load_field(field_name)
    half_length_m, _ = field.half_size_m
    observations = simulate_observations(field, [Pose2(half_length_m - 2.5, 0.7, 0.3)] * 12, rng, intrinsics, pitch_rad)
    assert_recovers_only(fit_mount(observations, field, NO_CORRECTION, 0.3), *CORRECTION_NAMES)


def test_fit_recovers_all_values_from_walk_with_odometry(field, rng):
    observations = simulate_observations(field, [Pose2(x, 0.2 * x, 0.2) for x in np.linspace(-2.5, 3, 36)], rng)
    assert_recovers_only(fit_mount(observations, field, NO_CORRECTION), *CORRECTION_NAMES)


def test_fit_keeps_yaw_and_recovers_vertical_without_heading_or_odometry(field, rng):
    observations = simulate_observations(field, [Pose2(2, 0.5, 0)] * 12, rng, has_odometry=False)
    fit = fit_mount(observations, field, MountCorrection(yaw_deg=-1))
    assert (set(fit.standard_deviations), fit.correction.yaw_deg) == ({"roll_deg", "pitch_deg", "height_m"}, -1)
    reported = observations[0].geometry.robot_from_camera
    expected = MOUNT_ERROR.correct_transform(reported)
    assert fit.correction.correct_transform(reported)[Z] == pytest.approx(expected[Z], abs=0.003)


def test_fit_leaves_height_undetermined_with_one_corner(rng):
    field = load_field("hl-adult")
    observations = simulate_observations(field, [Pose2(6, 3.6, 0.8)] * 12, rng, pitch_rad=0.5, pan_rad=0.5)
    assert_recovers_only(fit_mount(observations, field, NO_CORRECTION, 0.8), "roll_deg", "pitch_deg", "yaw_deg")


def test_fit_rejects_degenerate_observations(field, rng):
    poses = [Pose2(x, 2, math.pi / 2) for x in np.linspace(1, 2, 6)]
    one_line = simulate_observations(field, poses, rng, pitch_rad=0.5, pan_rad=0)
    one_view = simulate_observations(field, [Pose2(2, 0, 0.3)] * 6, rng, pan_rad=0)
    clutter = [replace(each, line_pixels=rng.uniform(0, 480, (60, 2))) for each in one_line]
    for observations, message in (
        (one_line, "determine nothing"),
        (one_view, "one view"),
        (clutter, "fit the field"),
        (clutter[:3], "fewer than"),
    ):
        with pytest.raises(ValueError, match=message):
            fit_mount(observations, field, NO_CORRECTION)


def test_line_residual_is_sine_of_angle_to_plane_through_camera_and_line(field):
    camera_m, ground_point_m = np.array([0.8, 1.5, 0.5]), np.array([0.05, 2.0, 0])  # 5 cm from the halfway line.
    ray = (ground_point_m - camera_m) / math.dist(ground_point_m, camera_m)
    plane_normal = np.cross(camera_m, (0, 1, 0))
    associations = associate_lines(field, ray[None], camera_m[None])
    assert associations.positions_m.ravel() == pytest.approx([0.05, 2.0])
    expected = abs(ray @ plane_normal) / np.linalg.norm(plane_normal)
    assert abs(associations.residuals_rad.item()) == pytest.approx(expected)


def test_calibrate_camera_writes_correction_that_replay_applies(shots, rng, tmp_path):
    values = simulate_head_scan(shots[0], Pose2(-2, 1, 0), 20, rng)
    images = [value for value in values if isinstance(value, CameraImage)]
    with write_bag(tmp_path / "bag") as write_message:
        for image in images:
            stamp_ns, reported = image.stamp_ns, apply_mount_error(image.geometry.robot_from_camera, MOUNT_ERROR)
            pose = *reported[XYZ, TRANSLATION], *Rotation.from_matrix(reported[XYZ, XYZ]).as_quat()
            transforms = TFMessage(transforms=[encode_transform(stamp_ns, "base_footprint", "optical", pose)])
            camera_info = encode_camera_info(stamp_ns, "optical", image.image, image.geometry.intrinsics)
            image_message = encode_image(stamp_ns, "optical", image.image)
            write_message("/tf", stamp_ns, *serialize_for_bag(transforms))
            write_message("/r1/camera/camera_info", stamp_ns + 1, *serialize_for_bag(camera_info))
            write_message("/r1/camera/image_raw", stamp_ns + 2, *serialize_for_bag(image_message))
    (tmp_path / "robot.yaml").write_text(yaml.safe_dump({"platform": "sim", "camera.correction.pitch_deg": 2}))
    command = "calibrate", "camera", tmp_path / "bag", "--out", tmp_path / "out", "--params"
    run_cli_in_process(*command, tmp_path / "robot.yaml", "--heading-deg", 0)
    assert cv2.imread(tmp_path / "out" / "camera.png").shape[1] > 1600
    calibrated_path = tmp_path / "out" / "calibrated.yaml"
    bag = BagRecording(tmp_path / "bag", lambda namespace: read_parameters(calibrated_path, namespace))
    assert bag.get_context(1).config.platform == "sim"
    _, corrected_image = next(bag.read_inputs())
    expected = pytest.approx(images[0].geometry.robot_from_camera, abs=math.radians(0.2))
    assert corrected_image.geometry.robot_from_camera == expected
    assert "would be overwritten" in run_cli(*command, calibrated_path, expected_status=2).stderr
