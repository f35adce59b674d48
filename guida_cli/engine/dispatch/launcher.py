"""Runs one dispatch in this process: launches a block of children at a time, and saves how each ends."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from msgspec import Struct

from guida_cli.engine.dispatch.regulation import Regulation
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, WorkerGroup
from guida_cli.engine.limits.dispatch_control import DispatchControl
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.formats.jsontext import loads
from guida_cli.operations.dispatch.dispatches import browser_options
from guida_cli.rules.dispatch import profiles
from guida_cli.rules.work.causes import GAVE_UP, FailureStreak
from guida_cli.rules.work.policies import DISPATCH_CHILD
from guida_cli.store.dispatch import dispatch_records, dispatches
from guida_cli.store.dispatch.dispatch_records import Launch, RecordState
from guida_cli.store.dispatch.dispatches import UNDER_WAY, Dispatch
from guida_cli.store.transaction import Tx
from guida_cli.store.work import keyed_records, tasks
from guida_cli.store.work.keyed_records import Entry

MOST_WAITING = 10
"""While this many children wait for a server or a host, no more are launched."""
_POLL_SECONDS = 0.05
_TIMER_SLACK = 0.05
_NEVER_SENT = "it was cut off while waiting to send its first request"


class _Ending(Struct, frozen=True):
    launch: Launch
    outcome: Outcome
    state: RecordState
    error: str | None


class Launcher:
    def __init__(
        self, runtime: Runtime, executor: Executor, dispatch: Dispatch, *, survives_ctrl_c: bool
    ) -> None:
        """Ctrl-C stops a dispatch, unless it `survives_ctrl_c`: then the next `guida up` goes on with it."""
        self._runtime = runtime
        self._executions = executor.deadlines.running
        self._dispatch = dispatch
        self._config = config = dispatch.config
        self._survives_ctrl_c = survives_ctrl_c
        self._suspended = True
        """Until the store has been read."""
        self._control = DispatchControl(
            partial(profiles.allowance, config), runtime.watcher.on_demand(self.on_store_change)
        )
        options = browser_options(runtime.workspace, dispatch).for_independent_runs()
        script = executor.load(config.child)
        self._group = WorkerGroup(
            executor,
            script,
            DISPATCH_CHILD,
            config.max_running,
            options,
            control=self._control,
            origin=dispatch.id,
        )
        self._idle = self._group.workers[::-1]
        self._running: dict[int, Worker] = {}
        """By task id."""
        self._unsent: set[int] = set()
        """The tasks of children that were stopped before their first request."""
        self._regulation = Regulation(runtime.committer, runtime.reporter, dispatch, self._group.meter)
        self._task = tasks.Start("dispatch", dispatch.dispatcher, config.child, runtime.lease.id, dispatch.id)
        self._child_ended = asyncio.Event()
        self._due = 0
        """How many children may be launched now."""
        self._block_at = float("-inf")
        self._streak = FailureStreak(config.stop_after)
        self._halt: str | None = None
        """Why it is to stop by itself."""

    def on_store_change(self, tx: Tx) -> None:
        dispatch, suspended = dispatches.get(tx, self._dispatch.id), dispatches.suspended(tx)
        assert dispatch
        self._dispatch, self._suspended = dispatch, suspended
        if self._children_may_send(dispatch, suspended):
            self._control.unpaused.set()
        else:
            self._control.unpaused.clear()

    async def run(self) -> None:
        try:
            while self._running or not self._is_over:
                self._child_ended.clear()
                if self._is_over:
                    self._stop_waiting_children()
                else:
                    await self._launch_due()
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._sleep_seconds()):
                        await self._child_ended.wait()
        finally:
            await self._group.close()
        await self._runtime.committer.write(self._release)

    @property
    def _is_over(self) -> bool:
        dispatch = self._dispatch
        done = dispatch.launched == dispatch.total and not self._running
        return done or self._runtime.lifecycle.is_stopping or not self._is_mine(dispatch)

    def _is_mine(self, dispatch: Dispatch) -> bool:
        return dispatch.state in UNDER_WAY and dispatch.process_id == self._runtime.lease.id

    def _children_may_send(self, dispatch: Dispatch, suspended: bool) -> bool:
        """True also during the regulator's own pause, when a single child probes the target."""
        return self._is_mine(dispatch) and dispatch.paused_by != "operator" and not suspended

    async def _launch_due(self) -> None:
        if self._dispatch.state == "running" and not self._suspended:
            self._update_due()
        else:
            self._due = 0
        probe, meter = False, self._group.meter
        if not self._control.unpaused.is_set():
            self._regulation.skip()
        elif self._regulation.is_due:
            await self._regulation.tick(self._dispatch, len(self._running))
            probe = self._dispatch.paused_by == "regulator" and not self._running
        has_room = not self._running or (meter.waiting.total() < MOST_WAITING and not meter.outage)
        if most := 1 if probe else min(self._due, len(self._idle)) if has_room else 0:
            launches = await self._runtime.committer.write(partial(self._mark_running, most, probe))
            self._due = max(self._due - most, 0)
            for launch in launches:
                worker = self._running[launch.task_id] = self._idle.pop()
                self._runtime.lifecycle.spawn(self._run_child(worker, launch))

    @property
    def _interval(self) -> float:
        return self._dispatch.block / self._dispatch.rate

    def _update_due(self) -> None:
        """Makes a block due when its time has come. Blocks are not saved up, so none burst out after a wait."""
        now, interval = time.monotonic(), self._interval
        self._block_at = max(self._block_at, now - interval - _TIMER_SLACK)
        blocks = int((now - self._block_at) / interval)
        if not blocks or self._dispatch.launched == self._dispatch.total:
            return
        self._regulation.behind |= bool(self._due)
        self._block_at += blocks * interval
        self._due = blocks * self._dispatch.block

    def _sleep_seconds(self) -> float:
        until_block = self._block_at + self._interval - time.monotonic()
        return until_block if 0 < until_block < _POLL_SECONDS else min(_POLL_SECONDS, self._interval)

    def _mark_running(self, most: int, probe: bool, tx: Tx) -> list[Launch]:
        """Takes the next records. It checks for a pause again, so that none starts once `pause` has returned."""
        self._runtime.lease.renew(tx)
        dispatch = dispatches.locked(tx, self._dispatch.id)
        free = (
            self._children_may_send(dispatch, dispatches.suspended(tx))
            and not self._runtime.lifecycle.is_stopping
        )
        if free and (probe or dispatch.state == "running"):
            return dispatch_records.launch(tx, dispatch.id, most, self._task)
        return []

    def _stop_waiting_children(self) -> None:
        """Once the dispatch is over, stops the children that a pause or an outage keeps from their first request."""
        if self._control.unpaused.is_set() and not self._group.meter.outage:
            return
        for task_id in self._running:
            if (execution := self._executions.get(task_id)) and execution.requests.awaits_first_request:
                self._unsent.add(task_id)
                execution.stop("interrupted")

    async def _run_child(self, worker: Worker, launch: Launch) -> None:
        runtime, label = self._runtime, f"{self._dispatch.dispatcher} #{launch.number}"
        outcome = await worker.run(
            launch.task_id,
            label,
            timeout=self._config.timeout,
            input=loads(launch.data),
            identity=f"record {self._dispatch.dispatcher} {launch.origin} {launch.number}",
        )
        result, error = self._result_of(outcome)
        if result == "succeeded":
            self._streak.length = 0
        elif result != "waiting":
            self._halt = self._streak.note_failure(str(error)) or self._halt
            # Or it would fail one child after another all night, and nobody would hear of it.
            if self._config.stop_after and self._dispatch.paused_by == "regulator" and GAVE_UP in str(error):
                self._halt = error
        await runtime.committer.submit(self._save, _Ending(launch, outcome, result, error))
        self._unsent.discard(launch.task_id)
        self._idle.append(self._running.pop(launch.task_id))
        self._child_ended.set()
        if result in ("failed", "unknown"):
            runtime.reporter.warn(f"{label} {'failed' if result == 'failed' else 'is unknown'}: {error}")

    def _result_of(self, outcome: Outcome) -> tuple[RecordState, str | None]:
        """The record's new state, and its error."""
        status, error = outcome.task.status, outcome.task.error
        if status == "succeeded":
            return "succeeded", None
        if outcome.task.id in self._unsent and not outcome.reached_out:
            goes_back = self._dispatch.state == "stopped" and not outcome.wrote
            return "waiting" if goes_back else "failed", _NEVER_SENT
        return "unknown" if outcome.may_have_had_effect else "failed", error

    def _save(self, tx: Tx, ended: list[_Ending]) -> list[None]:
        dispatch = dispatches.locked(tx, self._dispatch.id)
        outcomes.save(tx, [one.outcome for one in ended])
        dispatch_records.end(tx, dispatch.id, [(one.launch.number, one.state, one.error) for one in ended])
        if self._config.key:
            _keep(tx, dispatch, ended)
        uneventful = [one.launch.task_id for one in ended if one.state in ("succeeded", "waiting")]
        if uneventful and self._config.log == "failures":
            tasks.delete(tx, uneventful)
        broken = next((one.outcome.setup_error for one in ended if one.outcome.setup_error), None)
        halt = f"no child can run: {broken}" if broken else self._halt
        # With nothing left to launch, it is about to complete.
        if halt and self._is_mine(dispatch) and dispatch.launched < dispatch.total:
            dispatches.halt(tx, dispatch, halt)
        if self._halt:
            tx.on_commit.append(partial(setattr, self, "_halt", None))
        return [None] * len(ended)

    def _release(self, tx: Tx) -> None:
        """Gives the dispatch up, as completed, as stopped, or for another process to go on with."""
        tx.lock(f"dispatcher {self._dispatch.dispatcher}")
        dispatch = dispatches.locked(tx, self._dispatch.id)
        if dispatch.process_id != self._runtime.lease.id:
            return
        self._regulation.note_limit(tx, dispatch)
        if dispatch.launched == dispatch.total:
            self._regulation.learn(tx, dispatch)
        elif self._is_mine(dispatch) and self._runtime.lifecycle.by_ctrl_c and not self._survives_ctrl_c:
            dispatches.move(tx, dispatch.id, "stopped", "stopped by Ctrl-C")
        dispatches.release(tx, dispatch.id)


def _keep(tx: Tx, dispatch: Dispatch, ended: list[_Ending]) -> None:
    keyed_records.forget(tx, [one.launch.task_id for one in ended if one.state == "waiting"])
    entries = [
        Entry(
            *(one.launch.task_id, one.launch.key, one.launch.number, one.state),
            *(one.error or "", keyed_records.value_text(one.outcome.value)),
        )
        for one in ended
        if one.launch.key and one.state != "waiting"
    ]
    keyed_records.save(tx, dispatch.dispatcher, dispatch.id, entries)
