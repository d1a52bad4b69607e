from dataclasses import fields
from types import SimpleNamespace
from typing import get_type_hints

import numpy as np
import pytest
from rclpy.serialization import deserialize_message
from scenarios.generated_messages import import_generated_class

from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.robot import FrameIds
from pitchsense.conversions.decode import decode_message
from pitchsense.conversions.message_fields import build_message_fields
from pitchsense.conversions.messages import load_typestore, serialize_message
from pitchsense.conversions.topics import TOPICS
from pitchsense.geometry.pose2 import Pose2
from pitchsense.ros.encode import encode_message
from pitchsense.types.estimates import PoseReset, PoseState, Track
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.referee import RefereeState
from pitchsense.types.team import ReceivedReport
from pitchsense.types.world_items import WORLD_ITEM_TYPES

EXAMPLES_BY_TYPE = {
    int: 2,
    float: 0.5,
    bool: True,
    str: "top",
    bytes: b"\x00\xffpass",
    PoseState: PoseState.LOST,
    Pose2: Pose2(1.0, 2.0, 3.0),
    tuple[str, ...]: ("post", "L"),
    tuple[Track, ...]: (Track(3, *map(float, range(9))),),
} | {
    tuple[item_type, ...]: (
        item_type._make(field_type(index + 1) for index, field_type in enumerate(get_type_hints(item_type).values())),
    )
    for item_type in WORLD_ITEM_TYPES.values()
}


def make_example(value_type):
    """Fill each field according to its declared type. Arrays have two rows, and values that differ between fields."""
    content = []
    for index, field in enumerate(fields(value_type)[1:]):
        field_type = getattr(field.type, "__value__", field.type)
        if field_type in EXAMPLES_BY_TYPE:
            content.append(EXAMPLES_BY_TYPE[field_type])
        else:
            shape = [2 if size < 0 else size for size in field_type.__metadata__[0]]
            content.append((np.arange(np.prod(shape)).reshape(shape) + index) / 128)
    if value_type is PoseReset:
        content[:2] = np.arange(4.0), np.arange(16.0)
    return value_type(1_799_000_000_123_456_789, *content)


@pytest.mark.parametrize("value_type", TOPICS)
def test_value_round_trips_through_rclpy_and_bag_deserializers(value_type):
    message = encode_message(make_example(value_type), FrameIds())
    generated_class = import_generated_class(type(message))
    assert set(generated_class.get_fields_and_field_types()) == {
        "header",
        *build_message_fields(make_example(value_type)),
    }
    data = serialize_message(message)
    from_bag = load_typestore().deserialize_cdr(data, f"pitchsense/msg/{TOPICS[value_type].message}")
    for received in (deserialize_message(data, generated_class), from_bag):
        np.testing.assert_equal(vars(decode_message(value_type, received)), vars(make_example(value_type)))


@pytest.mark.parametrize(
    ("value_type", "added_fields"),
    [(RefereeState, ("shoot_out_half", "in_timeout")), (ReceivedReport, ("has_field_mismatch",))],
)
def test_added_fields_get_defaults_in_message_of_first_release(value_type, added_fields):
    message = encode_message(make_example(value_type), FrameIds())
    names = {field.name for field in fields(message)} - set(added_fields)
    value = decode_message(value_type, SimpleNamespace(**{name: getattr(message, name) for name in names}))
    np.testing.assert_equal(vars(value), vars(make_example(value_type)) | dict.fromkeys(added_fields, 0))


@pytest.mark.parametrize(
    ("field_name", "content", "expected_key"),
    [
        ("lines", [1.0, 2.0], "array_size_mismatch"),
        ("lines", [0.0] * 50_005, "array_too_large"),
        ("robots", [float("nan")] * 5, "value_out_of_range"),
        ("landmark_names", [], "array_size_mismatch"),
    ],
)
def test_malformed_message_is_rejected_with_key_and_field_name(field_name, content, expected_key):
    message = encode_message(make_example(FieldPercepts), FrameIds())
    setattr(message, field_name, content)
    with pytest.raises(InvalidReadingError, match=field_name) as raised:
        decode_message(FieldPercepts, message)
    assert raised.value.key == expected_key
