"""Rate limits: how long to wait after a host refuses a request, and how fast to send afterwards.

A refusal gives an estimate of the limit. The rate climbs to just under that, holds, and then tries for
more, slowly at first. Only successes raise it, so quick errors never do.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from math import floor, log2

from msgspec import Struct

SHORTEST_WAIT = 0.1
LONGEST_WAIT = 3600.0
LONGEST_GUESS = 60.0
LONGEST_PROBE_GAP = 5.0

_PREFIXES = ("ratelimit", "x-ratelimit", "x-rate-limit")
RATE_LIMIT_HEADERS = frozenset({"ratelimit", *(f"{prefix}-remaining" for prefix in _PREFIXES)})

_CLOCKS_AGREE = 2.0
_MARGIN = 0.96
_LEAST_KEPT = 0.8
_CLIMB = 0.2
"""The fraction by which the rate rises for each second of successes."""
_ACCELERATION = 0.02
_LONGEST_HOLD = 60.0
_SLOW_START_AGE = 25.0
"""At this age a pace grows by half each second."""
_FALLBACK_RATE = 2.0
_SLOWEST = 1 / 60
_UNLIMITED_FROM = 20_000.0


class Pace(Struct, frozen=True):
    rate: float
    """Requests a second."""
    target: float
    hold: float
    """Seconds of successes at the target, before the pace goes past it."""
    age: float = 0.0


def retry_after(header: str | None, now: float) -> float | None:
    """The seconds that a Retry-After header asks for, capped. None if it makes no sense."""
    text = (header or "").strip()
    # A proxy may add its own, and the two then arrive joined.
    parts = [part.strip() for part in text.split(",")]
    if all(part.isascii() and part.replace(".", "", 1).isdigit() for part in parts):
        seconds = max(map(float, parts))
    else:
        try:
            date = parsedate_to_datetime(text)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
        except (ValueError, OverflowError):
            return None
        if seconds <= 0:
            return None
    return min(max(seconds, SHORTEST_WAIT), LONGEST_WAIT)


def spent_for(header: Callable[[str], str | None], now: float) -> float | None:
    """The seconds until a spent allowance is renewed, by the IETF's RateLimit in any draft, or by X-RateLimit."""
    resets = [
        header(f"{prefix}-reset") or ""
        for prefix in _PREFIXES
        if (header(f"{prefix}-remaining") or "").strip() in ("0", "0.0")
    ]
    policies = header("ratelimit") or ""
    # The later drafts have a list of policies, and the earlier ones a list of fields.
    for policy in policies.split(",") if ";" in policies else [policies]:
        fields = dict(re.findall(r"(\w+)=(\d+)", policy))
        if fields.get("r", fields.get("remaining")) == "0":
            resets.append(fields.get("t", fields.get("reset", "")))
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(header("date") or "")
        # An instant is by the host's clock.
        now = now if abs(date.timestamp() - now) < _CLOCKS_AGREE else date.timestamp()
    waits = [wait for text in resets if (wait := _seconds_until(text.strip(), now)) is not None]
    return min(max(*waits, SHORTEST_WAIT), LONGEST_WAIT) if waits else None


def _seconds_until(text: str, now: float) -> float | None:
    """Hosts give seconds to wait, seconds or milliseconds since 1970, or a date."""
    if re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", text):
        reset = float(text)
        return reset / 1000 - now if reset > 1e12 else reset - now if reset > 1e9 else reset
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            date = parse(text)
            return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    return None


def guessed_wait(closures: int) -> float:
    """Returns the backoff for a refusal with no Retry-After. `closures` counts refusals since the last success."""
    return min(2.0 ** min(closures, 16), LONGEST_GUESS)


def probe_gap(failed_probes: int) -> float:
    return min(guessed_wait(failed_probes) / 2, LONGEST_PROBE_GAP)


def after_refusal(earlier: Pace | None, served: Sequence[float], refused_at: float, wait: float) -> Pace:
    """Estimates a host's limit. `served` holds the sorted send times of the successes since the last refusal."""
    if not served:
        rate = max(min(earlier.rate / 2, _FALLBACK_RATE), _SLOWEST) if earlier else _FALLBACK_RATE
        return Pace(rate, earlier.target if earlier else _UNLIMITED_FROM, 0)
    # A host that counts by the minute asks for longer waits than one that counts by the second.
    window = min(max(wait, 1.0), LONGEST_GUESS)
    recent = served[bisect_left(served, refused_at - (2 if earlier else 1) * window) :]
    lately = len(recent) / max(refused_at - recent[0], window) if recent else 0
    proven = len(served) / (max(refused_at - served[0], 0) + window)
    limit = max(lately, proven)
    if earlier:
        limit = min(limit, earlier.rate)
    target = max(limit * _MARGIN, _SLOWEST)
    if earlier and earlier.rate > earlier.target:
        # A host that counts whole requests overlooks a pace that is up to one a window too high.
        target = min(target, max(earlier.target, limit - 1 / window, limit * _LEAST_KEPT))
    if not earlier and len(served) <= 2 and served[-1] - served[0] < SHORTEST_WAIT and wait < 3:
        # A host that allows no burst at all, as nginx by default, has shown nothing of its rate.
        return Pace(target, target, 0, _SLOW_START_AGE)
    # A first burst may have emptied an allowance that the host had saved up, so it proves little.
    rate = target if earlier else min(max(proven, target / 2), target)
    # Unpaced requests arrive in bunches, so a first estimate that leaves some of them out may be far too low.
    trusted = earlier or len(recent) == len(served)
    return Pace(rate, target, min(2 * len(served) - 2, _LONGEST_HOLD) if trusted else 0)


def after_success(pace: Pace) -> Pace | None:
    """Raises the rate a little. Returns None once the host takes more than any pool could send."""
    seconds = min(1 / pace.rate, 3.0)
    if pace.rate < pace.target:
        return Pace(min(pace.rate * (1 + _CLIMB * seconds), pace.target), pace.target, pace.hold)
    age = pace.age + seconds
    rate = pace.rate * (1 + _ACCELERATION * max(age - pace.hold, 0) * seconds)
    return Pace(rate, pace.target, pace.hold, age) if rate < _UNLIMITED_FROM else None


def is_worth_sharing(earlier: Pace, now: Pace | None) -> bool:
    """True once for each doubling, so that a process that starts later need not climb from the lowest estimate."""
    return now is None or floor(log2(now.rate)) > floor(log2(earlier.rate))


def pace_from_peer(rate: float) -> Pace:
    """Returns the pace for a host whose limit another process has found."""
    return Pace(rate, rate, _LONGEST_HOLD / 6)
