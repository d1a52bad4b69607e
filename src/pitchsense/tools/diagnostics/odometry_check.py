"""Checks that odometry arrives, and that the first camera's images confirm its units and axes."""

import cmath
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pitchsense.tools.diagnostics.context import UNDECIDED_TEXT, DiagnosticContext, Finding
from pitchsense.tools.diagnostics.motion_comparison import ComponentFit
from pitchsense.tools.diagnostics.motion_diagnosis import (
    GROSS_SCALE_FACTOR,
    MAX_DIRECTION_ERROR_DEG,
    Assessment,
    Verdict,
)
from pitchsense.tools.diagnostics.stream_check import MIN_RATE_HZ, compute_rate_hz
from pitchsense.types.sensors import Odometry
from pitchsense.types.stamped import NS_PER_S

# All chosen by hand.
_SPEED_SAMPLE_COUNT, _SPEED_PERCENTILE = 20, 75
_MAX_SPEED_FACTOR, _MAX_POSSIBLE_SPEED_MPS = 3, 20  # The factor is on game.max_speed_mps.
_CONVENTION = "publish it in metres and radians, with x forward, y left and z up (REP 103)"


def check_odometry_messages(context: DiagnosticContext) -> Iterator[Finding]:
    readings, topic = context.odometry, context.odometry_topic
    if not readings:
        other_topics = " ".join(context.snapshot.list_received_topics("Odometry"))
        fix = f"set topics.odometry to {other_topics or 'a nav_msgs/Odometry topic'}"
        yield Finding(f"no odometry on {topic}", fix)
    elif (rate_hz := compute_rate_hz([reading.stamp_ns for reading in readings])) < MIN_RATE_HZ:
        problem = f"odometry on {topic} has {rate_hz:.1f} new stamps a second, below the minimum of {MIN_RATE_HZ}"
        yield Finding(problem, "publish it more often, each time with the stamp of its measurement")
    elif (speed_mps := _estimate_speed_mps(readings)) > _MAX_POSSIBLE_SPEED_MPS:
        yield Finding(f"odometry is in the wrong units: it implies a speed of {speed_mps:.0f} m/s", _CONVENTION)
    elif warning := context.inputs.odometry.warning:
        problem, _, consequence = warning.rpartition("; ")
        yield Finding(problem, consequence, is_note=True)


def check_odometry_motion(context: DiagnosticContext) -> Iterator[Finding]:
    findings = list(_compare_with_images(context))
    speed_mps, max_speed_mps = _estimate_speed_mps(context.odometry), context.config.game.max_speed_mps
    if speed_mps > _MAX_SPEED_FACTOR * max_speed_mps and not any(finding.is_fault for finding in findings):
        problem = f"game.max_speed_mps is {max_speed_mps:g}, but odometry reports {speed_mps:.1f} m/s"
        yield Finding(problem, f"raise it if the robot is that fast; otherwise {_CONVENTION}")
    yield from findings


def _estimate_speed_mps(readings: Sequence[Odometry]) -> float:
    speeds_mps = []
    for start, end in pairwise(readings[:: max(len(readings) // _SPEED_SAMPLE_COUNT, 1)]):
        if end.stamp_ns > start.stamp_ns:
            dx_m, dy_m, _ = start.odom_from_robot.inverse() @ end.odom_from_robot
            speeds_mps.append(math.hypot(dx_m, dy_m) * NS_PER_S / (end.stamp_ns - start.stamp_ns))
    return float(np.percentile(speeds_mps, _SPEED_PERCENTILE)) if speeds_mps else 0.0


def _compare_with_images(context: DiagnosticContext) -> Iterator[Finding]:
    diagnosis, name = context.motion_diagnosis, context.feeds[0].params.name
    if not (best := diagnosis.best):
        yield Finding("odometry's units and axes: the ground could not be tracked; move slowly, with lines in view")
    elif diagnosis.is_upside_down:
        problem = f"the ground moves in the images of {name} as if they were upside down"
        yield Finding(problem, "rotate them by 180 degrees in the driver; if they are upright, check odometry's signs")
    elif diagnosis.is_late:
        problem = f"the images of {name} are {best.comparison.latency_s:.2f} s older than their stamps"
        yield Finding(problem, "stamp each image at its exposure, or set camera.latency_s")
    elif best.is_consistent:
        yield from _report_unconfirmed(best)
    else:
        yield _report_contradiction(context, best)


def _report_unconfirmed(assessment: Assessment) -> Iterator[Finding]:
    if Verdict.CONFIRMED not in (assessment.translation, assessment.rotation):
        yield Finding("odometry's units and axes: the robot must move, with textured ground in view")
    elif assessment.translation is not Verdict.CONFIRMED:
        yield Finding("odometry's translation: its rotation is right, but the robot travelled too little")
    elif assessment.rotation is not Verdict.CONFIRMED:
        yield Finding("odometry's rotation: its translation is right, but the robot turned too little")


def _report_contradiction(context: DiagnosticContext, assessment: Assessment) -> Finding:
    """Return one finding. A wrong rotation comes first, because it also turns the direction of each translation."""
    translation, rotation, name = (
        assessment.comparison.translation,
        assessment.comparison.rotation,
        context.feeds[0].params.name,
    )
    if assessment.translation is Verdict.FROZEN:
        distances = f"{translation.odometry_total:.2f} m while the camera moves {translation.visual_extent:.2f} m"
        problem = f"odometry's pose is frozen: it moves {distances}"
        return Finding(problem, "restart the node that publishes it, unless the robot was carried")
    if assessment.rotation in (Verdict.WRONG_SCALE, Verdict.WRONG_DIRECTION):
        fix = _CONVENTION + "; a mirrored image looks the same" * (assessment.rotation is Verdict.WRONG_DIRECTION)
        return Finding(f"odometry's rotation is {_describe_relation(assessment.rotation, rotation)} the camera's", fix)
    if assessment.rotation in (Verdict.FROZEN, Verdict.UNRELATED):
        problem = f"{name} turns in its images as neither its transform nor odometry says"
        return Finding(
            problem, "check that the transform follows the head's joints, and that odometry's heading changes"
        )
    if assessment.rotation is not Verdict.UNCLEAR:
        relation = _describe_relation(assessment.translation, translation)
        problem = f"odometry's translation is {relation} the camera's"
        if assessment.translation is Verdict.WRONG_DIRECTION:
            return Finding(problem, f"{_CONVENTION}; a wrong yaw in the camera's transform looks the same")
        if assessment.translation is Verdict.WRONG_SCALE:
            factor = translation.odometry_total / translation.visual_total
            is_height_known = context.line_diagnosis.is_height_determined(context.feeds[0].frame_id)
            if is_height_known or not 1 / GROSS_SCALE_FACTOR < factor < GROSS_SCALE_FACTOR:
                return Finding(problem, _CONVENTION)
            problem = (
                f"distances by odometry and by {name} (its height above the ground, pitch and lens) differ by a "
                f"factor of {factor:.2g}, and {UNDECIDED_TEXT}"
            )
            return Finding(problem, "measure each of them, or run doctor for longer with more lines in view")
    return Finding("odometry's units and axes: the ground's motion in the images is too noisy; move slowly and farther")


def _describe_relation(verdict: Verdict, fit: ComponentFit) -> str:
    if verdict is Verdict.WRONG_SCALE:
        return f"{fit.odometry_total / max(fit.visual_total, 1e-9):.2g} times"
    angle_deg = math.degrees(cmath.phase(fit.ratio))
    return "the opposite of" if abs(angle_deg) > 180 - MAX_DIRECTION_ERROR_DEG else f"{angle_deg:.0f} degrees off"
