"""A team's pixel boxes, from their message to the image that the stages receive."""

import math
from collections import Counter

import numpy as np
import pytest
from scenarios.own_detector import BALL_BOX, DRIVER_FRAME_ID, FIXED_CAMERA, make_detection_array, make_image_boxes

from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.robot import make_config
from pitchsense.conversions.sensor_inputs import SensorInputs

NS_PER_MS = 10**6
IMAGE = np.zeros((480, 640), np.uint8)
SECOND_CAMERA = {"camera.second.name": "chest", "camera.second.mount_xyz_m": [0, 0, 0.3]}


class AssemblerHarness:
    def __init__(self, overrides=None):
        self.dropped, self.images = Counter(), []
        config = make_config(FIXED_CAMERA | {"camera.boxes_topic": "boxes"} | (overrides or {}))
        self._assembler = SensorInputs(config, lambda error: self.dropped.update([error.key]), str).assembler
        self._feeds_by_topic = self._assembler.group_feeds_by_boxes_topic(str)

    def add_image(self, stamp_ms, frame_id=DRIVER_FRAME_ID, camera_index=0):
        self.images += self._assembler.feeds[camera_index].on_pixels(stamp_ms * NS_PER_MS, frame_id, IMAGE)

    def add_boxes(self, message, topic="boxes"):
        try:
            self.images += self._assembler.on_boxes(topic, self._feeds_by_topic[topic], message)
        except InvalidReadingError as error:
            self.dropped[error.key] += 1

    def run_detector(self, stamps_ms, latency_ms, has_boxes):
        """Play images and their delayed boxes in order of arrival. Return each image's wait in milliseconds."""
        events = [(stamp_ms, False, stamp_ms) for stamp_ms in stamps_ms]
        events += [(stamp_ms + latency_ms, True, stamp_ms) for stamp_ms in stamps_ms if has_boxes(stamp_ms)]
        waits_ms = {}
        for now_ms, is_boxes, stamp_ms in sorted(events):
            if is_boxes:
                self.add_boxes(make_image_boxes(stamp_ms * NS_PER_MS))
            else:
                self.add_image(stamp_ms)
            for image in self.images[len(waits_ms) :]:
                waits_ms[image.stamp_ns // NS_PER_MS] = now_ms - image.stamp_ns // NS_PER_MS
        return waits_ms

    def list_stamps_with_boxes(self):
        return [image.stamp_ns // NS_PER_MS for image in self.images if image.external_boxes]


@pytest.mark.parametrize(("latency_ms", "period_ms"), [(-5, 25), (20, 25), (200, 25), (200, 200)])
def test_every_image_is_released_in_order_with_its_boxes(latency_ms, period_ms):
    harness, stamps_ms = AssemblerHarness(), range(1000, 4001, 25)
    waits_ms = harness.run_detector(stamps_ms, latency_ms, lambda stamp_ms: stamp_ms % period_ms == 0)
    assert list(waits_ms) == list(stamps_ms)
    assert harness.list_stamps_with_boxes() == list(range(1000, 4001, period_ms))
    assert max(waits_ms[stamp_ms] for stamp_ms in range(1000, 3700, 25)) == min(
        max(latency_ms, 0) + period_ms - 25, 250
    )
    assert not harness.dropped


def test_images_stop_waiting_for_dead_detector_until_it_returns():
    harness, stamps_ms = AssemblerHarness(), range(1000, 6000, 25)
    waits_ms = harness.run_detector(stamps_ms, 60, lambda stamp_ms: not 2000 <= stamp_ms < 5000)
    assert list(waits_ms) == list(stamps_ms)
    assert [waits_ms[stamp_ms] for stamp_ms in (1500, 2500, 3500, 5500)] == [60, 250, 0, 60]
    assert harness.dropped == {"boxes_too_late": 3}  # Of the images that passed before the first boxes returned.


def test_boxes_after_timeout_are_counted():
    harness = AssemblerHarness({"camera.boxes_timeout_s": 0.1})
    harness.run_detector(range(1000, 2000, 25), 200, lambda stamp_ms: stamp_ms < 1500)
    assert (harness.list_stamps_with_boxes(), harness.dropped) == ([], {"boxes_too_late": 20})


@pytest.mark.parametrize(("offset_ns", "is_used"), [(300, True), (7 * NS_PER_MS, False), (10**15, False)])
def test_boxes_with_another_stamp_are_counted(offset_ns, is_used):
    harness = AssemblerHarness()
    for stamp_ms in range(1000, 3500, 25):
        harness.add_image(stamp_ms)
        harness.add_boxes(make_image_boxes(stamp_ms * NS_PER_MS + offset_ns))
    assert len(harness.images) >= 90
    assert len(harness.list_stamps_with_boxes()) == 100 * is_used
    assert not harness.dropped if is_used else harness.dropped["boxes_without_image"] >= 68


def test_waiting_images_are_bounded_for_a_repeated_stamp():
    harness = AssemblerHarness()
    for _ in range(100):
        harness.add_image(1000)
    assert len(harness.images) == 69


@pytest.mark.parametrize(
    ("fields", "expected_key"),
    [
        ({"boxes": [(1, 2, math.nan, 4, 1)]}, "value_out_of_range"),
        ({"boxes": [(1, 2, -3, 4, 1)]}, "invalid_box"),
        ({"boxes": [(1, 2, 3, 4, 90)]}, "invalid_box"),
        ({"boxes": [(1, 2, 3, 4)]}, "array_size_mismatch"),
        ({"class_names": []}, "array_size_mismatch"),
        ({"boxes": [BALL_BOX] * 301}, "too_many_boxes"),
        ({"boxes": [BALL_BOX, (900, 100, 40, 40, 1)]}, "boxes_size_mismatch"),
        ({"boxes": [(0.5, 0.5, 0.1, 0.1, 1)]}, "boxes_size_mismatch"),
        ({"image_width": 320}, "boxes_size_mismatch"),
    ],
)
def test_invalid_boxes_are_counted_and_their_image_is_released(fields, expected_key):
    harness = AssemblerHarness()
    harness.add_image(1000)
    harness.add_boxes(make_image_boxes(1000 * NS_PER_MS, **fields))
    harness.add_image(1300)
    assert (harness.dropped, [image.external_boxes for image in harness.images]) == ({expected_key: 1}, [None])


def test_boxes_are_scaled_from_their_image_size_and_empty_ones_omitted():
    harness = AssemblerHarness()
    harness.add_image(1000)
    boxes = [(319, 10, 0, 5, 0.5), (10, 20, 30, 40, 0.5)]
    message = make_image_boxes(1000 * NS_PER_MS, boxes, class_names=["a", "b"], image_width=320, image_height=320)
    harness.add_boxes(message)
    harness.add_boxes(make_image_boxes(1000 * NS_PER_MS))
    [image] = harness.images
    assert (image.external_boxes.boxes.tolist(), image.external_boxes.class_names) == ([[20, 30, 60, 60, 0.5]], ("b",))
    assert harness.dropped == {"empty_box": 1, "boxes_duplicate_stamp": 1}


@pytest.mark.parametrize("has_array_header", [True, False])
def test_detection_array_gives_enclosing_box_and_best_class(has_array_header):
    harness = AssemblerHarness()
    harness.add_image(1000)
    detections = [
        (100, 50, 20, 40, 0, {"0": 0.2, "32": 0.7}),
        (100, 50, 20, 40, math.pi / 2, {"person": 1.0}),
        (100, 50, 20, 40, 0, {}),
    ]
    harness.add_boxes(make_detection_array(1000 * NS_PER_MS, detections, has_array_header))
    [image] = harness.images
    assert image.external_boxes.boxes == pytest.approx(np.array([(90, 30, 20, 40, 0.7), (80, 40, 40, 20, 1)]))
    assert (image.external_boxes.class_names, harness.dropped) == (("32", "person"), {"empty_box": 1})


@pytest.mark.parametrize("second_topic", ["boxes", "chest_boxes"])
def test_boxes_reach_their_camera_among_two_with_equal_stamps(second_topic):
    harness = AssemblerHarness(SECOND_CAMERA | {"camera.second.boxes_topic": second_topic})
    harness.add_image(1000, "top")
    harness.add_image(1000, "bottom", camera_index=1)
    harness.add_boxes(make_image_boxes(1000 * NS_PER_MS, frame_id="bottom", class_names=["b"]), second_topic)
    harness.add_boxes(make_image_boxes(1000 * NS_PER_MS, frame_id="/top", class_names=["t"]))
    harness.add_boxes(make_image_boxes(1000 * NS_PER_MS, frame_id="rear"))
    assert [(image.camera, *image.external_boxes.class_names) for image in harness.images] == [
        ("bottom", "b"),
        ("top", "t"),
    ]
    assert harness.dropped == {"boxes_unknown_camera": 1}


def test_topic_of_one_camera_accepts_any_frame_id_but_that_of_another_camera():
    harness = AssemblerHarness(SECOND_CAMERA)
    harness.add_image(1000, "bottom", camera_index=1)  # It has no boxes_topic, and does not wait.
    harness.add_image(1000, "top")
    harness.add_boxes(make_image_boxes(1000 * NS_PER_MS, frame_id="bottom"))
    harness.add_boxes(make_image_boxes(1000 * NS_PER_MS, frame_id="yolo"))
    assert [(image.camera, bool(image.external_boxes)) for image in harness.images] == [
        ("bottom", False),
        ("top", True),
    ]
    assert harness.dropped == {"boxes_unknown_camera": 1}
