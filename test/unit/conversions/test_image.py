from array import array

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage, Image

from pitchsense.common.errors import InvalidReadingError
from pitchsense.conversions.image import decode_pixels


def make_raw_message(encoding, rows, width, height, padding=6):
    rows = np.pad(rows.reshape(len(rows), -1).view(np.uint8), ((0, 0), (0, padding)))
    return Image(encoding=encoding, width=width, height=height, step=rows.shape[1], data=array("B", rows.tobytes()))


def make_compressed_message(image_format, extension, pixels):
    _, data = cv2.imencode(extension, pixels)
    return CompressedImage(format=image_format, data=array("B", data.tobytes()))


def test_all_encodings_decode_to_same_image(shots):
    _, rendered_frames = shots
    bgr = cv2.GaussianBlur(rendered_frames[0].readings.image, (0, 0), 2)
    grey, i420 = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    bayer_channels = np.tile([[2, 1], [1, 0]], (240, 320))
    encoded = {
        "bgr8": bgr,
        "rgb8": bgr[:, :, ::-1].copy(),
        "rgba8": cv2.cvtColor(bgr, cv2.COLOR_BGR2RGBA),
        "yuv422_yuy2": cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_YUYV),
        "uyvy": cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_UYVY),
        "nv12": np.vstack((i420[:480], i420[480:].reshape(2, -1).T.reshape(240, 640))),
        "bayer_rggb8": np.take_along_axis(bgr, bayer_channels[:, :, None], axis=2),
        "mono8": grey,
        "mono16": grey.astype("<u2") * 16,  # A 12-bit sensor.
        "rgb16": bgr[:, :, ::-1].astype("<u2") * 257,
        "bayer_rggb16": np.take_along_axis(bgr, bayer_channels[:, :, None], axis=2).astype("<u2") * 4,
        "8UC4": cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA),
    }
    messages = {name: make_raw_message(name, rows, 640, 480) for name, rows in encoded.items()}
    messages["big-endian mono16"] = make_raw_message("mono16", (grey.astype("u2") * 256).astype(">u2"), 640, 480)
    messages["big-endian mono16"].is_bigendian = 1
    for image_format, name in {
        "png": "bgr8",
        "rgb8; png compressed bgr8": "bgr8",
        "rgb8; png compressed rgb8": "rgb8",
        "bayer_rggb8; png compressed ": "bayer_rggb8",
        "mono16; png compressed ": "mono16",
    }.items():
        messages[image_format] = make_compressed_message(image_format, ".png", encoded[name])
    for image_format, name in {
        "bayer_rggb8; jpeg compressed bayer_rggb8": "bayer_rggb8",
        "bayer_rggb8; jpeg compressed ": "bayer_rggb8",
        "bayer_rggb8; jpeg compressed mono8": "mono8",  # The publisher has demosaiced it.
        "bayer_rggb8; jpeg compressed bgr8": "bgr8",
    }.items():
        messages[image_format] = make_compressed_message(image_format, ".jpg", encoded[name])
    for name, message in messages.items():
        assert cv2.absdiff(decode_pixels(message), grey if "mono" in name else bgr).mean() < 2, name


@pytest.mark.parametrize(
    ("message", "expected_key"),
    [
        (Image(), "image_empty"),
        (CompressedImage(data=b"junk"), "undecodable_image"),
        (make_raw_message("bgr8", np.zeros((4, 12), np.uint8), 4, 5), "image_size_mismatch"),
        (make_raw_message("32FC1", np.zeros((4, 16), np.uint8), 4, 4), "image_encoding_unsupported"),
        (make_raw_message("yuyv", np.zeros((4, 6), np.uint8), 3, 4), "image_size_mismatch"),
    ],
)
def test_invalid_image_is_rejected_with_its_key(message, expected_key):
    with pytest.raises(InvalidReadingError, match="image") as raised:
        decode_pixels(message)
    assert raised.value.key == expected_key
