"""Synthetic stored patches: re-textured and pasted balls, occlusion, and shapes that only resemble a ball.

Patches are float (N, channels, STORED_PATCH_PX, STORED_PATCH_PX). The first channel is gray, and a second one is the
color mix, without its offset. All probabilities and ranges were chosen by hand.
"""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from pitchsense.tools.training.ball.batch_random import BatchRandom
from pitchsense.tools.training.ball.designs import render_designs
from pitchsense.tools.training.ball.sampler import STORED_DIAMETER_PX, STORED_PATCH_PX

GRAY, COLOR = slice(1), slice(1, None)  # Of the channel axis.

_RADIUS_PX = STORED_DIAMETER_PX / 2
_MARGIN_PX = (STORED_PATCH_PX - STORED_DIAMETER_PX) // 2 - 1  # Around the square in which a design is rendered.
_BALL_REGION = ..., slice(_MARGIN_PX, -_MARGIN_PX), slice(_MARGIN_PX, -_MARGIN_PX)
_CLOSING_PX = 9  # Wider than the dark patches of real balls.


@cache
def build_patch_coordinates(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return x (1, side) and y (side, 1) of a stored patch's pixels, in ball radii from its center."""
    coordinates = (torch.arange(STORED_PATCH_PX, device=device) - (STORED_PATCH_PX - 1) / 2) / _RADIUS_PX
    return coordinates[None], coordinates[:, None]


def sample_rotated_coordinates(random: BatchRandom) -> tuple[Tensor, Tensor]:
    """Return `build_patch_coordinates` in a randomly rotated frame for each patch."""
    (x, y), angles_rad = build_patch_coordinates(random.generator.device), random.sample_uniform(0, math.tau)
    return x * angles_rad.cos() + y * angles_rad.sin(), y * angles_rad.cos() - x * angles_rad.sin()


def retexture_balls(balls: Tensor, random: BatchRandom) -> Tensor:
    """Return `balls` with generated designs under their own shading.

    A morphological closing removes a ball's dark pattern, and keeps its shading and its outline.
    """
    x, y = build_patch_coordinates(balls.device)
    region = balls[:, GRAY][_BALL_REGION]
    shading = -_dilate_images(-_dilate_images(region))
    shading = functional.avg_pool2d(shading, 3, 1, 1, count_include_pad=False)
    textured = shading * render_designs(_build_sphere_normals(balls.device), random)
    result = balls.clone()
    result[:, GRAY][_BALL_REGION] = torch.lerp(region, textured, _compute_coverage(0.97 - x.hypot(y))[_BALL_REGION])
    return result


def paste_balls(balls: Tensor, backgrounds: Tensor, random: BatchRandom) -> Tensor:
    """Return the disc of each of `balls` on its background, at a similar exposure."""
    x, y = build_patch_coordinates(balls.device)
    backgrounds = backgrounds * (_compute_brightness(balls) / _compute_brightness(backgrounds)) ** 0.7
    return torch.lerp(_add_contact_shadows(backgrounds, random), balls, _compute_coverage(0.94 - x.hypot(y)))


def render_balls(balls: Tensor, backgrounds: Tensor, random: BatchRandom) -> Tensor:
    """Return shaded spheres with generated designs on `backgrounds`. `balls` supplies only the color channel."""
    x, y = build_patch_coordinates(balls.device)
    normals = _build_sphere_normals(balls.device)
    spheres = _sample_shading(normals, random) * render_designs(normals, random)
    spheres = functional.pad(spheres * _sample_illumination(backgrounds, random), (_MARGIN_PX,) * 4)
    foregrounds = torch.cat((spheres, balls[:, COLOR]), dim=1)
    return torch.lerp(_add_contact_shadows(backgrounds, random), foregrounds, _compute_coverage(1 - x.hypot(y)))


def render_distractors(textures: Tensor, backgrounds: Tensor, random: BatchRandom) -> Tensor:
    """Return bars with a rounded end, like limbs and posts, and flat ellipses, like penalty marks."""
    along, across = sample_rotated_coordinates(random)
    bars = random.sample_uniform(0.7, 1.1) - along.clamp(min=0).hypot(across)
    x, y = build_patch_coordinates(textures.device)
    ellipses = 1 - (x / random.sample_uniform(0.9, 1.4)).hypot(y / random.sample_uniform(0.25, 0.5))
    coverage = _compute_coverage(torch.where(random.sample_mask(0.75), bars, ellipses))
    textures = torch.lerp(torch.ones_like(textures), textures / _compute_brightness(textures), random.sample_uniform())
    gray = textures[:, GRAY] * _sample_illumination(backgrounds, random) * random.sample_uniform(0.5, 1)
    return torch.lerp(backgrounds, torch.cat((gray, backgrounds[:, COLOR] / 4), dim=1), coverage)


def occlude_patches(patches: Tensor, occluders: Tensor, random: BatchRandom) -> Tensor:
    """Return `patches` with a disc of each of `occluders` over up to about two fifths of the ball."""
    (along, across), radii = sample_rotated_coordinates(random), random.sample_log_uniform(0.7, 4)
    distances = (along - radii - random.sample_uniform(0.1, 0.9)).hypot(across)
    gains = _compute_brightness(patches) / _compute_brightness(occluders) * random.sample_log_uniform(0.3, 1.6)
    return torch.lerp(patches, occluders * gains, _compute_coverage(radii - distances))


def _compute_coverage(signed_distances_radii: Tensor) -> Tensor:
    return (0.5 + signed_distances_radii * _RADIUS_PX).clamp(0, 1)


def _compute_brightness(patches: Tensor) -> Tensor:
    return patches[:, GRAY].mean(dim=(2, 3), keepdim=True) + 5


def _dilate_images(images: Tensor) -> Tensor:
    padding = _CLOSING_PX // 2
    return functional.max_pool2d(
        functional.max_pool2d(images, (1, _CLOSING_PX), 1, (0, padding)), (_CLOSING_PX, 1), 1, (padding, 0)
    )


@cache
def _build_sphere_normals(device: torch.device) -> Tensor:
    """Return the unit normals (3, H, W) in _BALL_REGION, with x right, y down and z toward the camera."""
    x, y = (each.expand(STORED_PATCH_PX, STORED_PATCH_PX)[_BALL_REGION] for each in build_patch_coordinates(device))
    return functional.normalize(torch.stack((x, y, (1 - x**2 - y**2).clamp(min=0).sqrt())), dim=0)


def _sample_shading(normals: Tensor, random: BatchRandom) -> Tensor:
    """Return ambient light plus a diffuse light from above, which wraps around the sphere as a large source does."""
    x, y, z = normals
    light_x, light_y, light_z = random.sample_normal(0.5), random.sample_uniform(-1, -0.2), random.sample_uniform(0, 1)
    cosines = (x * light_x + y * light_y + z * light_z) / light_x.hypot(light_y).hypot(light_z)
    wrap = random.sample_uniform(0.1, 1)
    ambient = random.sample_uniform(0.15, 0.75)
    return ambient + (1 - ambient) * torch.relu((cosines + wrap) / (1 + wrap))


def _sample_illumination(backgrounds: Tensor, random: BatchRandom) -> Tensor:
    """Return the gray level of a fully lit white surface. It may exceed 255, as in an overexposed image."""
    illumination = _compute_brightness(backgrounds) * random.sample_log_uniform(1.5, 4)
    return torch.minimum(illumination, random.sample_uniform(230, 380))


def _add_contact_shadows(backgrounds: Tensor, random: BatchRandom) -> Tensor:
    x, y = build_patch_coordinates(backgrounds.device)
    center_y = random.sample_uniform(0.2, 0.95)  # The lower the camera, the lower and the flatter the shadow.
    distances = ((x - random.sample_normal(0.25)) / random.sample_uniform(0.8, 1.2)).hypot(
        (y - center_y) / (1.2 - center_y)
    )
    shadows = ((1 - distances) * random.sample_uniform(3, 8)).sigmoid()
    return backgrounds * (1 - random.sample_uniform(0, 0.8) * shadows)
