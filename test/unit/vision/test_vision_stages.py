import numpy as np
import pytest
from helpers import compute_planar_distance, make_camera_image

from pitchsense.geometry.gaussian2d import POINT_POSITION
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import VISION_STAGES, StageContext
from pitchsense.tools.simulation.rendering.labels import compute_ball_label
from pitchsense.types.percepts import BallCandidates, BallPercepts, FieldPercepts
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.boxes import CIRCLE_CENTER


def run_stages(simulation, inputs, output_type, stages=VISION_STAGES):
    """Return the outputs of `output_type` that `stages` produce from `inputs`."""
    graph = StageGraph(stages, StageContext(simulation.config, simulation.field), seed=0)
    return [output for value in inputs for output in graph.process_input(value) if isinstance(output, output_type)]


def get_ground_truth(simulation, rendered_frame):
    """Return all true objects by category, and the robot that took the image."""
    truth = simulation.truth[rendered_frame.readings.stamp_ns / 1e9]
    return truth, truth["teammate"][rendered_frame.readings.player - 1]


def transform_to_field(robot, points):
    """Return the positions of `points` in the field frame, as x + iy."""
    return complex(robot.x, robot.y) + (points[:, POINT_POSITION] @ (1, 1j)) * np.exp(1j * robot.theta)


def test_ball_percepts_match_ground_truth_in_image_and_on_ground(shots):
    simulation, rendered_frames = shots
    all_percepts = run_stages(simulation, map(make_camera_image, rendered_frames), BallPercepts)
    errors_m = []
    for rendered_frame, percepts in list(zip(rendered_frames, all_percepts, strict=True))[::2]:
        box, visible_fraction = compute_ball_label(rendered_frame) or (None, 0)
        if visible_fraction == 1:
            (left, top, width, height), (truth, robot) = box, get_ground_truth(simulation, rendered_frame)
            assert compute_planar_distance(percepts.in_image[0], (left + width / 2, top + height / 2)) < width / 4
            [ball] = truth["ball"]
            errors_m.append(abs(transform_to_field(robot, percepts.on_ground)[0] - complex(ball.x, ball.y)))
    assert len(errors_m) > 5
    assert np.median(errors_m) < 0.08


def test_ball_percepts_are_empty_after_ball_disappears(shots):
    simulation, rendered_frames = shots
    first, second = map(make_camera_image, rendered_frames[:2])
    blank = CameraImage(second.stamp_ns + 10**8, "camera", np.full_like(first.image, 90))
    *_, before, after = run_stages(simulation, [first, second, blank], BallPercepts)
    assert (len(before.in_image), before.track_id) == (1, 1)
    assert (len(after.in_image), after.track_id) == (0, 0)


def test_tracker_keeps_ball_without_further_detector_candidates(shots):
    simulation, (rendered_frame, *_) = shots
    image = make_camera_image(rendered_frame)
    [candidates] = run_stages(simulation, [image], BallCandidates)
    circles, inputs = candidates.in_image, []
    for step in range(10):
        shifted = CameraImage(step * 33_000_000, "camera", np.roll(image.image, 3 * step, axis=1))
        inputs += [shifted, BallCandidates(shifted.stamp_ns, "camera", circles if step == 0 else circles[:0])]
    *_, percepts = run_stages(simulation, inputs, BallPercepts, ["ball_tracker"])
    assert compute_planar_distance(percepts.in_image[0], circles[0, CIRCLE_CENTER] + (27, 0)) < 5
    assert percepts.track_id == 1


def test_line_points_and_robots_match_ground_truth(shots):
    simulation, rendered_frames = shots
    starts, ends = (simulation.field.strokes @ (1, 1j)).T[:, :, None]
    line_samples = (starts + (ends - starts) * np.linspace(0, 1, 300)).ravel()
    all_percepts = run_stages(simulation, map(make_camera_image, rendered_frames[::2]), FieldPercepts)
    line_errors_m, robot_errors_m = [], []
    for rendered_frame, percepts in zip(rendered_frames[::2], all_percepts, strict=True):
        truth, robot = get_ground_truth(simulation, rendered_frame)
        true_robots = np.array([complex(other.x, other.y) for other in truth["teammate"] + truth["opponent"]])
        line_errors_m += np.abs(transform_to_field(robot, percepts.lines)[:, None] - line_samples).min(axis=1).tolist()
        robot_errors_m += np.abs(transform_to_field(robot, percepts.robots)[:, None] - true_robots).min(axis=1).tolist()
    assert len(line_errors_m) > 400
    assert np.percentile(line_errors_m, 90) < 0.15
    assert len(robot_errors_m) > 15
    assert np.median(robot_errors_m) < 0.2


@pytest.mark.parametrize("shape", [(1, 1), (2, 700, 3), (700, 3), (13, 17, 3), (481, 643), (1080, 1920, 3)])
def test_stages_produce_percepts_for_any_image_shape(shots, rng, shape):
    simulation, (rendered_frame, *_) = shots
    images = [
        make_camera_image(rendered_frame, with_geometry=False),
        CameraImage(10**9 + 1, "camera", rng.integers(0, 256, shape, np.uint8)),
        CameraImage(10**9 + 2, "camera", np.zeros(shape, np.uint8)),
    ]
    assert len(run_stages(simulation, images, BallPercepts | FieldPercepts)) == 6
