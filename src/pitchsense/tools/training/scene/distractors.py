"""Adds to a training crop what is on the field but is no obstacle. All constants were chosen by hand."""

import math
from functools import cache

import cv2
import numpy as np
import torch

from pitchsense.common.array_types import AnyArray
from pitchsense.tools.training.ball.batch_random import BatchRandom
from pitchsense.tools.training.ball.designs import render_designs
from pitchsense.tools.training.scene.cropping import Crop
from pitchsense.tools.training.scene.pasting import blend_patch, sample_ground_point

_DESIGN_COUNT, _DESIGN_PX = 256, 64
_LOG_DIAMETER_RATIO_RANGE, _MIN_DIAMETER_PX, _MAX_DIAMETER_PX = (-2.2, 0.0), 5, 150  # The ratio is to the depth.
_NEAR_BALL_PROBABILITY, _COLORED_PROBABILITY, _BALL_LEVEL_RANGE = 0.25, 0.3, (150.0, 330.0)
_MAX_COVERED_FRACTION = 0.4
_MAX_PATCH_COUNT, _PATCH_RADIUS_RANGE_PX, _PATCH_BLUR_RANGE_PX = 6, (8.0, 130.0), (1, 8)
_SUN_PROBABILITY, _SUN_GAIN_RANGE, _MAX_SUN_OFFSET, _SHADOW_GAIN_RANGE = 0.55, (1.4, 4.0), 110.0, (0.3, 0.75)


def paste_ball(crop: Crop, rng: np.random.Generator) -> None:
    """Paste a ball of a generated design, which may hide the feet of a robot."""
    if not (point := sample_ground_point(crop, rng)):
        return
    u, v, depth_px = point
    diameter_px = depth_px * math.exp(rng.uniform(*_LOG_DIAMETER_RATIO_RANGE))
    if rng.random() < _NEAR_BALL_PROBABILITY:
        diameter_px = rng.uniform(0.2, 1) * _MAX_DIAMETER_PX
        v += int(diameter_px)
    side_px = int(min(max(diameter_px, _MIN_DIAMETER_PX), _MAX_DIAMETER_PX))
    box = u - side_px // 2, v - side_px, side_px, side_px
    if visible_box := crop.clip_box(box, _MAX_COVERED_FRACTION):
        tint = rng.uniform(0.1, 1, 3) if rng.random() < _COLORED_PROBABILITY else np.ones(3)
        gains = np.append(tint / tint.max() * rng.uniform(*_BALL_LEVEL_RANGE) / 255, 1)
        pixels = cv2.resize(_render_balls()[rng.integers(_DESIGN_COUNT)], (side_px, side_px))
        blend_patch(crop, cv2.transform(pixels, np.diag(gains)), box, visible_box)


@cache
def _render_balls() -> AnyArray:
    """Return spheres that are lit from above, as (_DESIGN_COUNT, _DESIGN_PX, _DESIGN_PX, 4): BGR and alpha."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, _DESIGN_PX)] * 2, indexing="ij")
    normals = torch.stack((x, y, (1 - x**2 - y**2).clamp(min=0).sqrt()))
    random = BatchRandom(torch.Generator().manual_seed(0), _DESIGN_COUNT)
    levels = render_designs(normals, random) * (1 - random.sample_uniform(0.1, 0.7) * (1 + y) / 2)
    alphas = ((1 - x.hypot(y)) * _DESIGN_PX / 2).clamp(0, 1).expand_as(levels)
    return (255 * torch.cat((levels, levels, levels, alphas), dim=1)).byte().permute(0, 2, 3, 1).contiguous().numpy()


def add_light_patches(crop: Crop, rng: np.random.Generator) -> None:
    """Add sunlight through windows, or cast shadows: parallel quadrilaterals on the field, with sharp edges."""
    if not (point := sample_ground_point(crop, rng)):
        return
    u, v, _ = point
    mask = np.zeros_like(crop.inside_mask)
    axes = rng.normal(0, 1, (2, 2)) * (1, 0.5) * rng.uniform(*_PATCH_RADIUS_RANGE_PX, (2, 1)) / 2
    for _ in range(rng.integers(_MAX_PATCH_COUNT) + 1):
        corners = np.array(((-1, -1), (1, -1), (1, 1), (-1, 1))) + rng.normal(0, 0.3, (4, 2)) + rng.normal(0, 2.5, 2)
        cv2.fillConvexPoly(mask, (corners @ axes + (u, v)).astype(np.int32), (255,))
    field = cv2.resize(crop.labels.field.astype(np.float32), mask.shape[::-1])
    alphas = cv2.blur(mask, [int(rng.integers(*_PATCH_BLUR_RANGE_PX))] * 2) * field / np.float32(255)
    if rng.random() < _SUN_PROBABILITY:
        lit = cv2.convertScaleAbs(crop.image, alpha=rng.uniform(*_SUN_GAIN_RANGE), beta=rng.uniform(0, _MAX_SUN_OFFSET))
    else:
        lit = cv2.convertScaleAbs(crop.image, alpha=rng.uniform(*_SHADOW_GAIN_RANGE))
    crop.image = cv2.blendLinear(lit, crop.image, alphas, 1 - alphas)
