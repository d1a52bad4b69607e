"""The camera's effects on stored patches, and the warp to a classifier's input, with tensor operations.

Patches are as in compositing. All probabilities and ranges were chosen by hand.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from pitchsense.tools.training.ball.batch_random import BatchRandom
from pitchsense.tools.training.ball.compositing import COLOR, GRAY, sample_rotated_coordinates
from pitchsense.tools.training.ball.sampler import STORED_DIAMETER_PX, STORED_PATCH_PX

_COLOR_OFFSET = 128
_SHADOW_PROBABILITY, _OVEREXPOSURE_PROBABILITY = 0.1, 0.1
_MOTION_BLUR_PROBABILITY, _DEFOCUS_PROBABILITY, _SHARPENING_PROBABILITY = 0.25, 0.4, 0.6
_MAX_MOTION_BLUR_DIAMETERS, _MAX_DEFOCUS_SD_PX = 0.8, 2.0
_FULL_ROTATION_PROBABILITY, _ROTATION_SD_RAD = 0.15, 0.15
_TRUNCATION_PROBABILITY = 0.06  # For each axis.
_MAX_MEAN_GRAY = 220
_NOISE_FIELD_COUNT = 16  # Shared by the patches of a batch, because sampling noise is slow.


def convert_to_float(patches: Tensor) -> Tensor:
    """Convert uint8 patches to the representation that augmentation takes."""
    values = patches.float()
    values[:, COLOR] -= _COLOR_OFFSET
    return values


def convert_to_uint8(values: Tensor) -> Tensor:
    return torch.cat((values[:, GRAY], values[:, COLOR] + _COLOR_OFFSET), dim=1).round().clamp(0, 255).byte()


def apply_camera_effects(patches: Tensor, random: BatchRandom, severity: float = 1.0) -> Tensor:
    """Return `patches` with a cast shadow, noise, blur, and another exposure and gamma.

    `severity` scales the probabilities of the effects that hide a ball.
    """
    along, _ = sample_rotated_coordinates(random)
    shadows = ((along - random.sample_normal(0.8)) * random.sample_log_uniform(1, 12)).sigmoid()
    patches = patches * (
        1 - shadows * (random.sample_uniform(0.2, 0.7) * random.sample_mask(severity * _SHADOW_PROBABILITY))
    )
    noise = random.sample_rows(random.replace_count(_NOISE_FIELD_COUNT).sample_normal(1, patches.shape[1:]))
    patches = _blur_patches(patches + noise * random.sample_uniform(0, 2.5) ** 2, random, severity)

    gray = 255 * (patches[:, GRAY].clamp(min=1) / 255) ** random.sample_log_uniform(0.6, 1.4)
    is_overexposed = random.sample_mask(severity * _OVEREXPOSURE_PROBABILITY)
    gains = torch.where(is_overexposed, random.sample_uniform(1.2, 2.5), random.sample_log_uniform(0.4, 1.3))
    gains = torch.minimum(gains, _MAX_MEAN_GRAY / gray.mean(dim=(2, 3), keepdim=True))
    color = patches[:, COLOR] * gains.sqrt() * random.sample_log_uniform(0.7, 1.3) + random.sample_normal(4)
    return torch.cat(((gray * gains + random.sample_uniform(0, 20)).clamp(max=255), color), dim=1)


def warp_patches(patches: Tensor, offsets: Tensor, side_px: int, diameter_px: int, random: BatchRandom) -> Tensor:
    """Return randomly mirrored and rotated patches of `side_px`, in which a ball has about `diameter_px`.

    `offsets` (N, 3) is the ball's center in the result, in radii, and its log radius. Some results are truncated as at
    an image's border, whose pixels are replicated.
    """
    offset_x, offset_y, log_radii = offsets[..., None, None, None].unbind(dim=1)
    coordinates = (torch.arange(side_px, device=patches.device) - (side_px - 1) / 2) * (2 / diameter_px)
    scales, aspects = (-log_radii).exp() * STORED_DIAMETER_PX / STORED_PATCH_PX, random.sample_normal(0.04).exp()
    x = (_truncate_coordinates(coordinates[None], random) - offset_x) * scales * aspects * random.sample_sign()
    y = (_truncate_coordinates(coordinates[:, None], random) - offset_y) * scales / aspects
    is_fully_rotated = random.sample_mask(_FULL_ROTATION_PROBABILITY)
    angles_rad = torch.where(
        is_fully_rotated, random.sample_uniform(0, math.tau), random.sample_normal(_ROTATION_SD_RAD)
    )
    cos, sin = angles_rad.cos(), angles_rad.sin()
    grid = torch.stack((cos * x - sin * y, sin * x + cos * y), dim=-1).squeeze(1)
    return functional.grid_sample(patches, grid, padding_mode="reflection", align_corners=False)


def crop_patches(patches: Tensor, side_px: int, diameter_px: int) -> Tensor:
    """As `warp_patches`, without any augmentation."""
    margin_px = round((STORED_PATCH_PX - side_px * STORED_DIAMETER_PX / diameter_px) / 2)
    return functional.interpolate(functional.pad(patches, (-margin_px,) * 4), side_px, mode="bilinear")


def _truncate_coordinates(coordinates: Tensor, random: BatchRandom) -> Tensor:
    signs = random.sample_sign()
    limits = torch.where(random.sample_mask(_TRUNCATION_PROBABILITY), random.sample_uniform(0.05, 1.2), math.inf)
    return signs * torch.minimum(signs * coordinates, limits)


def _blur_patches(patches: Tensor, random: BatchRandom, severity: float) -> Tensor:
    """Multiply the spectrum by the transfer functions of linear motion, Gaussian defocus and unsharp masking."""
    frequency_x = torch.fft.rfftfreq(STORED_PATCH_PX, device=patches.device)[None]
    frequency_y = torch.fft.fftfreq(STORED_PATCH_PX, device=patches.device)[:, None]
    exponents = -2 * math.pi**2 * (frequency_x**2 + frequency_y**2)  # Of a Gaussian with a variance of 1 px^2.
    lengths_px = _MAX_MOTION_BLUR_DIAMETERS * STORED_DIAMETER_PX * random.sample_uniform(0.3, 1) ** 2
    lengths_px, angles_rad = (
        lengths_px * random.sample_mask(severity * _MOTION_BLUR_PROBABILITY),
        random.sample_normal(0.9),
    )
    motion = (frequency_x * (lengths_px * angles_rad.cos()) + frequency_y * (lengths_px * angles_rad.sin())).sinc()
    defocus_sds_px = random.sample_log_uniform(0.5, _MAX_DEFOCUS_SD_PX) * random.sample_mask(
        severity * _DEFOCUS_PROBABILITY
    )
    sharpening = random.sample_uniform(0, 1.2) * random.sample_mask(_SHARPENING_PROBABILITY)
    transfer = motion * (exponents * defocus_sds_px**2).clamp(min=-30).exp() * (1 + sharpening * (1 - exponents.exp()))
    blurred: Tensor = torch.fft.irfft2(torch.fft.rfft2(patches) * transfer)
    return blurred
