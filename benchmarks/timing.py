"""Interleaved timing of several implementations, and measurement of peak memory."""

import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import mean

from pitchsense.common.progress import MetricTable

type Task = Callable[[], object]
type TaskFactory[T] = Callable[[T], Task]  # Does the untimed setup for an input, and returns the call to time.

ROUND_COUNT = 3  # The fastest round counts, because other processes only ever add time.


def measure_mean_times_ms[T](factories: Mapping[str, TaskFactory[T]], inputs: Sequence[T]) -> dict[str, float]:
    """Return each implementation's mean time per input. Rounds are interleaved, because a machine's speed drifts."""
    round_times_ms = defaultdict(list)
    for _ in range(ROUND_COUNT):
        for name, create_task in factories.items():
            round_times_ms[name].append(1000 * mean(measure_time_s(create_task(item)) for item in inputs))
    return {name: min(times_ms) for name, times_ms in round_times_ms.items()}


def compare_with_peers[T](
    subjects: Mapping[str, TaskFactory[T]], peers: Mapping[str, TaskFactory[T]], inputs: Sequence[T]
) -> MetricTable:
    """Return every implementation's mean time, and each subject's speedup over each peer."""
    times_ms = measure_mean_times_ms({**subjects, **peers}, inputs)
    return {
        name: {"ms": round(time_ms, 3)}
        | {f"times as fast as {peer}": round(times_ms[peer] / time_ms, 2) for peer in peers if name in subjects}
        for name, time_ms in times_ms.items()
    }


def measure_time_s(task: Task) -> float:
    start_s = time.perf_counter()
    task()
    return time.perf_counter() - start_s


def measure_peak_memory_mb(task: Task) -> float:
    """Return the peak of the memory that `task` allocates through Python, NumPy and numba."""
    tracemalloc.start()
    try:
        task()
        _, peak_bytes = tracemalloc.get_traced_memory()
        return round(peak_bytes / 2**20, 1)
    finally:
        tracemalloc.stop()
