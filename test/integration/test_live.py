"""The launch files and their nodes, with valid and invalid input."""

import json
import math
import socket
import time
from itertools import groupby

import cv2
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from helpers import find_free_port, run_cli
from nav_msgs.msg import Odometry
from pitchsense.msg import BallCandidates, BallPercepts, FieldPercepts, World
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.ros.encode import make_header
from pitchsense.types.percepts import CIRCLE_U, CIRCLE_V


def compute_track_lengths(percepts):
    return [len(list(run)) for track_id, run in groupby(message.track_id for message in percepts) if track_id]


def test_ball_launch_file_tracks_ball_in_video(ros, shots, tmp_path):
    video = cv2.VideoWriter(tmp_path / "match.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (640, 480))
    _, rendered_frames = shots
    for frame in rendered_frames:
        video.write(frame.readings.image)
    video.release()
    percepts = ros.collect_messages(BallPercepts, "/robot1/ball_percepts")
    infos = ros.collect_messages(CameraInfo, "/robot1/camera/camera_info")
    ros.launch_nodes("ball.launch.xml", source=tmp_path / "match.avi", rate_hz=10, loop="true")
    ros.wait_until(lambda: max(compute_track_lengths(percepts), default=0) >= 10)
    assert (infos[0].width, infos[0].height) == (640, 480)


def test_ball_launch_file_tracks_labelled_ball_in_real_images(ros, shared):
    dataset = shared / "data" / "frames" / "humanoid-val"
    percepts = ros.collect_messages(BallPercepts, "/robot1/ball_percepts")
    ros.launch_nodes("ball.launch.xml", source=dataset / "images", loop="true")
    candidates = ros.collect_messages(BallCandidates, "/robot1/ball_candidates")
    ros.wait_until(lambda: candidates)  # On a busy machine the detector may start seconds after the tracker.
    percepts.clear()
    ros.wait_until(lambda: len(percepts) >= 300)
    boxes = [label["bbox"] for label in json.loads((dataset / "labels.json").read_text())["annotations"]]
    centers_px = [message.in_image[CIRCLE_U : CIRCLE_V + 1] for message in percepts if message.track_id]
    is_correct = [any(math.hypot(x + w / 2 - u, y + h / 2 - v) < 10 for x, y, w, h in boxes) for u, v in centers_px]
    assert sum(is_correct) > 0.85 * len(percepts)
    assert max(compute_track_lengths(percepts)) >= 50


def test_robot_counts_invalid_input_by_key_and_keeps_running(ros, tmp_path):
    port = find_free_port()
    (tmp_path / "robot.yaml").write_text(f"/**: {{ros__parameters: {{network: {{port: {port}}}}}}}")
    ros.launch_nodes("robot.launch.xml", composed="true", params=tmp_path / "robot.yaml")
    worlds = ros.collect_messages(World, "/robot1/world")
    transforms = ros.collect_messages(TFMessage, "/tf")
    poses = ros.collect_messages(PoseWithCovarianceStamped, "/robot1/pose")
    reports = ros.collect_messages(DiagnosticArray, "/diagnostics")
    image_publisher = ros.node.create_publisher(Image, "/robot1/camera/image_raw", qos_profile_sensor_data)
    odometry_publisher = ros.node.create_publisher(Odometry, "/robot1/odom", 10)
    initial_pose_publisher = ros.node.create_publisher(PoseWithCovarianceStamped, "/robot1/initialpose", 1)

    def send_inputs():
        for x in (math.nan, 1.0):
            message = Odometry(header=make_header(time.time_ns(), "odom"))
            message.pose.pose.position.x = x
            odometry_publisher.publish(message)
        image_publisher.publish(Image(encoding="bgr8", width=640, height=480, step=1920, data=b"short"))
        with socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
            udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            udp_socket.sendto(b"noise", ("127.255.255.255", port))

    ros.wait_until(lambda: worlds and reports and len(reports[-1].status[0].values) == 3, send_inputs)
    assert {entry.key for entry in reports[-1].status[0].values} == {
        "non_finite_pose",
        "image_size_mismatch",
        "unknown_packet_format",
    }
    assert any("dropped: unknown_packet_format (first: " in report.status[0].message for report in reports)
    assert (worlds[-1].state, poses, transforms) == (World.UNLOCALIZED, [], [])

    initial_pose = PoseWithCovarianceStamped()
    initial_pose.pose.pose.position.x = -2.0
    ros.wait_until(lambda: poses and transforms, lambda: (initial_pose_publisher.publish(initial_pose), send_inputs()))
    link = transforms[-1].transforms[0]
    assert (link.header.frame_id, link.child_frame_id) == ("map", "odom")
    ros.wait_until(lambda: get_stamp_ns(link) - 200_000_000 in map(get_stamp_ns, worlds))  # The transform tolerance.
    assert (poses[-1].pose.pose.position.x, link.transform.translation.x) == pytest.approx((-2, -3))


def test_launch_exits_and_names_missing_source(ros, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(ros.domain_id))
    result = run_cli("launch", "ball.launch.xml", "source:=nowhere.mp4", expected_status=2)
    assert "nowhere.mp4: No such file" in result.stderr


def test_node_exits_at_misspelt_parameter(ros, tmp_path, capfd):
    (tmp_path / "robot.yaml").write_text("/**: {ros__parameters: {team: {palyer: 2}}}")
    [process] = ros.launch_nodes("robot.launch.xml", composed="true", params=tmp_path / "robot.yaml").values()
    assert process.wait(120) == 2
    assert "did you mean team.player?" in capfd.readouterr().err


def test_node_accepts_loosely_formatted_file_and_best_effort_external_detector(ros, tmp_path):
    # Version 1, with no node section, a leading zero, an empty section, a mixed list, a byte order mark and CRLF.
    text = "team: {player: 010}\nnetwork: {port: %d}\nframes:\nwithout_stages: [field_detector]\n"
    text += "kalman_localizer.start_pose: [-1, 5e-1, 0.0]\n"
    (tmp_path / "robot.yaml").write_text(text % find_free_port(), "utf-8-sig", newline="\r\n")
    ros.launch_nodes("robot.launch.xml", composed="true", params=tmp_path / "robot.yaml")
    worlds = ros.collect_messages(World, "/robot1/world")
    publisher = ros.node.create_publisher(FieldPercepts, "/robot1/field_percepts", qos_profile_sensor_data)
    ros.wait_until(
        lambda: worlds, lambda: publisher.publish(FieldPercepts(header=make_header(time.time_ns(), ""), camera="c"))
    )
    assert (worlds[0].player, *worlds[0].pose) == (10, -1, 0.5, 0)
