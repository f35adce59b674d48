"""`g.queue`: adding items, and giving verdicts on them."""

import asyncio
import builtins
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from guida_cli.config.names import DEAD_PREFIX, check_name, check_queue_name
from guida_cli.config.queues import PoolConfig
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import payload
from guida_cli.operations.work import enqueueing
from guida_cli.operations.work.dead_letters import queue_of
from guida_cli.operations.work.queues import names
from guida_cli.rules.text import key_text
from guida_cli.rules.work import transitions
from guida_cli.scripting import links, suspend
from guida_cli.scripting.api.arguments import Count, Key, seconds
from guida_cli.scripting.claimed_item import ClaimedItem
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.journal import WORK
from guida_cli.scripting.traits import Does, does
from guida_cli.store.overlay import queues as overlaid
from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts, enqueue, items, lanes, queues
from guida_cli.store.work.items import Item, Selection
from guida_cli.store.work.states import WAITING, State

_POLL_SECONDS = 0.02


class Queue:
    """Durable queues. Times are in milliseconds. In the calls that read, `dead_NAME` names the dead letters."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.WRITE)
    def enqueue(
        self,
        name: str,
        data: Any,
        *,
        priority: int = 0,
        max_retries: int | None = None,
        group: Key | None = None,
        key: Key | None = None,
        again: bool = False,
        delay: float = 0,
    ) -> None:
        """Adds an item. Higher priorities go first.

        An item with a `key` is skipped if the queue has that key, even done or dead. With `again`, it is
        skipped only while its twin is unfinished.
        """
        check_queue_name(name)
        entry = enqueueing.entry(payload(data), data, key, group)
        options = enqueueing.options(priority, seconds(delay), max_retries, again)
        self._context.journal.write(WORK, enqueue.Add(name, [entry], options), new_work=True)

    @does(Does.WRITE)
    async def enqueue_links(
        self,
        name: str | None = None,
        *,
        selector: str = "a[href]",
        include: str | builtins.list[str] | None = None,
        exclude: str | builtins.list[str] | None = None,
        scope: Literal["host", "any"] = "host",
        max_depth: Count | None = None,
        priority: int = 0,
    ) -> builtins.list[str]:
        """Adds the open page's links as `{url, depth}`, by default to the item's own queue. Returns their URLs.

        Each page is added once, without tracking parameters. Files, `nofollow` links and links that may act
        are left out, as in a crawl.
        """
        context = self._context
        if not (name := name or (context.item and context.item.checkout.queue) or None):
            raise UsageError("g.queue.enqueueLinks needs a queue's name, since this script runs for no item")
        entries = await links.entries(
            context, selector, include or (), exclude or (), scope == "host", max_depth
        )
        options = enqueueing.options(priority, 0, None, False)
        context.journal.write(WORK, enqueue.Add(check_queue_name(name), entries, options), new_work=True)
        return [entry.key for entry in entries]

    @does(Does.GIVE_VERDICT)
    def commit(self, id: int | None = None) -> None:
        """Marks an item as done. In each verdict, the id defaults to the current item's."""
        self._context.give_verdict(self._context.claimed(id), transitions.COMMITTED)

    @does(Does.GIVE_VERDICT)
    def abort(self, id: int | None = None, error: str | None = None, *, retry: bool = True) -> bool:
        """Fails this attempt. Returns true if that makes the item a dead letter, as `retry: false` does.

        An item that may have had an effect is not retried: it becomes a dead letter marked unknown.
        """
        context = self._context
        claimed, reason = context.claimed(id), context.clean(str(error or "the script aborted the item"))
        transition = claimed.failed(reason) if retry else transitions.failed(reason, is_deliberate=True)
        context.give_verdict(claimed, transition)
        return claimed.update(transition, context.effects).transition.state == "dead"

    @does(Does.GIVE_VERDICT)
    def reject(self, reason: str, *, id: int | None = None) -> None:
        """Says that the target looked at the record and refused it, so that nothing happened.

        It is not retried, and is counted apart from failures.
        """
        self._context.reject(self._context.claimed(id), str(reason or "the script rejected the item"))

    @does(Does.GIVE_VERDICT)
    def defer(self, id: int | None, ms: float) -> None:
        """Puts an item back for later, at no cost in attempts."""
        self._context.give_verdict(
            self._context.claimed(id), transitions.deferred(seconds(ms), is_deliberate=True)
        )

    @does(Does.TAKE_ITEM)
    def dequeue(self, name: str) -> Item | None:
        """Checks out the next eligible item, or gives null. It needs a verdict before the script ends."""
        context = self._context
        context.check_open()
        declared = (pool for pool in context.workspace.config.pools if pool.queue == name)
        pool = next(declared, None) or PoolConfig(check_queue_name(name), script="none")
        claimant = checkouts.Claimant(
            context.process.process_id, "manual", "", lanes.DequeueOrder.of(pool), context.task_id
        )
        context.looked_at_queues = True

        def take(tx: Tx) -> ClaimedItem | None:
            for checkout in checkouts.take(tx, name, 1, claimant):
                claimed = ClaimedItem(checkout, pool, held_since=context.effects.moment)
                # Noted with the commit, so that the item goes back even if the script is stopped meanwhile.
                tx.on_commit.append(partial(context.dequeued.update, {checkout.id: claimed}))
                return claimed
            return None

        claimed = context.store.commit(take)
        return items.from_row(claimed.checkout, default_retries=claimed.max_retries) if claimed else None

    @does(Does.TAKE_ITEM)
    async def wait_for_item(self, name: str, *, timeout: float = 30_000) -> Item | None:
        """As `dequeue`, but waits for an item. Gives null at the timeout."""
        deadline = time.monotonic() + seconds(timeout)
        while (
            item := await suspend.call(partial(self.dequeue, name))
        ) is None and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        return item

    @does(Does.READ)
    def peek(self, name: str) -> Item | None:
        """The first item that `list` would give, or null."""
        return next(iter(self.list(name, limit=1)), None)

    @does(Does.READ)
    def count(self, name: str) -> int:
        """How many items are pending: eligible, delayed or held."""
        queue, states = _meaning(name)

        def count(view: StoreView) -> int:
            stored = queues.snapshot(view.real, queue, 0).counts
            return overlaid.count(view, queue, states, stored.pending if states == WAITING else stored.dead)

        return self._context.journal.read(WORK, count)

    @does(Does.READ)
    def list(self, name: str, *, limit: Count | None = None, offset: Count = 0) -> builtins.list[Item]:
        """The pending items: the eligible in their order, then the delayed, then the held."""
        queue, states = _meaning(name)
        return self._context.journal.read(
            WORK, lambda view: overlaid.in_order(view, queue, states, limit, offset)
        )

    @does(Does.WRITE)
    def clear(self, name: str) -> int:
        """Removes the pending and the done items, which frees their keys. Returns how many there were."""
        queue, states = _meaning(name)
        if states == WAITING:
            states = (*WAITING, "done")
        clearing = overlaid.Clearing(queue, states)
        self._context.journal.before_saving(clearing.before_saving)
        return self._context.journal.change(WORK, clearing)

    @does(Does.READ)
    def queues(self) -> builtins.list[str]:
        """The names of all queues."""
        return self._context.journal.read(
            WORK, lambda view: sorted({*names(self._context.workspace, view.real), *overlaid.names(view)})
        )

    @does(Does.WRITE_AT_ONCE)
    def cooldown(self, name: str, group: Key, ms: float) -> None:
        """Keeps a group's items back for a while. It takes effect at once, whatever the verdict."""
        self._context.check_open()
        cooldown = check_queue_name(name), key_text(group, "group"), seconds(ms)
        self._context.store.commit(lambda tx: lanes.cool(tx, *cooldown))

    @does(Does.READ)
    def dead_letter(self, name: str, *, limit: Count | None = None, offset: Count = 0) -> builtins.list[Item]:
        """A queue's dead letters, each with `deadLetterId` and `deadLetteredAt`. Superseded ones are left out."""
        return self.list(DEAD_PREFIX + queue_of(name), limit=limit, offset=offset)

    @does(Does.WRITE)
    def retry(self, name: str | int, dead_letter_id: int | None = None) -> bool:
        """Gives a dead letter a fresh count of attempts. The id alone will do.

        False if there is no such dead letter, if it is unknown, or if its key has been enqueued again.
        """
        if dead_letter_id is not None:
            selection = Selection(queue_of(str(name)), [dead_letter_id])
        elif str(name).isdecimal():
            selection = Selection(ids=[int(name)])
        else:
            raise UsageError(f'retry needs the deadLetterId of an item in "{name}"')

        def revive(view: StoreView) -> bool:
            ids = overlaid.find(view, selection, ["dead"])
            return bool(enqueue.revive(overlaid.with_items(view, ids), ids))

        return self._context.journal.change(WORK, revive)


def _meaning(name: str) -> tuple[str, Sequence[State]]:
    return queue_of(check_name(name, "queue")), ["dead"] if name.startswith(DEAD_PREFIX) else WAITING
