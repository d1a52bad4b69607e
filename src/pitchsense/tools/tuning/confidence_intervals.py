"""The cost metrics of several variants, with 95% confidence intervals from a paired block bootstrap.

Errors are correlated over seconds, so the rows of a CostTable are summed into n non-overlapping time blocks, over all
recordings. Each resample draws weights w from Multinomial(n, 1/n), which is n draws of blocks with replacement, and
evaluates the metrics on sum_b w_b sums_b. The interval is between the 2.5th and 97.5th percentiles of the resamples
and the point estimate (w = 1). All variants use the same weights, so `cost_change`, a variant's cost over the first
variant's minus 1, is a paired comparison. The intervals omit variation between random seeds.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.tools.evaluation.cost import CATEGORIES, SUMS_SHAPE, CostTable, compute_cost_metrics, compute_total_cost

# Chosen by hand.
_BLOCK_DURATION_S = 20.0
_MIN_BLOCK_COUNT = 5  # Per recording: a short one has shorter blocks.
_RESAMPLE_COUNT = 2000
_POINT_ESTIMATE = 0  # The index of w = 1, which precedes the resamples.


class ConfidenceInterval(NamedTuple):
    value: float
    low: float
    high: float


# By row name, then metric: cost, cost_change, ball_correct and so on.
type IntervalTable = dict[str, dict[str, ConfidenceInterval]]


def compute_interval_table(
    cost_tables: Mapping[str, Sequence[CostTable]], by_robot: Sequence[str] = ()
) -> IntervalTable:
    """`cost_tables` has each variant's table for each recording. Variants in `by_robot` also get a row per robot."""
    blocks_by_row: dict[str, Float64Array] = {}
    for name, tables in cost_tables.items():
        blocks_by_row[name] = np.concatenate([_sum_blocks(table) for table in tables])
        if name in by_robot:
            for robot in sorted({robot for table in tables for robot in table.robots.tolist()}):
                robot_blocks = [_sum_blocks(table, robot) for table in tables]
                blocks_by_row[f"{name}, robot {robot:g}"] = np.concatenate(robot_blocks)
    block_count = len(next(iter(blocks_by_row.values())))
    probabilities = np.full(block_count, 1 / block_count)
    resampled_weights = np.random.default_rng(0).multinomial(block_count, probabilities, _RESAMPLE_COUNT)
    weights = np.vstack((np.ones(block_count), resampled_weights))
    sums_by_row: dict[str, AnyArray] = {
        name: np.tensordot(weights, blocks, 1) for name, blocks in blocks_by_row.items()
    }
    baseline_costs = np.maximum(compute_total_cost(next(iter(sums_by_row.values()))), 1e-12)
    return {name: _compute_intervals(sums, baseline_costs) for name, sums in sums_by_row.items()}


def _sum_blocks(table: CostTable, robot: float | None = None) -> Float64Array:
    """Return the sums of one `robot`, or of all, in each time block that has rows."""
    start_s, duration_s = table.times.min(), np.ptp(table.times) + 1e-3  # The last row is inside the last block.
    block_count = max(round(duration_s / _BLOCK_DURATION_S), _MIN_BLOCK_COUNT)
    block_numbers = ((table.times - start_s) / duration_s * block_count).astype(int)
    nonempty_blocks, block_indices = np.unique(block_numbers, return_inverse=True)
    sums, rows = np.zeros((len(nonempty_blocks), *SUMS_SHAPE)), slice(None) if robot is None else table.robots == robot
    np.add.at(sums, block_indices[rows], table.sums[rows])
    return sums


def _compute_intervals(sums: Float64Array, baseline_costs: Float64Array) -> dict[str, ConfidenceInterval]:
    costs, category_metrics = compute_total_cost(sums), compute_cost_metrics(sums)
    metrics = {"cost": costs, "cost_change": costs / baseline_costs - 1}
    for index, category in enumerate(CATEGORIES):
        metrics |= {f"{category}_{name}": values[:, index] for name, values in category_metrics.items()}
    return {
        name: ConfidenceInterval(float(values[_POINT_ESTIMATE]), *np.nanpercentile(values, (2.5, 97.5)).tolist())
        for name, values in metrics.items()
        if not np.isnan(values[_POINT_ESTIMATE])
    }
