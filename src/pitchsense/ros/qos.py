"""Quality-of-service settings of the pipeline's topics."""

from pitchsense.bridge.interface import Qos
from pitchsense.config.robot import RobotConfig
from pitchsense.types.game import MAX_TEAM_SIZE
from pitchsense.types.stamped import Stamped
from pitchsense.types.team import TeamReport

_QUEUE_DEPTH_PER_CAMERA = 4  # Short, so that a slow node skips to recent values. Chosen by hand.
_QUEUE_DEPTH_WITH_BOXES = 10  # The images that have waited for boxes are processed in a burst: 8 in 0.25 s at 30 Hz.


def get_queue_depth(value_type: type[Stamped], config: RobotConfig) -> int:
    if issubclass(value_type, TeamReport):  # All teammates' reports may arrive at once.
        return MAX_TEAM_SIZE
    cameras = config.camera.by_section.values()
    return sum(_QUEUE_DEPTH_WITH_BOXES if camera.boxes_topic else _QUEUE_DEPTH_PER_CAMERA for camera in cameras)


def make_sensor_qos(depth: int, config: RobotConfig) -> Qos:
    """Return the QoS for a topic that the user's nodes publish. Best effort matches reliable publishers too."""
    return Qos(depth, is_reliable=config.network.reliable_sensors)
