"""Training and fine-tuning of a ball model: first the soft cascade, then the verifier.

The constants were chosen by hand. Each count is that at an effort of 1, and grows with the square root of the effort;
so the number of samples, which is the step count times the batch size, is proportional to the effort.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from pitchsense.common.array_types import UInt8Array
from pitchsense.common.progress import ProgressCallback
from pitchsense.tools.training.ball.cascade_trainer import shift_rejection_thresholds, train_cascade
from pitchsense.tools.training.ball.sample_generator import SampleGenerator
from pitchsense.tools.training.ball.sampler import BallSampler, compute_match_mask
from pitchsense.tools.training.ball.verifier_network import VerifierNetwork
from pitchsense.tools.training.ball.verifier_trainer import VerifierSchedule, train_verifier
from pitchsense.tools.training.torch_support import export_onnx, load_onnx_weights, replace_onnx_weights, select_device
from pitchsense.vision.ball.detector import propose_ball_candidates
from pitchsense.vision.ball.model import PATCH_PX, BallModel, BallModelMetadata, SizePriorSearch
from pitchsense.vision.ball.soft_cascade import SoftCascade
from pitchsense.vision.common.network import Network

_STORED_BALL_COUNT, _CASCADE_POSITIVE_COUNT = 800, 8000
_CASCADE_IMAGE_COUNT, _IMAGES_PER_MINING_ROUND = 250, 250
_BATCH_SIZE, _STEP_COUNT = 128, 2000
_FINE_TUNING_BALL_COUNT, _FINE_TUNING_IMAGE_COUNT, _FINE_TUNING_STEP_COUNT = 200, 150, 200

_MAX_CASCADE_FACTOR = 2.5  # Boosting gains little from more samples.
_MIN_IMAGE_COUNT = 10
_ROUND_COUNT = 4
_CANDIDATES_PER_IMAGE, _RANDOM_NEGATIVES_PER_IMAGE, _RANDOM_IMAGE_FRACTION = 40, 8, 0.2
_MINING_MARGIN_COUNT = -0.25  # Lower thresholds also yield what would pass only under other lighting.
_MAX_CANDIDATE_COUNT = 32
# On the training sets, this proposes 92% of the balls in place of 95%, in a third of the time.
_SIZE_PRIOR_SEARCH = SizePriorSearch(
    max_candidate_count=4, margins_by_tree=((0, 0.15), (3, 0.3), (16, 0.5), (64, 1.3), (191, 2.3)), airborne_factor=2.5
)
# The number of windows grows as 1 / size^2, which adds 2 log(size) to the log odds.
_INITIAL_CALIBRATION = (1.0, -2.0, 0.0, 0.0)

_TRANSFER_RATE_FACTOR, _FINE_TUNING_RATE_FACTOR = 0.5, 0.2
_FINE_TUNED_FRACTION = 0.5  # The result lies between the initial and the fine-tuned weights, which limits forgetting.
# Fine-tuning keeps the cascade, with its thresholds shifted by the first of these that reaches its proposal recall.
_MIN_RECALL_BY_MARGIN_COUNT = {0.0: 0.9, -0.5: 0.7}
_RECALL_LABEL_COUNT = 60


def train_ball_model(
    sampler: BallSampler,
    category: str,
    effort: float,
    rng: np.random.Generator,
    report_progress: ProgressCallback,
    use_designs: bool = True,
    initial_model: BallModel | None = None,
) -> BallModel:
    """Return a new model with uncalibrated scores. With `use_designs`, it also learns generated ball designs.

    The verifier starts from that of `initial_model`, if it is given, and otherwise from random weights.
    """
    report_progress("reading the labelled objects", 0.03)
    factor = effort**0.5
    samples = _create_sample_generator(sampler, round(_STORED_BALL_COUNT * factor), use_designs, rng)
    metadata = BallModelMetadata(
        category=category,
        window=sampler.window,
        calibration=_INITIAL_CALIBRATION,
        max_candidate_count=_MAX_CANDIDATE_COUNT,
        size_prior_search=_SIZE_PRIOR_SEARCH,
        second_pass_weight=1,
    )
    model = BallModel(metadata, _train_cascade(sampler, samples, effort, rng, report_progress), None)
    network = _create_network(sampler.window.channel_count, samples.generator.initial_seed())
    if initial_model:
        network.copy_weights(load_verifier_network(initial_model))
    step_count, batch_size = round(_STEP_COUNT * factor), round(_BATCH_SIZE * factor)
    schedule = VerifierSchedule(
        _ROUND_COUNT, step_count, batch_size, _TRANSFER_RATE_FACTOR if initial_model else 1, False
    )
    mine_negatives = partial(_mine_negatives, model, sampler, round(_IMAGES_PER_MINING_ROUND * factor))
    train_verifier(network, samples, mine_negatives, schedule, report_progress)
    example = torch.zeros((2, sampler.window.channel_count, PATCH_PX, PATCH_PX), dtype=torch.uint8)
    return replace(model, verifier=Network(export_onnx(network, example, {0: "count"})))


def load_verifier_network(model: BallModel) -> VerifierNetwork:
    """Raises ValueError unless `train_ball_model` made the verifier of `model`."""
    if model.verifier is None:
        raise ValueError("the model has no verifier")
    network = _create_network(model.metadata.window.channel_count, seed=0)
    load_onnx_weights(network, model.verifier.onnx_bytes)
    return network


def fine_tune_ball_model(
    initial_model: BallModel,
    sampler: BallSampler,
    effort: float,
    rng: np.random.Generator,
    report_progress: ProgressCallback,
    use_designs: bool = True,
) -> BallModel:
    """Return `initial_model` adapted to the images of `sampler`. Generated designs stand in for its former data."""
    report_progress("reading the labelled objects", 0.03)
    factor, network = effort**0.5, load_verifier_network(initial_model)
    samples = _create_sample_generator(sampler, round(_FINE_TUNING_BALL_COUNT * factor), use_designs, rng)
    model = initial_model.replace_metadata(window=sampler.window, sizes=())
    cascade = _adapt_cascade(model, sampler) or _train_cascade(sampler, samples, effort, rng, report_progress)
    model = replace(model, cascade=cascade)
    step_count, batch_size = round(_FINE_TUNING_STEP_COUNT * factor), round(_BATCH_SIZE * factor)
    schedule = VerifierSchedule(1, step_count, batch_size, _FINE_TUNING_RATE_FACTOR, True)
    mine_negatives = partial(_mine_negatives, model, sampler, round(_FINE_TUNING_IMAGE_COUNT * factor))
    train_verifier(network, samples, mine_negatives, schedule, report_progress)
    for tuned, initial in zip(network.parameters(), load_verifier_network(initial_model).parameters(), strict=True):
        tuned.detach().lerp_(initial.detach(), 1 - _FINE_TUNED_FRACTION)
    assert initial_model.verifier
    return replace(model, verifier=Network(replace_onnx_weights(initial_model.verifier.onnx_bytes, network)))


def _create_network(channel_count: int, seed: int) -> VerifierNetwork:
    with torch.random.fork_rng(devices=()):
        torch.default_generator.manual_seed(seed)
        return VerifierNetwork(channel_count)


def _create_sample_generator(
    sampler: BallSampler, ball_count: int, use_designs: bool, rng: np.random.Generator
) -> SampleGenerator:
    generator = torch.Generator(select_device()).manual_seed(int(rng.integers(2**32)))
    return SampleGenerator(sampler.sample_positives(ball_count), use_designs, generator)


def _train_cascade(
    sampler: BallSampler,
    samples: SampleGenerator,
    effort: float,
    rng: np.random.Generator,
    report_progress: ProgressCallback,
) -> SoftCascade:
    factor = min(effort, effort**0.5, _MAX_CASCADE_FACTOR)
    windows = samples.generate_search_windows(round(_CASCADE_POSITIVE_COUNT * factor), sampler.window)
    image_count = max(round(_CASCADE_IMAGE_COUNT * factor), _MIN_IMAGE_COUNT)
    return train_cascade(sampler, windows, image_count, rng, report_progress)


def _adapt_cascade(model: BallModel, sampler: BallSampler) -> SoftCascade | None:
    """Return the cascade of `model`, or None if it misses too many labels even with lower thresholds."""
    for margin_count, min_recall in _MIN_RECALL_BY_MARGIN_COUNT.items():
        cascade = shift_rejection_thresholds(model.cascade, margin_count)
        is_proposed = []
        for image, circle in sampler.iter_balls(_RECALL_LABEL_COUNT):
            proposals = propose_ball_candidates(
                replace(model, cascade=cascade), image, None, model.metadata.max_candidate_count
            )
            is_proposed.append(compute_match_mask(proposals, circle).any())
        if np.mean(is_proposed) >= min_recall:
            return cascade
    return None


def _mine_negatives(model: BallModel, sampler: BallSampler, image_count: int) -> UInt8Array:
    """Return stored patches of the cascade's false positives, and some random ones."""
    permissive_model = replace(model, cascade=shift_rejection_thresholds(model.cascade, _MINING_MARGIN_COUNT))
    propose = partial(propose_ball_candidates, permissive_model, size_prior=None, max_count=_CANDIDATES_PER_IMAGE)
    random_image_count = max(round(_RANDOM_IMAGE_FRACTION * image_count), 1)
    return np.concatenate(
        (
            sampler.sample_negatives(image_count, propose, _CANDIDATES_PER_IMAGE, sampler.extract_patches),
            sampler.sample_negatives(random_image_count, None, _RANDOM_NEGATIVES_PER_IMAGE, sampler.extract_patches),
        )
    )
