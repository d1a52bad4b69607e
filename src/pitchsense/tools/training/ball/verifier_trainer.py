"""Training of the verifier network, with hard negative mining. The constants were chosen by hand.

The loss is the cross entropy of the logit, plus a Huber loss on the positives' corrections. The hidden convolutions are
optimized by Muon, which needs fewer steps than AdamW, and the other parameters by AdamW.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pitchsense.common.array_types import UInt8Array
from pitchsense.common.progress import ProgressCallback
from pitchsense.tools.training.ball.patch_augmentation import convert_to_float, convert_to_uint8, crop_patches
from pitchsense.tools.training.ball.sample_generator import SampleGenerator, VerifierSamples
from pitchsense.tools.training.ball.verifier_network import CORRECTION_OUTPUTS, LOGIT_OUTPUT, VerifierNetwork
from pitchsense.vision.ball.model import CORRECTION_UNIT, OBJECT_PX, PATCH_PX

_POSITIVE_FRACTION = 1 / 3
_CORRECTION_LOSS_WEIGHT = 0.1
_MUON_LEARNING_RATE, _ADAMW_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 0.004, 0.03
_WARM_UP_FRACTION = 0.03
_SCORINGS_PER_ROUND = 4
_BATCHES_PER_CHUNK = {"cpu": 4, "cuda": 24}  # Augmented together: within the CPU's cache, or in few GPU kernels.
_MIN_NEGATIVE_WEIGHT = 0.03
_UNLABELLED_BALL_LOGIT = 3.0


class VerifierSchedule(NamedTuple):
    round_count: int  # Each round mines more negatives.
    step_count: int
    batch_size: int
    learning_rate_factor: float
    is_fine_tuning: bool  # Whether to keep the statistics of batch normalization, which a small set would bias.


def train_verifier(
    network: VerifierNetwork,
    samples: SampleGenerator,
    mine_negatives: Callable[[], UInt8Array],
    schedule: VerifierSchedule,
    report_progress: ProgressCallback,
) -> None:
    """Train `network` in place, on the device of `samples`, and leave it on the CPU."""
    device = samples.generator.device
    network.to(device).to(memory_format=torch.channels_last)
    optimizer = _Optimizer(network, schedule)
    chunk_batch_count = _BATCHES_PER_CHUNK[device.type]
    chunk_size = chunk_batch_count * schedule.batch_size // 2  # Each sample is also used mirrored.
    positive_count = round(_POSITIVE_FRACTION * chunk_size)
    chunks_per_round = max(schedule.step_count // (schedule.round_count * chunk_batch_count), 1)
    negatives = torch.empty(0, dtype=torch.uint8, device=device)
    for round_index in range(schedule.round_count):
        negatives = torch.cat((negatives, torch.from_numpy(mine_negatives()).to(device)))
        for chunk_index in range(chunks_per_round):
            progress = (round_index + chunk_index / chunks_per_round) / schedule.round_count
            report_progress("training the verifier", 0.3 + 0.65 * progress)
            if chunk_index % (chunks_per_round // _SCORINGS_PER_ROUND + 1) == 0:
                weights = compute_negative_weights(network.eval(), negatives, chunk_size)
            indices = torch.multinomial(weights, chunk_size - positive_count, True, generator=samples.generator)
            chunk = samples.generate_verifier_samples(positive_count, negatives[indices]).append_mirrored()
            network.train(not schedule.is_fine_tuning)
            optimizer.set_progress(progress + 0.5 / (chunks_per_round * schedule.round_count))
            for batch in zip(*(torch.split(each, schedule.batch_size) for each in chunk), strict=True):
                optimizer.step(_compute_loss(network, VerifierSamples(*batch)))
    network.cpu().to(memory_format=torch.contiguous_format).eval()


@torch.no_grad()
def compute_negative_weights(network: Callable[[Tensor], Tensor], negatives: Tensor, batch_size: int) -> Tensor:
    """Return sampling weights for stored patches that grow with the logit, by a factor of up to about 20.

    A negative with a very high logit is probably an unlabelled ball, and gets the minimum weight.
    """
    batches = (
        crop_patches(convert_to_float(batch), PATCH_PX, OBJECT_PX) for batch in torch.split(negatives, batch_size)
    )
    logits = torch.cat([_run_network(network, convert_to_uint8(batch))[:, LOGIT_OUTPUT] for batch in batches])
    return _MIN_NEGATIVE_WEIGHT + (logits.clamp(max=-1) / 2).exp() * (logits < _UNLABELLED_BALL_LOGIT)


def _run_network(network: Callable[[Tensor], Tensor], patches: Tensor) -> Tensor:
    """bfloat16 halves the time on a CPU that has instructions for it, and is much slower on any other."""
    with torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
        return network(patches).float()


def _compute_loss(network: VerifierNetwork, batch: VerifierSamples) -> Tensor:
    outputs, targets = _run_network(network, batch.patches), batch.is_ball.float()
    errors = functional.huber_loss(outputs[:, CORRECTION_OUTPUTS], batch.offsets / CORRECTION_UNIT, reduction="none")
    correction_loss = (errors.sum(dim=1) * targets).mean()
    logit_loss = functional.binary_cross_entropy_with_logits(outputs[:, LOGIT_OUTPUT], targets)
    return logit_loss + _CORRECTION_LOSS_WEIGHT * correction_loss


class _Optimizer:
    """Muon and AdamW together. The learning rates warm up, and then fall linearly to zero."""

    def __init__(self, network: VerifierNetwork, schedule: VerifierSchedule) -> None:
        _, *self._kernels = (module.weight for module in network.modules() if isinstance(module, nn.Conv2d))
        # Muon takes matrices only. These share the memory of the kernels.
        self._matrices = [_view_as_matrix(kernel.detach()) for kernel in self._kernels]
        others = [each for each in network.parameters() if not any(each is kernel for kernel in self._kernels)]
        self._network, self._factor = network, schedule.learning_rate_factor
        self._optimizers = {
            torch.optim.Muon(self._matrices, weight_decay=_WEIGHT_DECAY): _MUON_LEARNING_RATE,
            torch.optim.AdamW(others, weight_decay=_WEIGHT_DECAY): _ADAMW_LEARNING_RATE,
        }

    def set_progress(self, fraction: float) -> None:
        for optimizer, peak_rate in self._optimizers.items():
            for group in optimizer.param_groups:
                group["lr"] = self._factor * peak_rate * min(fraction / _WARM_UP_FRACTION, 1 - fraction)

    def step(self, loss: Tensor) -> None:
        self._network.zero_grad()
        torch.autograd.backward(loss)
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            assert kernel.grad is not None
            matrix.grad = _view_as_matrix(kernel.grad)
        for optimizer in self._optimizers:
            optimizer.step()


def _view_as_matrix(kernel: Tensor) -> Tensor:
    """`kernel` must be in the channels-last memory format."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
