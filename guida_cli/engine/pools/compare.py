"""Dry-running a pool's next item in the browser and without one, to learn whether it needs the browser."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from msgspec import Struct, structs

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import WorkerGroup
from guida_cli.engine.pools import item_attempt
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import UsageError
from guida_cli.network.response import Response
from guida_cli.operations.crawls import passes
from guida_cli.rules.crawls import differences
from guida_cli.rules.crawls.differences import Calls, RenderDifference
from guida_cli.rules.text import count
from guida_cli.rules.work.policies import QUEUE_ITEM
from guida_cli.scripting.dry_run import DryRun, Role
from guida_cli.store.work import checkouts, tasks
from guida_cli.store.work.checkouts import Checkout

Render = Literal["browser", "http"]


class ComparedRun(Struct, frozen=True, rename="camel"):
    render: Render
    task_id: int
    status: tasks.Status
    error: str | None


class Comparison(Struct, frozen=True, rename="camel"):
    item_id: int
    can_switch: bool | None
    """None if this item cannot show it."""
    reason: str
    runs: list[ComparedRun]
    differences: list[RenderDifference] = []
    """In what would have been written."""
    page_differences: list[RenderDifference] = []
    """In what was read."""
    varying: list[RenderDifference] = []
    """What differs between any two runs, such as a timestamp."""
    withheld: list[str] = []
    """The requests that were not sent."""


class _Trial(Struct, frozen=True):
    run: ComparedRun
    outcome: Outcome
    dry_run: DryRun

    def calls(self, role: Role) -> Calls:
        found: dict[str, list[Any]] = {}
        for step in self.dry_run.steps:
            if step.role == role:
                found.setdefault(step.call, []).append(step.values)
        if role == "write" and (visit := self.outcome.writes.visit):
            found["the crawl's links"] = [sorted({link.key for link in visit.links if not link.left_out})]
        return found


async def compare(runtime: Runtime, executor: Executor, pool: PoolConfig) -> Comparison | None:
    """None if no item is eligible. The item stays in its queue as it was; only the tasks are recorded."""
    claimant = item_attempt.claimant(runtime.lease.id, pool, "manual")
    await runtime.committer.write(lambda tx: passes.begin_if_none(tx, pool))
    next_up = await asyncio.to_thread(
        runtime.workspace.db.transact, lambda tx: checkouts.take(tx, pool.queue, 1, claimant), keep=False
    )
    return await _Comparer(runtime, executor, pool, next_up[0]).compare() if next_up else None


class _Comparer:
    def __init__(self, runtime: Runtime, executor: Executor, pool: PoolConfig, checkout: Checkout) -> None:
        self._runtime = runtime
        self._executor = executor
        self._pool = pool
        self._checkout = checkout
        self._answers: dict[str, Response] = {}
        self._trials: list[_Trial] = []
        try:
            self._options = {way: structs.replace(pool.browser, render=way) for way in ("browser", "http")}
        except ValueError as error:
            raise UsageError(f"the pool of {pool.queue} cannot switch: {error}") from None

    async def compare(self) -> Comparison:
        browser = await self._try("browser")
        if result := self._early_result(browser):
            return result
        http = await self._try("http")
        if result := self._early_result(http):
            return result
        written, read = _differences(browser, http)
        # With the same pages read, whatever differs is the script's own doing.
        if not (written and read):
            return self._judge([], read, varying=written)
        # A clock that has moved on since the first run has done so by the third too.
        again = await self._try("browser")
        if result := self._early_result(again):
            return result
        own = [difference for kind in _differences(browser, again) for difference in kind]
        varying = [one for one in written + read if differences.is_chance(one, own)]
        return self._judge(
            [one for one in written if one not in varying],
            [one for one in read if one not in varying],
            varying,
        )

    def _judge(
        self, written: list[RenderDifference], read: list[RenderDifference], varying: list[RenderDifference]
    ) -> Comparison:
        if written:
            verdict = False, f"what the script would write differs in {count(len(written), 'place')}"
        elif read and varying:
            verdict = False, "the page reads differently, and values that vary by themselves may hide that"
        else:
            verdict = (
                True,
                f"the script would write the same both ways{', but for what varies' if varying else ''}",
            )
        return structs.replace(
            self._result(*verdict), differences=written, page_differences=read, varying=varying
        )

    def _early_result(self, trial: _Trial) -> Comparison | None:
        run, outcome, dry_run = trial.run, trial.outcome, trial.dry_run
        if dry_run.needs_browser:
            return self._result(False, f"the script calls {dry_run.needs_browser}, which needs a browser")
        if dry_run.obstacle or self._runtime.lifecycle.is_stopping:
            return self._result(None, dry_run.obstacle or "guida was stopped")
        if outcome.setup_error and run.render == "browser":
            raise outcome.setup_error
        if run.status == "succeeded" and not outcome.setup_error:
            return None
        why = outcome.setup_error or run.error or outcome.task.warning or "the script deferred it"
        if run.render == "browser" or outcome.waits_for_host:
            return self._result(None, f"the item is not committed with render {run.render!r}: {why}")
        return self._result(False, f"the item is committed only in the browser. Without one: {why}")

    def _result(self, can_switch: bool | None, reason: str) -> Comparison:
        runs, withheld = [trial.run for trial in self._trials], self._trials[0].dry_run.withheld
        return Comparison(self._checkout.id, can_switch, reason, runs, withheld=withheld)

    async def _try(self, render: Render) -> _Trial:
        runtime, executor, pool = self._runtime, self._executor, self._pool
        start = tasks.Start("manual", f"{pool.queue}, compared: {render}", pool.work, runtime.lease.id)
        with TemporaryDirectory(prefix="guida-compare-") as scratch:
            dry_run = DryRun(Path(scratch).resolve(), self._answers)
            script = item_attempt.script_of(executor, structs.replace(pool, browser=self._options[render]))
            group = WorkerGroup(executor, script, QUEUE_ITEM, 1, self._options[render])
            group.workers[0].intercept = dry_run.intercept
            try:
                task_id = await runtime.committer.submit(tasks.start, start)
                checkout = structs.replace(self._checkout, token=task_id)
                outcome = await item_attempt.run(group.workers[0], checkout, pool)
                await runtime.committer.write(lambda tx: tasks.end(tx, [outcome.task]))
            finally:
                await group.close()
        self._trials.append(
            _Trial(ComparedRun(render, task_id, outcome.task.status, outcome.task.error), outcome, dry_run)
        )
        return self._trials[-1]


def _differences(one: _Trial, other: _Trial) -> tuple[list[RenderDifference], list[RenderDifference]]:
    """In what they would write, and in what they read."""
    return (
        differences.between(one.calls("write"), other.calls("write")),
        differences.between(one.calls("read"), other.calls("read")),
    )
