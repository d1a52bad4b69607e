"""Fits a platform's `sensors` and `odometry` parameters to recordings, for `calibrate sensors`."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pitchsense.common.errors import InputError
from pitchsense.common.progress import ProgressCallback
from pitchsense.geometry.sensor_noise import NO_RANGE_CORRECTION
from pitchsense.io.loader import open_recording
from pitchsense.tools.calibration.localized_segments import LocalizedSegment, extract_localized_segments
from pitchsense.tools.calibration.sensor_noise import (
    evaluate_sensor_parameters,
    fit_sensor_parameters,
    get_fitted_parameters,
)


class SensorCalibration(NamedTuple):
    platform: str
    segments: list[LocalizedSegment]
    initial_parameters: dict[str, float]
    fitted_parameters: dict[str, float]

    def compute_metrics(self, parameters: dict[str, float]) -> dict[str, float]:
        """Return how well `parameters` model the segments that were fitted."""
        return evaluate_sensor_parameters(self.segments, parameters).compute_metrics()


def calibrate_sensors(
    paths: Sequence[Path],
    parameter_file: Path | None,
    use_truth: bool,
    duration_s: float,
    round_count: int,
    report_progress: ProgressCallback,
) -> SensorCalibration:
    """Fit the parameters to about `duration_s` of segments in which a robot is localized."""
    segments: list[LocalizedSegment] = []
    for path in paths:
        report_progress(f"localizing in {path.name}", 0)
        loaded = open_recording(path, parameter_file, NO_RANGE_CORRECTION)
        segments += extract_localized_segments(loaded if use_truth else loaded._replace(truth=None))
    if not segments:
        raise InputError(paths[0], "no robot in it stays localized for 5 s: check game.field and platform")
    segments = _sample_segments(segments, duration_s)
    player = segments[0].context.config.team.player
    config = open_recording(paths[0], parameter_file).recording.get_context(player).config
    initial_parameters = get_fitted_parameters(config, any(segment.uses_ground_projection for segment in segments))
    fitted_parameters = fit_sensor_parameters(segments, initial_parameters, round_count, report_progress)
    return SensorCalibration(config.platform, segments, initial_parameters, fitted_parameters)


def _sample_segments(segments: list[LocalizedSegment], duration_s: float) -> list[LocalizedSegment]:
    """Draw segments without replacement until their total duration reaches `duration_s`."""
    shuffled = [segments[index] for index in np.random.default_rng(0).permutation(len(segments))]
    totals_s = accumulate(segment.duration_s for segment in shuffled)
    return shuffled[: 1 + sum(total_s < duration_s for total_s in totals_s)]
