"""Validation of the library's arguments. Each function takes the argument's `name` for its InputError."""

import os
import reprlib
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError
from pitchsense.common.parameters import flatten_parameters

type PathLike = str | os.PathLike[str]
type Overrides = Mapping[str, Any]  # Parameter values by dotted name, or nested by section.


def describe_value(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"a {value.dtype} array of shape {value.shape}"
    return "None" if value is None else f"the {type(value).__name__} {reprlib.repr(value)}"


def check_type[T](name: str, value: object, expected_type: type[T]) -> T:
    if not isinstance(value, expected_type):
        raise InputError(name, f"must be a {expected_type.__name__}, got {describe_value(value)}")
    return value


def parse_path(name: str, value: object) -> Path:
    if not (isinstance(value, str | os.PathLike) and value):
        raise InputError(name, f"must be a path, got {describe_value(value)}")
    return Path(value)


def parse_optional_path(name: str, value: object) -> Path | None:
    return None if value is None else parse_path(name, value)


def parse_integer(name: str, value: object, minimum: int = 0, maximum: int = 2**63 - 1, advice: str = "") -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise InputError(name, f"must be an integer from {minimum} to {maximum}{advice}, got {describe_value(value)}")
    return int(value)


def parse_array(name: str, value: ArrayLike, *shapes: tuple[int, ...], allow_nan: bool = False) -> Float64Array:
    """Return a copy of `value`, which must have one of `shapes`. A size of -1 in a shape is any size."""
    try:
        array = np.asarray(value).astype(float, order="C", casting="same_kind")
    except ValueError, TypeError:
        raise InputError(name, f"must consist of real numbers, got {describe_value(value)}") from None
    if not any(
        len(shape) == array.ndim and all(size in (-1, actual) for size, actual in zip(shape, array.shape, strict=True))
        for shape in shapes
    ):
        expected = " or ".join(str(shape).replace("-1", "N") for shape in shapes)
        raise InputError(name, f"must have the shape {expected}, got {array.shape}")
    if (np.isinf(array) if allow_nan else ~np.isfinite(array)).any():
        raise InputError(name, f"must be finite, got {reprlib.repr(array.tolist())}")
    return array


def parse_number(name: str, value: float, minimum: float, maximum: float, unit: str = "") -> float:
    if not minimum <= (number := parse_array(name, value, ()).item()) <= maximum:
        raise InputError(name, f"must be from {minimum:g} to {f'{maximum:g} {unit}'.strip()}, got {number:g}")
    return float(number)


def parse_strings(name: str, value: object) -> tuple[str, ...]:
    """`value` is one string, or any number of them."""
    items = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else (value,)
    if not all(isinstance(item, str) for item in items):
        raise InputError(name, f"must be a string or a list of strings, got {describe_value(value)}")
    return tuple(map(str, items))


def parse_overrides(overrides: Overrides | None) -> dict[str, Any]:
    """Return the values by dotted name, with paths as strings and NumPy's values as Python's."""
    if not isinstance(overrides, Mapping | None):
        raise InputError("overrides", f"must map parameter names to values, got {describe_value(overrides)}")
    return {name: _convert_parameter_value(value) for name, value in flatten_parameters(overrides or {}).items()}


def _convert_parameter_value(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def parse_parameter_file(parameters: PathLike | None) -> Path | None:
    if isinstance(parameters, Mapping):
        raise InputError("parameters", "must be the path of a parameter file; pass a mapping as `overrides`")
    return parse_optional_path("parameters", parameters)
