import pytest

from pitchsense.localization.status import Event, Status, StatusMachine
from pitchsense.types.estimates import PoseState
from pitchsense.types.stamped import NS_PER_S

STATUS_BY_LETTER = {status.name[0]: status for status in Status}
# The status after each event, from UNINITIALIZED, CONVERGING, LOCALIZED, DIVERGED and KIDNAPPED in turn.
EXPECTED_TARGETS = {
    Event.NO_INITIAL_POSE: "UUUUU",
    Event.INITIAL_POSE: "LLLLL",
    Event.EXTERNAL_POSE: "LLLLL",
    Event.RESUMED: "LLLLL",
    Event.RESUMED_UNLOCALIZED: "UCKDK",
    Event.CONVERGED_RESET: "LLLLL",
    Event.UNCONVERGED_RESET: "CCCCC",
    Event.PARTICLES_DISAGREE: "UCDDK",
    Event.POOR_ESTIMATE: "UDDDK",
    Event.DATA_TIMEOUT: "UKKKK",
    Event.PENALIZED: "UKKKK",
}


def make_machine(status):
    machine = StatusMachine()
    machine.status = status
    return machine


def get_healthy_state(machine):
    return machine.get_pose_state(is_side_known=True, has_fault=False)


def diverge_and_relocalize(machine, times_s):
    for time_s in times_s:
        machine.stamp_ns = time_s * NS_PER_S
        machine.handle_event(Event.POOR_ESTIMATE)
        machine.handle_event(Event.CONVERGED_RESET)


@pytest.mark.parametrize("event", [event for event in Event if event is not Event.PENALTY_REVOKED])
def test_event_yields_expected_status_from_every_status(event):
    for source, letter in zip(Status, EXPECTED_TARGETS[event], strict=True):
        machine = make_machine(source)
        machine.handle_event(event)
        assert machine.status is STATUS_BY_LETTER[letter], source


@pytest.mark.parametrize("status", Status)
def test_revoked_penalty_restores_previous_status(status):
    machine = make_machine(status)
    machine.begin_penalty(0)
    machine.end_penalty(9 * NS_PER_S)
    assert machine.status is status


def test_status_stays_kidnapped_after_full_penalty():
    machine = make_machine(Status.LOCALIZED)
    machine.begin_penalty(0)
    machine.end_penalty(10 * NS_PER_S)
    assert machine.status is Status.KIDNAPPED


def test_revoked_penalty_does_not_undo_initial_pose():
    machine = make_machine(Status.DIVERGED)
    machine.begin_penalty(0)
    machine.handle_event(Event.INITIAL_POSE)
    machine.end_penalty(NS_PER_S)
    assert machine.status is Status.LOCALIZED


@pytest.mark.parametrize(
    ("status", "is_side_known", "has_fault", "expected"),
    [
        (Status.LOCALIZED, True, False, PoseState.TRACKING),
        (Status.LOCALIZED, False, False, PoseState.AMBIGUOUS),
        (Status.LOCALIZED, True, True, PoseState.LOST),
        (Status.LOCALIZED, False, True, PoseState.LOST),
        (Status.CONVERGING, True, True, PoseState.AMBIGUOUS),
        (Status.DIVERGED, False, False, PoseState.LOST),
        (Status.KIDNAPPED, True, False, PoseState.LOST),
        (Status.UNINITIALIZED, False, True, PoseState.UNLOCALIZED),
    ],
)
def test_pose_state_follows_status_side_and_fault(status, is_side_known, has_fault, expected):
    assert make_machine(status).get_pose_state(is_side_known, has_fault) == expected


def test_tracking_is_held_off_for_eight_seconds_after_three_divergences():
    machine = make_machine(Status.LOCALIZED)
    diverge_and_relocalize(machine, (1, 20, 40))
    machine.stamp_ns = 47 * NS_PER_S
    assert (get_healthy_state(machine), machine.has_poor_fit) == (PoseState.AMBIGUOUS, True)
    machine.stamp_ns = 48 * NS_PER_S
    assert (get_healthy_state(machine), machine.has_poor_fit) == (PoseState.TRACKING, False)


@pytest.mark.parametrize("times_s", [(1, 2), (1, 20, 41)], ids=["too_few", "too_far_apart"])
def test_tracking_resumes_at_once_after_infrequent_divergences(times_s):
    machine = make_machine(Status.LOCALIZED)
    diverge_and_relocalize(machine, times_s)
    assert get_healthy_state(machine) == PoseState.TRACKING


def test_initial_pose_ends_hold_off():
    machine = make_machine(Status.LOCALIZED)
    diverge_and_relocalize(machine, (1, 2, 3))
    machine.handle_event(Event.INITIAL_POSE)
    assert get_healthy_state(machine) == PoseState.TRACKING


def test_poor_fit_is_reported_after_450_unlocalized_images():
    machine = make_machine(Status.DIVERGED)
    for _ in range(451):
        assert not machine.has_poor_fit
        machine.count_image()
    assert machine.has_poor_fit
    machine.handle_event(Event.CONVERGED_RESET)
    machine.count_image()
    assert not machine.has_poor_fit


def test_pose_epoch_changes_only_with_new_pose_and_wraps_at_one_byte():
    machine = make_machine(Status.LOCALIZED)
    machine.pose_epoch = 255
    machine.handle_event(Event.DATA_TIMEOUT)
    assert machine.pose_epoch == 255
    machine.handle_event(Event.UNCONVERGED_RESET)
    assert machine.pose_epoch == 0
