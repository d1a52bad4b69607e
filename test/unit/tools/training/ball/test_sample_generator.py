"""Generated designs, compositing and augmentation of the verifier's samples."""

import numpy as np
import pytest
import torch

from pitchsense.tools.training.ball.batch_random import BatchRandom
from pitchsense.tools.training.ball.compositing import build_patch_coordinates, retexture_balls
from pitchsense.tools.training.ball.sample_generator import SampleGenerator
from pitchsense.tools.training.ball.sampler import BallPatches
from pitchsense.tools.training.ball.verifier_trainer import compute_negative_weights
from pitchsense.vision.ball.model import OBJECT_PX, PATCH_PX

CARPET_GRAY, BALL_GRAY = 50, 200


@pytest.fixture
def distances_radii():
    return torch.hypot(*build_patch_coordinates(torch.device("cpu")))


@pytest.fixture
def white_ball(distances_radii):
    return torch.where(distances_radii < 1, BALL_GRAY, CARPET_GRAY).byte()[None, None]


def generate_samples(white_ball, use_designs):
    carpet = torch.full_like(white_ball, CARPET_GRAY)
    patches = BallPatches(white_ball.numpy(), carpet.numpy(), np.array([True]))
    generator = SampleGenerator(patches, use_designs, torch.Generator().manual_seed(0))
    return generator.generate_verifier_samples(100, carpet.repeat(20, 1, 1, 1))


def test_retexturing_varies_the_design_and_keeps_the_background(white_ball, distances_radii):
    balls = retexture_balls(white_ball.float().repeat(200, 1, 1, 1), BatchRandom(torch.Generator(), 200))
    assert (balls[..., distances_radii > 1.05] == CARPET_GRAY).all()
    interiors = balls[..., distances_radii < 0.7].flatten(1)
    is_plain = interiors.std(dim=1) < 1
    assert 0.03 < is_plain.float().mean() < 0.3
    assert interiors[is_plain].min() < 0.7 * BALL_GRAY
    assert len(interiors[~is_plain].unique(dim=0)) == (~is_plain).sum()


def test_offsets_are_the_center_and_size_of_the_ball_in_the_patch(white_ball):
    samples = generate_samples(white_ball, use_designs=False)
    assert samples.is_ball.sum() == 100
    gray = samples.patches[samples.is_ball].squeeze(1).float()
    masks = (gray > (gray.amax(dim=(1, 2), keepdim=True) + gray.amin(dim=(1, 2), keepdim=True)) / 2).float()
    coordinates = (torch.arange(PATCH_PX) - (PATCH_PX - 1) / 2) / (OBJECT_PX / 2)
    areas_px2 = masks.sum(dim=(1, 2))
    x, y = (masks.sum(dim=axis) @ coordinates / areas_px2 for axis in (1, 2))
    log_radii = ((areas_px2 / np.pi).sqrt() / (OBJECT_PX / 2)).log()
    errors = torch.stack((x, y, log_radii), dim=1) - samples.offsets[samples.is_ball]
    assert (errors.abs().median(dim=0).values < 0.04).all()


def test_samples_depend_only_on_the_seed(white_ball):
    first, second = (generate_samples(white_ball, use_designs=True) for _ in range(2))
    assert torch.equal(first.patches, second.patches)


def test_hard_negative_is_preferred_unless_it_is_probably_an_unlabelled_ball(white_ball):
    logits = torch.tensor([[-12.0], [0.0], [8.0]])
    easy, hard, unlabelled = compute_negative_weights(lambda _: logits, white_ball.repeat(3, 1, 1, 1), 3)
    assert hard > 10 * easy
    assert unlabelled <= easy
