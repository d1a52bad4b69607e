"""Declaration and validation of parameters. Each has a default, a description, and its unit in its name."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pydantic
from pydantic.fields import FieldInfo

from pitchsense.common.errors import InputError


class Params(pydantic.BaseModel):
    """An immutable section of parameters."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


def declare_number(default: float, minimum: float, maximum: float, description: str) -> Any:
    """Declare a numeric parameter with inclusive bounds."""
    return pydantic.Field(default, ge=minimum, le=maximum, description=description)


def declare_parameter(default: object, description: str) -> Any:
    """Declare a parameter without bounds."""
    return pydantic.Field(default, description=description)


def iter_declarations(model: type[Params], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Yield the dotted name and the declaration of every parameter of `model` and its subsections."""
    for name, info in model.model_fields.items():
        if isinstance(info.annotation, type) and issubclass(info.annotation, Params):
            yield from iter_declarations(info.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name, info


def get_bounds(info: FieldInfo) -> tuple[float, float] | None:
    """Return the minimum and maximum that were passed to declare_number, or None for another parameter."""
    if not info.metadata:
        return None
    lower, upper, *_ = info.metadata
    return lower.ge, upper.le


def flatten_parameters(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Convert nested mappings to one with dotted names."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten_parameters(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def nest_parameters(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a mapping with dotted names to nested ones."""
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        *sections, leaf = name.split(".")
        subtree = tree
        for section in sections:
            subtree = subtree.setdefault(section, {})
        subtree[leaf] = value
    return tree


def validate_parameters[P: Params](model: type[P], flat: Mapping[str, Any], source: Path | str) -> P:
    """Build `model` from values with dotted names. Raises InputError for the first unknown or invalid one."""
    declared_names = [name for name, _ in iter_declarations(model)]
    # A YAML section whose entries are all commented out has the value None, and is ignored.
    flat = {
        name: value
        for name, value in flat.items()
        if value is not None or not any(declared.startswith(f"{name}.") for declared in declared_names)
    }
    for name in flat:
        if name not in declared_names:
            suggestions = [declared for declared in declared_names if declared.endswith(f".{name}")]
            suggestions = suggestions or get_close_matches(name, declared_names, n=1)
            hint = f"; did you mean {suggestions[0]}?" if suggestions else ""
            raise InputError(source, f"unknown parameter {name}{hint}")
    return parse_model(model, nest_parameters(flat), source)


def parse_model[M: pydantic.BaseModel](model: type[M], content: object, source: Path | str) -> M:
    """Validate `content` against `model`. Raises InputError with the location of the first error."""
    # pydantic converts text to an int field, but not to the Literal[1] that declares a format's version.
    if isinstance(content, dict) and (match := re.fullmatch(r"(\d{1,9})(\.0)?", str(content.get("format_version")))):
        content = content | {"format_version": int(match[1])}
    try:
        return model.model_validate(content)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        location = ".".join(map(str, first["loc"]))
        raise InputError(source, f"{location}: {first['msg']}" if location else first["msg"]) from error
