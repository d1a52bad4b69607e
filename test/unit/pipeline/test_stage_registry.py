import pytest

from pitchsense.config.robot import make_config
from pitchsense.pipeline.stage_registry import STAGES, StageContext, get_reconfigured_stages
from pitchsense.types.referee import FallState, RefereePacket
from pitchsense.types.sensors import CameraImage, ExternalPose, InitialPose, Odometry
from pitchsense.types.team import IncomingPacket, LocalMessage


class ConfigSpy:
    """Records which sections of a RobotConfig are read."""

    def __init__(self, config):
        self._config, self.read_sections = config, set()

    def __getattr__(self, name):
        self.read_sections.add(name)
        return getattr(self._config, name)


def test_each_input_type_has_one_producer_or_is_external():
    output_types = [value_type for spec in STAGES.values() for value_type in spec.outputs]
    external_types = {value_type for spec in STAGES.values() for value_type in spec.inputs} - set(output_types)
    assert len(output_types) == len(set(output_types))
    sensor_types = {CameraImage, Odometry, InitialPose, ExternalPose, FallState}
    assert external_types == sensor_types | {IncomingPacket, LocalMessage, RefereePacket}


@pytest.mark.parametrize("stage_name", STAGES)
def test_parameter_sections_are_exactly_those_that_build_reads(stage_name, field, rng):
    spec, config = STAGES[stage_name], ConfigSpy(make_config({}))
    spec.build(StageContext(config, field), rng)
    assert config.read_sections == set(spec.parameter_sections)


@pytest.mark.parametrize(
    ("parameter_name", "expected"),
    [
        ("ball_detector.threshold", ("ball_detector", "ball_tracker")),
        ("observation_filter.ignore_balls", ("ball_filter", "opponent_tracker")),
        ("kalman_localizer.initial_pose", ()),
        ("game.ball_radius_m", ()),
    ],
)
def test_reconfigured_stages_are_the_readers_of_a_reconfigurable_section(parameter_name, expected):
    assert get_reconfigured_stages(parameter_name) == expected
