"""Workers, which run executions. A queue item, a batch record, a dispatch child and a lone script all come here."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import structs

from guida_cli.config.browser import BrowserOptions, Layout
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.deadlines import Execution
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.sign_in import SignIn
from guida_cli.engine.limits.dispatch_control import DispatchControl
from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.limits.request_limiter import RequestLimiter
from guida_cli.errors import GuidaError
from guida_cli.formats.jsontext import loads
from guida_cli.network.errors import NavigationError
from guida_cli.network.identity import Identity
from guida_cli.network.urls import check_url
from guida_cli.operations import sessions
from guida_cli.pages.backend import TabSet
from guida_cli.pages.chromium.locate import has_browser
from guida_cli.rules.policies import SINGLE_RUN, Policy
from guida_cli.rules.text import message, storable
from guida_cli.scripting.context import ClaimedItem, ExecutionContext
from guida_cli.scripting.errors import ScriptError, SetupError
from guida_cli.scripting.keys.predictor import WritePredictor
from guida_cli.scripting.runner import Script, ScriptResult
from guida_cli.store import tasks

_STORE_POLL_SECONDS = 0.005
_LOGIN_SECONDS = 300
_LOGIN_SETTLE_MILLISECONDS = 10_000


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
        self.origin = origin
        self.script = script
        self.predictor = WritePredictor(script.source)
        self.policy = policy
        self.identity = executor.identities.of(options)
        self.sign_in = sign_in_for(executor, self.identity)
        self._refusal: str | None = None
        self._lifecycle = executor.runtime.lifecycle
        self.tabs: TabSet
        if options.render == "http":
            from guida_cli.pages.plain.group import PlainTabs

            self.tabs = PlainTabs(self.identity)
        else:
            self.tabs = executor.chromium.tabs(self.identity, count=size, layout=layout, clear=clear_tabs)
        self.meter = Meter()
        self.new_limiter = partial(
            RequestLimiter, executor.limits, policy.waits, self.meter, self.identity, control
        )
        self.workers = [Worker(executor, self, index) for index in range(size)]

    async def ensure_sign_in(self) -> str | None:
        """Returns why no script can run, which is empty if that is only because guida is stopping."""
        if not (self.sign_in and self.sign_in.is_due):
            return None
        refusal = self._refusal or await self.sign_in.ensure()
        if not self.policy.repeats:
            self._refusal = refusal  # Nothing holds a batch or a dispatch, so each record would try anew.
        if self._lifecycle.is_stopping and self.sign_in.is_due:
            return ""
        return refusal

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
        self.settles_at_end = False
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
            refusal = await group.ensure_sign_in()
            self.signed_in_at = session.signed_in_at
        if group.identity.headers:
            self.tab.home = _url_in(loads(item.checkout.data) if item else input)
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
            if refusal is None:
                self._runner.run(context, execution.end)
            else:
                _turn_away(execution, refusal)
            result = await execution.result
        finally:
            executor.deadlines.remove(execution)
        if execution.stopped:
            self._runner.abandon()
        # A write that is on its way cannot be called back, and may yet check an item out.
        while context.store.writing:
            await asyncio.sleep(_STORE_POLL_SECONDS)
        context.release()
        if (
            self.tab.used
            and not (result.error or execution.stopped)
            and (unseen := await self._unseen_error())
        ):
            result = ScriptResult(
                error=ScriptError(f"the last action went wrong: {unseen}", exception=unseen)
            )
            context.unfinished = "its last action"
        outcome = outcomes.conclude(execution, result, self.tab.trouble)
        requests.close(succeeded=outcome.task.status == "succeeded")
        if self.tab.used:
            outcome = await self._finish_tab(outcome, stuck=bool(execution.stopped))
        if keys := context.keys_to_finish():
            await keys.finish(succeeded=outcome.task.status == "succeeded")
        # These are cycles, and collecting them would be a tenth of a trivial item's time.
        context.used_keys = requests.effects.before_each = requests.effects.before_first = None
        self.tab.end_requests()
        if not group.sign_in:
            return outcome
        if outcome.task.status == "succeeded":
            group.sign_in.note_success(_asker(context))
        if context.wants_sign_in and may_rerun and not (item or outcome.may_have_had_effect or outcome.wrote):
            return await self.run(
                task_id, label, timeout=timeout, input=input, identity=identity, may_rerun=False
            )
        return outcome

    def expire_sign_in(self, context: ExecutionContext) -> None:
        if not self._group.sign_in:
            raise SetupError(
                'g.worker.signInAgain needs a script to sign in with; name one as "login" in `browser`'
            )
        self._group.sign_in.expire(self.signed_in_at, _asker(context))

    def close(self) -> None:
        self._runner.close()

    async def _unseen_error(self) -> GuidaError | None:
        if self.settles_at_end:
            try:
                await self.tab.wait_until_stable(_LOGIN_SETTLE_MILLISECONDS)
            except GuidaError as error:
                return error
        return self.tab.unseen_error

    def _is_warming_up(self) -> bool:
        return self._runner.starting or self.tab.is_opening

    async def _finish_tab(self, outcome: Outcome, *, stuck: bool) -> Outcome:
        """Adds a snapshot of the page to a failure, and readies the tab for the next execution."""
        # Lets calls that the script left unfinished be cancelled before the tab is touched.
        await asyncio.sleep(0)
        if outcome.task.status in ("failed", "timeout") and (shot := await self.tab.snapshot()):
            page = tasks.Page(storable(shot.url), storable(shot.html), shot.screenshot)
            outcome = structs.replace(outcome, task=structs.replace(outcome.task, page=page))
        await self.tab.finish(discard=stuck)
        return outcome


def sign_in_for(executor: Executor, identity: Identity) -> SignIn | None:
    """Raises UsageError if the options name a login script that cannot be loaded."""
    options, runtime = identity.options, executor.runtime
    if not (options.login and options.session_name and identity.session):
        return None
    run = partial(_run_login, executor, executor.load(options.login), options)
    file = sessions.tries_file(runtime.workspace, options.session_name)
    return SignIn(options.login, identity.session, file, run, lambda: runtime.lifecycle.is_stopping)


async def _run_login(executor: Executor, script: Script, options: BrowserOptions) -> str | None:
    """Runs it as a task of its own, signed out, and saves the session. Returns the error, if there was one."""
    runtime, name, session = executor.runtime, str(options.login), str(options.session_name)
    # A pool that needs no browser may still need one to sign in.
    render = "browser" if has_browser() else options.render
    signed_out = structs.replace(
        options, session=None, login=None, isolation="shared", robots=False, render=render
    )
    task_id = await runtime.committer.submit(tasks.start, tasks.Start("manual", name, name, runtime.lease.id))
    group = WorkerGroup(executor, script, SINGLE_RUN, 1, signed_out)
    try:
        [worker] = group.workers
        worker.settles_at_end = True  # Its last click may only have begun the sign-in.
        outcome = await worker.run(task_id, name, timeout=_LOGIN_SECONDS)
        await runtime.committer.submit(outcomes.save, outcome)
        if outcome.task.status != "succeeded":
            executor.reporter.warn(f"{name} failed: {outcome.task.error}")
            return outcome.task.error or outcome.task.status
        await (jar := group.identity.jar()).catch_up()
        if not ((origins := await group.tabs.storage()) or jar.all()):
            return "it ended with no cookie and nothing in storage"
        sessions.save(runtime.workspace, session, {"cookies": jar.all(), "origins": origins})
        executor.reporter.log(name, "signed in")
    except Exception as error:
        return message(f"the session could not be saved: {error}")
    finally:
        await group.close()
    return None


def _turn_away(execution: Execution, refusal: str) -> None:
    """Ends an execution that cannot be signed in, without running its script."""
    context = execution.context
    if not refusal:
        execution.stop("interrupted")
    elif context.item:
        context.hold_pool(
            f"{refusal}. Mend that, then run `guida workers resume {context.item.checkout.queue}`"
        )
        execution.end(ScriptResult())
    else:
        execution.end(ScriptResult(error=ScriptError(refusal, exception=SetupError(refusal))))


def _asker(context: ExecutionContext) -> str:
    return str(context.item.checkout.id if context.item else f"task {context.task_id}")


def _url_in(data: Any) -> str | None:
    with suppress(NavigationError):
        return check_url(data.get("url") if isinstance(data, dict) else data)
    return None
