"""The generated reference pages, and the links of all pages."""

import json
import re
import runpy

import pytest
from helpers import PROJECT_DIRECTORY

from pitchsense.common.parameters import flatten_parameters
from pitchsense.config.cameras import CAMERA_SECTIONS
from pitchsense.config.robot import make_config

DOCS_DIRECTORY = PROJECT_DIRECTORY / "docs"
PAGES = [PROJECT_DIRECTORY / "README.md", PROJECT_DIRECTORY / "CHANGELOG.md", *sorted(DOCS_DIRECTORY.glob("*.md"))]


def test_reference_pages_equal_generator_output():
    pages = runpy.run_path(str(PROJECT_DIRECTORY / "scripts" / "generate-reference-docs"))["generate_pages"]()
    assert {name: (DOCS_DIRECTORY / name).read_text() for name in pages} == pages


def test_parameter_reference_shows_values_of_default_configuration():
    rows = re.findall(
        r"^\| `(\S+)`(?: \*)? \| `(.*?)` \|", (DOCS_DIRECTORY / "parameters.md").read_text(), re.MULTILINE
    )
    documented_defaults = {name: json.loads(default) for name, default in rows}
    _, *further_cameras = CAMERA_SECTIONS  # Their sections only refer to the first camera's.
    values = flatten_parameters(make_config({}).model_dump(mode="json"))
    expected = {name: value for name, value in values.items() if not name.startswith(tuple(further_cameras))}
    assert documented_defaults == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_and_anchors_exist(page):
    for file_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file_name if file_name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
