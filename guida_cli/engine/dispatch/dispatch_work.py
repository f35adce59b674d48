"""A dispatch as a loop's work: it follows the store's controls, and starts workers as blocks fall due."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec import structs

from guida_cli.engine.dispatch.blocks import Blocks
from guida_cli.engine.dispatch.regulation import Regulation
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, WorkerGroup
from guida_cli.engine.limits.dispatch_control import DispatchControl
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.engine.work import records
from guida_cli.engine.work.loop import WorkerLoops
from guida_cli.errors import UsageError
from guida_cli.operations.dispatch.dispatches import browser_options
from guida_cli.rules.dispatch import profiles
from guida_cli.rules.text import message
from guida_cli.rules.work import transitions
from guida_cli.rules.work.causes import GAVE_UP
from guida_cli.rules.work.policies import DISPATCH_CHILD
from guida_cli.store.dispatch import dispatches
from guida_cli.store.dispatch.dispatches import UNDER_WAY, Dispatch
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts, queues, tasks
from guida_cli.store.work.checkouts import Checkout, Claimant

_NEVER_SENT = "it was cut off while waiting to send its first request"


class DispatchWork:
    def __init__(
        self, runtime: Runtime, executor: Executor, dispatch: Dispatch, *, survives_ctrl_c: bool
    ) -> None:
        """Ctrl-C stops a dispatch, unless it `survives_ctrl_c`: then the next `guida up` goes on with it."""
        self.failed_after_commit = 0
        self._runtime = runtime
        self._executions = executor.deadlines.running
        self._dispatch = dispatch
        self._config = config = dispatch.config
        self._survives_ctrl_c = survives_ctrl_c
        self._suspended = True
        """Until the store has been read."""
        self._refresh = runtime.watcher.on_demand(self.on_store_change)
        self._control = DispatchControl(partial(profiles.allowance, config), self._refresh)
        self._group = WorkerGroup(
            executor,
            executor.load(config.child),
            DISPATCH_CHILD,
            config.max_running,
            browser_options(runtime.workspace, dispatch).for_independent_runs(),
            control=self._control,
            origin=dispatch.id,
        )
        self._blocks = Blocks(self._group.meter)
        self._loops = WorkerLoops(runtime, self._group, self, self._blocks, config.stop_after)
        self._regulation = Regulation(runtime.committer, runtime.reporter, dispatch, self._group.meter)
        self._runner = records.RecordRunner(dispatch.dispatcher, config.child, config.timeout)
        self._claimant = Claimant(runtime.lease.id, "dispatch", config.child, is_wary=True)
        self._running: dict[int, bool] = {}
        """By task id: whether the child was stopped before its first request."""
        self._is_probing = False

    def on_store_change(self, tx: Tx) -> None:
        dispatch, suspended = dispatches.get(tx, self._dispatch.id), dispatches.suspended(tx)
        assert dispatch
        self._dispatch, self._suspended = dispatch, suspended
        if self._children_may_send(dispatch, suspended):
            self._control.unpaused.set()
        else:
            self._control.unpaused.clear()

    async def run(self) -> None:
        blocks = self._blocks
        try:
            while self._loops.size or not await self._is_over():
                blocks.child_ended.clear()
                if self._must_stop:
                    blocks.due = 0
                    self._stop_waiting_children()
                else:
                    await self._launch_due()
                with suppress(TimeoutError):
                    async with asyncio.timeout(blocks.seconds_to_sleep(self._dispatch)):
                        await blocks.child_ended.wait()
            await self._loops.finish()
        finally:
            await self._group.close()
        await self._runtime.committer.write(self._release)

    def claim(self, tx: Tx, wanted: int) -> list[Checkout]:
        """It checks for a pause again, so that no child starts once `pause` has returned."""
        dispatch = dispatches.locked(tx, self._dispatch.id)
        if self._children_may_send(dispatch, dispatches.suspended(tx)) and (
            self._is_probing or dispatch.state == "running"
        ):
            return checkouts.take(tx, queues.of_list(dispatch.id), wanted, self._claimant)
        return []

    def may_claim_ahead(self, checkout: Checkout, outcome: Outcome) -> bool:
        """Never: a crash makes every child that is claimed unknown."""
        return False

    async def execute(self, worker: Worker, checkout: Checkout) -> Outcome:
        dispatch = self._dispatch
        identity = f"record {dispatch.dispatcher} {checkout.origin or dispatch.id} {checkout.number}"
        self._running[checkout.token], self._is_probing = False, False
        outcome = await self._runner.run(worker, checkout, identity)
        if self._running.pop(checkout.token) and outcome.failure and not outcome.reached_out:
            goes_back = self._dispatch.state == "stopped" and not outcome.wrote
            transition = transitions.released(0) if goes_back else transitions.failed(_NEVER_SENT)
            unsent = outcomes.settled_as(checkout, outcome.task, transition)
            updates = [*unsent.writes.updates, *outcome.writes.updates[1:]]
            return structs.replace(unsent, writes=checkouts.AttemptWrites(updates), failure=outcome.failure)
        # Or it would fail one child after another all night, and nobody would hear of it.
        is_probe = self._config.stop_after and self._dispatch.paused_by == "regulator"
        if is_probe and outcome.failure and GAVE_UP in outcome.failure.reason:
            self.halt(outcome.failure.reason)
        return outcome

    def on_settling(self, tx: Tx, accepted: Sequence[Outcome]) -> None:
        uneventful = [
            one.task.id
            for one in accepted
            if one.transition and not (one.transition.fate or one.failed_after_commit)
        ]
        if uneventful and self._config.log == "failures":
            tasks.delete(tx, uneventful)

    def on_settled(self, checkout: Checkout, outcome: Outcome, *, accepted: bool) -> None:
        self.failed_after_commit += outcome.failed_after_commit
        if trouble := records.trouble(outcome, accepted=accepted):
            self._runtime.reporter.warn(
                f"{self._dispatch.dispatcher} #{checkout.number} {': '.join(trouble)}"
            )

    def halt(self, why: str | UsageError) -> None:
        reason = message(f"no child can run: {why}" if isinstance(why, UsageError) else why)
        self._runtime.committer.submit(self._halt, reason).add_done_callback(
            self._runtime.lifecycle.fail_on_error
        )

    def _halt(self, tx: Tx, reasons: list[str]) -> list[str]:
        """A bulk write, so that it comes before the claims of its transaction."""
        dispatch = dispatches.locked(tx, self._dispatch.id)
        # With nothing left to launch, it is about to complete.
        if self._is_mine(dispatch) and dispatch.counts.left:
            dispatches.halt(tx, dispatch, reasons[0])
        return reasons

    @property
    def _must_stop(self) -> bool:
        return self._runtime.lifecycle.is_stopping or not self._is_mine(self._dispatch)

    async def _is_over(self) -> bool:
        """For when no worker is going."""
        if not (self._must_stop or self._dispatch.counts.left):
            # The last child may have put itself off.
            await self._runtime.committer.flush()
            await self._runtime.watcher.read(self.on_store_change)
        return self._must_stop or not self._dispatch.counts.left

    def _is_mine(self, dispatch: Dispatch) -> bool:
        return dispatch.state in UNDER_WAY and dispatch.process_id == self._runtime.lease.id

    def _children_may_send(self, dispatch: Dispatch, suspended: bool) -> bool:
        """True also during the regulator's own pause, when a single child probes the target."""
        return self._is_mine(dispatch) and dispatch.paused_by != "operator" and not suspended

    async def _launch_due(self) -> None:
        blocks, loops = self._blocks, self._loops
        if self._dispatch.state == "running" and not self._suspended:
            self._regulation.behind |= blocks.update(self._dispatch)
        else:
            blocks.due = 0
        if not self._control.unpaused.is_set():
            self._regulation.skip()
        elif self._regulation.is_due:
            await self._regulation.tick(self._dispatch, len(self._running))
            if self._dispatch.paused_by == "regulator" and not loops.size:
                self._is_probing, blocks.due = True, 1
        if blocks.has_room:
            loops.start(min(blocks.due, self._config.max_running - loops.size))

    def _stop_waiting_children(self) -> None:
        """Once the dispatch is over, stops the children that a pause or an outage keeps from their first request."""
        if self._control.unpaused.is_set() and not self._group.meter.outage:
            return
        for task_id in self._running:
            if (execution := self._executions.get(task_id)) and execution.requests.awaits_first_request:
                self._running[task_id] = True
                execution.stop("interrupted")

    def _release(self, tx: Tx) -> None:
        """Gives the dispatch up, as completed, as stopped, or for another process to go on with."""
        tx.lock(f"dispatcher {self._dispatch.dispatcher}")
        dispatch = dispatches.locked(tx, self._dispatch.id)
        if dispatch.process_id != self._runtime.lease.id:
            return
        self._regulation.note_limit(tx, dispatch)
        if not dispatch.counts.left:
            self._regulation.learn(tx, dispatch)
        elif self._is_mine(dispatch) and self._runtime.lifecycle.by_ctrl_c and not self._survives_ctrl_c:
            dispatches.move(tx, dispatch.id, "stopped", "stopped by Ctrl-C")
        dispatches.release(tx, dispatch.id)
