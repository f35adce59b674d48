"""One reviewer at one queue: the items that they hold, and what their choices do."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from msgspec import Raw, Struct

from guida_cli.config.queues import PoolConfig
from guida_cli.config.reviews import Action, ReviewConfig
from guida_cli.engine.engine import Engine
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import WorkerGroup
from guida_cli.engine.review import decisions
from guida_cli.engine.review.decisions import Receipt, Refused
from guida_cli.engine.review.viewer import Viewer
from guida_cli.errors import GuidaError
from guida_cli.formats.jsontext import loads
from guida_cli.operations import reviews
from guida_cli.pages.errors import BrowserUnavailable
from guida_cli.rules.text import message
from guida_cli.scripting.context import ClaimedItem
from guida_cli.scripting.python import printing
from guida_cli.store import checkouts, items, pools, queues, tasks
from guida_cli.store.checkouts import Checkout, Claimant
from guida_cli.store.reviews import Choice
from guida_cli.store.transaction import Tx

LATER_KEY = ">"
_LOOK_SECONDS = 0.3
_COUNT_DUE_UP_TO = 5000


class Card(Struct, eq=False):
    """An item in the reviewer's hand."""

    checkout: Checkout
    item: items.Item
    key: str | None
    url: str | None
    viewer: Viewer
    note: str | None = None


class Review:
    """Only `run` looks at the store unasked. Everything that changes the hand takes its turn."""

    def __init__(self, engine: Engine, config: ReviewConfig, reviewer: str, *, pages: bool) -> None:
        self.config = config
        self.pages = pages
        self.cards: list[Card] = []
        self.current: Card | None = None
        self.counts: queues.Counts | None = None
        self.receipts: list[Receipt] = []
        """The decisions that stand, oldest first."""
        self.on_change: Callable[[], None] = lambda: None
        self.on_key: Callable[[Card, str], None] = lambda card, key: None
        self._engine = engine
        self._reviewer = message(reviewer)
        self._claimant = Claimant(engine.lease.id, "review", "")
        self._crews = {
            name: WorkerGroup(engine, engine.load(name), 1, config.browser) for name in config.scripts
        }
        self._tabs = engine.chromium.tabs(config.browser, count=config.tabs, layout=config.layout)
        self._viewers = [Viewer(self._tabs.tab(index), self) for index in range(config.tabs)]
        self._turn = asyncio.Lock()
        self._closed = False

    @property
    def decided(self) -> list[Choice]:
        return [receipt.choice for receipt in self.receipts if receipt.choice.effect != "later"]

    async def run(self) -> None:
        """Keeps the hand full, and the counts true, until the review is closed."""
        if self.pages:
            await self._start_browser()
        while not self._closed:
            async with self._turn:
                await self._tend()
            await asyncio.sleep(_LOOK_SECONDS)

    async def close(self) -> None:
        async with self._turn:
            self._closed = True
            held = [card.checkout for card in self.cards]
            await self._engine.committer.write(lambda tx: decisions.hand_back(tx, held))
        await asyncio.gather(self._tabs.close(), *(crew.close() for crew in self._crews.values()))

    def select(self, card: Card | None) -> None:
        if card is not self.current:
            self.current = card
            self._raise_current()
        self.on_change()

    def reload(self, card: Card) -> None:
        if self.pages:
            card.viewer.show(card.url)
            self.on_change()

    async def decide(self, card: Card, action: Action | None) -> Receipt:
        """With no action, the item is left for later. Raises GuidaError if nothing was decided."""
        async with self._turn:
            # A script must not start on an item that was lost while this machine slept.
            await self._tend()
            if card not in self.cards:
                raise Refused(f"item {card.item.id} is no longer yours, so nothing was decided")
            choice = self._choice(card, action)
            if choice.effect == "script":
                outcome = await self._run_script(card, str(choice.target))
            else:
                outcome = decisions.outcome_of(card.checkout, choice, time.time())
            handover = action.move if action else None
            receipt = await self._engine.committer.write(
                lambda tx: decisions.decide(
                    tx, card.checkout, choice, outcome, handover, self.config.undo_window
                )
            )
            self._drop(card)
            if receipt is None:
                raise Refused(f"the lease on item {card.item.id} was lost, so the decision does not count")
            self.receipts.append(receipt)
            await self._tend()
            return receipt

    async def undo(self) -> Receipt:
        """Takes back the last decision that stands, and makes its item the current one."""
        async with self._turn:
            if not self.receipts:
                raise Refused("there is no decision to undo")
            receipt = self.receipts[-1]
            spare = self.cards[-1] if len(self.cards) == self.config.tabs else None

            def step(tx: Tx) -> Checkout | None:
                checkout = decisions.undo(tx, receipt, self._claimant)
                if checkout and spare:
                    decisions.hand_back(tx, [spare.checkout])
                return checkout

            checkout = await self._engine.committer.write(step)
            self.receipts.pop()
            if checkout:
                if spare:
                    self._drop(spare)
                self._deal(checkout, first=True).note = receipt.choice.note
            await self._tend()
            return receipt

    def window_opened(self) -> None:
        """It lies over the others."""
        self._raise_current()

    def page_loaded(self) -> None:
        self.on_change()

    def key_pressed(self, viewer: Viewer, key: str) -> None:
        for card in self.cards:
            if card.viewer is viewer:
                self.on_key(card, key)

    async def _start_browser(self) -> None:
        chromium = self._engine.chromium
        try:
            await chromium.version()
        except BrowserUnavailable as error:
            # An action's script may still want a tab.
            self.pages = chromium.supervisor.headed = False
            self._engine.reporter.log("Pages do not open", str(error).partition(". ")[0])

    def _choice(self, card: Card, action: Action | None) -> Choice:
        note = card.note and message(card.note)
        if action is None:
            return Choice(LATER_KEY, "Later", "later", None, self._reviewer, note)
        return Choice(action.key, action.label, action.effect, action.target, self._reviewer, note)

    async def _run_script(self, card: Card, script: str) -> Outcome:
        [worker] = self._crews[script].workers
        # The script finds the page as the reviewer left it.
        await card.viewer.loaded()
        worker.tab = card.viewer.tab
        claimed = ClaimedItem(card.checkout, PoolConfig(self.config.queue, script))
        # The screen has taken over standard output since the engine started.
        with printing.captured():
            outcome = await worker.run(card.checkout.token, script, timeout=self.config.timeout, item=claimed)
        if outcome.transition is claimed.transition:
            return outcome
        kept = await self._engine.committer.write(
            lambda tx: decisions.keep_after_failure(tx, card.checkout, outcome, self._claimant)
        )
        self._drop(card)
        if kept:
            self._deal(kept, first=True).note = card.note
        raise GuidaError(f"nothing was decided, since task {outcome.task.id} failed: {outcome.task.error}")

    async def _tend(self) -> None:
        if self._closed:
            return
        committer, queue = self._engine.committer, self.config.queue
        counts, running, cancelled = await asyncio.to_thread(self._look)
        for card in list(self.cards):
            if card.checkout.token in cancelled:
                await committer.write(partial(decisions.cancel, checkout=card.checkout))
            elif card.checkout.token in running:
                continue
            self._drop(card)
            self._engine.reporter.warn(
                f"item {card.item.id} was taken back: its lease ran out or its task was cancelled"
            )
        if counts.eligible and (room := self.config.tabs - len(self.cards)):
            taken, counts = await committer.write(
                lambda tx: (
                    checkouts.take(tx, queue, room, self._claimant),
                    queues.snapshot(tx, queue, _COUNT_DUE_UP_TO).counts,
                )
            )
            for checkout in taken:
                self._deal(checkout)
        if counts != self.counts:
            self.counts = counts
            self.on_change()

    def _look(self) -> tuple[queues.Counts, set[int], list[int]]:
        with self._engine.workspace.db.read() as tx:
            running = {one.task_id for one in pools.in_flight(tx, self.config.queue)}
            counts = queues.snapshot(tx, self.config.queue, _COUNT_DUE_UP_TO).counts
            return counts, running, tasks.to_cancel(tx, self._engine.lease.id)

    def _deal(self, checkout: Checkout, *, first: bool = False) -> Card:
        in_use = [card.viewer for card in self.cards]
        viewer = next(viewer for viewer in self._viewers if viewer not in in_use)
        item, data = items.from_row(checkout.row, Raw), loads(checkout.data)
        card = Card(
            checkout, item, reviews.key_of(item.key, data), reviews.page_of(self.config, data), viewer
        )
        self.cards.insert(0 if first else len(self.cards), card)
        self.reload(card)
        self.select(card if first else self.current or card)
        return card

    def _drop(self, card: Card) -> None:
        place = self.cards.index(card)
        self.cards.remove(card)
        if self.pages:
            card.viewer.show(None)
        following = next(iter(self.cards[place:] or self.cards), None)
        self.select(following if card is self.current else self.current)

    def _raise_current(self) -> None:
        if self.pages and self.current:
            self._engine.spawn(self.current.viewer.raise_window())
