"""Images whose byte order, codec or shape is not what their label or CameraInfo says."""

import cv2
import numpy as np
import pytest
from scenarios.sensor_streams import SensorHarness
from scenarios.video_streams import encode_stream

from pitchsense.common.errors import InvalidReadingError
from pitchsense.conversions.image import decode_pixels
from pitchsense.conversions.image_stream import ImageStream
from pitchsense.conversions.messages import CompressedImage, Image
from pitchsense.ros.encode import encode_camera_info
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL

MOUNT = {"camera.mount_xyz_m": [0, 0, 0.5]}


@pytest.fixture
def bgr(shots):
    _, rendered_frames = shots
    return rendered_frames[0].readings.image


def make_image(pixels, encoding, **fields):
    height, width = pixels.shape[:2]
    data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
    return Image(
        **{"encoding": encoding, "height": height, "width": width, "step": len(data) // height} | fields, data=data
    )


@pytest.mark.parametrize("label", ["yuyv", "yuv422"])
@pytest.mark.parametrize("conversion", [cv2.COLOR_BGR2YUV_YUYV, cv2.COLOR_BGR2YUV_UYVY])
def test_yuv422_is_decoded_in_its_true_order_through_featureless_images(bgr, label, conversion):
    stream = ImageStream()
    for expected in (bgr, np.full_like(bgr, (40, 140, 60))):
        [image] = stream.add_message(make_image(cv2.cvtColor(expected, conversion), label))
        assert cv2.absdiff(image.load_pixels(), expected).mean() < 3


@pytest.mark.parametrize("factor", [4, 16, 256, 257])
@pytest.mark.parametrize(("dtype", "is_bigendian"), [(">u2", 0), ("<u2", 1)])
def test_16_bit_image_with_wrong_endianness_flag_is_decoded(bgr, rng, factor, dtype, is_bigendian):
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    samples = (grey.astype("u2") * factor + rng.integers(0, factor // 2, grey.shape)).astype(dtype)
    assert cv2.absdiff(decode_pixels(make_image(samples, "mono16", is_bigendian=is_bigendian)), grey).mean() < 2


def test_wrong_step_and_jpeg_in_raw_image_are_decoded(bgr):
    _, jpeg = cv2.imencode(".jpg", bgr)
    for message in (
        make_image(bgr, "bgr8", step=0),
        make_image(bgr, "bgr8", step=640),
        Image(encoding="mjpeg", data=jpeg),
    ):
        assert cv2.absdiff(decode_pixels(message), bgr).mean() < 5


def test_other_channel_count_or_bayer_pattern_is_rejected(bgr):
    blue_green = cv2.add(bgr, (30, 0, 0, 0))  # The check needs red and blue to differ by more than the noise.
    rggb = np.take_along_axis(blue_green, np.tile([[2, 1], [1, 0]], (240, 320))[:, :, None], axis=2)
    cases = {
        "has 3 bytes a pixel, not 1": make_image(bgr, "mono8"),
        "has 4 bytes a pixel, not 3": make_image(cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA), "bgr8"),
        "has the Bayer pattern rggb or bggr": make_image(rggb, "bayer_grbg8"),
    }
    for expected_message, message in cases.items():
        with pytest.raises(InvalidReadingError, match=expected_message):
            decode_pixels(message)


@pytest.mark.parametrize(("codec", "label"), [("h264", "jpeg"), ("h264", "h265"), ("h265", "h264"), ("h265", "")])
def test_codec_is_identified_from_the_data(codec, label):
    images, stream = [np.full((48, 64, 3), 50 * index, np.uint8) for index in range(4)], ImageStream()
    messages = [*encode_stream(images[:3], range(3), codec), CompressedImage(data=cv2.imencode(".png", images[3])[1])]
    for message in messages:
        message.format = label
    decoded = [image.load_pixels().mean() for message in messages for image in stream.add_message(message)]
    assert decoded == pytest.approx([0, 50, 100, 150], abs=4)


def build_intrinsics(size_px, values=None, edit_info=lambda info: None):
    """Return those of an image with this width and height, or the warning if it has none."""
    harness = SensorHarness(MOUNT | (values or {}))
    info = encode_camera_info(0, "", np.zeros((480, 640), np.uint8), DEFAULT_CAMERA_MODEL)
    edit_info(info)
    harness.send("/camera/camera_info", info)
    [image] = harness.send("/camera/image_raw", make_image(np.zeros(size_px[::-1], np.uint8), "mono8"))
    return image.geometry.intrinsics if image.geometry else harness.inputs.geometry_warning


@pytest.mark.parametrize("size_px", [(640, 360), (480, 640), (1280, 480)])
def test_image_of_another_aspect_ratio_has_no_geometry(size_px):
    assert "mono8 image has {}x{} pixels, which is not the aspect ratio".format(*size_px) in build_intrinsics(size_px)


@pytest.mark.parametrize(("treatment", "original_px"), [("crop", [20.5, 100.5]), ("stretch", [20.5, 54.1667])])
def test_aspect_mismatch_parameter_says_how_the_image_was_made(treatment, original_px):
    intrinsics = build_intrinsics((320, 180), {"camera.aspect_mismatch": treatment})
    expected_ray = DEFAULT_CAMERA_MODEL.compute_rays(np.array([original_px]))
    assert intrinsics.compute_rays(np.array([[10.0, 20.0]])) == pytest.approx(expected_ray, abs=1e-4)


def test_camera_info_without_size_is_used_and_one_with_a_wrong_size_is_not():
    def set_size(info, width, height):
        info.width, info.height = width, height

    assert (
        build_intrinsics((640, 480), edit_info=lambda info: set_size(info, 0, 0)).focal_px
        == DEFAULT_CAMERA_MODEL.focal_px
    )
    assert "for another image size" in build_intrinsics((320, 240), edit_info=lambda info: set_size(info, 320, 240))


def test_intrinsics_parameter_is_used_only_without_a_valid_camera_info():
    values = {"camera.intrinsics": [200, 200, 320, 240]}
    assert build_intrinsics((640, 480), values).focal_px == DEFAULT_CAMERA_MODEL.focal_px
    assert build_intrinsics((640, 480), values, lambda info: setattr(info, "k", np.zeros(9))).focal_px == 200
