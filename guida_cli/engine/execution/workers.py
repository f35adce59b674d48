"""Workers, which run executions. A queue item, a batch record, a dispatch child and a lone script all come here."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import structs

from guida_cli import masking
from guida_cli.config.browser import BrowserOptions, Layout
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.deadlines import Execution
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.limits.dispatch_control import DispatchControl
from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.limits.request_limiter import RequestLimiter
from guida_cli.network.connections import Connections
from guida_cli.network.http_client import HttpClient
from guida_cli.pages.backend import TabSet
from guida_cli.pages.chromium.endpoint import Endpoint
from guida_cli.rules.policies import Policy
from guida_cli.rules.text import storable
from guida_cli.scripting.context import ClaimedItem, ExecutionContext
from guida_cli.scripting.keys.predictor import WritePredictor
from guida_cli.scripting.runner import Script
from guida_cli.store import tasks

_STORE_POLL_SECONDS = 0.005


class WorkerGroup:
    """Workers that run one script under one policy, and share cookies and connections. Idle ones cost nothing."""

    def __init__(
        self,
        executor: Executor,
        script: Script,
        policy: Policy,
        size: int = 1,
        options: BrowserOptions = BrowserOptions(),  # noqa: B008
        *,
        layout: Layout | None = None,
        clear_tabs: bool = False,
        control: DispatchControl | None = None,
        origin: str | None = None,
    ) -> None:
        """`origin` names the run, pool or dispatch that the workers work for."""
        if options.proxy:
            masking.add_url(options.proxy)
        for secret in Endpoint(options.endpoint).secrets if options.endpoint else ():
            masking.add(secret)
        self.origin = origin
        self.script = script
        self.predictor = WritePredictor(script.source)
        self.policy = policy
        self.options = options
        self.session = executor.chromium.session(options)
        self.tabs: TabSet
        if options.render == "http":
            from guida_cli.pages.plain.group import PlainTabs

            self.tabs = PlainTabs(options, self.session)
        else:
            self.tabs = executor.chromium.tabs(options, count=size, layout=layout, clear=clear_tabs)
        self.connections = Connections(options, self.session)
        self.http = HttpClient(self.connections)
        self.meter = Meter()
        self.new_limiter = partial(
            RequestLimiter, executor.limits, policy.waits, self.meter, self.http, control
        )
        self.workers = [Worker(executor, self, index) for index in range(size)]

    async def close(self) -> None:
        for worker in self.workers:
            worker.close()
        await asyncio.gather(self.connections.close(), self.tabs.close())


class Worker:
    """Runs one execution at a time, with its own tab."""

    def __init__(self, executor: Executor, group: WorkerGroup, index: int) -> None:
        self._executor = executor
        self._group = group
        self._isolated = group.options.is_isolated
        self._runner = group.script.new_runner()
        self.origin = group.origin
        self.tab = group.tabs.tab(index)
        self.http = HttpClient(group.connections) if self._isolated else group.http
        self.predictor = group.predictor
        self.signed_in_at: float | None = None
        self.intercept: Callable[[Any, ExecutionContext], None] | None = None

    async def run(
        self,
        task_id: int,
        label: str,
        *,
        timeout: float | None,
        input: Any = None,
        item: ClaimedItem | None = None,
        identity: str = "",
    ) -> Outcome:
        """Runs the script once. The caller has started the task in the store, and saves the outcome."""
        executor, group = self._executor, self._group
        if group.session:
            group.session.refresh()
            self.signed_in_at = group.session.signed_in_at
        requests, echo = group.new_limiter(), partial(executor.reporter.log, label)
        context = ExecutionContext(
            executor.resources,
            self,
            group.policy,
            task_id,
            requests,
            input=input,
            item=item,
            identity=identity,
            echo=echo,
        )
        execution = Execution(context, requests, timeout, self._is_warming_up)
        requests.effects.before_each = partial(executor.stop_if_taken_back, execution)
        executor.deadlines.add(execution)
        try:
            self._runner.run(context, execution.end)
            result = await execution.result
        finally:
            executor.deadlines.remove(execution)
        if execution.stopped:
            self._runner.abandon()
        # A write that is on its way cannot be called back, and may yet check an item out.
        while context.store.writing:
            await asyncio.sleep(_STORE_POLL_SECONDS)
        context.release()
        outcome = outcomes.conclude(execution, result, self.tab.trouble)
        requests.close(succeeded=outcome.task.status == "succeeded")
        if self.tab.used:
            outcome = await self._finish_tab(outcome, stuck=bool(execution.stopped))
        if keys := context.keys_to_finish():
            await keys.finish(succeeded=outcome.task.status == "succeeded")
        # These are cycles, and collecting them would be a tenth of a trivial item's time.
        context.used_keys = requests.effects.before_each = requests.effects.before_first = None
        if self._isolated:
            # A new jar, since a request that the script left running may yet put cookies in the old one.
            self.http = HttpClient(group.connections)
        return outcome

    def close(self) -> None:
        self._runner.close()

    def _is_warming_up(self) -> bool:
        return self._runner.starting or self.tab.opening is not None

    async def _finish_tab(self, outcome: Outcome, *, stuck: bool) -> Outcome:
        """Adds a snapshot of the page to a failure, and readies the tab for the next execution."""
        # Lets calls that the script left unfinished be cancelled before the tab is touched.
        await asyncio.sleep(0)
        if outcome.task.status in ("failed", "timeout") and (shot := await self.tab.snapshot()):
            page = tasks.Page(storable(shot.url), storable(shot.html), shot.screenshot)
            outcome = structs.replace(outcome, task=structs.replace(outcome.task, page=page))
        await self.tab.finish(discard=stuck)
        return outcome
