"""Data sets with photographs that are rotated by EXIF, or that exceed MAX_IMAGE_PIXELS."""

import json
import struct
import subprocess
import sys

import cv2
import numpy as np
import pytest

from pitchsense.common.errors import InputError
from pitchsense.io.datasets.loader import read_labelled_images
from pitchsense.io.datasets.markings import read_markings
from pitchsense.io.images import list_image_files, read_reduced_image

LARGE_SHAPE = 4161, 6241  # 26 megapixels, with odd sides.
LARGE_BOX = [4000, 3000, 400, 200]
# OpenCV reads its size limit when it is imported, so testing the commands' limit needs a separate process.
READ_DATASET_SCRIPT = """
import json, pathlib, sys
from pitchsense.common.process import prepare_process
prepare_process()
from pitchsense.io.images import read_reduced_image
from pitchsense.io.datasets.loader import read_labelled_images
images = read_labelled_images(pathlib.Path(sys.argv[1]), "ball")
print(json.dumps([(image.boxes.tolist(), read_reduced_image(image.path).shape) for image in images]))
"""


def draw_box(shape, box):
    pixels = np.zeros(shape, np.uint8)
    return cv2.rectangle(pixels, box, 255, cv2.FILLED)


def write_coco(path, images, label, category="ball"):
    content = {
        "images": [image | {"id": index} for index, image in enumerate(images)],
        "annotations": [label | {"image_id": 0, "category_id": 1}],
        "categories": [{"id": 1, "name": category}],
    }
    path.write_text(json.dumps(content))


def write_rotated_jpeg(path, box):
    """Store 200x100 pixels that are displayed as 100x200, with `box` white in the upright image."""
    stored = cv2.rotate(draw_box((200, 100), box), cv2.ROTATE_90_COUNTERCLOCKWISE)
    data = cv2.imencode(".jpg", stored)[1].tobytes()
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x0112, 3, 1, 6, 0)
    path.write_bytes(data[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + data[2:])


@pytest.fixture(scope="module")
def large_jpeg():
    return cv2.imencode(".jpg", draw_box(LARGE_SHAPE, LARGE_BOX))[1].tobytes()


@pytest.mark.parametrize(
    ("file_name", "size", "label"),
    [
        ("result.json", (200, 100), {"bbox": [10, 150, 20, 30], "segmentation": []}),
        ("result.json", (200, 100), {"bbox": [20, 75, 40, 15], "segmentation": [[20, 75, 60, 75, 60, 90]]}),
        ("labels.json", (100, 200), {"bbox": [10, 150, 20, 30], "segmentation": [[10, 150, 30, 150, 30, 180]]}),
    ],
    ids=["label studio rectangle", "label studio polygon", "upright size"],
)
def test_box_covers_its_object_in_rotated_photograph(tmp_path, file_name, size, label):
    write_rotated_jpeg(tmp_path / "a.jpg", [10, 150, 20, 30])
    width, height = size
    write_coco(tmp_path / file_name, [{"file_name": "a.jpg", "width": width, "height": height}], label)
    (image,) = read_labelled_images(tmp_path, "ball")
    assert image.boxes.tolist() == [list(cv2.boundingRect(np.uint8(read_reduced_image(image.path, color=False) > 128)))]


def test_unrotated_size_from_unknown_tool_is_rejected(tmp_path):
    write_rotated_jpeg(tmp_path / "a.jpg", [10, 20, 20, 30])
    write_coco(tmp_path / "labels.json", [{"file_name": "a.jpg", "width": 200, "height": 100}], {"bbox": [9, 9, 9, 9]})
    with pytest.raises(InputError, match="before its EXIF rotation"):
        read_labelled_images(tmp_path, "ball")


@pytest.mark.parametrize("layout", ["coco", "yolo"])
def test_large_jpeg_is_halved_with_its_boxes_and_large_png_is_skipped(tmp_path, large_jpeg, layout):
    (tmp_path / "a.jpg").write_bytes(large_jpeg)
    cv2.imwrite(tmp_path / "b.png", np.zeros((4100, 4100), np.uint8))
    height, width = LARGE_SHAPE
    if layout == "coco":
        images = [{"file_name": "a.jpg", "width": width, "height": height}, {"file_name": "b.png"}]
        write_coco(tmp_path / "labels.json", images, {"bbox": LARGE_BOX})
    else:
        (tmp_path / "obj.names").write_text("ball")
        (tmp_path / "a.txt").write_text(f"0 {4200 / width} {3100 / height} {400 / width} {200 / height}")
    result = subprocess.run([sys.executable, "-c", READ_DATASET_SCRIPT, tmp_path], capture_output=True, check=True)
    assert json.loads(result.stdout) == [[[pytest.approx([2000, 1500, 200, 100], abs=0.5)], [2081, 3121, 3]]]
    assert b"b.png: exceeds the limit" in result.stderr


def test_landmarks_and_camera_of_large_photograph_are_halved(tmp_path, large_jpeg):
    (tmp_path / "images").mkdir()
    (tmp_path / "images/a.jpg").write_bytes(large_jpeg)
    pose = {"translation": [0, 0, 1], "rotation": [0, 0, 0, 1]}
    camera = {"camera_to_ground": pose, "focal_length": [4000, 4000], "optical_center": [3120, 2080]}
    images = [{"file_name": "a.jpg", "camera_matrix": camera}]
    write_coco(tmp_path / "labels.json", images, {"bbox": LARGE_BOX}, "penalty_mark")
    (marked_image,) = read_markings(tmp_path)
    assert marked_image.pixels.tolist() == [[2100, 1550]]
    assert marked_image.read_image()[1550, 2100].min() > 250
    assert marked_image.geometry.intrinsics.camera_matrix[0].tolist() == [2000, 0, 1559.5]


def test_image_files_sort_integers_by_value_and_keep_decimal_timestamps_in_order(tmp_path):
    names = ["9.75.png", "10.25.png", "10.5.png", "f.png", "f2.png", "f10.png"]
    for name in names:
        (tmp_path / name).touch()
    assert [path.name for path in list_image_files(tmp_path)] == names
