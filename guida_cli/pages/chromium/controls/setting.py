"""Sets controls and reads them back. `fill`, `select`, `check`, `fillForm` and a pool's `form` all come here."""

import asyncio
import time
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from guida_cli.masking import excerpt
from guida_cli.pages import messages
from guida_cli.pages.backend import DialogAnswer
from guida_cli.pages.chromium import actions
from guida_cli.pages.chromium.controls import choices, dates, texts
from guida_cli.pages.chromium.controls.dates import DateHints
from guida_cli.pages.chromium.controls.handle import ControlGone, ControlState, Expected, FormControl
from guida_cli.pages.chromium.settle import wait_until_stable
from guida_cli.pages.chromium.windows import WindowKeeper
from guida_cli.pages.errors import NoSuchFrame, PageError
from guida_cli.pages.queries import Target
from guida_cli.pages.steps import Steps
from guida_cli.rules.forms import dates as date_rules
from guida_cli.rules.forms import values
from guida_cli.rules.forms.options import Choice, text_of

_FAILURES = {"fill": "filled", "select": "set", "check": "checked", "any": "set"}
_LISTED = ("select", "listbox", "radios", "checkboxes")
_ANSWER_MILLISECONDS = 2000
_MOST_ATTACHED = 1 << 20
"""Bytes. Larger files go through Playwright, which is slow to start."""
_LONGEST_TIMER = 350
"""What a field does to its value later than this is no longer its answer to losing the focus."""


class FieldValue(Struct, frozen=True):
    target: Target
    value: Any
    how: Literal["fill", "select", "check", "any"] = "any"
    verify: bool = True
    dates: DateHints = DateHints()
    column: str | None = None
    """Names the field in messages, beside its selector."""

    @property
    def name(self) -> str:
        return f"{self.column} ({self.target})" if self.column else repr(str(self.target))


class Setter(Struct, frozen=True):
    tab: WindowKeeper
    call: str
    timeout: float
    file_named: Callable[[str], Path]
    steps: Steps
    """Is told what goes into a password field."""
    dialog: DialogAnswer | None = None

    async def set_one(self, field: FieldValue) -> list[str]:
        """Returns the values of the options that it chose. A field may take the page elsewhere once it is set."""
        control, expected = await self._set(field)
        if field.verify:
            had_it = expected.holds(control.state)
            try:
                await self._wait_for_answers([control])
                if not expected.holds(await control.do("state")):
                    control, expected = await self._set(field)
                    await self._wait_for_answers([control])
                    if not expected.holds(await control.do("state")):
                        raise control.mismatch(expected.given)
            except (ControlGone, NoSuchFrame):
                if not had_it:
                    raise
            except PageError:
                if not self.tab.error_page:
                    raise
        return expected.values

    async def set_all(self, fields: Sequence[FieldValue]) -> list[ControlState]:
        """Sets them in order, and reads them all back. One that a later field has changed is set once more."""
        done = [await self._set(field) for field in fields]
        for is_last in (False, False, True):
            await self._wait_for_answers([control for control, _ in done])
            await self._read_back([one for field, (one, _) in zip(fields, done, strict=True) if field.verify])
            wrong = [
                place
                for place, (control, expected) in enumerate(done)
                if fields[place].verify and not expected.holds(control.state)
            ]
            if not wrong:
                break
            for place in wrong:
                if is_last:
                    raise done[place][0].mismatch(done[place][1].given)
                done[place] = await self._set(fields[place])
        return [control.state for control, _ in done]

    async def _read_back(self, controls: Sequence[FormControl]) -> None:
        await asyncio.gather(*(control.do("state") for control in controls))
        for control in controls:
            if control.state.obstacle and await control.ask("isBeingRevealed"):
                await control.answered(_ANSWER_MILLISECONDS, _LONGEST_TIMER)
                await control.do("state")

    async def _wait_for_answers(self, controls: Sequence[FormControl]) -> None:
        async with actions.acting(self.tab, self.call, self.dialog, goes_on=True):
            for control in {repr(control.target.frames): control for control in controls}.values():
                await control.answered(_ANSWER_MILLISECONDS, _LONGEST_TIMER, with_earlier=True)

    async def _set(self, field: FieldValue) -> tuple[FormControl, Expected]:
        control = await self._ready(field)
        if control.state.is_password:
            self.steps.passwords.add(str(field.value))
        if control.state.kind == "file":
            return control, await self._upload(control, field)
        expected = Expected(str(field.value), lambda _: False)
        navigations = control.window.frame.navigations
        async with actions.acting(self.tab, self.call, self.dialog):
            try:
                expected = await self._by_kind(control, field)
            except ControlGone:
                if control.window.frame.navigations == navigations or field.how == "any":
                    raise
                expected = Expected(expected.given, lambda _: True)
        return control, expected

    async def _ready(self, field: FieldValue) -> FormControl:
        """Waits until the selector finds a control that can be set."""
        give_up_at = time.monotonic() + (self.timeout / 1000 or float("inf"))
        while True:
            async with self.tab.showing() as window:
                control = FormControl(window, field.target, field.name, as_group=field.how != "check")
                why = await self._obstacle(control, field)
            if not why:
                return control
            if time.monotonic() >= give_up_at:
                failure = f"could not be {_FAILURES[field.how]}"
                raise messages.not_in_time(str(field.target), failure, self.timeout, why)
            await asyncio.sleep(0.03)

    async def _obstacle(self, control: FormControl, field: FieldValue) -> str | None:
        try:
            state = await control.do("take")
        except NoSuchFrame as error:
            return str(error)
        if state.rivals:
            labels = ", ".join(excerpt(label, 40) for label in state.rivals[:4])
            raise PageError(f"{field.name} fits {len(state.rivals)} fields: {labels}. Name one of them")
        is_for_picker = state.kind == "text" and date_rules.readings(values.as_text(field.value))
        if state.read_only and state.kind != "combobox" and not is_for_picker:
            return state.obstacle or "it is read-only"
        return state.obstacle

    async def _by_kind(self, control: FormControl, field: FieldValue) -> Expected:
        kind, value = control.state.kind, field.value
        if kind in ("checkbox", "radio"):
            return await choices.set_tick(control, value)
        if field.how == "check":
            raise PageError(f"{field.name} is no checkbox or radio button")
        if kind in _LISTED:
            settle = partial(wait_until_stable, self.tab, self.timeout or _ANSWER_MILLISECONDS)
            return await choices.set_listed(control, _wanted(value), settle, self.timeout)
        if kind == "combobox" and (field.how != "fill" or control.state.read_only):
            return await self._choose_or_type(control, field)
        if field.how == "select" and kind == "text":
            return await choices.set_combobox(control, _wanted(value), self.timeout)
        if kind == "other" or field.how == "select":
            raise control.refusal("guida does not know how to set this kind of control, or to read it back")
        if isinstance(value, list | dict):
            raise control.refusal(f"it takes one value, and was given {excerpt(value)}")
        text = text_of(value) if isinstance(value, Choice) else values.as_text(value)
        if not field.verify and kind in ("text", "number", "editor", "combobox"):
            await control.replace_text(text)
            return Expected(text, lambda _: True)
        if kind == "combobox":
            return await self._type_or_choose(control, text)
        return await _typed(control, text, field.dates)

    async def _choose_or_type(self, control: FormControl, field: FieldValue) -> Expected:
        """A box that only suggests keeps other text too."""
        try:
            return await choices.set_combobox(control, _wanted(field.value), self.timeout)
        except choices.NoSuchOption:
            if field.how == "any" and isinstance(field.value, str) and not control.state.read_only:
                with suppress(PageError):
                    if expected := await self._type_freely(control, field.value):
                        return expected
            raise

    async def _type_or_choose(self, control: FormControl, text: str) -> Expected:
        return await self._type_freely(control, text) or await choices.set_combobox(
            control, [text], self.timeout
        )

    async def _type_freely(self, control: FormControl, text: str) -> Expected | None:
        expected = Expected(text, lambda state: state.typed == text and not (text and state.is_backing_empty))
        if not await control.ask("focusSearch"):
            return None
        await (control.type(text) if text else control.press("Delete"))
        await control.do("leave", True)
        await control.answered(_ANSWER_MILLISECONDS, _LONGEST_TIMER)
        return expected if expected.holds(await control.do("state")) else None

    async def _upload(self, control: FormControl, field: FieldValue) -> Expected:
        if field.how != "any":
            raise PageError(f"{field.name} takes a file; give it one with g.dom.upload")
        named = field.value if isinstance(field.value, list) else [field.value]
        if control.state.multiple and isinstance(field.value, str):
            named = [name.strip() for name in field.value.split(";") if name.strip()]
        files = [self.file_named(values.as_text(name).strip()) for name in named]
        if len(files) > 1 and not control.state.multiple:
            raise control.refusal(f"it takes one file, and was given {len(files)}")
        await control.ask("noteForm")
        if sum(file.stat().st_size for file in files) > _MOST_ATTACHED:
            await actions.PageAction(self.tab, self.call, field.target, self.timeout, self.dialog).upload(
                files
            )
        else:
            payloads = [
                one | {"buffer": b64encode(one["buffer"]).decode()}
                for one in map(dict[str, Any], actions.in_memory(files))
            ]
            async with actions.acting(self.tab, self.call, self.dialog):
                await control.do("attach", payloads)
        names = [file.name for file in files]
        # An uploader empties its input, and shows the names elsewhere.
        return Expected(
            ", ".join(names),
            lambda state: (
                state.shown == names or (not state.shown and all(name in state.nearby for name in names))
            ),
        )


async def _typed(control: FormControl, text: str, hints: DateHints) -> Expected:
    kind = control.state.kind
    if kind in ("date", "time", "datetime-local"):
        return await dates.set_native(control, text, hints)
    if kind == "date parts":
        return await dates.set_parts(control, text, hints)
    if kind == "number":
        return await texts.set_number(control, text)
    is_for_dates = hints.format or (hints.is_cell and control.state.looks_like_date)
    if kind == "text" and (date_rules.readings(text) or (is_for_dates and date_rules.has_short_year(text))):
        return await dates.set_typed(control, text, hints)
    if kind in ("text", "editor"):
        return await texts.set_text(control, text)
    if kind == "month" and len(days := date_rules.readings(text, hints.order)) == 1:
        # A workbook has a month as its first day.
        text = days.pop().iso.removesuffix("-01")
    return await texts.set_at_once(control, text)


def _wanted(value: Any) -> list[str | Choice]:
    several = value if isinstance(value, list) else [value]
    return [one if isinstance(one, Choice) else values.as_text(one) for one in several]
