"""The node executables, with the stages that each runs and the parameters that it declares."""

from pitchsense.config.cameras import CAMERA_SECTIONS
from pitchsense.config.robot import RobotConfig
from pitchsense.pipeline.stage_registry import STAGES
from pitchsense.types.estimates import PoseBelief
from pitchsense.types.referee import RefereePacket
from pitchsense.types.sensors import CameraImage, Odometry
from pitchsense.types.stamped import Stamped
from pitchsense.types.team import IncomingPacket

NODE_NAMES = "camera", *STAGES, "recorder", "composed"

# Each entry below is a parameter or a section of parameters. These are what the ROS adapters use; the stages' own are
# in the stage registry.
_COMMON_PARAMETERS = "format_version", "platform"
_PIPELINE_NODE_PARAMETERS = (
    "disabled_stages",
    "game.field",
    "frames",
    "vendor",
    "network.reliable_sensors",
    *(f"{section}.{name}" for section in CAMERA_SECTIONS for name in ("name", "boxes_topic")),  # For the queue depths.
)
_RECORDER_PARAMETERS = "recorder", "camera", "topics", "vendor", "localization"
_PARAMETERS_BY_INPUT: dict[type[Stamped], tuple[str, ...]] = {
    CameraImage: ("camera",),
    Odometry: ("topics",),
    IncomingPacket: ("network",),
    RefereePacket: ("network",),
}
_CHECKPOINT_PARAMETERS = ("recorder.output_directory",)


def list_node_stages(node_name: str, config: RobotConfig) -> list[str]:
    disabled_stages = config.disabled_stages or ()
    return [stage for stage in STAGES if node_name in (stage, "composed") and stage not in disabled_stages]


def has_recorder(node_name: str) -> bool:
    return node_name in ("recorder", "composed")


def list_node_parameters(node_name: str, config: RobotConfig) -> set[str]:
    """Return the parameters and sections of parameters that the node uses."""
    if node_name == "camera":
        return {*_COMMON_PARAMETERS, "camera"}
    names = {*_COMMON_PARAMETERS, *_PIPELINE_NODE_PARAMETERS}
    if has_recorder(node_name):
        names.update(_RECORDER_PARAMETERS)
    for spec in map(STAGES.__getitem__, list_node_stages(node_name, config)):
        names.update(spec.parameter_sections)
        names.update(name for value_type in spec.inputs for name in _PARAMETERS_BY_INPUT.get(value_type, ()))
        if PoseBelief in spec.outputs:
            names.update(_CHECKPOINT_PARAMETERS)
    return names
