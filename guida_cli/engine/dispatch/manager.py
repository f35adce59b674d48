"""Starts dispatches, and gives each of this process's a `DispatchWork`.

A dispatch belongs to the process that its row names. So starting one, resuming one and taking over from a dead
process all just write that row, and `_on_store_change` then launches it.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from guida_cli.config.dispatch import Rules
from guida_cli.engine.dispatch.dispatch_work import DispatchWork
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.engine.work import records
from guida_cli.errors import GuidaError, UsageError
from guida_cli.operations.dispatch import dispatch_control
from guida_cli.operations.dispatch import dispatches as operations
from guida_cli.operations.dispatch.dispatches import DispatchStatus
from guida_cli.rules.text import message
from guida_cli.scripting.context import Started
from guida_cli.store.dispatch import dispatches
from guida_cli.store.dispatch.dispatches import UNDER_WAY, Dispatch, NewDispatch
from guida_cli.store.transaction import Tx
from guida_cli.store.work import sent_keys
from guida_cli.store.work.states import NewRecord

_POLL_SECONDS = 0.02


class DispatchManager:
    def __init__(self, runtime: Runtime, executor: Executor) -> None:
        self._ids: dict[str, None] = {}
        """The dispatches that this process has run, or that its scripts have started, in order."""
        self.failed_after_commit = Counter[str]()
        """By dispatch: the children that have succeeded, though their script then threw."""
        self._runtime = runtime
        self._executor = executor
        self._working: dict[str, DispatchWork | None] = {}
        self._awaited: set[str] = set()
        self._adopts_all = self._recovering = False
        runtime.watcher.subscribers.append(self._on_store_change)
        executor.resources.on_start.append(self._on_start)

    async def start(
        self,
        name: str,
        *,
        input: Any = None,
        correlation_id: str | None = None,
        file: Path | None = None,
        rules: Rules | None = None,
        again: bool = False,
        announce: Callable[[str], object] = lambda id: None,
    ) -> str:
        """Starts a dispatch, and returns its id once its list is in the store.

        `announce` gets the id before the list is read.
        """
        new = await self._draft(name, correlation_id, rules, again=again)
        await self._runtime.committer.write(lambda tx: dispatch_control.begin(tx, new))
        try:
            announce(new.id)
            await self._load(new, input, file)
        except (GuidaError, asyncio.CancelledError) as error:
            reason = message(str(error)) or "cut off before its list was read"
            await self._runtime.committer.write(lambda tx: dispatches.abandon_loading(tx, new.id, reason))
            raise
        return new.id

    async def redo(
        self,
        id: str,
        *,
        unknown: bool,
        rejected: bool = False,
        if_sent_since: dispatch_control.IfSentSince | None = None,
        rules: Rules | None = None,
        announce: Callable[[str], object] = lambda id: None,
    ) -> str:
        old = await self._status(id)
        new = await self._draft(old.dispatcher, old.id, rules)
        announce(new.id)
        await self._runtime.committer.write(
            lambda tx: dispatch_control.redo(
                tx, old.id, new, unknown=unknown, rejected=rejected, if_sent_since=if_sent_since
            )
        )
        return new.id

    async def adopt(self, id: str) -> None:
        """Makes a dispatch this process's, unless another is running it."""
        self._ids[id] = None
        await self._recover([id])

    async def wait(self, id: str) -> DispatchStatus:
        await self.until_ended(id)
        return await self._status(id)

    async def until_ended(self, id: str) -> None:
        """Waits until it has ended or been stopped, or the runtime stops. If it has no process, this one runs it."""
        self._awaited.add(id)
        self._runtime.watcher.refresh_within()
        try:
            while id in self._working or self._any_unfinished(lambda dispatch: dispatch.id == id):
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._awaited.discard(id)

    def statuses(self) -> list[DispatchStatus]:
        """Reads the status of each dispatch that this process has had to do with."""
        with self._runtime.workspace.db.read() as tx:
            found = list(filter(None, [dispatches.get(tx, id) for id in list(self._ids)]))
            # One whose failed records have been redone here leaves the account to that redo.
            redone = {one.correlation_id for one in found}
            return [
                operations.status_of(tx, one) for one in found if one.id not in redone or one.counts.unknown
            ]

    def forget_ended(self) -> None:
        """For a process that goes on for ever."""
        self._ids = dict.fromkeys(self._working)

    def adopt_all(self) -> None:
        """From now on, takes over every dispatch that has lost its process."""
        self._adopts_all = True
        self._runtime.watcher.refresh_within()

    @property
    def busy(self) -> bool:
        me = self._runtime.lease.id
        return bool(self._working) or self._any_unfinished(lambda dispatch: dispatch.process_id == me)

    async def finish(self) -> None:
        """Waits for all that this process runs."""
        while self.busy:
            await asyncio.sleep(_POLL_SECONDS)

    def _on_start(self, started: Started) -> None:
        if started.kind == "dispatch":
            self._ids[started.name] = None

    async def _status(self, id: str) -> DispatchStatus:
        return await asyncio.to_thread(operations.status, self._runtime.workspace, id)

    async def _draft(
        self, name: str, correlation_id: str | None, rules: Rules | None, *, again: bool = False
    ) -> NewDispatch:
        runtime = self._runtime
        new = await asyncio.to_thread(
            dispatch_control.draft,
            runtime.workspace,
            name,
            runtime.lease.id,
            correlation_id,
            rules,
            origin=correlation_id,
            again=again,
        )
        self._executor.load(new.config.child)
        return new

    async def _load(self, new: NewDispatch, input: Any, file: Path | None) -> None:
        from guida_cli.engine import feeds

        runtime = self._runtime
        async with feeds.read_list(
            runtime,
            self._executor,
            new.config,
            new.dispatcher,
            "dispatch",
            file=file,
            input=input,
            correlation_id=new.id,
        ) as spool:
            if not await records.fill(runtime, iter(spool), partial(_add, new)):
                raise GuidaError("guida stopped before the list was read; no child had started")
        await runtime.committer.write(partial(_add, new, []))

    def _any_unfinished(self, concerns: Callable[[Dispatch], bool]) -> bool:
        if self._runtime.lifecycle.is_stopping:
            return False
        with self._runtime.workspace.db.read() as tx:
            return any(
                concerns(one) and (one.process_id or one.state in UNDER_WAY)
                for one in dispatches.open_ones(tx)
            )

    def _on_store_change(self, tx: Tx) -> None:
        runtime, orphans = self._runtime, []
        for work in filter(None, self._working.values()):
            work.on_store_change(tx)
        if runtime.lifecycle.is_stopping:
            return
        open_ones = dispatches.open_ones(tx)
        for dispatch in open_ones:
            if dispatch.id in self._working or dispatch.state == "loading":
                continue
            if dispatch.process_id == runtime.lease.id:
                self._working[dispatch.id] = self._ids[dispatch.id] = None
                runtime.lifecycle.spawn(self._run(dispatch))
            elif not dispatch.process_id and dispatch.state in UNDER_WAY:
                orphans += [dispatch.id] if self._adopts_all or dispatch.id in self._awaited else []
        if open_ones and not self._recovering and (orphans or dispatches.needing_recovery(tx)):
            self._recovering = True
            runtime.lifecycle.spawn(self._recover(orphans))

    async def _recover(self, orphans: list[str]) -> None:
        def recover(tx: Tx) -> None:
            self._runtime.lease.renew(tx)
            dispatches.recover(tx)
            for id in orphans:
                dispatches.adopt(tx, id, self._runtime.lease.id)

        await self._runtime.committer.write(recover)
        self._recovering = False

    async def _run(self, dispatch: Dispatch) -> None:
        runtime = self._runtime
        try:
            # A child may enqueue, so a drain in this process waits for the dispatch.
            with self._executor.keeping_drains_open():
                work = self._working[dispatch.id] = DispatchWork(
                    runtime, self._executor, dispatch, survives_ctrl_c=self._adopts_all
                )
                runtime.watcher.refresh_within()
                await work.run()
                if work.failed_after_commit:
                    self.failed_after_commit[dispatch.id] += work.failed_after_commit
        except UsageError as error:
            runtime.reporter.warn(f"the dispatch {dispatch.id} has stopped: {error}")
            await runtime.committer.write(
                partial(_stop_and_release, dispatch.id, message(f"no child can run: {error}"))
            )
        finally:
            del self._working[dispatch.id]


def _add(new: NewDispatch, some: list[NewRecord], tx: Tx) -> None:
    """An empty list marks the end, and starts the dispatch."""
    dispatch = dispatches.locked(tx, new.id)
    if dispatch.state != "loading":
        raise GuidaError(f"the dispatch {new.id} has ended: {dispatch.reason}")
    if some:
        sent_keys.add_records(tx, new.records, some)
    else:
        dispatches.move(tx, new.id, "running", None)


def _stop_and_release(id: str, reason: str, tx: Tx) -> None:
    if (dispatch := dispatches.locked(tx, id)).state in UNDER_WAY:
        dispatches.halt(tx, dispatch, reason)
    dispatches.release(tx, id)
