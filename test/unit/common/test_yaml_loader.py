import pytest

from pitchsense.common.errors import InputError
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.config.parameter_file import read_sections


def read_yaml_text(tmp_path, text):
    (tmp_path / "input.yaml").write_text(text)
    return read_yaml(tmp_path / "input.yaml")


def test_mappings_with_duplicate_key_are_merged(tmp_path):
    text = "camera: {name: top}\nteam: {id: 3}\ncamera: {loop: true}\n"
    assert read_yaml_text(tmp_path, text) == {"camera": {"name": "top", "loop": True}, "team": {"id": 3}}


def test_last_duplicate_value_applies_in_parameter_file(tmp_path):
    (tmp_path / "robot.yaml").write_text("sensors: {max_range_m: 5, min_position_sd_m: 1}\nsensors: {max_range_m: 7}\n")
    assert read_sections(tmp_path / "robot.yaml") == {"/**": {"sensors.max_range_m": 7, "sensors.min_position_sd_m": 1}}


def test_anchor_is_merged_and_overridden(tmp_path):
    assert read_yaml_text(tmp_path, "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}


def test_leading_zero_is_not_octal(tmp_path):
    assert read_yaml_text(tmp_path, "{id: 010, player: 0, mask: 0x10}") == {"id": "010", "player": 0, "mask": 16}


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("team:\n  player: 1\n  player: 2\n", "line 3: player is given twice"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "more than the limit"),
        ("a: &a [*a]", "recursion"),
    ],
)
def test_read_yaml_rejects_conflicting_keys_and_unbounded_aliases(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_yaml_text(tmp_path, text)
