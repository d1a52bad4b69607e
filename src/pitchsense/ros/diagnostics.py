"""Publishes a node's status on /diagnostics, and keeps errors in its callbacks from terminating it.

An InvalidReadingError is bad input. It is counted under its key, and the first message of each key is logged. Any other
exception is a bug. It is counted as `internal_error`, raises the status level to ERROR, and is logged with its
traceback.
"""

import math
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

from pitchsense.common.errors import InvalidReadingError, NodeFailure
from pitchsense.common.process import stop_requested
from pitchsense.conversions.messages import DiagnosticArray, DiagnosticStatus, KeyValue
from pitchsense.conversions.topics import DIAGNOSTICS_TOPIC
from pitchsense.pipeline.graph import StageGraph
from pitchsense.ros.encode import make_header
from pitchsense.ros.node import Node
from pitchsense.types.stage import FAULT_PREFIX

WAITING_FOR_PUBLISHER = "waiting for a publisher of"
INTERNAL_ERROR_KEY = "internal_error"
_PUBLISH_PERIOD_S = 0.5
_TRACEBACK_INTERVAL_S = 30.0  # For each exception type and source line. A bug may recur at the frame rate.
_MAX_DETAILS_LENGTH = 300  # The details may quote a message's strings.


class DiagnosticsPublisher:
    """`count_dropped`, `report_internal_error` and the callbacks from `catch_errors` may be called on any thread."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._graph: StageGraph | None = None
        self._warning_sources: list[Callable[[], str]] = []
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._published_counts: Counter[str] = Counter()
        self._details: dict[str, str] = {}  # The first of each key.
        self._logged_faults: set[str] = set()
        self._traceback_logged_at_s: dict[tuple[type, str, int | None], float] = {}
        self._publisher = node.create_publisher(DiagnosticArray, DIAGNOSTICS_TOPIC, 1)
        node.create_timer(_PUBLISH_PERIOD_S, self.catch_errors(self._publish_status))

    def add_warning_source(self, get_warning: Callable[[], str]) -> None:
        """`get_warning` returns the description of a current problem, or an empty string."""
        self._warning_sources.append(get_warning)

    def monitor_graph(self, graph: StageGraph) -> None:
        """Also report the dropped readings, estimates and faults of the stages in `graph`."""
        self._graph = graph

    def list_warnings(self) -> list[str]:
        return [warning for get_warning in self._warning_sources if (warning := get_warning())]

    def catch_errors[**P](self, callback: Callable[P, None]) -> Callable[P, None]:
        """Wrap `callback` so that its exceptions are reported instead of raised."""

        def call_callback(*args: P.args, **kwargs: P.kwargs) -> None:
            try:
                callback(*args, **kwargs)
            except InvalidReadingError as error:
                self.count_dropped(error.key, str(error))
            except Exception as error:
                self.report_internal_error(error)

        return call_callback

    def count_dropped(self, key: str, details: str) -> None:
        """Count one dropped message or packet under `key`, which is a stable snake_case identifier."""
        with self._lock:
            self._counts[key] += 1
            self._details.setdefault(key, details)

    def report_internal_error(self, error: Exception) -> None:
        """Count `error`, which was just caught, and log its traceback unless that was done recently."""
        if stop_requested.is_set() or isinstance(error, NodeFailure):  # The next wait reports a dead bridge.
            return
        self.count_dropped(INTERNAL_ERROR_KEY, repr(error))
        *_, (frame, line_number) = traceback.walk_tb(error.__traceback__)
        origin, now_s = (type(error), frame.f_code.co_filename, line_number), time.monotonic()
        if now_s - self._traceback_logged_at_s.get(origin, -math.inf) >= _TRACEBACK_INTERVAL_S:
            self._traceback_logged_at_s[origin] = now_s
            formatted = "".join(traceback.format_exception(error))
            self._node.log_error(f"{INTERNAL_ERROR_KEY}: a bug in pitchsense; the node continues\n{formatted}")

    def _publish_status(self) -> None:
        stage_counts: Counter[str] = Counter()
        estimates: dict[str, float] = {}
        faults: dict[str, str] = {}
        warnings: list[str] = []
        try:
            if self._graph:
                stage_counts = self._graph.dropped
                estimates, faults = self._graph.get_diagnostics()
            warnings = self.list_warnings()
        except Exception as error:  # The status must still be published, so that it can report this.
            self.report_internal_error(error)
        with self._lock:
            counts = self._counts + stage_counts
        self._log_new_problems(counts, faults)
        increased_keys = (counts - self._published_counts).keys()
        self._published_counts = counts
        problems = [*faults.values(), *warnings, *map(self._describe_count, increased_keys)]
        status = self._make_status("", problems, counts)
        if INTERNAL_ERROR_KEY in increased_keys:
            status.level = DiagnosticStatus.ERROR
        statuses = [status]
        if estimates or faults:
            values = {key: f"{value:.4g}" for key, value in estimates.items()}
            values |= {FAULT_PREFIX + key: text for key, text in faults.items()}
            statuses.append(self._make_status(": calibration", faults.values(), values))
        now_ns = self._node.get_time_ns()
        self._publisher.publish(DiagnosticArray(header=make_header(now_ns, ""), status=statuses))

    def _log_new_problems(self, counts: Counter[str], faults: Mapping[str, str]) -> None:
        for key in counts.keys() - self._published_counts.keys() - {INTERNAL_ERROR_KEY}:
            self._node.log_warning(self._describe_count(key))
        for key in faults.keys() - self._logged_faults:
            self._node.log_warning(faults[key])
        self._logged_faults |= faults.keys()

    def _describe_count(self, key: str) -> str:
        details = self._details.get(key) or (self._graph.drop_details.get(key) if self._graph else None)
        return f"dropped: {key}" + (f" (first: {details[:_MAX_DETAILS_LENGTH]})" if details else "")

    def _make_status(self, name_suffix: str, problems: Collection[str], values: Mapping[str, object]) -> Any:
        return DiagnosticStatus(
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            name=self._node.qualified_name + name_suffix,
            hardware_id=self._node.info.namespace,
            message="; ".join(problems) or "running",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
