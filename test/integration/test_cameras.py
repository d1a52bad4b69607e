"""A robot with two cameras, each of which sees a different ball."""

import math

import cv2
import numpy as np
import pytest
import yaml
from pitchsense.msg import BallPercepts, PoseBelief

from pitchsense.common.parameters import flatten_parameters
from pitchsense.geometry.transform3 import convert_to_matrix
from pitchsense.io.bags.recording import BagRecording
from pitchsense.io.bags.writer import write_bag
from pitchsense.pipeline.team_replay import TeamReplay
from pitchsense.ros.compat.launcher import build_node_commands
from pitchsense.ros.encode import encode_camera_info, encode_image, serialize_for_bag
from pitchsense.tools.simulation.match import MatchState, Player
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL
from pitchsense.tools.simulation.simulator import CAMERA_HEIGHT_M, make_camera_transform
from pitchsense.types import percepts

BALL_POSITIONS_M = {"front": 1.6 + 0.4j, "left": -0.5 + 2j}  # By camera, as x + iy in the robot frame.


@pytest.fixture
def robot_parameters(shots, tmp_path):
    """Each camera's source is one image."""
    simulation, _ = shots
    player, cameras = Player(1, 1, -1.5 - 1j, 0.0), []
    calibration = {
        "image_width": 640,
        "image_height": 480,
        "K": DEFAULT_CAMERA_MODEL.camera_matrix.ravel().tolist(),
        "D": DEFAULT_CAMERA_MODEL.distortion.tolist(),
    }
    (tmp_path / "calibration.yaml").write_text(yaml.safe_dump(calibration))
    for (name, ball_m), yaw_deg in zip(BALL_POSITIONS_M.items(), (0.0, 90.0), strict=True):
        state = MatchState(0.0, [player], player.position + ball_m, np.eye(3))
        field_from_camera = convert_to_matrix(make_camera_transform(-1.5, -1, math.radians(yaw_deg)))
        scene = simulation.scene_builder.build_scene(state, player)
        cv2.imwrite(tmp_path / f"{name}.png", simulation.renderer.render_image(field_from_camera, scene, 0))
        files = {"source": str(tmp_path / f"{name}.png"), "calibration": str(tmp_path / "calibration.yaml")}
        mount = {"mount_xyz_m": [0.0, 0.0, CAMERA_HEIGHT_M], "mount_rpy_deg": [0.0, math.degrees(0.5) - 3, yaw_deg]}
        cameras.append({"name": name, "loop": True, "rate_hz": 5, "correction": {"pitch_deg": 3}} | files | mount)
    first_camera, second_camera = cameras
    return {"platform": "sim", "team": {"link": "none"}, "camera": first_camera | {"second": second_camera}}


def assert_each_camera_tracks_its_ball(ball_percepts):
    for name, expected_m in BALL_POSITIONS_M.items():
        latest = [each for each in ball_percepts if each.camera == f"{name}_optical_frame"][-4:]
        assert len({each.track_id for each in latest}) == 1
        for each in latest:
            x_m, y_m, *_ = np.ravel(each.on_ground)
            assert abs(complex(x_m, y_m) - expected_m) < 0.05


@pytest.mark.parametrize("composed", ["true", "false"])
def test_live_nodes_process_both_cameras(ros, robot_parameters, tmp_path, composed):
    (tmp_path / "robot.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": robot_parameters}}))
    ball_percepts = ros.collect_messages(BallPercepts, "/robot1/ball_percepts")
    poses = ros.collect_messages(PoseBelief, "/robot1/pose_belief")
    arguments = {"params": str(tmp_path / "robot.yaml"), "composed": composed, "camera": "true"}
    commands = build_node_commands("robot.launch.xml", arguments)
    selected_nodes = "composed", "camera", "ball_detector", "ball_tracker"
    ros.start_processes({name: command for name, command in commands.items() if name.endswith(selected_nodes)})

    def count_tracked_percepts(camera_name):
        return sum(each.camera.startswith(camera_name) and each.track_id > 0 for each in ball_percepts)

    ros.wait_until(lambda: min(map(count_tracked_percepts, BALL_POSITIONS_M)) > 7)
    assert_each_camera_tracks_its_ball(ball_percepts)
    assert len({pose.camera for pose in poses} - {""}) == (2 if composed == "true" else 0)


def test_replay_processes_both_cameras_and_reports_unconfigured_camera(robot_parameters, tmp_path):
    with write_bag(tmp_path / "bag") as write_message:
        for stamp_ns in range(10**9, 15 * 10**8, 10**8):
            for name, source in (("front", "front"), ("left", "left"), ("rear", "left")):
                pixels = cv2.imread(tmp_path / f"{source}.png")
                info = encode_camera_info(stamp_ns, "", pixels, DEFAULT_CAMERA_MODEL)
                image = encode_image(stamp_ns, "", pixels)
                write_message(f"/r2/{name}/camera_info", stamp_ns, *serialize_for_bag(info))
                write_message(f"/r2/{name}/image_raw", stamp_ns + 1, *serialize_for_bag(image))
    bag = BagRecording(tmp_path / "bag", lambda namespace: flatten_parameters(robot_parameters))
    outputs = TeamReplay(bag.stages, bag.get_context, 0).run(bag.read_inputs())
    values = [value for player, value in outputs if player == 2]
    assert_each_camera_tracks_its_ball([value for value in values if isinstance(value, percepts.BallPercepts)])
    assert bag.dropped == {"image on /r2/rear/image_raw, a camera that no parameter names": 5}
