"""What the parts of `g.dom` share."""

from guida_cli.pages.chromium.tab import Tab, in_browser
from guida_cli.scripting.context import ExecutionContext


class DomBase:
    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    def _browser(self, browser_tab_id: str | None, call: str) -> Tab:
        return in_browser(self._context.tab(browser_tab_id), call)
