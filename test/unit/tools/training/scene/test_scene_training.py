import json

import numpy as np
import pytest
from helpers import PROJECT_DIRECTORY

from pitchsense.common.errors import InputError
from pitchsense.io.datasets.labelled_image import LabelQuery
from pitchsense.io.datasets.scene_labels import read_scene_images
from pitchsense.tools.simulation.workflow import write_simulation
from pitchsense.tools.training.options import NO_INITIAL_MODEL, TrainingOptions
from pitchsense.tools.training.scene.evaluation import evaluate_landmarks, match_obstacles
from pitchsense.tools.training.workflow import train_model_file
from pitchsense.vision.common.network import Network
from pitchsense.vision.scene.model import SceneModel, load_scene_model


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scene") / "staged"
    write_simulation(directory, 2.4, 0, "staged")
    return directory


def read_images(directory):
    images, _ = read_scene_images(directory, "robot", LabelQuery(["robot"]), print)
    return images


def copy_with_categories(source, directory, new_names):
    """Copy a set with only the categories in `new_names`, which maps each to its name in the copy."""
    document = json.loads((source / "labels.json").read_text())
    categories = [
        each | {"name": new_names[each["name"]]} for each in document["categories"] if each["name"] in new_names
    ]
    ids = {each["id"] for each in categories}
    annotations = [each for each in document["annotations"] if each["category_id"] in ids]
    directory.mkdir()
    (directory / "images").symlink_to(source / "images")
    (directory / "labels.json").write_text(
        json.dumps(document | {"categories": categories, "annotations": annotations})
    )
    return directory


def compute_robot_ap(model, images):
    return match_obstacles(model, images, "robot").compute_average_precision()


def compute_junction_recall(model, images):
    return evaluate_landmarks(model, [image.markings for image in images])["junctions"]["recall"]


def test_fine_tuning_learns_a_new_class_and_keeps_the_landmarks(staged, tmp_path):
    """The default model does not take people for robots, so they serve as a make that it has not met."""
    dataset = copy_with_categories(staged, tmp_path / "ours", {"person": "android"})
    options = TrainingOptions(effort=0.1, hold_out=0.2, labels=["android"])
    metrics = train_model_file([dataset], [], ["Our team"], "Robot", tmp_path / "ours.npz", options)
    images, _ = read_scene_images(dataset, "robot", LabelQuery(["android"]), print)
    default_model, model = load_scene_model("default"), load_scene_model(str(tmp_path / "ours.npz"))
    assert compute_robot_ap(model, images) > compute_robot_ap(default_model, images) + 0.25
    staged_images = read_images(staged)
    assert compute_junction_recall(model, staged_images) > 0.9 * compute_junction_recall(default_model, staged_images)
    card = (tmp_path / "ours.card.md").read_text()
    assert f"AP50 {metrics['held out']['AP50']:.3f}" in card
    assert "Our team" in card


def test_training_from_scratch_writes_a_landmark_model_with_the_input_side(staged, tmp_path):
    options = TrainingOptions(effort=0.02, hold_out=0.2, initial_model=NO_INITIAL_MODEL, input_side_px=160)
    metrics = train_model_file([staged], [], [], "landmark", tmp_path / "ours.npz", options)
    assert metrics["junctions"]["labels"] > 0
    model = load_scene_model(str(tmp_path / "ours.npz"))
    assert model.metadata.input_side_px == 160
    assert b"pitchsense" not in model.float_onnx  # The exporter's stack traces have source paths.
    values = np.random.default_rng(0).integers(0, 256, (1, 96, 160, 3), np.uint8)
    np.testing.assert_allclose(model.network.run(values), Network(model.float_onnx).run(values), atol=0.5)


def test_quantized_default_model_is_as_accurate_as_its_float_graph(staged):
    model, images = load_scene_model("default"), read_images(staged)
    float_model = SceneModel(model.metadata, model.float_onnx, model.quantized_onnx, Network(model.float_onnx))
    assert compute_robot_ap(model, images) > compute_robot_ap(float_model, images) - 0.05 > 0.6


@pytest.mark.parametrize(
    ("category", "options", "message"),
    [
        ("robot", TrainingOptions("paper"), "are for balls"),
        ("robot", TrainingOptions(), "its categories: ball, person; choose one with --label"),
        ("person", TrainingOptions(labels=["person", "refree"]), "--label refree: is a category of none of the sets"),
        ("landmark", TrainingOptions(), "has no landmark labels"),
        ("ball", TrainingOptions(input_side_px=320), "takes no --input-side"),
        (
            "person",
            TrainingOptions(initial_model=str(PROJECT_DIRECTORY / "test/data/release_0546478/models/robot.npz")),
            "is a model for robot, not for scene",
        ),
    ],
)
def test_unusable_set_or_option_is_rejected(staged, tmp_path, category, options, message):
    dataset = copy_with_categories(staged, tmp_path / "ours", {"ball": "ball", "person": "person"})
    with pytest.raises(InputError, match=message):
        train_model_file([dataset], [], [], category, tmp_path / "ours.npz", options)
    assert not (tmp_path / "ours.npz").exists()
