"""Camera intrinsics: conversion between pixels and rays in the optical frame (x right, y down, z forward).

A pixel is K (x', y', 1), where K is the camera matrix and (x', y') are distorted normalized coordinates. The distortion
models are those of sensor_msgs/CameraInfo:

    plumb_bob, rational_polynomial   OpenCV's radial and tangential distortion of (x / z, y / z)
    equidistant                      |(x', y')| = t (1 + k1 t^2 + k2 t^4 + k3 t^6 + k4 t^8), at the angle t off the axis

The equidistant model is implemented here. OpenCV's fisheye functions go through the plane z = 1, so end at 90 degrees.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.errors import InvalidReadingError

RAY_GRID_SHAPE = 17, 5  # Rows and columns of `grid_rays_and_scales`.

_X, _Y, _Z = range(3)
_PINHOLE_COEFFICIENT_COUNTS = 0, 4, 5, 8, 12, 14
_COEFFICIENT_COUNTS = {
    "equidistant": (0, 4),
    "plumb_bob": _PINHOLE_COEFFICIENT_COUNTS,
    "rational_polynomial": _PINHOLE_COEFFICIENT_COUNTS,
    "": _PINHOLE_COEFFICIENT_COUNTS,
}
# OpenCV's default of 5 iterations does not converge in the image's corners.
_UNDISTORTION_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 0.01)
_MAX_ROUND_TRIP_ERROR = 1e-3  # In each component of a unit ray that is projected and back-projected.
_DIFFERENCE_STEP_PX = 4
_MIN_STEP_ANGLE_PX = 0.25  # As pixels on the optical axis. It bounds the scale where the model saturates.
_FISHEYE_TABLE_SIZE = 4096
_EPSILON = 1e-15  # Avoids 0 / 0 on the optical axis.


@dataclass(frozen=True, eq=False)
class CameraIntrinsics:
    width_px: int
    height_px: int
    camera_matrix: Float64Array  # K, 3x3.
    distortion: Float64Array
    distortion_model: str = "plumb_bob"

    def __post_init__(self) -> None:
        if not (np.isfinite(self.camera_matrix).all() and np.isfinite(self.distortion).all()):
            raise InvalidReadingError(
                "invalid_calibration",
                f"the camera matrix and distortion must be finite, got {self.camera_matrix.ravel().tolist()} "
                f"and {np.ravel(self.distortion).tolist()}",
            )
        focal_x_px, focal_y_px, _ = self.camera_matrix.diagonal().tolist()
        if min(focal_x_px, focal_y_px, self.width_px, self.height_px) <= 0:
            raise InvalidReadingError(
                "invalid_calibration",
                "the camera is not calibrated: its focal lengths and image size must be positive, "
                f"got {focal_x_px:g}, {focal_y_px:g} and {self.width_px}x{self.height_px}",
            )
        if len(self.distortion) not in _COEFFICIENT_COUNTS.get(self.distortion_model, ()):
            raise InvalidReadingError(
                "unknown_distortion_model",
                f"unknown distortion model: {self.distortion_model!r} with {len(self.distortion)} coefficients; there "
                "are equidistant with 4, and plumb_bob or rational_polynomial with 4, 5, 8, 12 or 14",
            )

    @property
    def focal_px(self) -> float:
        return float(self.camera_matrix[_X, _X])

    def scale_to_size(self, width_px: int, height_px: int) -> CameraIntrinsics:
        """Return the intrinsics of the same image, resampled to another resolution."""
        if (width_px, height_px) == (self.width_px, self.height_px):
            return self
        scale_x, scale_y = width_px / self.width_px, height_px / self.height_px
        scaled_from_original = np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2], [0, 0, 1]])
        camera_matrix = scaled_from_original @ self.camera_matrix
        return replace(self, width_px=width_px, height_px=height_px, camera_matrix=camera_matrix)

    def compute_rays(self, pixels: Float64Array) -> Float64Array:
        """Return the unit rays (N, 3) through `pixels` (N, 2). The first pixel's centre is (0, 0)."""
        rays = np.ones((len(pixels), 3))
        if self.distortion_model == "equidistant":
            normalized = (pixels - self._principal_point_px) @ self._normalized_from_pixel
            radii = np.hypot(normalized[:, _X], normalized[:, _Y]) + _EPSILON
            angles = np.interp(radii, *self._fisheye_table)
            rays[:, :_Z], rays[:, _Z] = normalized * (np.sin(angles) / radii)[:, None], np.cos(angles)
        elif len(pixels):
            points = np.ascontiguousarray(pixels, dtype=float).reshape(-1, 1, 2)
            undistorted = cv2.undistortPoints(
                points, self.camera_matrix, self.distortion, criteria=_UNDISTORTION_CRITERIA
            )
            rays[:, :_Z] = undistorted.reshape(-1, 2)
            rays /= np.sqrt((rays * rays).sum(axis=1))[:, None]
        return rays

    def project_rays(self, rays: Float64Array) -> Float64Array:
        """Return the pixels of `rays` (N, 3) of any length, even outside the image; NaN beyond the model's domain."""
        rays = rays / np.linalg.norm(rays, axis=1, keepdims=True)
        if self.distortion_model == "equidistant":
            sines = np.hypot(rays[:, _X], rays[:, _Y]) + _EPSILON
            normalized = rays[:, :_Z] * (self._compute_fisheye_radii(np.arctan2(sines, rays[:, _Z])) / sines)[:, None]
            pixels: AnyArray = normalized @ self.camera_matrix[:_Z, :_Z].T + self._principal_point_px
        elif len(rays):
            pixels, _ = cv2.projectPoints(rays[:, None], np.zeros(3), np.zeros(3), self.camera_matrix, self.distortion)
            pixels = pixels.reshape(-1, 2)
        else:
            return np.empty((0, 2))
        # A distortion polynomial is not monotonic: a ray from far outside the view may project into the image.
        round_trip_errors = np.abs(self.compute_rays(pixels) - rays).max(axis=1, keepdims=True)
        return np.where(round_trip_errors < _MAX_ROUND_TRIP_ERROR, pixels, np.nan)

    def compute_rays_and_scales(self, pixels: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Return the rays through `pixels`, and the local scale in pixels per radian.

        The scale is the geometric mean of finite differences along u and v. It grows towards a pinhole's corners.
        """
        offsets_px = np.eye(3, 2, -1)[:, None] * _DIFFERENCE_STEP_PX  # No step, one along u, one along v.
        rays, right, below = self.compute_rays((pixels + offsets_px).reshape(-1, 2)).reshape(3, -1, 3)
        steps_rad = np.sqrt(np.square(right - rays).sum(axis=1) * np.square(below - rays).sum(axis=1)) ** 0.5
        return rays, _DIFFERENCE_STEP_PX / np.maximum(steps_rad, _MIN_STEP_ANGLE_PX / self.focal_px)

    @cached_property
    def grid_rays_and_scales(self) -> tuple[Float64Array, Float64Array]:
        """compute_rays_and_scales on a regular grid of RAY_GRID_SHAPE over the image, in row-major order."""
        fractions = np.indices(RAY_GRID_SHAPE).reshape(2, -1).T / np.subtract(RAY_GRID_SHAPE, 1)
        return self.compute_rays_and_scales(fractions[:, ::-1] * (self.width_px, self.height_px))

    @cached_property
    def edge_angles_rad(self) -> Float64Array:
        """The angle from the optical axis to the image's edge, for each degree of azimuth from x towards y."""
        azimuths_rad = np.radians(np.arange(360) + 1e-6)  # The offset avoids a division by zero along the axes.
        directions = np.column_stack((np.cos(azimuths_rad), np.sin(azimuths_rad))) * self.camera_matrix.diagonal()[:_Z]
        edges_px = np.where(directions > 0, (self.width_px - 1, self.height_px - 1), 0)
        lengths = ((edges_px - self._principal_point_px) / directions).min(axis=1)
        return np.arccos(self.compute_rays(self._principal_point_px + directions * lengths[:, None])[:, _Z])

    @property
    def _principal_point_px(self) -> Float64Array:
        return self.camera_matrix[:_Z, _Z]

    @cached_property
    def _normalized_from_pixel(self) -> Float64Array:
        """Transposed, to multiply rows."""
        return np.linalg.inv(self.camera_matrix[:_Z, :_Z]).T

    def _compute_fisheye_radii(self, angles_rad: Float64Array) -> Float64Array:
        return angles_rad * np.polyval([*self.distortion[::-1], 1.0], angles_rad**2)

    @cached_property
    def _fisheye_table(self) -> tuple[Float64Array, Float64Array]:
        """Normalized radii and their angles off the axis, over the interval in which the model is monotonic."""
        angles = np.linspace(0, np.pi, _FISHEYE_TABLE_SIZE)
        radii = self._compute_fisheye_radii(angles)
        is_monotonic = np.logical_and.accumulate(np.diff(radii, prepend=-1) > 0)
        return radii[is_monotonic], angles[is_monotonic]
