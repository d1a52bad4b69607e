"""ROS message classes and their CDR serialization, without rclpy or generated code.

A class is a dataclass with the fields, defaults and constants of the generated one. The definitions are those that
rosbags bundles, and the files in msg/.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import field, make_dataclass
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import FieldDesc, Typesdict
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from pitchsense.common.errors import InvalidReadingError
from pitchsense.common.resources import get_share_directory

type _Converter = Callable[[Any], Any]

_MAX_PADDING_BYTES = 64
_PADDING_STEP_BYTES = 4  # rosbags itself accepts up to 3 trailing bytes.
_BYTE_TYPES = "byte", "char", "octet"
# rosbags discards the defaults of a definition.
_NONZERO_DEFAULTS = {("geometry_msgs/msg/Quaternion", "w"): 1.0, ("pitchsense/msg/TeamReport", "time_to_ball_s"): -1.0}
# The fields of vision_msgs 4, from Humble on, which rosbags does not bundle.
_VISION_MSGS_FIELDS = {
    "Detection2DArray": ("std_msgs/Header header", "Detection2D[] detections"),
    "Detection2D": ("std_msgs/Header header", "ObjectHypothesisWithPose[] results", "BoundingBox2D bbox", "string id"),
    "ObjectHypothesisWithPose": ("ObjectHypothesis hypothesis", "geometry_msgs/PoseWithCovariance pose"),
    "ObjectHypothesis": ("string class_id", "float64 score"),
    "BoundingBox2D": ("Pose2D center", "float64 size_x", "float64 size_y"),
    "Pose2D": ("Point2D position", "float64 theta"),
    "Point2D": ("float64 x", "float64 y"),
}


@cache
def load_typestore() -> Typestore:
    """Return the bundled message definitions: those of ROS 2, of Detection2DArray, and in msg/."""
    types: Typesdict = {}
    for path in (get_share_directory() / "msg").glob("*.msg"):
        # The parser takes most of its time for comments.
        text = "\n".join(line.partition("#")[0].strip() for line in path.read_text("utf-8").splitlines())
        types |= get_types_from_msg(text, f"pitchsense/msg/{path.stem}")
    for name, fields in _VISION_MSGS_FIELDS.items():
        types |= get_types_from_msg("\n".join(fields), f"vision_msgs/msg/{name}")
    store = get_typestore(Stores.ROS2_KILTED)
    store.register(types)
    return store


def register_message_definition(type_name: str, definition: str) -> None:
    """Add a type, and those nested in it, from text in MCAP's ros2msg encoding. Bundled types stay as they are."""
    store = load_typestore()
    types = get_types_from_msg(definition, type_name)
    store.register({name: description for name, description in types.items() if name not in store.fielddefs})


@cache
def load_message_class(type_name: str) -> Any:
    """Return the class for a name such as sensor_msgs/msg/Image. Raises KeyError if it has no bundled definition."""
    constants, fields = load_typestore().fielddefs[type_name]
    return make_dataclass(
        type_name.rpartition("/")[2],
        [(name, Any, _declare_field(type_name, name, description)) for name, description in fields],
        namespace={name: value for name, _, value in constants} | {"__msgtype__": type_name},
        kw_only=True,
        slots=True,
    )


def get_type_name(message_class: type) -> str:
    """Return a name such as sensor_msgs/msg/Image, for a class of this module, of rosbags, or a generated one."""
    package, _, _ = message_class.__module__.partition(".")
    return getattr(message_class, "__msgtype__", f"{package}/msg/{message_class.__name__}")


@cache
def read_message_definition(type_name: str) -> str:
    """Return the definition of the type, followed by that of each nested type, as MCAP's ros2msg encoding."""
    definition, _ = load_typestore().generate_msgdef(type_name, ros_version=2)
    return definition


def serialize_message(message: Any) -> bytes:
    """Return the CDR bytes of a message of any class that `get_type_name` accepts."""
    type_name = get_type_name(type(message))
    convert = _make_message_converter(type_name)
    return bytes(load_typestore().serialize_cdr(convert(message) if convert else message, type_name))


def deserialize_message(data: bytes | memoryview, message_class: type) -> Any:
    """Return a message whose arrays are views of `data`. Raises InvalidReadingError."""
    type_name = get_type_name(message_class)
    try:
        return deserialize_padded_cdr(load_typestore(), type_name, data)
    except SerdeError:
        description = f"{len(data)} bytes do not match the definition of {type_name}"
        raise InvalidReadingError("malformed_message", description) from None


def deserialize_padded_cdr(store: Typestore, type_name: str, data: bytes | memoryview) -> Any:
    """Raises SerdeError if `data` does not fit the definition in `store`.

    Trailing bytes are ignored: rclpy's `serialize_message` appends the padding that it reserves for each empty float64
    sequence.
    """
    for padding_bytes in range(0, _MAX_PADDING_BYTES, _PADDING_STEP_BYTES):
        with suppress(SerdeError):
            return store.deserialize_cdr(memoryview(data)[: len(data) - padding_bytes], type_name)
    raise SerdeError


def _get_dtype(primitive_type: str) -> np.dtype[Any]:
    return np.dtype(np.uint8 if primitive_type in _BYTE_TYPES else primitive_type)


def _declare_field(type_name: str, name: str, description: FieldDesc) -> Any:
    make_default = _make_default_factory(description)
    if description[0] == Nodetype.BASE:
        return field(default=_NONZERO_DEFAULTS.get((type_name, name), make_default()))
    return field(default_factory=make_default)


def _make_default_factory(description: Any) -> Callable[[], Any]:
    match description:
        case (Nodetype.BASE, ("string", _)):
            return str
        case (Nodetype.BASE, (primitive_type, _)):
            return type(_get_dtype(primitive_type).type().item())
        case (Nodetype.NAME, nested_type):
            return load_message_class(nested_type)  # type: ignore[no-any-return]
    node_type, (item_description, bound) = description
    length = bound if node_type == Nodetype.ARRAY else 0
    match item_description:
        case (Nodetype.BASE, (primitive_type, _)) if primitive_type != "string":
            return partial(np.zeros, length, _get_dtype(primitive_type))
    make_item = _make_default_factory(item_description)
    return lambda: [make_item() for _ in range(length)]


@cache
def _make_message_converter(type_name: str) -> _Converter | None:
    """Return a function that copies a message into the form that rosbags serializes, or None if it needs no copy."""
    _, fields = load_typestore().fielddefs[type_name]
    converters = {name: _make_field_converter(description) for name, description in fields}
    if not any(converters.values()):
        return None
    return lambda message: SimpleNamespace(
        {
            name: convert(getattr(message, name)) if convert else getattr(message, name)
            for name, convert in converters.items()
        }
    )


def _make_field_converter(description: Any) -> _Converter | None:
    match description:
        case (Nodetype.BASE, ("byte" | "octet", _)):  # A generated class stores it as `bytes`.
            return lambda value: ord(value) if isinstance(value, bytes) else value
        case (Nodetype.NAME, nested_type):
            return _make_message_converter(nested_type)
        case (_, ((Nodetype.BASE, (primitive_type, _)), _)) if primitive_type != "string":
            return partial(_convert_to_array, _get_dtype(primitive_type))
        case (_, ((Nodetype.NAME, nested_type), _)) if convert := _make_message_converter(nested_type):
            return lambda items: list(map(convert, items))
    return None


def _convert_to_array(dtype: np.dtype[Any], values: Any) -> Any:
    return np.ascontiguousarray(memoryview(values) if isinstance(values, bytes) else values, dtype)


Bool = load_message_class("std_msgs/msg/Bool")
CameraInfo = load_message_class("sensor_msgs/msg/CameraInfo")
Clock = load_message_class("rosgraph_msgs/msg/Clock")
ColorRGBA = load_message_class("std_msgs/msg/ColorRGBA")
CompressedImage = load_message_class("sensor_msgs/msg/CompressedImage")
DiagnosticArray = load_message_class("diagnostic_msgs/msg/DiagnosticArray")
DiagnosticStatus = load_message_class("diagnostic_msgs/msg/DiagnosticStatus")
Header = load_message_class("std_msgs/msg/Header")
Image = load_message_class("sensor_msgs/msg/Image")
KeyValue = load_message_class("diagnostic_msgs/msg/KeyValue")
Marker = load_message_class("visualization_msgs/msg/Marker")
MarkerArray = load_message_class("visualization_msgs/msg/MarkerArray")
Odometry = load_message_class("nav_msgs/msg/Odometry")
Point = load_message_class("geometry_msgs/msg/Point")
Pose = load_message_class("geometry_msgs/msg/Pose")
PoseWithCovarianceStamped = load_message_class("geometry_msgs/msg/PoseWithCovarianceStamped")
String = load_message_class("std_msgs/msg/String")
TFMessage = load_message_class("tf2_msgs/msg/TFMessage")
Time = load_message_class("builtin_interfaces/msg/Time")
TransformStamped = load_message_class("geometry_msgs/msg/TransformStamped")
Vector3 = load_message_class("geometry_msgs/msg/Vector3")
