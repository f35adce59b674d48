"""The keys that work everywhere, and the words on the screen."""

from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.console import text
from guida_cli.console.view import View

_KEYS = {
    "1 to 8": "Go to a tab; again, to its start",
    "↑ ↓ PgUp PgDn": "Choose a line; Home and End go to the first and the last",
    "Enter, Esc": "Open the line, as a second click does; go back",
    "[ ]": "The previous and the next hundred lines",
    "Tab": "Switch between the list and the details, to scroll them",
    "q": "Quit. What you started here goes on in the background",
    "Other keys": "Are on the buttons below, which also take a click",
}
_WORDS = {
    "Eligible": "It is ready: a worker may take it now",
    "Delayed": "It waits for its time, a retry or its group's cooldown",
    "Held": "It waits until someone releases it",
    "In flight": "A worker or a reviewer has it",
    "Dead": "It failed for good, and waits to be retried or deleted",
}


class Help(View[str]):
    title = "Help"

    def read(self, limit: int, offset: int) -> list[str]:
        return [self.title]

    def detail(self, record: str, room: Size) -> RenderableType:
        return text.stack(text.section("Keys", _KEYS.items()), text.section("An item is", _WORDS.items()))
