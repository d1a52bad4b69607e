import sys
from array import array
from contextlib import suppress

import numpy as np
import pytest
from scenarios.video_streams import encode_stream
from sensor_msgs.msg import CompressedImage

from pitchsense.common.errors import InvalidReadingError
from pitchsense.conversions.image_stream import ImageStream

IMAGES = [np.full((64, 96, 3), (10 * index, 140, 220 - 10 * index), np.uint8) for index in range(20)]


def decode_stream(messages):
    """Return the pixels by stamp."""
    stream, images = ImageStream(), []
    for message in messages:
        with suppress(InvalidReadingError):
            images += stream.add_message(message)
    return {image.stamp_ns: image.load_pixels() for image in images + stream.flush()}


def assert_images_match(decoded):
    for index, pixels in decoded.items():
        errors = np.abs(pixels.astype(int) - IMAGES).mean(axis=(1, 2, 3))
        assert errors.argmin() == index
        assert errors[index] < 5


@pytest.mark.parametrize("b_frame_count", [0, 2])
@pytest.mark.parametrize(
    ("codec", "image_format"), [("h264", "h264"), ("h264", "H.264"), ("h265", "h265"), ("h265", "hevc")]
)
def test_video_frames_keep_their_message_stamps(codec, image_format, b_frame_count):
    messages = encode_stream(IMAGES, range(20), codec, b_frame_count)
    for message in messages:
        message.format = image_format
    decoded = decode_stream(messages)
    assert list(decoded) == list(range(20))
    assert_images_match(decoded)


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_decoding_starts_at_first_key_frame_and_skips_corrupt_messages(codec, rng):
    messages = encode_stream(IMAGES, range(20), codec)
    corrupt_message = CompressedImage(format=codec, data=array("B", rng.bytes(500)))
    decoded = decode_stream([corrupt_message, *messages[3:15], corrupt_message, *messages[15:]])
    assert list(decoded) == list(range(10, 20))
    assert_images_match(decoded)


def test_empty_message_is_rejected_without_ending_the_stream():
    stream, (first, second) = ImageStream(), encode_stream(IMAGES[:2], range(2))
    stream.add_message(first)
    with pytest.raises(InvalidReadingError, match="must not be empty"):
        stream.add_message(CompressedImage(format="h264"))[0].load_pixels()
    assert [image.stamp_ns for image in stream.add_message(second)] == [1]


def test_error_names_the_codec_without_pyav(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InvalidReadingError, match=r"H\.265 images need PyAV"):
        ImageStream().add_message(CompressedImage(format="hevc", data=b"\0\0\1"))


def test_error_names_an_unsupported_format():
    with pytest.raises(InvalidReadingError, match="format 'theora' is not supported"):
        ImageStream().add_message(CompressedImage(format="theora", data=b"junk"))[0].load_pixels()
