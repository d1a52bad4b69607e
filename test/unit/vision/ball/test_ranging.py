import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.covariance_consistency import measure_covariance_consistency
from pitchsense.geometry.gaussian2d import POINT_VAR_X, POINT_X
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.measurement_model import transform_points_to_field
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.geometry.transform3 import BODY_FROM_OPTICAL, convert_rpy_to_matrix
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL
from pitchsense.vision.ball.ranging import estimate_ball_positions

SENSORS, RADIUS_M = SensorModel(min_position_sd_m=0.001, max_range_m=20), 0.1
NOMINAL_GEOMETRY = CameraGeometry(
    DEFAULT_CAMERA_MODEL, convert_rpy_to_matrix((0, 0, 0.6), (0, 0.3, 0)) @ BODY_FROM_OPTICAL
)
FIELD_OF_VIEW = NOMINAL_GEOMETRY.compute_field_of_view(20)
CHI_SQUARED_95 = 5.991  # With two degrees of freedom.


def project_ball(geometry, center_m):
    """Return u, v and the radius (px) of a ball."""
    pixels = geometry.project_points(np.array([center_m]))
    _, [px_per_rad] = DEFAULT_CAMERA_MODEL.compute_rays_and_scales(pixels)
    angular_radius = np.arcsin(RADIUS_M / np.linalg.norm(center_m - geometry.position_m))
    return *pixels.ravel(), px_per_rad * np.tan(angular_radius)


def estimate_points(circle, radius_relative_sd=0.05):
    return estimate_ball_positions(
        np.array([circle]), RADIUS_M, NOMINAL_GEOMETRY, FIELD_OF_VIEW, SENSORS, radius_relative_sd, 0.25
    )


def sample_errors(rng, range_m, radius_relative_sd, is_orientation_known):
    """Return position errors (m) and squared Mahalanobis distances, under exactly the noise that the model assumes."""
    center_m, rows = np.array([range_m, 0.2 * range_m, RADIUS_M]), []
    for orientation_error in rng.normal(0, np.sqrt(SENSORS.shake_variances), (400, 3)):
        tilt_x, tilt_y, yaw = orientation_error
        robot_from_camera = NOMINAL_GEOMETRY.robot_from_camera.copy()
        robot_from_camera[:3, :3] = Rotation.from_rotvec((tilt_y, -tilt_x, yaw)).as_matrix() @ robot_from_camera[:3, :3]
        u, v, radius_px = project_ball(CameraGeometry(DEFAULT_CAMERA_MODEL, robot_from_camera), center_m)
        center_sd_px = np.hypot(DEFAULT_CAMERA_MODEL.focal_px * SENSORS.elevation_sd_rad, 0.06 * radius_px)
        circle = rng.normal((u, v, radius_px), (center_sd_px, center_sd_px, 0.3 + 0.05 * radius_px))
        state, variances = np.pad(
            [orientation_error * is_orientation_known, SENSORS.shake_variances * (not is_orientation_known)],
            ((0, 0), (3, 2)),
        )
        points = estimate_points(circle, radius_relative_sd)
        [(x, y, var_x, cov_xy, var_y)] = transform_points_to_field(state, np.diag(variances), FIELD_OF_VIEW, points)
        error_m = (x, y) - center_m[:2]
        rows.append((np.hypot(*error_m), error_m @ np.linalg.solve([[var_x, cov_xy], [cov_xy, var_y]], error_m)))
    return np.array(rows).T


@pytest.mark.parametrize("is_orientation_known", [False, True])
@pytest.mark.parametrize("range_m", [1.0, 4.0])
def test_covariance_is_consistent_with_known_or_unknown_orientation_error(rng, range_m, is_orientation_known):
    _, squared_distances = sample_errors(rng, range_m, 0.05, is_orientation_known)
    assert 0.91 < (squared_distances < CHI_SQUARED_95).mean() < 0.985


def test_apparent_size_reduces_error_for_distant_ball():
    (errors_with_size_m, _), (errors_without_size_m, _) = (
        sample_errors(np.random.default_rng(0), 4.0, relative_sd, False) for relative_sd in (0.05, 10)
    )
    assert errors_with_size_m.mean() < 0.9 * errors_without_size_m.mean()


def test_range_variance_is_inflated_for_airborne_ball():
    [grounded], [airborne] = (
        estimate_points(project_ball(NOMINAL_GEOMETRY, np.array([x_m, 0, z_m])))
        for x_m, z_m in ((2.1, RADIUS_M), (1.5, 0.25))
    )
    assert airborne[POINT_X] == pytest.approx(grounded[POINT_X], abs=0.1)
    assert airborne[POINT_VAR_X] > 9 * grounded[POINT_VAR_X]


def test_covariances_are_consistent_for_rendered_percepts():
    table = measure_covariance_consistency(range(1), 3, lambda *_: None)
    assert all(0.9 <= table[name]["inside"] <= 0.995 for name in ("line near", "line far"))
    assert all(table[name]["inside"] >= 0.85 for name in table if name.startswith("ball"))
    assert sum(table[name]["percepts"] for name in table if name.startswith("ball")) > 20
