"""Converts a vendor's description and a robot's own configuration files to parameters."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError
from pitchsense.common.parameters import flatten_parameters
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.config.robot import make_config
from pitchsense.config.vendor_description import (
    ConfigFileKeys,
    MountFactor,
    Vector3Source,
    list_vendors,
    load_vendor_description,
)
from pitchsense.geometry.rotations import convert_matrix_to_rpy, get_translation
from pitchsense.geometry.transform3 import BODY_FROM_OPTICAL, convert_rpy_to_matrix

__all__ = ["list_vendors", "load_vendor_parameters"]

_MAX_ORTHONORMALITY_ERROR = 0.02  # A rotation that is written with two decimals passes.
_MOUNT_DECIMALS = 5


def load_vendor_parameters(vendor: str, config_files: Sequence[Path] = ()) -> dict[str, Any]:
    """Return parameters by dotted name. A later file of `config_files` overrides an earlier one. Raises InputError.

    `vendor` is one of `list_vendors()`, or the path of a description.
    """
    description = load_vendor_description(vendor)
    name = vendor.lower() if vendor.lower() in list_vendors() else str(Path(vendor).absolute())
    values, keys = {"vendor": name} | description.parameters, description.config_file
    source = ", ".join(map(str, config_files)) or vendor
    if keys and config_files:
        content = {
            key: value
            for path in config_files
            for key, value in flatten_parameters(read_yaml(path, allow_duplicate_keys=True)).items()
        }
        values |= _convert_config_file(keys, content, source)
    elif keys and keys.camera_mount:
        raise InputError("--vendor-config", f"is needed: the robot's {keys.name}, which has the camera's extrinsics")
    elif config_files:
        raise InputError(source, f"cannot be used: the description of {vendor} has no config_file")
    make_config(values, source)
    return values


def _convert_config_file(keys: ConfigFileKeys, content: Mapping[str, Any], source: str) -> dict[str, Any]:
    for key, cause in keys.rejected_flags.items():
        if content.get(key):
            raise InputError(source, f"{key} is not supported: {cause}")
    values = {}
    for name, key_or_keys in keys.parameters.items():
        if isinstance(key_or_keys, list):
            if all(key in content for key in key_or_keys):
                values[name] = [content[key] for key in key_or_keys]
        elif content.get(key_or_keys) not in (None, "", []):
            values[name] = content[key_or_keys]
    if keys.camera_mount:
        link_from_optical = np.eye(4)
        for factor in keys.camera_mount:
            link_from_optical = link_from_optical @ _read_mount_factor(factor, content, source)
        rpy_deg = np.degrees(convert_matrix_to_rpy(link_from_optical @ BODY_FROM_OPTICAL.T))
        values["camera.mount_xyz_m"] = np.round(get_translation(link_from_optical), _MOUNT_DECIMALS).tolist()
        values["camera.mount_rpy_deg"] = (np.round(rpy_deg, _MOUNT_DECIMALS) + 0.0).tolist()  # Without negative zeros.
    return values


def _read_mount_factor(factor: MountFactor, content: Mapping[str, Any], source: str) -> Float64Array:
    if factor.matrix:
        matrix = _read_rigid_transform(factor.matrix, content, source)
    else:
        position_m, rpy_deg = (_read_vector(each, content, source) for each in (factor.position_m, factor.rpy_deg))
        matrix = convert_rpy_to_matrix(position_m, np.radians(rpy_deg))
    is_inverted = any(content.get(key) == value for key, value in factor.inverted_if.items())
    return np.linalg.inv(matrix) if is_inverted else matrix


def _read_vector(vector: Vector3Source, content: Mapping[str, Any], source: str) -> list[float]:
    if isinstance(vector, str):
        return list(_convert_to_array(vector, content.get(vector, (0, 0, 0)), (3,), source))
    return [
        _convert_to_array(each, content.get(each) or 0, (), source).item() if isinstance(each, str) else each
        for each in vector
    ]


def _read_rigid_transform(key: str, content: Mapping[str, Any], source: str) -> Float64Array:
    if key not in content:
        raise InputError(source, f"has no {key}")
    matrix = _convert_to_array(key, content[key], (4, 4), source)
    rotation, (*_, last_row) = matrix[:3, :3], matrix.tolist()
    is_orthonormal = np.abs(rotation @ rotation.T - np.eye(3)).max() < _MAX_ORTHONORMALITY_ERROR
    if not (is_orthonormal and np.linalg.det(rotation) > 0 and last_row == [0, 0, 0, 1]):
        raise InputError(source, f"{key} must be a rotation and a translation, with the last row 0, 0, 0, 1")
    return matrix


def _convert_to_array(key: str, value: Any, shape: tuple[int, ...], source: str) -> Float64Array:
    expected = f"{' by '.join(map(str, shape))} finite numbers" if shape else "a finite number"
    error = InputError(source, f"{key} must be {expected}, got {str(value)[:100]}")
    try:
        array = np.array(value, dtype=float).reshape(shape)
    except TypeError, ValueError, OverflowError:
        raise error from None
    if not np.isfinite(array).all():
        raise error
    return array
