"""Quantization of a robot's velocity and its time to the ball. Each is one byte, on a square-root scale."""

import math
import struct

import numpy as np

from pitchsense.types.estimates import Velocity

_STATUS = struct.Struct("<3bB")
STATUS_BYTES = _STATUS.size
_MAX_SPEED, _MAX_SPEED_CODE = 8.0, 127  # In m/s and rad/s.
_MAX_TIME_S, _MAX_TIME_CODE, _NO_TIME_CODE = 60.0, 254, 255


def encode_status(velocity: Velocity, time_to_ball_s: float) -> bytes:
    """Values beyond the range are clipped. A negative time means none."""
    speed_codes = (_compress_value(speed, _MAX_SPEED, _MAX_SPEED_CODE) for speed in velocity.tolist())
    time_code = _NO_TIME_CODE if time_to_ball_s < 0 else _compress_value(time_to_ball_s, _MAX_TIME_S, _MAX_TIME_CODE)
    return _STATUS.pack(*speed_codes, time_code)


def decode_status(data: bytes) -> tuple[Velocity, float]:
    *speed_codes, time_code = _STATUS.unpack(data)
    velocity = np.array([_expand_code(code, _MAX_SPEED, _MAX_SPEED_CODE) for code in speed_codes])
    return velocity, -1.0 if time_code == _NO_TIME_CODE else _expand_code(time_code, _MAX_TIME_S, _MAX_TIME_CODE)


def _compress_value(value: float, max_value: float, max_code: int) -> int:
    return round(math.copysign(max_code * math.sqrt(min(abs(value) / max_value, 1.0)), value))


def _expand_code(code: int, max_value: float, max_code: int) -> float:
    return max_value * code * abs(code) / max_code**2
