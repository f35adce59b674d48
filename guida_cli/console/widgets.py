"""What both screens are made of: a bar of buttons with their keys, a message line, and two dialogs."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct
from rich.cells import cell_len
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from guida_cli.formats.terminal import safe

_KEY_NAMES = {"enter": "Enter", "escape": "Esc"}
_LONGEST_NOTICE = 400


class Shortcut(Struct, frozen=True):
    key: str
    """A character, `enter` or `escape`."""
    label: str


def key_of(event: events.Key) -> str:
    return event.character if event.is_printable and event.character else event.key


class KeyBar(VerticalGroup):
    """A button for each shortcut, on as many lines as they need."""

    class Pressed(Message):
        def __init__(self, key: str) -> None:
            super().__init__()
            self.key = key

    def __init__(self, shortcuts: Sequence[Shortcut] = (), id: str | None = None) -> None:
        super().__init__(id=id)
        self.shortcuts = list(shortcuts)
        self._width = 0

    def show(self, shortcuts: Sequence[Shortcut]) -> None:
        if list(shortcuts) != self.shortcuts:
            self.shortcuts = list(shortcuts)
            self.refresh(recompose=True)

    def compose(self) -> ComposeResult:
        line: list[Button] = []
        used = 0
        for shortcut in self.shortcuts:
            key, label = _KEY_NAMES.get(shortcut.key, shortcut.key), safe(shortcut.label)
            width = cell_len(f" {key} {label}  ")
            if line and used + width > (self._width or self.app.size.width):
                yield HorizontalGroup(*line)
                line, used = [], 0
            button = Button(
                Content.assemble((key, "bold $text-accent"), " ", label), name=shortcut.key, compact=True
            )
            button.can_focus, button.active_effect_duration = False, 0
            line.append(button)
            used += width
        yield HorizontalGroup(*line)

    def on_resize(self, event: events.Resize) -> None:
        if event.size.width != self._width:
            self._width = event.size.width
            self.refresh(recompose=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        event.stop()
        self.post_message(self.Pressed(str(event.button.name)))


class Notice(Static):
    """What just happened. It takes no room while it has nothing to say."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id, markup=False)
        self.text = ""
        self.display = False

    def say(self, text: str = "", *, bad: bool = False) -> None:
        if text != self.text:
            self.text = text
            self.update(safe(text[:_LONGEST_NOTICE], lines=True))
            self.display = bool(text)
        self.set_class(bad, "bad")


class Confirm(ModalScreen[bool]):
    """Enter is no answer, so that a key pressed once too often destroys nothing."""

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog"):
            yield Static(safe(self._question), markup=False)
            yield KeyBar([Shortcut("y", "Yes"), Shortcut("n", "No")])

    def on_key(self, event: events.Key) -> None:
        if event.key in ("y", "n", "escape"):
            event.stop()
            self.dismiss(event.key == "y")

    def on_key_bar_pressed(self, event: KeyBar.Pressed) -> None:
        self.dismiss(event.key == "y")


class Prompt(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, question: str, default: str = "") -> None:
        super().__init__()
        self._question, self._default = question, default

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog"):
            yield Static(safe(self._question), markup=False)
            yield Input(safe(self._default))
            yield KeyBar([Shortcut("enter", "OK"), Shortcut("escape", "Cancel")])

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())

    def on_key_bar_pressed(self, event: KeyBar.Pressed) -> None:
        self.dismiss(self.query_one(Input).value.strip() if event.key == "enter" else None)
