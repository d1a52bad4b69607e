"""Runs any set of stages in a ROS node. The stage registry determines its subscriptions and publishers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from pitchsense.config.robot import RobotConfig
from pitchsense.conversions.topics import TOPICS
from pitchsense.geometry.field_model import load_field
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.ros.checkpoint_store import CheckpointStore
from pitchsense.ros.debug_image import DebugImagePublisher
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.node import Node
from pitchsense.ros.publishers import Publishers
from pitchsense.ros.recorder import RECORDED_TYPES, FlightRecorder
from pitchsense.ros.subscriptions import Subscriptions
from pitchsense.ros.udp_links import open_udp_links
from pitchsense.types.estimates import PoseBelief
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stamped import Stamped

_UNKNOWN_NODE_NAME = "_NODE_NAME_UNKNOWN_"  # rmw reports it for the publishers of a node that is starting or has died.


class PipelineNode:
    def __init__(
        self,
        node: Node,
        stage_names: Sequence[str],
        config: RobotConfig,
        recording_directory: Path | None,
        diagnostics: DiagnosticsPublisher,
        exit_stack: ExitStack,
    ) -> None:
        """With a `recording_directory`, the node also runs the flight recorder. `exit_stack` closes all resources."""
        self._field = load_field(config.game.field)
        context = StageContext(config, self._field)
        self._graph = graph = StageGraph(stage_names, context)
        # Observers receive inputs and outputs, after all outputs have been published.
        self._observers: defaultdict[type[Stamped], list[Callable[[Any], None]]] = defaultdict(list)
        diagnostics.monitor_graph(graph)
        self._recorder = None
        if recording_directory:
            self._recorder = FlightRecorder(node, config, recording_directory, diagnostics)
            exit_stack.enter_context(closing(self._recorder))
            for value_type in RECORDED_TYPES:
                self._observers[value_type].append(self._recorder.add_value)
        if PoseBelief in graph.outputs:
            exit_stack.enter_context(closing(CheckpointStore(node, context, graph, diagnostics)))
        self._publishers = Publishers(node, context, graph.outputs)
        self._create_debug_image_publisher(node)
        diagnostics.add_warning_source(partial(self._describe_other_publishers, node))
        is_composed = len(stage_names) > 1
        input_types = self._list_input_types(is_composed)
        subscriptions = Subscriptions(node, config, diagnostics, self._process_inputs, exit_stack)
        subscriptions.subscribe_inputs(input_types, can_capture=is_composed)
        open_udp_links(node, config, input_types, self._process_inputs, self._publishers, diagnostics, exit_stack)

    def reconfigure_stages(self, config: RobotConfig, stage_names: set[str]) -> None:
        self._graph.reconfigure(StageContext(config, self._field), stage_names)

    def _list_input_types(self, is_composed: bool) -> list[type[Stamped]]:
        """Return the types that the stages or the recorder need and that no stage in this node produces."""
        recorded_types = [
            value_type
            for value_type in (RECORDED_TYPES if self._recorder else ())
            if value_type not in self._graph.outputs
            # A composed node whose vision stages are disabled must leave the camera to the user's own detectors.
            if not (is_composed and value_type is CameraImage)
        ]
        return list(dict.fromkeys((*self._graph.external_inputs, *recorded_types)))

    def _describe_other_publishers(self, node: Node) -> str:
        """A composed node does not subscribe to its own outputs, so it would ignore a user's percepts."""
        topics = [node.resolve_topic(TOPICS[each].name) for each in self._percept_types]
        return "; ".join(
            f"{publisher.node_name} publishes {topic} too: add the stages that it replaces to disabled_stages"
            for topic in topics
            for publisher in node.list_publishers(topic)
            if publisher.node_name not in (node.info.name, _UNKNOWN_NODE_NAME)
        )

    @property
    def _percept_types(self) -> list[type[Stamped]]:
        return [each for each in (BallPercepts, FieldPercepts) if each in self._graph.outputs]

    def _create_debug_image_publisher(self, node: Node) -> None:
        if percept_types := self._percept_types:
            publisher = DebugImagePublisher(node, percept_types)
            self._observers[CameraImage].append(publisher.on_image)
            for percept_type in percept_types:
                self._observers[percept_type].append(publisher.on_percepts)

    def _process_inputs(self, inputs: Iterable[Stamped]) -> None:
        for input_value in inputs:
            outputs = self._graph.process_input(input_value, self._publishers.publish_output)
            for value in (input_value, *outputs):
                for observer in self._observers[type(value)]:
                    observer(value)
        if self._recorder:
            self._recorder.serialize_values()
