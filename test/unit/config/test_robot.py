import pytest

from pitchsense.common.errors import InputError
from pitchsense.config.robot import compute_overrides, make_config, read_parameters


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"ball_tracker.particels": 3}, "did you mean ball_tracker.particles"),
        ({"player": 3}, "did you mean team.player"),
        ({"ball_detector.threshold": 2}, "ball_detector.threshold.*less than or equal to 1"),
        ({"sensors.max_range_m": float("nan")}, "sensors.max_range_m"),
        ({"format_version": 3}, "format_version"),
        ({"platform": "nau"}, "nau.*msl, nao"),
    ],
)
def test_make_config_names_invalid_parameter(values, expected_message):
    with pytest.raises(InputError, match=expected_message):
        make_config(values)


def test_file_values_override_platform_for_matching_robot_only(tmp_path):
    path = tmp_path / "team.yaml"
    path.write_text(
        "/**: {ros__parameters: {platform: msl, game: {max_opponents: 2}}}\n"
        "/robot2/**: {ros__parameters: {game.ball_radius_m: 0.3}}\n"
    )
    first, second = (make_config(read_parameters(path, name)).game for name in ("robot1", "robot2"))
    assert (first.max_opponents, first.ball_radius_m, second.ball_radius_m) == (2, 0.11, 0.3)


@pytest.mark.parametrize(
    ("node_pattern", "is_match"),
    [
        ("/**", True),
        ("/*/**", True),
        ("/**/composed", True),
        ("robot1/*", True),
        ("/robot1:\n composed", True),
        ("team_link", True),
        ("/robot10/**", False),
        ("/team/robot1/**", False),
    ],
)
def test_section_applies_if_node_pattern_matches_as_in_rcl(tmp_path, node_pattern, is_match):
    (tmp_path / "p.yaml").write_text(f"{node_pattern}:\n  ros__parameters: {{team.player: 4}}\n")
    assert read_parameters(tmp_path / "p.yaml", "robot1") == ({"team.player": 4} if is_match else {})


def test_other_programs_section_and_empty_section_are_skipped(tmp_path):
    (tmp_path / "p.yaml").write_text("/usb_cam: {ros__parameters: {fps: 9}}\n/**: {ros__parameters: {network: }}")
    assert make_config(read_parameters(tmp_path / "p.yaml")) == make_config({})


def test_relative_path_resolves_beside_parameter_file_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "robot").mkdir()
    for name in ("field.yaml", "lens.yaml", "robot/field.yaml"):
        (tmp_path / name).touch()
    (tmp_path / "robot" / "p.yaml").write_text("game: {field: field.yaml}\ncamera: {calibration: lens.yaml}")
    expected = {"game.field": str(tmp_path / "robot" / "field.yaml"), "camera.calibration": "lens.yaml"}
    assert read_parameters(tmp_path / "robot" / "p.yaml") == expected


def test_overrides_reproduce_config_when_one_changes_the_default_of_another():
    config = make_config({"camera.name": "top", "camera.frame_id": "camera_optical_frame"})
    assert make_config(compute_overrides(config)) == config


def test_default_platform_has_neutral_odometry_and_wide_mount_prior():
    config = make_config({})
    assert (config.odometry.distance_scale, config.odometry.turn_scale) == (1, 1)
    assert config.sensors.mount_tilt_sd_rad > 0.02


def test_later_section_or_file_can_override_part_of_mount(tmp_path):
    (tmp_path / "team.yaml").write_text(
        "/**: {ros__parameters: {camera.mount_xyz_m: [0, 0, 1]}}\n"
        "/robot2/**: {ros__parameters: {camera.mount_rpy_deg: [0, 20, 0]}}\n"
    )
    (tmp_path / "change.yaml").write_text("camera.mount_rpy_deg: [0, 22, 0]")
    values = read_parameters(tmp_path / "change.yaml", "robot2", read_parameters(tmp_path / "team.yaml", "robot2"))
    assert values == {"camera.mount_xyz_m": [0, 0, 1], "camera.mount_rpy_deg": [0, 22, 0]}
