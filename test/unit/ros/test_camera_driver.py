import time

import pytest

from pitchsense.config.cameras import SingleCameraParams
from pitchsense.ros.camera_driver import choose_capture_size, compute_capture_age_ns
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL


@pytest.mark.parametrize(
    ("params", "calibrated_size", "expected_size"),
    [
        (SingleCameraParams(), (1280, 960), (640, 480)),
        (SingleCameraParams(), (1280, 720), (1280, 720)),
        (SingleCameraParams(name="c", width_px=320), (1280, 720), (320, 480)),
    ],
)
def test_capture_size_has_calibrated_aspect_ratio_unless_set(params, calibrated_size, expected_size):
    assert choose_capture_size(params, DEFAULT_CAMERA_MODEL.scale_to_size(*calibrated_size)) == expected_size


def test_capture_age_is_measured_on_monotonic_clock():
    assert compute_capture_age_ns(time.monotonic() * 1000 - 40) >= 39_000_000


def test_capture_age_is_zero_for_stamp_of_other_clock():
    assert compute_capture_age_ns(0) == compute_capture_age_ns(time.time() * 1000) == 0
