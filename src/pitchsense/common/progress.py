"""Types for the progress reports and the results of long-running jobs."""

from collections.abc import Callable

type ProgressCallback = Callable[[str, float], None]  # Takes the current step's name and the job's completed fraction.
type MetricTable = dict[str, dict[str, float]]  # By row name, then column name.
