import numpy as np
import pytest

from pitchsense.common.errors import InputError
from pitchsense.config.robot import make_config
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.diagnostics.line_fit import LineFitter
from pitchsense.tools.diagnostics.visual_odometry import get_planar_pose, iter_visual_steps


def test_visual_translation_matches_odometry_while_near_robots_walk(shots):
    simulation, rendered_frames = shots
    readings = {frame.readings.stamp_ns: frame.readings for frame in rendered_frames}
    images = {stamp_ns: each.make_camera_image() for stamp_ns, each in readings.items()}
    detector, ratios = LineFitter([], StageContext(simulation.config, simulation.field)).detector, []
    for start_ns, end_ns, motion in iter_visual_steps(list(images.values()), detector):
        start, end = (readings[ns].odom_from_robot @ get_planar_pose(images[ns].geometry) for ns in (start_ns, end_ns))
        expected = start.inverse() @ end
        ratios.append((complex(motion.x_m, motion.y_m) / complex(expected.x_m, expected.y_m)).real)
    assert len(ratios) > 15
    assert 0.65 < np.median(ratios) < 1.3


def test_obstacles_are_masked_with_configured_model(shots):
    simulation, (frame, *_) = shots

    def detect_robots(model):
        context = StageContext(make_config({"field_detector.robots.model": model}), simulation.field)
        return LineFitter([], context).detector.analyze_image(frame.readings.make_camera_image()).robots.boxes

    assert not np.array_equal(detect_robots("msl"), detect_robots("default"))
    with pytest.raises(InputError, match="missing"):
        detect_robots("missing.npz")
