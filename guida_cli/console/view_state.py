"""The state of an open view: its page, its selected record, and what was last read."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct
from rich.text import Text

from guida_cli.console import text
from guida_cli.console.view import Control, View
from guida_cli.formats.terminal import cell
from guida_cli.operations.workspace import Workspace

PAGE = 100


class PageData(Struct, frozen=True):
    """A page of a view, ready to draw."""

    records: Sequence[Any] = ()
    identities: Sequence[Hashable] = ()
    rows: Sequence[Sequence[Text]] = ()
    has_more: bool = False
    general_controls: Sequence[Control] = ()
    when_empty: str = ""


@dataclass
class ViewState:
    view: View[Any]
    offset: int = 0
    line: int = 0
    page: PageData | None = None
    error: str | None = None

    def read(self, offset: int) -> PageData:
        view = self.view
        _forget_config(view.workspace)
        found = view.read(PAGE + 1, offset)
        records = found[:PAGE]
        return PageData(
            records,
            [view.identity(record) for record in records],
            [[_cell(value) for value in view.cells(record)] for record in records],
            len(found) > PAGE,
            list(view.general_controls()),
            "" if records else view.when_empty(),
        )

    def update(self, page: PageData) -> None:
        """Takes newly read rows. The cursor stays on its record, so that a key never acts on another by accident."""
        chosen = self.identity
        stays_on_top = self.view.newest_first and self.line == 0
        if chosen in page.identities and not stays_on_top:
            self.line = page.identities.index(chosen)
        self.line = max(min(self.line, len(page.records) - 1), 0)
        self.page, self.error = page, None

    def turn_to(self, offset: int) -> None:
        self.offset, self.line, self.page = offset, 0, None

    @property
    def record(self) -> Any:
        return self.page.records[self.line] if self.page and self.page.records else None

    @property
    def identity(self) -> Hashable:
        return self.page.identities[self.line] if self.page and self.page.records else None

    @property
    def controls(self) -> list[Control]:
        if self.page is None:
            return []
        own = self.view.controls(self.record) if self.page.records else ()
        return [*own, *self.page.general_controls]


def _forget_config(workspace: Workspace) -> None:
    """Drops the cached config, so that a console left open shows the current files."""
    for cached in ("config", "schedules"):
        vars(workspace).pop(cached, None)


def _cell(value: Any) -> Text:
    if isinstance(value, Text):
        return value
    shown = text.styled(None if value is None else cell(value))
    shown.justify = "right" if type(value) in (int, float) else "left"
    return shown
