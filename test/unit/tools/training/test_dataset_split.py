from pathlib import Path

import numpy as np

from pitchsense.io.datasets.labelled_image import LabelledImage
from pitchsense.tools.training.dataset_split import split_by_recording


def test_split_holds_out_smallest_complete_recordings():
    images = [LabelledImage(Path(), np.empty((0, 4)), name) for name in "abacabaaaaaddddddddd"]
    training_images, held_out_images = split_by_recording(images, 0.2)
    assert sorted(image.recording for image in held_out_images) == ["b", "b", "c"]
    assert {image.recording for image in training_images} == {"a", "d"}
