import cv2
import numpy as np
import pytest
import torch

from pitchsense.io.datasets.markings import MarkedImage
from pitchsense.io.datasets.scene_labels import SceneImage
from pitchsense.tools.training.scene.batches import BatchStream, collate_crops, move_labels
from pitchsense.tools.training.scene.cropping import sample_crop
from pitchsense.tools.training.scene.loss import compute_loss
from pitchsense.tools.training.scene.pasting import paste_sprite
from pitchsense.tools.training.scene.source_image import prepare_source_image
from pitchsense.vision.common.boxes import compute_pairwise_iou
from pitchsense.vision.common.image_pyramid import ImagePyramid
from pitchsense.vision.scene import layout

CROP_SIZE_PX, BLUE, RED = (320, 256), 0, 2


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """An image of a red robot and a blue landmark on a green field."""
    path, bgr = tmp_path_factory.mktemp("scene") / "a.png", np.full((360, 640, 3), (0, 140, 0), np.uint8)
    cv2.fillPoly(bgr, [np.array([(300, 100), (340, 100), (370, 220), (270, 220)])], (0, 0, 255))
    cv2.circle(bgr, (240, 190), 4, (255, 0, 0), cv2.FILLED)
    cv2.imwrite(path, bgr)
    return path


@pytest.fixture(scope="module")
def source(path):
    markings = MarkedImage(path, "", frozenset("L"), np.array([[240.5, 190.5]]), ("L",))
    return prepare_source_image(SceneImage(path, "", {"robot": np.array([[270.0, 100, 101, 121]])}, markings), True)


@pytest.fixture
def crops(source, rng):
    pyramid = ImagePyramid(cv2.imread(source.path))
    return [sample_crop(pyramid, source.labels, 320, CROP_SIZE_PX, rng) for _ in range(30)]


def compute_mask_iou(mask, box):
    left, top, right, bottom = box
    mask_box = np.array([cv2.boundingRect(mask.astype(np.uint8))], float)
    return compute_pairwise_iou(np.array([[left, top, right - left, bottom - top]]), mask_box).item()


def test_labels_follow_the_pixels_through_cropping(crops):
    for crop in crops:
        [box], [point] = crop.labels.boxes, crop.labels.points
        assert compute_mask_iou(crop.image[..., RED] > 127, box) > 0.7
        np.testing.assert_allclose(np.argwhere(crop.image[..., BLUE] > 127).mean(axis=0)[::-1] + 0.5, point, atol=0.5)


def test_pasted_robot_changes_exactly_the_pixels_of_its_new_label(crops, source, rng):
    ious = []
    for crop in crops:
        original_image = crop.image.copy()
        paste_sprite(crop, source.sprites[0], rng)
        is_changed = (crop.image != original_image).any(axis=2)
        assert is_changed.any() == (len(crop.labels.boxes) == 2)
        ious += [compute_mask_iou(is_changed, box) for box in crop.labels.boxes[1:]]
    assert len(ious) > 10
    assert np.median(ious) > 0.9


def test_loss_has_no_gradient_for_classes_without_labels(crops):
    batch, outputs = collate_crops(crops[:4]), torch.zeros(4, 32, 40, layout.OUTPUT_COUNT, requires_grad=True)
    compute_loss(outputs, move_labels(batch, "cpu"), batch.is_inside, None).backward()
    gradients = outputs.grad.abs().sum((0, 1, 2))
    assert gradients[[layout.OUTPUT_OBSTACLE, layout.OUTPUT_DISTANCE, layout.OUTPUT_LANDMARK]].all()
    assert gradients[layout.OUTPUT_FIELD]  # From the boundary that the colors give.
    assert not gradients[[layout.OUTPUT_LANDMARK + 1, layout.OUTPUT_SUBCLASS]].any()


def test_batch_without_any_label_has_a_finite_loss(path):
    markings = MarkedImage(path, "", frozenset(), np.empty((0, 2)), ())
    source = prepare_source_image(SceneImage(path, "", {"robot": np.empty((0, 4))}, markings), True)
    batch = next(iter(BatchStream([source], [1], 320, CROP_SIZE_PX, 2, 0)))
    outputs = torch.zeros(2, 32, 40, layout.OUTPUT_COUNT)
    assert 0 < compute_loss(outputs, move_labels(batch, "cpu"), batch.is_inside, outputs) < np.inf
