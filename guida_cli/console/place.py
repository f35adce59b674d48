"""Where the user is: a view, a page of it and a record, and what was last read there."""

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


class Sheet(Struct, frozen=True):
    """A page of a view, ready to draw."""

    records: Sequence[Any] = ()
    identities: Sequence[Hashable] = ()
    rows: Sequence[Sequence[Text]] = ()
    has_more: bool = False
    general_controls: Sequence[Control] = ()
    when_empty: str = ""


@dataclass
class Place:
    view: View[Any]
    offset: int = 0
    line: int = 0
    sheet: Sheet | None = None
    trouble: str | None = None

    def read(self, offset: int) -> Sheet:
        view = self.view
        _forget_config(view.workspace)
        found = view.read(PAGE + 1, offset)
        records = found[:PAGE]
        return Sheet(
            records,
            [view.identity(record) for record in records],
            [[_cell(value) for value in view.cells(record)] for record in records],
            len(found) > PAGE,
            list(view.general_controls()),
            "" if records else view.when_empty(),
        )

    def take(self, sheet: Sheet) -> None:
        """The cursor stays on its record, so that a key never acts on one that slid under it."""
        chosen = self.identity
        stays_on_top = self.view.newest_first and self.line == 0
        if chosen in sheet.identities and not stays_on_top:
            self.line = sheet.identities.index(chosen)
        self.line = max(min(self.line, len(sheet.records) - 1), 0)
        self.sheet, self.trouble = sheet, None

    def turn_to(self, offset: int) -> None:
        self.offset, self.line, self.sheet = offset, 0, None

    @property
    def record(self) -> Any:
        return self.sheet.records[self.line] if self.sheet and self.sheet.records else None

    @property
    def identity(self) -> Hashable:
        return self.sheet.identities[self.line] if self.sheet and self.sheet.records else None

    @property
    def controls(self) -> list[Control]:
        if self.sheet is None:
            return []
        own = self.view.controls(self.record) if self.sheet.records else ()
        return [*own, *self.sheet.general_controls]


def _forget_config(workspace: Workspace) -> None:
    """A console stays open all day, and must show the files as they are now."""
    for cached in ("config", "schedules"):
        vars(workspace).pop(cached, None)


def _cell(value: Any) -> Text:
    if isinstance(value, Text):
        return value
    shown = text.styled(None if value is None else cell(value))
    shown.justify = "right" if type(value) in (int, float) else "left"
    return shown
