from dataclasses import replace

import numpy as np
import pytest
from helpers import EXAMPLE_FIELD_OF_VIEW, make_gaussian_points, make_referee_packet

from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.gaussian2d import POINT_COVARIANCE
from pitchsense.team.link.codec import (
    INVALID_SIGNATURE_KEY,
    NS_PER_MS,
    Acknowledgement,
    PacketHeader,
    decode_packet,
    encode_packet,
)
from pitchsense.team.link.team_link import TeamLink
from pitchsense.team.referee.game_controller import GameController, GameControllerParams
from pitchsense.types.detections import make_detections
from pitchsense.types.estimates import PoseState
from pitchsense.types.game import GameParams, TeamParams
from pitchsense.types.referee import RefereePacket
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import IncomingPacket, LocalMessage, LocalReport

ROBOTS = make_detections(np.array([[-4.2 + k / 2, 2.5, 0.3, -0.1, 0.04] for k in range(12)]))
REPORT = LocalReport(
    stamp_ns=0,
    player=2,
    state=PoseState.TRACKING,
    heading_rad=3.0,
    position=make_gaussian_points((1, 2)).ravel(),
    field_of_view=EXAMPLE_FIELD_OF_VIEW,
    balls=make_detections(make_gaussian_points((2, 1))),
    robots=ROBOTS,
    is_localized=True,
    side_log_odds=4,
    pose_epoch=9,
    velocity=np.array([0.3, -0.1, 1.5]),
    fallen=True,
    time_to_ball_s=4.2,
    first_to_ball=3,
    first_to_ball_term=255,
)
HEADER = PacketHeader(7, 9, 3, 5_000_000, (Acknowledgement(1, 2, 3),), b"role")
NEVER_S = 10**9
FIRST_RELEASE_PACKET = (
    "5053020702090003000000050000002c001e09281101043075e883d0875a5a000000d087e8835a5a000070986f"
    "c4899364e5007000000000f401000058022c0188130102000300726f6c650d138307360b5337"
)


def make_link(rng, player, **team_params):
    return TeamLink(TeamParams(player=player, **team_params), GameParams(), rng)


def make_report(player, stamp_ns):
    return replace(REPORT, player=player, stamp_ns=stamp_ns, robots=ROBOTS[:2])


def make_referee_state(time_s, **fields):
    controller = GameController(GameControllerParams(), TeamParams(id=7))
    state, _ = controller.step(RefereePacket(time_s * NS_PER_S, make_referee_packet(**fields), ""))
    return state


def test_packet_round_trip_preserves_header_and_report():
    header, received = decode_packet(encode_packet(HEADER, REPORT, 512, b"key"), 7, b"key")
    assert header == HEADER
    for name in vars(REPORT).keys() - {"stamp_ns"}:
        assert getattr(received, name) == pytest.approx(getattr(REPORT, name), abs=1e-3, rel=0.08), name


def test_packet_of_first_release_is_decoded_with_default_status():
    header, report = decode_packet(bytes.fromhex(FIRST_RELEASE_PACKET), 7, b"key")
    assert header == HEADER
    assert report.robots == pytest.approx(ROBOTS[:1], abs=1e-3, rel=0.08)
    assert (report.fallen, report.time_to_ball_s, report.first_to_ball, report.velocity.any()) == (False, -1, 0, False)


def test_packet_omits_field_of_view_if_robots_are_truncated():
    payload = encode_packet(HEADER, REPORT, 128, b"key")
    _, received = decode_packet(payload, 7, b"key")
    assert len(payload) <= 128
    assert not received.field_of_view.any()


def test_packet_omits_field_of_view_if_balls_are_truncated():
    report = replace(REPORT, balls=make_detections(make_gaussian_points((1, 0), (2, 0), (3, 0), (4, 0))))
    _, received = decode_packet(encode_packet(HEADER, report, 512, b""), 7, b"")
    assert (len(received.balls), received.field_of_view.any()) == (3, False)


def test_signature_covers_every_byte_and_key():
    payload = encode_packet(HEADER, REPORT, 512, b"key")
    # The first four bytes are the magic, the version and the team, which are checked before the signature.
    modified = [payload[:i] + bytes([payload[i] ^ 1]) + payload[i + 1 :] for i in range(4, len(payload))]
    for data, key in [(payload, b"another key"), *((each, b"key") for each in modified)]:
        with pytest.raises(InvalidReadingError) as raised:
            decode_packet(data, 7, key)
        assert raised.value.key == INVALID_SIGNATURE_KEY


@pytest.mark.parametrize("key", ["", "key"])
def test_corrupt_packet_is_dropped_or_has_valid_covariances(rng, key):
    payload = np.frombuffer(encode_packet(HEADER, REPORT, 512, key.encode()), np.uint8)
    link, accepted_count = make_link(rng, 1, id=7, key=key), 0
    for tick in range(4000):
        corrupt = np.resize(payload, rng.choice([len(payload), rng.integers(1, 600)]))
        corrupt[rng.integers(rng.choice([min(26, len(corrupt)), len(corrupt)]), size=3)] = rng.integers(256, size=3)
        if outputs := link.on_packet(IncomingPacket(tick * NS_PER_MS, corrupt.tobytes())):
            accepted_count += 1
            received, *_ = outputs
            var_x, cov_xy, var_y = received.robots[:, POINT_COVARIANCE].T
            assert (var_x * var_y > cov_xy**2).all()
        link.step(make_report(1, tick * NS_PER_MS))  # No received packet may make sending fail.
    assert (accepted_count == 0) == bool(key)
    assert link.dropped.total() + accepted_count == 4000


def test_clock_offset_is_removed_and_duplicate_packets_are_dropped(rng):
    first, second, offset_ns = make_link(rng, 1), make_link(rng, 2), 600 * NS_PER_S
    for tick in range(30):
        now_ns, delay_ns = tick * 100 * NS_PER_MS, (300 if tick % 5 == 4 else 20) * NS_PER_MS
        second.on_packet(
            IncomingPacket(offset_ns + now_ns + 20 * NS_PER_MS, first.step(make_report(1, now_ns)).payload)
        )
        packet = IncomingPacket(now_ns + delay_ns, second.step(make_report(2, offset_ns + now_ns)).payload)
        [received] = first.on_packet(packet)
        assert tick < 3 or received.stamp_ns == pytest.approx(now_ns, abs=2 * NS_PER_MS)
        assert first.on_packet(packet) is None
    packet_after_restart = make_link(rng, 2).step(make_report(2, 0))
    [received] = first.on_packet(IncomingPacket(4 * NS_PER_S, packet_after_restart.payload))
    assert received.stamp_ns == 4 * NS_PER_S
    assert first.on_packet(packet) is make_link(rng, 1, id=4).on_packet(packet) is None


def test_packet_is_dropped_if_key_differs_or_session_is_old(rng):
    first, second, recorded = make_link(rng, 1, key="team"), make_link(rng, 2, key="team"), []
    for now_ns in range(0, NS_PER_S, 100 * NS_PER_MS):
        second.on_packet(IncomingPacket(now_ns, first.step(make_report(1, now_ns)).payload))
        recorded.append(IncomingPacket(now_ns, second.step(make_report(2, now_ns)).payload))
        assert first.on_packet(recorded[-1])
    for key in ("", "other"):
        payload = make_link(rng, 3, key=key).step(make_report(3, 0)).payload
        assert first.on_packet(IncomingPacket(NS_PER_S, payload)) is None
    assert first.dropped == {INVALID_SIGNATURE_KEY: 2}
    assert not any(map(make_link(rng, 1, key="team").on_packet, recorded))


def test_user_payload_is_sent_once_unless_too_long(rng):
    receiver, sender = make_link(rng, 1), make_link(rng, 2)
    for payload in (b"striker", b"x" * 17):
        sender.on_message(LocalMessage(0, 0, payload))
    (_, message), later = (
        receiver.on_packet(IncomingPacket(0, sender.step(make_report(2, 0)).payload)) for _ in range(2)
    )
    assert (message.player, message.payload, len(later)) == (2, b"striker", 1)
    assert sender.dropped == {"team_message_too_long": 1}


def simulate_game(
    rng, duration_s, link_name, referee_version=None, outage_s=range(0), restart_period_s=NEVER_S, user_period_s=NEVER_S
):
    """Run five robots that each lose a third of the packets. Return the time of each sent packet, in seconds.

    Player 3 restarts every `restart_period_s`, and the team's own code sends a packet every `user_period_s`.
    """
    links, send_times_s = {}, []
    for time_s in range(duration_s):
        send_times_s += [time_s] * (time_s % user_period_s == user_period_s - 1)
        for player in range(1, 6):
            if player not in links or (player == 3 and time_s % restart_period_s == 0):
                links[player] = make_link(rng, player, link=link_name, key="key")
            if referee_version:
                remaining = {"budget": 1200 - len(send_times_s), "first_half": 0, "seconds": 1200 - time_s}
                links[player].on_referee(make_referee_state(time_s, version=referee_version, **remaining))
            if packet := links[player].step(replace(REPORT, player=player, stamp_ns=time_s * NS_PER_S)):
                send_times_s.append(time_s)
                assert len(packet.payload) <= 128
                for receiver in links.values():
                    if time_s not in outage_s and rng.random() > 1 / 3:
                        receiver.on_packet(IncomingPacket(time_s * NS_PER_S, packet.payload))
    return np.array(send_times_s)


def test_team_keeps_budgeted_rate_despite_restarts_and_outage(rng):
    send_times_s = simulate_game(rng, 1800, "spl", outage_s=range(300, 330), restart_period_s=200)
    assert 1000 < (send_times_s < 1200).sum() <= 1100
    assert (send_times_s >= 1200).sum() > 500
    assert (np.arange(1, len(send_times_s) + 1) <= 0.9 * send_times_s + 1).all()
    counts_per_10_s, _ = np.histogram(send_times_s, range(0, 1200, 10))
    assert counts_per_10_s.max() <= 15


def test_referee_sets_limits_and_counts_user_packets(rng):
    send_times_s = simulate_game(rng, 1300, "lan", referee_version=18, user_period_s=10)
    assert 1000 < len(send_times_s) <= 1200
    assert (send_times_s > 1100).sum() > 30


def test_budget_is_reset_by_new_game(rng):
    link = make_link(rng, 1, link="spl")

    def count_packets(start_s, budget):
        link.on_referee(make_referee_state(start_s, budget=budget))
        return sum(bool(link.step(make_report(1, time_s * NS_PER_S))) for time_s in range(start_s, start_s + 60))

    assert count_packets(0, 100) == 0
    assert count_packets(60, 1200) > 5


def test_link_none_sends_no_packets_even_with_referee(rng):
    assert len(simulate_game(rng, 60, "none", referee_version=18)) == 0
