"""The generated message classes of the installed ROS, and their definitions."""

import re
from importlib import import_module
from typing import Any

# As in `sequence<geometry_msgs/Point>`, `float[3]` or `sequence<string<8>, 2>`. Bounds do not change the encoding.
_FIELD_TYPE = re.compile(r"(?P<sequence>sequence<)?(?P<item>[\w/]+)[^\[]*(?P<array>\[\d+\])?")
_PRIMITIVES_BY_IDL_NAME = {"boolean": "bool", "octet": "byte", "float": "float32", "double": "float64"}
_SEPARATOR = "=" * 80


def import_message_class(type_name: str) -> Any:
    """Return the class for a name such as sensor_msgs/msg/Image. Raises ImportError and AttributeError."""
    package, *_, class_name = type_name.split("/")
    return getattr(import_module(f"{package}.msg"), class_name)


def format_message_definition(type_name: str) -> str:
    """Return the fields of the type, followed by those of each nested type, as MCAP's ros2msg encoding."""
    type_names, lines = [type_name], []
    for name in type_names:  # The list grows as nested types are found.
        if name != type_name:
            lines += [_SEPARATOR, f"MSG: {name}"]
        for field_name, field_type in import_message_class(name).get_fields_and_field_types().items():
            [(sequence, item, array)] = _FIELD_TYPE.findall(field_type)
            lines.append(f"{_PRIMITIVES_BY_IDL_NAME.get(item, item)}{'[]' if sequence else array} {field_name}")
            if "/" in item and item not in type_names:
                type_names.append(item)
    return "\n".join(lines) + "\n"
