"""The file format of trained models: a NumPy archive with `format_version`, JSON in `description`, and arrays.

Each network is a serialized ONNX graph in a uint8 array. A file of version 1 is converted when it is read.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pydantic

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.parameters import Params, parse_model
from pitchsense.common.resources import find_resource
from pitchsense.vision.common.array_archive import read_arrays
from pitchsense.vision.common.network import DEFAULT_PROVIDERS, ExecutionProviders, Network, Signature
from pitchsense.vision.common.score_calibration import IDENTITY_CALIBRATION, compute_calibration_features

type ArraysByKey = dict[str, AnyArray]

MODEL_FORMAT_VERSION = 2
MODEL_ROLES = ("ball", "robot", "landmark", "scene")


class ModelMetadata(Params):
    """The metadata that every model file has."""

    category: str
    calibration: tuple[float, float, float, float] = IDENTITY_CALIBRATION  # The weights w of score_calibration.


@dataclass(frozen=True, eq=False)
class CalibratedModel[M: ModelMetadata]:
    """The base class of trained models."""

    metadata: M

    def calibrate_scores(self, scores: Float64Array, sizes_px: Float64Array) -> Float64Array:
        """Return the calibrated log odds of detections with these raw scores and sizes."""
        return np.asarray(self.metadata.calibration @ compute_calibration_features(scores, sizes_px), float)

    def replace_metadata(self, **changes: object) -> Self:
        """Return a copy of the model with `changes` applied to its metadata."""
        return replace(self, metadata=self.metadata.model_copy(update=changes))

    def _write_archive(self, path: Path, arrays: ArraysByKey) -> None:
        version, description = np.array(MODEL_FORMAT_VERSION), np.array(self.metadata.model_dump_json())
        with path.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, format_version=version, description=description, **arrays)


def get_model_role(category: str) -> str:
    """Return the element of MODEL_ROLES that `category` means. Any other name, such as "sports ball", is a ball."""
    name = category.strip().casefold()
    return name if name in MODEL_ROLES else "ball"


def read_model[M: ModelMetadata, T](
    name: str, role: str, metadata_type: type[M], build_model: Callable[[M, ArraysByKey], T]
) -> T:
    """Read the model for `role`. `name` is the name of a bundled model set, or a path. Raises InputError."""
    path = find_resource(name, "models", f"/{role}.npz")
    with _open_model(path) as (metadata, arrays):
        if get_model_role(str(metadata["category"])) != role:
            raise ValueError(f"is a model for {metadata['category']}, not for {role}")
        if str(arrays["format_version"].item()) == "1":
            from pitchsense.vision.common.model_migration import migrate_model_arrays  # Imports onnx, which is slow.

            arrays = migrate_model_arrays(arrays, role)
        return build_model(parse_model(metadata_type, metadata, path), arrays)


def read_model_role(name: str, bundled_role: str = "ball") -> str:
    """Return the role of the model at the path `name`. The name of a bundled set yields `bundled_role`."""
    with _open_model(find_resource(name, "models", f"/{bundled_role}.npz")) as (metadata, _):
        return get_model_role(str(metadata["category"]))


@contextmanager
def _open_model(path: Path) -> Iterator[tuple[dict[str, object], ArraysByKey]]:
    """Yield the metadata and the arrays. A missing key or an invalid value in the block raises InputError."""
    arrays = read_arrays(path)
    try:
        with translate_errors(path, TypeError):
            if (version := str(arrays["format_version"].item())) not in ("1", str(MODEL_FORMAT_VERSION)):
                raise ValueError(f"model format version {version} is unknown; expected 1 to {MODEL_FORMAT_VERSION}")
            text = arrays["description"].item()
            metadata = parse_model(pydantic.RootModel[pydantic.Json[dict[str, object]]], text, path).root
            yield metadata, arrays
    except KeyError as error:
        raise InputError(path, f"not a pitchsense model: the key {error} is missing") from error


def serialize_network(network: Network, key: str) -> ArraysByKey:
    return {key: np.frombuffer(network.onnx_bytes, np.uint8)}


def deserialize_network(
    arrays: ArraysByKey, key: str, signature: Signature, providers: ExecutionProviders = DEFAULT_PROVIDERS
) -> Network:
    """Invert `serialize_network`, and warm the network up. Raises ValueError unless it is valid and has `signature`."""
    try:
        network = Network(arrays[key].tobytes(), providers)
        network.warm_up(signature)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from error
    return network
