"""A report's figures in words, for the terminal, the console and the HTML page alike."""

from collections.abc import Sequence
from statistics import median
from typing import Any

from guida_cli.formats.terminal import local_time
from guida_cli.operations.reports.reports import Figures, PaceSample, Report
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.rules.work.causes import on_one_line

Table = tuple[list[str], list[list[Any]]]

_BARS = " ▁▂▃▄▅▆▇█"
_FEWEST_FOR_A_NORM = 2


def heading(report: Report) -> str:
    last = report.last
    took = "" if last.seconds is None else f" after {span(last.seconds)}"
    run = last.id if report.kind == "dispatcher" else f"run {last.id}"
    return f"{report.name}: {run} {last.status}{took}"


def still_unknown(report: Report) -> str | None:
    number = report.unresolved
    return f"Still unknown, and waiting to be resolved: {count(number, 'record')}." if number else None


def beside_the_usual(report: Report) -> str | None:
    """The medians of the earlier runs that went well."""
    earlier = report.runs[report.runs.index(report.last) + 1 :]
    good = [
        run for run in earlier if run.status in ("succeeded", "completed", "ended") and not run.unsuccessful
    ]
    if len(good) < _FEWEST_FOR_A_NORM:
        return None
    counted = [run.succeeded for run in good if run.succeeded is not None]
    amount = f", for {round(median(counted)):,} items or records" if counted else ""
    return f"A good run has usually taken {span(median(run.seconds or 0 for run in good))}{amount}."


def of_runs(runs: Sequence[Figures], *, steps: bool = False) -> Table:
    """Without the columns that no run has a figure for."""
    columns: dict[str, list[Any]] = {
        "Step" if steps else "Run": [run.name if steps else run.id for run in runs],
        "Started": [local_time(run.started_at or None) for run in runs],
        "Status": [run.status for run in runs],
        "Took": [None if run.seconds is None else span(run.seconds) for run in runs],
        "Succeeded": [run.succeeded for run in runs],
        "Failed": [run.failed for run in runs],
        **{kind.title(): [getattr(run, kind) for run in runs] for kind in ("rejected", "unknown", "skipped")},
        "A minute": [run.per_minute and max(round(run.per_minute), 1) for run in runs],
        **{kind.title(): [getattr(run, kind) for run in runs] for kind in ("new", "changed", "gone")},
    }
    shown = {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}
    return list(shown), [list(row) for row in zip(*shown.values(), strict=True)]


def of_causes(report: Report) -> Table:
    rows = [[one.attempts, str(one.task_id), on_one_line(one.example)] for one in report.causes]
    return ["Attempts", "Task", "Cause of failure"], rows


def of_changes(report: Report) -> Table:
    return ["Change", "Key", "Data"], [[one.kind, one.key, one.words] for one in report.changes]


def sentences(report: Report) -> list[str]:
    """For a terminal, as the next is."""
    pace = _pace_line(report.pace) if report.pace else None
    found = [report.last.reason, still_unknown(report), beside_the_usual(report), pace]
    return [*filter(None, found), *(line for one in report.passes for line in one.lines())]


def tables(report: Report) -> list[Table]:
    found = [of_runs(report.steps, steps=True), of_causes(report), of_changes(report), of_runs(report.runs)]
    return [table for table in found if table[1]]


def _pace_line(pace: Sequence[PaceSample]) -> str:
    ended = [one.succeeded + one.failed for one in pace]
    bars = "".join(_BARS[-(-number * (len(_BARS) - 1) // max(ended))] for number in ended)
    return f"Pace |{bars}| up to {max(ended) / pace[0].seconds * 60:,.0f} a minute"
