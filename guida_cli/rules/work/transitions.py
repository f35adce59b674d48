"""What becomes of an item when an attempt ends."""

from typing import Literal

from msgspec import Struct

from guida_cli.rules.work import repeats

Fate = Literal["failed", "rejected", "unknown", "skipped", "differs", "blocked"]
"""How an item ended, if it did not simply succeed.

failed:   it had no effect, or none that is unsafe to repeat.
rejected: the target looked at it and refused it.
unknown:  it may have had an effect.
skipped:  a list left it out, since its key had been sent. It `differs` if that was with other data.
blocked:  a list left it out, since an earlier list has left it unknown.
"""

LONGEST_BACKOFF = 300.0
# A crash counts against every item in flight. After two an item runs alone, so only the culprit gets more.
SUSPECT_AFTER_CRASHES = 2
DEAD_AFTER_CRASHES = 5


class ItemTransition(Struct, frozen=True):
    state: Literal["done", "dead", "waiting"]
    error: str | None = None
    delay: float = 0.0
    refund: bool = False
    """Whether the attempt is given back, and so does not count."""
    crashes: int = 0
    """The item's crashes in a row, from now on."""
    fate: Fate | None = None
    """Set for a dead letter."""
    sent: str | None = None
    """What an unknown item had sent."""
    why_released: str | None = None
    """It is kept only if the item becomes unknown."""
    is_deliberate: bool = False
    """The script asked for just this: a deferral, a rejection, or a failure with no retry."""

    @property
    def is_retry(self) -> bool:
        return self.state == "waiting" and not self.refund


COMMITTED = ItemTransition("done")


def aborted(
    error: str, *, attempts: int, max_retries: int, retry_delay: float, jitter: float
) -> ItemTransition:
    """Retries with backoff, or dead-letters. `attempts` includes the failed one, and `jitter` is from 0 to 1."""
    if attempts > max_retries:
        return failed(error)
    return ItemTransition("waiting", error, backoff(attempts, retry_delay, jitter))


def failed(error: str, *, is_deliberate: bool = False) -> ItemTransition:
    return ItemTransition("dead", error, fate="failed", is_deliberate=is_deliberate)


def rejected(reason: str) -> ItemTransition:
    return ItemTransition("dead", reason, fate="rejected", is_deliberate=True)


def deferred(delay: float, *, is_deliberate: bool = False) -> ItemTransition:
    return ItemTransition("waiting", delay=delay, refund=True, is_deliberate=is_deliberate)


def after_effect(transition: ItemTransition, sent: str) -> ItemTransition:
    """What becomes of an item that has sent something which is not safe to repeat."""
    terms = repeats.Terms(repeat_unknown=transition.state == "waiting" and transition.is_deliberate)
    if transition.state == "done" or not repeats.obstacle(repeats.UNKNOWN, terms):
        return transition
    error = transition.error or transition.why_released or "the script gave the item back after that"
    return ItemTransition("dead", error, fate="unknown", sent=sent, is_deliberate=transition.is_deliberate)


def released(crashes: int, why: str | None = None) -> ItemTransition:
    """Puts the item back at no cost, after an attempt that was cut short through no fault of its own."""
    return ItemTransition("waiting", refund=True, crashes=crashes, why_released=why)


def crashed(cause: str, crashes: int) -> ItemTransition:
    """Puts the item back, or dead-letters it after too many crashes. `crashes` counts those before this one."""
    crashes += 1
    if crashes >= DEAD_AFTER_CRASHES:
        error = f"the item crashed its worker {crashes} times in a row: {cause}"
        return ItemTransition("dead", error, crashes=crashes, fate="failed")
    # Delay a suspect, or it would be the first item of every restarted process.
    delay = 0.25 * 2**crashes if crashes > SUSPECT_AFTER_CRASHES else 0.0
    return ItemTransition("waiting", cause, delay, refund=True, crashes=crashes)


def backoff(attempts: int, first_delay: float, jitter: float) -> float:
    """Doubles from `first_delay`, plus up to a quarter. The cap never shortens the delay that was asked for."""
    doubled = first_delay * 2.0 ** min(attempts - 1, 64)
    return min(doubled * (1 + jitter / 4), max(LONGEST_BACKOFF, first_delay))
