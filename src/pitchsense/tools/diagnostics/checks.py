"""The checks of `doctor`, in order, by their public identifiers. A check that passes yields no finding.

A check runs only if its prerequisites have found no fault, so that the effect of a fault is not reported as another.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from pitchsense.tools.diagnostics.camera_checks import check_calibration, check_transforms
from pitchsense.tools.diagnostics.connection_checks import (
    check_clocks,
    check_images,
    check_messages,
    check_qos,
    check_teammates,
)
from pitchsense.tools.diagnostics.context import DiagnosticContext, Finding
from pitchsense.tools.diagnostics.detector_check import check_own_detector
from pitchsense.tools.diagnostics.line_checks import check_camera_pose, check_field, check_localization
from pitchsense.tools.diagnostics.odometry_check import check_odometry_messages, check_odometry_motion
from pitchsense.tools.diagnostics.processor_check import check_cpu_load
from pitchsense.tools.diagnostics.stream_check import check_image_stream


class Check(NamedTuple):
    name: str  # Consecutive checks may share one.
    list_findings: Callable[[DiagnosticContext], Iterator[Finding]]
    prerequisites: tuple[str, ...] = ()


_CAMERA_CHECK_NAMES = "images", "clocks", "frame rate", "calibration", "transforms"
_INPUT_CHECK_NAMES = *_CAMERA_CHECK_NAMES, "odometry"
CHECKS = (
    Check("images", check_images),
    Check("messages", check_messages),
    Check("QoS", check_qos),
    Check("clocks", check_clocks),
    Check("frame rate", check_image_stream, ("images", "clocks")),
    Check("calibration", check_calibration, ("images",)),
    Check("transforms", check_transforms, ("images", "clocks", "frame rate", "calibration")),
    Check("own detector", check_own_detector, ("images",)),
    Check("odometry", check_odometry_messages, ("clocks",)),
    Check("odometry", check_odometry_motion, _INPUT_CHECK_NAMES),
    Check("field", check_field, _INPUT_CHECK_NAMES),
    Check("camera pose", check_camera_pose, (*_INPUT_CHECK_NAMES, "field")),
    Check("localization", check_localization, (*_INPUT_CHECK_NAMES, "field", "camera pose")),
    Check("teammates", check_teammates),
    Check("processor", check_cpu_load, ("images", "clocks", "frame rate")),
)


def run_checks(context: DiagnosticContext, checks: Sequence[Check] = CHECKS) -> Iterator[tuple[str, list[Finding]]]:
    """Yield the name and the findings of each check."""
    failed_names = set[str]()
    for name, group in groupby(checks, attrgetter("name")):
        findings: list[Finding] = []
        for check in group:
            if failed_prerequisite := next((each for each in check.prerequisites if each in failed_names), None):
                if failed_prerequisite != name:
                    findings.append(Finding(f"{name}: this check needs `{failed_prerequisite}` to pass"))
                break
            findings += check.list_findings(context)
            if any(finding.is_fault for finding in findings):
                failed_names.add(name)
        yield name, findings
