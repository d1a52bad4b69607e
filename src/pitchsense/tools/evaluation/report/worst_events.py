"""Selection of a run's worst events: by cost if there is ground truth, otherwise by the run's statistics."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.tools.evaluation.cost import (
    CATEGORIES,
    DISTANCE_SUM,
    FALSE_COUNT,
    MATCH_COUNT,
    OBJECT_COUNT,
    PENALTY_SUM,
    WEIGHT_SUM,
    CostTable,
)
from pitchsense.tools.evaluation.run_statistics import RunEvent, RunStatistics

# Chosen by hand.
_MAX_EVENT_COUNT = 10
_SEPARATION_DIVISOR, _MAX_SEPARATION_S = 3 * _MAX_EVENT_COUNT, 10  # Events are duration / divisor apart, up to this.
_STATE_CHANGE_SEVERITY_M = 2.0  # A change of the localizer's state ranks as an error of this size.
_CATEGORY_LABELS = {"self": "pose", "ball": "ball", "opponent": "opponents"}


def select_worst_events(cost_table: CostTable | None, statistics: RunStatistics, duration_s: float) -> list[RunEvent]:
    """Return events worst first, with non-maximum suppression in time so that one failure does not fill the list."""
    separation_s, selected = min(duration_s / _SEPARATION_DIVISOR, _MAX_SEPARATION_S), list[RunEvent]()
    for event in _rank_by_cost(cost_table) if cost_table else _rank_by_statistics(statistics):
        if all(abs(event.t - other.t) > separation_s for other in selected):
            selected.append(event)
            if len(selected) == _MAX_EVENT_COUNT:
                break
    return selected


def _rank_by_cost(table: CostTable) -> Iterator[RunEvent]:
    costs = table.sums[..., PENALTY_SUM] / table.sums[..., WEIGHT_SUM].clip(1)
    for row in np.argsort(-costs.sum(axis=1), kind="stable").tolist():
        category_index = int(costs[row].argmax())
        text = _describe_error(CATEGORIES[category_index], table.sums[row, category_index])
        yield RunEvent(table.times.item(row), int(table.robots[row]), text)


def _describe_error(category: str, sums: Float64Array) -> str:
    label = _CATEGORY_LABELS[category]
    counts = {"missed": sums[OBJECT_COUNT] - sums[MATCH_COUNT], "false": sums[FALSE_COUNT]}
    if not any(counts.values()):
        return f"{label}: error of {100 * sums[DISTANCE_SUM] / max(sums[MATCH_COUNT], 1):.0f} cm"
    if category == "opponent":
        return f"{label}: " + ", ".join(f"{count:.0f} {name}" for name, count in counts.items() if count)
    return f"{label}: {'false' if counts['false'] else 'no'} estimate"


def _rank_by_statistics(statistics: RunStatistics) -> list[RunEvent]:
    candidates = [(_STATE_CHANGE_SEVERITY_M, event) for event in statistics.events]
    for series_by_robot, template in (
        (statistics.pose_correction_m, "pose corrected by {:.2f} m per frame"),
        (statistics.ball_disagreement_m, "ball {:.2f} m from its teammates' estimates"),
    ):
        for robot, series in series_by_robot.items():
            candidates += [
                (severity_m, RunEvent(time_s, robot, template.format(severity_m)))
                for time_s, severity_m in series.compute_means().items()
            ]
    return [event for _, event in sorted(candidates, key=itemgetter(0), reverse=True)]
