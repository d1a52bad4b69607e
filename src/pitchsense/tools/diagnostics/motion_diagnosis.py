"""Decides whether the ground's motion in one camera's images confirms odometry, at any latency of the images.

The camera's geometry is first corrected by the field lines, so that a fault of the camera is not taken for odometry's.
"""

import cmath
import math
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from pitchsense.config.robot import RobotConfig
from pitchsense.tools.diagnostics.line_diagnosis import LineDiagnosis
from pitchsense.tools.diagnostics.line_fit import LineFitter, SetupHypothesis, compute_median_height_m
from pitchsense.tools.diagnostics.motion_comparison import ComponentFit, MotionComparison, iter_comparisons
from pitchsense.tools.diagnostics.visual_odometry import iter_visual_steps

# All chosen by hand. The total disagreement that noise and drift explain: a constant, and a part for each second.
_NOISE_M, _NOISE_CAMERA_HEIGHTS_PER_S, _NOISE_RAD, _NOISE_RADPS = 0.1, 0.1, 0.15, 0.06
_MIN_COHERENCE = 0.85
_MAX_SCALE_FACTOR, MAX_DIRECTION_ERROR_DEG = 1.6, 35
GROSS_SCALE_FACTOR = 5  # No error of the camera's pose or of the optical flow explains this.
_GROSS_RESIDUAL_FACTOR, _MIN_EXTENT_FACTOR = 3, 0.75  # On the noise.
_MIN_LATENCY_S, _MAX_LATENCY_S = -0.11, 0.31  # The localizer estimates a latency in this range.
_MAX_LATE_COST_RATIO = 0.6  # A latency outside that range must fit this much better.
_MAX_LOG_ODOMETRY_SCALE, _MIN_LOG_FIELD_SCALE = 0.12, 0.2


class Verdict(Enum):
    CONFIRMED = auto()
    NO_MOTION = auto()
    UNCLEAR = auto()
    FROZEN = auto()
    WRONG_SCALE = auto()
    WRONG_DIRECTION = auto()
    UNRELATED = auto()


_CONSISTENT_VERDICTS = {Verdict.CONFIRMED, Verdict.NO_MOTION}


class Assessment(NamedTuple):
    comparison: MotionComparison
    translation: Verdict
    rotation: Verdict
    cost: float  # The visual motion that no k explains, over the noise.

    @property
    def is_consistent(self) -> bool:
        return {self.translation, self.rotation} <= _CONSISTENT_VERDICTS


class MotionDiagnosis(NamedTuple):
    best: Assessment | None  # None if too few images could be tracked.
    is_late: bool = False  # `best` is consistent, but at a latency that the localizer cannot estimate.
    is_upside_down: bool = False  # `best` is consistent, but only with rotated images.
    # The real field over the configured one, if odometry confirms the camera's height where the lines contradict it.
    field_scale: float | None = None


def diagnose_motion(fitter: LineFitter, lines: LineDiagnosis, camera: str, config: RobotConfig) -> MotionDiagnosis:
    """`camera` is a frame id."""
    setup = lines.get_corrected_setup(camera)
    diagnosis = _assess_setup(fitter, setup, camera, config)
    if not (assessment := diagnosis.best):
        return diagnosis
    if abs(math.log(setup.height_scale)) > _MIN_LOG_FIELD_SCALE:
        translation = assessment.comparison.translation
        scales = abs(translation.ratio), abs(translation.ratio) / setup.height_scale
        corrected_error, reported_error = (abs(math.log(max(scale, 1e-9))) for scale in scales)
        is_field_scaled = reported_error < _MAX_LOG_ODOMETRY_SCALE and corrected_error > _MIN_LOG_FIELD_SCALE
        if is_field_scaled and translation.coherence > _MIN_COHERENCE:
            diagnosis = _assess_setup(fitter, replace(setup, height_scale=1.0), camera, config)
            return diagnosis._replace(field_scale=1 / setup.height_scale)
    if not (assessment.is_consistent or lines.is_reliable):
        best = _assess_setup(fitter, SetupHypothesis(camera=camera, is_upside_down=True), camera, config).best
        if best and best.is_consistent and Verdict.CONFIRMED in (best.translation, best.rotation):
            return MotionDiagnosis(best, is_upside_down=True)
    return diagnosis


def _assess_setup(fitter: LineFitter, setup: SetupHypothesis, camera: str, config: RobotConfig) -> MotionDiagnosis:
    """Odometry passes if it passes at any latency that the localizer can estimate."""
    images = [image for image in fitter.list_images(setup) if image.camera == camera]
    if not (visual_steps := list(iter_visual_steps(images, fitter.detector))):
        return MotionDiagnosis(None)
    height_m = compute_median_height_m(images)
    comparisons = iter_comparisons(fitter.odometry, images, visual_steps, config.odometry)
    assessments = sorted((_assess_comparison(each, height_m) for each in comparisons), key=lambda each: each.cost)
    configured_latency_s = config.camera.get_latency_s(camera) + config.odometry.lag_s
    plausible = [
        each
        for each in assessments
        if _MIN_LATENCY_S < each.comparison.latency_s - configured_latency_s < _MAX_LATENCY_S
    ]
    if not plausible:
        return MotionDiagnosis(None)
    if consistent := next((each for each in plausible if each.is_consistent), None):
        return MotionDiagnosis(consistent)
    if assessments[0].is_consistent and assessments[0].cost < _MAX_LATE_COST_RATIO * plausible[0].cost:
        return MotionDiagnosis(assessments[0], is_late=True)
    return MotionDiagnosis(plausible[0])


def _assess_comparison(comparison: MotionComparison, camera_height_m: float) -> Assessment:
    noise_m = _NOISE_M + _NOISE_CAMERA_HEIGHTS_PER_S * camera_height_m * comparison.duration_s
    noise_rad = _NOISE_RAD + _NOISE_RADPS * comparison.duration_s
    components = (comparison.translation, noise_m), (comparison.rotation, noise_rad)
    translation, rotation = (_classify_component(fit, noise) for fit, noise in components)
    cost = sum(fit.visual_total * math.sqrt(1 - fit.coherence**2) / noise for fit, noise in components)
    return Assessment(comparison, translation, rotation, cost)


def _classify_component(fit: ComponentFit, noise: float) -> Verdict:
    is_coherent = fit.coherence > _MIN_COHERENCE
    is_scale_right = 1 / _MAX_SCALE_FACTOR < abs(fit.ratio) < _MAX_SCALE_FACTOR
    is_direction_right = abs(math.degrees(cmath.phase(fit.ratio))) < MAX_DIRECTION_ERROR_DEG
    if is_coherent and is_scale_right and is_direction_right and fit.odometry_total > noise / 2:
        return Verdict.CONFIRMED
    if fit.residual_total < noise:
        return Verdict.NO_MOTION
    if GROSS_SCALE_FACTOR * fit.odometry_total < fit.visual_total and not is_coherent:
        if fit.visual_extent > _MIN_EXTENT_FACTOR * noise:
            return Verdict.FROZEN
    elif fit.odometry_total > GROSS_SCALE_FACTOR * max(fit.visual_total, noise / 2):
        return Verdict.WRONG_SCALE
    elif is_coherent:
        return Verdict.WRONG_SCALE if is_direction_right else Verdict.WRONG_DIRECTION
    return Verdict.UNRELATED if fit.residual_total > _GROSS_RESIDUAL_FACTOR * noise else Verdict.UNCLEAR
