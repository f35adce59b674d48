"""The runner: one script, one `g`, one deadline and one task record, whatever the work is for."""

import asyncio
from typing import TYPE_CHECKING, Any

from msgspec import structs

from guida_cli.browser.endpoint import Endpoint
from guida_cli.browser.surface import Surfaces
from guida_cli.config.browser import BrowserOptions, Layout
from guida_cli.engine import outcomes
from guida_cli.engine.deadlines import Execution
from guida_cli.engine.meter import Meter
from guida_cli.engine.outcomes import Outcome
from guida_cli.engine.reins import Reins
from guida_cli.engine.traffic import Manner, Traffic
from guida_cli.rules.text import storable
from guida_cli.scripting.hosts import Script
from guida_cli.scripting.http_client import HttpClient
from guida_cli.scripting.scope import Loan, Scope
from guida_cli.store import tasks

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine
    from guida_cli.scripting.rehearsal import Rehearsal


class Crew:
    """Workers that run one script, and share cookies and connections. A worker costs nothing until it runs."""

    def __init__(
        self,
        engine: "Engine",
        script: Script,
        size: int = 1,
        options: BrowserOptions = BrowserOptions(),  # noqa: B008
        layout: Layout | None = None,
        clear_tabs: bool = False,
        rehearsal: "Rehearsal | None" = None,
    ) -> None:
        engine.secrets.add_password_of(options.proxy)
        for secret in Endpoint(options.endpoint).secrets if options.endpoint else ():
            engine.secrets.add(secret)
        self.engine = engine
        self.script = script
        self.options = options
        self.rehearsal = rehearsal
        self.session = engine.chromium.session(options)
        self.tabs: Surfaces
        if options.render == "http":
            from guida_cli.browser.plain.group import PlainTabs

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
    def __init__(self, crew: Crew, index: int) -> None:
        self._crew = crew
        self._engine = crew.engine
        self._isolated = crew.options.isolation == "item"
        self._host = crew.script.new_host()
        self.tab = crew.tabs.tab(index)
        self.http = HttpClient(crew.options, crew.session) if self._isolated else crew.http
        self.rehearsal = crew.rehearsal
        self.signed_in_at: float | None = None
        self.traffic = Traffic(crew, "plain", None)
        """Its latest execution's."""

    async def run(
        self,
        task_id: int,
        label: str,
        *,
        timeout: float | None,
        input: Any = None,
        item: Loan | None = None,
        patient: bool = False,
        reins: Reins | None = None,
    ) -> Outcome:
        """The task must have been started. It is for the caller to land the outcome.

        A `patient` run waits for its servers and hosts on time that is not its own, as a child does.
        """
        engine = self._engine
        if session := self._crew.session:
            session.refresh()
            self.signed_in_at = session.signed_in_at
        manner: Manner = "item" if item else "patient" if patient or reins else "plain"
        traffic = self.traffic = Traffic(self._crew, manner, reins)
        scope = Scope(
            engine,
            self,
            task_id,
            traffic,
            input=input,
            item=item,
            echo=lambda text: engine.reporter.log(label, text),
        )
        execution = Execution(scope, timeout, self._is_warming_up)
        engine.deadlines.watch(execution)
        try:
            self._host.run(scope, execution.end)
            ended = await execution.ended
        finally:
            engine.deadlines.forget(execution)
        if execution.stopped:
            self._host.abandon()
        outcome = outcomes.conclude(execution, ended, self.tab.trouble)
        traffic.close(succeeded=outcome.task.status == "succeeded")
        if self.tab.used:
            outcome = await self._leave_tab(outcome, stuck=bool(execution.stopped))
        if self._isolated:
            self.http.forget_cookies()
        return outcome

    async def close(self) -> None:
        self._host.close()
        if self._isolated:
            await self.http.close()

    def _is_warming_up(self) -> bool:
        return self._host.starting or self.tab.opening is not None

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
