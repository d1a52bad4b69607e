"""Quantization of a detection to the nine bytes that it has in a team packet."""

import math

from pitchsense.common.array_types import Float64Array, UInt8Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.gaussian2d import POINT_COV_XY, POINT_VAR_X, POINT_VAR_Y, POINT_X, POINT_Y, rotate_covariance
from pitchsense.types.detections import AGE_S, HIT_COUNT, TEAMMATE_PROBABILITY

# Byte offsets. x and y are little-endian millimetres. The covariance is its ellipse's deviations, on a logarithmic
# scale, and its angle. The last byte has four bits of hit count (low) and four of teammate probability (high).
_X_LOW, _X_HIGH, _Y_LOW, _Y_HIGH, _MAJOR_SD, _MINOR_SD, _ANGLE, _AGE, _ATTRIBUTES, POINT_BYTES = range(10)

_MM_PER_M, _POSITION_BIAS_MM = 1000, 0x8000
_MIN_SD_M, _SD_STEPS_PER_DOUBLING = 0.001, 16
_ANGLE_STEPS = 256  # Over pi, the period of an ellipse.
_AGE_STEPS_PER_S = 25
_PROBABILITY_STEPS = 14  # Even, so that 0.5 is exact.


@inline_kernel
def _round_and_clip(value: float, maximum: int) -> int:
    return round(min(max(value, 0.0), maximum))


@inline_kernel
def _encode_coordinate(coordinate_m: float) -> tuple[int, int]:
    code = _round_and_clip(_MM_PER_M * coordinate_m + _POSITION_BIAS_MM, 0xFFFF)
    return code & 0xFF, code >> 8


@inline_kernel
def _decode_coordinate(low_byte: int, high_byte: int) -> float:
    return (low_byte + 256.0 * high_byte - _POSITION_BIAS_MM) / _MM_PER_M


@inline_kernel
def _encode_variance(variance: float) -> int:
    doublings = math.log2(max(variance / _MIN_SD_M**2, 1.0)) / 2
    return _round_and_clip(_SD_STEPS_PER_DOUBLING * doublings, 0xFF)


@inline_kernel
def _decode_variance(code: int) -> float:
    return float(_MIN_SD_M**2 * 4.0 ** (code / _SD_STEPS_PER_DOUBLING))


@kernel("void(f8[:, ::1], u1[:, ::1])")
def pack_points(detections: Float64Array, packed: UInt8Array) -> None:
    """Fill a row of `packed` for each detection. Values outside a field's range are clipped."""
    for row in range(len(detections)):
        detection, data = detections[row], packed[row]
        data[_X_LOW], data[_X_HIGH] = _encode_coordinate(detection[POINT_X])
        data[_Y_LOW], data[_Y_HIGH] = _encode_coordinate(detection[POINT_Y])
        xx, xy, yy = detection[POINT_VAR_X], detection[POINT_COV_XY], detection[POINT_VAR_Y]
        mean_eigenvalue, half_difference = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
        data[_MAJOR_SD] = _encode_variance(mean_eigenvalue + half_difference)
        data[_MINOR_SD] = _encode_variance(mean_eigenvalue - half_difference)
        data[_ANGLE] = round(math.atan2(2 * xy, xx - yy) / math.tau * _ANGLE_STEPS) & 0xFF
        data[_AGE] = _round_and_clip(_AGE_STEPS_PER_S * detection[AGE_S], 0xFF)
        probability_code = _round_and_clip(_PROBABILITY_STEPS * detection[TEAMMATE_PROBABILITY], _PROBABILITY_STEPS)
        data[_ATTRIBUTES] = _round_and_clip(detection[HIT_COUNT] - 1, 0xF) | probability_code << 4


@kernel("void(u1[:, ::1], f8[:, ::1])")
def unpack_points(packed: UInt8Array, detections: Float64Array) -> None:
    """Fill a detection for each row of `packed`. Any bytes give a positive definite covariance."""
    for row in range(len(detections)):
        detection, data = detections[row], packed[row]
        detection[POINT_X] = _decode_coordinate(data[_X_LOW], data[_X_HIGH])
        detection[POINT_Y] = _decode_coordinate(data[_Y_LOW], data[_Y_HIGH])
        major_variance, minor_variance = _decode_variance(data[_MAJOR_SD]), _decode_variance(data[_MINOR_SD])
        angle_rad = data[_ANGLE] * math.pi / _ANGLE_STEPS
        detection[POINT_VAR_X], detection[POINT_COV_XY], detection[POINT_VAR_Y] = rotate_covariance(
            math.cos(angle_rad), math.sin(angle_rad), major_variance, 0.0, minor_variance
        )
        detection[AGE_S], detection[HIT_COUNT] = data[_AGE] / _AGE_STEPS_PER_S, 1 + (data[_ATTRIBUTES] & 0xF)
        detection[TEAMMATE_PROBABILITY] = min((data[_ATTRIBUTES] >> 4) / _PROBABILITY_STEPS, 1.0)
