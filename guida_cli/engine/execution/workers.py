"""Workers, which run executions. A queue item, a batch record, a dispatch child and a lone script all come here."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import structs

from guida_cli.config.browser import BrowserOptions, Layout
from guida_cli.engine.execution import login, outcomes
from guida_cli.engine.execution.deadlines import Execution
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.limits.dispatch_control import DispatchControl
from guida_cli.engine.limits.host_gate import HostGate
from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.limits.request_limiter import RequestLimiter
from guida_cli.engine.limits.slots import Slot
from guida_cli.errors import GuidaError
from guida_cli.formats.jsontext import loads
from guida_cli.network.errors import NavigationError
from guida_cli.network.urls import check_url
from guida_cli.pages import signed_out
from guida_cli.pages.backend import TabSet
from guida_cli.rules.text import storable
from guida_cli.rules.work.policies import Policy
from guida_cli.scripting.claimed_item import ClaimedItem
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.effects import Effect
from guida_cli.scripting.errors import ScriptError, SetupError
from guida_cli.scripting.keys.predictor import WritePredictor
from guida_cli.scripting.runner import Script, ScriptResult
from guida_cli.store.work import tasks

if TYPE_CHECKING:
    from guida_cli.engine.rendering.learner import Learner
    from guida_cli.pages.plain.readers import Readers

_STORE_POLL_SECONDS = 0.005
_SETTLE_MILLISECONDS = 10_000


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
        learner: "Learner | None" = None,
    ) -> None:
        """`origin` names the run, pool or dispatch that the workers work for.

        Only a pool can redo its work, and so has a `learner`. Without one, `auto` means the browser.
        """
        self.origin = origin
        self.script = script
        self.predictor = WritePredictor()
        self.policy = policy
        self.identity = executor.identities.of(options)
        self.sign_in = login.sign_in_for(executor, self.identity, WorkerGroup, can_be_held=policy.retries)
        self.tabs: TabSet
        if options.render == "http":
            from guida_cli.pages.plain.group import PlainTabs

            self.tabs = PlainTabs(self.identity, _readers_for(executor, size))
        elif options.render == "light":
            from guida_cli.pages.light.tab import LightTabs

            self.tabs = LightTabs(self.identity)
        else:
            self.tabs = executor.chromium.tabs(self.identity, count=size, layout=layout, clear=clear_tabs)
        if learner:
            from guida_cli.engine.rendering.tab import AutoTabs

            self.tabs = AutoTabs(self.identity, learner, self.tabs, _readers_for(executor, size))
        self.meter = Meter()
        self.new_limiter = partial(
            RequestLimiter, executor.limits, policy.waits, self.meter, self.identity, control
        )
        self._executor = executor
        self.workers = [Worker(executor, self, index) for index in range(size)]
        self.idle = deque(self.workers)

    def borrow(self) -> "Worker":
        """An idle worker, or else a new one."""
        if self.idle:
            return self.idle.popleft()
        self.workers.append(Worker(self._executor, self, len(self.workers)))
        return self.workers[-1]

    def give_back(self, worker: "Worker") -> None:
        """A pool's workers take turns. A list reuses the same few, so that the others never open a tab."""
        if self.policy.retries:
            self.idle.append(worker)
        else:
            self.idle.appendleft(worker)

    async def close(self) -> None:
        for worker in self.workers:
            worker.close()
        await asyncio.gather(self.identity.close(), self.tabs.close())


class Worker:
    """Runs one execution at a time, with its own tab."""

    def __init__(self, executor: Executor, group: WorkerGroup, index: int) -> None:
        self._executor = executor
        self._group = group
        self._runner = group.script.new_runner()
        self.origin = group.origin
        self.tab = group.tabs.tab(index)
        self.predictor = group.predictor
        self.source = group.script.source
        self.is_signing_in = False
        self.gate: HostGate | None = None
        """A pool sets this and the next for each item."""
        self.slot: Slot | None = None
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
        may_rerun: bool = True,
    ) -> Outcome:
        """Runs the script once. The caller has started the task in the store, and saves the outcome."""
        executor, group, refusal = self._executor, self._group, None
        if session := group.identity.session:
            session.refresh()
            refusal = await group.sign_in.ensure() if group.sign_in else None
            self.signed_in_at = session.signed_in_at
        if group.identity.options.headers:
            self.tab.home = url_in(loads(item.checkout.data) if item else input)
        requests, echo = self.new_requests(), partial(executor.reporter.log, label)
        requests.record = item.checkout.data if item else input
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
        requests.effects.before_each = partial(self._before_effect, execution)
        requests.effects.counts_actions = group.policy.is_wary
        executor.deadlines.add(execution)
        try:
            if refusal is None:
                self._runner.run(context, execution.end)
            else:
                login.turn_away(execution, refusal)
            result = await execution.result
        finally:
            executor.deadlines.remove(execution)
        if execution.stopped:
            self._runner.abandon()
        # A write that is on its way cannot be called back, and may yet check an item out.
        while context.store.writing:
            await asyncio.sleep(_STORE_POLL_SECONDS)
        context.release()
        if self.tab.used and not (result.error or execution.stopped):
            result = await self._with_unseen_error(result, context)
        outcome = outcomes.conclude(execution, result, self.tab.trouble)
        requests.close(succeeded=outcome.task.status == "succeeded")
        if self.tab.used:
            outcome = await self._finish_tab(outcome, stuck=bool(execution.stopped))
        if keys := context.used_keys:
            await keys.finish(succeeded=outcome.task.status == "succeeded")
        # These are cycles, and collecting them would be a tenth of a trivial item's time.
        context.used_keys = requests.effects.before_each = requests.effects.before_first = None
        self.tab.end_requests()
        self.tab.steps.clear()
        if not group.sign_in:
            return outcome
        if outcome.task.status == "succeeded":
            group.sign_in.note_success(login.asker(context))
        if (
            context.wants_sign_in
            and may_rerun
            and not (context.item or context.effects.possible or outcome.wrote)
        ):
            record = item and ClaimedItem(item.checkout, item.pool)
            return await self.run(
                task_id, label, timeout=timeout, input=input, item=record, identity=identity, may_rerun=False
            )
        return outcome

    def interrupt(self, task_id: int) -> None:
        if execution := self._executor.deadlines.running.get(task_id):
            execution.stop("interrupted")

    def new_requests(self) -> RequestLimiter:
        requests = self._group.new_limiter()
        requests.gate, requests.slot = self.gate, self.slot
        return requests

    def cut_short(self, context: ExecutionContext) -> None:
        self._executor.deadlines.running[context.task_id].end(ScriptResult())
        self._runner.abandon()

    def expire_sign_in(self, context: ExecutionContext) -> None:
        if not self._group.sign_in:
            raise SetupError(
                'g.worker.signInAgain needs a script to sign in with; name one as "login" in `browser`'
            )
        self._group.sign_in.expire(self.signed_in_at, login.asker(context))

    def close(self) -> None:
        self._runner.close()

    async def _with_unseen_error(self, result: ScriptResult, context: ExecutionContext) -> ScriptResult:
        """Fails a script that ended without learning what its last action ran into. Its commit does not stand."""
        try:
            if self.is_signing_in:  # Its last click may only have begun the sign-in.
                await self.tab.wait_until_stable(_SETTLE_MILLISECONDS)
            unseen = self.tab.unseen_error
            if self.is_signing_in and not unseen and context.effects.possible:
                unseen = await signed_out.refusal_of_password(self.tab)
        except GuidaError as error:
            unseen = error
        if not unseen:
            return result
        context.unfinished = "its last action"
        return ScriptResult(error=ScriptError(f"the last action went wrong: {unseen}", exception=unseen))

    async def _before_effect(self, execution: Execution, effect: Effect) -> None:
        self.tab.before_lasting("an effect")
        await self._executor.stop_if_taken_back(execution)
        # A dry run holds no item in the store.
        if not self.intercept:
            await self._executor.mark_sent(execution, effect)

    def _is_warming_up(self) -> bool:
        return self._runner.starting or self.tab.is_opening

    async def _finish_tab(self, outcome: Outcome, *, stuck: bool) -> Outcome:
        """Adds a snapshot of the page to a failure, and readies the tab for the next execution."""
        # Lets calls that the script left unfinished be cancelled before the tab is touched.
        await asyncio.sleep(0)
        if outcome.task.status in ("failed", "timeout") and (shot := await self.tab.snapshot()):
            page = tasks.FailedPage(
                storable(shot.url), storable(shot.html), shot.screenshot, self.tab.steps.as_json()
            )
            outcome = structs.replace(outcome, task=structs.replace(outcome.task, page=page))
        await self.tab.finish(discard=stuck)
        return outcome


def _readers_for(executor: Executor, workers: int) -> "Readers":
    """One or two workers would only wait for the other process."""
    return executor.readers if workers > 2 else executor.readers_of_huge_pages


def url_in(data: Any) -> str | None:
    with suppress(NavigationError):
        return check_url(data.get("url") if isinstance(data, dict) else data)
    return None
