"""The `paper` preset: the detector of the color-free ball tracker, as published.

It is one Discrete AdaBoost classifier of decision stumps over Viola-Jones features, with no cascade and no verifier.
The window side, the variance normalization, the stump count and the negative count are the paper's. The other
constants were chosen by hand.
"""

from functools import partial

import numpy as np

from pitchsense.common.array_types import UInt8Array
from pitchsense.common.progress import ProgressCallback
from pitchsense.tools.training.ball.boosting import BoostingStageParams, CascadeBooster
from pitchsense.tools.training.ball.cascade_trainer import find_accepted_windows
from pitchsense.tools.training.ball.haar_features import compute_binned_features, make_viola_jones_feature_pool
from pitchsense.tools.training.ball.sampler import BallSampler, CircleProposer
from pitchsense.vision.ball.model import BallModel, BallModelMetadata, SearchWindow
from pitchsense.vision.ball.soft_cascade import REJECTED_SCORE, SoftCascade

PAPER_SEARCH_WINDOW = SearchWindow(side_px=19, object_px=15, contrast="deviation")
_STUMP_COUNT = 137
_NEGATIVE_COUNT = 5000
_MINING_STUMP_COUNT = 30  # Of the preliminary classifier that mines hard negatives.
_NEGATIVES_PER_IMAGE = 50
_SAMPLES_PER_STUMP = 20_000


def sample_paper_windows(
    sampler: BallSampler, mining_classifier: SoftCascade | None, effort: float = 1.0
) -> tuple[UInt8Array, UInt8Array]:
    """Return the positives, which are each labelled ball and its mirror image, and the negatives.

    The negatives are random crops. Given `mining_classifier`, half of them are its false positives instead.
    """
    positives = np.concatenate([sampler.extract_windows(image, circle) for image, circle in sampler.iter_balls()])
    mirrored_positives = np.roll(positives[:, :, ::-1], -1, axis=2)  # The extra column stays on the right.
    proposers: list[CircleProposer | None] = [None]
    if mining_classifier:
        proposers.append(partial(find_accepted_windows, mining_classifier, sampler.window))
    image_count = max(round(_NEGATIVE_COUNT * effort) // len(proposers) // _NEGATIVES_PER_IMAGE, 2)
    negatives = [
        sampler.sample_negatives(image_count, propose, _NEGATIVES_PER_IMAGE, sampler.extract_windows, augment=False)
        for propose in proposers
    ]
    return np.concatenate((positives, mirrored_positives)), np.concatenate(negatives)


def train_paper_model(
    sampler: BallSampler, category: str, effort: float, rng: np.random.Generator, report_progress: ProgressCallback
) -> BallModel:
    pool = make_viola_jones_feature_pool(PAPER_SEARCH_WINDOW.side_px)
    features_per_stump = round(len(pool.weights) * min(effort, 1))

    def train_classifier(stump_count: int, mining_classifier: SoftCascade | None) -> SoftCascade:
        positives, negatives = sample_paper_windows(sampler, mining_classifier, effort)
        booster = CascadeBooster(pool, compute_binned_features(pool, positives, PAPER_SEARCH_WINDOW), 1, rng)
        booster.add_negatives(compute_binned_features(pool, negatives, PAPER_SEARCH_WINDOW))
        booster.train_stage(
            BoostingStageParams(stump_count, features_per_stump, samples_per_tree=_SAMPLES_PER_STUMP, is_discrete=True)
        )
        classifier = booster.build_cascade()
        # No early rejection: the weighted majority of all stumps decides.
        classifier.rejection_thresholds[:-1], classifier.rejection_thresholds[-1] = REJECTED_SCORE, 0
        return classifier

    report_progress("boosting a preliminary detector to mine hard negatives", 0.05)
    preliminary_classifier = train_classifier(_MINING_STUMP_COUNT, None)
    report_progress("boosting", 0.3)
    final_classifier = train_classifier(_STUMP_COUNT, preliminary_classifier)
    return BallModel(BallModelMetadata(category=category, window=sampler.window), final_classifier, None)
