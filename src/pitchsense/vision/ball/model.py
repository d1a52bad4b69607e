"""A trained ball model: a soft cascade, an optional verifier network and their metadata."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np
import pydantic

from pitchsense.common.parameters import Params
from pitchsense.vision.ball.soft_cascade import SoftCascade
from pitchsense.vision.common.model_file import (
    ArraysByKey,
    CalibratedModel,
    ModelMetadata,
    deserialize_network,
    read_model,
    serialize_network,
)
from pitchsense.vision.common.network import DEFAULT_PROVIDERS, ExecutionProviders, Network, Signature

# The verifier takes uint8 (N, channels, side, side). It returns (N, 4): the log odds, then corrections to u, v and the
# log radius. Its graph declares the side, and includes any normalization.
PATCH_PX = 32
OBJECT_PX = 20  # The ball's diameter in a patch; the rest is context.
CORRECTION_UNIT = 0.1  # As a fraction of the radius.
_VERIFIER_OUTPUT_COUNT, _WARM_UP_BATCH_SIZE = 4, 16

# The archive key of each field of SoftCascade, in the order of the fields.
_CASCADE_KEYS = "search.rectangles", "search.weights", "search.thresholds", "search.leaves", "search.floors"


class SearchWindow(Params):
    """The sliding window of the cascade. The field names are keys in model files."""

    side_px: int = pydantic.Field(ge=4, le=22)  # The sum over half a window must fit in 16 bits.
    object_px: int = pydantic.Field(ge=4, le=22)  # The object's diameter in the window; the rest is context.
    contrast: Literal["edges", "deviation"] = "edges"  # The measure that normalizes the features: see integral_image.
    colour: tuple[float, float, float] | None = None  # Weights of B, G and R for a channel to search instead of gray.
    # Large windows are few, and so rarely false positives. For each unit of log diameter, `size_bias` lowers the
    # rejection thresholds, and `rank_bias` raises the score by which proposals are chosen for the verifier.
    size_bias: float = pydantic.Field(0.5, ge=0, le=4)
    rank_bias: float = pydantic.Field(0.0, ge=0, le=4)
    seed_tree_count: int = pydantic.Field(0, ge=0, le=256)  # See cascade_search. 0 scans every row.

    @property
    def channel_count(self) -> int:
        """The number of the verifier's input channels: gray, and the color mix if there is one."""
        return 1 if self.colour is None else 2


class SizePriorSearch(Params):
    """With a size prior, few candidates are verified, so the cascade can reject more windows and take less time."""

    max_candidate_count: int = pydantic.Field(6, ge=1, le=256)
    # Pairs of a tree index, in ascending order, and the margin that is added to its rejection threshold.
    margins_by_tree: tuple[tuple[int, pydantic.FiniteFloat], ...] = pydantic.Field(((0, 0.0),), min_length=1)
    # The factor on the margins for airborne balls, which need a high score anyway. None: they are not treated apart.
    airborne_factor: float | None = pydantic.Field(None, ge=0, le=100)


class BallModelMetadata(ModelMetadata):
    window: SearchWindow
    # The minimum and maximum diameter at evenly spaced rows from top to bottom, as fractions of the image height.
    sizes: tuple[tuple[float, float], ...] = ()
    max_candidate_count: int = pydantic.Field(16, ge=1, le=256)  # That are verified in an image without a size prior.
    size_prior_search: SizePriorSearch = SizePriorSearch()
    # For a candidate that is verified twice, the weight of the second circle in the result. Their scores are averaged.
    second_pass_weight: float = pydantic.Field(0.5, ge=0, le=1)


@dataclass(frozen=True, eq=False)
class BallModel(CalibratedModel[BallModelMetadata]):
    """A detector for a ball, or for any other object with an aspect ratio near one."""

    cascade: SoftCascade
    verifier: Network | None

    @cached_property
    def size_prior_cascades(self) -> tuple[SoftCascade, SoftCascade]:
        """The cascades for balls on the ground and for airborne ones."""
        search = self.metadata.size_prior_search
        raise_thresholds = partial(self.cascade.raise_thresholds, search.margins_by_tree)
        return raise_thresholds(), raise_thresholds(search.airborne_factor or 0)

    @property
    def patch_px(self) -> int:
        """The side of the verifier's input."""
        return (self.verifier and self.verifier.input_shape[-1]) or PATCH_PX

    @property
    def input_description(self) -> str:
        color_mix = self.metadata.window.colour
        return "grey" if color_mix is None else f"grey and the B, G, R mix {color_mix}"

    def save(self, path: Path) -> None:
        arrays = dict(zip(_CASCADE_KEYS, vars(self.cascade).values(), strict=True))
        self._write_archive(path, arrays | (serialize_network(self.verifier, "verifier") if self.verifier else {}))


def load_ball_model(name: str, providers: ExecutionProviders = DEFAULT_PROVIDERS) -> BallModel:
    """`name` is the name of a bundled model set, or a path. Raises InputError."""
    return read_model(name, "ball", BallModelMetadata, partial(_build_ball_model, providers=providers))


def _build_ball_model(metadata: BallModelMetadata, arrays: ArraysByKey, providers: ExecutionProviders) -> BallModel:
    rectangles, *float_arrays = (arrays[key] for key in _CASCADE_KEYS)
    cascade = SoftCascade(
        rectangles.astype(np.int32), *(np.ascontiguousarray(array, np.float32) for array in float_arrays)
    )
    cascade.validate_arrays(metadata.window.side_px)
    if "verifier" not in arrays:
        return BallModel(metadata, cascade, None)
    input_shape = _WARM_UP_BATCH_SIZE, metadata.window.channel_count, None, None
    signature = Signature(np.uint8, input_shape, (_WARM_UP_BATCH_SIZE, _VERIFIER_OUTPUT_COUNT))
    verifier = deserialize_network(arrays, "verifier", signature, providers)
    if verifier.input_shape[0] is not None or verifier.input_shape[-2] != verifier.input_shape[-1]:
        raise ValueError(f"verifier: the input must be any number of square patches, got {verifier.input_shape}")
    return BallModel(metadata, cascade, verifier)
