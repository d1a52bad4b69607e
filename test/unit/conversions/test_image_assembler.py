import numpy as np
import pytest
from scenarios.sensor_streams import SensorHarness
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.transform3 import convert_to_matrix
from pitchsense.ros.encode import encode_camera_info, encode_sensor_readings, encode_transform
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL
from pitchsense.tools.simulation.simulator import make_camera_transform

IMAGE = np.zeros((480, 640, 3), np.uint8)
FIXED_MOUNT = {"camera.mount_xyz_m": [0.1, 0, 0.5], "camera.mount_rpy_deg": [0, 45, 90]}


def make_sensors(values):
    """Return the harness, followed by its feeds, which are calibrated."""
    sensors = SensorHarness(values)
    for feed in sensors.inputs.feeds:
        feed.on_camera_info(encode_camera_info(0, "", IMAGE, DEFAULT_CAMERA_MODEL))
    return sensors, *sensors.inputs.feeds


def test_image_waits_for_transform_until_timeout(shots):
    simulation, rendered_frames = shots
    messages = [
        list(encode_sensor_readings(frame.readings, "robot", simulation.config).values())
        for frame in rendered_frames[:9]
    ]
    transforms, _, _, images = zip(*messages, strict=True)
    sensors, feed = make_sensors({})
    sensors.send("/tf", transforms[0])
    assert sensors.send("/camera/image_raw", images[1]) == []
    [image] = sensors.send("/tf", transforms[1])
    assert image.geometry.robot_from_camera == pytest.approx(
        convert_to_matrix(rendered_frames[1].readings.robot_from_camera)
    )
    assert [sensors.send("/camera/image_raw", image) for image in images[2:8]] == [[]] * 6
    assert [image.geometry for image in sensors.send("/camera/image_raw", images[8])] == [None]
    assert "the transform from base_footprint to camera_optical_frame is too slow" in sensors.inputs.geometry_warning
    feed.on_camera_info(CameraInfo(width=640, height=480))
    assert sensors.send("/camera/image_raw", images[0])[-1].geometry is None
    assert "not calibrated" in sensors.inputs.geometry_warning


@pytest.mark.parametrize(
    ("correction", "expected_position_m"),
    [({}, (0.1, 0.5)), ({"pitch_deg": -15}, (0.1, 0.5 * 3**0.5)), ({"height_m": 0.1, "roll_deg": 9}, (0.1, 0.6))],
)
def test_fixed_mount_applies_correction_without_transforms(correction, expected_position_m):
    _, feed = make_sensors(FIXED_MOUNT | {f"camera.correction.{name}": value for name, value in correction.items()})
    [image] = feed.on_pixels(5, "frame_without_transform", IMAGE)
    [position_m], _ = image.geometry.intersect_plane(DEFAULT_CAMERA_MODEL.camera_matrix[None, :2, 2])
    assert position_m == pytest.approx(expected_position_m)


def test_intrinsics_follow_image_size_and_new_calibration():
    _, feed = make_sensors(FIXED_MOUNT)
    models = [feed.on_pixels(5, "", pixels)[0].geometry.intrinsics for pixels in (IMAGE[::2, ::2], IMAGE)]
    info = encode_camera_info(0, "", IMAGE, DEFAULT_CAMERA_MODEL)
    info.k[0] = 500
    feed.on_camera_info(info)
    models.append(feed.on_pixels(6, "", IMAGE)[0].geometry.intrinsics)
    assert [model.focal_px for model in models] == [
        DEFAULT_CAMERA_MODEL.focal_px / 2,
        DEFAULT_CAMERA_MODEL.focal_px,
        500,
    ]


def test_camera_waiting_for_transform_does_not_delay_other_camera():
    sensors, head, chest = make_sensors({"camera.second.name": "chest", "camera.second.mount_xyz_m": [0, 0, 0.3]})
    links = [
        TFMessage(transforms=[encode_transform(t, "base_footprint", "head", make_camera_transform(0, 0, 0))])
        for t in (1, 9)
    ]
    sensors.send("/tf", links[0])
    assert head.on_pixels(5, "head", IMAGE) == []
    assert [image.camera for image in chest.on_pixels(5, "head", IMAGE)] == ["chest_optical_frame"]
    assert [image.camera for image in sensors.send("/tf", links[1])] == ["head"]


@pytest.mark.parametrize(
    ("overrides", "frame_ids", "expected"),
    [
        ({}, ("/usb_top", "usb_chest"), ["usb_top", "usb_chest"]),
        ({}, ("", ""), ["camera_optical_frame", "chest_optical_frame"]),
        ({}, ("usb_cam", "usb_cam"), ["usb_cam", "chest_optical_frame"]),
        ({"camera.second.latency_s": 0.1}, ("usb_top", "usb_chest"), ["usb_top", "chest_optical_frame"]),
        ({"camera.second.mount_xyz_m": None}, ("usb_cam", "usb_cam"), ["camera_optical_frame", "usb_cam"]),
    ],
)
def test_fixed_camera_has_frame_id_of_its_images_unless_that_is_ambiguous(overrides, frame_ids, expected):
    second_camera = {"camera.second.name": "chest", "camera.second.mount_xyz_m": [0, 0, 0.3]}
    _, *feeds = make_sensors(FIXED_MOUNT | second_camera | overrides)
    for stamp_ns in (5, 6):
        images = [feed.on_pixels(stamp_ns, frame_id, IMAGE)[0] for feed, frame_id in zip(feeds, frame_ids, strict=True)]
    assert [image.camera for image in images] == expected


def test_duplicate_frame_id_is_rejected():
    _, top, bottom = make_sensors({"camera.second.name": "bottom"})
    top.on_pixels(5, "camera", IMAGE)
    with pytest.raises(InvalidReadingError, match="bottom/image_raw has the same frame_id as /camera/image_raw"):
        bottom.on_pixels(5, "camera", IMAGE)


def test_rays_are_unchanged_by_cropping_and_binning():
    _, feed = make_sensors(FIXED_MOUNT)
    info = encode_camera_info(0, "", IMAGE, DEFAULT_CAMERA_MODEL)
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 100, 60, 400, 200
    info.binning_x = info.binning_y = 2
    feed.on_camera_info(info)
    [image] = feed.on_pixels(5, "", IMAGE[:100, :200])
    assert image.geometry.intrinsics.compute_rays(np.array([[10.0, 20.0]])) == pytest.approx(
        DEFAULT_CAMERA_MODEL.compute_rays(np.array([[120.5, 100.5]]))
    )


@pytest.mark.parametrize(
    ("topic", "focal_px"), [("cam/image_rect_color", 380), ("direct/corrected", DEFAULT_CAMERA_MODEL.focal_px)]
)
def test_intrinsics_come_from_projection_matrix_for_rectified_topic(topic, focal_px):
    _, feed = make_sensors(FIXED_MOUNT | {"camera.image_topic": topic})
    info = encode_camera_info(0, "", IMAGE, DEFAULT_CAMERA_MODEL)
    info.p[0] = 380
    feed.on_camera_info(info)
    model = feed.on_pixels(5, "", IMAGE)[0].geometry.intrinsics
    assert (model.focal_px, model.distortion.any()) == (focal_px, focal_px != 380)


def test_invalid_transform_is_skipped_and_static_transform_can_become_dynamic():
    sensors, feed = make_sensors({})
    links = [
        encode_transform(5, "base_footprint", child, make_camera_transform(x_m, 0, 0))
        for child, x_m in (("arm", np.nan), ("eye", 1))
    ]
    sensors.send("/tf_static", TFMessage(transforms=links))
    assert feed.on_pixels(5, "eye", IMAGE)[0].geometry.position_m[0] == 1
    sensors.send(
        "/tf", TFMessage(transforms=[encode_transform(6, "base_footprint", "eye", make_camera_transform(2, 0, 0))])
    )
    assert feed.on_pixels(6, "eye", IMAGE)[0].geometry.position_m[0] == 2
    feed.on_pixels(7, "arm", IMAGE)
    assert (
        "the transform to arm was rejected: a pose's position and quaternion must be finite"
        in sensors.inputs.geometry_warning
    )
