from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from benchmarks.rendered_sequence import render_sequence
from pitchsense.tools.simulation.simulator import Simulation
from pitchsense.types.percepts import BOX_LEFT, BOX_SCORE
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.boxes import BOX_GEOMETRY, compute_pairwise_iou
from pitchsense.vision.scene.detector import detect_scene
from pitchsense.vision.scene.layout import CELL_PX
from pitchsense.vision.scene.model import load_scene_model
from pitchsense.vision.scene.tracker import SceneTracker

PERIOD_S, FRAME_NS, MIN_SCORE = 0.07, 33_333_333, 0.3


@pytest.fixture(scope="module")
def model():
    return load_scene_model("default")


@pytest.fixture(scope="module")
def images():
    frames = render_sequence(Simulation(1.0, seed=1), player=2)
    return [frame.readings.make_camera_image() for frame in islice(frames, 15)]


def has_network_run(tracker, model, image):
    return tracker.detect_scene(model, image) is detect_scene(model, image)


def test_at_30_hz_the_network_runs_on_every_third_image_and_the_others_get_its_boxes(model, images):
    tracker, ious = SceneTracker(PERIOD_S, MIN_SCORE), []
    assert [has_network_run(tracker, model, image) for image in images] == [True, False, False] * 5
    for image in (*images[1::3], *images[2::3]):
        moved, expected = tracker.detect_scene(model, image), detect_scene(model, image)
        confident = expected.robots[expected.robots[:, BOX_SCORE] > 0.6, BOX_GEOMETRY]
        ious += compute_pairwise_iou(confident, moved.robots[:, BOX_GEOMETRY]).max(axis=1).tolist()
        assert np.abs(moved.boundary_rows - expected.boundary_rows).mean() < CELL_PX
        assert not moved.landmark_names
    assert len(ious) >= 10
    assert np.median(ious) > 0.8


@pytest.mark.parametrize("shift_px", [-40, 24])
def test_boxes_follow_a_turn_of_the_camera(model, images, shift_px):
    tracker, pixels = SceneTracker(PERIOD_S, MIN_SCORE), images[0].image
    first = tracker.detect_scene(model, CameraImage(0, "head", pixels))
    moved = tracker.detect_scene(model, CameraImage(FRAME_NS, "head", np.roll(pixels, shift_px, axis=1)))
    assert not moved.landmark_names
    assert moved.robots[0, BOX_LEFT] - first.robots[0, BOX_LEFT] == pytest.approx(shift_px, abs=1)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: {"image": image.image[::-1].copy()},
        lambda image: {"image": np.zeros_like(image.image)},
        lambda image: {"image": image.image[:240, :320].copy()},
        lambda image: {"camera": "other"},
        lambda image: {"stamp_ns": image.stamp_ns - 2 * FRAME_NS},
    ],
    ids=["another view", "black", "another size", "another camera", "earlier stamp"],
)
def test_the_network_runs_early_on_an_unrelated_image(model, images, change):
    tracker, (first, second, *_) = SceneTracker(PERIOD_S, MIN_SCORE), images
    tracker.detect_scene(model, first)
    assert has_network_run(tracker, model, replace(second, geometry=None, **change(second)))


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (700, 2), (9, 9)])
def test_tiny_images_are_accepted(model, shape):
    tracker, pixels = SceneTracker(PERIOD_S), np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    for index in range(2):
        assert len(tracker.detect_scene(model, CameraImage(index * FRAME_NS, "", pixels)).boundary_rows) == shape[1]
