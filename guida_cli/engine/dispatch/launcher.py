"""One dispatch in this process: it launches a block of children at a time, and lands how they end."""

import asyncio
import signal
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from guida_cli.engine.dispatch.regulation import Regulation
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, WorkerGroup
from guida_cli.engine.limits.dispatch_control import DispatchControl
from guida_cli.formats.jsontext import loads
from guida_cli.rules import profiles
from guida_cli.scripting.scripts import Script
from guida_cli.store import dispatch_records, dispatches, tasks
from guida_cli.store.dispatch_records import Ending, Launch
from guida_cli.store.dispatches import UNDER_WAY, Dispatch
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine

MOST_WAITING = 10
"""While this many children wait for a server or a gate, no more are launched."""
_LOOK_SECONDS = 0.05
_TIMER_SLACK = 0.05
_HELD_BACK = "it was cut off while waiting to send its first request"


class Launcher:
    def __init__(self, engine: "Engine", dispatch: Dispatch, script: Script, *, carried_on: bool) -> None:
        """`carried_on` leaves it to be taken up again even after a Ctrl-C."""
        self._engine = engine
        self._dispatch = dispatch
        self._config = config = dispatch.config
        self._carried_on = carried_on
        self._suspended = True
        """Until the first look at the store."""
        self._crew = WorkerGroup(engine, script, config.max_running, config.browser)
        self._idle = self._crew.workers[::-1]
        self._running: dict[int, Worker] = {}
        self._cut_off: set[int] = set()
        self._reins = DispatchControl(
            partial(profiles.allowance, config), engine.watcher.on_demand(self.look)
        )
        self._regulation = Regulation(engine, dispatch, self._crew.meter)
        self._task = tasks.Start("dispatch", dispatch.dispatcher, config.child, engine.lease.id, dispatch.id)
        self._news = asyncio.Event()
        self._due = 0
        self._block_at = float("-inf")

    def look(self, tx: Tx) -> None:
        dispatch, suspended = dispatches.get(tx, self._dispatch.id), dispatches.suspended(tx)
        assert dispatch
        self._dispatch, self._suspended = dispatch, suspended
        if self._lets_children_go(dispatch, suspended):
            self._reins.go.set()
        else:
            self._reins.go.clear()

    async def run(self) -> None:
        try:
            while self._running or not self._is_over:
                self._news.clear()
                await self._step()
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._rest()):
                        await self._news.wait()
        finally:
            await self._crew.close()
        await self._engine.committer.write(self._release)

    @property
    def _is_over(self) -> bool:
        dispatch = self._dispatch
        done = dispatch.launched == dispatch.total and not self._running
        return done or self._engine.stopping.is_set() or not self._is_mine(dispatch)

    def _is_mine(self, dispatch: Dispatch) -> bool:
        return dispatch.state in UNDER_WAY and dispatch.process_id == self._engine.lease.id

    def _lets_children_go(self, dispatch: Dispatch, suspended: bool) -> bool:
        """The regulator's own pause does, since they are its probes."""
        return self._is_mine(dispatch) and dispatch.paused_by != "operator" and not suspended

    async def _step(self) -> None:
        if self._is_over:
            return self._cut_off_held_back()
        if self._dispatch.state == "running" and not self._suspended:
            self._count_down()
        else:
            self._due = 0
        probe = False
        if not self._reins.go.is_set():
            self._regulation.rest()
        elif self._regulation.is_due:
            await self._regulation.tick(self._dispatch, len(self._running))
            probe = self._dispatch.paused_by == "regulator" and not self._running
        has_room = self._crew.meter.waiting.total() < MOST_WAITING and not self._crew.meter.outage
        if most := 1 if probe else min(self._due, len(self._idle)) * (has_room or not self._running):
            launches = await self._engine.committer.write(partial(self._take, most, probe))
            self._due = max(self._due - most, 0)
            for launch in launches:
                worker = self._running[launch.task_id] = self._idle.pop()
                self._engine.spawn(self._child(worker, launch))
        return None

    @property
    def _interval(self) -> float:
        return self._dispatch.block / self._dispatch.rate

    def _count_down(self) -> None:
        """No blocks are saved up, so none burst out after a wait. Only those that the timer missed count."""
        now, interval = time.monotonic(), self._interval
        self._block_at = max(self._block_at, now - interval - _TIMER_SLACK)
        blocks = int((now - self._block_at) / interval)
        if not blocks or self._dispatch.launched == self._dispatch.total:
            return
        self._regulation.behind |= bool(self._due)
        self._block_at += blocks * interval
        self._due = blocks * self._dispatch.block

    def _rest(self) -> float:
        until_block = self._block_at + self._interval - time.monotonic()
        return until_block if 0 < until_block < _LOOK_SECONDS else min(_LOOK_SECONDS, self._interval)

    def _take(self, most: int, probe: bool, tx: Tx) -> list[Launch]:
        """Asks again in its own transaction, so that nothing starts once a pause or the brake has returned."""
        self._engine.lease.renew(tx)
        dispatch = dispatches.locked(tx, self._dispatch.id)
        free = self._lets_children_go(dispatch, dispatches.suspended(tx)) and not self._engine.interrupted
        if free and (probe or dispatch.state == "running"):
            return dispatch_records.launch(tx, dispatch.id, most, self._task)
        return []

    def _cut_off_held_back(self) -> None:
        if self._reins.go.is_set() and not self._crew.meter.outage:
            return
        for task_id, worker in self._running.items():
            if worker.requests.awaits_first_request and (
                execution := self._engine.deadlines.running.get(task_id)
            ):
                self._cut_off.add(task_id)
                execution.stop("interrupted")

    async def _child(self, worker: Worker, launch: Launch) -> None:
        engine, label = self._engine, f"{self._dispatch.dispatcher} #{launch.number}"
        outcome = await worker.run(
            launch.task_id, label, timeout=self._config.timeout, input=loads(launch.data), reins=self._reins
        )
        ending = self._ending(launch, outcome, worker)
        await engine.committer.submit(self._land, (outcome, ending))
        self._cut_off.discard(launch.task_id)
        self._idle.append(self._running.pop(launch.task_id))
        self._news.set()
        if ending.result in ("failed", "unknown"):
            engine.reporter.warn(
                f"{label} {'failed' if ending.result == 'failed' else 'is unknown'}: {ending.error}"
            )

    def _ending(self, launch: Launch, outcome: Outcome, worker: Worker) -> Ending:
        status, error = outcome.task.status, outcome.task.error
        if status == "succeeded":
            return Ending(launch, "succeeded", None)
        if launch.task_id in self._cut_off and not worker.requests.acted:
            goes_back = self._dispatch.state == "stopped" and not outcome.wrote
            return Ending(launch, "waiting" if goes_back else "failed", _HELD_BACK)
        return Ending(launch, "failed" if status == "failed" and not outcome.in_doubt else "unknown", error)

    def _land(self, tx: Tx, ended: list[tuple[Outcome, Ending]]) -> list[None]:
        dispatch = dispatches.locked(tx, self._dispatch.id)
        outcomes.land(tx, [outcome for outcome, _ in ended])
        dispatch_records.end(tx, dispatch.id, [ending for _, ending in ended])
        unremarkable = [e.launch.task_id for _, e in ended if e.result in ("succeeded", "waiting")]
        if unremarkable and self._config.log == "failures":
            tasks.delete(tx, unremarkable)
        broken = next((outcome.setup_error for outcome, _ in ended if outcome.setup_error), None)
        if broken and self._is_mine(dispatch):
            dispatches.move(tx, dispatch.id, "stopped", f"no child can run: {broken}")
        return [None] * len(ended)

    def _release(self, tx: Tx) -> None:
        tx.lock(f"dispatcher {self._dispatch.dispatcher}")
        dispatch = dispatches.locked(tx, self._dispatch.id)
        if dispatch.process_id != self._engine.lease.id:
            return
        if dispatch.launched == dispatch.total:
            self._regulation.learn(tx, dispatch)
        elif self._is_mine(dispatch) and self._engine.signal == signal.SIGINT and not self._carried_on:
            dispatches.move(tx, dispatch.id, "stopped", "stopped by Ctrl-C")
        dispatches.release(tx, dispatch.id)
