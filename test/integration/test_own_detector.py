"""A team's own detector node, over DDS, for a camera with a fixed mount."""

import sys
import time

import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from helpers import PROJECT_DIRECTORY, find_free_port
from pitchsense.msg import FieldPercepts, ImageBoxes, World
from scenarios.generated_messages import create_serialized_publisher
from scenarios.own_detector import (
    BALL_POSITION_M,
    DRIVER_FRAME_ID,
    FIXED_CAMERA,
    GEOMETRY,
    draw_image,
    make_image_boxes,
)
from sensor_msgs.msg import CameraInfo, Image

from pitchsense.io.bags.reader import find_bags
from pitchsense.ros.encode import encode_camera_info, encode_image


def test_example_boxes_reach_world_and_lines_continue_after_its_exit(ros, tmp_path):
    parameters = {"camera.boxes_topic": "boxes", "ball_detector.model": "external", "network.port": find_free_port()}
    parameters |= {"recorder.output_directory": str(tmp_path / "flights"), "recorder.image_every_s": 0.1}
    parameters["localization.mode"] = "external"  # Otherwise the camera's pitch is fitted to the image's only line.
    (tmp_path / "external").mkdir()  # The value of ball_detector.model is not this path.
    (tmp_path / "robot.yaml").write_text(yaml.safe_dump(FIXED_CAMERA | parameters))
    ros.launch_nodes("robot.launch.xml", composed="true", params=tmp_path / "robot.yaml")
    command = [
        sys.executable,
        str(PROJECT_DIRECTORY / "examples/publish_boxes.py"),
        "--ros-args",
        "-r",
        "__ns:=/robot1",
    ]
    [example] = ros.start_processes({"example": command}).values()
    worlds = ros.collect_messages(World, "/robot1/world")
    percepts = ros.collect_messages(FieldPercepts, "/robot1/field_percepts")
    reports = ros.collect_messages(DiagnosticArray, "/diagnostics")
    info_publisher = create_serialized_publisher(ros.node, CameraInfo, "/robot1/camera/camera_info", 1)
    image_publisher, image = create_serialized_publisher(ros.node, Image, "/robot1/camera/image_raw", 1), draw_image()

    def send_image():
        info_publisher.publish(encode_camera_info(0, DRIVER_FRAME_ID, image, GEOMETRY.intrinsics))
        image_publisher.publish(encode_image(time.time_ns(), DRIVER_FRAME_ID, image))

    def has_status(text):
        return reports and text in reports[-1].status[0].message

    ros.wait_until(lambda: worlds and worlds[-1].own_ball, send_image)
    assert [(ball.x, ball.y) for ball in worlds[-1].own_ball] == [pytest.approx(BALL_POSITION_M, abs=0.1)]

    example.terminate()
    ros.wait_until(lambda: has_status("no boxes on /robot1/boxes"), send_image)
    percepts.clear()
    ros.wait_until(lambda: percepts, send_image)
    assert percepts[-1].camera == DRIVER_FRAME_ID
    assert len(percepts[-1].lines)

    other_publishers = [
        ros.node.create_publisher(FieldPercepts, f"/robot1/{name}", 1) for name in ("boxes", "field_percepts")
    ]
    ros.wait_until(
        lambda: (
            has_status("got pitchsense/msg/FieldPercepts")
            and has_status("observer publishes /robot1/field_percepts too")
        )
    )
    for publisher in other_publishers:
        ros.node.destroy_publisher(publisher)

    boxes_publisher = ros.node.create_publisher(ImageBoxes, "/robot1/boxes", 1)
    invalid_boxes = make_image_boxes(1, [(0, 0, -1, 1, 1)])
    ros.wait_until(lambda: has_status("dropped: invalid_box"), lambda: boxes_publisher.publish(invalid_boxes))
    [flight] = find_bags(tmp_path / "flights" / "robot1")
    assert {tuple(each.content.class_names) for each in flight.read_messages({"/robot1/flight/boxes"})} == {("ball",)}
