"""The `format_version` key of each YAML format."""

import pytest
import yaml
from helpers import PROJECT_DIRECTORY

from pitchsense.common.errors import InputError
from pitchsense.config.robot import make_config, read_parameters
from pitchsense.geometry.field_model import load_field
from pitchsense.io.episodes.description import read_episode_description
from pitchsense.tools.evaluation.cost import read_cost_params
from pitchsense.tools.ground_truth.setup_file import read_setup
from pitchsense.tools.tuning.variants import read_study

FIELD_YAML = (PROJECT_DIRECTORY / "config/fields/spl.yaml").read_text().replace("format_version: 1", "")
EPISODE_YAML = yaml.safe_dump(load_field("spl").model_dump(mode="json", exclude={"format_version"}))
EPISODE_YAML += """
platform: nao
camera: {fov_deg: 60, max_range: 5}
robots: {radius: 0.15, max_speed: 0.3, max_opponents: 5}
"""
# By format: its reader, and a document whose version is VERSION.
FORMATS = {
    "parameters": (lambda path: make_config(read_parameters(path)), "format_version: VERSION\nteam: {player: 3}"),
    "ros parameters": (
        lambda path: make_config(read_parameters(path)),
        "/**:\n  ros__parameters:\n    format_version: VERSION\n    team: {player: 3}",
    ),
    "cost": (read_cost_params, "format_version: VERSION"),
    "truth setup": (read_setup, "format_version: VERSION\nup: y"),
    "study": (lambda path: read_study(str(path)), "format_version: VERSION\nvariants: {a: {every_nth_frame: 2}}"),
    "field": (lambda path: load_field(str(path)), FIELD_YAML + "\nformat_version: VERSION"),
    "episode": (lambda path: read_episode_description(path.parent), EPISODE_YAML + "format_version: VERSION"),
}


@pytest.mark.parametrize("format_name", FORMATS)
def test_quoted_version_equals_numeric_version_and_later_version_is_rejected(tmp_path, format_name):
    read_file, template = FORMATS[format_name]

    def read_version(version):
        (tmp_path / "episode.yaml").write_text(template.replace("VERSION", version))
        return read_file(tmp_path / "episode.yaml")

    assert read_version('"1"') == read_version("'1.0'") == read_version("1")
    with pytest.raises(InputError, match="format_version"):
        read_version('"3"')
