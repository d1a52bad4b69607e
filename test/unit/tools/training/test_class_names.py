"""The class name in a dataset is independent of the model's role."""

import json

import cv2
import numpy as np
import pytest

from pitchsense.common.errors import InputError
from pitchsense.tools.training.ball import workflow
from pitchsense.tools.training.options import TrainingOptions
from pitchsense.tools.training.workflow import train_model_file
from pitchsense.vision.ball.model import load_ball_model


def write_dataset(directory, class_name):
    directory.mkdir()
    cv2.imwrite(directory / "a.png", np.zeros((100, 200, 3), np.uint8))
    content = {
        "images": [{"id": 0, "file_name": "a.png"}],
        "annotations": [{"image_id": 0, "category_id": 1, "bbox": [10, 10, 20, 20]}],
        "categories": [{"id": 1, "name": class_name}],
    }
    (directory / "labels.json").write_text(json.dumps(content))
    return directory


def make_options(*labels):
    return TrainingOptions("default", 0.02, 0, False, False, 0, labels, initial_model="scratch")


@pytest.mark.parametrize(("category", "labels"), [("ball", ["sports ball"]), ("sports ball", [])])
def test_model_of_a_named_class_has_the_role_ball(tmp_path, monkeypatch, category, labels):
    def return_default_model(sampler, role, *_):
        assert len(list(sampler.iter_balls())) == 1
        return load_ball_model("default").replace_metadata(category=role)

    monkeypatch.setattr(workflow, "train_ball_model", return_default_model)
    examples, background = write_dataset(tmp_path / "coco", "sports ball"), write_dataset(tmp_path / "ours", "ball")
    train_model_file([examples], [background], [], category, tmp_path / "ours.npz", make_options(*labels))
    assert load_ball_model(str(tmp_path / "ours.npz")).metadata.category == "ball"
    assert "labels sports ball" in (tmp_path / "ours.card.md").read_text()


@pytest.mark.parametrize(
    ("category", "labels", "message"),
    [
        ("ball", [], "its categories: sports ball; choose one with --label"),
        ("ball", ["sports ball", "bal"], "--label bal: is a category of none of the sets"),
        ("cone", ["sports ball"], "must be one of ball, robot, person, landmark"),
        ("landmark", ["sports ball"], "takes neither --label"),
    ],
)
def test_unusable_class_name_is_rejected(tmp_path, category, labels, message):
    examples = write_dataset(tmp_path / "coco", "sports ball")
    with pytest.raises(InputError, match=message):
        train_model_file([examples], [], [], category, tmp_path / "ours.npz", make_options(*labels))
