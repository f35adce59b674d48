"""One control on the page, and the small steps that scripts/forms.js and the keyboard can take on it."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct

from guida_cli import masking
from guida_cli.masking import excerpt
from guida_cli.pages.chromium.evaluation import read
from guida_cli.pages.chromium.window import Window
from guida_cli.pages.errors import PageError, ValueNotTaken
from guida_cli.pages.queries import Target
from guida_cli.rules.forms.options import Option

_ids = itertools.count(1)
_KEY_CODES = {"Backspace": 8, "Delete": 46}
_LONGEST_ANSWERING_TIMER = 1000


class ControlState(Struct, frozen=True, rename="camel"):
    """A control as it is now."""

    kind: str
    """text, number, editor, select, combobox, listbox, checkbox, radio, radios, checkboxes, file, date parts,
    the type of an input that is set at once, such as date, or else other or none."""
    shown: list[str] = []
    """Its text, or the label of each chosen option, or the name of each file."""
    typed: str | None = None
    """The text in a combobox's own input."""
    nearby: str = ""
    """The text around a file input that holds no file."""
    obstacle: str | None = None
    """Why it takes no value just now."""
    rivals: list[str] = []
    """The labels of several fields that its selector fits equally well."""
    read_only: bool = False
    multiple: bool = False
    formats: list[str] = []
    """Its placeholder, and the other attributes that may name a date format."""
    looks_like_date: bool = False
    parts: list[str] = []
    """For a date that is typed in parts, the unit of each."""
    has_widget: bool = False
    """It is a hidden select, with a combobox in its place."""
    values: list[str] = []
    """For a select, the value of each chosen option."""
    shown_by_widget: list[str] = []
    """For a hidden select, the texts of the combobox in its place."""
    is_backing_empty: bool = False
    """The hidden field that its widget should write to is empty."""
    is_password: bool = False
    is_native: bool = False
    """It is the browser's own number input."""

    @property
    def text(self) -> str:
        return ", ".join(self.shown)


class Expected(Struct, frozen=True):
    """What a control that has been set must go on showing."""

    given: str
    holds: Callable[[ControlState], bool]
    values: list[str] = []
    """Those of the options that were chosen."""


class ControlGone(ValueNotTaken):
    """The page has removed it, or has navigated."""


class FormControl:
    state = ControlState("none")

    def __init__(self, window: Window, target: Target, name: str, *, as_group: bool) -> None:
        """With `as_group`, a radio button stands for its whole group."""
        self.window = window
        self.target = target
        self.name = name
        self._reference = {"id": next(_ids), "selector": target.selector, "whole": as_group}

    def widget(self) -> "FormControl":
        """The combobox that stands for this hidden select."""
        widget = FormControl(self.window, self.target, self.name, as_group=False)
        widget._reference = self._reference | {"isWidget": True}
        return widget

    async def ask(self, name: str, *arguments: object) -> Any:
        frames = self.target.frames
        answer = await read(self.window, f"forms.{name}", self._reference, *arguments, frames=frames)
        if answer is None:
            raise ControlGone(f"{self.name} is no longer on the page, so it cannot be read back")
        return answer

    async def do(
        self,
        name: Literal["take", "state", "leave", "enter", "assign", "tick", "choose", "open", "attach"],
        *values: object,
    ) -> ControlState:
        """Takes a step, and notes the state after it."""
        self.state = msgspec.convert(await self.ask(name, *values), ControlState)
        return self.state

    async def options(self) -> list[Option]:
        return msgspec.convert(await self.ask("options"), list[Option])

    async def answered(
        self, most: float, longest_timer: float = _LONGEST_ANSWERING_TIMER, *, with_earlier: bool = False
    ) -> None:
        """Waits up to `most` ms for the requests and timers that setting it, or also earlier ones, has started."""
        frames = self.target.frames
        await read(self.window, "forms.answered", longest_timer, most, with_earlier, frames=frames)

    async def replace_text(self, text: str, *, by_keys: bool = False) -> None:
        if not await self.ask("focus"):
            raise PageError(f"{self.name} would not take the focus, as when a dialog is open over it")
        if by_keys or not text:
            await self.press("Delete")
        await self.type(text, by_keys=by_keys)

    async def type(self, text: str, *, by_keys: bool = False) -> None:
        """Types into whatever has the focus. Masks and pickers may heed only keys, which are slower."""
        if not by_keys:
            if text:
                await self.window.devtools.send("Input.insertText", {"text": text})
            return
        for sign in text:
            # The key for a line break would submit the form.
            await (self.press(sign) if sign.isprintable() else self.type(sign))

    async def press(self, key: str) -> None:
        code = _KEY_CODES.get(key) or (ord(key.upper()) if key.isascii() and key.isalnum() else 0)
        event = {"key": key, "windowsVirtualKeyCode": code}
        down = {"type": "rawKeyDown"} if key in _KEY_CODES else {"type": "keyDown", "text": key}
        await asyncio.gather(
            self.window.devtools.send("Input.dispatchKeyEvent", event | down),
            self.window.devtools.send("Input.dispatchKeyEvent", event | {"type": "keyUp"}),
        )

    async def close_popup(self) -> None:
        with suppress(ControlGone):
            await self.do("leave", True)

    def refusal(self, why: str) -> ValueNotTaken:
        return ValueNotTaken(f"{self.name}: {why}")

    def mismatch(self, given: str) -> ValueNotTaken:
        if self.state.is_password or masking.mask(given) != given:
            return self.refusal("it did not keep the secret that it was given")
        shown = self.state.text.strip()
        instead = f"it shows {excerpt(shown, 120)}" if shown else "it is empty"
        return self.refusal(f"it was given {excerpt(given, 120)}, but {instead}")
