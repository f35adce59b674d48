"""The runner: one script, one `g`, one deadline and one task record, whatever the work is for."""

import asyncio
from typing import TYPE_CHECKING, Any

from msgspec import structs

from guida_cli.config.browser import BrowserOptions, Layout
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.deadlines import Execution
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.limits.dispatch_control import DispatchControl
from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.limits.request_limiter import RequestLimiter, WaitPolicy
from guida_cli.network.http_client import HttpClient
from guida_cli.pages.backend import TabSet
from guida_cli.pages.chromium.endpoint import Endpoint
from guida_cli.rules.text import storable
from guida_cli.scripting.context import ClaimedItem, ExecutionContext
from guida_cli.scripting.scripts import Script
from guida_cli.store import tasks

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine
    from guida_cli.scripting.dry_run import DryRun


class WorkerGroup:
    """Workers that run one script, and share cookies and connections. A worker costs nothing until it runs."""

    def __init__(
        self,
        engine: "Engine",
        script: Script,
        size: int = 1,
        options: BrowserOptions = BrowserOptions(),  # noqa: B008
        layout: Layout | None = None,
        clear_tabs: bool = False,
        dry_run: "DryRun | None" = None,
    ) -> None:
        engine.secrets.add_password_of(options.proxy)
        for secret in Endpoint(options.endpoint).secrets if options.endpoint else ():
            engine.secrets.add(secret)
        self.engine = engine
        self.script = script
        self.options = options
        self.dry_run = dry_run
        self.session = engine.chromium.session(options)
        self.tabs: TabSet
        if options.render == "http":
            from guida_cli.pages.plain.group import PlainTabs

            self.tabs = PlainTabs(options, self.session)
        else:
            self.tabs = engine.chromium.tabs(options, count=size, layout=layout, clear=clear_tabs)
        self.http = HttpClient(options, self.session)
        self.meter = Meter()
        self.workers = [Worker(self, index) for index in range(size)]

    async def close(self) -> None:
        await asyncio.gather(
            *(worker.close() for worker in self.workers), self.http.close(), self.tabs.close()
        )


class Worker:
    def __init__(self, crew: WorkerGroup, index: int) -> None:
        self._crew = crew
        self._engine = crew.engine
        self._isolated = crew.options.isolation == "item"
        self._runner = crew.script.new_runner()
        self.tab = crew.tabs.tab(index)
        self.http = HttpClient(crew.options, crew.session) if self._isolated else crew.http
        self.dry_run = crew.dry_run
        self.signed_in_at: float | None = None
        self.requests = RequestLimiter(crew, "plain", None)
        """Its latest execution's."""

    async def run(
        self,
        task_id: int,
        label: str,
        *,
        timeout: float | None,
        input: Any = None,
        item: ClaimedItem | None = None,
        patient: bool = False,
        reins: DispatchControl | None = None,
    ) -> Outcome:
        """The task must have been started. It is for the caller to land the outcome.

        A `patient` run waits for its servers and hosts on time that is not its own, as a child does.
        """
        engine = self._engine
        if session := self._crew.session:
            session.refresh()
            self.signed_in_at = session.signed_in_at
        manner: WaitPolicy = "item" if item else "patient" if patient or reins else "plain"
        requests = self.requests = RequestLimiter(self._crew, manner, reins)
        context = ExecutionContext(
            engine,
            self,
            task_id,
            requests,
            input=input,
            item=item,
            echo=lambda text: engine.reporter.log(label, text),
        )
        execution = Execution(context, timeout, self._is_warming_up)
        engine.deadlines.watch(execution)
        try:
            self._runner.run(context, execution.end)
            ended = await execution.ended
        finally:
            engine.deadlines.forget(execution)
        if execution.stopped:
            self._runner.abandon()
        outcome = outcomes.conclude(execution, ended, self.tab.trouble)
        requests.close(succeeded=outcome.task.status == "succeeded")
        if self.tab.used:
            outcome = await self._leave_tab(outcome, stuck=bool(execution.stopped))
        if self._isolated:
            self.http.forget_cookies()
        return outcome

    async def close(self) -> None:
        self._runner.close()
        if self._isolated:
            await self.http.close()

    def _is_warming_up(self) -> bool:
        return self._runner.starting or self.tab.opening is not None

    async def _leave_tab(self, outcome: Outcome, *, stuck: bool) -> Outcome:
        # Lets calls that the script left unfinished be cancelled before the tab is touched.
        await asyncio.sleep(0)
        secrets = self._engine.secrets
        if outcome.task.status in ("failed", "timeout") and (
            shot := await self.tab.snapshot(secrets.spellings)
        ):
            page = tasks.Page(storable(shot.url), storable(shot.html), shot.screenshot)
            outcome = structs.replace(outcome, task=structs.replace(outcome.task, page=page))
        await self.tab.finish(discard=stuck)
        return outcome
