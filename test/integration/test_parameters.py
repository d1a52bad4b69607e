"""Which parameters a node accepts at start-up, and which it declares."""

import pytest
from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python

from pitchsense.common.errors import InputError
from pitchsense.common.parameters import iter_declarations
from pitchsense.config.robot import RobotConfig, format_parameter_file
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.parameters import NodeParameters

SHARED_VALUES = {"ball_filter.max_hypotheses": 7, "opponent_tracker.max_hypotheses": 9, "camera.rate_hz": 5.0}


@pytest.fixture
def open_configured_node(ros, tmp_path):
    def open_with_file(name, values):
        (tmp_path / "robot.yaml").write_text(format_parameter_file(values))
        return ros.open_node(name, ["--ros-args", "--params-file", str(tmp_path / "robot.yaml")])

    return open_with_file


def list_declared_names(ros, node_name):
    return ros.call_service(ListParameters, f"/{node_name}/list_parameters").result.names


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ball_filter", {"ball_filter.max_hypotheses": 7}),
        ("camera", {"camera.rate_hz": 5.0}),
        ("recorder", {"camera.rate_hz": 5.0}),
        ("team_link", {"opponent_tracker.max_hypotheses": 9}),  # It tracks opponents for a slow link.
    ],
)
def test_node_declares_only_its_parameters_from_shared_file(ros, open_configured_node, name, expected):
    NodeParameters(open_configured_node(name, SHARED_VALUES), name)
    names = [each for each in list_declared_names(ros, name) if each in SHARED_VALUES]
    values = ros.call_service(GetParameters, f"/{name}/get_parameters", names=names).values
    assert dict(zip(names, map(parameter_value_to_python, values), strict=True)) == expected


def test_composed_node_declares_all_parameters_except_those_of_disabled_stages(ros, open_configured_node):
    NodeParameters(open_configured_node("composed", {"disabled_stages": ["ball_tracker"]}), "composed")
    names, declared_names = [name for name, _ in iter_declarations(RobotConfig)], list_declared_names(ros, "composed")
    undeclared_names = [name for name in names if name not in declared_names]
    assert undeclared_names == [name for name in names if name.startswith("ball_tracker.")]


def test_node_rejects_misspelt_parameter_of_other_stage(open_configured_node):
    node = open_configured_node("ball_filter", {"opponent_tracker.max_hypothesis": 9})
    with pytest.raises(InputError, match=r"did you mean opponent_tracker\.max_hypotheses"):
        NodeParameters(node, "ball_filter")


def test_set_parameters_fails_for_other_stage_and_reconfigures_own_stage(ros, open_configured_node):
    changes = [Parameter(f"{stage}.max_hypotheses", value=3) for stage in ("opponent_tracker", "ball_filter")]
    calls, node = [], open_configured_node("ball_filter", SHARED_VALUES)
    NodeParameters(node, "ball_filter").allow_changes(lambda *call: calls.append(call), DiagnosticsPublisher(node))
    response = ros.call_service(
        SetParameters, "/ball_filter/set_parameters", parameters=[change.to_parameter_msg() for change in changes]
    )
    assert [result.successful for result in response.results] == [False, True]
    [(config, stage_names)] = calls
    assert (config.ball_filter.max_hypotheses, config.opponent_tracker.max_hypotheses) == (3, 9)
    assert stage_names == {"ball_filter"}
