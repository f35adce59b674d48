"""One reviewer at one queue: the items that they hold, and what their choices do."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from msgspec import Raw, Struct

from guida_cli.config.queues import PoolConfig
from guida_cli.config.reviews import Action, ReviewConfig
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.login import sign_in_for
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import WorkerGroup
from guida_cli.engine.reviews import decisions
from guida_cli.engine.reviews.decisions import Refused, UndoRecord
from guida_cli.engine.reviews.viewer import Viewer
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import GuidaError, UsageError
from guida_cli.formats.jsontext import loads
from guida_cli.operations.reviews import reviews
from guida_cli.pages.errors import BrowserUnavailable
from guida_cli.rules.text import message
from guida_cli.rules.work.policies import QUEUE_ITEM
from guida_cli.scripting.claimed_item import ClaimedItem
from guida_cli.store.reviews.reviews import ReviewChoice
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts, items, pools, queues, tasks
from guida_cli.store.work.checkouts import Checkout, Claimant

LATER_KEY = ">"
_POLL_SECONDS = 0.3
_COUNT_DUE_UP_TO = 5000


class OpenItem(Struct, eq=False):
    """An item that is checked out to the reviewer, with its window."""

    checkout: Checkout
    item: items.Item
    key: str | None
    url: str | None
    viewer: Viewer
    note: str | None = None


class Review:
    """All that changes which items the reviewer holds takes `_lock`, so that one step ends before the next."""

    def __init__(
        self, runtime: Runtime, executor: Executor, config: ReviewConfig, reviewer: str, *, pages: bool
    ) -> None:
        self.config = config
        self.pages = pages
        self.open_items: list[OpenItem] = []
        self.current: OpenItem | None = None
        self.counts: queues.Counts | None = None
        self.undo_records: list[UndoRecord] = []
        """The decisions that stand, oldest first."""
        self.on_change: Callable[[], None] = lambda: None
        self.on_key: Callable[[OpenItem, str], None] = lambda opened, key: None
        self._runtime = runtime
        self._chromium = executor.chromium
        self._reviewer = message(reviewer)
        self._claimant = Claimant(runtime.lease.id, "review", "")
        self._groups = {
            name: WorkerGroup(executor, executor.load(name), QUEUE_ITEM, 1, config.browser)
            for name in config.scripts
        }
        self._identity = executor.identities.of(config.browser)
        self._sign_in = sign_in_for(executor, self._identity, WorkerGroup)
        self._tabs = executor.chromium.tabs(self._identity, count=config.tabs, layout=config.layout)
        self._viewers = [Viewer(self._tabs.tab(index), self) for index in range(config.tabs)]
        self._lock = asyncio.Lock()
        self._closed = False

    @property
    def decided(self) -> list[ReviewChoice]:
        return [
            undo_record.choice for undo_record in self.undo_records if undo_record.choice.effect != "later"
        ]

    async def run(self) -> None:
        """Checks out items as places come free, and keeps the counts up to date, until the review is closed."""
        if self.pages:
            await self._start_browser()
        while not self._closed:
            async with self._lock:
                await self._refresh()
            await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        async with self._lock:
            self._closed = True
            held = [opened.checkout for opened in self.open_items]
            await self._runtime.committer.write(lambda tx: decisions.release(tx, held))
        await asyncio.gather(
            self._tabs.close(), self._identity.close(), *(group.close() for group in self._groups.values())
        )

    def select(self, opened: OpenItem | None) -> None:
        if opened is not self.current:
            self.current = opened
            self._raise_current()
        self.on_change()

    def reload(self, opened: OpenItem) -> None:
        if self.pages:
            opened.viewer.show(opened.url)
            self.on_change()

    async def decide(self, opened: OpenItem, action: Action | None) -> UndoRecord:
        """With no action, the item is left for later. Raises GuidaError if nothing was decided."""
        async with self._lock:
            # A script must not start on an item that was lost while this machine slept.
            await self._refresh()
            if opened not in self.open_items:
                raise Refused(f"item {opened.item.id} is no longer yours, so nothing was decided")
            choice = self._choice(opened, action)
            if choice.effect == "script":
                outcome = await self._run_script(opened, str(choice.target))
            else:
                outcome = decisions.outcome_of(opened.checkout, choice, time.time())
            forward = action.move if action else None
            undo_record = await self._runtime.committer.write(
                lambda tx: decisions.decide(
                    tx, opened.checkout, choice, outcome, forward, self.config.undo_window
                )
            )
            self._remove(opened)
            if undo_record is None:
                raise Refused(f"the lease on item {opened.item.id} was lost, so the decision does not count")
            self.undo_records.append(undo_record)
            await self._refresh()
            return undo_record

    async def undo(self) -> UndoRecord:
        """Takes back the last decision that stands, and makes its item the current one."""
        async with self._lock:
            if not self.undo_records:
                raise Refused("there is no decision to undo")
            undo_record = self.undo_records[-1]
            spare = self.open_items[-1] if len(self.open_items) == self.config.tabs else None

            def step(tx: Tx) -> Checkout | None:
                checkout = decisions.undo(tx, undo_record, self._claimant)
                if checkout and spare:
                    decisions.release(tx, [spare.checkout])
                return checkout

            checkout = await self._runtime.committer.write(step)
            self.undo_records.pop()
            if checkout:
                if spare:
                    self._remove(spare)
                self._add(checkout, first=True).note = undo_record.choice.note
            await self._refresh()
            return undo_record

    def window_opened(self) -> None:
        """A new window covers the others, so the current item's is raised again."""
        self._raise_current()

    def page_loaded(self) -> None:
        self.on_change()

    def key_pressed(self, viewer: Viewer, key: str) -> None:
        for opened in self.open_items:
            if opened.viewer is viewer:
                self.on_key(opened, key)

    async def _start_browser(self) -> None:
        if self._sign_in and (refusal := await self._sign_in.ensure()):
            raise UsageError(refusal)
        chromium = self._chromium
        try:
            await chromium.version()
        except BrowserUnavailable as error:
            # An action's script may still want a tab.
            self.pages = chromium.supervisor.headed = False
            self._runtime.reporter.log("Pages do not open", str(error).partition(". ")[0])

    def _choice(self, opened: OpenItem, action: Action | None) -> ReviewChoice:
        note = opened.note and message(opened.note)
        if action is None:
            return ReviewChoice(LATER_KEY, "Later", "later", None, self._reviewer, note)
        return ReviewChoice(action.key, action.label, action.effect, action.target, self._reviewer, note)

    async def _run_script(self, opened: OpenItem, script: str) -> Outcome:
        [worker] = self._groups[script].workers
        # The script finds the page as the reviewer left it.
        await opened.viewer.loaded()
        worker.tab = opened.viewer.tab
        claimed = ClaimedItem(opened.checkout, PoolConfig(self.config.queue, script))
        outcome = await worker.run(opened.checkout.token, script, timeout=self.config.timeout, item=claimed)
        if outcome.transition is claimed.transition:
            return outcome
        kept = await self._runtime.committer.write(
            lambda tx: decisions.keep_after_failure(tx, opened.checkout, outcome, self._claimant)
        )
        self._remove(opened)
        if kept:
            self._add(kept, first=True).note = opened.note
        if outcome.transition and (sent := outcome.transition.sent):
            raise GuidaError(
                f"item {opened.item.id} is unknown, since task {outcome.task.id} failed after it had sent {sent}: "
                f"{outcome.task.error}. Check, then `guida dead-letter resolve {self.config.queue} {opened.item.id}`"
            )
        raise GuidaError(f"nothing was decided, since task {outcome.task.id} failed: {outcome.task.error}")

    async def _refresh(self) -> None:
        if self._closed:
            return
        committer, queue = self._runtime.committer, self.config.queue
        counts, running, cancelled = await asyncio.to_thread(self._read)
        for opened in list(self.open_items):
            if opened.checkout.token in cancelled:
                await committer.write(partial(decisions.cancel, checkout=opened.checkout))
            elif opened.checkout.token in running:
                continue
            self._remove(opened)
            self._runtime.reporter.warn(
                f"item {opened.item.id} was taken back: its lease ran out or its task was cancelled"
            )
        if counts.eligible and (room := self.config.tabs - len(self.open_items)):
            taken, counts = await committer.write(
                lambda tx: (
                    checkouts.take(tx, queue, room, self._claimant),
                    queues.snapshot(tx, queue, _COUNT_DUE_UP_TO).counts,
                )
            )
            for checkout in taken:
                self._add(checkout)
        if counts != self.counts:
            self.counts = counts
            self.on_change()

    def _read(self) -> tuple[queues.Counts, set[int], list[int]]:
        with self._runtime.workspace.db.read() as tx:
            running = {one.task_id for one in pools.in_flight(tx, self.config.queue)}
            counts = queues.snapshot(tx, self.config.queue, _COUNT_DUE_UP_TO).counts
            return counts, running, tasks.to_cancel(tx, self._runtime.lease.id)

    def _add(self, checkout: Checkout, *, first: bool = False) -> OpenItem:
        in_use = [opened.viewer for opened in self.open_items]
        viewer = next(viewer for viewer in self._viewers if viewer not in in_use)
        item, data = items.from_row(checkout, Raw), loads(checkout.data)
        opened = OpenItem(
            checkout, item, reviews.key_of(item.key, data), reviews.page_of(self.config, data), viewer
        )
        self.open_items.insert(0 if first else len(self.open_items), opened)
        self.reload(opened)
        self.select(opened if first else self.current or opened)
        return opened

    def _remove(self, opened: OpenItem) -> None:
        place = self.open_items.index(opened)
        self.open_items.remove(opened)
        if self.pages:
            opened.viewer.show(None)
        following = next(iter(self.open_items[place:] or self.open_items), None)
        self.select(following if opened is self.current else self.current)

    def _raise_current(self) -> None:
        if self.pages and self.current:
            self._runtime.lifecycle.spawn(self.current.viewer.raise_window())
