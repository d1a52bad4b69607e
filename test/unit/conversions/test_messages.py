from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from rclpy import serialization
from scenarios.generated_messages import import_generated_class

from pitchsense.common.errors import InvalidReadingError
from pitchsense.common.resources import get_share_directory
from pitchsense.conversions import messages
from pitchsense.conversions.messages import deserialize_message, load_message_class, serialize_message

MESSAGE_CLASSES = [value for value in vars(messages).values() if hasattr(value, "__msgtype__")] + [
    load_message_class(f"pitchsense/msg/{path.stem}") for path in sorted((get_share_directory() / "msg").glob("*.msg"))
]


def convert_to_dict(message):
    if is_dataclass(message):
        message_fields = fields(load_message_class(message.__msgtype__))
        return {field.name: convert_to_dict(getattr(message, field.name)) for field in message_fields}
    return list(map(convert_to_dict, message)) if isinstance(message, list) else message


@pytest.mark.parametrize("message_class", MESSAGE_CLASSES)
def test_default_message_equals_that_of_generated_class(message_class):
    generated_class = import_generated_class(message_class)
    data = serialize_message(message_class())
    assert serialization.deserialize_message(data, generated_class) == generated_class()
    assert serialize_message(generated_class()) == data
    from_rclpy = deserialize_message(serialization.serialize_message(generated_class()), message_class)
    np.testing.assert_equal(convert_to_dict(from_rclpy), convert_to_dict(message_class()))


@pytest.mark.parametrize("data", [b"\x01\xff", [1, 255], np.array([1, 0, 255], np.uint8)[::2]])
def test_array_field_accepts_any_sequence(data):
    received = deserialize_message(serialize_message(messages.Image(data=data)), messages.Image)
    assert received.data.tolist() == [1, 255]


def test_truncated_data_raises_invalid_reading_error():
    data = serialize_message(messages.CameraInfo(distortion_model="plumb_bob", d=[0.1] * 5))
    for length in range(len(data)):
        with pytest.raises(InvalidReadingError, match="sensor_msgs/msg/CameraInfo"):
            deserialize_message(data[:length], messages.CameraInfo)


def test_registered_type_round_trips():
    definition = f"std_msgs/Header header\nInner[] items\n{'=' * 80}\nMSG: example_msgs/Inner\nfloat32[2] values\n"
    messages.register_message_definition("example_msgs/msg/Outer", definition)
    outer_class, inner_class = (load_message_class(f"example_msgs/msg/{name}") for name in ("Outer", "Inner"))
    data = serialize_message(outer_class(items=[inner_class(values=[1, 2])]))
    assert deserialize_message(data, outer_class).items[0].values.tolist() == [1, 2]
