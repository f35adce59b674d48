"""The dispatches of one process. The store says which those are, so one path serves starts and takeovers."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guida_cli.config.dispatch import Rules
from guida_cli.engine.dispatch.launcher import Launcher
from guida_cli.errors import GuidaError, UsageError
from guida_cli.formats import jsontext
from guida_cli.operations import dispatch_control
from guida_cli.operations import dispatches as operations
from guida_cli.operations.dispatches import DispatchStatus
from guida_cli.rules.text import message
from guida_cli.store import dispatch_records, dispatches
from guida_cli.store.dispatches import UNDER_WAY, Dispatch, New
from guida_cli.store.transaction import ROWS_PER_STATEMENT, Tx

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine

_POLL_SECONDS = 0.02


class Dispatches:
    def __init__(self, engine: "Engine") -> None:
        self.latest: dict[str, str] = {}
        """For each dispatcher, the id of the last dispatch that this process had to do with."""
        self._engine = engine
        self._runs: dict[str, Launcher | None] = {}
        self._awaited: set[str] = set()
        self._carrying_on = self._tending = False
        engine.watcher.subscribers.append(self._look)

    async def start(
        self,
        name: str,
        *,
        input: Any = None,
        correlation_id: str | None = None,
        file: Path | None = None,
        rules: Rules | None = None,
        announce: Callable[[str], object] = lambda id: None,
    ) -> str:
        """Returns once the list is in the store. `announce` gets the id before the list is read."""
        new = self._draft(name, correlation_id, rules)
        await self._engine.committer.write(lambda tx: dispatch_control.begin(tx, new))
        try:
            announce(new.id)
            await self._load(new, input, file)
        except (GuidaError, asyncio.CancelledError) as error:
            reason = message(self._engine.secrets.mask(str(error))) or "cut off before its list was read"
            await self._engine.committer.write(lambda tx: dispatches.abandon_loading(tx, new.id, reason))
            raise
        return new.id

    async def redo(self, id: str, *, unknown: bool, rules: Rules | None = None) -> str:
        old = operations.status(self._engine.workspace, id)
        new = self._draft(old.dispatcher, old.id, rules)
        await self._engine.committer.write(lambda tx: dispatch_control.redo(tx, old.id, new, unknown=unknown))
        return new.id

    async def take_up(self, id: str) -> None:
        """Makes it this process's, unless it has one."""
        self.latest[operations.status(self._engine.workspace, id).dispatcher] = id
        await self._tend([id])

    async def wait(self, id: str) -> DispatchStatus:
        """Until it has ended or been stopped, or the engine stops. If it has no process, this one runs it."""
        self._awaited.add(id)
        self._engine.watcher.look_within()
        try:
            while id in self._runs or self._goes_on(lambda dispatch: dispatch.id == id):
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._awaited.discard(id)
        return operations.status(self._engine.workspace, id)

    def carry_on(self) -> None:
        """From now on, takes over every dispatch that has lost its process."""
        self._carrying_on = True
        self._engine.watcher.look_within()

    @property
    def busy(self) -> bool:
        me = self._engine.lease.id
        return bool(self._runs) or self._goes_on(lambda dispatch: dispatch.process_id == me)

    async def finish(self) -> None:
        """Waits for all that this process runs."""
        while self.busy:
            await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        self._engine.stopping.set()
        await self.finish()

    def _draft(self, name: str, correlation_id: str | None, rules: Rules | None) -> New:
        engine = self._engine
        new = dispatch_control.draft(engine.workspace, name, engine.lease.id, correlation_id, rules)
        engine.load(new.config.child)
        return new

    async def _load(self, new: New, input: Any, file: Path | None) -> None:
        from guida_cli.engine import feeds

        engine = self._engine
        async with feeds.supply(
            engine, new.config, new.dispatcher, "dispatch", file=file, input=input, correlation_id=new.id
        ) as supply:
            texts = map(jsontext.payload, supply)
            while await engine.committer.write(partial(_add, new.id, _some(texts))):
                if engine.stopping.is_set():
                    raise GuidaError("guida stopped before the list was read; no child had started")

    def _goes_on(self, concerns: Callable[[Dispatch], bool]) -> bool:
        if self._engine.stopping.is_set():
            return False
        with self._engine.workspace.db.read() as tx:
            return any(
                concerns(one) and (one.process_id or one.state in UNDER_WAY)
                for one in dispatches.open_ones(tx)
            )

    def _look(self, tx: Tx) -> None:
        engine, orphans = self._engine, []
        for run in filter(None, self._runs.values()):
            run.look(tx)
        if engine.stopping.is_set():
            return
        open_ones = dispatches.open_ones(tx)
        for dispatch in open_ones:
            if dispatch.id in self._runs or dispatch.state == "loading":
                continue
            if dispatch.process_id == engine.lease.id:
                self._runs[dispatch.id], self.latest[dispatch.dispatcher] = None, dispatch.id
                engine.spawn(self._run(dispatch))
            elif not dispatch.process_id and dispatch.state in UNDER_WAY:
                orphans += [dispatch.id] if self._carrying_on or dispatch.id in self._awaited else []
        if open_ones and not self._tending and (orphans or dispatches.neglected(tx)):
            self._tending = True
            engine.spawn(self._tend(orphans))

    async def _tend(self, orphans: list[str]) -> None:
        def tend(tx: Tx) -> None:
            self._engine.lease.renew(tx)
            dispatches.tend(tx)
            for id in orphans:
                dispatches.adopt(tx, id, self._engine.lease.id)

        await self._engine.committer.write(tend)
        self._tending = False

    async def _run(self, dispatch: Dispatch) -> None:
        engine = self._engine
        try:
            # A child may enqueue, so a drain in this process waits for the dispatch.
            with engine.pools.fed():
                script = engine.load(dispatch.config.child)
                run = self._runs[dispatch.id] = Launcher(
                    engine, dispatch, script, carried_on=self._carrying_on
                )
                engine.watcher.look_within()
                await run.run()
        except UsageError as error:
            engine.reporter.warn(f"the dispatch {dispatch.id} has stopped: {error}")
            await engine.committer.write(
                partial(_give_up, dispatch.id, message(f"no child can run: {error}"))
            )
        finally:
            del self._runs[dispatch.id]


def _some(texts: Iterator[str]) -> list[str]:
    return list(islice(texts, ROWS_PER_STATEMENT))


def _add(id: str, texts: list[str], tx: Tx) -> bool:
    """Returns whether more are to come. The dispatch runs once they are all in."""
    dispatch = dispatches.locked(tx, id)
    if dispatch.state != "loading":
        raise GuidaError(f"the dispatch {id} has ended: {dispatch.reason}")
    dispatch_records.add(tx, id, texts)
    if not texts:
        dispatches.move(tx, id, "running", None)
    return bool(texts)


def _give_up(id: str, reason: str, tx: Tx) -> None:
    if dispatches.locked(tx, id).state in UNDER_WAY:
        dispatches.move(tx, id, "stopped", reason)
    dispatches.release(tx, id)
