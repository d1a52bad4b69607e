"""How a node reports invalid input, and its own bugs."""

import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from pitchsense.common.errors import InvalidReadingError
from pitchsense.ros.diagnostics import DiagnosticsPublisher


@pytest.fixture
def diagnostics(ros):
    return DiagnosticsPublisher(ros.open_node())


@pytest.fixture
def wait_for_counts(ros, diagnostics):
    """Return a function that waits for the first status with the given counts, and returns that status."""
    reports = ros.collect_messages(DiagnosticArray, "/diagnostics")
    ros.wait_until(lambda: reports)  # The subscription is now connected, so no later report is lost.

    def find_status(expected_counts):
        statuses = (status for report in reports for status in report.status)
        return next((status for status in statuses if get_counts(status) == expected_counts), None)

    def wait_for_status(**expected_counts):
        ros.wait_until(lambda: find_status(expected_counts), timeout_s=20)
        return find_status(expected_counts)

    return wait_for_status


def get_counts(status):
    return {entry.key: int(entry.value) for entry in status.values}


def test_invalid_readings_are_counted_under_one_key_and_logged_once(diagnostics, wait_for_counts, capfd):
    @diagnostics.catch_errors
    def reject_reading(value):
        raise InvalidReadingError("value_out_of_range", f"x must be below 1, got {value}")

    reject_reading(5)
    reject_reading(6)
    assert wait_for_counts(value_out_of_range=2).level == DiagnosticStatus.WARN
    reject_reading(7)
    wait_for_counts(value_out_of_range=3)
    log = capfd.readouterr().err
    assert log.count("value_out_of_range") == log.count("x must be below 1, got 5") == 1
    assert "Traceback" not in log


def test_value_error_is_reported_as_internal_error_with_one_traceback(diagnostics, wait_for_counts, capfd):
    @diagnostics.catch_errors
    def parse_number(text):
        int(text)

    for text in ("a", "b", "c"):
        parse_number(text)
    assert wait_for_counts(internal_error=3).level == DiagnosticStatus.ERROR
    log = capfd.readouterr().err
    assert log.count("Traceback") == log.count("in parse_number") == 1


def test_status_is_published_when_warning_source_raises(diagnostics, wait_for_counts):
    diagnostics.add_warning_source(lambda: 1 / 0)
    assert "internal_error (first: ZeroDivisionError" in wait_for_counts(internal_error=1).message
