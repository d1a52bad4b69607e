"""Random lenses, camera poses and image degradations. The sampling ranges were chosen by hand."""

import cmath
import math

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.transform3 import convert_rpy_to_matrix
from pitchsense.tools.simulation.match import convert_rotation_vector
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL

_FOV_RANGE_DEG, _HEIGHT_RANGE_M = (55, 120), (0.4, 1.4)
_PINHOLE_COEFFICIENTS = np.array([1 / 3, 2 / 15, 17 / 315, 62 / 2835])  # The series of tan(t) / t in t^2.


def sample_camera_model(rng: np.random.Generator) -> CameraIntrinsics:
    """Return a lens between an equidistant fisheye and a pinhole."""
    width_px, height_px = DEFAULT_CAMERA_MODEL.width_px, DEFAULT_CAMERA_MODEL.height_px
    min_fov_deg, max_fov_deg = _FOV_RANGE_DEG
    half_fov_rad = math.radians(rng.triangular(min_fov_deg, min_fov_deg, max_fov_deg)) / 2
    distortion = _PINHOLE_COEFFICIENTS * min(rng.uniform(0, 1.5), 1)
    focal_px = width_px / 2 / (half_fov_rad * np.polyval([*distortion[::-1], 1], half_fov_rad**2))
    matrix = np.array([[focal_px, 0, width_px / 2], [0, focal_px, height_px / 2], [0, 0, 1]])
    return CameraIntrinsics(width_px, height_px, matrix, distortion, "equidistant")


def sample_camera_pose(field: Field, half_fov_rad: float, rng: np.random.Generator) -> tuple[Float64Array, float]:
    """Return field_from_camera and its yaw. Most poses face a goal or the centre, with the horizon near the top."""
    half_length_m, half_width_m = field.half_size_m
    x_m, y_m = rng.uniform(-1, 1) * half_length_m, rng.uniform(-1, 1) * half_width_m
    yaw_rad = rng.normal(cmath.phase(rng.choice((-half_length_m, 0, half_length_m)) - complex(x_m, y_m)), 0.6)
    min_height_m, max_height_m = _HEIGHT_RANGE_M
    height_m, pitch_rad = (
        rng.triangular(min_height_m, 0.55, max_height_m),
        half_fov_rad * rng.triangular(-0.1, 0.45, 1.2),
    )
    field_from_camera = convert_rpy_to_matrix(
        (x_m, y_m, height_m), (-math.pi / 2 - pitch_rad, 0, yaw_rad - math.pi / 2)
    )
    field_from_camera[:3, :3] @= convert_rotation_vector(np.array([0, 0, rng.laplace(0, 0.05)]))
    return field_from_camera, yaw_rad


def degrade_image(image: AnyArray, rng: np.random.Generator) -> AnyArray:
    """Apply bloom, defocus or sharpening, and errors of saturation, exposure, white balance, gamma and black level."""
    height_px, width_px, _ = image.shape
    glow = cv2.blur(cv2.resize(image, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA), (5, 5))
    bloom = rng.uniform(0, 0.12)
    image = cv2.addWeighted(image, 1 - bloom, cv2.resize(glow, (width_px, height_px)), bloom, 0)
    blur_weight = rng.uniform(-0.8, 1)
    image = cv2.addWeighted(
        image, 1 - blur_weight, cv2.GaussianBlur(image, (0, 0), rng.uniform(0.8, 2)), blur_weight, 0
    )
    saturation = rng.uniform(0.65, 1.2)
    image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) / 3)
    gains = np.exp(rng.normal(0.08, 0.2) + rng.normal(0, (0.1, 0.03, 0.08)))
    levels = (np.linspace(0, 1, 256)[:, None] * gains) ** rng.uniform(0.75, 1.25) * 255 + rng.uniform(-6, 10)
    return cv2.LUT(image, levels.clip(0, 255).astype(np.uint8)[:, None])
