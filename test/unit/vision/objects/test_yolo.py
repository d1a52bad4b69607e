import json

import cv2
import numpy as np
import pytest
from helpers import run_cli_in_process
from yolo_files import write_yolo_file

from pitchsense.common.errors import InputError
from pitchsense.tools.labelling.proposals import make_proposer
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.objects.class_map import ClassMap
from pitchsense.vision.objects.yolo import YoloModel

RED_PIXELS = np.full((120, 160, 3), (0, 0, 255), np.uint8)
CLASS_NAMES = ["Ball", "Goal Post", "Zeta", "L-Intersections", "Person"]
# The image is scaled by 0.4 and padded by 8 rows.
BOXES = [(0, 4, 28, 12, 36, 0.9), (1, 20, 10, 24, 30, 0.8), (2, 30, 18, 40, 48, 0.7), (3, 44, 40, 48, 44, 0.6)]
BOXES += [(4, 50, 12, 60, 50, 0.5)]


@pytest.fixture
def run_detect(tmp_path):
    model = write_yolo_file(tmp_path / "team.onnx", CLASS_NAMES, BOXES)
    cv2.imwrite(tmp_path / "image.png", RED_PIXELS)

    def run_command(command, *options):
        run_cli_in_process(command, tmp_path / "image.png", "--out", tmp_path / "out.json", "--model", model, *options)
        return json.loads((tmp_path / "out.json").read_text())

    return run_command


@pytest.mark.parametrize("layout", ["v8", "v5", "end_to_end"])
@pytest.mark.parametrize("class_count", [1, 2, 3])
@pytest.mark.parametrize("options", [{}, {"is_dynamic": True}, {"dtype": np.float16}])
def test_box_is_decoded_to_image_pixels(tmp_path, layout, class_count, options):
    class_names = ["a", "b", "c"][:class_count]
    path = write_yolo_file(
        tmp_path / "model.onnx", class_names, [(class_count - 1, 4, 28, 12, 40, 0.75)], layout, **options
    )
    result = YoloModel(path).detect_boxes(CameraImage(0, "", RED_PIXELS))
    assert result.boxes == pytest.approx(np.array([(10, 50, 20, 30, 0.75)]), abs=1e-3)
    assert result.class_names == (class_names[-1],)


def test_portrait_image_is_letterboxed_into_rectangular_input(tmp_path):
    path = write_yolo_file(tmp_path / "model.onnx", ["a"], [(0, 24, 8, 32, 16, 0.5)], size=(32, 64))
    result = YoloModel(path).detect_boxes(CameraImage(0, "", np.full((128, 64), 255, np.uint8)))
    assert result.boxes == pytest.approx(np.array([(0, 32, 32, 32, 0.5)]))


def test_duplicates_are_suppressed_within_each_class(tmp_path):
    boxes = [(0, 11, 20, 31, 40, 0.6), (0, 10, 20, 30, 40, 0.9), (1, 10, 20, 30, 40, 0.5)]
    result = YoloModel(write_yolo_file(tmp_path / "model.onnx", ["a", "b"], boxes)).detect_boxes(
        CameraImage(0, "", RED_PIXELS)
    )
    assert result.class_names == ("a", "b")
    assert [score for *_, score in result.boxes] == pytest.approx([0.9, 0.5])


def test_models_from_one_file_share_the_inference(tmp_path):
    path, image = write_yolo_file(tmp_path / "model.onnx", CLASS_NAMES, BOXES), CameraImage(0, "", RED_PIXELS)
    assert YoloModel(path).detect_boxes(image) is YoloModel(path).detect_boxes(image)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": "['a', 'b']"}, r"output has the shape \(1, 9, 5\); for 2 classes"),
        ({"names": "open('x')"}, "metadata names is invalid"),
        ({"names": "{1: 'a'}"}, "must count from 0"),
        ({"task": "pose"}, "task pose"),
        ({"dtype": np.float64}, "expected float32 or float16"),
        ({"is_dynamic": True, "imgsz": "[100000, 100000]"}, "at most"),
    ],
)
def test_unusable_file_is_rejected(tmp_path, options, message):
    with pytest.raises(InputError, match=f"model.onnx: .*{message}"):
        YoloModel(write_yolo_file(tmp_path / "model.onnx", CLASS_NAMES, BOXES, **options))


def test_class_map_entries_replace_default_names_of_their_category():
    class_map = ClassMap(["Zeta=robot", "referee=ignore", "0=BALL"])
    names = "zeta", "robot", "Referee", "0", "Penalty_Marks", "x-intersection", "cone"
    assert list(map(class_map.get_category, names)) == ["robot", None, "ignore", "ball", "mark", "X", None]


@pytest.mark.parametrize(
    ("arguments", "category", "bbox"),
    [
        (("detect",), "ball", [10, 50, 20, 20]),
        (("track",), "ball", [10, 50, 20, 20]),
        (("detect", "--category", "robot", "--label", "zeta"), "robot", [75, 25, 25, 75]),
        (("detect", "--category", "person"), "person", [125, 10, 25, 95]),
    ],
)
def test_commands_report_boxes_of_yolo_file(run_detect, arguments, category, bbox):
    [detection] = run_detect(*arguments)
    assert (detection["category"], detection["bbox"]) == (category, pytest.approx(bbox))


def test_detect_reports_landmarks_of_yolo_file_as_points(run_detect, tmp_path):
    detections = run_detect("detect", "--category", "landmark", "--overlays", tmp_path / "overlays")
    assert [(each["category"], each["point"]) for each in detections] == [("post", [54.5, 52.5]), ("L", [114.5, 84.5])]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--category", "robot"), "has no class that maps to robot; its classes are Ball, Goal Post, Zeta"),
        (("--category", "robot", "--label", "K2"), "has no class K2; its classes are Ball, Goal Post, Zeta"),
        (("--label", "Ball=sphere"), "expected NAME=CATEGORY"),
        (("--provider", "Missing"), "execution provider Missing: is not available"),
    ],
)
def test_detect_rejects_invalid_option(run_detect, options, message):
    with pytest.raises(InputError, match=message):
        run_detect("detect", *options)


def test_label_proposes_boxes_of_yolo_file_by_class_name_or_role(tmp_path):
    path = str(write_yolo_file(tmp_path / "model.onnx", CLASS_NAMES, BOXES))
    propose_boxes = make_proposer(path, ["post", "zeta"])
    assert [box.bbox for box in propose_boxes("zeta", RED_PIXELS)] == [(75, 25, 25, 75)]
    assert [box.bbox for box in propose_boxes("post", RED_PIXELS)] == [(50, 5, 10, 50)]
    with pytest.raises(InputError, match="has no class for cone; its classes are Ball"):
        make_proposer(path, ["cone"])
