"""The ball tracker stage: one condensation tracker for each camera, and ranging of the balls that it reports.

For each image, particle_filter yields an estimate. The verifier scores it, it is merged with the detector's candidates,
and image_track selects the tracked ball among them. Only circles that pass a score threshold in the current image are
reported, so an occluded ball is predicted but not reported.

The particles are weighted by the model's cascade. With the user's own detector there is none, so image_track selects
among that detector's candidates alone.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.model_names import EXTERNAL_MODEL
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import CIRCLE_RADIUS, CIRCLE_SCORE, CIRCLE_SIZE, BallCandidates, BallPercepts
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stage import Stage
from pitchsense.types.stamped import NS_PER_S
from pitchsense.vision.ball.camera_motion import CameraMotionEstimator
from pitchsense.vision.ball.detector import (
    BallDetector,
    BallDetectorParams,
    select_size_prior,
    suppress_duplicate_balls,
    verify_ball_candidates,
)
from pitchsense.vision.ball.image_track import ImageTrack
from pitchsense.vision.ball.model import BallModel
from pitchsense.vision.ball.particle_filter import CIRCLE, BallParticleFilter
from pitchsense.vision.ball.ranging import estimate_ball_positions
from pitchsense.vision.ball.search_focus import is_decided
from pitchsense.vision.ball.size_prior import BallSizePrior
from pitchsense.vision.ball.tracker_parameters import BallTrackerParams
from pitchsense.vision.common.boxes import CIRCLE_GEOMETRY
from pitchsense.vision.common.score_calibration import convert_to_probabilities
from pitchsense.vision.objects.sources import BoxSource

# All chosen by hand.
_MAX_BALLS = 4
_MAX_CAMERAS = 8  # Bounds the memory if a driver keeps changing its frame ID.
_MAX_TIME_STEP_S = 0.7  # The constant-velocity model is not extrapolated further across a gap in the images.
# The deviation of a circle's u, v and radius is _MIN_SD_PX + radius (_SD_RADII + _LOW_SCORE_SD_RADII (1 - score)).
_MIN_SD_PX, _SD_RADII, _LOW_SCORE_SD_RADII = 0.3, 0.05, 0.15


class BallTracker(Stage):
    def __init__(
        self,
        params: BallTrackerParams,
        detector_params: BallDetectorParams,
        model: BallModel | None,
        game: GameParams,
        sensors: SensorModel,
        rng: np.random.Generator,
        box_source: BoxSource | None = None,
    ) -> None:
        """`box_source` is only needed with a model: in an image for which it has a result, the model is not used."""
        super().__init__()
        self._box_source = box_source
        self._params, self._detector_params, self._model = params, detector_params, model
        self._radius_m, self._sensors, self._rng = game.ball_radius_m, sensors, rng
        self._track_ids = itertools.count(1)
        self._trackers: dict[str, _CameraTracker] = {}  # By camera, the most recently used one last.

    def step(self, image: CameraImage, candidates: BallCandidates | None) -> BallPercepts:
        params, tracker = self._params, self._select_tracker(image.camera)
        circles = np.empty((0, CIRCLE_SIZE))
        has_own_detector = not self._model or bool(self._box_source and self._box_source.detect_boxes(image))
        if candidates and (params.use_detector_candidates or has_own_detector):
            circles = candidates.in_image[:_MAX_BALLS]
        size_prior = select_size_prior(self._detector_params, self._model, self._radius_m, image)
        is_searched = candidates is not None and params.use_detector_candidates and params.skip_decided_images
        is_idle = not len(circles) and tracker.track.state is None
        if has_own_detector or (is_searched and (is_idle or is_decided(circles))):
            balls = tracker.select_candidates(image, circles)
        else:
            balls = tracker.step(image, circles, size_prior)
        field_of_view, points = NO_FIELD_OF_VIEW, NO_POINTS
        # An empty result with a field of view is evidence of absence, and the user's node has not seen this image.
        is_skipped = self._detector_params.model == EXTERNAL_MODEL and image.external_boxes is None
        if size_prior and image.geometry and not is_skipped:
            field_of_view = image.geometry.compute_field_of_view(self._sensors.max_range_m)
            points = estimate_ball_positions(
                balls[size_prior.is_on_ground(balls)],
                self._radius_m,
                image.geometry,
                field_of_view,
                self._sensors,
                params.radius_sd_share,
                params.unresolved_shake_share,
            )
        track_id = tracker.track.track_id if len(balls) else 0
        return BallPercepts(
            image.stamp_ns, image.camera, field_of_view, points, balls, _compute_covariances(balls), track_id
        )

    def _select_tracker(self, camera: str) -> _CameraTracker:
        """Return the tracker of `camera`, created if necessary. Evict the least recently used beyond _MAX_CAMERAS."""
        tracker = self._trackers.pop(camera, None) or _CameraTracker(
            self._params, self._detector_params.threshold, self._model, self._track_ids, self._rng
        )
        self._trackers[camera] = tracker
        if len(self._trackers) > _MAX_CAMERAS:
            del self._trackers[next(iter(self._trackers))]
        return tracker


def create_ball_stages(
    model: BallModel | None,
    params: BallDetectorParams,
    use_paper_preset: bool = False,
    seed: int = 0,
    box_source: BoxSource | None = None,
) -> tuple[BallDetector, BallTracker]:
    """Return a detector and a tracker for images without a robot configuration, such as image files."""
    game, tracker_params = GameParams(), BallTrackerParams(preset="paper" if use_paper_preset else "default")
    tracker = BallTracker(tracker_params, params, model, game, SensorModel(), np.random.default_rng(seed))
    return BallDetector(params, model, game, box_source), tracker


class _CameraTracker:
    """The particle filter and the track of one camera."""

    def __init__(
        self,
        params: BallTrackerParams,
        detection_threshold: float,
        model: BallModel | None,
        track_ids: Iterator[int],
        rng: np.random.Generator,
    ) -> None:
        self._params, self._model, self._stamp_ns = params, model, 0
        self._camera_motion = CameraMotionEstimator()
        self.particle_filter = BallParticleFilter(params, model, rng) if model else None
        self.track = ImageTrack(params, detection_threshold, track_ids)

    def step(self, image: CameraImage, candidates: Float64Array, size_prior: BallSizePrior | None) -> Float64Array:
        """Return the circles of the balls in `image`, the tracked one first."""
        params, particle_filter, track = self._params, self.particle_filter, self.track
        assert particle_filter is not None
        if track.state is not None and params.inject_at_prediction and not len(particle_filter.particles):
            particle_filter.inject_particles(image, candidates[:0], track.state, size_prior)
            particle_filter.discard_injected_particles()
        self.predict(image)
        predicted_state = track.state if params.inject_at_prediction else None
        particle_filter.inject_particles(image, candidates, predicted_state, size_prior)
        weights = particle_filter.compute_weights(image, size_prior)
        estimates = self._verify_estimate(image, particle_filter.compute_estimate(image, weights), candidates)
        balls = track.update(image.stamp_ns, suppress_duplicate_balls(np.vstack((estimates, candidates)), _MAX_BALLS))
        is_occluded = track.state is not None and not len(balls)
        if is_occluded and not params.resample_when_occluded:
            particle_filter.discard_injected_particles()
        else:
            particle_filter.resample_particles(weights)
        return balls

    def select_candidates(self, image: CameraImage, candidates: Float64Array) -> Float64Array:
        """Like `step`, without the particles' estimate."""
        if self.particle_filter:
            self.particle_filter.clear_particles()
        self.predict(image)
        return self.track.update(image.stamp_ns, candidates)

    def predict(self, image: CameraImage) -> None:
        """Advance the particles and the track to the time of `image`."""
        elapsed_s = min(max((image.stamp_ns - self._stamp_ns) / NS_PER_S, 0), _MAX_TIME_STEP_S)
        self._stamp_ns = image.stamp_ns
        shift_px = np.zeros(2)
        if self._params.compensate_camera_motion:
            has_particles = bool(self.particle_filter and len(self.particle_filter.particles))
            shift_px = self._camera_motion.update(image, has_particles or self.track.state is not None)
        if self.particle_filter:
            self.particle_filter.predict(elapsed_s, shift_px)
        self.track.predict(image.stamp_ns, elapsed_s, shift_px)

    def _verify_estimate(
        self, image: CameraImage, estimate: tuple[float, ...] | None, candidates: Float64Array
    ) -> Float64Array:
        """Return the verified estimate as one circle with a probability, or no circle if there is nothing new."""
        assert self._model is not None
        if estimate is None and self.track.state is not None and self._model.verifier:
            estimate = *self.track.state[CIRCLE], 0.0  # The verifier may accept a ball that the cascade rejects.
        if estimate is not None:
            *circle, _ = estimate
            differences_px = np.abs(candidates[:, CIRCLE_GEOMETRY] - circle).max(axis=1)
            if not (differences_px < estimate[CIRCLE_RADIUS] / 2).any():  # Otherwise the detector has verified it.
                circles = verify_ball_candidates(self._model, image, np.array([estimate]))
                circles[:, CIRCLE_SCORE] = convert_to_probabilities(circles[:, CIRCLE_SCORE])
                return circles
        return np.empty((0, CIRCLE_SIZE))


def _compute_covariances(circles: Float64Array) -> Float64Array:
    """Return rows of var_u, cov_uv, var_v and var_radius. The verifier localizes a ball with a low score less well."""
    sd_radii = _SD_RADII + _LOW_SCORE_SD_RADII * (1 - circles[:, CIRCLE_SCORE, None])
    return np.square((_MIN_SD_PX + circles[:, CIRCLE_RADIUS, None] * sd_radii) * (1, 0, 1, 1))
