"""Projection of line segments onto the ground, and their classification as rejected, ambiguous or straight.

Each segment is sampled along its parabola and projected. Positions are complex numbers x + iy, in meters.

    REJECTED    It is out of range, or its thickness in the image does not match the field's line width.
    STRAIGHT    Its sagitta is far below a (L - a) / (2 R), that of the center circle of radius R at the distance a
                along a chord of length L. The circle's sagitta must be resolvable, unless L is too long for the circle.
    AMBIGUOUS   Otherwise: it lies on a field line, which may be curved.

A step is the spacing of the scan lines. All constants were chosen by hand.
"""

import math
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.gaussian2d import POINT_X, POINT_Y
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.vision.field.line_segments import END_U, END_V, SAGITTA, START_U, START_V, THICKNESS
from pitchsense.vision.field.line_spots import U, V

REJECTED, AMBIGUOUS, STRAIGHT = range(3)

_SAMPLE_COUNT = 7
_MIDDLE_SAMPLE, _LAST_SAMPLE = _SAMPLE_COUNT // 2, _SAMPLE_COUNT - 1
_LATERAL_SAMPLE = _SAMPLE_COUNT  # An extra sample, one pixel to the left of the middle one, gives the lateral scale.
# Of a straight segment in the image. The side of a distant circle is short in the image but long on the ground.
_MIN_LENGTH_STEPS, _MIN_ELONGATION = 14, 8
_MIN_THICKNESS_RATIO, _MAX_THICKNESS_RATIO, _THICKNESS_TOLERANCE_STEPS = 0.35, 2.5, 1.2  # Measured over expected.
_MAX_CHORD_RADII = 2.6  # The circle's diameter, with 30% for range error.
_MIN_RESOLVABLE_STEPS, _MIN_RESOLVABLE_LINE_WIDTHS = 0.7, 0.5
_MAX_SAGITTA_PER_CIRCLE_SAGITTA, _MAX_SAGITTA_PER_LENGTH = 0.3, 0.03
_EPSILON = 1e-9  # Prevents division by zero.


class GroundSegments(NamedTuple):
    classes: AnyArray  # For each segment: REJECTED, AMBIGUOUS or STRAIGHT.
    straight_endpoints_m: Float64Array  # (2 N, 2): of the part of each straight segment that is in range; robot frame.
    ambiguous_samples_m: AnyArray  # (M, samples), complex: along each ambiguous segment, relative to the camera.


def classify_segments(
    segments: Float64Array, geometry: CameraGeometry, field: Field, step_px: int, max_range_m: float
) -> GroundSegments:
    """Project and classify `segments`, which have the columns of line_segments."""
    positions_m, _ = geometry.intersect_plane(_sample_segments(segments))
    camera_x_m, camera_y_m, _ = geometry.position_m.tolist()
    dimensions_m = field.field.line_width, field.circle_radius_m, max_range_m
    return GroundSegments(
        *_classify_samples(segments, positions_m, complex(camera_x_m, camera_y_m), step_px, dimensions_m)
    )


@inline_kernel
def compute_length(vector: complex) -> float:
    """Several times as fast as abs(), which guards against overflow."""
    return math.sqrt(vector.real * vector.real + vector.imag * vector.imag)


@inline_kernel
def _get_chord(segments: Float64Array, index: int) -> tuple[complex, complex]:
    """Return a segment's start, and the vector to its end."""
    start = complex(segments[index, START_U], segments[index, START_V])
    return start, complex(segments[index, END_U], segments[index, END_V]) - start


@kernel("f8[:, ::1](f8[:, ::1])")
def _sample_segments(segments: Float64Array) -> Float64Array:
    """Return the pixels of each segment's samples, then of its lateral sample."""
    pixels = np.empty((len(segments) * (_SAMPLE_COUNT + 1), 2))
    for i in range(len(segments)):
        start, chord = _get_chord(segments, i)
        left_normal = -1j * chord * (1 / (compute_length(chord) + _EPSILON))
        for k in range(_SAMPLE_COUNT + 1):
            fraction = 0.5 if k == _LATERAL_SAMPLE else k / _LAST_SAMPLE
            offset_px = segments[i, SAGITTA] * 4 * fraction * (1 - fraction) + (k == _LATERAL_SAMPLE)
            pixel, row = start + chord * fraction + left_normal * offset_px, i * (_SAMPLE_COUNT + 1) + k
            pixels[row, U], pixels[row, V] = pixel.real, pixel.imag
    return pixels


@kernel("Tuple((i8[::1], f8[:, ::1], c16[:, ::1]))(f8[:, ::1], f8[:, :], c16, i8, UniTuple(f8, 3))")
def _classify_samples(
    segments: Float64Array,
    positions_m: Float64Array,
    camera_position_m: complex,
    step_px: int,
    dimensions_m: tuple[float, float, float],
) -> tuple[AnyArray, Float64Array, AnyArray]:
    """Return the fields of GroundSegments. `positions_m` are the projections of the result of _sample_segments."""
    line_width_m, radius_m, max_range_m = dimensions_m
    classes, endpoints_m = np.empty(len(segments), np.int64), np.empty((2 * len(segments), 2))
    samples_m, ambiguous_m = (
        np.empty(_SAMPLE_COUNT + 1, np.complex128),
        np.empty((len(segments), _SAMPLE_COUNT), np.complex128),
    )
    endpoint_count = ambiguous_count = 0
    for i in range(len(segments)):
        for k in range(_SAMPLE_COUNT + 1):
            row = i * (_SAMPLE_COUNT + 1) + k
            samples_m[k] = complex(positions_m[row, POINT_X], positions_m[row, POINT_Y]) - camera_position_m
        _, chord_px = _get_chord(segments, i)
        thickness_px = segments[i, THICKNESS]
        is_elongated = compute_length(chord_px) > max(_MIN_LENGTH_STEPS * step_px, _MIN_ELONGATION * thickness_px)
        start, middle, end = samples_m[0], samples_m[_MIDDLE_SAMPLE], samples_m[_LAST_SAMPLE]
        length_m = compute_length(end - start) + _EPSILON
        chord_from_ground = (end - start).conjugate() * (1 / length_m)  # A rotation.
        m_per_step = step_px * abs(((samples_m[_LATERAL_SAMPLE] - middle) * chord_from_ground).imag) + _EPSILON
        expected_steps = line_width_m / m_per_step
        max_steps = _MAX_THICKNESS_RATIO * expected_steps + _THICKNESS_TOLERANCE_STEPS
        first, last = _SAMPLE_COUNT, -1
        for k in range(_SAMPLE_COUNT):
            if compute_length(samples_m[k]) < max_range_m:
                first, last = min(first, k), k
        if last < 0 or not _MIN_THICKNESS_RATIO * expected_steps < thickness_px / step_px < max_steps:
            classes[i] = REJECTED
            continue
        middle_in_chord = (middle - start) * chord_from_ground
        along_m, sagitta_m = middle_in_chord.real, abs(middle_in_chord.imag)
        circle_sagitta_m = along_m * (length_m - along_m) / (2 * radius_m + _EPSILON)
        resolution_m = max(_MIN_RESOLVABLE_STEPS * m_per_step, _MIN_RESOLVABLE_LINE_WIDTHS * line_width_m)
        is_decidable = length_m > _MAX_CHORD_RADII * radius_m or circle_sagitta_m > resolution_m
        max_sagitta_m = min(_MAX_SAGITTA_PER_CIRCLE_SAGITTA * circle_sagitta_m, _MAX_SAGITTA_PER_LENGTH * length_m)
        is_straight = is_elongated and is_decidable and sagitta_m < max_sagitta_m and last > first
        classes[i] = STRAIGHT if is_straight else AMBIGUOUS
        if is_straight:
            for k in (first, last):
                endpoint_m = samples_m[k] + camera_position_m
                endpoints_m[endpoint_count, POINT_X], endpoints_m[endpoint_count, POINT_Y] = (
                    endpoint_m.real,
                    endpoint_m.imag,
                )
                endpoint_count += 1
        else:
            for k in range(_SAMPLE_COUNT):
                ambiguous_m[ambiguous_count, k] = samples_m[k]
            ambiguous_count += 1
    return classes, endpoints_m[:endpoint_count], ambiguous_m[:ambiguous_count]
