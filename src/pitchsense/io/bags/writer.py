"""Writing ROS 2 bags without a running ROS."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Final

from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer

from pitchsense.config.robot import RobotConfig
from pitchsense.conversions.messages import load_typestore
from pitchsense.geometry.field_model import load_field
from pitchsense.io.bags.recorded_parameters import PARAMETERS_TOPIC, PARAMETERS_TYPE, RecordedParameters
from pitchsense.io.bags.rolling_writer import FORMAT_METADATA
from pitchsense.pipeline.stage_registry import StageContext

_ROSBAG2_VERSION: Final = 8  # Version 9 stores QoS profiles as a YAML sequence, which Humble's rosbag2 cannot parse.

type WriteMessage = Callable[[str, int, str, bytes], None]  # Topic, time (ns), message type, serialized message.


def record_parameters(write_message: WriteMessage, namespace: str, context: StageContext, time_ns: int) -> None:
    message = load_typestore().types[PARAMETERS_TYPE](RecordedParameters.from_context(context).model_dump_json())
    data = bytes(load_typestore().serialize_cdr(message, PARAMETERS_TYPE))
    write_message(f"/{namespace}/{PARAMETERS_TOPIC}", time_ns, PARAMETERS_TYPE, data)


@contextmanager
def write_bag(directory: Path, configs: Mapping[str, RobotConfig] | None = None) -> Iterator[WriteMessage]:
    """Create an MCAP bag. `configs`, by namespace, are recorded at the time of the first message."""
    pending_configs = dict(configs or {})
    with Writer(directory, version=_ROSBAG2_VERSION, storage_plugin=StoragePlugin.MCAP) as writer:
        for key, value in FORMAT_METADATA.items():
            writer.set_custom_data(key, value)

        @cache
        def open_connection(topic: str, message_type: str) -> Connection:
            return writer.add_connection(topic, message_type, typestore=load_typestore())

        def write_message(topic: str, time_ns: int, message_type: str, data: bytes) -> None:
            writer.write(open_connection(topic, message_type), time_ns, data)

        def write_after_parameters(topic: str, time_ns: int, message_type: str, data: bytes) -> None:
            for namespace, config in pending_configs.items():
                context = StageContext(config, load_field(config.game.field))
                record_parameters(write_message, namespace, context, time_ns)
            pending_configs.clear()
            write_message(topic, time_ns, message_type, data)

        yield write_after_parameters
