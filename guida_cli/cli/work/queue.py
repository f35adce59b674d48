"""`guida queue`."""

from typing import Annotated

from msgspec import structs
from typer import Argument, Option

from guida_cli.cli import options, output
from guida_cli.cli.options import MAX_ID, Json, Limit, Offset, Queue, Yes, confirm, workspace
from guida_cli.errors import UsageError
from guida_cli.operations.work import forgetting, queues
from guida_cli.rules.text import count, storable
from guida_cli.rules.times import span
from guida_cli.store.work.items import Selection
from guida_cli.store.work.queues import Counts
from guida_cli.store.work.states import WAITING, State

app = options.group()

Ids = Annotated[list[int] | None, Argument(metavar="[ID]...", min=0, max=MAX_ID, help="Items' ids.")]
Key = Annotated[str | None, Option(help="The item with this key.")]
Group = Annotated[str | None, Option(help="The items of this group.")]


@app.command("list")
def list_queues(json: Json = False) -> None:
    """Count each queue's items. Pending is the sum of eligible, delayed and held."""
    found = queues.counts(workspace())
    if json:
        output.as_json(found)
    elif found:
        _show_counts(found)
    else:
        output.note("There are no queues yet; `guida enqueue QUEUE URL` starts one.")


@app.command()
def show(queue: Queue, json: Json = False) -> None:
    """Show one queue: its counts, and the groups that are held or cooling down."""
    found = queues.detail(workspace(), queue)
    if json:
        return output.as_json(found)
    _show_counts([found])
    if found.paused:
        output.say("Paused.", "yellow")
    if found.next_eligible_at:
        output.say(f"The next delayed item is due at {output.local_time(found.next_eligible_at)}.")
    waits = [(held.group, "held", held.reason) for held in found.held_groups]
    waits += [
        (g.group, "delayed", f"cooling until {output.local_time(g.until)}") for g in found.cooling_groups
    ]
    if waits:
        output.say()
        output.table(["Group", "State", "Why"], waits)
    return None


@app.command()
def peek(
    queue: Queue,
    state: Annotated[State | None, Option(help="Items in this state, and not the pending ones.")] = None,
    limit: Limit = 10,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """Show the next items, without taking them."""
    found = queues.peek(workspace(), queue, [state] if state else WAITING, limit, offset)
    if json:
        output.as_json(found)
    elif found:
        rows = [(str(i.id), i.state, i.priority, i.attempts, i.group_key, i.data) for i in found]
        output.table(["Id", "State", "Priority", "Attempts", "Group", "Data"], rows)
    else:
        output.note(f"No {state or 'pending'} items.")


@app.command()
def remove(
    queue: Queue, ids: Ids = None, key: Key = None, group: Group = None, yes: Yes = False, json: Json = False
) -> None:
    """Delete pending or done items, which frees their keys."""
    states: tuple[State, ...] = (*WAITING, "done")
    if chosen := queues.select(workspace(), _selection(queue, ids, key, group), states):
        confirm(
            f"Delete {count(len(chosen), 'item')} from {queue}?{forgetting.warning(workspace(), chosen)}", yes
        )
    _show_removed(queues.remove(workspace(), chosen, states), json=json)


@app.command()
def clear(
    queue: Queue,
    keep_done: Annotated[bool, Option("--keep-done", help="Delete only the pending items.")] = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Delete a queue's pending and done items, which frees their keys. Dead letters and results stay."""
    chosen = queues.clearable(workspace(), queue, WAITING if keep_done else (*WAITING, "done"))
    if chosen.count:
        confirm(
            f"Delete {count(chosen.count, 'item')} from {queue}?{forgetting.warning(workspace(), chosen.ids)}",
            yes,
        )
    _show_removed(queues.clear(workspace(), chosen), json=json)


@app.command()
def hold(
    queue: Queue,
    ids: Ids = None,
    key: Key = None,
    group: Group = None,
    reason: Annotated[
        str, Option(help="Shown as the pool's reason for waiting.")
    ] = queues.DEFAULT_HOLD_REASON,
    json: Json = False,
) -> None:
    """Keep items back until they are released. A hold on a group covers its later items too."""
    held = queues.set_hold(workspace(), _selection(queue, ids, key, group), reason)
    output.result({"held": held}, f"Holding {count(held, 'item')}.", json=json)


@app.command()
def release(
    queue: Queue,
    ids: Ids = None,
    key: Key = None,
    group: Group = None,
    all: Annotated[bool, Option("--all", help="Lift every hold on this queue's items and groups.")] = False,
    json: Json = False,
) -> None:
    """Lift holds. An item stays back while any other hold covers it."""
    before = queues.detail(workspace(), queue).held
    if all:
        queues.release_all(workspace(), queue)
    else:
        queues.set_hold(workspace(), _selection(queue, ids, key, group, ", or --all"), None)
    held = queues.detail(workspace(), queue).held
    released = max(before - held, 0)
    words = f"Released {count(released, 'item')}" + (f"; {held:,} still held." if held else ".")
    output.result({"released": released, "held": held}, words, json=json)


@app.command()
def cooldown(
    queue: Queue,
    group: Annotated[str, Argument(help="The group's name.")],
    duration: Annotated[
        float, Argument(parser=options.duration, metavar="DURATION", help="0 ends a cooldown.")
    ],
    json: Json = False,
) -> None:
    """Keep a group's items back for a while."""
    queues.cool(workspace(), queue, group, duration)
    words = (
        f"The group {group} cools down for at least {span(duration)}."
        if duration
        else "The cooldown is over."
    )
    output.result({"queue": queue, "group": group, "seconds": duration}, words, json=json)


def _show_counts(found: list[Counts]) -> None:
    columns = ["Queue", "Pending", "Eligible", "Delayed", "Held", "In flight", "Done", "Dead"]
    extra = [name for name in ("superseded", "rejected", "unknown") if any(getattr(c, name) for c in found)]
    rows = [(*structs.astuple(c)[: len(columns)], *(getattr(c, name) for name in extra)) for c in found]
    output.table([*columns, *map(str.title, extra)], rows)


def _selection(
    queue: str, ids: list[int] | None, key: str | None, group: str | None, more: str = ""
) -> Selection:
    if not ids and key is None and group is None:
        raise UsageError(f"say which items: their ids, --key or --group{more}")
    return Selection(queue, ids or (), key and storable(key), group and storable(group))


def _show_removed(removed: int, *, json: bool) -> None:
    output.result({"removed": removed}, f"Removed {count(removed, 'item')}.", json=json)
