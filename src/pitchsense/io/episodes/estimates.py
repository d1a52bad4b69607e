"""estimates.csv and truth.csv.gz: the robots' estimates and the ground truth. docs/formats.md has their formats."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pitchsense.common.errors import InputError
from pitchsense.io.episodes.csv_table import MAX_QUOTED_LENGTH, TableRow, read_table, write_table
from pitchsense.types.estimates import PoseState, World
from pitchsense.types.stamped import NS_PER_S

ESTIMATE_COLUMNS = "t", "robot", "kind", "id", "x", "y", "theta", "vx", "vy", "var_x", "cov_xy", "var_y"
SCORED_COLUMNS = "kind", "t", "robot", "x", "y", "var_x", "cov_xy", "var_y", "theta"  # It ends with Estimate's fields.
_ESTIMATE_CATEGORIES = "self", "ball", "opponent"
TRUTH_COLUMNS = "t", "kind", "id", "x", "y", "theta"
_TRUTH_CATEGORIES = "teammate", "ball", "opponent"


class Estimate(NamedTuple):
    """In the field frame: metres, square metres and radians. `theta` is NaN except for the robot itself."""

    x: float
    y: float
    var_x: float
    cov_xy: float
    var_y: float
    theta: float


class GroundTruthObject(NamedTuple):
    """In the field frame: metres and radians. `theta` is NaN if unknown."""

    id: float
    x: float
    y: float
    theta: float


type Belief = dict[str, list[Estimate]]  # By category: self, ball or opponent.
type Estimates = dict[float, dict[float, Belief]]  # By player, then by time (s).
type GroundTruth = dict[float, dict[str, list[GroundTruthObject]]]  # By time (s), then by teammate, ball or opponent.


class EstimateWriter:
    """Passes each robot's last World of each stamp to `callbacks`, skipping any that is not newer than the previous."""

    def __init__(self, *callbacks: Callable[[World], object]) -> None:
        self._callbacks = callbacks
        self._pending: dict[int, World] = {}  # By player.
        self._pending_stamp_ns: int | None = None
        self._last_stamps_ns: dict[int, int] = {}  # By player.

    def add_world(self, world: World) -> None:
        if world.stamp_ns != self._pending_stamp_ns:
            self.flush()
            self._pending_stamp_ns = world.stamp_ns
        if world.stamp_ns > self._last_stamps_ns.get(world.player, world.stamp_ns - 1):
            self._pending[world.player] = world

    def flush(self) -> None:
        for player, world in sorted(self._pending.items()):
            for callback in self._callbacks:
                callback(world)
            self._last_stamps_ns[player] = world.stamp_ns
        self._pending.clear()


def convert_to_belief(world: World) -> Belief:
    """Return the estimates of `world`, rounded exactly as in estimates.csv."""
    belief: Belief = {}
    for _, _, category, _, x, y, theta, _, _, *covariance in format_estimate_rows(world):
        belief.setdefault(category, []).append(Estimate._make(map(float, (x, y, *covariance, theta or "nan"))))
    return belief


@contextmanager
def write_estimates(path: Path, *callbacks: Callable[[World], object]) -> Iterator[EstimateWriter]:
    """`callbacks` are called with each World that is written."""
    with write_table(path, ESTIMATE_COLUMNS) as table:
        writer = EstimateWriter(lambda world: table.writerows(format_estimate_rows(world)), *callbacks)
        yield writer
        writer.flush()


def write_truth(path: Path, truth: GroundTruth) -> None:
    with write_table(path, TRUTH_COLUMNS) as table:
        for time_s, objects_by_category in truth.items():
            for category, objects in objects_by_category.items():
                for object_id, *pose in objects:
                    cells = ("" if math.isnan(value) else f"{value:.4f}" for value in pose)
                    table.writerow((time_s, category, int(object_id), *cells))


def read_estimates(path: Path) -> Estimates:
    return parse_estimate_rows(read_table(path, SCORED_COLUMNS, ("kind",)), path, "line")


def read_truth(path: Path) -> GroundTruth:
    return parse_truth_rows(read_table(path, TRUTH_COLUMNS, ("kind",)), path, "line")


def parse_estimate_rows(rows: Iterable[TableRow], source: Path | str, row_noun: str) -> Estimates:
    """`rows` have SCORED_COLUMNS. An InputError names `source`, then `row_noun` with the row's number."""
    estimates: Estimates = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for number, (cell,), (time_s, player, *values) in rows:
        category = _parse_category(cell, _ESTIMATE_CATEGORIES, source, row_noun, number)
        if not math.isfinite(time_s + player):
            raise InputError(source, f"{row_noun} {number}: t and robot must be finite, got {time_s} and {player}")
        estimates[player][time_s][category].append(Estimate._make(values))
    return estimates


def parse_truth_rows(rows: Iterable[TableRow], source: Path | str, row_noun: str) -> GroundTruth:
    """Like `parse_estimate_rows`, for TRUTH_COLUMNS."""
    truth: GroundTruth = defaultdict(lambda: defaultdict(list))
    for number, (cell,), (time_s, object_id, x, y, theta) in rows:
        category = _parse_category(cell, _TRUTH_CATEGORIES, source, row_noun, number)
        if not math.isfinite(time_s + x + y):
            raise InputError(source, f"{row_noun} {number}: t, x and y must be finite, got {time_s}, {x} and {y}")
        truth[time_s][category].append(GroundTruthObject(object_id, x, y, theta))
    if not any("teammate" in objects_by_category for objects_by_category in truth.values()):
        raise InputError(source, "has no teammate rows")
    return truth


def format_estimate_rows(world: World) -> Iterator[tuple[Any, ...]]:
    """Yield the cells of ESTIMATE_COLUMNS."""
    time_s, player = world.stamp_ns / NS_PER_S, world.player
    if world.state != PoseState.UNLOCALIZED:
        (var_x, cov_xy, _), (_, var_y, _), _ = world.pose_covariance.tolist()
        pose = (f"{value:.4f}" for value in world.pose)
        yield time_s, player, "self", player, *pose, "", "", *_format_covariance(var_x, cov_xy, var_y)
    for category, tracks in (("ball", world.ball), ("opponent", world.opponents)):
        for track in tracks:
            state = f"{track.x:.4f}", f"{track.y:.4f}", "", f"{track.vx:.3f}", f"{track.vy:.3f}"
            covariance = _format_covariance(track.var_x, track.cov_xy, track.var_y)
            yield time_s, player, category, track.id, *state, *covariance


def _format_covariance(var_x: float, cov_xy: float, var_y: float) -> tuple[str, str, str]:
    return f"{var_x:.6g}", f"{cov_xy:.6g}", f"{var_y:.6g}"


def _parse_category(cell: str, categories: Sequence[str], source: Path | str, row_noun: str, number: int) -> str:
    if (category := cell.lower()) not in categories:
        cause = f"kind must be one of {', '.join(categories)}, got {cell[:MAX_QUOTED_LENGTH]!r}"
        raise InputError(source, f"{row_noun} {number}: {cause}")
    return category
