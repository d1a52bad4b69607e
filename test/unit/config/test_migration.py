import re

import pytest
from helpers import PROJECT_DIRECTORY

from pitchsense.common.errors import InputError
from pitchsense.config.migration import RENAMED_PARAMETERS
from pitchsense.config.robot import make_config, read_parameters


def load_config(tmp_path, text, namespace=""):
    (tmp_path / "params.yaml").write_text(text)
    return make_config(read_parameters(tmp_path / "params.yaml", namespace))


@pytest.mark.parametrize("version_line", ["", "format_version: 1", "format_version: '1'"])
def test_version_1_file_equals_its_version_2_form(tmp_path, version_line):
    old = load_config(tmp_path, f"{version_line}\nball_filter: {{lifetime_s: 7}}\nkalman_localizer.filters: kalman")
    assert old == make_config({"ball_filter.existence_half_life_s": 7, "localization.mode": "kalman"})


def test_version_applies_to_every_section(tmp_path):
    text = "/**: {ros__parameters: {format_version: VERSION}}\n/robot2/**: {ros__parameters: {ball_filter.gate: 9}}"
    assert load_config(tmp_path, text.replace("VERSION", "1"), "robot2").ball_filter.gate_mahalanobis_squared == 9
    with pytest.raises(InputError, match=r"ball_filter\.gate is named ball_filter\.gate_mahalanobis_squared"):
        load_config(tmp_path, text.replace("VERSION", "2"), "robot2")


def test_former_name_outside_a_file_is_rejected_with_its_new_name():
    with pytest.raises(InputError, match="without_stages is named disabled_stages"):
        make_config({"without_stages": ["team_link"]})


def test_paper_flag_becomes_the_preset_and_still_ignores_roundness(tmp_path):
    config = load_config(tmp_path, "ball_tracker: {paper: true, roundness_gain: 6.0}")
    assert config == make_config({"ball_tracker.preset": "paper"})


def test_default_noise_per_image_becomes_the_default_noise_per_second(tmp_path):
    text = "ball_tracker: {position_sd_radii: 0.2, velocity_sd_radii_per_s: '3.0', size_sd_share: 0.05}"
    migrated, default = load_config(tmp_path, text).ball_tracker, make_config({}).ball_tracker
    assert migrated.model_dump(exclude={"preset"}) == pytest.approx(default.model_dump(exclude={"preset"}), rel=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "ball_filter: {scans: 3, n_scan_depth: 4}",
            "ball_filter.scans is the former name of ball_filter.n_scan_depth",
        ),
        ("ball_tracker.paper: maybe", "ball_tracker.paper: .* got 'maybe'"),
        ("ball_tracker.size_sd_share: [1]", r"ball_tracker.size_sd_share: .* got \[1\]"),
    ],
)
def test_invalid_version_1_file_is_rejected_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_config(tmp_path, text)


def test_changelog_lists_every_renamed_parameter():
    changelog = (PROJECT_DIRECTORY / "CHANGELOG.md").read_text()
    for old_name, new_name in RENAMED_PARAMETERS.items():
        old_leaf, new_leaf = (name.rpartition(".")[2] for name in (old_name, new_name))
        assert re.search(rf"`{old_leaf}` \| `(\w+\.)?{new_leaf}`", changelog), old_name
