"""One execution of a script: what `g` can reach, and what the script has done so far."""

import asyncio
import threading
import time
import uuid
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol
from weakref import ref

from msgspec import Struct, field

from guida_cli.config.queues import PoolConfig
from guida_cli.errors import UsageError
from guida_cli.masking import excerpt
from guida_cli.operations import sessions
from guida_cli.operations.workspace import Workspace
from guida_cli.pages.backend import TabBackend, Visit
from guida_cli.pages.watch import PageWatch
from guida_cli.rules.text import message
from guida_cli.rules.work import transitions
from guida_cli.rules.work.policies import Policy
from guida_cli.rules.work.transitions import ItemTransition
from guida_cli.scripting import stand_in
from guida_cli.scripting.claimed_item import ClaimedItem
from guida_cli.scripting.errors import Source, Stopped
from guida_cli.scripting.journal import HeldBack, Immediate, Journal
from guida_cli.scripting.keys.access import KeyAccess
from guida_cli.scripting.keys.held_back import HeldBackKeys
from guida_cli.scripting.keys.immediate import ImmediateKeys
from guida_cli.scripting.keys.locks import KeyLocks, LockWatch
from guida_cli.scripting.keys.predictor import WritePredictor
from guida_cli.scripting.requests import Requests
from guida_cli.scripting.store_access import GroupCommit, StoreAccess
from guida_cli.store.alerts import pool_alerts
from guida_cli.store.results.conflicts import Guard
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts
from guida_cli.store.work.checkouts import AttemptWrites
from guida_cli.store.work.tasks import LogLine
from guida_cli.store.writes import Write

LOG_LINES_KEPT = 10_000
_LATE_CALL = (
    "g was called after its run had ended, so the call is lost. "
    "Await the work that makes it, and use the g that main is given each time"
)
# Never change it, or an item that is retried after an upgrade would get a new key.
_KEY_NAMESPACE = uuid.UUID("5d0c6b0e-8f0b-4f5e-9a57-6775696461aa")
# A script may call `g` from several threads.
_OPENING_KEYS = threading.Lock()


class Started(Struct, frozen=True):
    """A pool or a dispatch that a script has started."""

    origin: str | None
    """The run, pool or dispatch that the script works for."""
    kind: Literal["pool", "dispatch"]
    name: str
    """The pool's queue, or the dispatch's id."""


class ProcessResources(Struct, frozen=True):
    """What scripts use of the process that runs them."""

    workspace: Workspace
    process_id: str
    committer: GroupCommit
    check_script: Callable[[str], object]
    start_pools: Callable[[Sequence[PoolConfig]], object]
    unsaved: dict[Hashable, asyncio.Future[None]] = {}
    """See `StoreAccess`."""
    lock_watch: LockWatch = field(default_factory=LockWatch)
    on_start: list[Callable[[Started], None]] = []


class WorkerResources(Protocol):
    """What a script uses of its worker."""

    origin: str | None
    tab: TabBackend
    predictor: WritePredictor
    source: Source
    is_signing_in: bool
    """Whether its script is a login script."""
    signed_in_at: float | None
    """The time of the sign-in that the current execution began with."""
    intercept: Callable[[Any, "ExecutionContext"], None] | None
    """Is given each new `g`, and may replace its calls, as a dry run does."""

    def interrupt(self, task_id: int) -> None:
        """Ends an execution without waiting for its script."""

    def cut_short(self, context: "ExecutionContext") -> None:
        """Ends the execution as if its script had returned."""

    def expire_sign_in(self, context: "ExecutionContext") -> None:
        """Makes the login script run before the next execution. Raises GuidaError if that cannot help."""


class PoolHold(Struct, frozen=True):
    """The write that pauses a queue for `g.worker.holdPool`."""

    queue: str
    reason: str
    signed_in_at: float | None

    def __call__(self, tx: Tx) -> None:
        pool_alerts.hold(tx, self.queue, self.reason, self.signed_in_at)


class ExecutionContext:
    """Every namespace of `g` works through this. Once it is closed, their calls raise `Stopped`."""

    opened: tuple[str, Visit] | None = None
    """The URL that a crawl has opened for the script, which need not fetch it again."""
    restarted = False
    """Set when its script begins again in another process, so that its timeout does too."""
    looked_at_queues = False
    """It has read or changed queues, the ledger or dispatches, which show the items that are claimed."""
    hold_reason: str | None = None
    """Why a list's record has asked for its list to stop."""
    _stand_in: ClaimedItem | None = None

    def __init__(
        self,
        process: ProcessResources,
        worker: WorkerResources,
        policy: Policy,
        task_id: int,
        requests: Requests,
        *,
        input: Any = None,
        item: ClaimedItem | None = None,
        identity: str = "",
        echo: Callable[[str], None],
    ) -> None:
        self.process = process
        self.workspace = process.workspace
        self.policy = policy
        self.task_id = task_id
        self.requests = requests
        self.effects = requests.effects
        self.identity = identity
        """Names the record or the run that it works on, for `idempotency_key`."""
        self.declared_failure: str | None = None
        """The reason given to `g.dispatch.fail`."""
        self.input = input
        self.own = item
        """The item that it is run for: a queue's, or a list's record."""
        self.item = item if item and not item.checkout.number else None
        """That item, if it is a queue's."""
        self.dequeued: dict[int, ClaimedItem] = {}
        """The items that the script has taken with `g.queue.dequeue`, and still holds, by id."""
        self.saved_states: list[tuple[str, str]] = []
        """The queue, and the fate or else the state, of each item whose verdict it has saved already."""
        self.log_lines: list[LogLine] = []
        self.unstable: list[str] = []
        """The URLs of pages that were still changing when a wait for them ended."""
        self.unfinished: str | None = None
        """The place of work that `main` left running, until that work has ended well. No commit stands without it."""
        self.returned = False
        """A Python script's `main` has returned, and none of its work was seen to go on."""
        self.closed = False
        self.intercept = worker.intercept
        self.hold: PoolHold | None = None
        self.store = StoreAccess(self.workspace.db, process.committer, process.unsaved)
        self._used_files = self._gave_item_back = self.wants_sign_in = False
        self.handles: list[ref[Any]] = []
        """`g` and its namespaces. Work that the script leaves behind can write only while it holds one."""
        self.used_keys: KeyAccess | None = None
        """Set once the script has used the store."""
        self._worker = worker
        self._echo = echo

    @property
    def journal(self) -> Journal:
        self.check_open()
        self.looked_at_queues = True
        return (self.used_keys or self._open_keys()).journal

    @property
    def keys(self) -> KeyAccess:
        self.check_open()
        return self.used_keys or self._open_keys()

    def _open_keys(self) -> KeyAccess:
        with _OPENING_KEYS:
            if self.used_keys is None:
                held_back = self.policy.writes == "with_verdict"
                journal = (HeldBack if held_back else Immediate)(self.store)
                self.used_keys = (HeldBackKeys if held_back else ImmediateKeys)(
                    journal, self.effects, self._worker.predictor, self.process.lock_watch, self._new_locks
                )
            return self.used_keys

    @property
    def worker(self) -> WorkerResources:
        self.check_open()
        return self._worker

    @property
    def wrote(self) -> bool:
        """Whether the script may have changed the store or a file."""
        return self.store.wrote or self._used_files

    def release(self) -> None:
        """Frees what the script's reads needed, once it has ended."""
        if self.used_keys:
            self.used_keys.journal.release()

    def idempotency_key(self) -> str:
        """A UUID that follows from the item that the script holds, or else from its record or run."""
        self.check_open()
        held = [self.item] if self.item else list(self.dequeued.values())
        if len(held) > 1:
            raise UsageError(
                f"this script holds {len(held)} items, so g.idempotencyKey cannot tell which is meant; "
                "give each its verdict before you dequeue the next"
            )
        self.identity = self.identity or str(uuid.uuid4())
        key = str(uuid.uuid5(_KEY_NAMESPACE, held[0].identity if held else self.identity))
        self.effects.note_key(key)
        return key

    async def begin_effect(self, call: str, *, in_a_frame: bool = False) -> None:
        """Call it before an action on a page. From then on, what the page sends may be an effect."""
        tab, effects = self.worker.tab, self.effects
        if not tab.can_act:
            return
        effects.note_step()
        await effects.prepare()
        may_repeat = self._worker.is_signing_in or bool(self.item and self.item.pool.idempotent)
        watch = tab.watch or PageWatch(effects, may_repeat=may_repeat)
        watch.has_acted = effects.has_acted = True
        watch.has_acted_in_a_frame |= in_a_frame
        await tab.before_action(watch)
        self.check_open()
        if effects.counts_actions and not effects.hold_back:
            await effects.make(call)

    def begin_append(self) -> None:
        """Notes that the script is about to append to a file, which a free rerun would do twice."""
        self.keys.forbid_rerun()

    def _new_locks(self) -> KeyLocks | None:
        """None in a dry run, which saves nothing, and so need not wait or keep others waiting."""
        return (
            None
            if self.intercept
            else KeyLocks(self.store, self.process.lock_watch, self.task_id, self.check_open)
        )

    def report_start(self, kind: Literal["pool", "dispatch"], name: str) -> None:
        """Lets the run or the command that this script works for answer for what it has started."""
        for listener in list(self.process.on_start):
            listener(Started(self._worker.origin, kind, name))

    def check_open(self) -> None:
        if self.closed:
            if self.returned:
                # Its own log is saved already, and a thread or a callback might swallow the exception.
                self._echo(_LATE_CALL)
            raise Stopped(_LATE_CALL)

    def tab(self, browser_tab_id: str | None = None) -> TabBackend:
        tab = self.worker.tab
        if browser_tab_id not in (None, tab.id):
            raise UsageError(f'the tab "{browser_tab_id}" is not this worker\'s; its own is "{tab.id}"')
        return tab

    def path(self, relative: str) -> Path:
        self.check_open()
        self._used_files = True
        return self.workspace.path(relative)

    def clean(self, text: str) -> str:
        """Masks the secrets in a text, and cuts it to the length that may be stored and shown."""
        return message(text)

    def log(self, text: str, *, echo: bool = True) -> None:
        text, number = self.clean(text), len(self.log_lines)
        if echo:
            self._echo(text)
        if number == LOG_LINES_KEPT:
            text = f"(a task keeps its first {LOG_LINES_KEPT:,} lines)"
        if number <= LOG_LINES_KEPT:
            self.log_lines.append((self.task_id, number, time.time(), text))

    @property
    def held(self) -> list[ClaimedItem]:
        """The stored items that it holds."""
        return [self.own, *self.dequeued.values()] if self.own else list(self.dequeued.values())

    def own_item(self) -> ClaimedItem | None:
        """A script that has taken items itself is no per-item script, and gets no stand-in."""
        if self.policy.input_is_item and not (self._stand_in or self.dequeued):
            self._stand_in = ClaimedItem(
                *stand_in.for_input(self.workspace, self._worker.source, self.task_id, self.input)
            )
        return self.own or self._stand_in

    def claimed(self, id: int | None) -> ClaimedItem:
        """Finds the item that a verdict names. Raises UsageError if it is not this script's, or has a verdict."""
        self.check_open()
        is_own = id is None or id == (self.own.checkout.id if self.own else stand_in.ID)
        claimed = self.own_item() if is_own else self.dequeued.get(id or 0)
        if claimed is None:
            holding = f"; it holds item {self.own.checkout.id}" if self.own else ""
            raise UsageError(f"this script has not checked out an item {excerpt(id)}{holding}")
        if claimed.transition:
            raise UsageError(f"item {claimed.checkout.id} has its verdict already, and that stands")
        return claimed

    def give_verdict(self, claimed: ClaimedItem, transition: ItemTransition) -> None:
        """Notes a verdict. It is saved when the script ends, or now for an item that an at-once script has taken."""
        claimed.transition = transition
        if claimed is self._stand_in:
            if transition.state != "done":
                self.declared_failure = transition.error or "the script has put its item off"
        elif self.policy.writes == "at_once" and claimed is not self.own:
            del self.dequeued[claimed.checkout.id]
            update = claimed.update(transition, self.effects)
            [accepted] = self.store.commit(lambda tx: checkouts.save_attempts(tx, [AttemptWrites([update])]))
            if not accepted:
                raise UsageError(
                    f"the lease on item {claimed.checkout.id} was lost, so the verdict is refused"
                )
            self.saved_states.append(
                (claimed.checkout.queue, update.transition.fate or update.transition.state)
            )

    def reject(self, claimed: ClaimedItem, reason: str) -> None:
        """Takes the script's word that the target refused the item, and did nothing with it."""
        if claimed is self.own:
            self.effects.disclaim()
        else:
            claimed.held_since = self.effects.moment
        self.give_verdict(claimed, transitions.rejected(self.clean(reason)))

    def hold_pool(self, reason: str) -> None:
        """Releases the item, and pauses its queue or stops its list. After a new sign-in, the item is only released."""
        claimed, began_with = self._give_item_back(), self._worker.signed_in_at
        if claimed is self._stand_in:
            self.declared_failure = self.clean(f"the script would hold its pool: {reason}")
        elif claimed is not self.item:
            self.hold_reason = self.clean(reason)
        elif began_with == sessions.signed_in_at(self.workspace, claimed.pool.browser):
            self.hold = PoolHold(claimed.checkout.queue, self.clean(reason), began_with)

    def sign_in_again(self) -> None:
        if self.item:
            self.claimed(None)
        self.worker.expire_sign_in(self)
        self.wants_sign_in = True
        if self.item:
            self._give_item_back()
        else:
            self.declared_failure = "the sign-in had expired"

    def _give_item_back(self) -> ClaimedItem:
        self.give_verdict(claimed := self.claimed(None), transitions.released(0))
        self._gave_item_back = True
        return claimed

    def keeps_all_writes(self, transition: ItemTransition) -> bool:
        """Whether everything that the script wrote is saved with this transition of its item."""
        own = self.own and transition is self.own.transition
        return bool(own and not (transition.is_retry or self._gave_item_back))

    def guard(self) -> Guard | None:
        """What must hold for the writes of its own verdict to be saved."""
        return self.used_keys.guard(self.task_id) if self.used_keys and not self._gave_item_back else None

    def writes(self, transition: ItemTransition) -> list[Write]:
        """The writes to save with the script's own verdict. A retry leaves out new items, as it adds them again."""
        if self._gave_item_back:
            return [self.hold] if self.hold else []
        return self.used_keys.journal.held_back(new_work=not transition.is_retry) if self.used_keys else []
