"""Replay of bags with images and the boxes or percepts of a team's own detector."""

import pytest
import yaml
from helpers import make_gaussian_points
from mcap.writer import Writer
from scenarios import own_detector
from scenarios.own_detector import BALL_POSITION_M, DETECTION_ARRAY_TYPE, DRIVER_FRAME_ID, FIXED_CAMERA, GEOMETRY
from scenarios.sample_bags import START_NS, TICK_NS

from pitchsense.common.errors import InputError
from pitchsense.config.robot import FrameIds, make_config
from pitchsense.conversions.messages import load_typestore
from pitchsense.geometry.pose2 import Pose2
from pitchsense.io.bags.recorded_parameters import RecordedParameters
from pitchsense.io.bags.topic_discovery import BagOptions
from pitchsense.io.loader import open_recording
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.pipeline.team_replay import TeamReplay
from pitchsense.ros import encode
from pitchsense.types.estimates import World
from pitchsense.types.percepts import BallPercepts
from pitchsense.types.sensors import CameraImage

TICK_COUNT = 8
OWN_BALL_STAGES = {"disabled_stages": ["ball_detector", "ball_tracker"]}


def serialize_image_boxes(stamp_ns):
    return "/robot1/yolo", *encode.serialize_for_bag(own_detector.make_image_boxes(stamp_ns))


def serialize_detection_array(stamp_ns):
    diameter_px = 2 * own_detector.BALL_RADIUS_PX
    detection = own_detector.BALL_U, own_detector.BALL_V, diameter_px, diameter_px, 0, {"ball": 0.9}
    data = load_typestore().serialize_cdr(
        own_detector.make_detection_array(stamp_ns, [detection]), DETECTION_ARRAY_TYPE
    )
    return "/robot1/yolo", DETECTION_ARRAY_TYPE, bytes(data)


def serialize_ball_percepts(stamp_ns):
    field_of_view, points = GEOMETRY.compute_field_of_view(5.0), make_gaussian_points(BALL_POSITION_M)
    message = encode.encode_message(BallPercepts(stamp_ns, DRIVER_FRAME_ID, field_of_view, points), FrameIds())
    return "/robot1/ball_percepts", *encode.serialize_for_bag(message)


def open_bag(directory, serialize_detection, parameters, topics=()):
    """The images show no ball. The detector is 150 ms late and misses the last. As on Humble, no type is defined."""
    records, image = [], own_detector.draw_image()
    image[:300] = image[0, 0]
    for stamp_ns in range(START_NS, START_NS + TICK_COUNT * TICK_NS, TICK_NS):
        messages = {
            "/robot1/odom": encode.encode_odometry(stamp_ns, Pose2(), FrameIds()),
            "/robot1/camera/camera_info": encode.encode_camera_info(stamp_ns, "", image, GEOMETRY.intrinsics),
            "/robot1/camera/image_raw": encode.encode_image(stamp_ns, DRIVER_FRAME_ID, image),
        }
        records += [(stamp_ns, topic, *encode.serialize_for_bag(message)) for topic, message in messages.items()]
        records.append((stamp_ns + 3 * TICK_NS // 2, *serialize_detection(stamp_ns)))
    with (directory / "match.mcap").open("wb") as file:
        writer, channel_ids = Writer(file), {}
        writer.start("ros2")
        for time_ns, topic, type_name, data in sorted(records[:-1], key=lambda record: record[0]):
            if topic not in channel_ids:
                channel_ids[topic] = writer.register_channel(topic, "cdr", writer.register_schema(type_name, "", b""))
            writer.add_message(channel_ids[topic], time_ns, data, time_ns)
        writer.finish()
    (directory / "robot.yaml").write_text(yaml.safe_dump(FIXED_CAMERA | parameters))
    return open_recording(directory / "match.mcap", directory / "robot.yaml", None, BagOptions(topics)).recording


@pytest.mark.parametrize(
    ("serialize_detection", "parameters", "topics"),
    [
        (serialize_image_boxes, {"camera.boxes_topic": "yolo"}, ()),
        (serialize_detection_array, {}, ("yolo",)),
        (serialize_ball_percepts, OWN_BALL_STAGES, ()),
    ],
)
def test_own_detections_reach_the_world_model(tmp_path, serialize_detection, parameters, topics):
    recording = open_bag(tmp_path, serialize_detection, parameters, topics)
    inputs, replay = list(recording.read_inputs()), TeamReplay(recording.stages, recording.get_context, 0)
    *_, world = (output for _, output in replay.run(inputs) if isinstance(output, World))
    assert [value.camera for _, value in inputs if isinstance(value, CameraImage)] == [DRIVER_FRAME_ID] * TICK_COUNT
    assert [(ball.x, ball.y) for ball in world.own_ball] == [pytest.approx(BALL_POSITION_M, abs=0.1)]
    assert not recording.dropped + replay.dropped


@pytest.mark.parametrize(
    ("serialize_detection", "expected_cause"),
    [(serialize_image_boxes, "camera.boxes_topic"), (serialize_ball_percepts, "disabled_stages")],
)
def test_detections_that_no_parameter_selects_are_counted(tmp_path, serialize_detection, expected_cause):
    [(cause, count)] = open_bag(tmp_path, serialize_detection, {}).dropped.items()
    assert expected_cause in cause
    assert count == TICK_COUNT - 1


def test_external_model_needs_boxes_topic_and_is_recorded(field):
    with pytest.raises(InputError, match=r"ball_detector\.model is external, which needs camera\.boxes_topic"):
        make_config({"ball_detector.model": "external"})
    values = {"ball_detector.model": "external", "camera.boxes_topic": "yolo"}
    assert (
        RecordedParameters.from_context(StageContext(make_config(values), field)).parameters.items() >= values.items()
    )


def test_missing_boxes_topic_is_reported(tmp_path):
    recording = open_bag(tmp_path, serialize_image_boxes, {"camera.boxes_topic": "boxes"})
    assert any(note.endswith("has no boxes on /robot1/boxes") for note in recording.notes)
