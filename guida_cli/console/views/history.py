"""What has happened: to one key, and in the last runs of one thing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.console import text
from guida_cli.console.fitting import FittingTable
from guida_cli.console.view import Ask, Control, View
from guida_cli.operations.reports import report_tables, reports, stories
from guida_cli.operations.reports.reports import Report
from guida_cli.operations.reports.stories import StoryEvent
from guida_cli.operations.workspace import Workspace


def find_control(workspace: Workspace) -> Control:
    return Control(
        "F", "Find", Ask("The key of an item, a record or a result:", partial(StoryView, workspace))
    )


@dataclass(frozen=True)
class StoryView(View[StoryEvent]):
    key: str

    columns = ("When", "Where", "What", "Detail")

    @property
    def title(self) -> str:
        return f"the story of {self.key}"

    def read(self, limit: int, offset: int) -> list[StoryEvent]:
        return stories.of(self.workspace, self.key).events[offset:][:limit]

    def cells(self, event: StoryEvent) -> Sequence[Any]:
        return text.clock(event.at), f"{event.place} {event.name}", event.state, event.error or event.value

    def identity(self, event: StoryEvent) -> tuple[str | None, ...]:
        return event.at, event.name, event.state, event.ref

    def detail(self, event: StoryEvent, room: Size) -> RenderableType:
        task = event.task_id and str(event.task_id)
        return text.stack(
            text.facts({"Which": event.ref, "Task": task, "Error": event.error, "Next": event.command}),
            None if event.value is None else text.payload(event.value),
        )

    def when_empty(self) -> str:
        return stories.NOT_FOUND


@dataclass(frozen=True)
class Reporting(View[list[Report]]):
    name: str

    @property
    def title(self) -> str:
        return f"{self.name}: report"

    def read(self, limit: int, offset: int) -> list[list[Report]]:
        return [reports.of(self.workspace, self.name)]

    def detail(self, found: list[Report], room: Size) -> RenderableType:
        saving = text.words(f"With plots and screenshots: `guida report {self.name} -o report.html`", "dim")
        return text.stack(*(part for report in found for part in _parts(report)), saving)


def _parts(report: Report) -> Iterator[RenderableType]:
    yield text.words(report_tables.heading(report), "bold")
    if lines := report_tables.sentences(report):
        yield text.words("\n".join(lines))
    yield from (FittingTable(columns, rows) for columns, rows in report_tables.tables(report))
