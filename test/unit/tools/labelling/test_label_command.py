import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from urllib.request import ProxyHandler, Request, build_opener

import cv2
import numpy as np
import pytest
from helpers import CLI_PATH

from pitchsense.cli.label import run_label
from pitchsense.common.errors import InputError
from pitchsense.common.resources import find_resource
from pitchsense.io.datasets.loader import read_labelled_images
from pitchsense.tools.labelling.document import Box, Change
from pitchsense.tools.labelling.proposals import assign_models
from pitchsense.tools.labelling.sources import read_source_frames
from pitchsense.tools.labelling.store import open_store


def write_images(directory, *gray_levels):
    directory.mkdir(parents=True)
    for number, gray_level in enumerate(gray_levels):
        cv2.imwrite(directory / f"frame{number}.png", np.full((96, 128, 3), gray_level, np.uint8))
    return directory


@contextmanager
def run_label_server(*arguments):
    command = [CLI_PATH, "label", *arguments, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://[\d.:]+", process.stdout.readline())[0]
        finally:
            process.kill()


def fetch_set(url):
    with build_opener(ProxyHandler({})).open(f"{url}/set") as response:
        return json.load(response)


def add_images(source, output_directory, *categories):
    with open_store(output_directory, *categories) as store:
        store.add_frames(read_source_frames(source, 1, None, print), lambda *_: [])
        return store.build_overview()["images"]


def test_labels_persist_after_kill_and_import_of_source_with_same_name(tmp_path):
    first, second, output_directory = (
        write_images(tmp_path / "a/cam", 10, 20),
        write_images(tmp_path / "b/cam", 30, 20),
        tmp_path / "set",
    )
    before = {path: path.read_bytes() for path in first.iterdir()}
    with run_label_server(first, "--out", output_directory) as (_, url):
        name = json.loads((output_directory / "labels.json").read_text())["images"][0]["file_name"]
        change = {"file_name": name, "tab": "a", "based_on": 0, "revision": 1, "reviewed": True, "labelled": True}
        change |= {"category": "ball", "boxes": [{"bbox": [1, 2, 30, 40], "origin": "drawn"}]}
        request = Request(f"{url}/sets/{fetch_set(url)['id']}/change", json.dumps(change).encode(), {"Origin": url})
        build_opener(ProxyHandler({})).open(request).close()
    with run_label_server(second, "--out", output_directory) as (process, _):
        process.terminate()
        assert process.wait() == 0
        assert "1 of 3 images reviewed" in process.stdout.read()
    (image,) = read_labelled_images(output_directory, "ball")
    assert image.boxes.tolist() == [[1, 2, 30, 40]]
    assert cv2.imread(image.path).mean() == pytest.approx(10, abs=1)
    assert {path: path.read_bytes() for path in first.iterdir()} == before


def test_import_resumes_and_keeps_unknown_fields_after_interrupt(tmp_path):
    source, output_directory, proposed_gray_levels = write_images(tmp_path / "cam", 10, 20, 30), tmp_path / "set", []

    def propose_boxes(category, pixels):
        proposed_gray_levels.append(pixels[0, 0, 0])
        if len(proposed_gray_levels) == 2:
            raise KeyboardInterrupt
        return []

    with open_store(output_directory, "ball") as store, pytest.raises(KeyboardInterrupt):
        store.add_frames(read_source_frames(source, 1, None, print), propose_boxes)
    (output_directory / "labels.json").write_text(
        json.dumps(json.loads((output_directory / "labels.json").read_text()) | {"info": {"url": "x"}})
    )
    with open_store(output_directory, "ball") as store:
        assert store.add_frames(read_source_frames(source, 1, None, print), propose_boxes) == 2
    assert proposed_gray_levels == [10, 20, 20, 30]
    assert json.loads((output_directory / "labels.json").read_text())["info"] == {"url": "x"}


@pytest.mark.parametrize(
    ("source", "output_directory", "message"),
    [
        ("set/images", "set/images", "is not a set to reopen"),
        ("set/images", "set/images/new", "overlaps the input"),
        ("set/images", "set", "overlaps the input"),
        ("nothing.mp4", "new", "No such file"),
        ("set/images", "foreign", "not written by"),
        ("set/images", "yolo", "another tool's labels"),
        ("set/images", None, "is not a set to reopen"),
        (None, "new", "is not a set to reopen"),
        (None, None, "needs a source"),
        ("foreign", None, "not written by"),
        ("set/images", "busy", "open in another"),
    ],
)
def test_label_command_writes_nothing_for_invalid_source_or_output(tmp_path, source, output_directory, message):
    write_images(tmp_path / "set/images", 10)
    (write_images(tmp_path / "foreign") / "labels.json").write_text('{"images": []}')
    (write_images(tmp_path / "yolo") / "classes.txt").write_text("ball")
    with open_store(tmp_path / "busy", "robot"):
        before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
        with pytest.raises(InputError, match=message):
            run_label(
                source and tmp_path / source,
                output_directory and tmp_path / output_directory,
                None,
                ["robot"],
                1,
                None,
                0,
                open_browser=False,
            )
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("options", [[], ["--out"]])
def test_set_reopens_without_its_source_and_stays_unchanged(tmp_path, options):
    source, output_directory = write_images(tmp_path / "cam", 10, 20), tmp_path / "our robots"
    add_images(source, output_directory, "robot", "cone")
    shutil.rmtree(source)
    before = (output_directory / "labels.json").stat().st_mtime_ns
    with run_label_server(*options, output_directory) as (_, url):
        label_set = fetch_set(url)
    assert (label_set["name"], label_set["categories"], len(label_set["images"])) == (
        output_directory.name,
        ["robot", "cone"],
        2,
    )
    assert (output_directory / "labels.json").stat().st_mtime_ns == before


def test_frames_are_listed_in_natural_order_regardless_of_stored_order(tmp_path):
    source, output_directory = write_images(tmp_path / "cam", *range(12)), tmp_path / "set"
    expected = [f"frame{number}.png" for number in range(12)]
    assert [frame.name for frame in read_source_frames(source, 2, None, print)] == expected[::2]
    with open_store(output_directory, "ball") as store:
        store.add_frames(
            sorted(read_source_frames(source, 1, None, print), key=lambda frame: frame.name), lambda *_: []
        )
        assert [image["source_name"] for image in store.build_overview()["images"]] == expected


def test_import_keeps_existing_file_on_name_collision(tmp_path):
    source = write_images(tmp_path / "cam", 10)
    (image,) = add_images(source, tmp_path / "first", "ball")
    foreign = write_images(tmp_path / "second/images") / image["file_name"]
    foreign.write_text("not ours")
    (image,) = add_images(source, tmp_path / "second", "ball")
    assert foreign.read_text() == "not ours"
    assert cv2.imread(foreign.with_name(image["file_name"])).mean() == pytest.approx(10, abs=1)


def test_version_1_set_keeps_its_reviews_when_a_category_is_added(tmp_path):
    write_images(tmp_path / "images", 10, 20)
    common = {"width": 128, "height": 96, "recording": "cam", "revision": 3, "tab": "a", "reviewed": True, "note": "x"}
    names = [{"file_name": f"frame{n}.png", "source_name": f"{n}.png", "digest": str(n)} for n in range(2)]
    label = {"id": 1, "image_id": 0, "category_id": 1, "bbox": [1, 2, 30, 40], "area": 1200, "origin": "drawn"}
    content = {
        "pitchsense_format_version": 1,
        "categories": [{"id": 1, "name": "ball"}],
        "images": [common | names[n] | {"id": n, "labelled": n == 0} for n in range(2)],
        "annotations": [label],
    }
    (tmp_path / "labels.json").write_text(json.dumps(content))
    robot = Box(bbox=(50, 5, 20, 60), origin="model-labelled")
    with open_store(tmp_path, "robot") as store:
        store.add_missing_proposals(store.list_unproposed_images(), lambda *_: [robot], print)
        assert store.count_reviewed_images() == {"ball": 2, "robot": 0}
        with pytest.raises(InputError, match="no images that are labelled and reviewed for robot"):
            read_labelled_images(tmp_path, "robot")
        state = {"tab": "b", "based_on": 0, "revision": 1, "reviewed": True, "labelled": True, "boxes": [robot]}
        store.apply_change(Change(file_name="frame1.png", category="robot", **state))
    for category, expected in {
        "ball": ("frame0.png", [1, 2, 30, 40]),
        "robot": ("frame1.png", [50, 5, 20, 60]),
    }.items():
        (image,) = read_labelled_images(tmp_path, category)
        assert (image.path.name, *image.boxes.tolist()) == expected
    saved = json.loads((tmp_path / "labels.json").read_text())
    assert (saved["pitchsense_format_version"], saved["images"][0]["reviews"]["1"]["revision"]) == (2, 3)
    flags = [(image["reviewed"], image["labelled"], image["note"]) for image in saved["images"]]
    assert flags == [(False, False, "x"), (True, False, "x")]


def test_model_is_assigned_to_the_category_of_its_role():
    path = str(find_resource("msl", "models", "/scene.npz"))
    assert assign_models(None, ["cone", "Robot"]) == {"Robot": ("robot", "default")}
    assert assign_models("msl", ["robot", "cone", "ball"]) == {"robot": ("robot", "msl"), "ball": ("ball", "msl")}
    assert assign_models("msl", ["sports ball"]) == {"sports ball": ("ball", "msl")}
    assert assign_models(path, ["ball", "NAO"]) == {"ball": ("ball", "default"), "NAO": ("robot", path)}
    with pytest.raises(InputError, match="is a model for robot, not for ball"):
        assign_models(path, ["ball"])
