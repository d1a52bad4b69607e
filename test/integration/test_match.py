"""Match scenarios on real nodes: referee packets, parameter changes, crashes, restarts and recordings."""

import json
import os
import re
import shutil
import signal
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from helpers import (
    CLI_PATH,
    PROJECT_DIRECTORY,
    compute_planar_distance,
    find_free_port,
    make_referee_packet,
    run_cli,
    run_cli_in_process,
)
from pitchsense.msg import BallPercepts, RefereeState, World
from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rosbags.highlevel import AnyReader
from rosgraph_msgs.msg import Clock
from scenarios.generated_messages import create_serialized_publisher
from sensor_msgs.msg import Image

from pitchsense.common.kernel_cache import _iter_cache_directories
from pitchsense.config.robot import LOOPBACK_BROADCAST, format_parameter_file, make_config
from pitchsense.conversions.decode import decode_message, get_stamp_ns
from pitchsense.geometry.pose2 import Pose2
from pitchsense.io.episodes.estimates import read_estimates, read_truth
from pitchsense.ros import encode
from pitchsense.ros.compat.shared_memory_port import find_data_port
from pitchsense.tools.simulation.match import START_POSES
from pitchsense.types import estimates

TEAM_KEY = "our secret"
UNCACHED_KERNELS = "pitchsense.tracking.imm.*"
INITIAL_POSE = Pose2(*START_POSES[1])  # Of player 2, whose camera the fixture `shots` renders.


class SensorPlayer:
    """Publishes rendered sensor readings with the current time. It plays them forwards and backwards, with no jump."""

    def __init__(self, node, shots, namespace, config, qos):
        _, rendered_frames = shots
        self._readings = cycle([frame.readings for frame in rendered_frames + rendered_frames[::-1]])
        self._node, self._namespace, self._config, self._qos, self._publishers = node, namespace, config, qos, {}

    def take_readings(self):
        return next(self._readings)

    def publish_readings(self, readings=None):
        readings = replace(readings or self.take_readings(), stamp_ns=time.time_ns())
        for topic, message in encode.encode_sensor_readings(readings, self._namespace, self._config).items():
            if topic not in self._publishers:
                self._publishers[topic] = create_serialized_publisher(self._node, type(message), topic, self._qos)
            self._publishers[topic].publish(message)


class RobotHarness:
    """A composed robot under `pitchsense launch`, whose sensor readings the test publishes."""

    def __init__(self, ros, shots, directory, **overrides):
        self._ros, self.referee_port = ros, find_free_port()
        values = {
            "platform": "sim",
            "team.id": 7,
            "team.player": 2,
            "team.key": TEAM_KEY,
            "network.port": find_free_port(),
            "network.reliable_sensors": True,
            "game_controller.port": self.referee_port,
            "game_controller.socket": "bind",
            "kalman_localizer.initial_pose": list(INITIAL_POSE),
            "recorder.output_directory": str(directory / "flights"),
        } | overrides
        (directory / "robot.yaml").write_text(format_parameter_file(values))
        self.config = make_config(values)
        player = SensorPlayer(ros.node, shots, "robot1", self.config, qos=2)
        self.publish_readings, self.first_readings = player.publish_readings, player.take_readings()
        self.worlds = ros.collect_messages(World, "/robot1/world")
        self._reports = ros.collect_messages(DiagnosticArray, "/diagnostics")
        command = [CLI_PATH, "launch", "robot.launch.xml", "composed:=true", f"params:={directory / 'robot.yaml'}"]
        self.launcher = ros.start_processes({"launch": command})["launch"]
        ros.wait_until(lambda: self.worlds, lambda: self.publish_readings(self.first_readings))

    @property
    def pid(self):
        """The process id of the composed node."""
        return int(Path(f"/proc/{self.launcher.pid}/task/{self.launcher.pid}/children").read_text())

    def wait_for_worlds(self, count, on_poll=lambda: None):
        """Publish readings until `count` more World messages have arrived, and return the last."""
        expected_count = len(self.worlds) + count
        self._ros.wait_until(lambda: len(self.worlds) >= expected_count, lambda: (self.publish_readings(), on_poll()))
        return self.worlds[-1]

    def has_reported(self, text):
        return any(text in report.status[0].message for report in self._reports)


def broadcast_packet(payload, port, count=1):
    with socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
        udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        for _ in range(count):
            udp_socket.sendto(payload, (LOOPBACK_BROADCAST, port))


def get_x_m(world):
    return Pose2(*world.pose).x_m


def get_true_position_m(objects):
    """Return the position of player 2 in one instant of the ground truth."""
    _, x_m, y_m, *_ = objects["teammate"][1]
    return x_m, y_m


def test_robot_handles_referee_packets_udp_flood_and_sensor_outage(ros, shots, tmp_path):
    robot = RobotHarness(ros, shots, tmp_path)
    referee_states = ros.collect_messages(RefereeState, "/robot1/referee")
    with socket.socket(type=socket.SOCK_DGRAM) as referee:
        referee.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        referee.bind(("127.0.0.1", 3939))
        referee.settimeout(30)
        broadcast_packet(make_referee_packet(20), robot.referee_port)
        *header, x_mm, y_mm, _, _, _, _ = struct.unpack("<4s4B6f", referee.recv(100))
    assert header == [b"RGrt", 4, 2, 7, 0]
    assert (x_mm, y_mm) == pytest.approx((1000 * INITIAL_POSE.x_m, 1000 * INITIAL_POSE.y_m), abs=500)
    for penalty, state in ((10, World.LOST), (0, World.TRACKING)):
        broadcast_packet(make_referee_packet(20, penalties={2: penalty}), robot.referee_port)
        ros.wait_until(lambda state=state: robot.worlds[-1].state == state, robot.publish_readings)
    assert [each.taken_off for each in referee_states[-2:]] == [True, False]

    world = robot.wait_for_worlds(20, lambda: broadcast_packet(b"x" * 99, robot.config.network.port, 500))
    assert world.state == World.TRACKING
    ros.wait_until(lambda: robot.has_reported("packet_rate_exceeded"))
    ros.wait_until(lambda: robot.has_reported("no message for 2 s on /robot1/"))
    ros.spin_for(2 * robot.config.odometry.data_timeout_s)
    robot.worlds.clear()
    robot.wait_for_worlds(5)
    assert robot.worlds[0].state == World.LOST  # The robot may have been moved while it had no data.


def test_parameters_are_described_and_only_reconfigurable_ones_change(ros, shots, tmp_path):
    robot, balls = RobotHarness(ros, shots, tmp_path), ros.collect_messages(BallPercepts, "/robot1/ball_percepts")
    names = ["ball_detector.threshold"]
    [threshold] = ros.call_service(DescribeParameters, "/robot1/composed/describe_parameters", names=names).descriptors
    assert (threshold.floating_point_range[0].to_value, threshold.read_only) == (1, False)
    [team_key] = ros.call_service(GetParameters, "/robot1/composed/get_parameters", names=["team.key"]).values
    assert team_key.string_value == "(hidden)"
    changes = {
        "team.player": 3,
        "ball_detector.threshold": 2.0,
        "ball_detector.model": "no.npz",
        "ball_filter.gate_mahalanobis_squared": 9.0,
        "observation_filter.ignore_balls": "distance_m > 0",
    }
    parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in changes.items()]
    ros.wait_until(lambda: robot.worlds[-1].ball, robot.publish_readings)
    results = ros.call_service(SetParameters, "/robot1/composed/set_parameters", parameters=parameters).results
    assert [result.successful for result in results] == [False, False, False, True, True]
    robot.wait_for_worlds(5)
    assert (robot.wait_for_worlds(20).state, list(robot.worlds[-1].ball)) == (World.TRACKING, [])
    assert any(len(each.on_ground) for each in balls[-20:])

    debug_images = ros.collect_messages(Image, "/robot1/composed/debug_image")
    ros.wait_until(lambda: debug_images, robot.publish_readings)
    assert (debug_images[0].width, debug_images[0].encoding) == (640, "bgr8")


def test_node_skips_stale_images_after_stall_and_respawns_after_kill(ros, shots, tmp_path):
    robot = RobotHarness(ros, shots, tmp_path, **{"network.reliable_sensors": False})
    balls = ros.collect_messages(BallPercepts, "/robot1/ball_percepts")
    ros.wait_until(lambda: balls, robot.publish_readings)
    os.kill(robot.pid, signal.SIGSTOP)
    stopped_ns = time.time_ns()
    for _ in range(15):
        robot.publish_readings(robot.first_readings)
    resumed_ns = time.time_ns()
    os.kill(original_pid := robot.pid, signal.SIGCONT)
    ros.wait_until(lambda: get_stamp_ns(balls[-1]) > resumed_ns, robot.publish_readings)
    assert sum(stopped_ns < get_stamp_ns(each) < resumed_ns for each in balls) <= 5

    os.kill(original_pid, signal.SIGKILL)
    killed_ns = time.time_ns()
    ros.wait_until(lambda: get_stamp_ns(robot.worlds[-1]) > killed_ns, robot.publish_readings)
    assert robot.pid != original_pid


def test_flight_recording_replays_to_same_estimates_after_power_loss(ros, shots, tmp_path):
    parameters = {"recorder.max_mb": 2.0, "recorder.image_every_s": 0.3}
    # The match is played at twice its speed. A kick at the edge of the gate would be associated at random.
    parameters |= {"ball_filter.maneuver_sd_mps": 5.0, "ball_filter.maneuver_rate_per_s": 1.0}
    robot = RobotHarness(ros, shots, tmp_path, **parameters)
    ros.wait_until(lambda: any(tmp_path.glob("flights/*/*/flight_00013.mcap")), robot.publish_readings)
    robot.wait_for_worlds(30, lambda: broadcast_packet(make_referee_packet(), robot.referee_port))
    os.kill(robot.pid, signal.SIGSTOP)
    os.killpg(robot.pid, signal.SIGKILL)
    robot.launcher.kill()
    [recording] = tmp_path.glob("flights/robot1/[!.]*")
    assert not (recording / "flight_00001.mcap").exists()
    assert sum(path.stat().st_size for path in recording.iterdir()) < 2.5e6
    assert TEAM_KEY not in (recording / "params.yaml").read_text()

    result = run_cli_in_process("replay", recording, "--out", tmp_path / "out", "--episode")
    assert "is truncated" in result.stderr
    replayed = read_estimates(tmp_path / "out" / "estimates.csv")[2]
    live = {get_stamp_ns(world) / 1e9: decode_message(estimates.World, world) for world in robot.worlds}
    assert max(live) - max(replayed) < 2
    balls_agree = []  # Which of two competing tracks is the ball may be decided a frame apart.
    for time_s in sorted(replayed.keys() & live.keys())[-20:]:
        world, (x_m, y_m, *_) = live[time_s], replayed[time_s]["self"][0]
        assert (x_m, y_m) == pytest.approx((world.pose.x_m, world.pose.y_m), abs=0.01)
        expected = [pytest.approx((ball.x, ball.y), abs=0.01) for ball in world.ball]
        balls_agree.append([(x_m, y_m) for x_m, y_m, *_ in replayed[time_s]["ball"]] == expected)
    assert sum(balls_agree) >= 18
    page = (tmp_path / "out" / "report.html").read_text()
    report_data = re.search(r'application/json">(.*?)</script>', page, re.DOTALL)[1]
    assert len(json.loads(report_data)["snapshots"]) > 3
    run_cli_in_process("replay", tmp_path / "out" / "episode", "--out", tmp_path / "exported", "--no-report")
    assert (tmp_path / "exported" / "estimates.csv").read_text() == (tmp_path / "out" / "estimates.csv").read_text()


def test_robot_tracks_without_writable_disk_or_kernel_cache_and_with_other_ros_sourced(
    ros, shots, tmp_path, monkeypatch
):
    distribution = tmp_path / "jazzy"
    for name in ("site/rclpy/__init__.py", "site/sensor_msgs/__init__.py", "lib/librcl.so", "share/rclpy/package.xml"):
        (distribution / name).parent.mkdir(parents=True)
        (distribution / name).write_text("raise ImportError('built for another Python')")
    for name, directory in (("PYTHONPATH", "site"), ("LD_LIBRARY_PATH", "lib"), ("AMENT_PREFIX_PATH", "")):
        monkeypatch.setenv(name, os.pathsep.join((str(distribution / directory), os.environ.get(name, ""))))
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp")
    # Compiling every kernel takes a minute, so the fallback directory gets all of them but one module's.
    for directory in filter(Path.is_dir, reversed(list(_iter_cache_directories()))):
        ignore_files = shutil.ignore_patterns(UNCACHED_KERNELS, ".*")
        shutil.copytree(directory, tmp_path / "pitchsense", ignore=ignore_files, dirs_exist_ok=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(distribution / "lib" / "librcl.so" / "cache"))
    robot = RobotHarness(ros, shots, tmp_path, **{"recorder.output_directory": str(distribution / "lib" / "librcl.so")})
    ros.wait_until(lambda: robot.has_reported("the flight recorder cannot write"), robot.publish_readings)
    assert robot.wait_for_worlds(10).state == World.TRACKING
    assert any((tmp_path / "pitchsense").glob(UNCACHED_KERNELS))


def test_ball_filter_uses_percepts_of_external_detector(ros, shots, tmp_path):
    robot = RobotHarness(ros, shots, tmp_path, disabled_stages=["ball_detector", "ball_tracker"])
    publisher = ros.node.create_publisher(BallPercepts, "/robot1/ball_percepts", 4)

    def publish_detection(image):
        ball = BallPercepts(header=image.header, camera=image.header.frame_id, on_ground=[1.0, 0.5, 1e-3, 0.0, 1e-3])
        publisher.publish(ball)

    ros.node.create_subscription(Image, "/robot1/camera/image_raw", publish_detection, 1)
    ros.wait_until(lambda: robot.worlds[-1].own_ball, lambda: robot.publish_readings(robot.first_readings))
    assert (robot.worlds[-1].own_ball[0].x, robot.worlds[-1].own_ball[0].y) == pytest.approx((1, 0.5), abs=0.1)


def test_localizer_resets_when_bag_loops_under_sim_time(ros, match_bag):
    worlds = ros.collect_messages(World, "/robot2/world")
    publishers = {"/clock": ros.node.create_publisher(Clock, "/clock", 1)}
    arguments = {"namespace": "robot2", "composed": "true", "use_sim_time": "true"}
    ros.launch_nodes("robot.launch.xml", params=match_bag / "params.yaml", **arguments)
    with AnyReader([match_bag / "bag"]) as bag:
        connections = [
            each for each in bag.connections if each.topic.startswith(("/robot2/camera", "/robot2/odom", "/tf"))
        ]
        for each in connections:
            package, _, name = each.msgtype.split("/")
            publishers[each.topic] = ros.node.create_publisher(
                getattr(import_module(f"{package}.msg"), name), each.topic, 9
            )
        ros.wait_until(lambda: all(publisher.get_subscription_count() for publisher in publishers.values()))
        for _ in range(2):
            for connection, time_ns, data in bag.messages(connections):
                publishers["/clock"].publish(Clock(clock=encode.encode_time(time_ns)))
                publishers[connection.topic].publish(bytes(data))
                if connection.topic.endswith("image_raw"):
                    ros.spin_for(0.1)
    ros.wait_until(lambda: sum(get_stamp_ns(world) > 3.5e9 for world in worlds) > 6)
    stamps_ns = [get_stamp_ns(world) for world in worlds]
    [loop_index] = [index for index in range(1, len(stamps_ns)) if stamps_ns[index] < stamps_ns[index - 1] - 1e9]
    true_position_m = get_true_position_m(read_truth(match_bag / "truth.csv.gz")[4.0])
    assert compute_planar_distance(worlds[loop_index - 1].pose, true_position_m) < 0.15
    assert compute_planar_distance(worlds[loop_index].pose, INITIAL_POSE) < 0.4


def test_example_walks_to_ball_in_simulator(ros):
    worlds = ros.collect_messages(World, "/robot1/world")
    example = [
        sys.executable,
        str(PROJECT_DIRECTORY / "examples" / "walk_to_ball.py"),
        "--ros-args",
        "-r",
        "__ns:=/robot1",
    ]
    ros.start_processes({"example": example})
    ros.launch_nodes("team.launch.xml", rviz="false")

    def list_ball_ranges_m():
        return [(world.own_ball[0].x ** 2 + world.own_ball[0].y ** 2) ** 0.5 for world in worlds if world.own_ball]

    ros.wait_until(lambda: min(list_ball_ranges_m(), default=9) < 1, timeout_s=240)
    assert list_ball_ranges_m()[0] > 3
    assert get_x_m(worlds[-1]) > -3  # Without the example, the goalkeeper stays at -3.6.


def test_init_and_doctor_inspect_running_graph(ros, shots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROS_DOMAIN_ID", str(ros.domain_id))
    simulation, _ = shots
    player = SensorPlayer(ros.node, shots, "sigmaban", make_config({}), qos_profile_sensor_data)

    def run_command(*arguments, expected_status=0):
        with ThreadPoolExecutor() as pool:
            future = pool.submit(run_cli, *arguments, expected_status=expected_status)
            ros.wait_until(future.done, player.publish_readings)
            return future.result().stdout

    run_command("init", "--league", "hsl-small", "--team", 200, "--player", 2)
    lines = run_command("doctor", "--seconds", 2).splitlines()
    assert {"ok         images", "ok         QoS", "ok         calibration", "ok         transforms"} <= set(lines)
    assert any(line.startswith("unchecked  teammates: no packet from a teammate was received") for line in lines)
    worlds = ros.collect_messages(World, "/robot1/world")
    ros.launch_nodes("robot.launch.xml", params="robot.yaml", composed="true")
    ros.wait_until(lambda: worlds and worlds[-1].state == World.TRACKING and worlds[-1].ball, player.publish_readings)
    true_positions_m = map(get_true_position_m, simulation.truth.values())
    assert min(compute_planar_distance(worlds[-1].pose, position_m) for position_m in true_positions_m) < 0.3


def test_respawn_resumes_last_pose_and_new_launch_uses_initial_pose(ros, shots, tmp_path):
    robot, mirrored = RobotHarness(ros, shots, tmp_path), INITIAL_POSE.get_mirror_pose()
    initial_pose = encode.encode_pose_with_covariance(0, mirrored, np.eye(3), robot.config.frames)
    initial_pose_publisher = create_serialized_publisher(ros.node, type(initial_pose), "/robot1/initialpose", 1)
    ros.wait_until(
        lambda: get_x_m(robot.worlds[-1]) > 0,
        lambda: (initial_pose_publisher.publish(initial_pose), robot.publish_readings(robot.first_readings)),
    )
    robot.wait_for_worlds(40)
    port_paths = set()
    for stop_node in (
        lambda: os.kill(robot.pid, signal.SIGKILL),
        lambda: os.kill(robot.pid, signal.SIGTERM),
        lambda: find_data_port(robot.pid).unlink(),  # As a sender does in the race that shared_memory_port describes.
    ):
        port_paths.add(find_data_port(stopped_pid := robot.pid))
        stop_node()
        ros.wait_until(lambda pid=stopped_pid: not Path(f"/proc/{pid}").exists())
        ros.spin_for(0.2)
        robot.worlds.clear()
        assert robot.wait_for_worlds(30).state == World.TRACKING
        assert all(get_x_m(world) > 0 for world in robot.worlds)
    assert len(port_paths) > 1  # Two of the random ports may coincide.
    robot.launcher.terminate()
    robot.launcher.wait(30)
    ros.wait_until(lambda: not ros.node.count_publishers("/robot1/world"))
    assert get_x_m(RobotHarness(ros, shots, tmp_path).wait_for_worlds(10)) < 0
