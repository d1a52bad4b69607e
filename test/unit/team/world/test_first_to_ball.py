import numpy as np
import pytest

from pitchsense.team.world.first_to_ball import NO_PLAYER, FirstToBall
from pitchsense.team.world.interception import find_interception
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.world_items import Interception

MOBILITY = 0.5, 1.0, 0.2


def make_interceptions(times_s):
    interceptions = (Interception(player, time_s, False, 0.0, 0.0) for player, time_s in times_s.items())
    return sorted(interceptions, key=lambda each: each.time_s)


def make_path(*rows):
    return np.array([[*row, 0, 0, 0] for row in rows], float)


@pytest.mark.parametrize(
    ("path", "pose", "delay_s", "expected"),
    [
        (make_path((0, 2.2, 0)), (0.0, 0.0, 0.0), 0.0, (4, 2.2, 0)),
        (make_path((0, 2.2, 0)), (0.0, 0.0, 1.5), 5.0, (10.5, 2.2, 0)),
        (make_path((0, 3.2, 0), (3, 0.2, 0)), (0.0, 0.0, 0.0), 0.0, (2, 1.2, 0)),
        (make_path((0, 1.2, 0), (1, 3.2, 0)), (0.0, 0.0, 0.0), 0.0, (6, 3.2, 0)),
    ],
    ids=["at rest", "fallen and turned", "approaching", "receding"],
)
def test_interception_is_earliest_reachable_point(path, pose, delay_s, expected):
    assert find_interception(path, pose, MOBILITY, delay_s) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("times_s", "expected_holders"),
    [
        ({1: 4.2, 2: 5.0}, [2, 2, 2, 2]),
        ({1: 3.8, 2: 5.0}, [2, 2, NO_PLAYER, 1]),
        ({1: 5.0, 2: 5.0, 3: 1.0}, [2, 2, 2, 2]),
        ({1: 9.0}, [NO_PLAYER, 1, 1, 1]),
        ({}, [NO_PLAYER] * 4),
    ],
    ids=["within margin", "beyond margin", "between other robots", "holder unavailable", "no ball"],
)
def test_holder_changes_only_beyond_margin(times_s, expected_holders):
    robot, interceptions = FirstToBall(1, 0.5), make_interceptions(times_s)
    robot.merge_register(2, 7)
    assert [robot.update_holder(step * NS_PER_S * 4 // 10, interceptions) for step in range(4)] == expected_holders


@pytest.mark.parametrize(
    ("own", "received", "expected_holder"),
    [((1, 255), (2, 0), 2), ((1, 0), (2, 255), 1), ((3, 5), (2, 5), 2), ((2, 5), (3, 5), 2), ((2, 200), (0, 0), 2)],
)
def test_later_term_or_lower_player_wins(own, received, expected_holder):
    robot = FirstToBall(1, 0.5)
    robot.merge_register(*own)
    robot.merge_register(*received)
    assert robot.holder == expected_holder


def test_team_agrees_with_noisy_equal_times_and_packet_loss():
    """Each robot sends twice a second, and 30% of the packets are lost."""
    rng, robots = np.random.default_rng(0), {player: FirstToBall(player, 0.5) for player in (1, 2, 3)}
    claim_counts = []
    for step in range(3000):
        stamp_ns, claim_count = step * NS_PER_S // 10, 0
        for player, robot in robots.items():
            times_s = dict(zip(robots, rng.normal(4, 0.2, 3), strict=True))
            claim_count += robot.update_holder(stamp_ns, make_interceptions(times_s)) == player
            if step % 5 == player:
                for receiver in (each for each in robots.values() if rng.random() > 0.3):
                    receiver.merge_register(robot.holder, robot.term)
        claim_counts.append(claim_count)
    assert np.mean(np.greater(claim_counts, 1)) < 0.02
    assert np.mean(np.equal(claim_counts, 1)) > 0.95
