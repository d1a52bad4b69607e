"""The files in config/vendors: a robot's topics, the fields of its message types, and the keys of its configuration."""

from functools import cache
from typing import Annotated, Any, Literal, Self

import pydantic

from pitchsense.common.parameters import Params, flatten_parameters, parse_model
from pitchsense.common.resources import find_resource, get_share_directory
from pitchsense.common.yaml_loader import read_yaml

type MessageRole = Literal["odometry", "imu", "camera_pose", "fall_state"]
type _TypeName = Annotated[str, pydantic.StringConstraints(pattern=r"^\w+/msg/\w+$")]
type _FieldPath = Annotated[str, pydantic.StringConstraints(pattern=r"^[A-Za-z]\w*(\.[A-Za-z0-9]\w*)*$")]
type _Component = float | _FieldPath
# The path of a whole vector, or a constant or path for each component.
type Vector3Source = _FieldPath | tuple[_Component, _Component, _Component]
type QuaternionSource = _FieldPath | tuple[_Component, _Component, _Component, _Component]

_VENDOR_DIRECTORY = "config/vendors"


class MessageFields(Params):
    """Where a message type holds each quantity. A path is dotted, and a number in it is an array index."""

    roles: tuple[MessageRole, ...]
    position_m: Vector3Source | None = None
    quaternion: QuaternionSource | None = None  # x, y, z, w.
    rpy_rad: Vector3Source | None = None
    linear_velocity_mps: Vector3Source | None = None
    angular_velocity_radps: Vector3Source | None = None
    acceleration_mps2: Vector3Source | None = None
    state: _FieldPath | None = None
    fallen_states: tuple[int, ...] = ()
    max_rate_hz: float | None = pydantic.Field(None, ge=1)  # Messages that arrive faster are skipped.

    @pydantic.model_validator(mode="after")
    def _check_roles(self) -> Self:
        has_attitude = self.quaternion or self.rpy_rad
        has_pose, has_twist = self.position_m and has_attitude, self.linear_velocity_mps and self.angular_velocity_radps
        pose_fields = "position_m with quaternion or rpy_rad"
        requirements = {
            "odometry": (has_pose or has_twist, f"{pose_fields}, or both velocities"),
            "imu": (has_attitude, "quaternion or rpy_rad"),
            "camera_pose": (has_pose, pose_fields),
            "fall_state": (self.state and self.fallen_states, "state and fallen_states"),
        }
        for role in self.roles:
            is_met, required_fields = requirements[role]
            if not is_met:
                raise ValueError(f"the role {role} needs {required_fields}")
        return self


class MountFactor(Params):
    """One factor of `link_from_optical`: a 4x4 matrix, or a translation and angles whose missing keys are zero."""

    matrix: str | None = None
    position_m: Vector3Source = 0, 0, 0
    rpy_deg: Vector3Source = 0, 0, 0
    inverted_if: dict[str, Any] = pydantic.Field(default_factory=dict)  # If any of these keys has this value.


class ConfigFileKeys(Params):
    name: str
    parameters: dict[str, str | list[str]] = pydantic.Field(default_factory=dict)  # The key or keys of each parameter.
    camera_mount: tuple[MountFactor, ...] = ()
    rejected_flags: dict[str, str] = pydantic.Field(default_factory=dict)  # By key: why its value must not be true.


class VendorDescription(Params):
    parameters: Annotated[dict[str, Any], pydantic.AfterValidator(lambda tree: flatten_parameters(tree))] = (
        pydantic.Field(default_factory=dict)
    )
    config_file: ConfigFileKeys | None = None
    messages: dict[_TypeName, MessageFields] = pydantic.Field(default_factory=dict)
    # The lines of each type's .msg file, for bags that store no definitions, as those of Humble.
    definitions: dict[_TypeName, tuple[str, ...]] = pydantic.Field(default_factory=dict)


def list_vendors() -> list[str]:
    return sorted(path.stem for path in (get_share_directory() / _VENDOR_DIRECTORY).glob("*.yaml"))


def load_vendor_description(vendor: str) -> VendorDescription:
    """`vendor` is one of `list_vendors()`, or a path. Raises InputError."""
    path = find_resource(vendor, _VENDOR_DIRECTORY, ".yaml")
    return parse_model(VendorDescription, read_yaml(path), path)


def list_descriptions(vendor: str = "") -> list[VendorDescription]:
    """Return that of `vendor` if it is set, then those of the standard types and of all bundled vendors."""
    return [*([load_vendor_description(vendor)] if vendor else ()), *_load_bundled_descriptions()]


@cache
def _load_bundled_descriptions() -> tuple[VendorDescription, ...]:
    standard_path = get_share_directory() / "config" / "sensor_messages.yaml"
    return tuple(map(load_vendor_description, (str(standard_path), *list_vendors())))
