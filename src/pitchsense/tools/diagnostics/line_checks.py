"""Checks the field, the cameras' poses and localization against the field lines in the snapshot's images."""

import math
from collections.abc import Iterator

from pitchsense.tools.diagnostics.context import UNDECIDED_TEXT, DiagnosticContext, Finding
from pitchsense.tools.diagnostics.line_diagnosis import MIN_RELIABLE_SCORE, LineDiagnosis
from pitchsense.tools.diagnostics.line_fit import SetupHypothesis, compute_median_height_m
from pitchsense.tools.diagnostics.motion_diagnosis import Verdict

# All chosen by hand. The localizer corrects a tilt between the two limits without loss.
_MIN_NOTED_TILT_DEG, _MAX_TILT_ERROR_DEG = 1.5, 2.5
_MAX_LOG_HEIGHT_ERROR = 0.1
_MAX_TILT_SD_DEG = 0.7  # Beyond it, the lines have not determined the angle.

_SIZE_FAULT_KEY = "field_size_mismatch"
_CORRECTED_FAULT_SUFFIXES = "latency_s.large", "drift_error_radps.large", "_deg.large"
_VIEW_ADVICE = "walk the robot with a penalty area or the centre circle in view, and raise --seconds"


def check_field(context: DiagnosticContext) -> Iterator[Finding]:
    diagnosis, configured_name = context.line_diagnosis, context.config.game.field
    if reason := _explain_unreliable_fit(context):
        yield Finding(f"field: {reason}")
        return
    best = diagnosis.best
    other_names = [name for fit in diagnosis.alternatives if (name := fit.hypothesis.field_name)]
    if scale := context.motion_diagnosis.field_scale:
        similar_name = best.hypothesis.field_name or configured_name
        problem = (
            f"game.field is {configured_name}, but the field is about {scale:.2f} times the size of {similar_name}"
        )
        yield Finding(problem, "measure it and write a field file; or both the camera's height and odometry are off")
    elif best.hypothesis.field_name:
        problem = f"game.field is {configured_name}, but the lines fit {best.hypothesis.field_name}"
        fix = f"set game.field to {' or '.join([best.hypothesis.field_name, *other_names])}, or to your field's file"
        yield Finding(f"{problem}: {_format_scores(diagnosis)}", fix + _format_alternatives(diagnosis))
    elif _SIZE_FAULT_KEY in best.diagnostics.faults and not _has_height_error(context):
        yield _convert_fault(_SIZE_FAULT_KEY, best.diagnostics.faults[_SIZE_FAULT_KEY])
    elif other_names:
        yield Finding(
            f"field: the lines in view fit {configured_name}, but also {', '.join(other_names)}; {_VIEW_ADVICE}"
        )


def check_camera_pose(context: DiagnosticContext) -> Iterator[Finding]:
    diagnosis = context.line_diagnosis
    if not diagnosis.is_reliable:
        yield Finding("camera pose: this check needs lines that fit the field")
        return
    hypothesis, alternatives = diagnosis.best.hypothesis, _format_alternatives(diagnosis)
    for section, feed in zip(context.config.camera.by_section, context.feeds, strict=True):
        name, is_affected = feed.params.name, feed.frame_id == hypothesis.camera
        if is_affected and hypothesis.is_upside_down:
            problem = f"the images of {name} are upside down: {_format_scores(diagnosis)}"
            yield Finding(problem, "rotate them by 180 degrees in the driver, and calibrate the rotated images")
        elif is_affected and hypothesis.focal_scale != 1:
            problem = f"the field's lines imply about {hypothesis.focal_scale:g} times the focal length of {name}"
            yield Finding(problem, f"calibrate the camera in the mode in which it runs{alternatives}")
        else:
            yield from _check_mount(context, section, name, feed.frame_id)


def _check_mount(context: DiagnosticContext, section: str, name: str, frame_id: str) -> Iterator[Finding]:
    diagnosis = context.line_diagnosis
    alternatives, undetermined_names = _format_alternatives(diagnosis), []
    height_error = diagnosis.get_mount_error(frame_id, "height_scale_error")
    if height_error.exceeds_limit(_MAX_LOG_HEIGHT_ERROR):
        reported_m = compute_median_height_m(context.list_images(frame_id))
        true_m = reported_m * math.exp(height_error.value)
        problem = (
            f"the field's lines imply a height of {true_m:.2f} m above the ground for {name}, not {reported_m:.2f} m"
        )
        motion = context.motion_diagnosis.best
        if not (motion and motion.translation is Verdict.CONFIRMED):  # Otherwise odometry gives the scale.
            problem += f", or a field {reported_m / true_m:.2f} times the size of game.field; {UNDECIDED_TEXT}"
        fix = (
            f"if frames.base ({context.config.frames.base}) is not on the ground, add {true_m - reported_m:.2f} m to "
            f"frames.base_height_m; otherwise correct the camera's transform or {section}.mount_xyz_m. "
            "A field that is a scaled copy of game.field looks the same"
        )
        yield Finding(problem, fix + alternatives)
    elif not diagnosis.is_height_determined(frame_id):
        undetermined_names.append("height")
    for angle_name in ("pitch", "roll"):
        error_deg = diagnosis.get_mount_error(frame_id, f"{angle_name}_error_deg")
        problem = f"the field's lines contradict the {angle_name} of {name}, by {error_deg.value:+.1f} degrees"
        if error_deg.exceeds_limit(_MAX_TILT_ERROR_DEG):
            yield Finding(problem, f"record a bag and run `pitchsense calibrate camera`{alternatives}")
        elif error_deg.exceeds_limit(_MIN_NOTED_TILT_DEG):
            yield Finding(problem, "it is corrected online; `pitchsense calibrate robot` saves that", is_note=True)
        elif error_deg.sd > _MAX_TILT_SD_DEG:
            undetermined_names.append(angle_name)
    if undetermined_names:
        yield Finding(f"the {' and '.join(undetermined_names)} of {name}: its lines are too few; {_VIEW_ADVICE}")


def check_localization(context: DiagnosticContext) -> Iterator[Finding]:
    """Report the faults of the running nodes, which have had more data, and what the snapshot adds to other checks."""
    diagnosis, faults = context.line_diagnosis, dict(context.list_reported_faults())
    if diagnosis.is_reliable:
        faults |= {
            key: message
            for key, message in diagnosis.best.diagnostics.faults.items()
            if key.endswith(("latency_s.large", "drift_error_radps.large", "large_innovations"))
        }
    yield from (_convert_fault(key, message) for key, message in faults.items())
    if not diagnosis.is_reliable:
        yield Finding("localization: it did not converge within the snapshot's duration")


def _convert_fault(key: str, message: str) -> Finding:
    problem, _, fix = message.partition(". ")
    return Finding(problem, fix[:1].lower() + fix[1:], is_note=key.endswith(_CORRECTED_FAULT_SUFFIXES))


def _has_height_error(context: DiagnosticContext) -> bool:
    errors = (context.line_diagnosis.get_mount_error(feed.frame_id, "height_scale_error") for feed in context.feeds)
    return any(error.exceeds_limit(_MAX_LOG_HEIGHT_ERROR) for error in errors)


def _explain_unreliable_fit(context: DiagnosticContext) -> str:
    diagnosis = context.line_diagnosis
    if not diagnosis.has_lines:
        return "too few field lines are in view"
    if diagnosis.is_reliable:
        return ""
    if diagnosis.best.score < MIN_RELIABLE_SCORE:
        return (
            f"only {diagnosis.best.score:.0%} of the line pixels fit {context.config.game.field}, and no bundled field "
            "or single fault of the camera explains the rest; check game.field, the lens and the camera's transform"
        )
    return f"the lines in view do not determine the robot's pose; {_VIEW_ADVICE}"


def _format_scores(diagnosis: LineDiagnosis) -> str:
    return f"that explains {diagnosis.best.score:.0%} of the line pixels, against {diagnosis.configured_score:.0%}"


def _format_alternatives(diagnosis: LineDiagnosis) -> str:
    """Return a sentence on the other kinds of fault that explain the lines as well as the best hypothesis, if any."""
    best_cause = _describe_cause(diagnosis.best.hypothesis)
    causes = {_describe_cause(fit.hypothesis) for fit in diagnosis.alternatives} - {best_cause, ""}
    return f". A wrong {' or '.join(sorted(causes))} would fit as well" if causes and best_cause else ""


def _describe_cause(hypothesis: SetupHypothesis) -> str:
    causes = {
        "field": hypothesis.field_name,
        "camera height": hypothesis.height_scale != 1,
        "camera orientation": hypothesis.pitch_deg or hypothesis.roll_deg or hypothesis.is_upside_down,
        "focal length": hypothesis.focal_scale != 1,
    }
    return next((cause for cause, is_assumed in causes.items() if is_assumed), "")
