"""Parses the subset of ROS 2's XML launch format that the files in launch/ use.

`ros2 launch` has no working wheel. Remove this module when it has one, and use its XML frontend.
"""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from pitchsense.common.errors import translate_errors
from pitchsense.common.resources import get_share_directory

_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_NODE_ATTRIBUTES = {"pkg", "exec", "name", "args", "output", "respawn", "if", "unless"}


@dataclass(frozen=True)
class NodeCommand:
    package: str
    executable: str
    name: str  # Fully qualified.
    arguments: tuple[str, ...]
    respawn: bool


def read_launch_file(path: Path, arguments: Mapping[str, str]) -> list[NodeCommand]:
    """Return the nodes that the file starts with these launch `arguments`. Raises InputError."""
    with translate_errors(path, ElementTree.ParseError, RecursionError):
        root = ElementTree.parse(path).getroot()
        declared_names = [element.get("name", "") for element in root.findall("arg")]
        if unknown_names := arguments.keys() - declared_names:
            raise ValueError(f"has no argument {min(unknown_names)}; it has {', '.join(declared_names)}")
        try:
            return list(_iter_node_commands(root, dict(arguments), "", ()))
        except KeyError as error:
            raise ValueError(f"needs a value for {error}") from error


def _iter_node_commands(
    group: ElementTree.Element, variables: dict[str, str], namespace: str, shared_options: tuple[str, ...]
) -> Iterator[NodeCommand]:
    """`shared_options` are the parameters that apply to every node in scope. A node's own override them."""
    for element in group:
        attributes = _expand_attributes(element, variables)
        if not _parse_boolean(attributes.get("if", "true")) or _parse_boolean(attributes.get("unless", "false")):
            continue
        match element.tag:
            case "arg" if attributes["name"] in variables or "default" in attributes:
                variables.setdefault(attributes["name"], attributes.get("default", ""))
            case "arg":
                raise KeyError(attributes["name"])
            case "group":
                yield from _iter_node_commands(element, variables.copy(), namespace, shared_options)
            case "include":
                children = (_expand_attributes(child, variables) for child in element)
                arguments = {child["name"]: child["value"] for child in children}
                included = ElementTree.parse(attributes["file"]).getroot()
                yield from _iter_node_commands(included, variables | arguments, namespace, shared_options)
            case "push_ros_namespace":
                namespace = "/".join(filter(None, (namespace, attributes["namespace"].strip("/"))))
            case "set_parameter":
                shared_options += _make_ros_option("param", attributes)
            case "set_parameters_from_file":
                shared_options += _make_ros_option("param", {"from": attributes["filename"]})
            case "node" if attributes.keys() <= _NODE_ATTRIBUTES:
                yield _make_node_command(element, variables, namespace, shared_options)
            case _:
                raise ValueError(f"this <{element.tag}> is supported only by `ros2 launch`")


def _make_node_command(
    element: ElementTree.Element, variables: dict[str, str], namespace: str, shared_options: tuple[str, ...]
) -> NodeCommand:
    attributes = _expand_attributes(element, variables)
    name = attributes.get("name", attributes["exec"])
    arguments = shlex.split(attributes.get("args", ""))
    arguments += "--ros-args", "-r", f"__node:={name}", "-r", f"__ns:=/{namespace}", *shared_options
    for child in element:
        arguments += _make_ros_option(child.tag, _expand_attributes(child, variables))
    qualified_name = f"/{namespace}/{name}".replace("//", "/")
    respawn = _parse_boolean(attributes.get("respawn", "false"))
    return NodeCommand(attributes["pkg"], attributes["exec"], qualified_name, tuple(arguments), respawn)


def _make_ros_option(tag: str, attributes: dict[str, str]) -> tuple[str, str]:
    """Return the command-line option and its value for a child of <node>."""
    if tag == "remap":
        return "-r", f"{attributes['from']}:={attributes['to']}"
    if tag != "param":
        raise ValueError(f"<{tag}> in a node is supported only by `ros2 launch`")
    if "from" in attributes:
        with translate_errors(attributes["from"]):
            Path(attributes["from"]).stat()
        return "--params-file", attributes["from"]
    value = attributes["value"]
    if attributes.get("type") == "str":  # Quoted, because rcl parses the value as YAML.
        value = json.dumps(value, ensure_ascii=False)
    return "-p", f"{attributes['name']}:={value}"


def _expand_attributes(element: ElementTree.Element, variables: dict[str, str]) -> dict[str, str]:
    def expand_substitution(substitution: re.Match[str]) -> str:
        match substitution[1].split():
            case ["var", name]:
                return variables[name]
            case ["find-pkg-share", "pitchsense"]:
                return str(get_share_directory())
        raise ValueError(f"{substitution[0]} is supported only by `ros2 launch`")

    return {name: _SUBSTITUTION.sub(expand_substitution, text) for name, text in element.attrib.items()}


def _parse_boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError(f"expected true or false, got {text!r}")
    return _BOOLEANS[text.lower()]
