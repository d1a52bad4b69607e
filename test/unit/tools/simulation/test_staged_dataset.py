import json
from collections import defaultdict

import cv2
import numpy as np
import pytest
from helpers import run_cli_in_process

from pitchsense.tools.simulation.staging.frames import render_staged_frames


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """The directory, and each image's record with its annotations by category."""
    directory = tmp_path_factory.mktemp("staged")
    run_cli_in_process("simulate", "--format", "staged", "--seconds", 2.4, "--seed", 2, "--out", directory)
    coco = json.loads((directory / "labels.json").read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    images = [(image, defaultdict(list)) for image in coco["images"]]
    for annotation in coco["annotations"]:
        _, annotations = images[annotation["image_id"]]
        annotations[names[annotation["category_id"]]].append(annotation)
    return directory, images


def test_dataset_has_every_category_and_both_venue_types(dataset):
    _, images = dataset
    assert len(images) == 24
    assert len({name for _, annotations in images for name in annotations}) == 9
    assert {image["venue"].split("-")[0] for image, _ in images} == {"match", "random"}


def test_instance_pixels_lie_inside_box_and_match_truncation(dataset):
    directory, images = dataset
    for image, annotations in images:
        instances = cv2.imread(directory / image["instances"], cv2.IMREAD_UNCHANGED)
        for annotation in annotations["robot"] + annotations["person"]:
            left, top, width, height = map(int, annotation["bbox"])
            is_visible = instances == annotation["instance"]
            assert is_visible.sum() == is_visible[top : top + height, left : left + width].sum() > 0
            assert annotation["truncated"] == (0 in (left, top) or left + width == 640 or top + height == 480)


def test_unconcealed_junctions_lie_on_carpet_and_on_no_figure(dataset):
    directory, images = dataset
    on_figure = []
    for image, annotations in images:
        mask, instances = (cv2.imread(directory / image[key], cv2.IMREAD_UNCHANGED) for key in ("mask", "instances"))
        for annotation in annotations["L_intersection"] + annotations["T_intersection"]:
            u, v = map(int, annotation["point"])
            assert mask[v, u] == 255
            if not annotation["concealed"]:
                on_figure.append(instances[v, u] > 0)
    assert len(on_figure) > 30
    assert np.mean(on_figure) < 0.05


def test_junctions_in_match_venue_lie_on_white_pixels(dataset):
    directory, images = dataset
    red_levels = [
        cv2.imread(directory / "images" / image["file_name"], cv2.IMREAD_COLOR_RGB)[int(v), int(u), 0]
        for image, annotations in images
        for u, v in (each["point"] for each in annotations["X_intersection"] if not each["concealed"])
        if image["venue"].startswith("match")
    ]
    assert np.median(red_levels) > 120


def test_staged_frames_are_determined_by_seed(dataset):
    directory, _ = dataset
    [staged] = render_staged_frames(1, seed=2)
    assert np.array_equal(
        staged.drawing.instances, cv2.imread(directory / "instances/000000.png", cv2.IMREAD_UNCHANGED)
    )
