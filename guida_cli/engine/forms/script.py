"""A form's built-in script: it opens the page, sets the fields, submits, and gives the row its verdict."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import partial
from typing import Any

from guida_cli.config.queues import PoolConfig
from guida_cli.errors import GuidaError, PermanentError
from guida_cli.network.reply import Reply
from guida_cli.operations.forms.form_plan import PAGE_URL, FormPlan
from guida_cli.pages import records
from guida_cli.pages.chromium.actions import PageAction
from guida_cli.pages.chromium.controls.setting import FieldValue, Setter
from guida_cli.pages.chromium.submitting import Submission, SubmitVerdict
from guida_cli.pages.chromium.tab import Tab, in_browser
from guida_cli.pages.errors import PageError, ValueNotTaken
from guida_cli.pages.queries import Target
from guida_cli.pages.signed_out import is_signed_out
from guida_cli.scripting.api.dom_base import existing_file
from guida_cli.scripting.api.root import G
from guida_cli.scripting.built_in import BuiltInRunner
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.effects import Effect
from guida_cli.scripting.errors import Source
from guida_cli.scripting.page_calls import as_step
from guida_cli.scripting.runner import ScriptRunner

_MOST_UNCLEAR = 3
_LOAD_MILLISECONDS = 5000
_FIELD_MILLISECONDS = 10_000


class FormScript:
    """What a pool's workers share."""

    def __init__(self, pool: PoolConfig, source: Source) -> None:
        assert pool.form
        self.source = source
        self._pool = pool
        self._plan = FormPlan(pool.queue, pool.form)
        self._unclear_in_a_row = 0
        self._last_doubt = ""
        self._turn: AbstractAsyncContextManager[Any] = asyncio.Lock()
        """Many sites keep "Saved" in the session, and show it on whichever page is asked for next. So workers that
        share a session take turns to open a page, until the form is seen to save without opening one."""
        if pool.browser.is_isolated and not pool.browser.session_name:
            self._turn = nullcontext()

    def new_runner(self) -> ScriptRunner:
        return BuiltInRunner(self._enter, self.source)

    async def _enter(self, context: ExecutionContext) -> dict[str, Any] | None:
        g, plan = G(context), self._plan
        url, fields = plan.url_for(g.input), plan.fields_for(g.input)
        if self._unclear_in_a_row >= _MOST_UNCLEAR:
            self._unclear_in_a_row = 0
            return g.worker.hold_pool(
                f"{_MOST_UNCLEAR} rows in a row are unknown, the last because {self._last_doubt}. Check the form's "
                f'"saved" and "rejected", then run `guida workers resume {self._pool.queue}`'
            )
        async with self._turn:
            await g.nav.navigate_to_url(url)
            await _come_to_rest(context)
            tab = in_browser(context.tab(), "a form")
            await context.begin_effect("the form", in_a_frame=bool(plan.config.frame))
            for selector in plan.openers:
                # Not by `g`, whose click ends a dry run if the page then asks for anything.
                target = Target.of(selector, plan.config.frame)
                action = PageAction(tab, "the form", target, _FIELD_MILLISECONDS, plan.config.dialog)
                await as_step(context, "g.dom.click", [selector], action.click)
                await _come_to_rest(context)
        typed = await self._fill(context, tab, fields)
        submission = Submission(
            tab, plan.button, saved=plan.saved, rejected=plan.rejected, dialog=plan.config.dialog, typed=typed
        )
        verdict = await submission.prepare()
        if not verdict and context.effects.hold_back:
            return await self._picture(context, tab, fields)
        async with self._turn:
            verdict = verdict or await as_step(
                context, "submit", [plan.config.submit], partial(self._submit, context, submission)
            )
            self._unclear_in_a_row = self._unclear_in_a_row + 1 if verdict.kind == "unclear" else 0
            if verdict.kind == "saved":
                g.queue.commit()
                return await self._read(tab)
        if verdict.kind == "rejected":
            g.queue.reject(verdict.words)
            return None
        self._last_doubt = verdict.words
        raise PageError(verdict.words)

    async def _fill(self, context: ExecutionContext, tab: Tab, fields: list[FieldValue]) -> list[str]:
        """Returns what its text fields then show."""
        files = partial(existing_file, context)
        setter = Setter(tab, "the form", _FIELD_MILLISECONDS, files, tab.steps, self._plan.config.dialog)
        given = {str(field.target): field.value for field in fields}
        try:
            states = await as_step(context, "g.dom.fillForm", [given], partial(setter.set_all, fields))
        except ValueNotTaken as error:
            # What the page is about to send, or is waiting for, belongs in the account.
            await tab.wait_until_stable(_LOAD_MILLISECONDS)
            if self._plan.config.saves_only_on_submit:
                context.effects.disclaim()
            if not context.effects.possible:
                raise PermanentError(str(error)) from None
            raise PermanentError(
                f"{error}. The submit was not pressed, but the page had sent {context.effects.sent[0].what}. "
                'If that saves nothing, give the form "savesOnlyOnSubmit": true'
            ) from None
        typed = (one.text for one in states if one.kind in ("text", "editor") and not one.is_password)
        return [words for text in typed if (words := " ".join(text.split()))]

    async def _submit(self, context: ExecutionContext, submission: Submission) -> SubmitVerdict:
        """The press counts as an effect whatever the page is seen to send, since a form may save by a GET."""
        effects, tab = context.effects, submission.tab
        assert tab.held
        navigations, before = tab.held.frame.navigations, effects.sent
        press = Effect(f"a press of {self._plan.config.submit}")
        ticket, reply = await effects.begin(press), None
        try:
            await submission.press()
            await tab.after_action()
            verdict = await submission.verdict(
                self._plan.config.timeout * 1000, lambda: bool({*effects.sent} - {*before, press})
            )
            if verdict.kind != "saved" and await is_signed_out(tab):
                verdict = SubmitVerdict("unclear", "after the submit, the page asked for a sign-in")
            reply = Reply[None](None, submission.status) if verdict.kind == "unclear" else None
        finally:
            effects.finish(ticket, reply)
        if verdict.kind == "saved" and tab.held and tab.held.frame.navigations == navigations:
            self._turn = nullcontext()
        return verdict

    async def _read(self, tab: Tab) -> dict[str, Any] | None:
        """The row is saved, whether or not this works."""
        sources, found = self._plan.config.read, dict[str, Any]()
        if on_page := {name: source for name, source in sources.items() if source != PAGE_URL}:
            with suppress(GuidaError):
                page = Target.of(":root", self._plan.config.frame)
                [found] = (await records.records(tab, page, on_page)).rows
        return {
            name: tab.url if one == PAGE_URL else found.get(name) for name, one in sources.items()
        } or None

    async def _picture(self, context: ExecutionContext, tab: Tab, fields: list[FieldValue]) -> dict[str, Any]:
        """A dry run's end."""
        workspace = context.workspace
        file = workspace.private_folder("dry-runs") / f"{self._pool.queue.replace('/', '-')}.png"
        if (shot := await tab.snapshot()) and shot.screenshot:
            file.write_bytes(shot.screenshot)
        context.log(f"the filled form is in {workspace.shown(file)}")
        G(context).queue.commit()
        return {"filled": [field.column for field in fields], "screenshot": workspace.shown(file)}


async def _come_to_rest(context: ExecutionContext) -> None:
    """Widgets are made, and a record is loaded into them, after the page is. One that never rests is filled too."""
    await as_step(
        context, "g.dom.waitForDomStable", [], partial(context.tab().wait_until_stable, _LOAD_MILLISECONDS)
    )
