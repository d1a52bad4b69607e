"""The direction of up in a robot's base frame, from the orientation that its IMU reports. The yaw is not used."""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.conversions.sensor_messages import SensorReading
from pitchsense.geometry.rotations import get_up_vector
from pitchsense.geometry.transform3 import Transform3, check_transform, convert_to_matrix
from pitchsense.geometry.transform_buffer import TransformBuffer
from pitchsense.geometry.transform_history import MissingTransformError, TransformHistory
from pitchsense.types.stamped import NS_PER_S

# All chosen by hand.
MIN_UPRIGHT_COSINE = math.cos(math.radians(50))
_TOLERANCE_NS = NS_PER_S // 100
_MAX_SAMPLE_AGE_NS = 15 * NS_PER_S // 100
_ACCELERATION_RANGE_MPS2 = 5.0, 15.0  # In which an acceleration is mostly gravity.
_AGREEMENT_GAIN = 0.05  # Of the running mean of the cosine between the acceleration and the reported up.
_MIN_AGREEMENT = 0.5
_UNSET_QUATERNIONS = (0, 0, 0, 0), (0, 0, 0, 1)  # The defaults of ROS 1 and ROS 2.


def has_attitude(reading: SensorReading) -> bool:
    """An IMU without an orientation filter leaves the quaternion at its default."""
    return reading.pose is not None and _get_quaternion(reading.pose) not in _UNSET_QUATERNIONS


def _get_quaternion(transform: Transform3) -> tuple[float, ...]:
    _, _, _, *quaternion = transform
    return tuple(quaternion)


def get_recent_transform(history: TransformHistory, stamp_ns: int, can_wait: bool) -> Transform3 | None:
    """Return the transform at `stamp_ns` or shortly before it, or None if the history has neither.

    With `can_wait`, raises a pending MissingTransformError instead of returning an earlier one.
    """
    try:
        return history.get_transform(stamp_ns)
    except MissingTransformError as error:
        if can_wait and error.is_pending:
            raise
        newest = history.newest
        return newest.transform if newest and 0 < stamp_ns - newest.stamp_ns <= _MAX_SAMPLE_AGE_NS else None


class ImuAttitude:
    """An IMU that is silent, or that cannot be right, is not used, and `warning` gives the reason."""

    def __init__(self, transforms: TransformBuffer) -> None:
        self._transforms, self._history = transforms, TransformHistory("the IMU's attitude", _TOLERANCE_NS)
        self._frame_id = ""
        self._agreement: float | None = None
        self._has_been_upright = False
        self._unused_cause = ""

    @property
    def warning(self) -> str:
        return self._unused_cause and f"the IMU is not used: {self._unused_cause}"

    @property
    def has_samples(self) -> bool:
        return self._history.newest is not None

    def add_reading(self, stamp_ns: int, reading: SensorReading) -> None:
        """Raises InvalidReadingError."""
        if reading.pose is None or not (self.has_samples or has_attitude(reading)):
            return
        self._frame_id = reading.frame_id
        self._history.add_sample(stamp_ns, check_transform(reading.pose))
        min_mps2, max_mps2 = _ACCELERATION_RANGE_MPS2
        if reading.acceleration_mps2 and min_mps2 < (norm := math.hypot(*reading.acceleration_mps2)) < max_mps2:
            cosine = float(get_up_vector(convert_to_matrix(reading.pose)) @ reading.acceleration_mps2) / norm
            previous = cosine if self._agreement is None else self._agreement
            self._agreement = previous + _AGREEMENT_GAIN * (cosine - previous)

    def lookup_up_vector(self, base_frame: str, stamp_ns: int, can_wait: bool) -> Float64Array | None:
        """Return the unit vector in `base_frame`, or None. With `can_wait`, may raise MissingTransformError."""
        if not self.has_samples:
            return None
        frame_id = self._frame_id or base_frame
        attitude = get_recent_transform(self._history, stamp_ns, can_wait)
        if attitude is None:
            self._unused_cause = "it has no attitude at the images' stamps"
            return None
        if self._agreement is not None and self._agreement < _MIN_AGREEMENT:
            self._unused_cause = "its orientation contradicts its linear_acceleration; REP 145 needs a world with z up"
            return None
        try:
            base_from_imu = self._transforms.lookup_transform(base_frame, frame_id, stamp_ns)
        except MissingTransformError as error:
            if can_wait and error.is_pending:
                raise
            self._unused_cause = f"no transform from {frame_id[:100]} to {base_frame}: {error}"
            return None
        up_vector: Float64Array = np.dot(base_from_imu[:3, :3], get_up_vector(convert_to_matrix(attitude)))
        self._has_been_upright |= up_vector.item(-1) >= MIN_UPRIGHT_COSINE
        if not self._has_been_upright:
            self._unused_cause = f"it has never shown {base_frame} upright; check the transform to {frame_id[:100]}"
            return None
        self._unused_cause = ""
        return up_vector
