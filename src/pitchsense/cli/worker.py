"""The entry point of every node: `pitchsense-worker NAME [--ros-args ...]`."""

import sys

from pitchsense.common.errors import INPUT_ERROR_STATUS
from pitchsense.ros.main import run_node, run_pipeline_node
from pitchsense.tools.simulation.ros.simulator_node import run_simulator_node


def main() -> int:
    match sys.argv:
        case [_, "simulator", *_]:
            return run_node(run_simulator_node)
        case [_, node_name, *_] if not node_name.startswith("-"):
            return run_node(lambda: run_pipeline_node(node_name))
    print("usage: pitchsense-worker NAME [--ros-args ...]\nThe launch files start this program.", file=sys.stderr)
    return INPUT_ERROR_STATUS


if __name__ == "__main__":
    sys.exit(main())
