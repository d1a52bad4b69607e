import re
import struct

import numpy as np
import pytest
from helpers import PROJECT_DIRECTORY, make_referee_packet

from pitchsense.geometry.pose2 import Pose2
from pitchsense.team.referee.game_controller import GameController, GameControllerParams
from pitchsense.types.estimates import PoseState, Track, World
from pitchsense.types.game import TeamParams
from pitchsense.types.referee import (
    EXTRA_TIME,
    INITIAL,
    PLAYING,
    READY,
    SET,
    STANDBY,
    TOPIC_ADDRESS,
    FallState,
    Penalty,
    RefereePacket,
    SetPlay,
)
from pitchsense.types.stamped import NS_PER_S

PENALTY_KICK = 5  # A set play.
REPLY_FORMAT = "<4s4B6f"


@pytest.fixture
def controller():
    return GameController(GameControllerParams(), TeamParams(id=7, player=2))


def send_packet(controller, time_s=0, address="first", **fields):
    return controller.step(RefereePacket(round(time_s * NS_PER_S), make_referee_packet(**fields), address))


def receive_state(controller, time_s=0, **fields):
    state, *_ = send_packet(controller, time_s, **fields)
    return state


@pytest.mark.parametrize(
    ("version", "packet_bytes", "illegal_motion", "pushing"), [(18, 118, 3, 2), (19, 198, 2, 9), (20, 158, 2, 10)]
)
def test_packet_is_decoded_for_each_version(controller, version, packet_bytes, illegal_motion, pushing):
    assert len(make_referee_packet(version)) == packet_bytes
    states = [
        receive_state(controller, version=version, penalties=penalties, budget=432, seconds=-3)
        for penalties in ({1: pushing, 3: pushing}, {2: illegal_motion}, {2: pushing})
    ]
    assert [(state.penalised, state.removed_from_field) for state in states] == [(0, 0), (1, 0), (1, 1)]
    for state in states:
        assert (state.version, state.state, state.our_kick) == (version, PLAYING, True)
        assert (state.seconds_left, state.message_budget) == (597, 432)


def test_in_own_half_is_set_only_before_half_and_at_kick_off(controller):
    first_kick_off = [(INITIAL, 0), (READY, 0), (SET, 0), (PLAYING, 0)]
    after_goal, penalty_kick = [(READY, 0), (SET, 0), (PLAYING, 0)], [(READY, PENALTY_KICK), (SET, PENALTY_KICK)]
    flags = [
        receive_state(controller, state=state, set_play=set_play).in_own_half
        for state, set_play in first_kick_off + after_goal + penalty_kick
    ]
    assert flags == [0, 1, 1, 0, 0, 1, 0, 0, 0]


def test_in_own_half_times_out_if_set_state_persists(controller):
    assert [receive_state(controller, time_s, state=SET).in_own_half for time_s in (0, 4, 8, 20)] == [1, 1, 0, 0]


def test_status_reply_is_sent_once_per_second_in_millimetres(controller):
    _, reply = send_packet(controller)
    assert struct.unpack(REPLY_FORMAT, reply.payload) == (b"RGrt", 4, 2, 7, 0, 0, 0, 0, -1, 0, 0)
    ball = Track(1, 0.5, -0.25, 0, 0, 1, 0, 1, 1, 2.0)
    controller.on_world(World(0, 2, PoseState.TRACKING, Pose2(-1, 2, 0.5), np.eye(3), (), (), (), None, (ball,), None))
    controller.on_fallen(FallState(0, True))
    assert len(send_packet(controller, 0.5)) == 1
    _, reply = send_packet(controller, 1)
    assert reply.address == "first"
    assert struct.unpack(REPLY_FORMAT, reply.payload) == (b"RGrt", 4, 2, 7, 1, -1000, 2000, 0.5, 2, 500, -250)


def test_second_referee_is_ignored_until_first_times_out(controller):
    assert send_packet(controller, team=8, address="second") is None
    assert send_packet(controller)
    assert send_packet(controller, 1, address="second") is None
    assert send_packet(controller, 6, address="second")
    assert controller.dropped == {"referee_packet_of_other_game": 1, "second_referee": 1}


@pytest.mark.parametrize("version", [18, 19, 20])
def test_corrupt_packet_is_dropped_or_has_valid_state(controller, rng, version):
    packet, accepted_count = np.frombuffer(make_referee_packet(version), np.uint8), 0
    for _ in range(3000):
        corrupt = np.resize(packet, rng.choice([len(packet), 118, 158, 198, rng.integers(1, 300)]))
        corrupt[rng.integers(min(30, len(corrupt)), size=2)] = rng.integers(256, size=2)
        if outputs := controller.step(RefereePacket(0, corrupt.tobytes(), "")):
            accepted_count += 1
            state, *_ = outputs
            assert state.state <= STANDBY
    assert 0 < accepted_count == 3000 - controller.dropped.total()


@pytest.mark.parametrize(
    ("version", "set_play", "penalty", "record", "expected"),
    [
        (18, 3, 14, (), {"competition_phase": 2, "competition_type": 1, "stopped": False}),
        (19, 6, 11, (8, 9), {"competition_type": 2, "stopped": True, "warnings": bytes([0, 8] + 18 * [0])}),
        (20, 6, 13, (9,), {"competition_type": 2, "stopped": True, "cautions": bytes([0, 9] + 18 * [0])}),
    ],
)
def test_state_has_whole_packet_in_common_numbering(controller, version, set_play, penalty, record, expected):
    player = bytes([penalty, 25, *record])
    packet = struct.pack("<4s10Bhh", b"RGme", version, 77, 5, 2, 1, EXTRA_TIME, PLAYING, set_play, 1, 9, 200, 44)
    packet += struct.pack("<6BHH", 7, 1, 2, 3, 4, 5, 6, 700) + bytes(len(player)) + player + bytes(18 * len(player))
    packet += struct.pack("<6BHH", 9, 8, 7, 6, 5, 4, 3, 900) + bytes(19 * len(player)) + player
    state, _ = controller.step(RefereePacket(0, packet, "first"))
    team_fields = "team_id player_colour goalkeeper_colour goalkeeper score shot_count scored_shots message_budget"
    assert [getattr(state, name) for name in team_fields.split()] == [7, 1, 2, 3, 4, 5, 6, 700]
    assert [getattr(state, f"opponent_{name}") for name in team_fields.split()] == [9, 8, 7, 6, 5, 4, 3, 900]
    assert {name: getattr(state, name) for name in expected} == expected
    assert (state.phase, state.set_play, state.our_kick, state.opponent_kick) == (EXTRA_TIME, SetPlay.CORNER_KICK, 0, 1)
    assert (state.seconds_left_in_half, state.seconds_left, state.secondary_seconds) == (200, 500, 44)
    assert (state.packet_number, state.players_per_team, state.defends_left_goal) == (77, 5, True)
    assert state.penalty == state.penalties[1] == state.opponent_penalties[19] == Penalty.SUBSTITUTE
    assert state.penalty_seconds_left == state.opponent_penalties_seconds_left[19] == 25


def test_message_constants_equal_enumerations():
    constants = re.findall(
        r"uint8 ((?:SET_PLAY|PENALTY)_\w+)=(\d+)", (PROJECT_DIRECTORY / "msg/RefereeState.msg").read_text()
    )
    expected = {f"SET_PLAY_{each.name}": each for each in SetPlay} | {f"PENALTY_{each.name}": each for each in Penalty}
    assert {name: int(value) for name, value in constants} == expected


def test_topic_packet_is_used_without_reply_unless_socket_receives(controller):
    sources = (0, TOPIC_ADDRESS), (1, "first"), (2, TOPIC_ADDRESS), (7, TOPIC_ADDRESS)
    assert [len(send_packet(controller, time_s, address)) for time_s, address in sources] == [1, 2, 0, 1]
    assert not controller.dropped
