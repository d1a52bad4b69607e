import pytest

from pitchsense.common.errors import InputError
from pitchsense.config.robot import make_config


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"camera.second.source": "/dev/video1"}, "camera.second: .*sets source needs a name"),
        ({"camera.second.name": "camera"}, "name must differ between cameras"),
        ({"camera.name": "top camera"}, "relative topic name.*'top camera'"),
        ({"camera.mount_rpy_deg": [0, 20, 0]}, "needs mount_xyz_m"),
        ({"camera.mount_xyz_m": [0, 0, 450]}, "within 10 m, got .*450"),
        ({"camera.mount_xyz_m": [0, 0, float("nan")]}, "finite"),
    ],
)
def test_invalid_camera_parameters_are_rejected(values, expected_message):
    with pytest.raises(InputError, match=expected_message):
        make_config(values)
