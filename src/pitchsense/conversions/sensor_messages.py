"""Reads odometry, poses, attitudes and fall states from any message type that a description file has fields for."""

import math
from functools import cache
from typing import Any, NamedTuple

from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.vendor_description import (
    MessageFields,
    MessageRole,
    QuaternionSource,
    Vector3Source,
    list_descriptions,
)
from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.conversions.message_type_names import (
    IMAGE_TYPES,
    TRANSFORM_TYPES,
    strip_package,
)
from pitchsense.geometry.rotations import convert_rpy_to_quaternion
from pitchsense.geometry.transform3 import Transform3

type Vector = tuple[float, ...]

_ON_DEMAND_SUFFIXES = "/debug_image", "/compressedDepth"  # Of images that are computed only for a subscriber.


class SensorReading(NamedTuple):
    """The content of a message, without validation. A quantity that its type lacks is None."""

    stamp_ns: int | None
    frame_id: str
    child_frame_id: str
    pose: Transform3 | None  # At the origin if the type has only an attitude.
    linear_velocity_mps: Vector | None = None
    angular_velocity_radps: Vector | None = None
    acceleration_mps2: Vector | None = None
    is_fallen: bool = False


class SensorMessageTypes:
    """The standard types, those of the bundled vendors, and those of `vendor`. A type's package is not compared."""

    def __init__(self, vendor: str = "") -> None:
        self._fields: dict[str, MessageFields] = {}
        for description in list_descriptions(vendor):
            self._fields |= {name: fields for name, fields in description.messages.items() if name not in self._fields}
        self._fields_by_short_name = {strip_package(name): fields for name, fields in reversed(self._fields.items())}

    def list_type_names(self, role: MessageRole) -> tuple[str, ...]:
        """Return full names. Those of the vendor come first, and then the standard ones."""
        return tuple(name for name, fields in self._fields.items() if role in fields.roles)

    def get_fields(self, type_name: str) -> MessageFields | None:
        return self._fields.get(type_name) or self._fields_by_short_name.get(strip_package(type_name))

    def has_role(self, type_name: str, role: MessageRole) -> bool:
        fields = self.get_fields(type_name)
        return bool(fields and role in fields.roles)


@cache
def _load_message_types(vendor: str) -> SensorMessageTypes:
    return SensorMessageTypes(vendor)


def is_sensor_topic(topic: str, type_name: str, vendor: str = "") -> bool:
    """Return whether the topic can be a sensor's. `type_name` may lack its package."""
    if (short_name := strip_package(type_name)) in IMAGE_TYPES:
        return not topic.endswith(_ON_DEMAND_SUFFIXES)
    return short_name in (*TRANSFORM_TYPES, "CameraInfo") or bool(_load_message_types(vendor).get_fields(type_name))


def read_sensor_message(message: Any, fields: MessageFields) -> SensorReading:
    """Raises InvalidReadingError if `message` lacks one of `fields`."""
    try:
        position, quaternion, rpy_rad, *vectors = (
            _read_vector(message, source, size)
            for source, size in (
                (fields.position_m, 3),
                (fields.quaternion, 4),
                (fields.rpy_rad, 3),
                (fields.linear_velocity_mps, 3),
                (fields.angular_velocity_radps, 3),
                (fields.acceleration_mps2, 3),
            )
        )
        is_fallen = fields.state is not None and _read_state(message, fields.state) in fields.fallen_states
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        cause = f"a message lacks a field that its type's description names: {error}"
        raise InvalidReadingError("message_field_missing", cause) from error
    if rpy_rad and not quaternion:
        quaternion = convert_rpy_to_quaternion([angle if math.isfinite(angle) else math.nan for angle in rpy_rad])
    pose: Any = (*(position or (0.0, 0.0, 0.0)), *quaternion) if quaternion else None
    linear_velocity_mps, angular_velocity_radps, acceleration_mps2 = vectors
    has_header = hasattr(message, "header")
    return SensorReading(
        get_stamp_ns(message) if has_header else None,
        message.header.frame_id.lstrip("/") if has_header else "",
        getattr(message, "child_frame_id", "").lstrip("/"),
        pose,
        linear_velocity_mps,
        angular_velocity_radps,
        acceleration_mps2,
        is_fallen,
    )


def _read_field(message: Any, path: str) -> Any:
    for name in path.split("."):
        message = message[int(name)] if name.isdigit() else getattr(message, name)
    return message


def _read_state(message: Any, path: str) -> int:
    value = _read_field(message, path)
    return ord(value) if isinstance(value, bytes) else int(value)  # rclpy gives a `byte` field as bytes.


def _read_vector(message: Any, source: Vector3Source | QuaternionSource | None, size: int) -> Vector | None:
    if source is None:
        return None
    if not isinstance(source, str):
        return tuple(float(_read_field(message, each)) if isinstance(each, str) else each for each in source)
    value = _read_field(message, source)
    if hasattr(value, "x"):
        return tuple(getattr(value, axis) for axis in "xyzw"[:size])
    if len(value) != size:
        raise ValueError(f"{source} must have {size} values, got {len(value)}")
    return tuple(map(float, value))
