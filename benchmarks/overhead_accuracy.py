"""Accuracy of `truth` on rendered overhead video, given only the information that a user would have."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple, cast

import cv2
import numpy as np

from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.common.scratch import make_scratch_directory
from pitchsense.geometry.pose2 import wrap_angle
from pitchsense.tools.ground_truth.clock_offset import estimate_clock_offset
from pitchsense.tools.ground_truth.overhead_video import measure_video
from pitchsense.tools.ground_truth.setup_file import (
    GroundTruthSetup,
    ObjectCategory,
    ObjectLabel,
    OverheadCameraSetup,
    TrackedObject,
)
from pitchsense.tools.ground_truth.trajectories import Trajectories, build_ground_truth, interpolate_trajectory
from pitchsense.tools.simulation.match import START_POSES, STEP_S, MatchState, simulate_match
from pitchsense.tools.simulation.rendering.overhead_camera import MARKER_HEIGHT_M, OverheadCamera, get_marker_id
from pitchsense.tools.simulation.simulator import Odometer, Simulation, get_true_objects

_CAMERA_HEIGHT_SD_M = 0.02  # The error of a tape measure. Chosen by hand.
_MAX_CLOCK_OFFSET_S = 100
_MAX_INTERPOLATION_GAP_S = 1


class OverheadScenario(NamedTuple):
    setup: GroundTruthSetup
    true_trajectories: Trajectories  # On the robots' clock, as is the odometry.
    odometry: Trajectories
    offset_s: float  # The robots' clock minus the video's.


def render_overhead_video(
    video_path: Path, simulation: Simulation, width_px: int, rng: np.random.Generator
) -> OverheadScenario:
    """Write a video of a match. The returned setup has the markers, and the camera's height with a random error."""
    game, offset_s = simulation.config.game, rng.uniform(-_MAX_CLOCK_OFFSET_S, _MAX_CLOCK_OFFSET_S)
    camera = OverheadCamera(simulation.scene_builder, width_px, rng)
    states = list(islice(simulate_match(simulation.field, game, rng), simulation.step_count))
    size_px = camera.geometry.intrinsics.width_px, camera.geometry.intrinsics.height_px
    writer = cv2.VideoWriter(video_path, cv2.VideoWriter.fourcc(*"mp4v"), 1 / STEP_S, size_px)
    true_rows = defaultdict(list)
    for state in states:
        writer.write(camera.render_image(state))
        for category, objects in get_true_objects(state).items():
            for object_id, *pose in objects:
                label = ObjectLabel(cast("ObjectCategory", category), int(object_id))
                true_rows[label].append((state.t_s + offset_s, *pose))
    writer.release()
    objects_by_marker = {
        str(get_marker_id(player)): TrackedObject(
            kind="teammate" if player.side > 0 else "opponent", id=player.number, height_m=MARKER_HEIGHT_M
        )
        for player in states[0].players
    }
    _, _, true_height_m = camera.geometry.position_m
    camera_setup = OverheadCameraSetup(height_m=round(rng.normal(true_height_m, _CAMERA_HEIGHT_SD_M), 2))
    odometry = {
        ObjectLabel("teammate", index + 1): np.array(list(_simulate_odometry(states, index, offset_s, rng)))
        for index in range(len(START_POSES))
    }
    true_trajectories = {label: np.array(rows) for label, rows in true_rows.items()}
    setup = GroundTruthSetup(objects=objects_by_marker, camera=camera_setup)
    return OverheadScenario(setup, true_trajectories, odometry, offset_s)


def _simulate_odometry(
    states: list[MatchState], player_index: int, offset_s: float, rng: np.random.Generator
) -> Iterator[tuple[float, ...]]:
    """Yield the time on the robots' clock and the odometry pose, for each state."""
    odometer = Odometer(rng)
    for previous, current in pairwise([states[0], *states]):
        odometer.integrate_step(previous.players[player_index].pose.inverse() @ current.players[player_index].pose)
        yield current.t_s + offset_s, *odometer.reading


def measure_overhead_accuracy(
    seeds: range, duration_s: float, width_px: int, report_progress: ProgressCallback
) -> MetricTable:
    """Return the errors of the final ground truth by category. They include the effect of the clock offset's error."""
    errors = defaultdict[str, list[tuple[float, float]]](list)  # Of position (cm) and heading (rad).
    expected_counts, clock_errors_ms = Counter[str](), []
    for index, seed in enumerate(seeds):
        report_progress("rendering", index / len(seeds))
        simulation = Simulation(duration_s, seed)
        with make_scratch_directory() as directory:
            video_path = directory / "overhead.mp4"
            scenario = render_overhead_video(video_path, simulation, width_px, np.random.default_rng((seed, 1)))
            report_progress("measuring", (index + 0.5) / len(seeds))
            measurement = measure_video(
                video_path, scenario.setup, simulation.config, simulation.field, Counter(), lambda _: None
            )
        offset_s = estimate_clock_offset(measurement.trajectories, scenario.odometry).offset_s
        clock_errors_ms.append(1000 * abs(offset_s - scenario.offset_s))
        measured_truth = build_ground_truth(measurement.trajectories, offset_s)
        for (category, object_id), trajectory in scenario.true_trajectories.items():
            true_poses = interpolate_trajectory(trajectory, np.array(list(measured_truth)), _MAX_INTERPOLATION_GAP_S)
            for objects, (x, y, heading_rad) in zip(measured_truth.values(), true_poses.tolist(), strict=True):
                expected_counts[category] += bool(np.isfinite(x))
                errors[category] += [
                    (100 * np.hypot(measured.x - x, measured.y - y), abs(wrap_angle(measured.theta - heading_rad)))
                    for measured in objects.get(category, ())
                    if measured.id == object_id and np.isfinite(x)
                ]
    table = {category: _summarize_errors(errors[category], count) for category, count in expected_counts.items()}
    table["clock (ms)"] = {"mean": round(float(np.mean(clock_errors_ms)), 1), "max": round(max(clock_errors_ms), 1)}
    return table


def _summarize_errors(errors: list[tuple[float, float]], expected_count: int) -> dict[str, float]:
    if not errors:
        return {"present": 0}
    position_errors_cm, heading_errors_rad = np.transpose(errors)
    metrics = {
        "mean": position_errors_cm.mean(),
        "rms": np.sqrt(np.mean(position_errors_cm**2)),
        "p95": np.percentile(position_errors_cm, 95),
        "max": position_errors_cm.max(),
        "heading_deg": np.degrees(heading_errors_rad.mean()),  # NaN for the ball.
    }
    return {"present": round(len(errors) / expected_count, 3)} | {
        name: round(float(value), 2) for name, value in metrics.items() if not np.isnan(value)
    }
