"""The directory that a simulated match is written to."""

from contextlib import AbstractContextManager
from pathlib import Path

from pitchsense.common.atomic_write import write_directory_atomically
from pitchsense.tools.simulation.output_names import RECORDING_NAMES


def create_match_directory(output_directory: Path) -> AbstractContextManager[Path]:
    """Replaces all files of an earlier simulation, whatever its format was."""
    return write_directory_atomically(output_directory, stale_names=RECORDING_NAMES)
