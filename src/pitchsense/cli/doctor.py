"""The doctor command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pitchsense.cli.console import print_status
from pitchsense.cli.options import InspectedBag

if TYPE_CHECKING:
    from pitchsense.config.robot import RobotConfig
    from pitchsense.tools.diagnostics.topic_snapshot import TopicSnapshot


def run_doctor(
    params: Annotated[Path, typer.Argument(metavar="[FILE]", help="The robot's parameter file.")] = Path("robot.yaml"),
    bag: InspectedBag = None,
    namespace: Annotated[str, typer.Option(help="Namespace of the robot's nodes.")] = "robot1",
    seconds: Annotated[
        float, typer.Option(min=1, max=60, help="How long to collect messages. Walk the robot during this time.")
    ] = 6,
) -> None:
    """Check a robot's setup, and print each problem with its fix. The exit status is 1 if there is a problem."""
    from pitchsense.config.robot import make_config, read_parameters
    from pitchsense.geometry.field_model import load_field
    from pitchsense.pipeline.stage_registry import StageContext
    from pitchsense.tools.diagnostics.checks import run_checks
    from pitchsense.tools.diagnostics.context import DiagnosticContext

    config = make_config(read_parameters(params, namespace), params)
    stage_context = StageContext(config, load_field(config.game.field))
    snapshot = take_topic_snapshot(bag, seconds, config, config.vendor)
    context = DiagnosticContext(snapshot, stage_context, f"/{namespace.strip('/')}")
    has_problem = False
    for name, findings in run_checks(context):
        if not findings:
            print(f"ok         {name}")
        for finding in findings:
            if finding.is_fault:
                print(f"WRONG      {finding.problem}\n           Fix: {finding.fix}.")
            elif finding.is_note:
                print(f"note       {finding.problem}: {finding.fix}")
            else:
                print(f"unchecked  {finding.problem}")
            has_problem |= finding.is_fault
    raise typer.Exit(int(has_problem))


def take_topic_snapshot(
    bag: Path | None, duration_s: float, config: RobotConfig | None, vendor: str = ""
) -> TopicSnapshot:
    """Collect `duration_s` of messages from `bag`, or from the running ROS graph if `bag` is None.

    Each source is imported only if it is used: a robot may lack the bag library, and a laptop need not start ROS.
    """
    if bag:
        from pitchsense.tools.diagnostics.bag_snapshot import read_bag_snapshot

        return read_bag_snapshot(bag, duration_s, vendor)
    from pitchsense.tools.diagnostics.ros.graph_snapshot import capture_graph_snapshot

    print_status("Listening to the ROS graph")
    return capture_graph_snapshot(duration_s, config, vendor)
