"""Writes report.html: one offline file with this package's template and scripts, Plotly, and the run's data as JSON."""

import base64
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import accumulate
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np
from plotly.offline import get_plotlyjs

from pitchsense.geometry.field_model import Field
from pitchsense.io.episodes.estimates import Estimates, GroundTruth
from pitchsense.tools.evaluation.cost import CostTable
from pitchsense.tools.evaluation.estimate_sampler import MAX_SAMPLE_COUNT, MIN_BIN_WIDTH_S
from pitchsense.tools.evaluation.metrics import EstimateLookup, MetricAccumulator, Scores, list_comparisons
from pitchsense.tools.evaluation.report.worst_events import select_worst_events
from pitchsense.tools.evaluation.run_statistics import BinnedSeries, RunEvent, RunStatistics

_SCRIPT_NAMES = "field_plot.js", "charts.js", "report.js"  # Concatenated in this order, into one scope.
_EXTENT_PERCENTILE = 99.5  # Without a field, the plot omits outliers beyond it.


class CameraSnapshot(NamedTuple):
    t: float  # In seconds, as in estimates.csv.
    robot: int
    jpeg: bytes


class RunResults(NamedTuple):
    title: str
    estimates: Estimates
    truth: GroundTruth | None
    field: Field | None
    statistics: RunStatistics
    timings: Scores | None = None
    get_snapshots: Callable[[Sequence[RunEvent]], Iterable[CameraSnapshot]] = lambda worst_events: ()


def write_report(path: Path, run: RunResults, scores: Scores | None, cost_table: CostTable | None) -> None:
    data = json.dumps(_build_report_data(run, scores, cost_table), separators=(",", ":"))
    resources = files(__package__)
    page = Template((resources / "report.html").read_text("utf-8")).substitute(
        data=data.replace("<", r"\u003c"),  # So that no string can close the script element.
        plotly=get_plotlyjs(),
        script="".join((resources / name).read_text("utf-8") for name in _SCRIPT_NAMES),
    )
    path.write_text(page, "utf-8")


def _build_report_data(run: RunResults, scores: Scores | None, cost_table: CostTable | None) -> dict[str, Any]:
    """Return the scripts' `data`. Named tuples become arrays, which their parse functions unpack."""
    times, lookup, statistics = _select_display_times(run), EstimateLookup(run.estimates), run.statistics
    worst_events = select_worst_events(cost_table, statistics, times[-1] - times[0] if times else 0)
    times = sorted({*times, *(event.t for event in worst_events if run.truth)})
    snapshots = sorted(run.get_snapshots(worst_events))
    return {
        "title": run.title,
        "scores": scores,
        "costs": cost_table and cost_table.compute_scores(),
        "timings": run.timings,
        "fieldLines": run.field.strokes.round(3).tolist() if run.field else [],
        "landmarks": [(landmark.x, landmark.y) for landmark in run.field.landmarks] if run.field else [],
        "halfSize": run.field.half_size_m if run.field else _estimate_half_size_m(run),
        "times": times,
        "truth": run.truth and [_round_rows(run.truth[time_s]) for time_s in times],
        "estimates": {
            f"{robot:g}": [_round_rows(lookup.get_belief(robot, time_s)) for time_s in times]
            for robot in sorted(run.estimates)
        },
        "gospa": run.truth and _compute_gospa_series({time_s: run.truth[time_s] for time_s in times}, run.estimates),
        "worstEvents": worst_events,
        "events": list(statistics.events),
        "poseCorrection": _encode_series(statistics.pose_correction_m),
        "outlierRatio": _encode_series(statistics.outlier_ratio),
        "ballDisagreement": _encode_series(statistics.ball_disagreement_m),
        "acceptedReportFraction": _encode_series(statistics.accepted_report_fraction),
        "packetCount": _encode_series(statistics.sent_packets, _compute_cumulative_sums),
        "snapshots": [(time_s, robot, base64.b64encode(jpeg).decode()) for time_s, robot, jpeg in snapshots],
    }


def _select_display_times(run: RunResults) -> list[float]:
    """Return the last time of each bin, for about MAX_SAMPLE_COUNT bins at most. The scores still use all times."""
    times = sorted(run.truth or {time_s for beliefs in run.estimates.values() for time_s in beliefs})
    if not times:
        return []
    bin_width_s = max(MIN_BIN_WIDTH_S, (times[-1] - times[0]) / MAX_SAMPLE_COUNT)
    bin_indices = np.floor((np.array(times) - times[0]) / bin_width_s - 1e-3)  # A time on an edge ends its bin.
    return [times[index] for index in np.flatnonzero(np.diff(bin_indices, append=math.inf))]


def _round_rows(rows_by_category: dict[str, list[Any]]) -> dict[str, list[list[float | None]]]:
    """Round to four significant digits, and replace NaN and infinity, which JSON lacks, by None."""
    return {
        category: [[float(f"{value:.4g}") if math.isfinite(value) else None for value in row] for row in rows]
        for category, rows in rows_by_category.items()
    }


def _compute_cumulative_sums(series: BinnedSeries) -> dict[float, float]:
    sums = series.get_sums()
    return dict(zip(sums, accumulate(sums.values()), strict=True))


def _encode_series(
    series_by_robot: Mapping[int, BinnedSeries],
    compute_values: Callable[[BinnedSeries], dict[float, float]] = BinnedSeries.compute_means,
) -> dict[int, object]:
    return {
        robot: {
            "binWidth": series.bin_width_s,
            "points": [(round(time_s, 3), round(value, 3)) for time_s, value in compute_values(series).items()],
        }
        for robot, series in sorted(series_by_robot.items())
    }


def _estimate_half_size_m(run: RunResults) -> list[float]:
    samples: list[dict[str, list[Any]]] = [
        *(run.truth or {}).values(),
        *(belief for beliefs in run.estimates.values() for belief in beliefs.values()),
    ]
    positions = [(abs(row.x), abs(row.y)) for sample in samples for rows in sample.values() for row in rows]
    return [float(size_m) for size_m in np.nanpercentile([(1.0, 1.0), *positions], _EXTENT_PERCENTILE, axis=0)]


def _compute_gospa_series(truth: GroundTruth, estimates: Estimates) -> dict[str, list[float | None]]:
    """Return, by category, the whole team's GOSPA per true object at each time of `truth`."""
    accumulators: defaultdict[str, dict[float, MetricAccumulator]] = defaultdict(lambda: defaultdict(MetricAccumulator))
    for time_s, _, category, category_estimates, objects in list_comparisons(truth, estimates):
        accumulators[category][time_s].add_comparison(category_estimates, objects)

    def compute_gospa(accumulator: MetricAccumulator) -> float | None:
        return round(accumulator.compute_metrics()["gospa"], 3) if accumulator.object_count else None

    return {
        category: [compute_gospa(accumulators_by_time[time_s]) for time_s in truth]
        for category, accumulators_by_time in accumulators.items()
    }
