"""Writes learned values as a parameter file that the nodes load."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from pitchsense.common.atomic_write import write_file_atomically
from pitchsense.common.parameters import nest_parameters
from pitchsense.config.migration import PARAMETER_FORMAT_VERSION
from pitchsense.config.parameter_file import ALL_NODES_PATTERN, make_paths_relative, read_sections


def write_parameters(output_path: Path, values: Mapping[str, Any], base_path: Path | None, comment: str) -> None:
    """Write `values` for all nodes, with every other parameter of `base_path`, per-robot sections included.

    A file that contains team.key is readable only by its owner.
    """
    sections = {ALL_NODES_PATTERN: {"format_version": PARAMETER_FORMAT_VERSION}}
    for pattern, base_values in (read_sections(base_path) if base_path else {}).items():
        retained_values = {name: value for name, value in base_values.items() if name not in values}
        sections[pattern] = sections.get(pattern, {}) | retained_values
    sections[ALL_NODES_PATTERN] |= values
    content = {
        pattern: {"ros__parameters": nest_parameters(make_paths_relative(section, output_path.parent))}
        for pattern, section in sections.items()
        if section
    }
    text = yaml.safe_dump(content, sort_keys=False, width=1000)
    with write_file_atomically(output_path) as path:
        path.touch(0o600 if any("team.key" in section for section in sections.values()) else 0o666)
        path.write_text(f"# {comment}\n{text}", "utf-8")
