"""A gate's pace against simulated hosts, on a simulated clock."""

from collections import deque
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.rules.work import host_limits

NOW = 1_800_000_000


class FixedWindow:
    def __init__(self, limit):
        self.limit, self._second, self._count = limit, 0, 0

    def admits(self, now):
        self._count = 1 + self._count * (int(now) == self._second)
        self._second = int(now)
        return self._count <= self.limit


class SlidingWindow:
    def __init__(self, limit):
        self._last = deque([-1.0] * limit, maxlen=limit)

    def admits(self, now):
        if admitted := now - self._last[0] >= 1:
            self._last.append(now)
        return admitted


class TokenBucket:
    def __init__(self, limit):
        self.limit, self._tokens, self._at = limit, limit, 0.0

    def admits(self, now):
        self._tokens, self._at = min(self._tokens + (now - self._at) * self.limit, self.limit), now
        admitted = self._tokens >= 1
        self._tokens -= admitted
        return admitted


def crawl(host, pages, top_rate, start=0.0):
    """Returns the seconds taken, the refusals and the last pace."""
    now, pace, served, refusals = start, None, [], 0
    while pages:
        if host.admits(now):
            served.append(now)
            pages, pace = pages - 1, pace and host_limits.after_success(pace)
            now += 1 / min(pace.rate if pace else top_rate, top_rate)
        else:
            pace, served = host_limits.after_refusal(pace, served, now, 1), []
            now, refusals = now + 1, refusals + 1
    return now - start, refusals, pace


@pytest.mark.parametrize("host", [FixedWindow, SlidingWindow, TokenBucket])
@pytest.mark.parametrize("limit", [3, 20, 200])
@pytest.mark.parametrize("headroom", [1.5, 3, 50])
@pytest.mark.parametrize("start", [0.0, 0.3, 0.6, 0.9])
def test_the_pace_settles_just_under_the_limit(host, limit, headroom, start):
    seconds, refusals, pace = crawl(host(limit), limit * 120, limit * headroom, start)
    assert seconds <= 120 * 1.15
    assert refusals <= 12
    assert 0.7 * limit <= pace.rate <= 1.3 * limit


def test_a_first_estimate_from_bunched_requests_is_soon_corrected():
    pace = host_limits.after_refusal(None, [0.0] * 8 + [0.9 + n / 25 for n in range(12)], 1.4, 1)
    assert pace.target < 12
    seconds = 0
    while pace.rate < 19:
        seconds, pace = seconds + 1 / pace.rate, host_limits.after_success(pace)
    assert seconds < 10


def test_a_refusal_while_feeling_for_room_goes_back_to_the_pace_that_held():
    feeling = host_limits.Pace(rate=3.8, target=2.88, hold=4, age=9)
    assert host_limits.after_refusal(feeling, [n / 3.5 for n in range(35)], 10, 1).rate == 2.88


def test_a_limit_that_was_lifted_is_forgotten():
    pace = host_limits.after_refusal(None, [0.1, 0.2, 0.3], 0.4, 1)
    assert not any((pace := pace and host_limits.after_success(pace)) is None for _ in range(10))
    assert any((pace := pace and host_limits.after_success(pace)) is None for _ in range(100_000))


@given(st.lists(st.floats(0, 100)), st.floats(0.1, 3600), st.floats(0.02, 1000))
def test_a_refusal_never_raises_the_pace_nor_stops_it(served, wait, rate):
    earlier = host_limits.Pace(rate, rate, 10)
    assert 0 < host_limits.after_refusal(earlier, sorted(served), 50, wait).rate <= rate


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("5", 5),
        ("5, 30", 30),
        (formatdate(NOW + 90, usegmt=True), 90),
        ("Friday, 15-Jan-27 08:01:00 GMT", 60),
        ("Fri Jan 15 08:01:00 2027", 60),
        ("9999999", host_limits.LONGEST_WAIT),
        ("9" * 400, host_limits.LONGEST_WAIT),
        (formatdate(NOW - 90, usegmt=True), None),
        ("soon", None),
        ("-1", None),
        ("nan", None),
        (None, None),
    ],
)
def test_retry_after_in_both_forms_is_read_and_nonsense_is_not(header, seconds):
    assert host_limits.retry_after(header, NOW) == seconds


@given(st.text() | st.from_regex(r"\w{3}, \d+ Jan \d+ \d+:\d+:\d+ [+-]?\d+", fullmatch=True))
def test_no_retry_after_is_an_error(header):
    assert 0 < (host_limits.retry_after(header, NOW) or 1) <= host_limits.LONGEST_WAIT


def test_a_host_that_allows_no_burst_is_soon_asked_at_its_rate():
    pace, seconds = host_limits.after_refusal(None, [0.0], 0.3, 0.1), 0
    while pace.rate < 19:
        seconds, pace = seconds + 1 / pace.rate, host_limits.after_success(pace)
    assert seconds < 7
