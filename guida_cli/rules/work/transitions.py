"""What becomes of an item when an attempt ends."""

from typing import Literal

from msgspec import Struct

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

    @property
    def is_retry(self) -> bool:
        return self.state == "waiting" and not self.refund


COMMITTED = ItemTransition("done")


def aborted(
    error: str, *, attempts: int, max_retries: int, retry_delay: float, jitter: float
) -> ItemTransition:
    """Retries with backoff, or dead-letters. `attempts` includes the failed one, and `jitter` is from 0 to 1."""
    if attempts > max_retries:
        return rejected(error)
    return ItemTransition("waiting", error, backoff(attempts, retry_delay, jitter))


def rejected(error: str) -> ItemTransition:
    return ItemTransition("dead", error)


def deferred(delay: float) -> ItemTransition:
    return ItemTransition("waiting", delay=delay, refund=True)


def released(crashes: int) -> ItemTransition:
    """Puts the item back at no cost, after an attempt that was cut short through no fault of its own."""
    return ItemTransition("waiting", refund=True, crashes=crashes)


def crashed(cause: str, crashes: int) -> ItemTransition:
    """Puts the item back, or dead-letters it after too many crashes. `crashes` counts those before this one."""
    crashes += 1
    if crashes >= DEAD_AFTER_CRASHES:
        return ItemTransition(
            "dead", f"the item crashed its worker {crashes} times in a row: {cause}", crashes=crashes
        )
    # Delay a suspect, or it would be the first item of every restarted process.
    delay = 0.25 * 2**crashes if crashes > SUSPECT_AFTER_CRASHES else 0.0
    return ItemTransition("waiting", cause, delay, refund=True, crashes=crashes)


def backoff(attempts: int, first_delay: float, jitter: float) -> float:
    """Doubles from `first_delay`, plus up to a quarter. The cap never shortens the delay that was asked for."""
    doubled = first_delay * 2.0 ** min(attempts - 1, 64)
    return min(doubled * (1 + jitter / 4), max(LONGEST_BACKOFF, first_delay))
