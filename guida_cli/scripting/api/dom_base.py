"""What the parts of `g.dom` share."""

from pathlib import Path

from guida_cli.errors import PermanentError, UsageError
from guida_cli.pages.backend import DialogAnswer
from guida_cli.pages.chromium.tab import Tab, in_browser
from guida_cli.scripting.context import ExecutionContext


class DomBase:
    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    def _browser(self, browser_tab_id: str | None, call: str) -> Tab:
        return in_browser(self._context.tab(browser_tab_id), call)

    def _existing(self, path: str) -> Path:
        return existing_file(self._context, path)


def existing_file(context: ExecutionContext, path: str) -> Path:
    if not (file := context.path(path)).is_file():
        raise PermanentError(f'there is no file "{path}" in the workspace to upload')
    return file


def checked_answer(dialog: DialogAnswer | None) -> DialogAnswer | None:
    if dialog not in (None, "accept", "dismiss"):
        raise UsageError(f'dialog must be "accept" or "dismiss", not {dialog!r:.40}')
    return dialog
