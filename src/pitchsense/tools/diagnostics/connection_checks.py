"""Checks that the expected messages and packets arrive, in a form that the nodes accept."""

from collections.abc import Iterator
from statistics import median

from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.robot import LOOPBACK_BROADCAST
from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.conversions.message_type_names import IMAGE_TYPES
from pitchsense.team.link.codec import INVALID_SIGNATURE_KEY, decode_packet
from pitchsense.tools.diagnostics.context import DiagnosticContext, Finding
from pitchsense.types.sensors import Odometry
from pitchsense.types.stamped import NS_PER_S

# Chosen by hand.
_MAX_CLOCK_OFFSET_S = 1.0  # A larger difference is another clock, not latency.


def check_images(context: DiagnosticContext) -> Iterator[Finding]:
    snapshot = context.snapshot
    for section, camera in context.config.camera.by_section.items():
        if snapshot.get_messages(topic := context.get_image_topic(camera)):
            continue
        other_topics = " ".join(snapshot.list_received_topics(*IMAGE_TYPES))
        if not (snapshot.is_live or other_topics):
            fix = "record the camera's topics too"
        elif camera.source:
            fix = "start the robot's nodes"
        elif other_topics:
            fix = f"set {section}.image_topic and {section}.compressed; images are published on {other_topics}"
        else:
            fix = "start the camera's driver, in this ROS_DOMAIN_ID"
        yield Finding(f"no images on {topic}", fix)


def check_messages(context: DiagnosticContext) -> Iterator[Finding]:
    for (topic, key), errors in context.rejections.items():
        if key == "video_frame_undecodable" and any(context.list_images(feed.frame_id) for feed in context.feeds):
            continue  # A subscriber cannot decode a video stream before its first key frame.
        if key == "odometry_without_transform" and len(errors) < len(context.odometry):
            continue  # The snapshot can have odometry from before its first transform.
        problem = f"{len(errors)} messages on {topic} are rejected: {errors[0]}"
        yield Finding(problem, "correct the node that publishes them")
    for note in context.inputs.notes:
        problem, _, consequence = note.rpartition("; ")
        if "base_height_m" not in note:  # The check `camera pose` tests that assumption.
            yield Finding(problem, consequence, is_note=True)


def check_qos(context: DiagnosticContext) -> Iterator[Finding]:
    if not context.snapshot.is_live:
        yield Finding("QoS: this check needs the running robot")
        return
    publisher_qos, cameras = context.snapshot.publisher_qos, context.config.camera.by_section.values()
    camera_topics = *map(context.get_image_topic, cameras), *map(context.get_info_topic, cameras)
    if context.config.network.reliable_sensors:
        for topic in dict.fromkeys((context.odometry_topic, "/tf", *camera_topics, *context.feeds_by_boxes_topic)):
            if not all(qos.is_reliable for qos in publisher_qos.get(topic, ())):
                problem = f"mismatched QoS: {topic} is published best-effort, and the nodes require reliable"
                yield Finding(problem, "set network.reliable_sensors to false")
    if not all(qos.is_reliable and qos.is_transient_local for qos in publisher_qos.get("/tf_static", ())):
        problem = "mismatched QoS: a publisher of /tf_static is not reliable and transient-local"
        fix = "publish it with tf2's StaticTransformBroadcaster, or with that QoS"
        yield Finding(problem, fix, is_note=bool(context.snapshot.get_messages("/tf_static")))  # It is repeated.


def check_clocks(context: DiagnosticContext) -> Iterator[Finding]:
    """Compare each topic's median of arrival time minus stamp. In a bag or a simulation, only with each other."""
    snapshot, delays_s = context.snapshot, {}
    for camera in context.config.camera.by_section.values():
        if images := snapshot.get_messages(topic := context.get_image_topic(camera)):
            delays_s[topic] = median(arrival_ns - get_stamp_ns(image) for arrival_ns, image in images) / NS_PER_S
    odometry_delays_ns = [
        arrival_ns - value.stamp_ns for arrival_ns, value in context.values if isinstance(value, Odometry)
    ]
    if odometry_delays_ns:
        delays_s[context.odometry_topic] = median(odometry_delays_ns) / NS_PER_S
    reference, reference_delay_s = "this machine's clock", 0.0
    if delays_s and (not snapshot.is_live or "/clock" in snapshot.types):
        reference = min(delays_s, key=lambda topic: abs(delays_s[topic]))
        reference_delay_s = delays_s[reference]
    for topic, delay_s in delays_s.items():
        if abs(offset_s := reference_delay_s - delay_s) > _MAX_CLOCK_OFFSET_S:
            problem = f"the stamps on {topic} are from another clock: {offset_s:+.1f} s from {reference}"
            fix = "stamp with the node's clock, synchronize computers with chrony, and set use_sim_time consistently"
            yield Finding(problem, fix)


def check_teammates(context: DiagnosticContext) -> Iterator[Finding]:
    snapshot, team, network = context.snapshot, context.config.team, context.config.network
    if team.link == "none" or team.size == 1:
        return
    senders, invalid_signature_count = set[int](), 0
    for payload in snapshot.packets or ():
        try:
            _, report = decode_packet(payload, team.id, team.key.encode())
        except InvalidReadingError as error:
            invalid_signature_count += error.key == INVALID_SIGNATURE_KEY
        else:
            senders.add(report.player)
    report_topics = [topic for topic in snapshot.list_received_topics("TeamReport") if topic.endswith("heard_reports")]
    senders |= {message.player for topic in report_topics for _, message in snapshot.get_messages(topic)}
    if invalid_signature_count:
        problem = f"{invalid_signature_count} packets are signed with another team key"
        yield Finding(problem, "give all robots the same team.key: `init --key-from FILE`")
    elif snapshot.packets is None and not report_topics:
        yield Finding("teammates: the bag has no team/heard_reports")
    elif not senders - {team.player}:
        advice = f"start the teammates, with team.id {team.id}, on the network of network.address {network.address}"
        if network.address == LOOPBACK_BROADCAST:
            advice = f"set network.address to the team's broadcast address, as {network.address} is this machine only"
        yield Finding(f"teammates: no packet from a teammate was received; {advice}")
