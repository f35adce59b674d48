"""An item that a script holds."""

import random

from msgspec import Struct

from guida_cli.config.queues import PoolConfig
from guida_cli.rules.text import message
from guida_cli.rules.work import transitions
from guida_cli.rules.work.transitions import ItemTransition
from guida_cli.scripting.effects import Effect, Effects
from guida_cli.store.crawls.pages import PageVisit
from guida_cli.store.work.checkouts import Checkout, ItemUpdate


class ClaimedItem(Struct):
    """An item that a script has checked out, and the transition that its verdict asks for, once it has one."""

    checkout: Checkout
    pool: PoolConfig
    transition: ItemTransition | None = None
    visit: PageVisit | None = None
    """What a crawl has found at its URL."""
    held_since: int = 0
    """The `Effects.moment` after which the script's effects count as this item's."""

    @property
    def identity(self) -> str:
        """The time sets it apart from an item with the same id in another store, or in a restored one."""
        return f"item {self.checkout.queue} {self.checkout.id} {self.checkout.enqueued_at!r}"

    @property
    def max_retries(self) -> int:
        return self.pool.max_retries if self.checkout.max_retries is None else self.checkout.max_retries

    def failed(self, error: str) -> ItemTransition:
        """The transition for a failed attempt: a retry, or a dead letter if none is left."""
        return transitions.aborted(
            error,
            attempts=self.checkout.attempts,
            max_retries=self.max_retries,
            retry_delay=self.pool.retry_delay,
            jitter=random.random(),
        )

    def is_safe_to_repeat(self, *, keyed: bool) -> bool:
        """Whether its effects are. A list's record gets a new idempotency key in the next list, so none of its are."""
        return self.pool.idempotent or (keyed and not self.checkout.number)

    def needs_mark(self, effect: Effect) -> bool:
        """Whether the store must be told before that effect leaves."""
        return not (self.checkout.sent or self.is_safe_to_repeat(keyed=effect.keyed))

    def update(self, transition: ItemTransition, effects: Effects, value: str | None = None) -> ItemUpdate:
        """The verdict to save, given what the script has done."""
        if self.pool.idempotent or not effects.possible_since(self.held_since):
            return ItemUpdate(self.checkout, transition, value=value)
        is_safe = self.is_safe_to_repeat(keyed=effects.all_keyed)
        sent = None if is_safe else message(", ".join(effect.what for effect in effects.sent))
        return ItemUpdate(self.checkout, transition, sent, True, value)
