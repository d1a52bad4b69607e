"""Detection of balls of any color in one image.

1. Proposal: the soft cascade scans a scale pyramid, within the size prior, and NMS keeps the best few windows.
2. Verification: a convolutional network scores a patch around each proposal, and regresses its center and radius.
3. Calibration: score_calibration converts the network's score to log odds, and a second NMS removes duplicates.

All constants were chosen by hand.
"""

from functools import partial

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import Params, declare_number, declare_parameter
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import CIRCLE_RADIUS, CIRCLE_SCORE, CIRCLE_SIZE, BallCandidates, ClassBoxes
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stage import Stage
from pitchsense.vision.ball.cascade_search import scan_pyramid
from pitchsense.vision.ball.model import CORRECTION_UNIT, OBJECT_PX, BallModel, load_ball_model
from pitchsense.vision.ball.scale_pyramid import LEVEL_DIAMETER, ScalePyramid, get_scale_pyramid
from pitchsense.vision.ball.search_focus import SearchFocus
from pitchsense.vision.ball.size_prior import BallSizePrior
from pitchsense.vision.common.boxes import CIRCLE_CENTER, convert_boxes_to_circles
from pitchsense.vision.common.image_pyramid import get_channel_pyramids
from pitchsense.vision.common.nms import suppress_circles
from pitchsense.vision.common.patches import extract_circle_patches
from pitchsense.vision.common.score_calibration import convert_to_probabilities
from pitchsense.vision.objects.parameters import MODEL_CHOICES
from pitchsense.vision.objects.sources import BoxSource, ModelLoader, is_pitchsense_model

_REVERIFICATION_LOG_ODDS = 3.0  # A candidate whose log odds have a smaller magnitude is verified a second time.
_PROPOSAL_IOU_THRESHOLD, _DUPLICATE_IOU_THRESHOLD = 0.35, 0.12
_DUPLICATE_CONTAINMENT_THRESHOLD = 0.8
_VOTING_TEMPERATURE = 1.0
_MAX_DELTA = 0.5  # Limits the regression: in radii for the center, and in log radius for the size.
# The verifier's outputs: the score, the offset of the center in u and v, and the change of the log radius.
_OUTPUT_SCORE, _OUTPUT_CENTER_DELTA, _OUTPUT_LOG_RADIUS_DELTA = 0, slice(1, 3), 3


class BallDetectorParams(Params):
    model: str = declare_parameter("default", f"The ball model: {MODEL_CHOICES}.")
    threshold: float = declare_number(0.3, 0, 1, "Minimum score of a ball detection.")
    size_tolerance: float = declare_number(
        1.45, 1.15, 10, "Factor by which a ball's diameter may differ from the one that camera geometry predicts."
    )
    aloft_px: float = declare_number(
        30.0, 12, 4096, "With camera geometry, the minimum diameter at which a ball is also searched for in the air."
    )
    aloft_threshold: float = declare_number(0.95, 0, 1, "Minimum score of an airborne ball.")
    full_search_interval: int = declare_number(
        4, 1, 30, "While one confident ball is in view, every Nth image is searched in full, and the others around it."
    )
    size_range_px: tuple[float, float] | None = declare_parameter(
        None, "Without camera geometry, the minimum and maximum ball diameter."
    )


def select_size_prior(
    params: BallDetectorParams, model: BallModel | None, radius_m: float, image: CameraImage
) -> BallSizePrior | None:
    """Return the prior from the first available source: camera geometry, `size_range_px`, or the model's sizes."""
    height_px = len(image.image)
    if geometry := image.geometry:
        arguments = radius_m, params.size_tolerance, params.aloft_px
        return image.get_or_compute(
            ("size_prior", *arguments), lambda: BallSizePrior.from_geometry(geometry, *arguments)
        )
    if params.size_range_px:
        return BallSizePrior(height_px, np.array([params.size_range_px] * 2))
    sizes = model.metadata.sizes if model else ()
    return BallSizePrior(height_px, np.array(sizes) * height_px) if sizes else None


def propose_ball_candidates(
    model: BallModel, image: CameraImage, size_prior: BallSizePrior | None, max_count: int
) -> Float64Array:
    """Return the cascade's best windows as circles, after NMS so that one object does not fill the whole list."""
    pyramid = get_scale_pyramid(image, model.metadata.window)
    windows = _scan_within_prior(model, pyramid, size_prior) if size_prior else scan_pyramid(model.cascade, pyramid)
    windows[:, CIRCLE_SCORE] += pyramid.window.rank_bias * np.log(windows[:, CIRCLE_RADIUS])
    return suppress_circles(windows, _PROPOSAL_IOU_THRESHOLD, max_count, _VOTING_TEMPERATURE)


def _scan_within_prior(model: BallModel, pyramid: ScalePyramid, size_prior: BallSizePrior) -> Float64Array:
    diameters_px, (ground_cascade, airborne_cascade) = pyramid.levels[:, LEVEL_DIAMETER], model.size_prior_cascades
    if model.metadata.size_prior_search.airborne_factor is None or size_prior.airborne_min_diameter_px == np.inf:
        return scan_pyramid(ground_cascade, pyramid, size_prior.compute_search_bands_px(diameters_px))
    ground_bands_px, airborne_bands_px = size_prior.split_search_bands_px(diameters_px)
    ground_windows = scan_pyramid(ground_cascade, pyramid, ground_bands_px)
    return np.concatenate((ground_windows, scan_pyramid(airborne_cascade, pyramid, airborne_bands_px)))


def verify_ball_candidates(model: BallModel, image: CameraImage, circles: Float64Array) -> Float64Array:
    """Return the circles as the verifier refines them, if the model has one, with calibrated log odds as scores."""
    refined = circles.copy()
    if model.verifier and len(circles):
        channels = get_channel_pyramids(image, model.metadata.window.colour)
        outputs = model.verifier.run(extract_circle_patches(channels, circles, model.patch_px, OBJECT_PX))
        deltas = (CORRECTION_UNIT * outputs).clip(-_MAX_DELTA, _MAX_DELTA)
        refined[:, CIRCLE_CENTER] += circles[:, CIRCLE_RADIUS, None] * deltas[:, _OUTPUT_CENTER_DELTA]
        refined[:, CIRCLE_RADIUS] *= np.exp(deltas[:, _OUTPUT_LOG_RADIUS_DELTA])
        refined[:, CIRCLE_SCORE] = outputs[:, _OUTPUT_SCORE]
    refined[:, CIRCLE_SCORE] = model.calibrate_scores(refined[:, CIRCLE_SCORE], 2 * circles[:, CIRCLE_RADIUS])
    return refined


def suppress_duplicate_balls(circles: Float64Array, max_count: int, voting_temperature: float = 0.0) -> Float64Array:
    """Apply NMS, also to circles inside a ball: a black patch on a near ball resembles a distant ball in shadow."""
    return suppress_circles(
        circles, _DUPLICATE_IOU_THRESHOLD, max_count, voting_temperature, _DUPLICATE_CONTAINMENT_THRESHOLD
    )


def rank_ball_candidates(model: BallModel, image: CameraImage, size_prior: BallSizePrior | None = None) -> Float64Array:
    """Return every candidate as a circle, by descending log odds."""
    max_count = (model.metadata.size_prior_search if size_prior else model.metadata).max_candidate_count
    circles = verify_ball_candidates(model, image, propose_ball_candidates(model, image, size_prior, max_count))
    if model.verifier and len(uncertain := np.flatnonzero(np.abs(circles[:, CIRCLE_SCORE]) < _REVERIFICATION_LOG_ODDS)):
        # The first pass has refined the circles, so the patches of the second are better centered.
        weights = np.full(CIRCLE_SIZE, model.metadata.second_pass_weight)
        weights[CIRCLE_SCORE] = 0.5
        second_circles = verify_ball_candidates(model, image, circles[uncertain])
        circles[uncertain] = (1 - weights) * circles[uncertain] + weights * second_circles
    return suppress_duplicate_balls(circles, max_count, _VOTING_TEMPERATURE)


def detect_balls(model: BallModel, image: CameraImage, size_prior: BallSizePrior | None = None) -> Float64Array:
    """Return every candidate as a circle, by descending probability."""
    circles = rank_ball_candidates(model, image, size_prior)
    circles[:, CIRCLE_SCORE] = convert_to_probabilities(circles[:, CIRCLE_SCORE])
    return circles


def load_cascade_model(params: BallDetectorParams, loader: ModelLoader) -> BallModel | None:
    """Return None if `params.model` selects the user's own detector, which has no cascade or verifier."""
    return loader.load_model(load_ball_model, params.model) if is_pitchsense_model(params.model) else None


class BallDetector(Stage):
    """The stage that turns an image into ball candidates above the score thresholds."""

    def __init__(
        self, params: BallDetectorParams, model: BallModel | None, game: GameParams, box_source: BoxSource | None = None
    ) -> None:
        """The boxes of `box_source`, in each image for which it has any result, replace those of `model`."""
        super().__init__()
        self._params, self._model, self._radius_m, self._box_source = params, model, game.ball_radius_m, box_source
        self._focus = SearchFocus(params.full_search_interval)

    def step(self, image: CameraImage) -> BallCandidates:
        size_prior = select_size_prior(self._params, self._model, self._radius_m, image)
        boxes = self._box_source.detect_boxes(image) if self._box_source else None
        if boxes is not None or not self._model:
            circles = self._convert_boxes(boxes or ClassBoxes(), image, size_prior)
        else:
            search = partial(self._search_image, self._model, image)
            circles = self._focus.search_image(image, size_prior, search) if size_prior else search(None)
        return BallCandidates(image.stamp_ns, image.camera, circles)

    def _search_image(self, model: BallModel, image: CameraImage, size_prior: BallSizePrior | None) -> Float64Array:
        params, circles = self._params, detect_balls(model, image, size_prior)
        circles = circles[circles[:, CIRCLE_SCORE] >= params.threshold]
        if size_prior and image.geometry and len(circles):
            circles = circles[size_prior.is_on_ground(circles) | (circles[:, CIRCLE_SCORE] >= params.aloft_threshold)]
        return circles

    def _convert_boxes(self, boxes: ClassBoxes, image: CameraImage, size_prior: BallSizePrior | None) -> Float64Array:
        params, circles = self._params, convert_boxes_to_circles(boxes.boxes, image.image.shape)
        circles = suppress_duplicate_balls(circles[circles[:, CIRCLE_SCORE] >= params.threshold], len(circles))
        if size_prior and image.geometry:
            self._count_oversized_balls(circles[~size_prior.is_on_ground(circles)])
        elif size_prior and params.size_range_px:
            circles = circles[size_prior.is_size_plausible(circles)]
        return circles

    def _count_oversized_balls(self, circles: Float64Array) -> None:
        """They remain candidates, but the tracker gives them no position on the ground."""
        for diameter_px in 2 * circles[:, CIRCLE_RADIUS]:
            self.dropped["oversized_ball"] += 1
            self.drop_details.setdefault(
                "oversized_ball",
                f"a ball box of {diameter_px:.0f} px is too large for a ball on the ground with game.ball_radius_m "
                f"{self._radius_m:g} and ball_detector.size_tolerance {self._params.size_tolerance:g}",
            )
