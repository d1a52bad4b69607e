"""Reads the first seconds of a bag as a topic snapshot."""

from pathlib import Path

from pitchsense.conversions.message_type_names import BOX_TYPES, IMAGE_TYPES
from pitchsense.conversions.sensor_messages import is_sensor_topic
from pitchsense.io.bags.reader import open_single_bag
from pitchsense.tools.diagnostics.topic_snapshot import TopicSnapshot
from pitchsense.types.stamped import NS_PER_S


def read_bag_snapshot(path: Path, duration_s: float, vendor: str = "") -> TopicSnapshot:
    """Read until `duration_s` after the first image or, in a bag without images, after the first message."""
    bag = open_single_bag(path)
    bag.vendor = vendor
    type_names = {topic: message_type.rpartition("/")[2] for topic, message_type in bag.types.items()}
    snapshot = TopicSnapshot(str(path), is_live=False, vendor=vendor, types=type_names)
    topics = {topic for topic in bag.types if is_sensor_topic(topic, bag.types[topic], vendor)}
    topics.update(bag.list_topics(*BOX_TYPES, "TeamReport"))
    trigger_topics, end_ns = topics.intersection(bag.list_topics(*IMAGE_TYPES)) or topics, None
    for topic, recorded_ns, message in bag.read_messages(topics):
        if end_ns is None and topic in trigger_topics:
            end_ns = recorded_ns + duration_s * NS_PER_S
        if end_ns is not None and recorded_ns > end_ns:
            break
        snapshot.add_message(topic, recorded_ns, message)
    return snapshot
