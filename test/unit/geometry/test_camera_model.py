import cv2
import numpy as np
import pytest

from pitchsense.common.errors import InputError
from pitchsense.config.camera_calibration import read_calibration
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.transform3 import BODY_FROM_OPTICAL, convert_rpy_to_matrix

K = np.array([[420.0, 0, 318], [0, 425, 242], [0, 0, 1]])
PINHOLE = CameraIntrinsics(640, 480, K, np.empty(0))
FISHEYE = CameraIntrinsics(
    800, 800, np.array([[200.0, 0, 399.5], [0, 200, 399.5], [0, 0, 1]]), np.zeros(4), "equidistant"
)
OPENCV_FILE = """%YAML:1.0
cameraMatrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 4.2e+02, 0., 318., 0., 425., 242., 0., 0., 1. ]
dist_coeffs: !!opencv-matrix
   data: [ 1e-2, 0., 0., 0. ]
"""


def make_geometry(intrinsics, *rpy_deg):
    return CameraGeometry(intrinsics, convert_rpy_to_matrix((0, 0, 0.5), np.radians(rpy_deg)) @ BODY_FROM_OPTICAL)


@pytest.mark.parametrize(
    ("model", "distortion"),
    [
        ("plumb_bob", [-0.3, 0.1, 0.001, 0, 0]),
        ("rational_polynomial", [0.3, -0.03, 0, 0.001, 0.003, 0.7, 0.01, 0]),
        ("equidistant", [0.1, -0.02, 0.003, 0]),
    ],
)
def test_rays_and_pixels_match_opencv(rng, model, distortion):
    rays = np.column_stack((rng.uniform(-0.6, 0.6, (50, 2)), np.ones(50)))
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    pixels, _ = project(rays[:, None], np.zeros(3), np.zeros(3), K, np.array(distortion, float))
    pixels = pixels.reshape(-1, 2)
    intrinsics = CameraIntrinsics(640, 480, K, np.array(distortion, float), model)
    expected = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    assert intrinsics.compute_rays(pixels) == pytest.approx(expected, abs=1e-4)
    assert intrinsics.project_rays(rays) == pytest.approx(pixels)
    assert intrinsics.scale_to_size(320, 240).compute_rays((pixels + 0.5) / 2 - 0.5) == pytest.approx(
        expected, abs=1e-4
    )
    assert (intrinsics.compute_rays(pixels[:0]).shape, intrinsics.project_rays(rays[:0]).shape) == ((0, 3), (0, 2))


def test_fisheye_model_is_valid_beyond_90_degrees():
    angles = np.radians([0, 89, 90, 91, 110])
    rays = np.column_stack((np.sin(angles), np.zeros(5), np.cos(angles)))
    pixels = np.column_stack((399.5 + 200 * angles, np.full(5, 399.5)))
    assert FISHEYE.compute_rays(pixels) == pytest.approx(rays, abs=1e-9)
    assert FISHEYE.project_rays(rays) == pytest.approx(pixels)
    behind = np.array([[-0.3, 0.1, 0]])
    geometry = make_geometry(FISHEYE, 0, 20, 0)
    positions_m, _ = geometry.intersect_plane(geometry.project_points(behind))
    assert positions_m == pytest.approx(behind[:, :2])


def test_projection_is_nan_outside_model_domain():
    non_monotonic = CameraIntrinsics(640, 480, K, np.array([-0.3, 0, 0, 0, 0]))
    assert np.isnan(non_monotonic.project_rays(np.array([[1.8, 0, 1], [0.1, 0, -1]]))).all()


@pytest.mark.parametrize("intrinsics", [PINHOLE, FISHEYE])
def test_ball_radius_matches_projected_sphere_off_axis(intrinsics):
    geometry, centre = make_geometry(intrinsics, 0, 30, 0), np.array([1.5, 1.0, 0.05])
    surface = np.random.default_rng(0).normal(size=(4000, 3))
    outline = geometry.project_points(centre + 0.05 * surface / np.linalg.norm(surface, axis=1, keepdims=True))
    radius_px = np.sqrt(cv2.contourArea(cv2.convexHull(outline.astype(np.float32))) / np.pi)
    assert geometry.compute_ball_radii_px(geometry.project_points(centre[None]), 0.05) == pytest.approx(
        radius_px, rel=0.02
    )


@pytest.mark.parametrize("roll_deg", [0, 90, 180])
@pytest.mark.parametrize(("intrinsics", "pitch_deg"), [(PINHOLE, 20), (PINHOLE, 50), (FISHEYE, 20), (FISHEYE, 90)])
def test_field_of_view_matches_visible_ground_for_any_roll(intrinsics, pitch_deg, roll_deg):
    geometry = make_geometry(intrinsics, roll_deg, pitch_deg, 0)
    _, _, _, heading_rad, half_angle_rad, near_m, far_m = geometry.compute_field_of_view(6.0)
    ranges_m = np.arange(0, 6, 0.005)
    pixels = geometry.project_points(np.outer(ranges_m, (1, 0, 0)))
    visible_m = ranges_m[((pixels >= 0) & (pixels <= (intrinsics.width_px - 1, intrinsics.height_px - 1))).all(axis=1)]
    assert (near_m, far_m) == pytest.approx((visible_m[0], visible_m[-1]), rel=0.01, abs=0.01)
    assert half_angle_rad == np.pi if pitch_deg == 90 else heading_rad == pytest.approx(0)
    assert (half_angle_rad > np.pi / 2) == (intrinsics is FISHEYE)


def test_calibration_error_lists_all_missing_keys(tmp_path):
    path = tmp_path / "calibration.yaml"
    path.write_text(OPENCV_FILE)
    with pytest.raises(InputError, match=r"calibration.yaml: .*`image_width: PIXELS`.*`distortion_model: equidistant`"):
        read_calibration(path)
    lines = OPENCV_FILE + "image_width: 640\nimage_height: 480\ndistortion_model: equidistant\n"
    path.write_text(lines, encoding="utf-8-sig", newline="\r\n")
    intrinsics = read_calibration(path)
    assert (intrinsics.camera_matrix == K).all()
    assert (intrinsics.distortion_model, intrinsics.distortion[0], intrinsics.width_px) == ("equidistant", 0.01, 640)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("", "expected YAML"),
        ("image_width: 640", "camera_matrix: Field required"),
        (OPENCV_FILE.replace("318., ", ""), "cameraMatrix.*9 items"),
        (OPENCV_FILE + "resolution: [640, 480]\ndistortion_model: fov", "'fov' with 4 coefficients; there are"),
    ],
)
def test_read_calibration_rejects_invalid_file(tmp_path, content, expected_message):
    (tmp_path / "calibration.yaml").write_text(content)
    with pytest.raises(InputError, match=expected_message):
        read_calibration(tmp_path / "calibration.yaml")


def test_third_party_calibrations_load_and_round_trip(shared, tmp_path):
    incomplete_files = {
        "front.yaml": ("distortion_model: equidistant", "distortion_model: equidistant\n"),
        "calib_color.yaml": ("image_width: PIXELS", "image_width: 1920\nimage_height: 1080\n"),
    }
    paths = list((shared / "data" / "calibrations").glob("*/*.yaml"))
    assert len(paths) >= 9
    for path in paths:
        if path.name in incomplete_files:
            expected_message, missing_lines = incomplete_files[path.name]
            with pytest.raises(InputError, match=expected_message):
                read_calibration(path)
            (tmp_path / path.name).write_text(path.read_text() + missing_lines)
        intrinsics = read_calibration(tmp_path / path.name if path.name in incomplete_files else path)
        pixels = np.mgrid[0:1:20j, 0:1:20j].reshape(2, -1).T * (intrinsics.width_px - 1, intrinsics.height_px - 1)
        is_round_trip_exact = (
            np.abs(intrinsics.project_rays(intrinsics.compute_rays(pixels)) - pixels).max(axis=1) < 0.05
        )
        assert is_round_trip_exact.mean() > 0.9, path  # Some models are not monotonic up to the image's corners.
        assert np.isfinite(make_geometry(intrinsics, 0, 20, 0).compute_ball_radii_px(None, 0.05)).all()
