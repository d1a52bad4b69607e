"""A trained scene model: one network in two precisions, and its metadata."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydantic

from pitchsense.vision.common.model_file import (
    ArraysByKey,
    CalibratedModel,
    ModelMetadata,
    deserialize_network,
    read_model,
)
from pitchsense.vision.common.network import (
    DEFAULT_PROVIDERS,
    ExecutionProviders,
    Network,
    Signature,
    resolve_providers,
)
from pitchsense.vision.scene.layout import CELL_PX, INPUT_MULTIPLE_PX, OUTPUT_COUNT

SCENE_CATEGORY = "scene"
_FLOAT_KEY, _QUANTIZED_KEY = "network", "quantized_network"


class SceneModelMetadata(ModelMetadata):
    input_side_px: int = pydantic.Field(320, ge=64, le=1280)  # An image's longer side is scaled to this.


@dataclass(frozen=True, eq=False)
class SceneModel(CalibratedModel[SceneModelMetadata]):
    float_onnx: bytes  # For accelerators, and for fine-tuning.
    quantized_onnx: bytes  # In 8 bits, for the CPU.
    network: Network  # The session of the one that suits the execution providers.

    def save(self, path: Path) -> None:
        graphs = {_FLOAT_KEY: self.float_onnx, _QUANTIZED_KEY: self.quantized_onnx}
        self._write_archive(path, {key: np.frombuffer(graph, np.uint8) for key, graph in graphs.items()})


def load_scene_model(name: str, providers: ExecutionProviders = DEFAULT_PROVIDERS) -> SceneModel:
    """`name` is the name of a bundled model set, or a path. Raises InputError."""

    def build_model(metadata: SceneModelMetadata, arrays: ArraysByKey) -> SceneModel:
        key = _QUANTIZED_KEY if resolve_providers(providers) == resolve_providers(DEFAULT_PROVIDERS) else _FLOAT_KEY
        # The warm-up has the size of a 4:3 image, the most common one.
        height_px, width_px = (
            side_px + -side_px % INPUT_MULTIPLE_PX
            for side_px in (3 * metadata.input_side_px // 4, metadata.input_side_px)
        )
        output_shape = 1, height_px // CELL_PX, width_px // CELL_PX, OUTPUT_COUNT
        network = deserialize_network(
            arrays, key, Signature(np.uint8, (1, height_px, width_px, 3), output_shape), providers
        )
        return SceneModel(metadata, arrays[_FLOAT_KEY].tobytes(), arrays[_QUANTIZED_KEY].tobytes(), network)

    return read_model(name, SCENE_CATEGORY, SceneModelMetadata, build_model)
