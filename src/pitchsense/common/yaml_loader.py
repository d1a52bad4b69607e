"""Loading of hand-written YAML files, with size limits and checks for duplicate keys."""

import math
import re
from functools import cache
from pathlib import Path
from typing import Any, override

import yaml

from pitchsense.common.errors import InputError, translate_errors

_MAX_BYTES = 1 << 20
_MAX_VALUES = 200_000  # After aliases are expanded.
_MAX_QUOTED_KEY_LENGTH = 40
# OpenCV's `%YAML:1.0` line and its tags are not valid YAML. cv2.FileStorage reads them, but rejects ROS's files.
_OPENCV_SYNTAX = re.compile(rb"%YAML:.*|!!opencv-matrix")


class _Loader(yaml.SafeLoader):
    """Merges mappings that have the same key, where PyYAML discards the first, and does not read 010 as octal."""

    allows_duplicate_keys = False

    @override
    def construct_document(self, node: yaml.Node) -> Any:
        if _count_values(node) > _MAX_VALUES:
            raise ValueError(f"has more than the limit of {_MAX_VALUES} values")
        return super().construct_document(node)

    @override
    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        entries: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            _, first = entries.setdefault(name := str(key.value), (key, value))
            if first is not value and isinstance(first, yaml.MappingNode) and isinstance(value, yaml.MappingNode):
                entries[name] = key, yaml.MappingNode(first.tag, first.value + value.value, first.start_mark)
            elif self.allows_duplicate_keys:
                entries[name] = key, value
            elif first is not value and first.value != value.value:
                raise ValueError(f"line {key.start_mark.line + 1}: {name[:_MAX_QUOTED_KEY_LENGTH]} is given twice")
        node.value = list(entries.values())
        super().flatten_mapping(node)

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        """Keep a leading zero as text: validation then reads 010 as ten in a numeric field, and as "010" in a name."""
        return str(node.value) if re.fullmatch(r"[-+]?0\d+", node.value) else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)


class _DuplicateKeyLoader(_Loader):
    allows_duplicate_keys = True


def _count_values(document: yaml.Node) -> float:
    """Return the number of scalars after alias expansion, in time that is linear in the file's size."""

    @cache
    def count_scalars(node: yaml.Node) -> float:
        if isinstance(node, yaml.ScalarNode):
            return 1
        children = node.value if isinstance(node, yaml.SequenceNode) else [part for pair in node.value for part in pair]
        return math.fsum(map(count_scalars, children))

    return count_scalars(document)


def read_yaml(path: Path, allow_duplicate_keys: bool = False) -> dict[str, Any]:
    """Return the file's top-level mapping. Raises InputError.

    A key with two different values is an error. With `allow_duplicate_keys` the last value applies, as in ROS.
    """
    loader = _DuplicateKeyLoader if allow_duplicate_keys else _Loader
    with translate_errors(path, yaml.YAMLError, RecursionError, OverflowError):
        if (size_bytes := path.stat().st_size) > _MAX_BYTES:
            raise ValueError(f"has {size_bytes} bytes, which is larger than the limit of {_MAX_BYTES} bytes")
        content = yaml.load(_OPENCV_SYNTAX.sub(b"", path.read_bytes()), loader)
    if not isinstance(content, dict):
        raise InputError(path, "expected YAML with `name: value` lines")
    return content
