"""Reports as one HTML file that loads nothing and runs nothing."""

import math
import re
import time
from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from typing import Any

from guida_cli.formats.terminal import safe, text_of
from guida_cli.operations.reports import report_tables
from guida_cli.operations.reports.report_tables import Table
from guida_cli.operations.reports.reports import AttemptsWithCause, Report
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.store.work import tasks

Bar = tuple[str, float, float, str]
"""Its label, its good and its bad part, and its tooltip."""

_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM = 460, 170, 52, 10, 24
_GOOD = ("succeeded", "completed", "ended")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(workspace: Workspace, reports: Sequence[Report]) -> str:
    style = files("guida_cli.operations.reports").joinpath("report.css").read_text("utf-8")
    title = _text(f"guida: {reports[0].name if len(reports) == 1 else workspace.root.name}")
    sections = [f"<section>{''.join(_section(workspace, report))}</section>" for report in reports]
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title>\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f'<meta name="viewport" content="width=device-width"><style>{style}</style>\n'
        f"<header><h1>{title}</h1><p>{time.strftime('%F %R %Z')}</p></header>\n"
        f"{chr(10).join(sections) or '<p>Nothing has run yet.</p>'}</html>\n"
    )


def _section(workspace: Workspace, report: Report) -> Iterator[str]:
    last = report.last
    is_good = last.status in _GOOD and not (last.unsuccessful or report.unresolved)
    mood = "good" if is_good else "busy" if last.status == "running" and not report.unresolved else "bad"
    yield f'<h2 class="{mood}">{_text(report_tables.heading(report))} <small>{report.kind}</small></h2>'
    for words in filter(
        None, [last.reason, report_tables.still_unknown(report), report_tables.beside_the_usual(report)]
    ):
        yield f"<p>{_with_code(words)}</p>"
    if report.advice:
        yield f"<h3>What to do</h3><ol>{''.join(f'<li>{_with_code(step)}' for step in report.advice)}</ol>"
    yield f'<div class="plots">{"".join(_plots(report))}</div>'
    if report.steps:
        yield "<h3>Its steps</h3>" + _table(report_tables.of_runs(report.steps, steps=True))
    if report.causes:
        yield "<h3>Causes of failure</h3>" + "".join(_cause(workspace, cause) for cause in report.causes)
    for one in report.passes:
        head, *rest = one.lines()
        yield f"<h3>{_text(head)}</h3>" + "".join(f"<p>{_text(line)}</p>" for line in rest)
    if report.changes:
        yield _table(report_tables.of_changes(report))
    yield "<h3>Runs</h3>" + _table(report_tables.of_runs(report.runs))


def _plots(report: Report) -> Iterator[str]:
    runs = report.runs[::-1]
    counts: list[Bar] = [
        (
            run.id[-5:],
            run.succeeded or 0,
            run.unsuccessful,
            f"{run.id} {run.status}: {run.succeeded} succeeded, {run.unsuccessful} did not",
        )
        for run in runs
    ]
    longest = max(run.seconds or 0 for run in runs)
    unit, size = ("Hours", 3600) if longest > 7200 else ("Minutes", 60) if longest > 120 else ("Seconds", 1)
    durations: list[Bar] = []
    for run in runs:
        length, is_good = (run.seconds or 0) / size, run.status in _GOOD
        durations.append((run.id[-5:], length * is_good, length * (not is_good), f"{run.id} {run.status}"))
    pace: list[Bar] = [
        (span(one.at), one.succeeded * 60 / one.seconds, one.failed * 60 / one.seconds, span(one.at))
        for one in report.pace
    ]
    plots = {
        "Items or records, by run": counts,
        f"{unit}, by run": durations,
        "The last run's pace, a minute": pace,
    }
    for title, bars in plots.items():
        if any(good or bad for _, good, bad, _ in bars):
            legend = '<span class="good">succeeded</span><span class="bad">did not</span>'
            yield f"<figure><figcaption>{title}{legend}</figcaption>{_plot(title, bars)}</figure>"


def _plot(title: str, bars: Sequence[Bar]) -> str:
    highest = max(good + bad for _, good, bad, _ in bars)
    power = 10 ** math.floor(math.log10(highest))
    top = next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= highest)
    floor, slot = _HEIGHT - _BOTTOM, (_WIDTH - _LEFT) / max(len(bars), 6)
    scale, parts = (floor - _TOP) / top, []
    for level in (0, top / 2, top):
        y = floor - level * scale
        parts.append(
            f'<path d="M{_LEFT} {y:.1f}H{_WIDTH}"/><text x="{_LEFT - 6}" y="{y + 4:.1f}" class="y">{level:,.10g}</text>'
        )
    for index, (label, good, bad, tooltip) in enumerate(bars):
        x, y = _LEFT + index * slot, float(floor)
        for kind, value in (("good", good), ("bad", bad)):
            # Even one failure among thousands can be seen.
            y -= (height := max(value * scale, 2) if value else 0)
            place = f'x="{x + slot * 0.1:.1f}" y="{y:.1f}" width="{slot * 0.8:.1f}" height="{height:.1f}"'
            parts.append(f'<rect class="{kind}" {place}><title>{_text(tooltip)}</title></rect>')
        if index % math.ceil(len(bars) / 8) == 0:
            parts.append(f'<text x="{x + slot / 2:.1f}" y="{_HEIGHT - 8}">{_text(label)}</text>')
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{_text(title)}">{"".join(parts)}</svg>'
    )


def _cause(workspace: Workspace, cause: AttemptsWithCause) -> str:
    with workspace.db.read() as tx:
        saved = tasks.failed_page(tx, cause.task_id)
    shown = f"<p>On {_text(saved.url)}</p>" if saved else ""
    if saved and saved.screenshot:
        picture = b64encode(saved.screenshot).decode()
        shown += f'<img alt="The page that it failed on" src="data:image/png;base64,{picture}">'
    example = "\n".join(map(_text, cause.example[:1000].split("\n")))
    return (
        f'<div class="cause"><p><b>{count(cause.attempts, "attempt")}</b>, such as '
        f"<code>guida tasks show {cause.task_id}</code></p><pre>{example}</pre>{shown}</div>"
    )


def _table(table: Table) -> str:
    columns, rows = table
    is_number = [any(isinstance(row[index], int) for row in rows) for index in range(len(columns))]

    def line(tag: str, cells: Sequence[Any]) -> str:
        kinds = (' class="number"' * one for one in is_number)
        return "<tr>" + "".join(
            f"<{tag}{kind}>{_text(cell)}" for kind, cell in zip(kinds, cells, strict=True)
        )

    return f'<div class="table"><table>{line("th", columns)}{"".join(line("td", row) for row in rows)}</table></div>'


def _text(value: Any) -> str:
    return escape(safe(text_of(value)))


def _with_code(words: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", _text(words))
