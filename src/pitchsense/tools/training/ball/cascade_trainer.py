"""Training of the ball detector's soft cascade, with hard negative mining. The constants were chosen by hand."""

from dataclasses import replace
from functools import partial

import numpy as np

from pitchsense.common.array_types import Float64Array, UInt8Array
from pitchsense.common.progress import ProgressCallback
from pitchsense.tools.training.ball.boosting import BoostingStageParams, CascadeBooster
from pitchsense.tools.training.ball.haar_features import compute_binned_features, make_random_feature_pool
from pitchsense.tools.training.ball.sampler import BallSampler, CircleProposer
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.cascade_search import scan_pyramid
from pitchsense.vision.ball.model import SearchWindow
from pitchsense.vision.ball.scale_pyramid import get_scale_pyramid
from pitchsense.vision.ball.soft_cascade import SoftCascade

DEFAULT_SEARCH_WINDOW = SearchWindow(side_px=14, object_px=7, rank_bias=1.0, seed_tree_count=16)

_FEATURE_POOL_SIZE, _TREE_DEPTH = 4000, 2
_NEGATIVES_PER_IMAGE = 30
# Several windows cover each ball, so some may be rejected. The early stages reject more, which saves the most time.
_STAGES = (
    BoostingStageParams(4, features_per_tree=4000, max_miss_fraction=0.06, shrinkage=0.8),
    BoostingStageParams(4, features_per_tree=4000, max_miss_fraction=0.045, shrinkage=0.8),
    BoostingStageParams(8, features_per_tree=2000, max_miss_fraction=0.024, shrinkage=0.7),
    BoostingStageParams(16, features_per_tree=1000, max_miss_fraction=0.018, shrinkage=0.6),
    BoostingStageParams(32, features_per_tree=500, max_miss_fraction=0.012),
    BoostingStageParams(64, max_miss_fraction=0.009),
    BoostingStageParams(64, max_miss_fraction=0.003),
)
_SAMPLES_PER_POSITIVE = 0.5  # That each tree's splits are fitted to.
# Both are interpolated linearly by tree index. Lower thresholds at the late trees, which few windows reach, keep
# unusual balls for the verifier.
_SLACKS_BY_TREE = (16, 0.0), (64, 1.0), (192, 2.3)
_MARGINS_BY_TREE = (0, 0.5), (3, 1.0), (16, 1.5)


def find_accepted_windows(cascade: SoftCascade, window: SearchWindow, image: CameraImage) -> Float64Array:
    """Return the circles of all windows in `image` that pass `cascade`."""
    return scan_pyramid(cascade, get_scale_pyramid(image, window))


def shift_rejection_thresholds(cascade: SoftCascade, margin_count: float) -> SoftCascade:
    """Return `cascade` with thresholds that are higher by `margin_count` margins, or lower if it is negative."""
    return cascade.raise_thresholds(_MARGINS_BY_TREE, margin_count)


def train_cascade(
    sampler: BallSampler,
    positives: UInt8Array,
    image_count: int,
    rng: np.random.Generator,
    report_progress: ProgressCallback,
) -> SoftCascade:
    """The first stage's negatives are random. Each later stage adds false positives of the stages before it."""
    window = sampler.window
    pool = make_random_feature_pool(_FEATURE_POOL_SIZE, window.side_px, rng)
    booster = CascadeBooster(pool, compute_binned_features(pool, positives, window), _TREE_DEPTH, rng)
    propose_circles: CircleProposer | None = None
    for stage_index, stage_params in enumerate(_STAGES):
        report_progress("training the cascade", 0.05 + 0.035 * stage_index)
        negatives = sampler.sample_negatives(
            image_count, propose_circles, _NEGATIVES_PER_IMAGE, sampler.extract_windows
        )
        booster.add_negatives(compute_binned_features(pool, negatives, window))
        booster.train_stage(replace(stage_params, samples_per_tree=round(_SAMPLES_PER_POSITIVE * len(positives))))
        propose_circles = partial(find_accepted_windows, booster.build_cascade(), window)
    return booster.build_cascade().raise_thresholds(_SLACKS_BY_TREE, -1)
