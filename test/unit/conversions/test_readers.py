import pytest

from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.robot import FrameIds
from pitchsense.conversions.readers import make_message_reader
from pitchsense.geometry.pose2 import Pose2
from pitchsense.ros.encode import encode_pose_with_covariance
from pitchsense.types.sensors import ExternalPose, InitialPose


@pytest.mark.parametrize("value_type", [InitialPose, ExternalPose])
def test_pose_is_rejected_only_in_robot_frames(value_type):
    read_message = make_message_reader(value_type, FrameIds())
    message = encode_pose_with_covariance(1, Pose2(1, 2), None, FrameIds(map="world"))
    [value] = read_message(message)
    assert value.pose == (1, 2, 0)
    message.header.frame_id = "/odom"
    with pytest.raises(InvalidReadingError, match="field frame map, got odom"):
        read_message(message)
