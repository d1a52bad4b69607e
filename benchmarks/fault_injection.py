"""Wrong parameters and corrupted detections, which `tune` and `learn-filter` should correct."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_of_view import FOV_FAR
from pitchsense.geometry.gaussian2d import POINT_COVARIANCE, POINT_X, POINT_Y
from pitchsense.geometry.pose2 import wrap_angle
from pitchsense.geometry.sensor_noise import NO_RANGE_CORRECTION
from pitchsense.io.episodes.description import read_episode_description
from pitchsense.io.episodes.estimates import write_truth
from pitchsense.io.episodes.writer import write_episode
from pitchsense.tools.evaluation.scored_replay import ReplayInputs, load_recording_with_truth
from pitchsense.tools.tuning.search_space import NOISE_PATTERNS, list_tunable_dimensions, match_names
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.sensors import Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped

# The size of each fault is chosen by hand.
_PARAMETER_ERROR_FACTOR = 5
# Above this turn rate, a detection has the bearing that it had _BEARING_DELAY_S earlier.
_FAST_TURN_RADPS, _BEARING_DELAY_S = 0.6, 0.3
_TURN_RATE_TIME_CONSTANT_S = 0.1  # Of the low-pass filter on odometry's turn rate.
# Beyond this fraction of the maximum range, a detection's range is overestimated with this probability and factor.
_FAR_RANGE_FRACTION, _RANGE_ERROR_PROBABILITY, _RANGE_ERROR_FACTORS = 0.6, 0.7, (1.2, 1.5)


def make_detuned_parameters(episode: Path, seed: int) -> dict[str, float]:
    """Return the episode's noise parameters, each multiplied or divided by five with equal probability."""
    loaded, _ = load_recording_with_truth(episode)
    dimensions, rng = list_tunable_dimensions(loaded.recording.get_context(1).config), np.random.default_rng(seed)
    return {
        name: dimensions[name].scale_value(dimensions[name].start, _PARAMETER_ERROR_FACTOR ** rng.choice((-1.0, 1.0)))
        for name in match_names(list(dimensions), NOISE_PATTERNS)
    }


def write_faulty_episode(episode: Path, output_directory: Path, seed: int) -> None:
    """Copy `episode`, giving balls and robots a stale bearing in fast turns, and often too long a range when far."""
    description = read_episode_description(episode)
    loaded, truth = load_recording_with_truth(episode, None, NO_RANGE_CORRECTION)
    output_directory.mkdir()
    with write_episode(output_directory, description, exact=False) as writer:
        for player, value in _inject_faults(loaded.recording.read_inputs(), np.random.default_rng(seed)):
            writer.add_value(player, value)
    write_truth(output_directory / "truth.csv.gz", truth)


def _inject_faults(inputs: ReplayInputs, rng: np.random.Generator) -> Iterator[tuple[int, Stamped]]:
    last_odometry: dict[int, Odometry] = {}  # By player.
    turn_rates_radps: dict[int, float] = {}
    for player, value in inputs:
        turn_radps = turn_rates_radps.get(player, 0.0)
        if isinstance(value, Odometry):
            previous, last_odometry[player] = last_odometry.get(player, value), value
            if elapsed_s := (value.stamp_ns - previous.stamp_ns) / NS_PER_S:
                turn_rad = wrap_angle(value.odom_from_robot.heading_rad - previous.odom_from_robot.heading_rad)
                raw_radps, decay = turn_rad / elapsed_s, math.exp(-elapsed_s / _TURN_RATE_TIME_CONSTANT_S)
                turn_rates_radps[player] = raw_radps + (turn_radps - raw_radps) * decay
        elif isinstance(value, BallPercepts):
            value = replace(value, on_ground=_displace_points(value.on_ground, value.field_of_view, turn_radps, rng))
        elif isinstance(value, FieldPercepts):
            value = replace(value, robots=_displace_points(value.robots, value.field_of_view, turn_radps, rng))
        yield player, value


def _displace_points(
    points: Float64Array, field_of_view: Float64Array, turn_radps: float, rng: np.random.Generator
) -> Float64Array:
    positions = points[:, POINT_X] + 1j * points[:, POINT_Y]
    if abs(turn_radps) > _FAST_TURN_RADPS:
        positions *= cmath.exp(1j * _BEARING_DELAY_S * turn_radps)
    is_far = np.abs(positions) > _FAR_RANGE_FRACTION * field_of_view[FOV_FAR]
    has_range_error = is_far & (rng.random(len(positions)) < _RANGE_ERROR_PROBABILITY)
    positions *= np.where(has_range_error, rng.uniform(*_RANGE_ERROR_FACTORS, len(positions)), 1)
    return np.column_stack((positions.real, positions.imag, points[:, POINT_COVARIANCE]))
