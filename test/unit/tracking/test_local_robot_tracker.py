from dataclasses import replace

import numpy as np
import pytest
from helpers import make_gaussian_points

from pitchsense.config.robot import make_config
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.geometry.gaussian2d import POINT_POSITION
from pitchsense.pipeline.stage_registry import STAGES, StageContext
from pitchsense.team.link.codec import decode_packet
from pitchsense.types.detections import NO_DETECTIONS, TEAMMATE_PROBABILITY, make_detections
from pitchsense.types.estimates import OpponentTracks, PoseState, Track
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import LocalReport

FIELD_OF_VIEW, FRAME_RATE_HZ = np.array([0, 0, 0.5, 0, 1.2, 0.2, 6.0]), 15
ORIGIN = make_gaussian_points((0, 0)).ravel()
REPORT = LocalReport(0, 1, PoseState.TRACKING, 0, ORIGIN, FIELD_OF_VIEW, NO_DETECTIONS, NO_DETECTIONS, True, 4, 1)


def make_link(field, rng, opponents_m):
    link = STAGES["team_link"].build(StageContext(make_config({"platform": "nao", "team.link": "spl"}), field), rng)
    tracks = tuple(Track(1, x_m, y_m, 0, 0, 1, 0, 1, 1, 0) for x_m, y_m in opponents_m)
    link.on_opponents(OpponentTracks(0, "camera", tracks, NO_DETECTIONS, NO_FIELD_OF_VIEW, np.empty((0, 2))))
    return link


def get_first_packet_robots(link, get_positions_m):
    """Return the robots in the link's first packet, and its time. `get_positions_m` takes an image's time."""
    for tick in range(20 * FRAME_RATE_HZ):
        time_s = tick / FRAME_RATE_HZ
        robots = make_detections(make_gaussian_points(*get_positions_m(time_s)))
        if packet := link.step(replace(REPORT, stamp_ns=round(time_s * NS_PER_S), robots=robots)):
            _, report = decode_packet(packet.payload, 0, b"")
            return report.robots, time_s
    pytest.fail("no packet was sent")


def test_slow_link_sends_one_current_row_per_robot(field, rng):
    def get_positions_m(time_s):
        """One robot walks and is hidden at times. Another is removed after 2 s."""
        return [(2, -1 + 0.25 * time_s)] * (not 1 < time_s < 2.5) + [(1.5, 2)] * (time_s < 2)

    robots, time_s = get_first_packet_robots(make_link(field, rng, [(2, 0.4), (1.5, 2)]), get_positions_m)
    assert robots[:, POINT_POSITION] == pytest.approx(np.array([(2, -1 + 0.25 * time_s)]), abs=0.1)


def test_track_that_is_no_opponent_is_sent_only_as_new_teammate_detection(field, rng):
    robots_by_case = [
        get_first_packet_robots(make_link(field, rng, []), lambda time_s, end_s=end_s: [(2, 1)] * (time_s < end_s))[0]
        for end_s in (5, 10)
    ]
    assert [robots[:, TEAMMATE_PROBABILITY].tolist() for robots in robots_by_case] == [[], [1]]
