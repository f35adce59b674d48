"""A dispatch's pace over time as a plot, and its last tick in words."""

from datetime import datetime

from rich.text import Text

from guida_cli.formats.terminal import safe
from guida_cli.operations.dispatches import Monitor
from guida_cli.rules.times import span

_COLOURS = {"due a second": "cyan", "ended a second": "green", "waiting": "yellow"}


def plot(monitor: Monitor, width: int, height: int) -> Text:
    """Seconds since the start run along the bottom. The last line is the legend."""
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
    figure.ruler("y").lim(0, max(max(map(max, series.values())), 1) * 1.05)
    legend = Text("  ").join(Text(f"━ {name}", colour) for name, colour in _COLOURS.items())
    return Text("\n").join([Text.from_ansi(figure.build().string().rstrip("\n"), no_wrap=True), legend])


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
