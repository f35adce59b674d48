"""A dialog with several fields."""

import asyncio
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import HorizontalGroup, VerticalGroup, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Select, Static

from guida_cli.console.view import Form, PromptField, Step
from guida_cli.console.widgets import KeyBar, Notice, Shortcut, Steady
from guida_cli.errors import GuidaError
from guida_cli.formats.terminal import safe


class FormDialog(ModalScreen[Step], Steady[Step]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape", "dismiss('')"),
        ("down", "app.focus_next"),
        ("up", "app.focus_previous"),
    ]

    def __init__(self, form: Form) -> None:
        super().__init__()
        self.error = Notice("mistake")
        self._form = form
        self._answers: dict[str, str] = {}
        self._shown = list(form.fields({}))
        self._rows = VerticalScroll(can_focus=False, id="fields")
        self._is_saving = False

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog form"):
            yield Static(safe(self._form.title), markup=False, id="title")
            with self._rows:
                yield from map(self._row, self._shown)
            yield self.error
            yield KeyBar(
                [Shortcut("enter", "Save"), Shortcut("tab", "Next field"), Shortcut("escape", "Cancel")]
            )

    async def on_select_changed(self, event: Select.Changed) -> None:
        if (fields := list(self._form.fields(self._read()))) != self._shown:
            self._shown, name = fields, event.select.name
            await self._rows.remove_children()
            await self._rows.mount_all(map(self._row, fields))
            next(one for one in self.query(Select) if one.name == name).focus()

    def on_input_changed(self) -> None:
        self.error.say("")

    async def on_input_submitted(self) -> None:
        await self._save()

    async def on_key_bar_pressed(self, event: KeyBar.Pressed) -> None:
        event.stop()
        if event.key == "enter":
            await self._save()
        elif event.key == "tab":
            self.focus_next()
        else:
            self.dismiss("")

    async def _save(self) -> None:
        if self._is_saving:
            return
        self._is_saving, answers = True, self._read()
        try:
            self.dismiss(
                await asyncio.to_thread(self._form.then, {one.name: answers[one.name] for one in self._shown})
            )
        except GuidaError as error:
            self._is_saving = False
            self.error.say(str(error), bad=True)

    def _read(self) -> dict[str, str]:
        """Those of fields that are hidden now stay, in case they come back."""
        self._answers |= {str(one.name): one.value for one in self.query(Input)}
        self._answers |= {str(one.name): str(one.value) for one in self.query(Select)}
        return self._answers

    def _row(self, field: PromptField) -> HorizontalGroup:
        value = self._answers.get(field.name, field.default)
        widget = (
            Select.from_values(field.choices, value=value, allow_blank=False, name=field.name, compact=True)
            if field.choices
            else Input(value, field.hint, name=field.name, compact=True)
        )
        return HorizontalGroup(Static(safe(field.label), markup=False, classes="label"), widget)
