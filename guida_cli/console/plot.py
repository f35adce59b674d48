"""A dispatch's pace over time as a plot, and its last tick in words."""

import math
from collections.abc import Sequence
from datetime import datetime

from rich.text import Text

from guida_cli.formats.terminal import safe
from guida_cli.operations.dispatch.dispatches import Monitor
from guida_cli.rules.times import span

_COLOURS = {"due a second": "cyan", "ended a second": "green", "waiting": "yellow"}
_AMOUNTS = [digit * 10**power for power in range(7) for digit in (1, 2, 5)]
_SECONDS = [unit * number for unit in (1, 60) for number in (1, 2, 5, 10, 15, 30)]
_SECONDS += [3600 * hours for hours in (1, 2, 6, 12, 24, 168)]


def plot(monitor: Monitor, width: int, height: int) -> Text:
    """Draws the pace against the time since the start. The last line is the legend."""
    import plotext

    if not monitor.ticks:
        return Text("Nothing to plot before the regulator's first tick.", "dim")
    ticks, began = monitor.ticks[-width:], datetime.fromisoformat(monitor.status.started_at)
    ends = [(datetime.fromisoformat(tick.at) - began).total_seconds() for tick in ticks]
    # A tick's figures hold for all of it, so each is drawn as a step.
    times = [
        round(at, 1) for tick, end in zip(ticks, ends, strict=True) for at in (end - tick.seen.seconds, end)
    ]
    series: dict[str, list[float]] = {
        "waiting": [sum(wait.most for wait in tick.seen.waits) for tick in ticks],
        "due a second": [monitor.base_rate * tick.percent / 100 for tick in ticks],
        "ended a second": [tick.seen.throughput for tick in ticks],
    }
    figure = plotext.figure
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.plot_size(width, height - 1)
    figure.theme("simple")
    for name, values in series.items():
        marker = plotext.marker("braille", plotext.pixel(_COLOURS[name]))
        figure.draw(figure.signal(times, [value for value in values for _ in "ab"], marker=marker).lines())
    highest = max(max(map(max, series.values())), 1) * 1.05
    levels = marks(0, highest, height // 2 - 1, _AMOUNTS)
    figure.ruler("y").lim(0, highest)
    figure.ruler("y").ticks(levels, [f"{level:,}" for level in levels])
    moments = marks(times[0], times[-1], max(width // 12, 2), _SECONDS)
    figure.ruler("x").ticks(moments, list(map(span, moments)))
    legend = Text("  ").join(Text(f"━ {name}", colour) for name, colour in _COLOURS.items())
    return Text("\n").join([Text.from_ansi(figure.build().string().rstrip("\n"), no_wrap=True), legend])


def marks(low: float, high: float, most: int, steps: Sequence[int]) -> list[int]:
    """Round numbers for an axis, by the smallest step that leaves at most so many gaps."""
    step = next((step for step in steps if high - low <= step * most), steps[-1])
    return list(range(math.ceil(low / step) * step, math.floor(high) + 1, step))


def facts(monitor: Monitor) -> list[str]:
    if not monitor.ticks:
        return []
    seen = monitor.ticks[-1].seen
    found = [f"Bottleneck: {monitor.bottleneck}"]
    if seen.latency is not None:
        found.append(
            f"Last tick: {seen.answers:,} answers in {span(seen.latency)} each, {seen.refusals:,} refusals, "
            f"{seen.transport_failures:,} transport errors"
            + "".join(f"; {span(wait.seconds)} a wait for {wait.place}" for wait in seen.waits)
        )
    return list(map(safe, found))
