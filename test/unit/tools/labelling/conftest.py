import json
import threading
from collections import namedtuple
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from pitchsense.tools.labelling.proposals import make_circle_proposals
from pitchsense.tools.labelling.server import LabelServer
from pitchsense.tools.labelling.sources import SourceFrame
from pitchsense.tools.labelling.store import open_store

SavedImage = namedtuple("SavedImage", ["reviewed", "labelled", "boxes"])


@contextmanager
def serve_set(directory, categories, port):
    frames = [SourceFrame("match", f"<i>{n}.png", np.full((100, 200, 3), 40 * n, np.uint8)) for n in range(3)]
    circles = np.array([[49.5, 39.5, 10, 0.9], [100, 50, 10, 0.49]])
    with open_store(directory, *categories) as store, LabelServer(store, port) as server:
        store.add_frames(
            frames, lambda category, _: make_circle_proposals(circles, (100, 200)) if category == "ball" else []
        )
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def start_server():
    """Serves three images of 200x100, each with the ball proposal [40, 30, 20, 20], until `stop` is called."""
    with ExitStack() as all_servers:

        def start_set_server(directory, *categories, port=0):
            stack = all_servers.enter_context(ExitStack())
            server = stack.enter_context(serve_set(directory, categories, port))
            server.stop = stack.close
            return server

        yield start_set_server


@pytest.fixture
def server(start_server, tmp_path):
    return start_server(tmp_path, "ball")


@pytest.fixture
def read_saved_labels(tmp_path):
    """Returns a function that reads, for each image, whether it is reviewed and labelled, and its boxes and origins."""

    def read_labels():
        coco = json.loads((tmp_path / "labels.json").read_text())
        return [
            SavedImage(
                image["reviewed"],
                image["labelled"],
                [(label["bbox"], label["origin"]) for label in coco["annotations"] if label["image_id"] == image["id"]],
            )
            for image in coco["images"]
        ]

    return read_labels
