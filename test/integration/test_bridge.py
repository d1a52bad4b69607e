"""Nodes on the bridge, with real rclpy on the Python versions of robots: Kilted on 3.10 and Jazzy on 3.12."""

import json
import math
import os
import pickle
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from helpers import find_free_port
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter
from rosbags.highlevel import AnyReader
from scenarios.robot_ros import build_workspace, make_sourced_command
from scipy.spatial.transform import RigidTransform
from sensor_msgs.msg import Image

from pitchsense.config.robot import format_parameter_file, read_parameters
from pitchsense.config.vendors import load_vendor_parameters
from pitchsense.conversions.decode import decode_message
from pitchsense.conversions.messages import Pose, deserialize_message
from pitchsense.geometry.transform3 import convert_to_matrix
from pitchsense.io.episodes.estimates import read_estimates, read_truth, write_estimates
from pitchsense.ros.encode import encode_camera_info, encode_image, get_message_class, serialize_for_bag
from pitchsense.tools.evaluation.metrics import compute_scores
from pitchsense.tools.performance.node_processes import list_descendant_pids
from pitchsense.tools.simulation.match import START_POSES
from pitchsense.types.estimates import PoseState, World

PLAYER_PATH = Path(__file__).with_name("robot_player.py")
RECORDING_DURATION_S = 15
CDR_HEADER = bytes([0, 1, 0, 0])  # Little endian.
HEAD_FROM_CAMERA = np.array([[0, 0, 1, 0.05], [-1, 0, 0, 0.03], [0, -1, 0, 0.02], [0, 0, 0, 1]])


class Robot:
    """Runs programs as a shell does that has sourced the distribution and the workspace."""

    def __init__(self, ros, distribution, directory):
        self._ros, self._setup_path, self.directory = ros, build_workspace(distribution), directory
        self.prefix = self._setup_path.parent / "install" / "pitchsense"
        worker_path = directory / "worker"
        worker_path.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m pitchsense.cli.worker "$@"\n')
        worker_path.chmod(0o755)
        self._variables = f"PITCHSENSE_WORKER={worker_path}", f"ROS_DOMAIN_ID={ros.domain_id}"

    def make_command(self, *command):
        return make_sourced_command(self._setup_path, "env", *self._variables, *command)

    def start_node(self, name, parameters, *arguments):
        """Start the workspace's executable with the arguments that `ros2 launch` gives it."""
        path = self.directory / "robot.yaml"
        path.write_text(format_parameter_file({"network.port": find_free_port()} | parameters))
        command = self.prefix / "lib" / "pitchsense" / name, "--ros-args", "-r", "__ns:=/robot1", "--params-file", path
        return self._ros.start_processes({name: self.make_command(*command, *arguments)})[name]

    def play_steps(self, steps, parameters):
        """Return the World values that a composed node publishes for `steps`, in robot_player.py's format."""
        self.start_node("composed", parameters | {"network.reliable_sensors": True}, "-p", "use_sim_time:=true")
        (self.directory / "steps.pickle").write_bytes(pickle.dumps(steps))
        subprocess.run(self.make_command("python", PLAYER_PATH, self.directory), check=True, timeout=600)
        worlds = pickle.loads((self.directory / "worlds.pickle").read_bytes())
        return [decode_message(World, deserialize_message(data, get_message_class(World))) for data in worlds]


@pytest.fixture
def robot(request, ros, tmp_path):
    if not shutil.which("uv"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs uv")
    return Robot(ros, getattr(request, "param", "kilted"), tmp_path)


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def make_booster_messages(readings):
    """Return a Booster's topics: an unstamped odometer and head pose, NV12 images, and no /tf."""
    base_from_head = convert_to_matrix(readings.robot_from_camera) @ np.linalg.inv(HEAD_FROM_CAMERA)
    head_pose, head_transform = Pose(), RigidTransform.from_matrix(base_from_head)
    head_pose.position.x, head_pose.position.y, head_pose.position.z = head_transform.translation
    quaternion = head_pose.orientation
    quaternion.x, quaternion.y, quaternion.z, quaternion.w = head_transform.rotation.as_quat()
    height, width, _ = readings.image.shape
    luma, chroma = np.split(cv2.cvtColor(readings.image, cv2.COLOR_BGR2YUV_I420).ravel(), [height * width])
    image = encode_image(readings.stamp_ns, "camera", readings.image)
    image.encoding, image.step, image.data = "nv12", width, np.append(luma, chroma.reshape(2, -1).T)
    info = encode_camera_info(readings.stamp_ns, "camera", readings.image, readings.intrinsics)
    return [
        (
            "/odometer_state",
            "booster_interface/msg/Odometer",
            CDR_HEADER + struct.pack("<3f", *readings.odom_from_robot),
        ),
        ("/head_pose", *serialize_for_bag(head_pose)),
        ("/StereoNetNode/camera_info", *serialize_for_bag(info)),
        ("/StereoNetNode/rectified_image", *serialize_for_bag(image)),
    ]


def test_simulated_booster_on_python_3_10_localizes(robot, shots):
    simulation, frames = shots
    camera = {
        "color_topic": "/StereoNetNode/rectified_image",
        "intrin_topic": "/StereoNetNode/camera_info",
        "extrin": HEAD_FROM_CAMERA.tolist(),
    } | dict.fromkeys(("pitch_compensation", "yaw_compensation", "z_compensation"), 0)
    (robot.directory / "vision.yaml").write_text(json.dumps({"camera": camera}))
    parameters = load_vendor_parameters("booster", [robot.directory / "vision.yaml"])
    x_m, y_m, heading_rad = START_POSES[1]
    parameters |= {"platform": "sim", "kalman_localizer.initial_pose": [x_m + 0.2, y_m - 0.2, heading_rad]}
    steps = [(frame.readings.stamp_ns, make_booster_messages(frame.readings)) for frame in frames]
    *_, world = robot.play_steps(steps, parameters)
    _, truth, *_ = simulation.truth[world.stamp_ns / 1e9]["teammate"]
    assert world.state == PoseState.TRACKING
    assert math.dist((world.pose.x_m, world.pose.y_m), (truth.x, truth.y)) < 0.1


@pytest.mark.extended  # It builds a second workspace.
@pytest.mark.parametrize("robot", ["jazzy"], indirect=True)
def test_real_recording_from_jazzy_publisher_localizes(robot, shared):
    recording, steps, messages = shared / "data" / "recordings" / "robocin-a", [], []
    with AnyReader([recording / "bag"]) as bag:
        end_ns = bag.start_time + RECORDING_DURATION_S * 10**9
        for connection, _, data in bag.messages(stop=end_ns):
            messages.append((f"/robot1{connection.topic}", connection.msgtype, bytes(data)))
            if connection.msgtype.endswith("Image"):
                stamp = bag.deserialize(data, connection.msgtype).header.stamp
                steps.append((stamp.sec * 10**9 + stamp.nanosec, messages))
                messages = []
    worlds = robot.play_steps(steps, read_parameters(recording / "params.yaml"))
    assert len({world.stamp_ns for world in worlds}.intersection(dict(steps))) > 0.98 * len(steps)

    with write_estimates(robot.directory / "live.csv") as writer:
        for world in worlds:
            writer.add_world(world)
    truth = {time_s: each for time_s, each in read_truth(recording / "truth.csv.gz").items() if time_s < end_ns / 1e9}
    scores = compute_scores(truth, read_estimates(robot.directory / "live.csv"))
    assert worlds[-1].state == PoseState.TRACKING
    assert scores["self"]["gospa"] < 0.15


def test_node_serves_parameters_and_diagnostics_and_survives_death_of_bridge(ros, robot):
    poses = ros.collect_messages(PoseWithCovarianceStamped, "/robot1/pose")
    reports = ros.collect_messages(DiagnosticArray, "/diagnostics")
    odometry_publisher = ros.node.create_publisher(Odometry, "/robot1/wheel_odom", 10)
    initial_pose_publisher = ros.node.create_publisher(PoseWithCovarianceStamped, "/robot1/initialpose", 1)
    image_publisher = ros.node.create_publisher(Image, "/robot1/camera/image_raw", 1)
    parameters = {"kalman_localizer.initial_pose": [-1.0, 0.0, 0.0], "recorder.output_directory": str(robot.directory)}
    worker = robot.start_node("composed", parameters, "-r", "odom:=wheel_odom")

    def send_odometry():
        message = Odometry()
        message.header.stamp = ros.node.get_clock().now().to_msg()
        odometry_publisher.publish(message)

    def get_x_m():
        return poses[-1].pose.pose.position.x if poses else None

    ros.wait_until(lambda: get_x_m() == pytest.approx(-1), send_odometry, timeout_s=300)
    [bridge_pid] = list_descendant_pids(worker.pid)
    assert "librcl" not in Path(f"/proc/{worker.pid}/maps").read_text()
    assert "python3.10/site-packages/rclpy" in Path(f"/proc/{bridge_pid}/maps").read_text()

    ros.wait_until(
        lambda: any("image_size_mismatch" in report.status[0].message for report in reports),
        lambda: image_publisher.publish(Image(encoding="bgr8", width=640, height=480, step=1920, data=b"short")),
    )
    assert reports[-1].status[0].name == "/robot1/composed"

    changes = {"ball_filter.max_hypotheses": 3, "opponent_tracker.max_hypotheses": -1, "team.player": 2}
    messages = [Parameter(name, value=value).to_parameter_msg() for name, value in changes.items()]
    response = ros.call_service(SetParameters, "/robot1/composed/set_parameters", parameters=messages)
    assert [result.successful for result in response.results] == [True, False, False]
    response = ros.call_service(GetParameters, "/robot1/composed/get_parameters", names=["ball_filter.max_hypotheses"])
    assert response.values[0].integer_value == 3

    initial_pose = PoseWithCovarianceStamped()
    initial_pose.pose.pose.position.x = -2.0
    ros.wait_until(
        lambda: get_x_m() == pytest.approx(-2), lambda: (initial_pose_publisher.publish(initial_pose), send_odometry())
    )
    os.kill(bridge_pid, signal.SIGKILL)
    ros.wait_until(lambda: list_descendant_pids(worker.pid) not in ([], [bridge_pid]))
    poses.clear()
    ros.wait_until(lambda: poses, send_odometry)
    assert get_x_m() == pytest.approx(-2)  # The last pose, and not the initial one.

    [bridge_pid] = list_descendant_pids(worker.pid)
    worker.terminate()
    assert worker.wait(60) == 0
    assert not is_running(bridge_pid)
    assert any(robot.directory.glob("robot1/*/*.mcap"))


def test_launcher_restarts_killed_worker_and_images_leave_through_bridge(ros, robot):
    pixels = np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)
    (robot.directory / "images").mkdir()
    cv2.imwrite(robot.directory / "images" / "noise.png", pixels)
    (robot.directory / "camera.launch.xml").write_text(
        f"""<launch><node pkg="pitchsense" exec="camera" respawn="true">
        <param name="camera.source" value="{robot.directory}/images"/><param name="camera.loop" value="true"/>
        <param name="camera.rate_hz" value="5.0"/></node></launch>"""
    )
    images = ros.collect_messages(Image, "/camera/image_raw")
    command = sys.executable, "-m", "pitchsense.cli.main", "launch", robot.directory / "camera.launch.xml"
    launcher = ros.start_processes({"launch": robot.make_command(*command)})["launch"]
    ros.wait_until(lambda: images)
    assert bytes(images[-1].data) == pixels.tobytes()
    worker_pid, bridge_pid = list_descendant_pids(launcher.pid)
    os.kill(worker_pid, signal.SIGKILL)
    ros.wait_until(lambda: not is_running(bridge_pid))
    stopped_at_s = time.time()
    ros.wait_until(lambda: images[-1].header.stamp.sec > stopped_at_s)


def test_bridge_of_other_version_is_refused_with_advice(robot):
    result = subprocess.run(
        robot.make_command(robot.prefix / "lib/pitchsense/bridge", "other_digest", 0, 0, 0), capture_output=True
    )
    assert result.returncode == 2
    assert b"colcon build" in result.stderr


def test_invalid_ros_argument_ends_node_with_status_2(robot, capfd):
    assert robot.start_node("recorder", {}, "--no-such-option").wait(120) == 2
    assert "pitchsense: ROS arguments: " in capfd.readouterr().err
