"""Whole matches of a team's links, beside other software that sends on the same port."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.team.link.team_link import TeamLink
from pitchsense.types.detections import NO_DETECTIONS
from pitchsense.types.estimates import PoseState
from pitchsense.types.game import GameParams, TeamParams
from pitchsense.types.referee import FINISHED, INITIAL, PLAYING, READY, RefereeState
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import IncomingPacket, LocalReport

HSL_LIMIT, STEP_S = 12_000, 0.5
REPORT = LocalReport(
    0, 1, PoseState.TRACKING, 0, np.array([0, 0, 1, 0, 1.0]), NO_FIELD_OF_VIEW, NO_DETECTIONS, NO_DETECTIONS, True, 4, 0
)
# Duration (s), state and first_half. The game clock runs only in PLAYING.
MATCH = [(60, INITIAL, 1), (50, READY, 1), (600, PLAYING, 1), (600, INITIAL, 0), (50, READY, 0), (600, PLAYING, 0)]


@dataclass
class MatchResult:
    counted_packets: int  # By the referee, of all software.
    sent_by_period: list[int]  # By pitchsense.
    faults: dict[str, str]


def play_match(rng, team_size, vendor_count, has_referee, loss=0.0, vendor_loss=None, periods=MATCH):
    """`vendor_count` robots also send at 2 Hz. `has_referee` takes a period's index. `loss` is at each receiver."""
    teams = [TeamParams(player=player, size=team_size, link="hsl") for player in range(1, team_size + 1)]
    links = [TeamLink(team, GameParams(), rng) for team in teams]
    result, stamp_ns, seconds_left = MatchResult(0, [0] * len(periods), {}), 0, 1200
    for index, (duration_s, state, first_half) in enumerate(periods):
        for _ in range(round(duration_s / STEP_S)):
            stamp_ns += round(STEP_S * NS_PER_S)
            seconds_left -= STEP_S * (state == PLAYING)
            budget = max(HSL_LIMIT - result.counted_packets, 0)
            referee = RefereeState(stamp_ns, 20, state, first_half, False, False, False, False, seconds_left, budget)
            packets = [(b"vendor", loss if vendor_loss is None else vendor_loss)] * vendor_count
            for link, team in zip(links, teams, strict=True):
                if has_referee(index):
                    link.on_referee(referee)
                if packet := link.step(replace(REPORT, player=team.player, stamp_ns=stamp_ns)):
                    packets.append((packet.payload, loss))
                    result.sent_by_period[index] += 1
            result.counted_packets += len(packets) * (state in (READY, PLAYING))
            for link in links:
                for payload, loss_probability in packets:
                    if rng.random() >= loss_probability:
                        link.on_packet(IncomingPacket(stamp_ns, payload))
    result.faults = links[0].get_diagnostics().faults
    return result


@pytest.mark.parametrize(
    ("has_referee", "loss", "vendor_loss"),
    [(lambda _: False, 0.25, None), (lambda _: True, 0, 1), (lambda index: index < 3, 0, 0)],
    ids=["no_referee_and_packet_loss", "vendor_counted_only_by_referee", "referee_lost_at_half_time"],
)
def test_match_beside_vendor_stays_within_limit(rng, has_referee, loss, vendor_loss):
    result = play_match(rng, 3, 3, has_referee, loss, vendor_loss)
    assert 10_400 < result.counted_packets <= HSL_LIMIT
    assert result.sent_by_period[-1] > 1000


def test_vendor_that_uses_whole_budget_silences_link_with_fault(rng):
    result = play_match(rng, 5, 5, lambda _: False, periods=[(60, PLAYING, 1)])
    assert (result.sent_by_period, list(result.faults)) == ([0], ["packet_budget_exhausted"])


def test_link_resumes_once_game_has_finished(rng):
    periods = [(20, PLAYING, 0), (60, FINISHED, 0)]
    link = TeamLink(TeamParams(link="hsl"), GameParams(), rng)
    start_s, sent_counts = 0, []
    for duration_s, state, first_half in periods:
        sent_counts.append(0)
        for stamp_ns in range(start_s * NS_PER_S, (start_s + duration_s) * NS_PER_S, NS_PER_S):
            link.on_referee(RefereeState(stamp_ns, 20, state, first_half, False, False, False, False, 0, 1000))
            sent_counts[-1] += bool(link.step(replace(REPORT, stamp_ns=stamp_ns)))
        start_s += duration_s
    assert sent_counts == [0, 60]
