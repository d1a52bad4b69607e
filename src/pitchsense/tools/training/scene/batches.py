"""An endless stream of augmented batches. Its memory does not grow with the images, apart from their labels."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import IterableDataset, get_worker_info

from pitchsense.io.datasets.scene_labels import SceneImage
from pitchsense.io.images import read_reduced_image
from pitchsense.tools.training.scene.cropping import Crop, sample_crop
from pitchsense.tools.training.scene.distractors import add_light_patches, paste_ball
from pitchsense.tools.training.scene.pasting import paste_sprite
from pitchsense.tools.training.scene.photometric import expose_image
from pitchsense.tools.training.scene.source_image import Labels, SourceImage, prepare_source_image
from pitchsense.vision.common.image_pyramid import ImagePyramid
from pitchsense.vision.scene.layout import CELL_PX

_MAX_SPRITE_SOURCE_COUNT, _CACHED_IMAGE_COUNT = 6000, 200
_OVERSAMPLING = 2  # Relative to the network's input, so that magnified crops stay sharp.
_PASTE_COUNT_PROBABILITIES = 0.4, 0.3, 0.18, 0.12  # Of 0 to 3 objects in a crop. Chosen by hand.
_LIGHT_PATCH_PROBABILITY, _BALL_PROBABILITY = 0.15, 0.3


class Batch(NamedTuple):
    images: Tensor  # (N, height, width, 3): the network's input.
    is_inside: Tensor  # (N, rows, columns): whether a cell is within its source image.
    labels: dict[str, Tensor]  # The fields of Labels.


def prepare_source_images(images: Sequence[SceneImage]) -> list[SourceImage]:
    sprite_step = len(images) // _MAX_SPRITE_SOURCE_COUNT + 1
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        return list(pool.map(prepare_source_image, images, (index % sprite_step == 0 for index in range(len(images)))))


@dataclass
class BatchStream(IterableDataset[Batch]):
    sources: Sequence[SourceImage]
    weights: Sequence[float]  # In proportion to which each source, and each of its sprites, is sampled.
    input_side_px: int
    crop_size_px: tuple[int, int]
    batch_size: int
    seed: int

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        rng = np.random.default_rng((self.seed, worker.id if worker else 0))
        read_pyramid = lru_cache(_CACHED_IMAGE_COUNT)(self._read_pyramid)
        sprites = [sprite for source in self.sources for sprite in source.sprites]
        source_cdf = np.cumsum(self.weights)
        sprite_cdf = np.repeat(self.weights, [len(source.sprites) for source in self.sources]).cumsum()

        def sample_augmented_crop() -> Crop:
            source = self.sources[source_cdf.searchsorted(rng.uniform(0, source_cdf[-1]))]
            crop = sample_crop(read_pyramid(source.path), source.labels, self.input_side_px, self.crop_size_px, rng)
            if rng.random() < _LIGHT_PATCH_PROBABILITY:
                add_light_patches(crop, rng)
            for _ in range(rng.choice(len(_PASTE_COUNT_PROBABILITIES), p=_PASTE_COUNT_PROBABILITIES) if sprites else 0):
                paste_sprite(crop, sprites[sprite_cdf.searchsorted(rng.uniform(0, sprite_cdf[-1]))], rng)
            if rng.random() < _BALL_PROBABILITY:
                paste_ball(crop, rng)
            crop.image = expose_image(crop.image, crop.inside_mask, rng)
            return crop

        while True:
            yield collate_crops([sample_augmented_crop() for _ in range(self.batch_size)])

    def _read_pyramid(self, path: Path) -> ImagePyramid:
        image = read_reduced_image(path)
        scale = _OVERSAMPLING * self.input_side_px / max(image.shape)
        return ImagePyramid(
            cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 0.7 else image
        )


def collate_crops(crops: Sequence[Crop]) -> Batch:
    labels = {}
    for name, example in vars(crops[0].labels).items():
        dtype = torch.float32 if example.dtype.kind == "f" else None
        rows = [torch.tensor(getattr(crop.labels, name), dtype=dtype) for crop in crops]
        # The extra row gives a batch without any box or point one of padding, which reductions need.
        labels[name] = pad_sequence([*rows, rows[0].new_zeros(1, *example.shape[1:])], batch_first=True)[:-1]
    is_inside = np.stack([crop.inside_mask[CELL_PX // 2 :: CELL_PX, CELL_PX // 2 :: CELL_PX] > 0 for crop in crops])
    return Batch(torch.from_numpy(np.stack([crop.image for crop in crops])), torch.from_numpy(is_inside), labels)


def move_labels(batch: Batch, device: torch.device) -> Labels[Tensor]:
    return Labels(**{name: values.to(device, non_blocking=True) for name, values in batch.labels.items()})
