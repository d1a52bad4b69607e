"""Random parameters for augmenting a batch of images with tensor operations."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class BatchRandom:
    """Draws values of the shape (count, 1, 1, 1), which broadcast over `count` images, on the generator's device."""

    generator: torch.Generator
    count: int

    def replace_count(self, count: int) -> Self:
        return replace(self, count=count)

    def sample_uniform(self, low: float = 0.0, high: float = 1.0) -> Tensor:
        return self._allocate_values((1, 1, 1)).uniform_(low, high, generator=self.generator)

    def sample_log_uniform(self, low: float, high: float) -> Tensor:
        return self.sample_uniform(math.log(low), math.log(high)).exp()

    def sample_normal(self, sd: float = 1.0, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        """Return zero-mean values of the shape (count, *shape)."""
        return self._allocate_values(shape).normal_(0, sd, generator=self.generator)

    def sample_mask(self, probability: float) -> Tensor:
        return self.sample_uniform() < probability

    def sample_sign(self) -> Tensor:
        return torch.where(self.sample_mask(0.5), 1.0, -1.0)

    def sample_indices(self, length: int) -> Tensor:
        """Return `count` indices below `length`, with the shape (count,)."""
        return torch.randint(length, (self.count,), generator=self.generator, device=self.generator.device)

    def sample_rows(self, values: Tensor) -> Tensor:
        return values[self.sample_indices(len(values))]

    def _allocate_values(self, shape: tuple[int, ...]) -> Tensor:
        return torch.empty((self.count, *shape), device=self.generator.device)
