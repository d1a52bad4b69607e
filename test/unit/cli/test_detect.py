"""The train, detect and track commands on rendered images."""

import json
import shutil

import pytest
from helpers import run_cli, run_cli_in_process

MAX_RELATIVE_BOX_ERROR = 1 / 3  # Of the labelled width.


def read_json(path):
    return json.loads(path.read_text())


def read_ball_labels(dataset):
    """Return the image's file name and the box of each labelled ball."""
    coco = read_json(dataset / "labels.json")
    [ball_id] = [category["id"] for category in coco["categories"] if category["name"] == "ball"]
    labels = [label for label in coco["annotations"] if label["category_id"] == ball_id]
    return [(f"{label['image_id']:06}.jpg", label["bbox"]) for label in labels]


def get_box_width(box):
    _, _, width, _ = box
    return width


def is_matching_box(box, labelled_box):
    return box == pytest.approx(labelled_box, abs=MAX_RELATIVE_BOX_ERROR * get_box_width(labelled_box))


def compute_top_detection_recall(dataset, detections_file):
    """Return the fraction of the labelled balls that match the highest-scoring detection of their image."""
    detections = sorted(read_json(detections_file), key=lambda detection: detection["score"])
    top_boxes = {detection["file_name"]: detection["bbox"] for detection in detections}
    labels = read_ball_labels(dataset)
    return sum(is_matching_box(top_boxes.get(file_name), box) for file_name, box in labels) / len(labels)


@pytest.fixture
def output_file(tmp_path):
    return tmp_path / "detections.json"


def test_trained_model_detects_balls_of_its_dataset(frames, tmp_path, output_file):
    options = "--category", "ball", "--effort", 0.15, "--sizes", "--colour", "--credit", "<b>me"
    assert "AP50" in run_cli_in_process("train", frames, "--out", tmp_path / "model", *options).stdout
    card = (tmp_path / "model.card.md").read_text()
    assert "AP50" in card
    assert "&#60;b&#62;me" in card
    run_cli_in_process("detect", frames / "images", "--out", output_file, "--model", tmp_path / "model")
    assert compute_top_detection_recall(frames, output_file) > 0.8


def test_paper_preset_converges_on_stationary_ball(frames, tmp_path, output_file):
    model, sequence = tmp_path / "model", tmp_path / "sequence"
    run_cli_in_process(
        "train", frames, "--out", model, "--preset", "paper", "--effort", 0.05, "--hold-out", 0, "--sizes"
    )
    _, file_name, box = max((get_box_width(box), file_name, box) for file_name, box in read_ball_labels(frames))
    sequence.mkdir()
    for index in range(40):
        (sequence / f"{index:02}.jpg").symlink_to(frames / "images" / file_name)
    run_cli_in_process("track", sequence, "--out", output_file, "--model", model, "--preset", "paper")
    last_detection = read_json(output_file)[-1]
    assert last_detection["file_name"] == "39.jpg"
    assert is_matching_box(last_detection["bbox"], box)


def test_track_writes_single_ball_and_overlay_per_image(frames, tmp_path, output_file):
    run_cli("track", frames / "images", "--out", output_file, "--overlays", tmp_path / "overlays")
    assert len(list((tmp_path / "overlays").glob("*.jpg"))) == len(list((frames / "images").iterdir()))
    file_names = [detection["file_name"] for detection in read_json(output_file)]
    assert len(file_names) == len(set(file_names))
    assert compute_top_detection_recall(frames, output_file) > 0.8


@pytest.mark.parametrize("model", ["default", "msl"])
@pytest.mark.parametrize(("category", "shape_key"), [("robot", "bbox"), ("line", "endpoints")])
def test_detect_writes_expected_keys_for_robots_and_lines(frames, output_file, model, category, shape_key):
    options = "--category", category, "--model", model, "--threshold", 0
    run_cli_in_process("detect", frames / "images" / "000000.jpg", "--out", output_file, *options)
    assert {tuple(entry) for entry in read_json(output_file)} == {("file_name", "category", shape_key, "score")}


def test_detect_reports_and_skips_unreadable_image(frames, tmp_path, output_file):
    shutil.copy(frames / "images" / "000001.jpg", tmp_path / "b.JPG")
    (tmp_path / "a.jpg").write_text("not an image")
    assert "a.jpg" in run_cli_in_process("detect", tmp_path, "--out", output_file).stderr
    assert read_json(output_file)[0]["file_name"] == "b.JPG"
