"""The entry point: `python -m benchmarks NAME`, run in the repository's root.

As in `pitchsense.cli.main`, each command imports its implementation only when it runs.
"""

from benchmarks import accuracy_commands, speed_commands
from pitchsense.cli.main import create_app, run_app

app = create_app("Speed and accuracy benchmarks behind the figures in docs/results.md.")
app.add_typer(speed_commands.app)
app.add_typer(accuracy_commands.app)

if __name__ == "__main__":
    run_app(app)
