"""Each fault gives its own finding and no other, and a sound robot gives none."""

from dataclasses import replace

import pytest

from benchmarks.doctor_faults import FAULTS, SIMULATED_PARAMETERS, Clip, diagnose_clip, iter_simulated_clips


@pytest.fixture(scope="module")
def walking_clip(shots):
    _, frames = shots
    return Clip([frame.readings for frame in frames], SIMULATED_PARAMETERS)


def list_faults(findings):
    return [(name, finding.problem) for name, each in findings.items() for finding in each if finding.is_fault]


@pytest.mark.parametrize(
    "fault_name",
    [
        "low frame rate",
        "frozen camera",
        "slow transform",
        "transform at 2.5 Hz",
        "upside-down transform",
        "upside-down images",
        "wrong field, same size",
        "base raised by 15%",
        "pitch off by 5 degrees",
        "frozen odometry",
        "odometry in millimetres",
        "odometry in feet",
        "odometry reversed",
        "odometry with x and y turned",
    ],
)
def test_each_fault_yields_exactly_one_matching_finding(walking_clip, fault_name):
    fault = FAULTS[fault_name]
    findings = diagnose_clip(walking_clip, fault)
    faults = [(name, fault.expected_text in problem) for name, problem in list_faults(findings)]
    assert faults == [(fault.check_name, True)], findings


def test_mirrored_odometry_is_named_when_robot_turns():
    [clip] = iter_simulated_clips([2], duration_s=3)  # `walking_clip` turns too little to decide.
    [(name, problem)] = list_faults(diagnose_clip(clip, FAULTS["odometry with y right"]))
    assert name == "odometry"
    assert "rotation is the opposite" in problem


def test_sound_robot_at_10_hz_has_no_fault(walking_clip):
    findings = diagnose_clip(walking_clip, FAULTS["sound"])
    assert not list_faults(findings)
    assert {name for name in findings if findings[name]} <= {"odometry", "field"}
    assert all("its translation is right" in finding.problem for finding in findings["odometry"])  # It hardly turns.


def test_standing_robot_has_no_fault_and_unchecked_odometry():
    [clip] = iter_simulated_clips([1], is_standing=True, duration_s=3)
    findings = diagnose_clip(clip, FAULTS["sound"])
    assert not list_faults(findings)
    [finding] = findings["odometry"]
    assert "the robot must move" in finding.problem

    # Without odometry's scale, a smaller field looks the same as a camera that is higher than reported.
    [(_, problem)] = list_faults(diagnose_clip(clip, FAULTS["base raised by 15%"]))
    assert "height" in problem
    assert "times the size of game.field" in problem


def test_repeated_frame_of_resting_camera_is_undecided(walking_clip):
    first = walking_clip.readings[0]
    readings = [replace(first, stamp_ns=each.stamp_ns) for each in walking_clip.readings]
    findings = diagnose_clip(walking_clip._replace(readings=readings), FAULTS["sound"])
    assert not list_faults(findings)
    [finding] = findings["frame rate"]
    assert "frozen, or simulated without noise" in finding.problem
