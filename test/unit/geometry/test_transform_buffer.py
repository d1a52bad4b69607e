import numpy as np
import pytest

from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.transform_buffer import TransformBuffer
from pitchsense.geometry.transform_history import MissingTransformError


@pytest.fixture
def buffer():
    """The camera's second quaternion is negated, which must not make it rotate through the longer arc."""
    buffer = TransformBuffer()
    buffer.set_transform("torso", "foot", (0, 0, -0.3, 0, 0, 0, 1), None)
    buffer.set_transform("torso", "camera", (0, 0, 0.2, 0, 0, 0, 1), 100)
    buffer.set_transform("torso", "camera", (1, 0, 0.2, 0, 0, -(0.5**0.5), -(0.5**0.5)), 200)
    return buffer


def test_lookup_interpolates_through_common_parent(buffer):
    foot_from_camera = buffer.lookup_transform("foot", "camera", 150)
    assert foot_from_camera[:3, 3] == pytest.approx((0.5, 0, 0.5))
    assert np.arctan2(foot_from_camera[1, 0], foot_from_camera[0, 0]) == pytest.approx(np.pi / 4)


def test_lookup_fails_after_last_stamp_or_for_unconnected_frame(buffer):
    with pytest.raises(MissingTransformError, match="from torso to camera") as raised:
        buffer.lookup_transform("foot", "camera", 201)
    assert raised.value.is_pending
    with pytest.raises(MissingTransformError, match="does not connect") as raised:
        buffer.lookup_transform("foot", "unconnected", 150)
    assert not raised.value.is_pending


def test_set_transform_rejects_zero_quaternion(buffer):
    with pytest.raises(InvalidReadingError, match="quaternion"):
        buffer.set_transform("torso", "camera", (0,) * 7, 300)
