"""Adding items to a queue, and taking them out or back by hand."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct

from guida_cli.rules.work.repeats import NO_REPEATS, Terms
from guida_cli.store.ledger import ledger, ledger_archive, ledger_events
from guida_cli.store.transaction import Row, Tx, chunks, indexable, marks
from guida_cli.store.work import item_edits, skipped_rows, states, tasks
from guida_cli.store.work.states import NewItem, State

_OUTDATED = f"state = 'dead' AND is_outdated AND {states.may_repeat(NO_REPEATS)}"


class Options(Struct, frozen=True):
    priority: int = 0
    delay: float = 0.0
    max_retries: int | None = None
    again: bool = False
    workflow: ledger.Fields | None = None
    """Makes or updates a ledger item for each entry that is added."""


class Add(Struct, frozen=True):
    """A write that is plain data, so that many can share a statement."""

    queue: str
    entries: Sequence[NewItem]
    options: Options

    def __call__(self, tx: Tx) -> None:
        add(tx, self.queue, self.entries, self.options)


def add_all(tx: Tx, writes: Sequence[Add]) -> None:
    """Applies the writes in order. Keys that a queue knows cost one statement for all, whatever their options."""
    for queue in dict.fromkeys(write.queue for write in writes):
        own = [write for write in writes if write.queue == queue]
        keys = {entry.key for write in own if not write.options.again for entry in write.entries if entry.key}
        tx.counters.lock()
        known = states.known_keys(tx, queue, keys, f"AND NOT ({_OUTDATED})")
        new = [
            (write.options, entry)
            for write in own
            for entry in write.entries
            if write.options.again or indexable(entry.key) not in known
        ]
        for options, alike in groupby(new, lambda one: one[0]):
            add(tx, queue, [entry for _, entry in alike], options)


def add(tx: Tx, queue: str, entries: Sequence[NewItem], options: Options) -> int:
    """Returns how many were added. The rest had a key that the queue already knows."""
    keys = [entry.key for entry in entries if entry.key]
    tx.counters.lock()
    may_free = keys and (
        options.again or tx.value(f"SELECT 1 FROM items WHERE queue = ? AND {_OUTDATED} LIMIT 1", queue)
    )
    free = f"state IN ('done', 'dead') AND {states.may_repeat(NO_REPEATS)}" if options.again else _OUTDATED
    dead_twins = _free_keys(tx, queue, [indexable(key) for key in keys], free) if may_free else []
    added = states.insert(
        tx, queue, entries, priority=options.priority, delay=options.delay, max_retries=options.max_retries
    )
    _supersede(
        tx, dead_twins, "SELECT id FROM items n WHERE n.queue = items.queue AND n.key = items.former_key"
    )
    if added and any(entry.ledger_id for entry in entries):
        enveloped = tx.rows(
            f"SELECT ledger_id, id, COALESCE(run_id, '') FROM {states.NEWEST} WHERE ledger_id IS NOT NULL ORDER BY id",
            added,
        )
        left_dead = _join_runs(tx, enveloped)
        if options.workflow:
            item_keys = {entry.ledger_id: entry.item_key for entry in entries}
            ledger.upsert_queued(tx, options.workflow, [(item_keys[id], new) for id, new, _ in enveloped])
        else:
            ledger.link(tx, enveloped)
        # The item starts over in its new run, whichever stage the earlier one died at.
        _supersede(tx, left_dead, "SELECT queue_item_id FROM ledger_items l WHERE l.id = items.ledger_id")
        ledger_events.record(tx, [link[0] for link in enveloped], "enqueued", queue)
    return added


def remove(tx: Tx, ids: Sequence[int], sources: Sequence[State], terms: Terms = NO_REPEATS) -> int:
    cut = _queues_cut_short(tx, ids, sources)
    removed = states.delete(tx, ids, sources, terms)
    state_of = {id: state for _, _, state, id, *_ in removed}
    tasks.delete_snapshots(tx, [*state_of])
    item_edits.delete(tx, [*state_of])
    skipped_rows.delete(tx, [*state_of])
    waiting = [row for row, state in zip(removed, state_of.values(), strict=True) if state in states.WAITING]
    ledger.follow(tx, ledger.links(waiting), "removed")
    for queue in cut:
        tx.run(
            "UPDATE passes SET is_cut = TRUE WHERE id = (SELECT pass_id FROM queues WHERE name = ?)", queue
        )
    return len(removed)


def revive(tx: Tx, ids: Sequence[int], source: State = "dead", terms: Terms = NO_REPEATS) -> list[int]:
    """Gives finished items a fresh count of attempts, and returns those that got one. Their history stays."""
    changes = (
        "attempts = 0, crashes = 0, finished_at = NULL, is_outdated = FALSE, sent = NULL, resolved_at = NULL"
    )
    revived = states.move(tx, ids, source, "waiting", changes, terms=terms)
    ledger.follow(tx, ledger.links(revived), "retried")
    return [id for _, _, _, id, *_ in revived]


def _queues_cut_short(tx: Tx, ids: Sequence[int], sources: Sequence[State]) -> set[str]:
    """A pass cannot tell what lay behind an item of its own that is removed before it is done."""
    open_states = [state for state in sources if state not in ("done", "superseded")]
    return {
        queue
        for chunk in (chunks(ids) if open_states else ())
        for queue in tx.column(
            f"SELECT DISTINCT queue FROM items WHERE id IN ({marks(chunk)}) "
            f"AND {states.STATE} IN ({marks(open_states)}) AND NOT is_outdated",
            *chunk,
            *open_states,
        )
    }


def _free_keys(tx: Tx, queue: str, keys: Sequence[str], condition: str) -> list[int]:
    """Returns the dead letters among the items that gave up their key."""
    freed: list[Row] = []
    for chunk in chunks(keys):
        freed += tx.rows(
            "UPDATE items SET former_key = CASE state WHEN 'dead' THEN key END, key = NULL "
            f"WHERE queue = ? AND key IN ({marks(chunk)}) AND {condition} RETURNING id, state",
            queue,
            *chunk,
        )
    return [id for id, state in freed if state == "dead"]


def _supersede(tx: Tx, ids: Sequence[int], successor: str) -> None:
    """Puts dead letters out of the reach of any retry. `successor` is the SQL that finds each one's."""
    changes = f"former_key = COALESCE(key, former_key), key = NULL, superseded_by = ({successor})"
    moved = states.move(tx, ids, "dead", "superseded", changes)
    ledger_events.record(tx, [link[0] for link in ledger.links(moved)], "superseded", None)


def _join_runs(tx: Tx, new: Sequence[ledger.Link]) -> list[int]:
    """Moves ledger items to the runs that their envelopes name. Returns the dead letters that they leave behind."""
    by_run: defaultdict[str, list[str]] = defaultdict(list)
    for id, _, run_id in new:
        by_run[run_id].append(id)
    return [dead for run_id, ids in by_run.items() for dead in ledger_archive.move_to_run(tx, ids, run_id)]
