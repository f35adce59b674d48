"""Looking into queues, and holding, cooling or removing their items."""

from collections.abc import Callable, Sequence

from msgspec import Raw, Struct, structs

from guida_cli.config.validation import suggest
from guida_cli.errors import UsageError
from guida_cli.operations import leases
from guida_cli.operations.work.enqueueing import finish_imports
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import key_text, message
from guida_cli.rules.times import iso
from guida_cli.rules.work.repeats import NO_REPEATS, Terms
from guida_cli.store import room
from guida_cli.store.crawls import passes
from guida_cli.store.transaction import Tx, chunks
from guida_cli.store.work import enqueue, holds, imports, items, lanes, pools, queues, tasks
from guida_cli.store.work.items import Item, Selection
from guida_cli.store.work.states import WAITING, State

_GROUPS_SHOWN = 100
DEFAULT_HOLD_REASON = "held by hand"
SNAPSHOTS_FOLDER = "snapshots"


class HeldGroup(Struct, frozen=True):
    group: str
    reason: str


class CoolingGroup(Struct, frozen=True):
    group: str
    until: str
    items: int


class QueueDetail(queues.Counts, frozen=True):
    paused: bool
    next_eligible_at: str | None
    held_groups: list[HeldGroup]
    cooling_groups: list[CoolingGroup]


class Clearable(Struct, frozen=True):
    ids: list[int]
    states: Sequence[State]
    import_chunks: list[int]
    count: int


def names(workspace: Workspace, tx: Tx) -> list[str]:
    """Queues that are declared, or have ever had an item or a pool."""
    config = workspace.config
    return sorted(
        {*queues.names(tx), *(pool.queue for pool in config.pools), *(one.queue for one in config.reviews)}
    )


def known(workspace: Workspace, queue: str) -> str:
    with workspace.db.read() as tx:
        if queue not in queues.names(tx) and queue not in (choices := names(workspace, tx)):
            raise UsageError(f'there is no queue "{queue}"{suggest(queue, choices)}')
    return queue


def with_a_pool(workspace: Workspace, tx: Tx) -> set[str]:
    """The queues whose pool is declared, or was started by a script."""
    return {pool.queue for pool in workspace.config.pools} | {row.queue for row in pools.every(tx)}


def without_a_pool(workspace: Workspace, queue: str) -> str | None:
    """If no pool works the queue, words that say so and give the nearest name."""
    if any(pool.queue == queue for pool in workspace.config.pools):
        return None
    with workspace.db.read() as tx:
        worked = sorted(with_a_pool(workspace, tx))
    if queue in worked:
        return None
    return f'no pool works the queue "{queue}"{suggest(queue, worked) or "; declare one in queues.json"}'


def unattended(workspace: Workspace, queue: str) -> str | None:
    """As `without_a_pool`, but a review counts too. For a warning, so a broken config raises nothing."""
    try:
        reviewed = any(review.queue == queue for review in workspace.config.reviews)
        return None if reviewed else without_a_pool(workspace, queue)
    except UsageError:
        return None


def keeping_keys(workspace: Workspace, in_pass: Sequence[str]) -> list[str]:
    """The other queues that have done items, and take part in no pass."""
    with workspace.db.read() as tx:
        others = (name for name in queues.names(tx) if name not in in_pass and not passes.current(tx, name))
        return [name for name in others if queues.snapshot(tx, name, 0).counts.done]


def counts(workspace: Workspace) -> list[queues.Counts]:
    leases.tidy(workspace)
    with workspace.db.read() as tx:
        return [queues.snapshot(tx, name).counts for name in names(workspace, tx)]


def detail(workspace: Workspace, queue: str) -> QueueDetail:
    leases.tidy(workspace)
    known(workspace, queue)
    with workspace.db.read() as tx:
        now = queues.snapshot(tx, queue)
        return QueueDetail(
            **structs.asdict(now.counts),
            paused=now.paused,
            next_eligible_at=iso(now.next_eligible_at),
            held_groups=[HeldGroup(*row) for row in holds.groups(tx, queue)],
            cooling_groups=[
                CoolingGroup(group, iso(until), ready)
                for group, until, ready in lanes.cooling(tx, queue, _GROUPS_SHOWN)
            ],
        )


def peek(
    workspace: Workspace, queue: str, states: Sequence[State], limit: int | None, offset: int = 0
) -> list[Item]:
    """Items in the order that they will be worked. Their data is the JSON text as it came."""
    known(workspace, queue)
    with workspace.db.read() as tx:
        return items.get(tx, items.in_order(tx, queue, states, limit, offset), Raw)


def select(workspace: Workspace, selection: Selection, states: Sequence[State]) -> list[int]:
    """The ids of the items selected. An id or a key that selects nothing is an error."""
    assert selection.queue is not None
    known(workspace, selection.queue)
    if set(states) & set(WAITING):
        finish_imports(workspace, selection.queue)
    with workspace.db.read() as tx:
        ids = items.find(tx, selection, states)
        for missing in sorted(set(selection.ids) - set(ids))[:1]:
            found = [item for item in items.get(tx, [missing], Raw) if item.queue == selection.queue]
            raise UsageError(
                f"item {missing} is {found[0].state}, and this applies to items that are {' or '.join(states)}"
                if found
                else f'the queue "{selection.queue}" has no item {missing}'
            )
    if selection.key is not None and not ids:
        raise UsageError(
            f'no {" or ".join(states)} item of "{selection.queue}" has the key "{selection.key}"'
        )
    return ids


def in_steps(workspace: Workspace, ids: Sequence[int], change: Callable[[Tx, Sequence[int]], int]) -> int:
    """Changes many rows without locking workers out. Returns the sum of what `change` counted."""
    changed = 0
    for chunk in chunks(ids, 10_000):
        with workspace.db.write() as tx:
            changed += change(tx, chunk)
    return changed


def remove(
    workspace: Workspace, ids: Sequence[int], states: Sequence[State], terms: Terms = NO_REPEATS
) -> int:
    """Deletes items and gives their room back. An item that has left `states` since it was selected stays."""
    removed = room.delete(workspace.db, ids, lambda tx, chunk: enqueue.remove(tx, chunk, states, terms))
    if removed:
        give_room_back(workspace)
    return removed


def clearable(workspace: Workspace, queue: str, states: Sequence[State]) -> Clearable:
    """What `clear` would delete. Imports stay packed, since the disk may have no room for their items."""
    known(workspace, queue)
    with workspace.db.read() as tx:
        packed = imports.waiting_chunks(tx, queue)
        ids = items.find(tx, Selection(queue), states)
        return Clearable(ids, states, packed, len(ids) + queues.snapshot(tx, queue, 0).importing)


def clear(workspace: Workspace, chosen: Clearable) -> int:
    removed = room.delete(workspace.db, chosen.import_chunks, imports.drop_chunks)
    removed += room.delete(
        workspace.db, chosen.ids, lambda tx, chunk: enqueue.remove(tx, chunk, chosen.states)
    )
    give_room_back(workspace)
    return removed


def give_room_back(workspace: Workspace) -> None:
    """Deletes the files and lanes that deleted rows have left behind, and shrinks the store."""
    delete_stale_snapshots(workspace)
    with workspace.db.read() as tx:
        empty = lanes.empty(tx)
    room.delete(workspace.db, empty, lanes.delete_empty)
    room.give_back(workspace.db)


def delete_stale_snapshots(workspace: Workspace) -> None:
    """Deletes the files written from snapshots that the store no longer has."""
    files = list((workspace.state_dir / SNAPSHOTS_FOLDER).glob("[0-9]*.*"))
    if files:
        with workspace.db.read() as tx:
            kept = set(map(str, tasks.with_snapshots(tx)))
        for file in files:
            if file.name.partition(".")[0] not in kept:
                file.unlink(missing_ok=True)


def set_hold(workspace: Workspace, selection: Selection, reason: str | None) -> int:
    """Holds a group or some items; with no reason, releases them. Returns how many items that concerns."""
    assert selection.queue is not None
    if selection.group is not None and (selection.ids or selection.key is not None):
        raise UsageError("name a group, or items, but not both")
    if selection.group is None:
        select(workspace, selection, (*WAITING, "running"))
    known(workspace, selection.queue)
    reason = None if reason is None else message(reason)
    with workspace.db.write() as tx:
        if selection.group is None:
            return holds.set_on_items(tx, selection, reason)
        return holds.set_on_group(tx, selection.queue, key_text(selection.group, "group"), reason)


def release_all(workspace: Workspace, queue: str) -> None:
    """Lifts the holds on a queue's items and groups, but not those on workflow runs."""
    known(workspace, queue)
    with workspace.db.write() as tx:
        for group, _ in holds.groups(tx, queue):
            holds.set_on_group(tx, queue, group, None)
        if held := items.find(tx, Selection(queue), ("held", "running")):
            holds.set_on_items(tx, Selection(queue, held), None)


def cool(workspace: Workspace, queue: str, group: str, seconds: float) -> None:
    known(workspace, queue)
    with workspace.db.write() as tx:
        lanes.cool(tx, queue, key_text(group, "group"), seconds)
