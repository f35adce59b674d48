"""What both screens are made of: their frame, buttons with their keys, a message line, and two dialogs."""

import time
from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct
from rich.cells import cell_len
from rich.terminal_theme import TerminalTheme
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen, Screen, ScreenResultType
from textual.widgets import Button, Input, Static

from guida_cli.formats.terminal import safe

_KEY_NAMES = {"enter": "Enter", "escape": "Esc", "tab": "Tab"}
_LONGEST_NOTICE = 400
_NOTICE_SECONDS = 8

# Black, red, green, yellow, blue, magenta, cyan and white. Textual's own red is hard to read on its blue.
_COLOURS = [(18, 18, 18), (255, 123, 114), (126, 211, 133), (240, 198, 104)]
_COLOURS += [(121, 184, 255), (210, 168, 255), (118, 208, 224), (224, 224, 224)]


class Steady(Screen[ScreenResultType]):
    def on_resize(self, event: events.Resize) -> None:
        """Drops stale resize events. A layout announces its size again, so two queued sizes would alternate forever."""
        if event.size != self.app.size:
            event.prevent_default()


class FullScreen(App[None]):
    CSS_PATH = "screens.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c,ctrl+q", "quit", priority=True)]

    def __init__(self) -> None:
        super().__init__()
        self.ansi_theme_dark = TerminalTheme(_COLOURS[0], _COLOURS[-1], _COLOURS)
        self.notice = Notice("notice")

    def get_default_screen(self) -> Screen[None]:
        return Steady(id="_default")

    @property
    def is_asking(self) -> bool:
        """Whether a dialog is open and takes the keys."""
        return len(self.screen_stack) > 1

    def on_key(self, event: events.Key) -> None:
        self.press(event.character if event.is_printable and event.character else event.key)

    def on_key_bar_pressed(self, event: "KeyBar.Pressed") -> None:
        self.press(event.key)

    def press(self, key: str) -> None:
        """Handles a key, or a click on its button."""
        raise NotImplementedError


class Shortcut(Struct, frozen=True):
    key: str
    """A character, `enter` or `escape`."""
    label: str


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
    """A status message. It takes no room while it is empty."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id, markup=False)
        self.text = ""
        self.display = False
        self._said_at = 0.0

    def say(self, text: str = "", *, bad: bool = False) -> None:
        if text != self.text:
            self.text = text
            self.update(safe(text[:_LONGEST_NOTICE], lines=True))
            self.display = bool(text)
        self.set_class(bad, "bad")
        self._said_at = time.monotonic()

    def fade(self) -> None:
        """Clears a success message after a while, since it stops being true."""
        if not self.has_class("bad") and time.monotonic() - self._said_at > _NOTICE_SECONDS:
            self.say()


class Confirm(ModalScreen[bool], Steady[bool]):
    """A yes-or-no dialog. Enter does not answer it, so that a key pressed once too often destroys nothing."""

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
        event.stop()
        self.dismiss(event.key == "y")


class Prompt(ModalScreen[str | None], Steady[str | None]):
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
        event.stop()
        self.dismiss(self.query_one(Input).value.strip() if event.key == "enter" else None)
