"""The detectors that the vision stages are timed against: OpenCV's cascade, B-Human's networks and a YOLO file."""

from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.timing import Task, TaskFactory
from pitchsense.common.array_types import AnyArray
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.vision.common.network import Network

_INSTALL_ADVICE = "needs `uv run --with opencv-contrib-python-headless`"
_CASCADE_SCALE_FACTOR, _CASCADE_MIN_NEIGHBORS, _CASCADE_MIN_SIZE_PX = 1.2, 2, (16, 16)
_PATCH_COUNT = 3


def load_opencv_cascade(path: Path) -> TaskFactory[AnyArray]:
    classifier_class: Any = getattr(cv2, "CascadeClassifier", None)
    if classifier_class is None:
        raise InputError(path, _INSTALL_ADVICE)
    classifier = classifier_class(str(path))
    if classifier.empty():
        raise InputError(path, "is not an OpenCV cascade")

    def create_task(image: AnyArray) -> Task:
        return lambda: classifier.detectMultiScale(
            image, _CASCADE_SCALE_FACTOR, _CASCADE_MIN_NEIGHBORS, minSize=_CASCADE_MIN_SIZE_PX
        )

    return create_task


def load_bhuman_networks(search_network: Path, patch_network: Path) -> TaskFactory[AnyArray]:
    """The task is their work when the camera geometry is known: one search pass and three patches.

    Preparing the networks' inputs is not timed.
    """
    search, patch = _load_network(search_network), _load_network(patch_network)

    def create_task(image: AnyArray) -> Task:
        calls = [(network, _make_network_input(network, image)) for network in (search, *[patch] * _PATCH_COUNT)]
        return lambda: [network.run_all(values) for network, values in calls]

    return create_task


def load_yolo_network(path: Path) -> TaskFactory[AnyArray]:
    """The task is the network alone. Letterboxing and decoding are not timed."""
    network = _load_network(path)
    return lambda image: partial(network.run, _make_network_input(network, image) / np.float32(255))


def _load_network(path: Path) -> Network:
    with translate_errors(path):
        network = Network(path.read_bytes())
        if None in network.input_shape or network.input_type != "tensor(float)":
            raise ValueError(
                f"expected a float32 input of a fixed size, got {network.input_type} {network.input_shape}"
            )
        return network


def _make_network_input(network: Network, image: AnyArray) -> AnyArray:
    return np.resize(image, np.array(network.input_shape, int)).astype(np.float32)
