"""A trained robot model: its proposal and verifier networks, their input, and their file.

Both networks output the log odds of a robot, then the deltas of a reference box's left, top, right and bottom edge.
The constants were chosen by hand; trained models depend on them.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array
from pitchsense.common.jit import kernel
from pitchsense.vision.common.model_file import (
    ArraysByKey,
    CalibratedModel,
    ModelMetadata,
    deserialize_network,
    read_model,
    serialize_network,
)
from pitchsense.vision.common.network import DEFAULT_PROVIDERS, ExecutionProviders, Network, Signature

ROBOT_CATEGORY = "robot"
OUTPUT_LOG_ODDS, OUTPUT_LEFT, OUTPUT_TOP, OUTPUT_RIGHT, OUTPUT_BOTTOM, _OUTPUT_COUNT = range(6)
RECEPTIVE_FIELD_PX, CELL_PX = 26, 4  # Of the proposal network's outputs, and their stride.
ANCHOR_PX = 16  # The side of the proposal network's reference box.
MIN_BOX_SIDE_PX = 11  # Each octave detects the boxes whose longer side is from this to twice this.
VERIFIER_PATCH_PX, VERIFIER_BOX_PX = 40, 26  # The patch around the box is context.
BOX_DELTA_SCALE = 0.1  # The unit of a delta, as a fraction of the reference box's width or height.

_CHANNEL_COUNT = 3
_PROPOSAL_SIGNATURE = Signature(
    np.float32, (1, RECEPTIVE_FIELD_PX, RECEPTIVE_FIELD_PX + CELL_PX, _CHANNEL_COUNT), (2, _OUTPUT_COUNT)
)
_VERIFIER_SIGNATURE = Signature(
    np.float32, (2, VERIFIER_PATCH_PX, VERIFIER_PATCH_PX, _CHANNEL_COUNT), (2, _OUTPUT_COUNT)
)
# On a log scale, exposure and white balance only add a constant. The offset of 20 limits the noise of dark pixels, and
# the level 100 maps to 0.
_LOG_LOOKUP_TABLE = (np.log(np.arange(256) + 20) - np.log(120)).astype(np.float32)
_OPPONENT_FROM_BGR = np.array([[0.5, 1, 0.5], [-1.5, 3, -1.5], [-2, 0, 2]], np.float32)
_VARIANCE_FLOOR = 0.02  # Keeps the normalization from amplifying a uniform patch's noise.


@dataclass(frozen=True, eq=False)
class RobotModel(CalibratedModel[ModelMetadata]):
    proposal_network: Network
    verifier: Network

    def save(self, path: Path) -> None:
        arrays = serialize_network(self.proposal_network, "search") | serialize_network(self.verifier, "verifier")
        self._write_archive(path, arrays)


def load_robot_model(name: str, providers: ExecutionProviders = DEFAULT_PROVIDERS) -> RobotModel:
    """`name` is the name of a bundled model set, or a path. Raises InputError."""

    def build_model(metadata: ModelMetadata, arrays: ArraysByKey) -> RobotModel:
        proposal_network = deserialize_network(arrays, "search", _PROPOSAL_SIGNATURE, providers)
        verifier = deserialize_network(arrays, "verifier", _VERIFIER_SIGNATURE, providers)
        return RobotModel(metadata, proposal_network, verifier)

    return read_model(name, ROBOT_CATEGORY, ModelMetadata, build_model)


def convert_to_log_opponent_color(images: AnyArray) -> Float32Array:
    """Convert BGR (N, height, width, 3) to log luminance, green minus the mean of the others, and red minus blue."""
    log_bgr = cv2.LUT(images.reshape(-1, *images.shape[2:]), _LOG_LOOKUP_TABLE)
    values: AnyArray = cv2.transform(log_bgr, _OPPONENT_FROM_BGR)
    return values.reshape(images.shape)


def normalize_patches(patches: AnyArray) -> Float32Array:
    """Return BGR `patches` in log opponent color, each with its luminance standardized."""
    values = convert_to_log_opponent_color(patches)
    _standardize_luminance(values.reshape(len(values), -1))
    return values


@kernel("void(f4[:, ::1])")
def _standardize_luminance(patches: Float32Array) -> None:
    """Standardize the first of the interleaved channels of each row, in place."""
    pixel_count = patches.shape[1] // _CHANNEL_COUNT
    for patch in patches:
        total = square_total = 0.0
        for i in range(pixel_count):
            luminance = patch[np.uint64(_CHANNEL_COUNT * i)]
            total, square_total = total + luminance, square_total + luminance**2
        mean = total / pixel_count
        gain = 1 / math.sqrt(square_total / pixel_count - mean * mean + _VARIANCE_FLOOR)
        for i in range(pixel_count):
            patch[np.uint64(_CHANNEL_COUNT * i)] = (patch[np.uint64(_CHANNEL_COUNT * i)] - mean) * gain
