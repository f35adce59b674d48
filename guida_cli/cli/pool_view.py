"""Pools' status as a table, still or live."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

from guida_cli.cli import output
from guida_cli.operations.workers import PoolStatus
from guida_cli.rules.times import span

if TYPE_CHECKING:
    from rich.console import RenderableType

_COLUMNS = ["Queue", "State", "Busy", "Eligible", "Delayed", "Held", "Done", "Dead", "Per min", "Left"]
_PLAIN_SECONDS = 60


def show(pools: Sequence[PoolStatus], to: TextIO | None = None) -> None:
    output.table(_COLUMNS, map(_row, pools), to=to)
    for reason in _reasons(pools):
        output.say(reason, "dim", to=to)


def renderable(pools: Sequence[PoolStatus]) -> "RenderableType":
    from rich.console import Group
    from rich.text import Text

    reasons = (Text(output.safe(reason), "dim") for reason in _reasons(pools))
    return Group(output.rich_table(_COLUMNS, map(_row, pools)), *reasons) if pools else ""


def plain_lines(pools: Sequence[PoolStatus]) -> str:
    return "\n".join(
        f"{p.queue}: {p.state}, {p.processed:,} done, {p.failed:,} dead, {p.in_flight_items:,} in flight, "
        f"{p.remaining:,} left" + (f" ({p.waiting_reason})" if p.waiting_reason else "")
        for p in pools
    )


@contextmanager
def live(
    read: Callable[[], Sequence[PoolStatus]], stream: TextIO, every: float = _PLAIN_SECONDS
) -> Iterator[None]:
    """A table that keeps itself up to date. Off a terminal, a line for each pool whenever that has changed."""
    if stream.isatty():
        from rich.live import Live

        with Live(
            get_renderable=lambda: renderable(read()),
            console=output.console(stream),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ):
            yield
        return
    over = threading.Event()

    def print_changes() -> None:
        shown = ""
        while not over.wait(every):
            if (lines := plain_lines(read())) != shown:
                for line in lines.splitlines():
                    output.say(line, to=stream)
                shown = lines

    thread = threading.Thread(target=print_changes, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _row(pool: PoolStatus) -> tuple[Any, ...]:
    return (
        pool.queue,
        pool.state,
        f"{pool.in_flight_items}/{pool.concurrency}",
        pool.eligible_remaining if pool.remaining_known else f"~{pool.eligible_remaining:,}",
        pool.delayed_item_count,
        pool.held_item_count,
        pool.processed,
        pool.failed,
        round(pool.throughput),
        None if pool.seconds_left is None else span(max(round(pool.seconds_left), 1)),
    )


def _reasons(pools: Sequence[PoolStatus]) -> list[str]:
    return [f"{pool.queue}: {pool.waiting_reason}" for pool in pools if pool.waiting_reason]
