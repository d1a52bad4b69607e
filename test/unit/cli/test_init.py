"""The league, field and team options of init."""

import shutil
import sys

import pytest
from helpers import PROJECT_DIRECTORY, run_cli_in_process

from pitchsense.cli.init import _apply_league
from pitchsense.common.errors import InputError
from pitchsense.common.parameters import flatten_parameters
from pitchsense.config.robot import make_config, read_parameters


@pytest.fixture
def run_init(match_bag, tmp_path, monkeypatch):
    """A function that runs init on a simulated robot, and returns the file's parameters and the warnings."""
    monkeypatch.chdir(tmp_path)

    def run_with_options(*options, out="robot.yaml", player=1):
        source = "--bag", match_bag / "bag", "--topic", "robot1/camera/image_raw"
        result = run_cli_in_process("init", *source, "--team", 7, "--player", player, "--out", out, *options)
        return read_parameters(tmp_path / out), result.stderr

    return run_with_options


@pytest.mark.parametrize(
    ("league", "field", "team_size"), [("hsl-small", "hsl-s", 7), ("hsl-middle", "hsl-m", 5), ("hsl-large", "hsl-l", 5)]
)
def test_humanoid_league_has_no_range_speed_or_size_of_nao(run_init, league, field, team_size):
    parameters, _ = run_init("--league", league)
    values, nao_values = (
        flatten_parameters(make_config(each).model_dump()) for each in (parameters, {"platform": "nao"})
    )
    assert (values["game.field"], values["team.size"], values["game.max_opponents"]) == (field, team_size, team_size)
    suffixes = "max_range_m", "half_range_m", "_mps", "radius_m", "foot_to_centre_m"
    sections = "game.", "sensors.", "field_detector.", "ball_filter.", "opponent_tracker."
    names = [name for name in values if name.startswith(sections) and name.endswith(suffixes)]
    assert len(names) >= 11
    assert [name for name in names if values[name] <= nao_values[name]] == []
    nao_parameters = read_parameters(PROJECT_DIRECTORY / "config/platforms/nao.yaml")
    assert values["platform"] == "generic"
    assert values["odometry.distance_scale"] == 1 != nao_parameters["odometry.distance_scale"]


def test_field_is_assumed_with_warning_or_chosen_by_option(run_init, tmp_path):
    assert "assumed to be hsl-m" in run_init("--league", "hsl-middle")[1]
    parameters, warnings = run_init("--league", "hsl-middle", "--field", "HSL-S", "--team-size", 3, out="small.yaml")
    assert (parameters["game.field"], parameters["team.size"]) == ("hsl-s", 3)
    assert "--field hsl-s-middle" in warnings
    with pytest.raises(InputError, match="not one of the bundled"):
        run_init("--league", "hsl-middle", "--field", "hsl-xl", out="other.yaml")


def test_field_file_is_relative_to_parameter_file_and_never_overwritten(run_init, tmp_path):
    shutil.copy(PROJECT_DIRECTORY / "config/fields/laboratory.yaml", "hall.yaml")
    parameters, _ = run_init("--league", "lab", "--field", "hall.yaml")
    assert parameters["game.field"] == str(tmp_path / "hall.yaml")
    assert "field: hall.yaml" in (tmp_path / "robot.yaml").read_text()
    with pytest.raises(InputError, match="input"):
        run_init("--league", "lab", "--field", "hall.yaml", "--force", out="hall.yaml")


def test_terminal_is_asked_for_field(monkeypatch):
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda text, default: "hsl-m-large" if default == "hsl-l" else default)
    assert _apply_league({}, "hsl-large", None)["game.field"] == "hsl-m-large"


def test_other_league_replaces_imported_league_parameters(run_init):
    first, _ = run_init("--league", "msl")
    second, _ = run_init("--league", "hsl-small", "--key-from", "robot.yaml", out="second.yaml", player=2)
    assert second["team.key"] == first["team.key"]
    assert "msl" not in second.values()


def test_vendor_files_give_topics_extrinsics_and_odometry_scale(run_init, tmp_path):
    extrinsics = [[0, 0, 1, 0.05], [-1, 0, 0, 0.03], [0, -1, 0, 0.02], [0, 0, 0, 1]]
    (tmp_path / "vision.yaml").write_text(f"camera: {{color_topic: /color, extrin: {extrinsics}}}")
    (tmp_path / "config.yaml").write_text("brain_node: {ros__parameters: {robot: {odom_factor: 0.8}}}")
    files = "--vendor-config", "vision.yaml", "--vendor-config", "config.yaml"
    with pytest.raises(InputError, match="--robot: is needed"):
        run_init("--league", "spl", *files)
    with pytest.raises(InputError, match="--vendor-config: is needed"):
        run_init("--league", "spl", "--robot", "booster")
    parameters, warnings = run_init("--league", "spl", "--robot", "booster", *files)
    assert parameters["camera.mount_xyz_m"] == [0.05, 0.03, 0.02]
    assert (parameters["topics.odometry"], parameters["odometry.distance_scale"]) == ("/odometer_state", 0.8)
    assert parameters["camera.image_topic"] == "/robot1/camera/image_raw"  # --topic overrides the vendor's file.
    assert "no message was received on camera.pose_topic /head_pose" in warnings
