"""Reads ROS 2 parameter files. Each section applies to the nodes that match its name pattern."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pitchsense.common.errors import InputError
from pitchsense.common.model_names import EXTERNAL_MODEL
from pitchsense.common.parameters import flatten_parameters
from pitchsense.common.resources import is_bundled_name
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.config.migration import is_version_1, migrate_parameters

type ParameterSections = dict[str, dict[str, Any]]  # Values by dotted name, under a pattern such as /robot1/**.

ALL_NODES_PATTERN = "/**"
_VALUES_KEY = "ros__parameters"
_WILDCARD_REGEXES = {"*": r"/\w+", "**": r"(/\w+)*"}
_INPUT_PATH_PARAMETER = re.compile(
    r"platform|vendor|game\.field|camera\.(\w+\.)?(source|calibration)|\w+_detector\..*model"
)


def read_sections(path: Path) -> ParameterSections:
    """Return the file's sections in the current format version.

    A file without sections is one section for all nodes. As in rcl, a later value overrides an earlier one.
    """
    content = read_yaml(path, allow_duplicate_keys=True)
    parts: Iterable[tuple[str, dict[str, Any]]]
    if _has_sections(content):
        parts = _iter_sections(content, "", path)
    else:
        parts = [(ALL_NODES_PATTERN, flatten_parameters(content))]
    sections: ParameterSections = {}
    for node_pattern, values in parts:
        sections.setdefault(node_pattern, {}).update(_resolve_paths(values, path.parent))
    if all(map(is_version_1, sections.values())):
        return {node_pattern: migrate_parameters(values, path) for node_pattern, values in sections.items()}
    return sections


def list_input_paths(path: Path) -> list[Path]:
    """Return the paths of the fields, calibrations, models and platforms that the parameter file at `path` names."""
    values = (item for section in read_sections(path).values() for item in section.items())
    return [Path(value) for name, value in values if _is_input_path(name, value) and not is_bundled_name(value)]


def _is_input_path(name: str, value: object) -> bool:
    return bool(_INPUT_PATH_PARAMETER.fullmatch(name) and isinstance(value, str) and value not in ("", EXTERNAL_MODEL))


def make_paths_relative(values: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Make relative each input path in `directory`, so that a parameter file there can be copied along with it."""
    prefix = f"{directory.absolute()}/"
    return values | {
        name: relative
        for name, value in values.items()
        if _is_input_path(name, value)
        if not is_bundled_name(relative := value.removeprefix(prefix))
    }


def _resolve_paths(values: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Make absolute each input path that exists in `directory`. Others stay relative to the working directory."""
    return values | {
        name: str((directory / value).absolute())
        for name, value in values.items()
        if _is_input_path(name, value)
        if not is_bundled_name(value) and (directory / value).exists()
    }


def _has_sections(tree: object) -> bool:
    return isinstance(tree, dict) and (_VALUES_KEY in tree or any(map(_has_sections, tree.values())))


def _iter_sections(tree: dict[str, Any], node_pattern: str, path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, branch in tree.items():
        if name == _VALUES_KEY and node_pattern and isinstance(branch, dict | None):
            yield node_pattern, flatten_parameters(branch or {})
        elif name != _VALUES_KEY and isinstance(branch, dict):
            yield from _iter_sections(branch, f"{node_pattern}/{str(name).strip('/')}", path)
        elif name == _VALUES_KEY:
            raise InputError(
                path, f"{_VALUES_KEY} must be nested under a pattern such as `/**:`, and contain `name: value` lines"
            )
        else:
            raise InputError(path, f"{node_pattern}/{name} must be indented under {_VALUES_KEY}")


def matches_namespace(node_pattern: str, namespace: str) -> bool:
    """Return whether `node_pattern` matches nodes in `namespace`.

    As in rcl, * matches one name and ** any number of names. A node name without a namespace matches in any namespace.
    """
    namespace_pattern = node_pattern if node_pattern.endswith("/**") else node_pattern.rpartition("/")[0]
    if not namespace_pattern:
        return True
    _, *names = namespace_pattern.split("/")
    regex = "".join(_WILDCARD_REGEXES.get(name, re.escape(f"/{name}")) for name in names)
    return bool(re.fullmatch(regex, f"/{namespace.strip('/')}".rstrip("/")))


def format_for_rcl(sections: ParameterSections) -> str:
    """Return `sections` as text that rcl's YAML parser accepts.

    That parser rejects empty values, which are omitted, and lists of mixed types such as [0.1, 0, 0.6].
    """
    content = {
        node_pattern: {name: _unify_item_types(value) for name, value in values.items() if value not in (None, [])}
        for node_pattern, values in sections.items()
    }
    tree = {node_pattern: {_VALUES_KEY: values} for node_pattern, values in content.items() if values}
    return json.dumps(tree, ensure_ascii=False, default=str)


def _unify_item_types(value: object) -> object:
    """Convert a list of mixed types to strings. Validation converts them back to the declared type."""
    if isinstance(value, list) and len(set(map(type, value))) > 1:
        return list(map(str, value))
    return value
