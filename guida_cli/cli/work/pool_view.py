"""Pools' status as a table, still or live."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

from guida_cli.cli import output
from guida_cli.operations.work.workers import Machine, PoolStatus
from guida_cli.rules.times import span

if TYPE_CHECKING:
    from rich.console import RenderableType

_COLUMNS = ["Queue", "State", "Busy", "Eligible", "Delayed", "Held", "Done", "Dead", "Per min", "ETA"]


def show(pools: Sequence[PoolStatus], to: TextIO | None = None) -> None:
    output.table(_COLUMNS, map(_row, pools), to=to)
    for note, style in _notes(pools):
        output.say(note, style, to=to)


def renderable(pools: Sequence[PoolStatus]) -> "RenderableType":
    from rich.console import Group
    from rich.text import Text

    if not pools:
        return Text("No pool is declared or running.", "dim")
    notes = _notes(pools)
    if all(pool.state == "idle" for pool in pools):
        notes = [("Waiting for new items, which `guida enqueue` adds. Ctrl-C ends this command.", "dim")]
    return Group(
        output.rich_table(_COLUMNS, map(_row, pools)),
        *(Text(output.safe(note), style) for note, style in notes),
    )


def plain_lines(pools: Sequence[PoolStatus]) -> str:
    return "\n".join(
        f"{p.queue}: {p.state}, {p.processed:,} done, {p.failed:,} dead, {p.in_flight_items:,} in flight, "
        f"{p.remaining:,} left" + (f" ({p.waiting_reason})" if p.waiting_reason else "")
        for p in pools
    )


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


def _notes(pools: Sequence[PoolStatus]) -> list[tuple[str, str]]:
    """Each with its style."""
    notes = []
    for pool in pools:
        if pool.waiting_reason:
            notes.append(
                (f"{pool.queue}: {pool.waiting_reason}", "dim" if pool.state == "idle" else "yellow")
            )
        if pool.rendering:
            notes += [(f"{pool.queue}: {line}", "dim") for line in pool.rendering.lines(3)]
        if len(pool.machines) > 1:
            notes += [(f"{pool.queue}: {_process(one)}", "dim") for one in pool.machines]
    return notes


def _process(one: Machine) -> str:
    return f"process {one.pid} on {one.host}, {one.active_workers}/{one.concurrency} busy, {one.processed:,} done"
