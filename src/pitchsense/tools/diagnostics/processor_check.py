"""Checks that this processor runs the stages at the cameras' frame rate."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import ESTIMATOR_STAGES, VISION_STAGES
from pitchsense.tools.diagnostics.context import DiagnosticContext, Finding
from pitchsense.tools.diagnostics.stream_check import MIN_RATE_HZ, compute_rate_hz
from pitchsense.types.sensors import CameraImage

# All chosen by hand.
_MAX_CPU_FRACTION = 0.7  # Of one core. The rest is reserved for ROS and for teammates' packets.
_WARM_UP_IMAGE_COUNT, _MAX_IMAGE_COUNT = 2, 60


def check_cpu_load(context: DiagnosticContext) -> Iterator[Finding]:
    durations_s = _measure_cpu_times_s(context)[_WARM_UP_IMAGE_COUNT:]
    cameras = (context.list_images(feed.frame_id) for feed in context.feeds)
    rate_hz = sum(compute_rate_hz([image.stamp_ns for image in images]) for images in cameras)
    if not (durations_s and rate_hz):
        yield Finding("the processor's speed: there are too few images")
    else:
        yield from evaluate_cpu_load(fmean(durations_s), rate_hz, context.snapshot.is_live)


def evaluate_cpu_load(duration_s: float, rate_hz: float, is_live: bool) -> Iterator[Finding]:
    """`duration_s` is for one image. A bag may come from another computer, so for it the result is only a note."""
    max_rate_hz = _MAX_CPU_FRACTION / duration_s
    if round(max_rate_hz) >= round(rate_hz):
        return
    fix = "reduce the image size, or use an accelerator through vision.execution_providers"
    if max_rate_hz >= MIN_RATE_HZ:
        fix = f"reduce the frame rate to {math.floor(max_rate_hz)} Hz, or the image size"
    problem = f"this processor is too slow for {rate_hz:.0f} Hz: each image takes {1000 * duration_s:.1f} ms"
    yield Finding(problem, fix, is_note=not is_live)


def _measure_cpu_times_s(context: DiagnosticContext) -> list[float]:
    """Return this thread's CPU time for each image. Unlike the elapsed time, it excludes other programs' load."""
    disabled_stages = context.config.disabled_stages or ()
    stages = [name for name in (*VISION_STAGES, *ESTIMATOR_STAGES) if name not in disabled_stages]
    graph, durations_s = StageGraph(stages, context.robot, seed=0), list[float]()
    for _, value in context.values:
        start_s = time.thread_time()
        graph.process_input(replace(value))  # A copy, without memoized results.
        if isinstance(value, CameraImage):
            durations_s.append(time.thread_time() - start_s)
            if len(durations_s) == _MAX_IMAGE_COUNT:
                break
    return durations_s
