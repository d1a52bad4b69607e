"""A robot's parameters and field as a message in its recording, so that replay is the same on any machine.

A message, unlike a bag's metadata, survives truncation and conversion to another storage format.
"""

from pathlib import Path
from typing import Any, Literal, Self

import pydantic
import yaml

from pitchsense.common.model_names import EXTERNAL_MODEL
from pitchsense.common.resources import is_bundled_name
from pitchsense.config.migration import PARAMETER_FORMAT_VERSION, migrate_parameters
from pitchsense.config.robot import compute_overrides, format_parameter_file
from pitchsense.geometry.field_model import Field
from pitchsense.io.bags.paths import FIELD_FILE, PARAMETERS_FILE
from pitchsense.pipeline.stage_registry import StageContext

PARAMETERS_TOPIC, PARAMETERS_TYPE = "recorded_parameters", "std_msgs/msg/String"
_UNUSED_PATH_SUFFIXES = ".source", "recorder.output_directory"  # Of the path parameters that replay does not use.
_NAME_OR_PATH_SUFFIXES = "game.field", "model", ".calibration", "vendor"  # Of those that hold a name or a path.


class RecordedParameters(pydantic.BaseModel, frozen=True):
    """The message's JSON. The field names are stored keys."""

    format_version: Literal[1, 2] = 1  # The parameter format version of `parameters`.
    parameters: dict[str, Any]  # By dotted name: the platform, and the values that differ from its defaults.
    field: Field
    omitted_files: dict[str, str] = {}  # By parameter: the base name of a model, calibration or field file.

    @classmethod
    def from_context(cls, context: StageContext) -> Self:
        """Omit the team key and every path."""
        values = compute_overrides(context.config) | {"game.field": context.config.game.field}
        omitted_files = {
            name: Path(value).name
            for name, value in values.items()
            if name.endswith(_NAME_OR_PATH_SUFFIXES)
            and value
            and value != EXTERNAL_MODEL
            and not is_bundled_name(value.lower())
        }
        parameters = {
            name: value
            for name, value in values.items()
            if not (name in omitted_files or name.endswith(_UNUSED_PATH_SUFFIXES))
        }
        # An episode's field is a subclass with further attributes.
        field = Field(field=context.field.field, landmarks=context.field.landmarks)
        return cls(
            format_version=PARAMETER_FORMAT_VERSION, parameters=parameters, field=field, omitted_files=omitted_files
        )

    def migrate_to_current_version(self, source: Path) -> Self:
        """Return the equivalent in the current parameter format. Errors name `source`."""
        if self.format_version == PARAMETER_FORMAT_VERSION:
            return self
        parameters = migrate_parameters(self.parameters, source)
        return self.model_copy(update={"format_version": PARAMETER_FORMAT_VERSION, "parameters": parameters})

    def format_files(self) -> dict[str, str]:
        """Return the same content as YAML texts by file name, for a user to read, edit or pass to other commands."""
        if "game.field" in self.parameters:
            return {PARAMETERS_FILE: format_parameter_file(self.parameters)}
        field = self.field.model_dump(mode="json", exclude_none=True)
        field["field"]["measured_to"] = "line_centres"
        return {
            FIELD_FILE: yaml.safe_dump(field, sort_keys=False),  # First, because the other file refers to it.
            PARAMETERS_FILE: format_parameter_file(self.parameters | {"game.field": FIELD_FILE}),
        }
