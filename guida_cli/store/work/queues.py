"""Each queue's counts, and its pause switch."""

from msgspec import Struct

from guida_cli.store.transaction import Tx

_LIST_PREFIX = "\t"
"""No user can give a queue such a name."""
_COOLING_GROUPS = "SELECT group_key FROM lanes WHERE queue = ? AND cool_until > ?"
_NO_HOLD = "hold_reason = NULL, hold_signed_in_at = NULL"


class Counts(Struct, frozen=True, rename="camel"):
    queue: str
    pending: int
    eligible: int
    delayed: int
    held: int
    in_flight: int
    done: int
    dead: int
    superseded: int
    """Dead letters whose key has been enqueued again. They are not among `dead`."""
    rejected: int
    """Those of `dead` that their target refused."""
    unknown: int
    """Those of `dead` that may have had their effect."""


class QueueSnapshot(Struct, frozen=True):
    counts: Counts
    paused: bool
    hold_reason: str | None
    """The reason, if a script paused the queue."""
    cooling: int
    """How many of the delayed items wait for their group's cooldown."""
    importing: int
    """How many of the eligible items an import has yet to unpack. Some may prove to be duplicates."""
    exact: bool
    next_eligible_at: float | None

    @property
    def at_rest(self) -> bool:
        """Whether no item is eligible, delayed or in flight."""
        return not (self.counts.eligible or self.counts.delayed or self.counts.in_flight)


def names(tx: Tx) -> list[str]:
    """Without those that hold a list's records."""
    tx.counters.save()
    return [name for name in tx.column("SELECT name FROM queues ORDER BY name") if not is_of_a_list(name)]


def of_list(id: str) -> str:
    """The queue that holds the records of a batch's run or of a dispatch."""
    return _LIST_PREFIX + id


def is_of_a_list(queue: str) -> bool:
    return queue.startswith(_LIST_PREFIX)


def snapshot(tx: Tx, queue: str, count_due_up_to: int = 2**62) -> QueueSnapshot:
    """Reads a queue's counts. The cost is constant, except for delayed items that came due while no worker ran."""
    tx.counters.save()
    paused, reason, ready, delayed, held, running, done, dead, superseded, rejected, unknown = tx.row(
        "SELECT paused, hold_reason, ready, delayed, held, running, done, dead, superseded, rejected, unknown "
        "FROM queues WHERE name = ?",
        queue,
    ) or (False, None, *[0] * 9)
    if superseded and (rejected or unknown):
        rejected, unknown = (
            tx.value(
                f"SELECT COUNT(*) FROM items WHERE state = 'dead' AND fate = '{fate}' AND queue = ?", queue
            )
            for fate in ("rejected", "unknown")
        )
    [(cooling, cooled_at)] = tx.rows(
        "SELECT COALESCE(SUM(ready), 0), MIN(cool_until) FROM lanes "
        "WHERE queue = ? AND cool_until > ? AND ready > 0",
        queue,
        tx.now,
    )
    due, due_at = _due(tx, queue, count_due_up_to) if delayed else (0, None)
    importing = tx.value("SELECT COALESCE(SUM(waiting), 0) FROM imports WHERE queue = ? AND accepted", queue)
    counts = Counts(
        queue=queue,
        pending=ready + delayed + held + importing,
        eligible=ready - cooling + due + importing,
        delayed=delayed + cooling - due,
        held=held,
        in_flight=running,
        done=done,
        dead=dead,
        superseded=superseded,
        rejected=rejected,
        unknown=unknown,
    )
    next_at = min(filter(None, (cooled_at, due_at)), default=None)
    return QueueSnapshot(
        counts, bool(paused), reason, cooling, importing, not importing and due < count_due_up_to, next_at
    )


def declare(tx: Tx, queue: str) -> None:
    tx.run("INSERT INTO queues (name) VALUES (?) ON CONFLICT DO NOTHING", queue)


def set_paused(tx: Tx, queue: str, paused: bool) -> None:
    declare(tx, queue)
    tx.run(f"UPDATE queues SET paused = ?, {_NO_HOLD} WHERE name = ?", paused, queue)


def hold(tx: Tx, queue: str, reason: str, signed_in_at: float | None) -> bool:
    """Pauses a queue for its pool. An existing pause is kept, so that a sign-in never lifts an operator's."""
    sql = "UPDATE queues SET paused = TRUE, hold_reason = ?, hold_signed_in_at = ? WHERE name = ? AND NOT paused"
    return bool(tx.run(sql, reason, signed_in_at, queue))


def lift_hold(tx: Tx, queue: str, signed_in_at: float) -> None:
    """Resumes a queue that a script paused under an earlier sign-in."""
    tx.run(
        f"UPDATE queues SET paused = FALSE, {_NO_HOLD} WHERE name = ? AND hold_signed_in_at < ?",
        queue,
        signed_in_at,
    )


def _due(tx: Tx, queue: str, most: int) -> tuple[int, float | None]:
    """How many delayed items are eligible by now, and when the next one comes due."""
    delayed = "FROM items WHERE state = 'delayed' AND queue = ?"
    due = tx.value(
        f"SELECT COUNT(*) FROM (SELECT 1 {delayed} AND due_at <= ? "
        f"AND group_key NOT IN ({_COOLING_GROUPS}) LIMIT ?) AS due",
        queue,
        tx.now,
        queue,
        tx.now,
        most,
    )
    return due, tx.value(f"SELECT MIN(due_at) {delayed} AND due_at > ?", queue, tx.now)
