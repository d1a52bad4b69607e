"""Accuracy of each localization mode, and relocalization time in the kidnapped robot problem."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.config.robot import make_config
from pitchsense.geometry.field_model import Field, load_field
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.evaluation.scored_replay import replay_and_score
from pitchsense.tools.simulation.percept_robot import FRAME_PERIOD_NS, SimulatedRobot
from pitchsense.types.estimates import PoseBelief, PoseState
from pitchsense.types.sensors import InitialPose
from pitchsense.types.stamped import NS_PER_S

_LOCALIZER_STAGES = ("kalman_localizer", "particle_localizer")
# The values of a kidnapping trial are chosen by hand.
_MAX_POSE_ERROR_M = 0.4
_WARM_UP_FRAME_COUNT = 30
_TIMEOUT_S = 30
_MIN_POINTS_PER_LINE = 3  # In one image, for the line to count as observed.


def compare_localization_modes(episodes: Sequence[Path], report_progress: ProgressCallback) -> MetricTable:
    """Return the pose scores and the localizers' time per frame, for each episode and value of localization.mode."""
    table: MetricTable = {}
    for index, episode in enumerate(episodes):
        for mode in ("kalman", "particles", "both"):
            report_progress(f"{episode.name}, {mode}", index / len(episodes))
            scores, timings = replay_and_score(episode, {"localization.mode": mode})
            total_ms = sum(timings[stage]["calls"] * timings[stage]["mean_ms"] for stage in _LOCALIZER_STAGES)
            row = {name: scores["self"][name] for name in ("gospa", "lost_s", "in_ellipse")}
            row["ms_per_frame"] = round(total_ms / timings["particle_localizer"]["calls"], 3)
            table[f"{episode.name} {mode}"] = row
    return table


def measure_relocalization(trial_count: int, report_progress: ProgressCallback) -> MetricTable:
    """Return percentiles of the times of `run_kidnapping_trial`, with and without a gap in the sensor data."""
    table: MetricTable = {}
    for case, data_gap_s in (("after a gap", 5.0), ("with no gap", 0.0)):
        trials = []
        for seed in range(trial_count):
            report_progress(f"relocalizing {case}", seed / trial_count)
            trials.append(run_kidnapping_trial(seed, data_gap_s))
        results = {key: np.array([trial[key] for trial in trials]) for key in trials[0]}
        correct_s = results["correct_s"]
        # The clip keeps a trial that timed out at infinity, where inf - inf would be NaN.
        observable_s = np.minimum(results["observable_s"], correct_s.clip(max=_TIMEOUT_S))
        rows = {
            "correct": correct_s,
            "correct, once observable": correct_s - observable_s,
            "localized": results["localized_s"],
        }
        for name, times_s in rows.items():
            median_s, p95_s = np.percentile(times_s, (50, 95), method="higher")
            table[f"{case}: {name}"] = {"median_s": round(median_s, 2), "p95_s": round(p95_s, 2)}
        table[f"{case}: localized"] |= {key: results[key].sum() for key in ("wrong_pose", "wrong_side")}
    return table


def run_kidnapping_trial(seed: int, data_gap_s: float) -> dict[str, float]:
    """Move a localized robot to a random pose, and let it walk until it reports that it is localized again.

    Times are from the move, and infinite if the event does not occur. A pose is correct if it or its mirror image is
    within _MAX_POSE_ERROR_M of the true pose. Returns:
        observable_s: until it has observed enough lines to determine its pose.
        correct_s: until its pose is correct, and stays so.
        localized_s: until it reports being localized, with a correct pose.
        wrong_pose: 1 if it reports being localized with a pose that is not correct.
        wrong_side: 1 if it reports the state TRACKING with the mirror image of the true pose.
    """
    config = make_config({"platform": "nao", "particle_localizer.reentry_prior": "anywhere"})
    context = StageContext(config, load_field("spl"))
    robot = SimulatedRobot(context.field, config, np.random.default_rng(seed))
    graph = StageGraph(_LOCALIZER_STAGES, context, seed)
    graph.process_input(InitialPose(0, robot.pose))
    for value in robot.generate_inputs(_WARM_UP_FRAME_COUNT):
        graph.process_input(value)

    robot.pose, robot.stamp_ns = robot.sample_pose(), robot.stamp_ns + round(data_gap_s * NS_PER_S)
    move_stamp_ns, was_lost, observed_lines = robot.stamp_ns, False, _ObservedLines(context.field)
    result = dict.fromkeys(("observable_s", "correct_s", "localized_s"), math.inf)
    result |= {"wrong_pose": 0.0, "wrong_side": 0.0}
    for value in robot.generate_inputs(_TIMEOUT_S * NS_PER_S // FRAME_PERIOD_NS):
        elapsed_s = (value.stamp_ns - move_stamp_ns) / NS_PER_S
        for estimate in graph.process_input(value):
            if not (isinstance(estimate, PoseBelief) and estimate.camera):
                continue
            observed_lines.add_image(robot.observed_stroke_indices)
            if observed_lines.can_determine_pose():
                result["observable_s"] = min(result["observable_s"], elapsed_s)
            error_m = estimate.pose.compute_distance_m(robot.pose)
            mirror_error_m = estimate.pose.get_mirror_pose().compute_distance_m(robot.pose)
            is_correct = min(error_m, mirror_error_m) < _MAX_POSE_ERROR_M
            result["correct_s"] = min(result["correct_s"], elapsed_s) if is_correct else math.inf
            was_lost |= not estimate.is_localized
            if estimate.is_localized and was_lost:
                is_wrong_side = is_correct and estimate.state == PoseState.TRACKING and error_m > _MAX_POSE_ERROR_M
                return result | {
                    "localized_s": elapsed_s if is_correct else math.inf,
                    "wrong_pose": float(not is_correct),
                    "wrong_side": float(is_wrong_side),
                }
    return result


class _ObservedLines:
    """The field lines that a robot has observed. All strokes of the centre circle count as one line."""

    def __init__(self, field: Field) -> None:
        self._circle_index = len(field.segments)
        starts, ends = field.strokes.swapaxes(0, 1)
        delta_xs, delta_ys = (ends - starts).T
        self._directions_rad = np.arctan2(delta_ys, delta_xs).round(2) % math.pi
        self._indices = set[int]()

    def add_image(self, stroke_indices: AnyArray) -> None:
        """`stroke_indices` has the stroke of each line point in one image."""
        indices, counts = np.unique(np.minimum(stroke_indices, self._circle_index), return_counts=True)
        self._indices |= set(indices[counts >= _MIN_POINTS_PER_LINE].tolist())

    def can_determine_pose(self) -> bool:
        """Three straight lines that are not all parallel, or one and the circle, suffice at most positions."""
        required_count = 2 if self._circle_index in self._indices else 3
        return len(self._indices) >= required_count and len({self._directions_rad[i] for i in self._indices}) > 1
