"""Training from scratch, and fine-tuning of the bundled model, on drawn images."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from helpers import PROJECT_DIRECTORY

from pitchsense.common.errors import InputError
from pitchsense.io.datasets.loader import read_labelled_images
from pitchsense.tools.training.ball.trainer import load_verifier_network
from pitchsense.tools.training.ball.verifier_network import VerifierNetwork
from pitchsense.tools.training.detection_metrics import DetectionMatches
from pitchsense.tools.training.options import TrainingOptions
from pitchsense.tools.training.workflow import train_model_file
from pitchsense.vision.ball.model import load_ball_model

VERSION_1_MODEL = PROJECT_DIRECTORY / "test/data/release_0546478/models/ball.npz"


def write_dataset(directory, class_name, draw_object, rng):
    """Write 12 images of a noisy carpet with a line and one object."""
    directory.mkdir()
    images, annotations = [], []
    for index in range(12):
        pixels = rng.normal(90, 6, (120, 160)).astype(np.uint8)
        cv2.line(pixels, (0, int(rng.integers(20))), (160, int(rng.integers(20))), 230, 4)
        u, v, radius = rng.integers((30, 50, 10), (130, 95, 18)).tolist()
        draw_object(pixels, u, v, radius)
        cv2.imwrite(directory / f"{index}.png", cv2.GaussianBlur(pixels, (0, 0), 0.8))
        images.append({"id": index, "file_name": f"{index}.png"})
        annotations.append(
            {"image_id": index, "category_id": 1, "bbox": [u - radius, v - radius, *[2 * radius + 1] * 2]}
        )
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": class_name}]}
    (directory / "labels.json").write_text(json.dumps(content))
    return directory


def draw_ringed_ball(pixels, u, v, radius):
    cv2.circle(pixels, (u, v), radius, 210, cv2.FILLED)
    cv2.circle(pixels, (u, v), radius // 2, 20, 3)


def draw_cross(pixels, u, v, radius):
    cv2.drawMarker(pixels, (u, v), 10, cv2.MARKER_TILTED_CROSS, 2 * radius, 3)


def measure_recall(model, dataset, class_name="ball"):
    return (
        DetectionMatches.from_model(model, read_labelled_images(dataset, class_name)).compute_operating_point(0).recall
    )


def test_fine_tuning_learns_a_new_ball_and_keeps_the_former_ones(tmp_path, rng, frames):
    dataset, output_file = write_dataset(tmp_path / "set", "ball", draw_ringed_ball, rng), tmp_path / "ours.npz"
    train_model_file([dataset], [], [], "ball", output_file, TrainingOptions(effort=0.1, hold_out=0))
    model, initial_model = load_ball_model(str(output_file)), load_ball_model("default")

    np.testing.assert_array_equal(model.cascade.leaves, initial_model.cascade.leaves)
    assert model.verifier.onnx_bytes != initial_model.verifier.onnx_bytes
    assert measure_recall(model, dataset) == 1
    assert measure_recall(model, frames) > measure_recall(initial_model, frames) - 0.05


def test_object_that_is_no_ball_is_learned_from_scratch(tmp_path, rng, frames):
    dataset, output_file = write_dataset(tmp_path / "set", "cross", draw_cross, rng), tmp_path / "ours.npz"
    warnings, options = [], TrainingOptions(effort=0.03, hold_out=0)
    train_model_file([dataset], [], [], "cross", output_file, options, log_warning=warnings.append)
    model = load_ball_model(str(output_file))

    assert "cross does not resemble a ball" in warnings[0]
    assert DetectionMatches.from_model(model, read_labelled_images(dataset, "cross")).compute_average_precision() > 0.9
    assert measure_recall(model, frames) < 0.3


def test_color_network_starts_with_the_outputs_of_the_gray_one():
    gray_network, color_network = load_verifier_network(load_ball_model("default")).eval(), VerifierNetwork(2).eval()
    color_network.copy_weights(gray_network)
    patches = torch.randint(256, (3, 2, 32, 32), dtype=torch.uint8)
    torch.testing.assert_close(color_network(patches), gray_network(patches[:, :1]), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (TrainingOptions(initial_model=str(VERSION_1_MODEL)), "cannot be fine-tuned.*--from scratch"),
        (TrainingOptions(initial_model="missing.npz"), "missing.npz"),
        (TrainingOptions(preset="paper", initial_model="default"), "takes no --from"),
    ],
)
def test_unusable_initial_model_is_rejected(tmp_path, rng, options, message):
    dataset = write_dataset(tmp_path / "set", "ball", draw_ringed_ball, rng)
    with pytest.raises(InputError, match=message):
        train_model_file([dataset], [], [], "ball", tmp_path / "ours.npz", options)
    assert not (tmp_path / "ours.npz").exists()


def test_train_without_torch_names_the_extra(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from pitchsense.cli.main import main; main()"
    command = sys.executable, "-c", code, "train", tmp_path, "--out", tmp_path.with_suffix(".npz")
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "install the extra `train`" in result.stderr
