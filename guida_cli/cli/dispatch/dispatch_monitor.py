"""A dispatch's monitor: its pace over time, its servers, the bottleneck and the latest decisions."""

import shutil
from typing import TYPE_CHECKING

from guida_cli.cli import output
from guida_cli.cli.dispatch import dispatch_view
from guida_cli.console.plot import facts, plot
from guida_cli.operations.dispatch.dispatches import Monitor

if TYPE_CHECKING:
    from rich.console import RenderableType

_DECISIONS_SHOWN = 4
_LINES_AROUND_PLOT = 11 + _DECISIONS_SHOWN


def _decisions(monitor: Monitor) -> list[str]:
    return [output.safe(f"{str(output.local_time(one.at))[11:]} {one.reason}") for one in monitor.decisions]


def _renderable(monitor: Monitor) -> "RenderableType":
    from rich.console import Group
    from rich.text import Text

    width, height = shutil.get_terminal_size()
    bottleneck, *rest = facts(monitor) or [""]
    return Group(
        dispatch_view.renderable([monitor.status]),
        plot(monitor, min(width, 140), min(max(height - _LINES_AROUND_PLOT, 8), 20)),
        Text(bottleneck, "bold"),
        *(Text(text, "dim") for text in [*rest, *_decisions(monitor)[-_DECISIONS_SHOWN:]]),
    )


def _lines(monitor: Monitor) -> str:
    drawn = plot(monitor, 80, 15).plain.rpartition("\n")[0]
    return "\n".join([dispatch_view.lines([monitor.status]), drawn, *facts(monitor), *_decisions(monitor)])


MONITOR = dispatch_view.DispatchDisplay[Monitor](_renderable, _lines)
