"""Trains or fine-tunes the scene network. All constants were chosen by hand.

The hidden convolutions are optimized with Muon (Jordan et al., 2024), which needs fewer steps than AdamW.
"""

import copy
import math
import os
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from pitchsense.common.progress import ProgressCallback
from pitchsense.tools.training.scene.batches import BatchStream, move_labels
from pitchsense.tools.training.scene.loss import compute_loss
from pitchsense.tools.training.scene.network import SceneNetwork
from pitchsense.tools.training.scene.source_image import SourceImage
from pitchsense.tools.training.torch_support import select_device

_CROPS_PER_EFFORT, _MIN_STEP_COUNT, _MIN_BATCH_SIZE = 4000, 500, 4
_MAX_BATCH_SIZES, _CROP_SIZES_PX = {"cpu": 20, "cuda": 64}, {"cpu": (224, 256), "cuda": (320, 256)}
_LEARNING_RATE, _FINE_TUNING_RATE, _WEIGHT_DECAY, _MAX_GRADIENT_NORM = 4e-3, 3e-4, 0.08, 5.0
_WARM_UP_FRACTION, _DECAY_FRACTION = 0.02, 0.7


def train_scene_network(
    network: SceneNetwork,
    is_fine_tuned: bool,
    sources: Sequence[SourceImage],
    weights: Sequence[float],
    input_side_px: int,
    effort: float,
    seed: int,
    report_progress: ProgressCallback,
) -> Tensor:
    """Train `network` in place. Return some of its inputs, to calibrate quantization."""
    device, crop_count = select_device(), effort * _CROPS_PER_EFFORT
    batch_size = min(max(round(crop_count / _MIN_STEP_COUNT), _MIN_BATCH_SIZE), _MAX_BATCH_SIZES[device.type])
    stream = BatchStream(sources, weights, input_side_px, _CROP_SIZES_PX[device.type], batch_size, seed)
    is_gpu = device.type == "cuda"
    batches = iter(DataLoader(stream, None, num_workers=_count_workers() if is_gpu else 0, pin_memory=is_gpu))
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    initial_network = copy.deepcopy(network).requires_grad_(False) if is_fine_tuned else None
    optimizer = _Optimizer(network)
    has_bfloat16 = is_gpu or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    for progress in _iterate_progress(math.ceil(crop_count / batch_size)):
        report_progress("training", progress)
        batch = next(batches)
        inputs = batch.images.to(device, non_blocking=True)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16):
            outputs, initial_outputs = network(inputs), initial_network(inputs) if initial_network else None
        loss = compute_loss(
            outputs, move_labels(batch, device), batch.is_inside.to(device, non_blocking=True), initial_outputs
        )
        schedule = min(progress / _WARM_UP_FRACTION, 1, (1 - progress) / _DECAY_FRACTION)
        optimizer.minimize_loss(loss, schedule * (_FINE_TUNING_RATE if is_fine_tuned else _LEARNING_RATE))
    return torch.cat([next(batches).images for _ in range(math.ceil(_MAX_BATCH_SIZES["cuda"] / batch_size))])


def _count_workers() -> int:
    return os.process_cpu_count() or 1


def _iterate_progress(step_count: int) -> Iterator[float]:
    return ((step + 0.5) / step_count for step in range(step_count))


class _Optimizer:
    """PyTorch's Muon takes only matrices, so it gets a view of each kernel as one."""

    def __init__(self, network: SceneNetwork) -> None:
        self._network = network
        self._kernels = [each for each in network.parameters() if each.ndim > 1 and each is not network.head.weight]
        self._matrices = [nn.Parameter(self._view_as_matrix(kernel.detach())) for kernel in self._kernels]
        others = [each for each in network.parameters() if all(each is not kernel for kernel in self._kernels)]
        self._optimizers: tuple[torch.optim.Optimizer, ...] = (
            torch.optim.Muon(self._matrices, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True),
        )

    def minimize_loss(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step."""
        self._network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM)
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            assert kernel.grad is not None
            matrix.grad = self._view_as_matrix(kernel.grad)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.step()

    @staticmethod
    def _view_as_matrix(kernel: Tensor) -> Tensor:
        return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)  # Its memory format is channels_last.
