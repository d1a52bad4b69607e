"""The measurement of `pitchsense bench`, repeated for several image sizes, team sizes and process layouts."""

from benchmarks.vision_speed import IMAGE_SIZES_PX
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.tools.performance.live_benchmark import LiveScenario, measure_live_summary


def measure_live_speed(report_progress: ProgressCallback) -> MetricTable:
    scenarios = {"{}x{}".format(*size_px): LiveScenario(size_px=size_px) for size_px in IMAGE_SIZES_PX}
    scenarios |= {f"{count} teammates": LiveScenario(teammate_count=count) for count in (0, 10)}
    scenarios["separate nodes"] = LiveScenario(is_composed=False)
    table: MetricTable = {}
    for index, (name, scenario) in enumerate(scenarios.items()):
        report_progress(name, index / len(scenarios))
        table[name] = measure_live_summary(scenario, lambda description, fraction: None)
    return table
