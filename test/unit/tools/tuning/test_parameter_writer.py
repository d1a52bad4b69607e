from pitchsense.config.robot import read_parameters
from pitchsense.tools.tuning.parameter_writer import write_parameters


def test_output_retains_base_values_and_is_private_with_team_key(tmp_path):
    (tmp_path / "robot.yaml").write_text("team: {id: 4, key: secret}\nsensors: {max_range_m: 5}")
    write_parameters(tmp_path / "out.yaml", {"sensors.max_range_m": 6.0}, tmp_path / "robot.yaml", "A comment.")
    assert read_parameters(tmp_path / "out.yaml").items() >= {"team.key": "secret", "sensors.max_range_m": 6}.items()
    assert (tmp_path / "out.yaml").stat().st_mode & 0o077 == 0


def test_field_path_resolves_to_same_file_and_is_relative_in_same_directory(tmp_path):
    (tmp_path / "lab.yaml").touch()
    (tmp_path / "robot.yaml").write_text("game: {field: lab.yaml}")
    for output_path in (tmp_path / "results" / "out.yaml", tmp_path / "out.yaml"):
        write_parameters(output_path, {}, tmp_path / "robot.yaml", "A comment.")
        assert read_parameters(output_path)["game.field"] == str(tmp_path / "lab.yaml")
    assert "field: lab.yaml" in (tmp_path / "out.yaml").read_text()
