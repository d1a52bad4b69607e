"""A camera that publishes H.264, on a real node."""

import numpy as np
import pytest
from pitchsense.msg import BallCandidates
from scenarios.video_streams import encode_stream
from sensor_msgs.msg import CompressedImage

from pitchsense.config.robot import format_parameter_file
from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.ros.compat.launcher import build_node_commands
from pitchsense.tools.simulation.rendering.labels import compute_ball_label
from pitchsense.types.stamped import NS_PER_S


def compute_visible_ball_width_px(frame):
    (_, _, width_px, _), visible_fraction = compute_ball_label(frame)
    return width_px * visible_fraction


def test_detector_finds_the_ball_in_the_last_image_of_a_burst(ros, shots, tmp_path):
    _, rendered_frames = shots
    frame = max(filter(compute_ball_label, rendered_frames), key=compute_visible_ball_width_px)
    (left, top, width, height), _ = compute_ball_label(frame)
    # The ball reaches its labelled position only if no message of the burst is skipped.
    images = [np.roll(frame.readings.image, shift_px, axis=1) for shift_px in range(-72, 1, 4)]
    stamps_ns = [NS_PER_S + index * NS_PER_S // 30 for index in range(len(images))]
    messages = encode_stream(images, stamps_ns, key_interval=len(images))
    parameters = {"platform": "sim", "camera.compressed": True, "network.reliable_sensors": True}
    (tmp_path / "robot.yaml").write_text(format_parameter_file(parameters))
    commands = build_node_commands("robot.launch.xml", {"params": str(tmp_path / "robot.yaml")})
    received = ros.collect_messages(BallCandidates, "/robot1/ball_candidates")
    ros.start_processes({name: command for name, command in commands.items() if name.endswith("ball_detector")})
    publisher = ros.node.create_publisher(CompressedImage, "/robot1/camera/image_raw/compressed", len(messages))
    ros.wait_until(lambda: received, lambda: publisher.publish(messages[0]))
    for message in messages:
        publisher.publish(message)
    ros.wait_until(lambda: get_stamp_ns(received[-1]) == stamps_ns[-1], timeout_s=20)
    u_px, v_px, *_ = received[-1].in_image
    assert [u_px, v_px] == pytest.approx([left + width / 2, top + height / 2], abs=3)
