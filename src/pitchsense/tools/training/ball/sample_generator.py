"""Augmented samples for the cascade and for the verifier, from stored patches. All fractions were chosen by hand."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pitchsense.common.array_types import UInt8Array
from pitchsense.tools.training.ball import compositing
from pitchsense.tools.training.ball.batch_random import BatchRandom
from pitchsense.tools.training.ball.patch_augmentation import (
    apply_camera_effects,
    convert_to_float,
    convert_to_uint8,
    warp_patches,
)
from pitchsense.tools.training.ball.sampler import BallPatches
from pitchsense.vision.ball.model import OBJECT_PX, PATCH_PX, SearchWindow
from pitchsense.vision.ball.scale_pyramid import LEVELS_PER_OCTAVE

# Of the positives. The others are labelled balls in their own images.
_PASTED_FRACTION, _RETEXTURED_FRACTION, _RENDERED_FRACTION = 0.1, 0.2, 0.3
_DISTRACTOR_FRACTION = 0.05  # Of the negatives.
_OCCLUDED_FRACTION = 0.1
_NEGATIVE_BACKGROUND_PROBABILITY = 0.3  # Otherwise a synthetic ball lies in a labelled ball's surroundings.
# The error of the cascade's proposals: in radii for the center, and in log radius.
_OFFSET_SD, _MAX_OFFSET = 0.17, 0.5
_WINDOW_BATCH_SIZE = 512
_WINDOW_SEVERITY = 0.55  # Boosting concentrates on the hardest positives, which would slow the cascade.


class VerifierSamples(NamedTuple):
    patches: Tensor  # uint8 (N, channels, PATCH_PX, PATCH_PX).
    is_ball: Tensor
    offsets: Tensor  # (N, 3): as for `warp_patches`.

    def append_mirrored(self) -> VerifierSamples:
        """Augmentation takes as long as a training step, and mirroring is free."""
        mirrored = self.patches.flip(-1), self.is_ball, self.offsets * self.offsets.new_tensor((-1, 1, 1))
        return VerifierSamples(*map(torch.cat, zip(self, mirrored, strict=True)))


class SampleGenerator:
    def __init__(self, patches: BallPatches, use_designs: bool, generator: torch.Generator) -> None:
        """Without `use_designs`, every positive has the appearance of a labelled object."""
        self._balls, self._surroundings, is_complete = (torch.from_numpy(each).to(generator.device) for each in patches)
        self._complete_indices = (is_complete | ~is_complete.any()).nonzero().flatten()
        self._use_designs, self.generator = use_designs, generator

    def generate_verifier_samples(self, positive_count: int, negatives: Tensor) -> VerifierSamples:
        """Return `positive_count` positives and the augmented stored patches `negatives`, in random order."""
        distractors = BatchRandom(self.generator, int(_DISTRACTOR_FRACTION * len(negatives) * self._use_designs))
        parts = [self._generate_balls(positive_count, negatives), convert_to_float(negatives[distractors.count :])]
        if distractors.count:
            textures = convert_to_float(distractors.sample_rows(negatives))
            parts.append(
                compositing.render_distractors(textures, self._sample_backgrounds(negatives, distractors), distractors)
            )
        random = BatchRandom(self.generator, positive_count + len(negatives))
        order = torch.randperm(random.count, generator=self.generator, device=self.generator.device)
        patches, is_ball = torch.cat(parts)[order], order < positive_count
        occluded = random.replace_count(max(int(_OCCLUDED_FRACTION * random.count), 1))
        occluders = convert_to_float(occluded.sample_rows(negatives))
        patches[: occluded.count] = compositing.occlude_patches(patches[: occluded.count], occluders, occluded)
        offsets = random.sample_normal(_OFFSET_SD, (3,)).clamp(-_MAX_OFFSET, _MAX_OFFSET)
        offsets = torch.where(is_ball[:, None], offsets, offsets / 2)  # A negative must not move onto a nearby ball.
        patches = warp_patches(apply_camera_effects(patches, random), offsets, PATCH_PX, OBJECT_PX, random)
        order = torch.randperm(random.count, generator=self.generator, device=self.generator.device)
        return VerifierSamples(convert_to_uint8(patches)[order], is_ball[order], offsets[order])

    def generate_search_windows(self, count: int, window: SearchWindow) -> UInt8Array:
        """Return `count` positives in the format of `BallSampler.extract_windows`.

        They are offset by up to half a step of the scale pyramid, in position and in scale.
        """
        half_steps = 1 / window.object_px, 1 / window.object_px, 2 ** (0.5 / LEVELS_PER_OCTAVE) - 1
        windows = []
        for start in range(0, count, _WINDOW_BATCH_SIZE):
            random = BatchRandom(self.generator, min(_WINDOW_BATCH_SIZE, count - start))
            offsets = torch.stack([random.sample_uniform(-step, step).flatten() for step in half_steps], dim=1)
            patches = apply_camera_effects(
                self._generate_balls(random.count, self._surroundings), random, _WINDOW_SEVERITY
            )
            # At twice the resolution and then averaged, as in an image pyramid.
            patches = warp_patches(patches, offsets, 2 * (window.side_px + 2), 2 * window.object_px, random)
            windows.append(convert_to_uint8(functional.avg_pool2d(patches, 2))[:, -1, 1:, 1:])
        return torch.cat(windows).cpu().numpy()

    def _generate_balls(self, count: int, negatives: Tensor) -> Tensor:
        fractions = _PASTED_FRACTION, _RETEXTURED_FRACTION * self._use_designs, _RENDERED_FRACTION * self._use_designs
        pasted, retextured, rendered = (BatchRandom(self.generator, int(fraction * count)) for fraction in fractions)
        unchanged = BatchRandom(self.generator, count - pasted.count - retextured.count - rendered.count)
        parts = [convert_to_float(unchanged.sample_rows(self._balls))]
        if retextured.count:
            parts.append(compositing.retexture_balls(self._sample_complete_balls(retextured), retextured))
        for random, composite in ((pasted, compositing.paste_balls), (rendered, compositing.render_balls)):
            if random.count:
                parts.append(
                    composite(self._sample_complete_balls(random), self._sample_backgrounds(negatives, random), random)
                )
        return torch.cat(parts)

    def _sample_complete_balls(self, random: BatchRandom) -> Tensor:
        return convert_to_float(self._balls[random.sample_rows(self._complete_indices)])

    def _sample_backgrounds(self, negatives: Tensor, random: BatchRandom) -> Tensor:
        is_negative = random.sample_mask(_NEGATIVE_BACKGROUND_PROBABILITY)
        return convert_to_float(
            torch.where(is_negative, random.sample_rows(negatives), random.sample_rows(self._surroundings))
        )
