"""One walk, published in the ways that drivers do, gives the same camera poses and odometry."""

import numpy as np
import pytest
from scenarios.sensor_streams import OPTICAL_FRAME, Instant, SensorHarness, compute_errors, make_pose

from pitchsense.conversions.messages import load_message_class
from pitchsense.geometry.transform3 import convert_rpy_to_matrix
from pitchsense.ros.encode import make_header
from pitchsense.types.sensors import CameraImage, Odometry
from pitchsense.types.stamped import NS_PER_S

STEP_COUNT, STEPS_PER_IMAGE = 151, 5
INSTANTS = [Instant(index) for index in range(STEP_COUNT)]
TORSO_FROM_IMU = convert_rpy_to_matrix((0.02, 0, 0.1), (np.pi, 0.2, 1.0))
ODOM_FROM_SENSOR_ORIGIN = convert_rpy_to_matrix((0.1, 0, 0.8), (0, 0.5, 0.3))
BASE_LINK = {"frames.base": "base_link"}
TF_ODOMETRY = {"topics.odometry": "/tf"}
inv = np.linalg.inv


def play_walk(list_messages, values=None):
    """Each image arrives before the other messages of its stamp. The walk starts one step before the first image."""
    harness = SensorHarness(values)
    for instant in INSTANTS:
        camera_messages = instant.make_camera_messages() if instant.index % STEPS_PER_IMAGE == 1 else []
        for topic, message in (*camera_messages, *list_messages(instant)):
            harness.send(topic, message, instant.stamp_ns)
    harness.values += harness.inputs.flush()
    return harness


def list_torso_tf(t):
    return [("/tf", t.make_tf(("base_link", OPTICAL_FRAME, t.torso_from_camera)))]


def list_footprint_tf(t):
    return [("/tf", t.make_tf(("base_footprint", OPTICAL_FRAME, t.ground_from_camera)))]


def list_torso_odometry(t):
    return [*list_torso_tf(t), ("/odom", t.make_odometry("base_link", t.odom_from_torso))]


def list_imu(t, frame_id="imu_link"):
    return [
        ("/tf_static", t.make_tf(("base_link", "imu_link", TORSO_FROM_IMU))),
        (
            "/imu/data",
            t.make_imu(frame_id, convert_rpy_to_matrix((0, 0, 0), (0, 0, 2)) @ t.odom_from_torso @ TORSO_FROM_IMU),
        ),
    ]


def list_level_odometry_with_imu(t):
    odom_from_level_torso = t.odom_from_ground.copy()
    odom_from_level_torso[:3, 3] = t.odom_from_torso[:3, 3]
    return [*list_torso_tf(t), ("/odom", t.make_odometry("base_link", odom_from_level_torso)), *list_imu(t)]


def list_planar_odometry_with_soles(t):
    soles = [
        ("base_link", name, inv(t.ground_from_torso) @ convert_rpy_to_matrix((0, y_m, z_m), (0, 0, 0)))
        for name, y_m, z_m in (("l_sole", 0.1, 0), ("r_sole", -0.1, 0.04))
    ]
    odometry = t.make_odometry("base_link", t.odom_from_ground)
    return [*list_torso_tf(t), ("/tf", t.make_tf(*soles)), ("/odom", odometry), *list_imu(t)]


def list_rep_120_tf(t):
    links = ("odom", "base_link", t.odom_from_torso), ("base_link", "base_footprint", inv(t.ground_from_torso))
    return [*(("/tf", t.make_tf(link)) for link in links), *list_torso_tf(t)]


def list_chain_with_slow_constant_link(t):
    slow_link = [("/tf", t.make_tf(("odom", "odom_raw", ODOM_FROM_SENSOR_ORIGIN)))] if t.index % 20 == 0 else []
    fast_link = "odom_raw", "base_footprint", inv(ODOM_FROM_SENSOR_ORIGIN) @ t.odom_from_ground
    return [*slow_link, ("/tf", t.make_tf(fast_link)), *list_footprint_tf(t)]


def list_camera_odometry(t):
    odometry = t.make_odometry(OPTICAL_FRAME, inv(ODOM_FROM_SENSOR_ORIGIN) @ t.odom_from_camera, "vio_origin")
    origin = t.make_tf(("odom", "vio_origin", ODOM_FROM_SENSOR_ORIGIN))
    return [("/tf_static", origin), *list_footprint_tf(t), ("/odom", odometry)]


def list_drifting_footprint_odometry(t):
    drift = convert_rpy_to_matrix((0, 0, 0.3 + t.index / 100), (0, 0, 0))
    return [*list_footprint_tf(t), ("/odom", t.make_odometry("base_footprint", t.odom_from_ground @ drift))]


def list_twist_odometry(t, child_frame="base_footprint", pose_name="odom_from_ground", quaternion_w=1.0):
    odometry = t.make_odometry(child_frame, np.eye(4))
    odometry.pose.pose.orientation.w, odometry.twist.twist = quaternion_w, t.make_twist(pose_name)
    return [*list_footprint_tf(t), ("/odom", odometry)]


def list_stamped_twist(t):
    message_class = load_message_class("geometry_msgs/msg/TwistStamped")
    twist = message_class(header=make_header(t.stamp_ns, "base_footprint"), twist=t.make_twist("odom_from_ground"))
    return [*list_footprint_tf(t), ("/odom", twist)]


def list_late_tf(t):
    odometry = t.make_odometry("base_footprint", t.odom_from_ground)
    return [*list_footprint_tf(Instant(t.index - 15)), ("/odom", odometry)]


def list_unlevelled_footprint_with_imu(t):
    """The joints say that the torso is upright above the footprint, while the whole robot rocks."""
    ground_from_footprint = convert_rpy_to_matrix((0, 0, 0), (0.08 * np.sin(4 * t.index / 50), 0.15, 0))
    link = "base_footprint", "base_link", inv(ground_from_footprint) @ t.ground_from_torso
    odometry = t.make_odometry("base_footprint", t.odom_from_ground)
    return [("/tf", t.make_tf(link)), *list_torso_tf(t), ("/odom", odometry), *list_imu(t)]


@pytest.mark.parametrize(
    ("list_messages", "values"),
    [
        (list_torso_odometry, BASE_LINK),
        (list_torso_odometry, {}),
        (list_level_odometry_with_imu, BASE_LINK),
        (list_planar_odometry_with_soles, {}),
        (list_unlevelled_footprint_with_imu, {}),
        (list_rep_120_tf, TF_ODOMETRY),
        (list_rep_120_tf, TF_ODOMETRY | BASE_LINK),
        (lambda t: list_rep_120_tf(t)[::2], TF_ODOMETRY),
        (lambda t: [*list_rep_120_tf(t), *list_torso_odometry(t), *list_imu(t)], {}),
        (list_chain_with_slow_constant_link, TF_ODOMETRY),
        (list_camera_odometry, {}),
        (list_drifting_footprint_odometry, {}),
        (list_twist_odometry, {}),
        (lambda t: list_twist_odometry(t, quaternion_w=0.0), {}),
        (lambda t: list_twist_odometry(t, OPTICAL_FRAME, "odom_from_camera"), {}),
        (list_stamped_twist, {}),
        (lambda t: [*list_footprint_tf(t), ("/odom", make_pose(t.odom_from_ground))], {}),
    ],
)
def test_camera_pose_and_odometry_are_composed_through_the_transform_tree(list_messages, values):
    harness = play_walk(list_messages, values)
    camera_errors, odometry_errors = compute_errors(harness.values)
    assert len(camera_errors) == STEP_COUNT // STEPS_PER_IMAGE
    assert len(odometry_errors) >= STEP_COUNT - 1
    assert max(camera_errors) < 1e-6
    assert max(odometry_errors) < 0.02
    assert (harness.inputs.warnings, harness.dropped) == ([], {})


def test_image_waits_for_a_transform_that_is_300_ms_late():
    camera_errors, _ = compute_errors(play_walk(list_late_tf).values)
    assert len(camera_errors) == (STEP_COUNT - 15) // STEPS_PER_IMAGE
    assert max(camera_errors) < 1e-6


def list_head_chain(t, mount_period_steps=1, neck_period_steps=1):
    links = [("base_footprint", "torso", t.ground_from_torso)]
    links += [("torso", "head", t.torso_from_head)] * (t.index % neck_period_steps == 0)
    links += [("head", OPTICAL_FRAME, t.head_from_camera)] * (t.index % mount_period_steps == 0)
    return [("/tf", t.make_tf(*links))]


@pytest.mark.parametrize("period_steps", [25, 50, 1000])
def test_constant_link_on_tf_is_held_between_rare_messages(period_steps):
    harness = play_walk(lambda t: list_head_chain(t, mount_period_steps=period_steps))
    camera_errors, _ = compute_errors(harness.values)
    assert len(camera_errors) >= 19
    assert max(camera_errors) < 1e-6
    assert harness.inputs.warnings == []


@pytest.mark.parametrize(("period_steps", "expected_count"), [(10, 30), (25, 30), (50, 0)])
def test_slow_joint_is_interpolated_down_to_2_hz_and_is_named_below_4_hz(period_steps, expected_count):
    harness = play_walk(lambda t: list_head_chain(t, neck_period_steps=period_steps))
    camera_errors, _ = compute_errors(harness.values)
    assert len(camera_errors) == expected_count
    assert max(camera_errors, default=0) < 0.03
    assert any("from torso to head is slow" in each for each in harness.inputs.warnings) == (period_steps > 10)


def test_base_without_a_known_height_is_used_only_if_the_user_names_it():
    def list_messages(t):
        return [*list_torso_tf(t), ("/odom", t.make_odometry("base_link", t.odom_from_ground)), *list_imu(t)]

    harness = play_walk(list_messages)
    assert not any(image.geometry for image in harness.list_values(CameraImage))
    assert "nothing gives the height of base_link" in harness.inputs.geometry_warning
    [note] = play_walk(list_messages, BASE_LINK).inputs.notes
    assert "base_link, so it is taken to be on the ground" in note
    camera_errors, _ = compute_errors(play_walk(list_messages, {"frames.base_height_m": 0.5}).values)
    assert max(camera_errors) == pytest.approx(0.02, abs=0.002)


def test_odometry_that_drifts_up_from_zero_gives_no_height():
    def list_messages(t):
        drift = convert_rpy_to_matrix((0, 0, t.index / 500), (0, 0, 0))
        tf = t.make_tf(("base_link", OPTICAL_FRAME, t.ground_from_camera))
        return [("/tf", tf), ("/odom", t.make_odometry("base_link", t.odom_from_ground @ drift))]

    camera_errors, _ = compute_errors(play_walk(list_messages, BASE_LINK).values)
    assert max(camera_errors) < 1e-6


def list_ned_imu(t):
    (static_tf, (topic, imu)) = list_imu(t)
    imu.orientation = make_pose(
        convert_rpy_to_matrix((0, 0, 0), (np.pi, 0, 0)) @ t.odom_from_torso @ TORSO_FROM_IMU
    ).orientation
    return [static_tf, (topic, imu)]


@pytest.mark.parametrize(
    ("list_imu_messages", "expected_warning"),
    [
        (lambda t: list_imu(t, "elsewhere"), "no transform from elsewhere"),
        (lambda t: list_imu(t, "base_link"), "never shown base_link upright"),
        (lambda t: list_imu(t) if t.index < 50 else [], "no attitude at the images' stamps"),
        (list_ned_imu, "contradicts its linear_acceleration"),
        (lambda t: [list_imu(t)[0], ("/imu/data", t.make_imu("imu_link", np.eye(4)))], ""),
    ],
)
def test_unusable_imu_is_named_and_odometry_gives_the_tilt(list_imu_messages, expected_warning):
    harness = play_walk(lambda t: [*list_torso_odometry(t), *list_imu_messages(t)])
    camera_errors, _ = compute_errors(harness.values)
    assert len(camera_errors) == STEP_COUNT // STEPS_PER_IMAGE
    assert max(camera_errors) < 0.02
    assert expected_warning in "".join(harness.inputs.warnings)
    assert bool(harness.inputs.warnings) == bool(expected_warning)


def test_fallen_robot_has_no_camera_geometry():
    def list_messages(t):
        fall = convert_rpy_to_matrix((0, 0, 0), (0, 1.3 * (t.index > 100), 0))
        return [*list_torso_odometry(t), ("/imu/data", t.make_imu("base_link", t.odom_from_torso @ fall))]

    harness = play_walk(list_messages)
    assert [bool(image.geometry) for image in harness.list_values(CameraImage)] == [True] * 20 + [False] * 10
    assert "base_link is tilted by 83 degrees" in harness.inputs.geometry_warning


def test_odometry_of_an_unconnected_sensor_frame_is_named():
    harness = play_walk(lambda t: [*list_footprint_tf(t), ("/odom", t.make_odometry("t265_pose", t.odom_from_ground))])
    assert harness.inputs.warnings == [
        "odometry describes t265_pose, which /tf does not connect to base_footprint; "
        "it is taken as the pose of base_footprint"
    ]


def test_twist_is_ignored_once_the_pose_moves_and_is_validated_while_it_is_used():
    def list_messages(t):
        [_, (topic, odometry)] = list_twist_odometry(t)
        odometry.twist.twist.linear.x = np.nan if t.index in (5, 100) else odometry.twist.twist.linear.x
        if t.index > 10:
            odometry.pose.pose = make_pose(t.odom_from_ground)
        return [(topic, odometry)]

    harness = play_walk(list_messages)
    assert harness.dropped == {"value_out_of_range": 1}
    assert harness.list_values(Odometry)[-1].odom_from_robot == pytest.approx(INSTANTS[-1].planar_pose)
    assert harness.inputs.notes == []


def test_unstamped_messages_are_limited_in_rate_and_stamped_on_the_clock_of_the_images():
    harness, offset_ns, period_ns = SensorHarness(), 3600 * NS_PER_S, NS_PER_S // 500
    instant = INSTANTS[0]
    for topic, message in instant.make_camera_messages():
        harness.send(topic, message, instant.stamp_ns + offset_ns)
    for index in range(9):
        harness.send("/odom", make_pose(np.eye(4)), instant.stamp_ns + offset_ns + index * period_ns)
    stamps_ns = [value.stamp_ns - instant.stamp_ns for value in harness.list_values(Odometry)]
    assert stamps_ns == [0, 4 * period_ns, 8 * period_ns]
