"""Finds the single fault of the field, a camera's pose or its lens that best explains the lines in a snapshot.

The configured setup is the null hypothesis. An alternative replaces it only if it leaves under half as many line
pixels unexplained. The alternatives form a coarse grid, and the localizer's own estimates refine the best.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pitchsense.common.resources import get_share_directory
from pitchsense.geometry.camera_mount import MAX_CORRECTION_DEG
from pitchsense.geometry.field_model import load_field
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.diagnostics.line_fit import LineFit, LineFitter, SetupHypothesis

# All chosen by hand.
_MIN_PIXEL_COUNT = 200
MIN_RELIABLE_SCORE = 0.75
_MAX_SEARCHED_SCORE = 0.9  # Above it, the localizer has corrected the camera's pose by itself.
_DECISIVE_MISFIT_FACTOR, _SCORE_TOLERANCE = 2.0, 0.02
_HEIGHT_SCALES = 0.75, 1.35, 0.55, 1.8, 2.4, 0.4, 3.2
_PITCHES_DEG = 5, -5, 10, -10, 16, -16, 23, -23
_ROLLS_DEG = 9, -9
_FOCAL_SCALES = 0.75, 1.33, 0.5, 2
_MIN_SIGNIFICANCE_SDS = 3
_MAX_LOG_HEIGHT_SD = 0.02  # Beyond it, the estimate is mostly the prior.


class Estimate(NamedTuple):
    value: float
    sd: float

    def exceeds_limit(self, limit: float) -> bool:
        return abs(self.value) > max(limit, _MIN_SIGNIFICANCE_SDS * self.sd)


class LineDiagnosis(NamedTuple):
    best: LineFit  # The configured setup's, unless an alternative is decisively better.
    configured_score: float
    alternatives: list[LineFit]  # Others that fit about as well as `best`, or better.

    @property
    def has_lines(self) -> bool:
        return self.best.pixel_count >= _MIN_PIXEL_COUNT

    @property
    def is_reliable(self) -> bool:
        """Whether `best` explains the lines, so that its estimates can be used."""
        return self.has_lines and self.best.is_localized and self.best.score >= MIN_RELIABLE_SCORE

    def get_mount_error(self, camera: str, key: str) -> Estimate:
        """Return the localizer's estimate `key` for the frame id `camera`, plus the hypothesis's own offset."""
        hypothesis, estimates = self.best.hypothesis, self.best.diagnostics.estimates
        offsets = {"height_scale_error": math.log(hypothesis.height_scale)}
        if camera == hypothesis.camera:
            offsets |= {"pitch_error_deg": hypothesis.pitch_deg, "roll_error_deg": hypothesis.roll_deg}
        value = offsets.get(key, 0.0) + estimates.get(f"{camera}.{key}", 0.0)
        return Estimate(value, estimates.get(f"{camera}.{key}.sd", math.inf))

    def is_height_determined(self, camera: str) -> bool:
        return self.is_reliable and self.get_mount_error(camera, "height_scale_error").sd < _MAX_LOG_HEIGHT_SD

    def get_corrected_setup(self, camera: str) -> SetupHypothesis:
        """Return the best hypothesis, refined by the estimates for `camera`. Unless reliable, the configured setup."""
        if not self.is_reliable:
            return SetupHypothesis()
        hypothesis = self.best.hypothesis if self.best.hypothesis.camera == camera else SetupHypothesis(camera=camera)
        return replace(
            hypothesis,
            height_scale=math.exp(self.get_mount_error(camera, "height_scale_error").value),
            pitch_deg=_clip_angle_deg(self.get_mount_error(camera, "pitch_error_deg").value),
            roll_deg=_clip_angle_deg(self.get_mount_error(camera, "roll_error_deg").value),
        )


def _clip_angle_deg(angle_deg: float) -> float:
    return min(max(angle_deg, -MAX_CORRECTION_DEG), MAX_CORRECTION_DEG)


def diagnose_lines(fitter: LineFitter, robot: StageContext, cameras: list[str]) -> LineDiagnosis:
    """`cameras` are the frame ids of the fitter's images."""
    configured = fitter.fit_lines(SetupHypothesis())
    assert configured
    if robot.config.kalman_localizer.initial_pose:
        min_score = configured.score - _SCORE_TOLERANCE  # With a correct initial pose, the estimates converge sooner.
        configured = fitter.fit_lines(SetupHypothesis(uses_initial_pose=True), min_score) or configured
    if configured.pixel_count < _MIN_PIXEL_COUNT:
        return LineDiagnosis(configured, configured.score, [])
    hypotheses = list(_iter_field_hypotheses(robot))
    if configured.score < _MAX_SEARCHED_SCORE:
        hypotheses = [SetupHypothesis(uses_odometry=False), *hypotheses, *_iter_camera_hypotheses(cameras)]
    fits: list[LineFit] = []
    for hypothesis in hypotheses:
        best = _select_best_fit(configured, fits)
        fit = fitter.fit_lines(hypothesis, max(best.score - _SCORE_TOLERANCE, MIN_RELIABLE_SCORE))
        if fit and fit.pixel_count >= configured.pixel_count / 2:  # Rotated images have pixels of their own.
            fits.append(fit)
    best = _select_best_fit(configured, fits)
    alternatives = [fit for fit in fits if fit is not best and fit.score >= best.score - _SCORE_TOLERANCE]
    return LineDiagnosis(best, configured.score, alternatives)


def _select_best_fit(configured: LineFit, fits: list[LineFit]) -> LineFit:
    max_misfit = (1 - configured.score - _SCORE_TOLERANCE) / _DECISIVE_MISFIT_FACTOR
    decisive_fits = (fit for fit in fits if fit.is_localized and 1 - fit.score <= max_misfit)
    return max(decisive_fits, key=lambda fit: fit.score, default=configured)


def _iter_field_hypotheses(robot: StageContext) -> Iterator[SetupHypothesis]:
    """Yield the bundled fields, but none with the same lines as the configured one or an earlier one."""
    known_strokes = {robot.field.strokes.tobytes()}
    for name in sorted(path.stem for path in (get_share_directory() / "config" / "fields").glob("*.yaml")):
        if (strokes := load_field(name).strokes.tobytes()) not in known_strokes:
            known_strokes.add(strokes)
            yield SetupHypothesis(field_name=name)


def _iter_camera_hypotheses(cameras: list[str]) -> Iterator[SetupHypothesis]:
    yield from (SetupHypothesis(height_scale=scale) for scale in _HEIGHT_SCALES)
    for camera in cameras:
        yield SetupHypothesis(camera=camera, is_upside_down=True)
        yield from (SetupHypothesis(camera=camera, pitch_deg=angle_deg) for angle_deg in _PITCHES_DEG)
        yield from (SetupHypothesis(camera=camera, roll_deg=angle_deg) for angle_deg in _ROLLS_DEG)
        yield from (SetupHypothesis(camera=camera, focal_scale=scale) for scale in _FOCAL_SCALES)
