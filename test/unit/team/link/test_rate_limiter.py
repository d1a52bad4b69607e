from pitchsense.team.link.rate_limiter import (
    HIGH_PRIORITY_TOKENS,
    IDLE_PRIORITY_TOKENS,
    NORMAL_PRIORITY_TOKENS,
    TokenBucketRateLimiter,
)
from pitchsense.types.game import TeamParams
from pitchsense.types.stamped import NS_PER_S

TEAM_SIZE = 5  # With the SPL's full budget of one packet a second, each robot gains a token in 5 s.
PRIORITIES = HIGH_PRIORITY_TOKENS, NORMAL_PRIORITY_TOKENS, IDLE_PRIORITY_TOKENS


def make_limiter(*refill_times_s):
    limiter = TokenBucketRateLimiter(TeamParams(link="spl", budget_share=1))
    for time_s in refill_times_s:
        limiter.refill_tokens(time_s * NS_PER_S, TEAM_SIZE)
    return limiter


def count_allowed_priorities(limiter):
    return sum(limiter.can_send(tokens) for tokens in PRIORITIES)


def test_bucket_starts_empty_and_allows_higher_priorities_first():
    assert [count_allowed_priorities(make_limiter(100, 100 + wait_s)) for wait_s in (0, 4, 6, 8, 11)] == [0, 0, 1, 2, 3]


def test_burst_is_two_packets_after_long_idle_time():
    limiter = make_limiter(100, 700)
    for _ in range(2):
        assert limiter.can_send(HIGH_PRIORITY_TOKENS)
        limiter.record_sent_packet()
    assert not limiter.can_send(HIGH_PRIORITY_TOKENS)


def test_can_send_does_not_change_state():
    limiter = make_limiter(100, 108)
    before = dict(vars(limiter))
    count_allowed_priorities(limiter)
    assert vars(limiter) == before
