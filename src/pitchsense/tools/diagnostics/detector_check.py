"""Checks that the boxes or percepts of a user's own detector are used."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pitchsense.conversions.message_type_names import BOX_TYPES
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.synchronizer import UNMATCHED_KEYS
from pitchsense.tools.diagnostics.context import DiagnosticContext, Finding
from pitchsense.types.sensors import CameraImage

# Of a topic's messages. Those at the start of a snapshot have no image in it. Chosen by hand.
_MAX_UNUSED_FRACTION = 0.25
_UNMAPPED_CLASS_KEY = "unmapped_class"
_FIXES = {
    "boxes_too_late": "raise camera.boxes_timeout_s, or make the detector faster",
    "boxes_without_image": "copy each image's header to its boxes",
}


def check_own_detector(context: DiagnosticContext) -> Iterator[Finding]:
    yield from _check_box_topics(context)
    yield from _check_unused_boxes(context)
    yield from _check_class_names(context)
    if context.config.disabled_stages:
        yield from _check_reported_counts(context)


def _check_box_topics(context: DiagnosticContext) -> Iterator[Finding]:
    snapshot = context.snapshot
    for topic in context.feeds_by_boxes_topic:
        type_name = snapshot.types.get(topic)
        if type_name and type_name not in BOX_TYPES:
            yield Finding(f"{topic} has the type {type_name}", f"publish {' or '.join(BOX_TYPES)}")
        elif not snapshot.get_messages(topic):
            fix = "start the detector" if snapshot.is_live else "record that topic too"
            if type_name == "Detection2DArray":
                fix = "install vision_msgs for the Python that runs pitchsense, or publish ImageBoxes"
            elif other_topics := " ".join(snapshot.list_received_topics(*BOX_TYPES)):
                fix = f"correct boxes_topic; boxes are published on {other_topics}"
            yield Finding(f"no boxes were received on {topic}", fix)


def _check_unused_boxes(context: DiagnosticContext) -> Iterator[Finding]:
    message_count = sum(len(context.snapshot.get_messages(topic)) for topic in context.feeds_by_boxes_topic)
    counts = Counter(error.key for error in context.box_errors)
    for key, error in {error.key: error for error in context.box_errors}.items():
        if counts[key] > _MAX_UNUSED_FRACTION * message_count or key == "boxes_size_mismatch":
            problem = f"{key}, {counts[key]} times in {message_count} messages on {error}"
            yield Finding(problem, _FIXES.get(key, "correct the node that publishes them"))


def _check_class_names(context: DiagnosticContext) -> Iterator[Finding]:
    images = [value for _, value in context.values if isinstance(value, CameraImage) and value.external_boxes]
    if not images:
        return
    graph = StageGraph(("field_detector",), context.robot, seed=0)
    for image in images:
        graph.process_input(replace(image))
    if details := graph.drop_details.get(_UNMAPPED_CLASS_KEY):
        problem, _, fix = details.rpartition("; ")
        yield Finding(problem, fix)


def _check_reported_counts(context: DiagnosticContext) -> Iterator[Finding]:
    """Report the inputs that the running nodes keep failing to match, such as percepts with a wrong stamp."""
    counts = defaultdict[tuple[str, str], list[str]](list)
    for status in context.list_reported_statuses():
        for entry in status.values:
            if entry.key in UNMATCHED_KEYS:
                counts[status.name, entry.key].append(entry.value)
    for (node_name, key), values in counts.items():
        if len(set(values)) > len(values) / 2 > 1:  # The count has risen in most of the statuses.
            fix = "publish percepts promptly, with their image's stamp and with its frame id as camera"
            yield Finding(f"{node_name} is dropping its inputs: {key}", fix)
