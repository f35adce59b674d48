"""Alerts, each with what to do about it."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.console import text
from guida_cli.console.view import Control, View
from guida_cli.console.views import history, schedules
from guida_cli.errors import GuidaError
from guida_cli.operations import launch
from guida_cli.operations.alerts import notifying
from guida_cli.operations.alerts.notifying import ListedAlert

_TEST_SECONDS = 120


class Alerts(View[ListedAlert]):
    title = "Alerts"
    columns = ("Alert", "Raised", "Kind", "For", "What happened")
    newest_first = True

    def read(self, limit: int, offset: int) -> list[ListedAlert]:
        return notifying.latest(self.workspace, limit, offset)

    def cells(self, alert: ListedAlert) -> Sequence[Any]:
        is_good = alert.kind in ("recovery", "success")
        kind = text.words(alert.kind, "bold red" if alert.open else "green" if is_good else "dim")
        return str(alert.id), text.clock(alert.raised_at), kind, alert.name, alert.text.partition(": ")[0]

    def detail(self, alert: ListedAlert, room: Size) -> RenderableType:
        steps = [(str(number), step) for number, step in enumerate(alert.advice, 1)]
        return text.stack(
            text.words(f"{alert.name}: {alert.text}"),
            text.section("What to do" if alert.open else "It has recovered since. The advice was", steps),
            text.words(f"Not yet sent to {', '.join(alert.unsent)}; `guida doctor` says why.", "yellow")
            if alert.unsent
            else None,
        )

    def when_empty(self) -> str:
        return (
            "No alert has been raised. To be told of the first, add a [notify.NAME] table to schedules.toml."
        )

    def controls(self, alert: ListedAlert) -> Iterator[Control]:
        if alert.source in ("task", "pool", "dispatcher"):
            yield Control("enter", "Report", history.Reporting(self.workspace, alert.name))
        if alert.source == "task" and alert.open and alert.kind == "missed":
            yield schedules.backfill_control(self.workspace, alert.name, " ".join(alert.advice))
        elif alert.source == "task" and alert.open:
            yield schedules.resume_control(self.workspace, alert.name)

    def general_controls(self) -> Iterator[Control]:
        yield history.find_control(self.workspace)
        yield Control("t", "Test notifiers", self._test)

    def _test(self) -> str:
        trials = launch.answer_of(self.workspace, ["notify", "test"], None, _TEST_SECONDS)
        if failed := [f"{one['notifier']}: {one['error']}" for one in trials if not one["ok"]]:
            raise GuidaError("; ".join(failed))
        return f"Sent a test to {', '.join(one['notifier'] for one in trials)}."
