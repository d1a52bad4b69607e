"""The parameters and field of a bag's robots: the recorded values, overridden by files and then by options."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pydantic

from pitchsense.common.errors import InputError
from pitchsense.config.robot import ParameterLookup, RobotConfig, read_parameters
from pitchsense.geometry.field_model import Field
from pitchsense.io.bags.paths import find_parameter_file
from pitchsense.io.bags.reader import BagReader
from pitchsense.io.bags.recorded_parameters import PARAMETERS_TOPIC, PARAMETERS_TYPE, RecordedParameters


class ResolvedParameters(NamedTuple):
    values: dict[str, Any]
    field: Field | None  # The recorded field, or None if `game.field` must be loaded.
    assumed_names: tuple[str, ...]  # Those of `platform` and `game.field` that no source sets.
    omitted_files: dict[str, str]  # By parameter: each file that the robot used and that no source replaces.

    def describe_assumptions(self, config: RobotConfig, runs_vision: bool) -> list[str]:
        """Return a message for each default that is used instead of the robot's value."""
        defaults = {"platform": config.platform, "game.field": config.game.field}
        messages = [
            f"was recorded with the file {file_name} as {name}; assumed the default"
            for name, file_name in self.omitted_files.items()
            if runs_vision and name.endswith("model")
        ]
        if self.assumed_names:
            assumed = " and ".join(f"{name} {defaults[name]}" for name in self.assumed_names)
            messages.append(f"has no recorded parameters; assumed {assumed}")
        return [f"{message}. To change that, pass --params" for message in messages]


class ParameterResolver:
    def __init__(self, recording_path: Path, files: Sequence[Path], overrides: ParameterLookup) -> None:
        """`files` and `overrides` apply to every bag under `recording_path`."""
        self._recording_path, self._files, self._overrides = recording_path, files, overrides
        self._recorded_cache: dict[tuple[BagReader, str], RecordedParameters | None] = {}

    def resolve_parameters(self, bag: BagReader, namespace: str, name: str) -> ResolvedParameters:
        """`name` selects the robot in the user's files. It differs from `namespace` if several robots share that."""
        if (bag, namespace) not in self._recorded_cache:
            self._recorded_cache[bag, namespace] = _read_recorded_parameters(bag, namespace)
        recorded = self._recorded_cache[bag, namespace]
        values = {key: value for key, value in recorded.parameters.items() if key != "game.field"} if recorded else {}
        if bag.path != self._recording_path and (bag_parameter_file := find_parameter_file(bag.path)):
            values = read_parameters(bag_parameter_file, namespace, values)
        values = self.apply_user_values(name, values)
        if not recorded:
            assumed_names = tuple(key for key in ("platform", "game.field") if key not in values)
            return ResolvedParameters(values, None, assumed_names, {})
        omitted_files = {key: file_name for key, file_name in recorded.omitted_files.items() if key not in values}
        field = None if "game.field" in values else recorded.field
        return ResolvedParameters(recorded.parameters | values, field, (), omitted_files)

    def apply_user_values(self, name: str, values: dict[str, Any]) -> dict[str, Any]:
        """Return `values`, overridden by the files and options for the robot `name`."""
        for file in self._files:
            values = read_parameters(file, name, values)
        return values | self._overrides(name)


def _read_recorded_parameters(bag: BagReader, namespace: str) -> RecordedParameters | None:
    topic = f"{namespace}/{PARAMETERS_TOPIC}"
    if bag.types.get(topic) != PARAMETERS_TYPE or not (message := next(bag.read_messages({topic}), None)):
        return None
    try:
        recorded = RecordedParameters.model_validate_json(message.content.data)
    except pydantic.ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(bag.path, ": ".join((topic, *map(str, first_error["loc"]), first_error["msg"]))) from error
    return recorded.migrate_to_current_version(bag.path)
