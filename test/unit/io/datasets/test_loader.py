"""COCO and YOLO data sets, in the layouts that labelling tools export."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from pitchsense.common.errors import InputError
from pitchsense.io.datasets.labelled_image import LabelQuery, infer_recording_name
from pitchsense.io.datasets.loader import read_credits, read_dataset, read_labelled_images

BALL_BOX = [20, 10, 40, 20]  # In an image of 200x100.
YOLO_ROWS = "0 0.5 0.5 0.5 0.5\n1 0.2 0.2 0.2 0.2\n"
CLASS_NAMES = "robot\nball\n"
IMAGE = None  # As a file's content: write a black image.


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is IMAGE:
            cv2.imwrite(root / name, np.zeros((100, 200, 3), np.uint8))
        else:
            (root / name).write_text(content if isinstance(content, str) else json.dumps(content), newline="")
    return root


def make_coco_document(*names, label=None, image=None, **extra_keys):
    """Return a ball and a robot in the first image. `label` overrides keys of the ball, and `image` of that image."""
    images = [{"id": index, "file_name": name, "width": 200, "height": 100} for index, name in enumerate(names)]
    images[0] |= image or {}
    return {
        "images": images,
        "annotations": [
            {"image_id": 0, "category_id": 2, "bbox": BALL_BOX} | (label or {}),
            {"image_id": 0, "category_id": 1, "bbox": [1, 1, 9, 9]},
        ],
        "categories": [{"id": 1, "name": "robot"}, {"id": 2, "name": "Ball"}],
    } | extra_keys


def make_yolo_files(rows):
    return {"classes.txt": CLASS_NAMES, "images/a.jpg": IMAGE, "labels/a.txt": rows}


def make_coco_files(**changes):
    return {"labels.json": make_coco_document("a.jpg", **changes), "images/a.jpg": IMAGE}


def make_image_files(directory, second_directory=None):
    return {f"{directory}/a.jpg": IMAGE, f"{second_directory or directory}/b.PNG": IMAGE}


LAYOUTS = {
    "pitchsense": {"labels.json": make_coco_document("a.jpg", "b.PNG")} | make_image_files("images"),
    "cvat coco": {"annotations/instances_default.json": make_coco_document("a.jpg", "b.PNG")}
    | make_image_files("images/default"),
    "older cvat coco": {"annotations/instances_default.json": make_coco_document("a.jpg", "b.PNG")}
    | make_image_files("images"),
    "roboflow coco": {
        "train/_annotations.coco.json": make_coco_document("a.jpg"),
        "valid/_annotations.coco.json": make_coco_document("b.PNG", annotations=[]),
    }
    | make_image_files("train", "valid"),
    "label studio coco": {"result.json": make_coco_document("images\\a.jpg", "..\\..\\media\\upload\\4\\b.PNG")}
    | make_image_files("images"),
    "cvat darknet": {
        "obj.names": CLASS_NAMES,
        "train.txt": "data/obj_train_data/a.jpg\n",
        "obj_train_data/a.txt": YOLO_ROWS,
        "obj_train_data/b.txt": "",
    }
    | make_image_files("obj_train_data"),
    "cvat ultralytics": {"data.yaml": "names: {0: robot, 1: ball}", "train.txt": "x", "labels/train/a.txt": YOLO_ROWS}
    | make_image_files("images/train"),
    "roboflow yolo": {
        "data.yaml": "train: ../train/images\nnames: ['robot', 'ball']",
        "README.roboflow.txt": "words",
        "train/labels/a.txt": YOLO_ROWS,
        "valid/labels/b.txt": "",
        "never-labelled/c.jpg": IMAGE,
    }
    | make_image_files("train/images", "valid/images"),
    "roboflow darknet": {"train/_darknet.labels": CLASS_NAMES, "train/a.txt": YOLO_ROWS} | make_image_files("train"),
    "label studio yolo": {"classes.txt": CLASS_NAMES, "notes.json": {}, "labels/a.txt": YOLO_ROWS}
    | make_image_files("images"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_windows_text", [False, True])
def test_each_layout_yields_same_boxes(tmp_path, layout, is_windows_text):
    files = dict(LAYOUTS[layout])
    for name, content in files.items():
        if is_windows_text and content is not IMAGE:
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            files[name] = "\ufeff" + text.replace("\n", "\r\n\r\n").replace("ball", "BALL")
    first, second = read_dataset(
        write_files(tmp_path, files), LabelQuery(["ball"], keep_unannotated=True), print
    ).images
    assert (first.path.name, second.path.name) == ("a.jpg", "b.PNG")
    assert first.path.is_file()
    np.testing.assert_allclose(first.boxes, [BALL_BOX])
    assert second.boxes.shape == (0, 4)


@pytest.mark.parametrize(
    "files",
    [
        {"result.json": make_coco_document("a.jpg", "b.PNG")},
        {"labels.json": make_coco_document("a.jpg", "b.PNG", info={"contributor": "Label Studio"})},
        {"classes.txt": CLASS_NAMES, "notes.json": {}, "labels/a.txt": YOLO_ROWS, "labels/b.txt": ""},
    ],
)
def test_label_studio_tasks_without_labels_are_skipped_with_warning(tmp_path, files):
    warnings = []
    dataset = read_dataset(
        write_files(tmp_path, files | make_image_files("images")), LabelQuery(["ball"]), warnings.append
    )
    assert [image.path.name for image in dataset.images] == ["a.jpg"]
    (warning,) = warnings
    assert "skipped 1 Label Studio task" in warning


def test_label_studio_task_with_only_another_class_is_background(tmp_path):
    content = make_coco_document("a.jpg", "b.PNG")
    content["annotations"][1]["image_id"] = 1
    labelled_images = read_labelled_images(
        write_files(tmp_path, {"result.json": content} | make_image_files("images")), "ball"
    )
    assert [len(image.boxes) for image in labelled_images] == [1, 0]


def test_several_class_names_are_merged(tmp_path):
    (image,) = read_dataset(write_files(tmp_path, make_coco_files()), LabelQuery(["robot", "BALL"]), print).images
    assert image.boxes.tolist() == [BALL_BOX, [1, 1, 9, 9]]


def test_yolo_frames_are_in_natural_order(tmp_path):
    files = {"classes.txt": CLASS_NAMES, "f10.jpg": IMAGE, "f2.jpg": IMAGE, "f2.txt": YOLO_ROWS}
    assert [image.path.name for image in read_labelled_images(write_files(tmp_path, files), "ball")] == [
        "f2.jpg",
        "f10.jpg",
    ]


@pytest.mark.parametrize("row", ["1 .1 .1 .3 .1 .2 .3", "1 .1 .1 .3 .1 .3 .3 .1 .3", "1.0\t.2 .2 .2 .2 17"])
def test_polygon_and_row_with_track_id_give_bounding_box(tmp_path, row):
    np.testing.assert_allclose(
        read_labelled_images(write_files(tmp_path, make_yolo_files(row)), "ball")[0].boxes, [BALL_BOX]
    )


def test_keypoints_are_not_parsed_as_polygon(tmp_path):
    files = make_yolo_files("1 .2 .2 .2 .2 .9 .9") | {"data.yaml": "names: [robot, ball]\nkpt_shape: [1, 2]"}
    np.testing.assert_allclose(read_labelled_images(write_files(tmp_path, files), "ball")[0].boxes, [BALL_BOX])


@pytest.mark.parametrize("flag", ["labelled", "reviewed"])
def test_unlabelled_and_unreviewed_images_are_skipped(tmp_path, flag):
    content = make_coco_document("a.jpg", "b.PNG", image={"recording": "final"})
    content["images"][1][flag] = False
    (image,) = read_labelled_images(
        write_files(tmp_path, {"labels.json": content} | make_image_files("images")) / "labels.json", "ball"
    )
    assert (image.path.name, image.recording) == ("a.jpg", "final")


@pytest.mark.parametrize(
    ("first", "second", "is_same_recording"),
    [
        ("train/images/final_mp4-0_jpg.rf.1a7e.jpg", "valid/images/final_mp4-12_jpg.rf.fd81.jpg", True),
        ("train/images/final_mp4-0_jpg.rf.1a7e.jpg", "train/images/semi_mp4-0_jpg.rf.fd81.jpg", False),
        ("images/cb0618f6-lab_001.png", "images/12345678-lab_002.png", True),
        ("images/20240716-001.png", "images/20240717-001.png", False),
        ("images/default/lab/x.png", "images/default/lab/y.png", True),
        ("images/lab/frame_1.png", "images/hall/frame_1.png", False),
        ("obj_train_data/000001.png", "obj_valid_data/000002.png", True),
    ],
)
def test_recording_name_is_equal_only_for_frames_of_one_recording(first, second, is_same_recording):
    root = Path("/set")
    assert (infer_recording_name(root, root / first) == infer_recording_name(root, root / second)) == is_same_recording


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.md": ""}, "neither a COCO data set"),
        ({"labels.json": "{"}, "labels.json: Invalid JSON"),
        ({"labels.json": {"images": []}}, "has no images"),
        ({"labels.json": make_coco_document("a.jpg")}, "labels.json: its image a.jpg is missing"),
        (make_coco_files(pitchsense_format_version=3), "needs a newer pitchsense"),
        (make_coco_files(annotations=[]), "no labels of the category ball; its categories: Ball, robot"),
        (make_coco_files(label={"bbox": [200, 10, 5, 5]}), "labels.json: .* outside a.jpg"),
        (make_coco_files(label={"bbox": [10, 10, 0, 5]}), "labels.json: .* is empty"),
        (make_coco_files(label={"bbox": [10, 10, 5]}), "annotations.0: bbox must be"),
        (make_coco_files(label={"image_id": 7}), "no image has the id 7"),
        (make_coco_files(label={"category_id": 7}), "no category has the id 7"),
        (make_coco_files(image={"width": 400}), "a.jpg is 200x100 px, not the stated 400x100 px"),
        ({"classes.txt": CLASS_NAMES}, "has no images"),
        (make_yolo_files(YOLO_ROWS) | {"labels/orphan.txt": YOLO_ROWS}, "orphan.txt: its image is missing"),
        (make_yolo_files("\n1 40 20 40 20"), "a.txt, line 2: lies outside the image"),
        (make_yolo_files("1 nan .2 .2 .2"), "a.txt, line 1: lies outside the image"),
        (make_yolo_files("1 .2 .2 .2"), "a.txt, line 1: expected a class"),
        (make_yolo_files("1 .2 .2 0 .2"), "a.txt, line 1: the box is empty"),
        (make_yolo_files("1 0,2 0,2 0,2 0,2"), "a.txt, line 1: .*0,2"),
        (make_yolo_files("2 .2 .2 .2 .2"), "a.txt, line 1: class 2 is not among"),
    ],
)
def test_invalid_dataset_is_rejected_with_its_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_labelled_images(write_files(tmp_path, files), "ball")


@pytest.mark.parametrize(
    ("files", "expected_credits"),
    [
        (make_coco_files(info={"contributor": "A Team", "year": 2026}, licenses=[{"name": "CC0"}]), ["A Team, CC0"]),
        (make_coco_files(info={"contributor": "Label Studio", "url": ""}, licenses=[{"name": "", "id": 0}]), []),
        ({"data.yaml": "names: [ball]\nroboflow: {project: balls, version: 3, license: MIT}"}, ["balls, MIT"]),
        (make_yolo_files(YOLO_ROWS), []),
    ],
)
def test_credits_name_authors_and_licences(tmp_path, files, expected_credits):
    assert read_credits(write_files(tmp_path, files)) == expected_credits
