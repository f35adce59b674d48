"""Dispatches and forecasts as tables and lines."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Generic, TextIO, TypeVar

from msgspec import Struct

from guida_cli.cli import output
from guida_cli.cli.options import any_workspace
from guida_cli.cli.work.records import show_left_out
from guida_cli.operations.dispatch import dispatches
from guida_cli.operations.dispatch.dispatches import DispatchStatus, Overview
from guida_cli.rules.dispatch.profiles import Forecast
from guida_cli.rules.text import count
from guida_cli.rules.times import span

if TYPE_CHECKING:
    from rich.console import RenderableType

T = TypeVar("T")

_COLUMNS = ["Id", "Name", "State", "Launched", "Busy", "Done", "Failed", "Unknown"]
_LIGHTS = {"green": "bold green", "amber": "bold yellow", "red": "bold red"}
_NOTHING = "No dispatcher is declared in schedules.toml."


class DispatchDisplay(Struct, Generic[T], frozen=True):
    """One thing, for a terminal and for a pipe."""

    renderable: Callable[[T], "RenderableType"]
    lines: Callable[[T], str]

    def show(self, value: T) -> None:
        if output.stdout().isatty():
            return output.console(output.stdout()).print(self.renderable(value))
        for text in self.lines(value).splitlines():
            output.say(text)
        return None


def line(status: DispatchStatus) -> str:
    notes = "; ".join(_notes(status))
    return (
        f"{status.id} ({status.dispatcher}): {status.state} at {status.percent}%, "
        f"{status.launched:,} of {status.total:,} launched, {status.running:,} running, {_results(status)}"
        + (f" ({notes})" if notes else "")
    )


def lines(statuses: Sequence[DispatchStatus]) -> str:
    return "\n".join(output.safe(line(status)) for status in statuses)


def renderable(statuses: Sequence[DispatchStatus]) -> "RenderableType":
    """A table, and under it a bar and the latest reason for each dispatch that has not ended."""
    from rich.console import Group
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    parts: list[RenderableType] = [_table(statuses)] if statuses else []
    for status in statuses:
        if status.finished_at and len(statuses) > 1:
            continue
        bar, ended = Table.grid(padding=(0, 1)), status.total - status.left - status.running
        left = "" if status.seconds_left is None else f", {span(max(round(status.seconds_left), 1))} left"
        bar.add_row(
            Text(output.safe(status.dispatcher)),
            ProgressBar(status.total or 1, ended, width=30, complete_style="green", finished_style="green"),
            f"{100 * ended // max(status.total, 1)}%{left}",
        )
        style = "dim" if status.state in ("running", "completed") else "yellow"
        parts += ["", bar, *(Text(output.safe(note), style) for note in _notes(status))]
    return Group(*parts)


def show_account(status: DispatchStatus, to: TextIO | None = None) -> None:
    """How a dispatch has ended, and what to type next."""
    left, id = status.left, status.id
    words = f"{status.dispatcher} {id} {status.state}: {_results(status)}"
    output.say(
        words,
        {0: "yellow" if status.unresolved else "green", 1: "red"}.get(status.exit_code, "yellow"),
        to=to,
    )
    advice = {
        str(status.reason): status.reason and status.state != "completed",
        f"{count(left, 'record')} not launched: `guida dispatch resume {id}`, or `discard`": status.state
        == "stopped",
        f"See why: `guida dispatch failures {id}`": status.failed or status.rejected or status.unknown,
        f"Run the failed ones again: `guida dispatch redo {id}`": status.failed and status.finished_at,
        f"Unknown ones may have had their effect. Check each, then `guida dispatch resolve {id}`": status.unknown,
        _unresolved(status.dispatcher, status.unresolved): status.unresolved > status.unknown,
    }
    for text in (text for text, applies in advice.items() if applies):
        output.say(f"  {text}", to=to)
    if status.skipped:
        show_left_out(dispatches.left_out(any_workspace(), id), f"guida dispatch skipped {id}", to)


def show_forecast(forecast: Forecast) -> None:
    output.say(f"{forecast.light}: {forecast.reason}", _LIGHTS[forecast.light])
    pace = f"{forecast.starting_rate:,g} a second"
    output.fields(
        {
            "Records": forecast.total,
            "Start": f"{forecast.block} every {forecast.pause:g}s, as {forecast.origin}",
            "Pace": pace
            if forecast.rate == forecast.starting_rate
            else f"{pace}, settling at {forecast.rate:,g}",
            "Duration": span(forecast.seconds),
        }
    )
    if forecast.servers:
        output.say()
        rows = [
            (s.server, s.instances, s.allowed, s.busy, f"{s.busy / s.instances:.0%}")
            for s in forecast.servers
        ]
        output.table(["Server", "Instances", "Allowed", "Busy", "Load"], rows)


def _overview(overview: Overview) -> "RenderableType":
    from rich.console import Group

    rows = [(one.name, one.state, one.dispatch_id, one.unresolved) for one in overview.dispatchers]
    head = output.rich_table(["Dispatcher", "State", "Dispatch", "Unresolved"], rows) if rows else _NOTHING
    return Group(head, "", renderable(overview.dispatches)) if overview.dispatches else head


def _overview_lines(overview: Overview) -> str:
    dispatchers = [
        output.safe(
            f"{one.name}: {one.state}"
            + (f" ({_unresolved(one.name, one.unresolved)})" if one.unresolved else "")
        )
        for one in overview.dispatchers
    ] or [_NOTHING]
    return "\n".join([*dispatchers, lines(overview.dispatches)])


def _table(statuses: Sequence[DispatchStatus]) -> "RenderableType":
    extra = [name for name in ("rejected", "skipped") if any(getattr(one, name) for one in statuses)]
    rows = [
        (
            one.id,
            one.dispatcher,
            one.state,
            f"{one.launched:,}/{one.total:,}",
            *(getattr(one, name) for name in ["running", "succeeded", "failed", "unknown", *extra]),
            f"{one.percent}%",
        )
        for one in statuses
    ]
    return output.rich_table([*_COLUMNS, *map(str.title, extra), "Pace"], rows)


def _unresolved(name: str, number: int) -> str:
    return f"{name} has {count(number, 'unknown record')} in all: `guida dispatch failures {name}`"


def _results(status: DispatchStatus) -> str:
    others = {"rejected": status.rejected, "skipped": status.skipped}
    words = f"{status.succeeded:,} succeeded, {status.failed:,} failed, {status.unknown:,} unknown"
    return words + "".join(f", {number:,} {word}" for word, number in others.items() if number)


def _notes(status: DispatchStatus) -> list[str]:
    ends = status.pause_ends_at and f"it stops at {output.local_time(status.pause_ends_at)}, unless extended"
    rest = (
        status.state == "stopped"
        and f"`guida dispatch resume {status.id}` goes on, and `discard` drops the rest"
    )
    earlier = status.unresolved > status.unknown and _unresolved(status.dispatcher, status.unresolved)
    return [note for note in (status.reason, ends, rest, earlier) if note]


ONE = DispatchDisplay[DispatchStatus](lambda status: renderable([status]), lambda status: lines([status]))
OVERVIEW = DispatchDisplay[Overview](_overview, _overview_lines)
