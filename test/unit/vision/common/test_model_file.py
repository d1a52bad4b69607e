import io
import zipfile

import numpy as np
import pytest
from helpers import PROJECT_DIRECTORY

from pitchsense.common.errors import InputError
from pitchsense.common.resources import find_resource
from pitchsense.vision.ball.model import load_ball_model
from pitchsense.vision.legacy.landmark_classifier import load_landmark_model
from pitchsense.vision.legacy.robot_model import load_robot_model

VERSION_1_MODELS = PROJECT_DIRECTORY / "test/data/release_0546478/models"


@pytest.fixture
def arrays(tmp_path):
    load_ball_model("default").save(tmp_path / "saved")
    return dict(np.load(tmp_path / "saved"))


@pytest.mark.parametrize(
    ("key", "corrupt", "message"),
    [
        ("format_version", lambda version: version + 1, "version 3 is unknown"),
        ("search.rectangles", lambda rectangles: rectangles + 50, "channels must be from 0 to 2, got 50"),
        ("search.rectangles", lambda rectangles: np.add(rectangles, (0, 50, 0, 50, 0)), "coordinates .* 0 to 14"),
        ("search.rectangles", lambda rectangles: np.add(rectangles, (0, 0, -50, 0, -50)), "coordinates .* got -50"),
        ("search.leaves", lambda leaves: leaves[1:], "do not match the expected"),
        ("verifier", lambda graph: graph[:-1000], "verifier: not a valid, self-contained ONNX graph"),
        ("verifier", lambda graph: graph[:0], "verifier: not a valid"),
        ("description", lambda _: np.array([print], dtype=object), "pickle"),
    ],
)
def test_invalid_model_is_rejected(tmp_path, arrays, key, corrupt, message):
    np.savez(tmp_path / "bad.npz", **arrays | {key: corrupt(arrays[key])})
    with pytest.raises(InputError, match=f"bad.npz.*{message}"):
        load_ball_model(str(tmp_path / "bad.npz"))


@pytest.mark.parametrize(
    ("role", "load_model"), [("ball", load_ball_model), ("robot", load_robot_model), ("landmark", load_landmark_model)]
)
@pytest.mark.parametrize(
    ("dtype", "shape", "message"),
    [
        ("<f4", (10**6, 10**7), "declares the shape .* but holds 8"),
        ("<f4", (-1, 2), "declares the shape"),
        ("<U100000000", (), "declares the shape"),
        ("<U0", (10**13,), "has the dtype"),  # It has no bytes until it is converted to another dtype.
    ],
)
def test_array_header_with_wrong_size_is_rejected(tmp_path, role, load_model, dtype, shape, message):
    header, path = io.BytesIO(), tmp_path / "bad.npz"
    np.lib.format.write_array_header_1_0(header, {"descr": dtype, "fortran_order": False, "shape": shape})
    with (
        zipfile.ZipFile(VERSION_1_MODELS / f"{role}.npz") as source,
        zipfile.ZipFile(path, "w") as target,
    ):
        *names, last_name = source.namelist()
        for name in names:
            target.writestr(name, source.read(name))
        target.writestr(last_name, header.getvalue() + bytes(8))
    with pytest.raises(InputError, match=f"bad.npz: {last_name} {message}"):
        load_model(str(path))


def test_model_with_custom_category_loads_only_as_ball_model(tmp_path):
    original, path = load_ball_model("default"), tmp_path / "custom.npz"
    original.replace_metadata(category="sports ball").save(path)
    np.testing.assert_array_equal(load_ball_model(str(path)).cascade.leaves, original.cascade.leaves)
    with pytest.raises(InputError, match="is a model for sports ball, not for robot"):
        load_robot_model(str(path))


def test_model_for_other_role_is_rejected():
    with pytest.raises(InputError, match=r"ball\.npz: is a model for ball, not for robot"):
        load_robot_model(str(find_resource("default", "models", "/ball.npz")))
    with pytest.raises(InputError, match=r"robot\.npz: is a model for robot, not for ball"):
        load_ball_model(str(VERSION_1_MODELS / "robot.npz"))


@pytest.mark.parametrize(
    ("role", "load_model"), [("ball", load_ball_model), ("robot", load_robot_model), ("landmark", load_landmark_model)]
)
def test_version_1_model_is_saved_as_version_2(tmp_path, role, load_model):
    load_model(str(VERSION_1_MODELS / f"{role}.npz")).save(tmp_path / "first")
    load_model(str(tmp_path / "first")).save(tmp_path / "second")
    with np.load(tmp_path / "first") as first, np.load(tmp_path / "second") as second:
        assert first["format_version"] == 2
        np.testing.assert_equal(dict(first), dict(second))


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [(lambda weights: weights * np.nan, "verifier.1 contain NaN"), (lambda weights: weights[9:], "verifier: ")],
)
def test_invalid_version_1_weights_are_rejected(tmp_path, corrupt, message):
    arrays = dict(np.load(VERSION_1_MODELS / "ball.npz"))
    np.savez(tmp_path / "bad.npz", **arrays | {"verifier.1": corrupt(arrays["verifier.1"])})
    with pytest.raises(InputError, match=f"bad.npz.*{message}"):
        load_ball_model(str(tmp_path / "bad.npz"))
