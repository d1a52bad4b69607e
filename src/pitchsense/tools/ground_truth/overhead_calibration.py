"""Calibration of an overhead camera's pose and intrinsics from the field lines, by robust nonlinear least squares.

The state is the rotation vector and the position of field_from_camera. Without a calibration file it also has the
logarithm of the focal length f and two radial terms k_1 and k_2, with the principal point at the image centre:

    r = f theta (1 + (k_1 + 1/3) theta^2 + (k_2 + 2/15) theta^4)

This is the equidistant model for a ray at the angle theta from the axis. With k_1 = k_2 = 0 it is the Taylor series of
a pinhole's r = f tan(theta), so it fits both lens types, and it stays monotonic within the image.

A measurement states that pixel u_i lies on the line through the field point p_i with the unit normal n_i. With g(u) the
intersection of a pixel's ray with the ground, its error is e_i = n_i . (g(u_i) - p_i). The fit minimizes

    sum_i log(1 + (e_i / s)^2) + (w_z (z - height_m))^2 + w_k^2 (k_1^2 + k_2^2)

which is the Cauchy loss at the scale s, plus priors. A planar scene seen from above hardly separates the camera's
height z from f, so either the height or the intrinsics must be given.

1. Point correspondences come from the setup file, or from the corners of the field's outline. SQPnP solves them for the
   initial pose, and a first fit treats each as two measurements, with normals along x and y.
2. As in ICP, association and fit then alternate. From samples on the straight lines, the image is searched along each
   normal for the brightest line. The search range and s decrease with each iteration.
3. The result is accepted if enough of the visible samples are inliers.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from scipy.optimize import least_squares

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.field_model import LANDMARK_X, LANDMARK_Y, Field
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.tools.ground_truth.setup_file import OverheadCameraSetup, PointCorrespondence

_ROTATION, _POSITION, _INTRINSICS = slice(0, 3), slice(3, 6), slice(6, None)  # Of the state vector.
_HEIGHT, _RADIAL_TERMS = 5, slice(7, None)
_TAN_CUBIC_COEFFICIENT, _TAN_QUINTIC_COEFFICIENT = 1 / 3, 2 / 15

# The constants below are chosen by hand. docs/results.md has the resulting accuracy on rendered videos.
_HEIGHT_WEIGHT_PER_M = 1000.0  # w_z: the measured height is a constraint, to about 1 mm.
_RADIAL_WEIGHT = 0.1  # w_k: a weak prior towards a pinhole.
_MAX_EVALUATION_COUNT = 40  # Of the residuals, in each fit.
_POINT_LOSS_SCALE_M = 0.1  # s for the point correspondences.
_MIN_SINGULAR_VALUE = 0.1  # Of the centred correspondences (px and m): below it they are collinear.

_LINE_FILTER_SIZE_DIVISOR = 50  # A line is narrower than the image's longer side divided by this.
_MIN_OUTLINE_AREA_FRACTION = 0.1  # Of the image.

_SAMPLE_SPACING_M = 0.1
_SEARCH_RANGES_M = 0.4, 0.3, 0.2, 0.1, 0.1, 0.06  # To each side of the predicted line, by iteration.
_SEARCH_RANGE_PER_LOSS_SCALE = 6
_PROFILE_LENGTH = 61  # Odd, so that the middle element lies on the predicted line.
_MIN_CONTRAST = 20  # Grey levels.
_CENTROID_RADIUS_LINE_WIDTHS = 1.2  # Around a profile's peak.
_CENTROID_THRESHOLD_DIVISOR = 3  # Only the response above the peak divided by this contributes to the centroid.
_CENTROID_EPSILON = 1e-9  # Keeps the centroid of an all-zero profile defined.
_MIN_MEASUREMENT_COUNT = 20
_MAX_INLIER_ERROR_M, _MIN_INLIER_RATIO = 0.025, 0.7

_DOT_SPACING_M, _DOT_RADIUS_PX, _SUBPIXEL_BITS = 0.05, 1.5, 4
_DOT_BGR, _CAPTION_BGR = (0, 0, 255), (0, 255, 255)
_CAPTION_X_FRACTION = -0.6  # Of half the field's length.
_IMAGE_ROWS_PER_FONT_SCALE = 900
_FAILURE_ADVICE = "set camera.points in the setup file, and check its `field`"


class OverheadCalibration(NamedTuple):
    geometry: CameraGeometry  # Its robot frame is the field frame.
    median_residual_m: float  # Between the detected lines and the field model's.


class _LineMeasurements(NamedTuple):
    """u_i, p_i and n_i of the module docstring, each (N, 2)."""

    pixels: Float64Array
    points_m: Float64Array
    normals: Float64Array

    def compute_errors_m(self, geometry: CameraGeometry) -> Float64Array:
        ground_points_m, _ = geometry.intersect_plane(self.pixels)
        return np.asarray(((ground_points_m - self.points_m) * self.normals).sum(axis=1))


class _CameraFitter:
    def __init__(self, intrinsics: CameraIntrinsics | None, size_px: tuple[int, int], height_m: float | None) -> None:
        """Without `intrinsics`, they are part of the state. `size_px` is the image's width and height."""
        self._intrinsics, self._size_px, self._height_m = intrinsics, size_px, height_m

    def build_geometry(self, state: Float64Array) -> CameraGeometry:
        rotation, _ = cv2.Rodrigues(state[_ROTATION])
        field_from_camera = np.eye(4)
        field_from_camera[:3, :3], field_from_camera[:3, 3] = rotation, state[_POSITION]
        return CameraGeometry(self._intrinsics or self._build_intrinsics(*state[_INTRINSICS]), field_from_camera)

    def estimate_initial_state(self, pixels: Float64Array, points_m: Float64Array) -> Float64Array:
        """Solve the PnP problem. An unknown focal length starts as the image scale times the camera's height."""
        scale_px_per_m = np.sqrt(pixels.var(axis=0).sum() / points_m.var(axis=0).sum())
        intrinsic_state = [] if self._intrinsics else [np.log(scale_px_per_m * (self._height_m or 1)), 0.0, 0.0]
        ray_x, ray_y, ray_z = (self._intrinsics or self._build_intrinsics(*intrinsic_state)).compute_rays(pixels).T
        normalized_points = np.column_stack((ray_x / ray_z, ray_y / ray_z))
        is_solved, rotation_vector, translation_m = cv2.solvePnP(  # Of camera_from_field.
            _append_zero_height(points_m), normalized_points, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP
        )
        rotation, _ = cv2.Rodrigues(rotation_vector)
        position_m = -rotation.T @ translation_m.ravel()
        state = np.array([*-rotation_vector.ravel(), *position_m, *intrinsic_state])
        if not is_solved or state[_HEIGHT] <= 0:
            raise ValueError("camera.points do not show the field from above, where +y is to the left of +x")
        return state

    def fit_state(self, initial_state: Float64Array, measurements: _LineMeasurements, scale_m: float) -> Float64Array:
        """Minimize the cost of the module docstring with s = `scale_m`."""

        def compute_residuals(state: Float64Array) -> Float64Array:
            errors = measurements.compute_errors_m(self.build_geometry(state)) / scale_m
            # The loss is applied here, because that of `least_squares` would also apply to the priors.
            cauchy_residuals = np.sign(errors) * np.sqrt(np.log1p(errors**2))
            height_prior = [(state[_HEIGHT] - self._height_m) * _HEIGHT_WEIGHT_PER_M] if self._height_m else []
            return np.concatenate((cauchy_residuals, height_prior, _RADIAL_WEIGHT * state[_RADIAL_TERMS]))

        result = least_squares(compute_residuals, initial_state, x_scale="jac", max_nfev=_MAX_EVALUATION_COUNT)
        return np.asarray(result.x)

    def _build_intrinsics(self, log_focal_length: float, k1: float, k2: float) -> CameraIntrinsics:
        (width_px, height_px), focal_px = self._size_px, np.exp(log_focal_length)
        camera_matrix = np.array([[focal_px, 0, (width_px - 1) / 2], [0, focal_px, (height_px - 1) / 2], [0, 0, 1]])
        distortion = np.array([k1 + _TAN_CUBIC_COEFFICIENT, k2 + _TAN_QUINTIC_COEFFICIENT, 0, 0])
        return CameraIntrinsics(width_px, height_px, camera_matrix, distortion, "equidistant")


def calibrate_overhead_camera(
    background: AnyArray, field: Field, setup: OverheadCameraSetup, intrinsics: CameraIntrinsics | None
) -> OverheadCalibration:
    """`background` is a BGR image of the empty field. Raises ValueError if its lines cannot be fitted."""
    if not (intrinsics or setup.height_m):
        raise ValueError("a flat field does not determine the height: set camera.height_m or camera.calibration")
    height_px, width_px, _ = background.shape
    scaled_intrinsics = intrinsics and intrinsics.scale_to_size(width_px, height_px)
    fitter = _CameraFitter(scaled_intrinsics, (width_px, height_px), setup.height_m)
    line_response = _compute_line_response(background)
    if setup.points:
        pixels, points_m = _convert_correspondences(setup.points)
    else:
        pixels, points_m = _detect_field_corners(line_response, field, setup.own_goal)
    axis_normals = np.tile(np.eye(2), (len(pixels), 1))
    measurements = _LineMeasurements(pixels.repeat(2, axis=0), points_m.repeat(2, axis=0), axis_normals)
    state = fitter.fit_state(fitter.estimate_initial_state(pixels, points_m), measurements, _POINT_LOSS_SCALE_M)
    if field.field.lines:
        return _refine_with_lines(fitter, state, line_response, field)
    geometry = fitter.build_geometry(state)
    ground_points_m, _ = geometry.intersect_plane(pixels)
    return OverheadCalibration(geometry, float(np.median(np.linalg.norm(ground_points_m - points_m, axis=1))))


def draw_calibration(background: AnyArray, field: Field, geometry: CameraGeometry) -> AnyArray:
    """Return `background` with the field model projected onto it, and a caption on the team's half."""
    image = background.copy()
    line_dots_m = [
        np.linspace(start, end, round(math.dist(start, end) / _DOT_SPACING_M) + 1) for start, end in field.strokes
    ]
    dots_m = np.concatenate((*line_dots_m, field.landmark_rows[:, [LANDMARK_X, LANDMARK_Y]]))
    pixels, subpixel_scale = geometry.project_points(_append_zero_height(dots_m)), 1 << _SUBPIXEL_BITS
    radius = round(subpixel_scale * _DOT_RADIUS_PX)
    for u, v in (subpixel_scale * pixels[np.isfinite(pixels).all(axis=1)]).round().astype(int).tolist():
        cv2.circle(image, (u, v), radius, _DOT_BGR, cv2.FILLED, cv2.LINE_AA, shift=_SUBPIXEL_BITS)
    half_length_m, _ = field.half_size_m
    caption_pixels = geometry.project_points(np.array([[_CAPTION_X_FRACTION * half_length_m, 0, 0]]))
    [(u, v)] = np.nan_to_num(caption_pixels).astype(int).tolist()
    font_scale = len(image) / _IMAGE_ROWS_PER_FONT_SCALE
    cv2.putText(image, "our half", (u, v), cv2.FONT_HERSHEY_SIMPLEX, font_scale, _CAPTION_BGR, thickness=2)
    return image


def _refine_with_lines(
    fitter: _CameraFitter, state: Float64Array, line_response: AnyArray, field: Field
) -> OverheadCalibration:
    points_m, normals = _sample_field_lines(field)
    for range_m in _SEARCH_RANGES_M:
        measurements, visible_count = _search_lines(
            line_response, fitter.build_geometry(state), points_m, normals, range_m, field.field.line_width
        )
        if len(measurements.pixels) < _MIN_MEASUREMENT_COUNT:
            counts = f"{len(measurements.pixels)} points, and {_MIN_MEASUREMENT_COUNT} are required"
            raise ValueError(f"the field lines are detected at {counts}; {_FAILURE_ADVICE}")
        state = fitter.fit_state(state, measurements, range_m / _SEARCH_RANGE_PER_LOSS_SCALE)
    geometry = fitter.build_geometry(state)
    errors_m = np.abs(measurements.compute_errors_m(geometry))
    if (inlier_ratio := (errors_m < _MAX_INLIER_ERROR_M).sum() / visible_count) < _MIN_INLIER_RATIO:
        raise ValueError(
            f"only {inlier_ratio:.0%} of the visible field lines fit to {_MAX_INLIER_ERROR_M} m, "
            f"and {_MIN_INLIER_RATIO:.0%} are required; {_FAILURE_ADVICE}"
        )
    return OverheadCalibration(geometry, float(np.median(errors_m)))


def _append_zero_height(points_m: Float64Array) -> Float64Array:
    return np.pad(points_m, ((0, 0), (0, 1)))


def _compute_line_response(image: AnyArray) -> AnyArray:
    """Return the top-hat transform of the darkest channel, which responds to narrow white structures."""
    kernel_size_px = max(image.shape) // _LINE_FILTER_SIZE_DIVISOR | 1
    return cv2.morphologyEx(image.min(axis=2), cv2.MORPH_TOPHAT, np.ones((kernel_size_px, kernel_size_px), np.uint8))


def _convert_correspondences(points: tuple[PointCorrespondence, ...]) -> tuple[Float64Array, Float64Array]:
    """Return the pixels and the field points. Raises ValueError if either are collinear."""
    pixels, points_m = np.array([point.pixel for point in points]), np.array([point.field for point in points])
    for key, coordinates in (("pixel", pixels), ("field", points_m)):
        if np.linalg.svdvals(coordinates - coordinates.mean(axis=0)).min() < _MIN_SINGULAR_VALUE:
            raise ValueError(f"the `{key}` coordinates of camera.points are collinear")
    return pixels, points_m


def _detect_field_corners(line_response: AnyArray, field: Field, own_goal: str) -> tuple[Float64Array, Float64Array]:
    """Return the corners of the largest contour, in pixels and on the field.

    The image must show the entire field, with its length horizontal.
    """
    _, mask = cv2.threshold(line_response, 0, 1, cv2.THRESH_OTSU)
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    min_area_px = _MIN_OUTLINE_AREA_FRACTION * line_response.size
    large_contours = [contour for contour in contours if cv2.contourArea(contour) > min_area_px]
    if not (large_contours and field.field.lines):
        raise ValueError(f"the field's outline is not detected; {_FAILURE_ADVICE}")
    outline = max(large_contours, key=cv2.contourArea).reshape(-1, 2).astype(float)
    diagonals = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])  # Each corner is the extreme point along one of these.
    pixels = outline[(outline / np.ptp(outline, axis=0) @ diagonals.T).argmax(axis=0)]
    # The image's v axis points down, opposite to the field's y axis when +x is to the right.
    return pixels, diagonals * field.half_size_m * (1, -1) * (1 if own_goal == "left" else -1)


def _sample_field_lines(field: Field) -> tuple[Float64Array, Float64Array]:
    """Return points along the straight lines, which avoid the junctions at their ends, and the normal at each."""
    points_m, normals = [], []
    for x, y, direction_x, direction_y, half_length_m in field.segments.tolist():
        start_m, end_m = 1.5 * _SAMPLE_SPACING_M - half_length_m, half_length_m - _SAMPLE_SPACING_M
        for offset_m in np.arange(start_m, end_m, _SAMPLE_SPACING_M).tolist():
            points_m.append((x + direction_x * offset_m, y + direction_y * offset_m))
            normals.append((-direction_y, direction_x))
    return np.array(points_m).reshape(-1, 2), np.array(normals).reshape(-1, 2)


def _search_lines(
    line_response: AnyArray,
    geometry: CameraGeometry,
    points_m: Float64Array,
    normals: Float64Array,
    range_m: float,
    line_width_m: float,
) -> tuple[_LineMeasurements, int]:
    """Return the centroid of the brightest line along each point's normal, if any, and the count of visible points."""
    offsets_m = np.linspace(-range_m - line_width_m, range_m + line_width_m, _PROFILE_LENGTH)
    profile_points_m = points_m[:, None] + offsets_m[:, None] * normals[:, None]
    pixels = geometry.project_points(_append_zero_height(profile_points_m.reshape(-1, 2)))
    pixels = np.nan_to_num(pixels.reshape(profile_points_m.shape), nan=-1)
    u, v = np.unstack(pixels, axis=-1)
    profiles = map_coordinates(line_response, (v, u), float, order=1)
    peaks, peak_offsets_m = profiles.max(axis=1), offsets_m[profiles.argmax(axis=1)]
    is_near_peak = np.abs(offsets_m - peak_offsets_m[:, None]) <= _CENTROID_RADIUS_LINE_WIDTHS * line_width_m
    weights = (profiles - peaks[:, None] / _CENTROID_THRESHOLD_DIVISOR).clip(0) * is_near_peak + _CENTROID_EPSILON
    centroids = (weights[..., None] * pixels).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    predicted_pixels = pixels[:, _PROFILE_LENGTH // 2]
    is_visible = ((predicted_pixels >= 0) & (predicted_pixels < line_response.shape[::-1])).all(axis=1)
    is_detected = is_visible & (peaks > _MIN_CONTRAST)
    return _LineMeasurements(centroids[is_detected], points_m[is_detected], normals[is_detected]), int(is_visible.sum())
