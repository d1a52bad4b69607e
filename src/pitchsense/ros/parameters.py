"""Exposes the part of a RobotConfig that a node uses as its ROS parameters."""

from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any

from pydantic.fields import FieldInfo

from pitchsense.bridge.interface import ParameterDeclaration
from pitchsense.common.errors import InputError
from pitchsense.common.parameters import get_bounds, iter_declarations
from pitchsense.config.robot import RobotConfig, make_config
from pitchsense.pipeline.stage_registry import get_reconfigured_stages
from pitchsense.ros.diagnostics import INTERNAL_ERROR_KEY, DiagnosticsPublisher
from pitchsense.ros.node import Node
from pitchsense.ros.node_registry import list_node_parameters

type ReconfigureCallback = Callable[[RobotConfig, set[str]], None]  # Receives the new config and the affected stages.


class NodeParameters:
    """Validates all of a node's overrides, and declares the parameters that it uses with their effective values.

    Another node's parameter is accepted at start-up, so that all nodes can share one file. It is not declared, so
    setting it later fails. An unknown name or an invalid value raises InputError.
    """

    def __init__(self, node: Node, executable_name: str) -> None:
        self._source, self._values = f"parameters of {node.qualified_name}", node.info.parameter_overrides
        self.config = make_config(self._values, self._source)
        self._apply_changes: Callable[[dict[str, Any]], str] = lambda _: ""
        used_names = list_node_parameters(executable_name, self.config)
        declarations = [
            _make_declaration(name, self._get_ros_value(name, info), info)
            for name, info in iter_declarations(RobotConfig)
            if _is_in_sections(name, used_names)
        ]
        node.declare_parameters(declarations, lambda values: self._apply_changes(values))

    def allow_changes(self, reconfigure: ReconfigureCallback, diagnostics: DiagnosticsPublisher) -> None:
        """Call `reconfigure` for each valid change of the parameters that are not read-only."""

        def apply_changes(values: dict[str, Any]) -> str:
            """Return the reason for a rejection, or an empty string."""
            changes = {name: value for name, value in values.items() if get_reconfigured_stages(name)}
            if not changes:
                return ""
            try:
                config = make_config(self._values | changes, self._source)
                reconfigure(config, {stage for name in changes for stage in get_reconfigured_stages(name)})
            except InputError as error:
                return str(error)
            except Exception as error:
                diagnostics.report_internal_error(error)
                return f"{INTERNAL_ERROR_KEY}: {error!r}"
            self._values, self.config = self._values | changes, config
            return ""

        self._apply_changes = apply_changes

    def _get_ros_value(self, name: str, info: FieldInfo) -> Any:
        value = attrgetter(name)(self.config)
        if name == "team.key" and value:  # Any node can read parameters, and a bag of all topics records them.
            return "(hidden)"
        if isinstance(value, tuple):
            return list(value)
        return float(value) if info.annotation is float else value


def _is_in_sections(name: str, sections: Collection[str]) -> bool:
    return any(name == section or name.startswith(f"{section}.") for section in sections)


def _make_declaration(name: str, value: Any, info: FieldInfo) -> ParameterDeclaration:
    number_type = int if info.annotation is int else float
    bounds = get_bounds(info)
    return ParameterDeclaration(
        name,
        value,
        info.description or "",
        is_read_only=not get_reconfigured_stages(name),
        has_dynamic_type=info.default is None,
        bounds=tuple(map(number_type, bounds or ())),
    )
