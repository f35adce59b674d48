"""One execution of a script: what `g` can reach, and what the script has done so far."""

import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from guida_cli.config.queues import PoolConfig
from guida_cli.errors import UsageError
from guida_cli.operations import sessions
from guida_cli.operations.leases import ProcessLease
from guida_cli.operations.workspace import Workspace
from guida_cli.rules import verdicts
from guida_cli.rules.text import message
from guida_cli.rules.verdicts import ItemTransition
from guida_cli.scripting.errors import Stopped
from guida_cli.scripting.journal import HeldBack, Immediate
from guida_cli.scripting.requests import RequestLimiter
from guida_cli.scripting.secrets import Secrets
from guida_cli.store import checkouts, queues
from guida_cli.store.checkouts import AttemptWrites, Checkout, Verdict
from guida_cli.store.tasks import LogLine
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.network.http_client import HttpClient
    from guida_cli.pages.backend import TabBackend
    from guida_cli.scripting.dry_run import DryRun

LOG_LINES_KEPT = 10_000


class Process(Protocol):
    """What a script needs from the process that runs it."""

    workspace: Workspace
    lease: ProcessLease
    secrets: Secrets

    def load(self, script: str) -> object: ...
    def start_pools(self, pools: Sequence[PoolConfig]) -> None: ...


class WorkerResources(Protocol):
    """What a script needs from its worker."""

    @property
    def tab(self) -> "TabBackend": ...
    @property
    def http(self) -> "HttpClient": ...
    @property
    def dry_run(self) -> "DryRun | None": ...
    @property
    def signed_in_at(self) -> float | None:
        """Which sign-in the current execution began with."""


class ClaimedItem(Struct):
    """An item that a script holds, and its verdict once it has one."""

    checkout: Checkout
    pool: PoolConfig
    transition: ItemTransition | None = None

    @property
    def max_retries(self) -> int:
        return self.pool.max_retries if self.checkout.max_retries is None else self.checkout.max_retries

    def failed(self, error: str, *, retry: bool = True) -> ItemTransition:
        if not retry:
            return verdicts.rejected(error)
        return verdicts.aborted(
            error,
            attempts=self.checkout.attempts,
            max_retries=self.max_retries,
            retry_delay=self.pool.retry_delay,
            jitter=random.random(),
        )


class Hold(Struct, frozen=True):
    """A script's word that no item of its queue can work just now."""

    queue: str
    reason: str
    signed_in_at: float | None

    def __call__(self, tx: Tx) -> None:
        queues.hold(tx, self.queue, self.reason, self.signed_in_at)


class ExecutionContext:
    def __init__(
        self,
        process: Process,
        worker: WorkerResources,
        task_id: int,
        requests: RequestLimiter,
        *,
        input: Any = None,
        item: ClaimedItem | None = None,
        echo: Callable[[str], None],
    ) -> None:
        self.process = process
        self.workspace = process.workspace
        self.task_id = task_id
        self.requests = requests
        self.input = input
        self.item = item
        """The item that a per-item script is run for."""
        self.claimed_items = {item.checkout.id: item} if item else {}
        self.log_lines: list[LogLine] = []
        self.unstable: list[str] = []
        self.closed = False
        self.dry_run = worker.dry_run
        self.hold: Hold | None = None
        self._reached_out = self._gave_up = False
        self._journal = (HeldBack if item else Immediate)(self.workspace.db)
        self._worker = worker
        self._echo = echo

    @property
    def journal(self) -> Immediate:
        self.check_open()
        return self._journal

    @property
    def worker(self) -> WorkerResources:
        self.check_open()
        return self._worker

    @property
    def wrote(self) -> bool:
        """It may have changed the store or a file."""
        return self._journal.wrote or self._reached_out

    @property
    def secrets(self) -> Sequence[str]:
        return self.process.secrets.spellings

    def check_open(self) -> None:
        if self.closed:
            raise Stopped

    def tab(self, browser_tab_id: str | None = None) -> "TabBackend":
        tab = self.worker.tab
        if browser_tab_id not in (None, tab.id):
            raise UsageError(f'the tab "{browser_tab_id}" is not this worker\'s; its own is "{tab.id}"')
        return tab

    def path(self, relative: str) -> Path:
        self.check_open()
        self._reached_out = True
        return self.workspace.path(relative)

    def note_unstable(self, url: str) -> None:
        self.unstable.append(url)

    def clean(self, text: str) -> str:
        """Text as it may be stored and shown."""
        return message(self.process.secrets.mask(text))

    def log(self, text: str, *, echo: bool = True) -> None:
        text, number = self.clean(text), len(self.log_lines)
        if echo:
            self._echo(text)
        if number == LOG_LINES_KEPT:
            text = f"(a task keeps its first {LOG_LINES_KEPT:,} lines)"
        if number <= LOG_LINES_KEPT:
            self.log_lines.append((self.task_id, number, time.time(), text))

    def claimed(self, id: int | None) -> ClaimedItem:
        """The item that is about to get a verdict."""
        self.check_open()
        claimed = self.item if id is None else self.claimed_items.get(id)
        if claimed is None:
            holding = f"; it holds item {self.item.checkout.id}" if self.item else ""
            raise UsageError(f"this script has not checked out an item {id!r:.80}{holding}")
        if claimed.transition:
            raise UsageError(f"item {claimed.checkout.id} has its verdict already, and that stands")
        return claimed

    def give(self, claimed: ClaimedItem, transition: ItemTransition) -> None:
        claimed.transition = transition
        if self.item is None:
            del self.claimed_items[claimed.checkout.id]
            landing = AttemptWrites([Verdict(claimed.checkout, transition)])
            [accepted] = self.workspace.db.transact(lambda tx: checkouts.land(tx, [landing]))
            if not accepted:
                raise UsageError(
                    f"the lease on item {claimed.checkout.id} was lost, so the verdict is refused"
                )

    def hold_pool(self, reason: str) -> None:
        """If someone has signed in since the item began, the item only has to go again."""
        claimed, began_with = self.claimed(None), self._worker.signed_in_at
        self.give(claimed, verdicts.released(0))
        self._gave_up = True
        if began_with == sessions.signed_in_at(self.workspace, claimed.pool.browser):
            self.hold = Hold(claimed.checkout.queue, self.clean(reason), began_with)

    def lands_whole(self, transition: ItemTransition) -> bool:
        return bool(
            self.item and transition is self.item.transition and not (transition.is_retry or self._gave_up)
        )

    def writes(self, transition: ItemTransition) -> list[checkouts.Write]:
        """What lands with the script's own verdict. A retry will make its new items again."""
        if self._gave_up:
            return [self.hold] if self.hold else []
        return self._journal.held_back(new_work=not transition.is_retry)
