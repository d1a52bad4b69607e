"""A robust fit of the center circle, whose radius R is known, to segments on the ground.

Each segment gives two hypotheses for the center c: at the distance R from its midpoint, on either side. Each hypothesis
is refined by Gauss-Newton steps on sum_k (|p_k - c| - R)^2 over the samples p_k of its inlier segments:

    n_k = (p_k - c) / |p_k - c|
    c += (sum_k n_k n_k^T + _DAMPING I)^-1 sum_k n_k (|p_k - c| - R)

A segment is an inlier if its ends and its midpoint are within a tolerance of the circle. The tolerance grows with the
circle's range, and shrinks with each step. The hypothesis whose inliers cover the most angular sectors is selected.
Positions are complex numbers x + iy, in meters. All constants were chosen by hand.
"""

import cmath
import math

from pitchsense.common.array_types import AnyArray
from pitchsense.common.jit import kernel
from pitchsense.vision.field.line_classifier import compute_length

_SECTOR_COUNT, _MIN_COVERED_SECTORS = 24, 9
_MIN_INLIER_SEGMENTS = 3
_TOLERANCE_RADII, _TOLERANCE_PER_RANGE, _MAX_TOLERANCE_RADII = 0.04, 0.025, 0.2
_TOLERANCE_FACTORS = 3.0, 2.0, 1.3, 1.0  # For each Gauss-Newton step.
_DAMPING = 0.1  # Keeps the normal equations regular with few or parallel inliers.


def fit_center_circle(samples_m: AnyArray, radius_m: float) -> complex | None:
    """Return the center, or None. `samples_m` has an odd number of samples for each segment, relative to the camera."""
    if not radius_m or len(samples_m) < _MIN_INLIER_SEGMENTS:
        return None
    center_m = _find_best_center(samples_m, radius_m)
    return None if cmath.isnan(center_m) else center_m


@kernel("c16(c16[:, ::1], f8)")
def _find_best_center(samples_m: AnyArray, radius_m: float) -> complex:
    """Return NaN if no hypothesis has enough inliers and sectors."""
    segment_count, sample_count = samples_m.shape
    best_center, best_coverage = complex(math.nan, math.nan), _MIN_COVERED_SECTORS - 1
    for hypothesis in range(2 * segment_count):
        seed, side = hypothesis // 2, 1j if hypothesis % 2 else -1j
        chord = samples_m[seed, sample_count - 1] - samples_m[seed, 0]
        center = samples_m[seed, sample_count // 2] + chord * side * (radius_m / (compute_length(chord) + 1e-9))
        sector_mask = inlier_count = 0
        for factor in _TOLERANCE_FACTORS:
            tolerance_m = factor * min(
                _TOLERANCE_RADII * radius_m + _TOLERANCE_PER_RANGE * compute_length(center),
                _MAX_TOLERANCE_RADII * radius_m,
            )
            xx, xy, yy, rhs, sector_mask, inlier_count = _DAMPING, 0.0, _DAMPING, 0j, 0, 0
            for segment in range(segment_count):
                is_inlier = True
                for k in range(0, sample_count, sample_count // 2):
                    is_inlier = (
                        is_inlier and abs(compute_length(samples_m[segment, k] - center) - radius_m) < tolerance_m
                    )
                inlier_count += is_inlier
                for k in range(sample_count if is_inlier else 0):
                    offset = samples_m[segment, k] - center
                    distance = compute_length(offset)
                    x, y = offset.real / distance, offset.imag / distance
                    xx, xy, yy, rhs = xx + x * x, xy + x * y, yy + y * y, rhs + complex(x, y) * (distance - radius_m)
                    if factor == _TOLERANCE_FACTORS[-1]:
                        sector_mask |= 1 << int((math.atan2(y, x) / math.tau + 0.5) * (_SECTOR_COUNT - 1e-6))
            inverse_determinant = 1 / (xx * yy - xy * xy)
            center += complex(yy * rhs.real - xy * rhs.imag, xx * rhs.imag - xy * rhs.real) * inverse_determinant
        coverage = 0
        for sector in range(_SECTOR_COUNT):
            coverage += (sector_mask >> sector) & 1
        if coverage > best_coverage and inlier_count >= _MIN_INLIER_SEGMENTS:
            best_center, best_coverage = center, coverage
    return best_center
