"""The runs of scheduled tasks, and the planned times that did not become one.

queued ──> running ──> succeeded, failed, timeout, stopped, cancelled or interrupted
skipped and missed never start.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct, structs

from guida_cli.formats.jsontext import dumps, loads
from guida_cli.rules.schedules.firing import RunAdmission
from guida_cli.rules.schedules.jobs import PLAIN, Order
from guida_cli.rules.schedules.run_status import Part
from guida_cli.rules.text import message
from guida_cli.rules.times import iso, span
from guida_cli.store.transaction import Row, Tx, conditions, page
from guida_cli.store.work import lists

Status = Literal[
    "queued",
    "running",
    "succeeded",
    "failed",
    "timeout",
    "stopped",
    "cancelled",
    "interrupted",
    "skipped",
    "missed",
]

RUNS_KEPT = 1000
"""How many runs of each task are kept."""

_COLUMNS = """id, name, status, COALESCE(planned_at, for_time), started_at, finished_at, attempts, task_id, reason,
    total, succeeded, failed, parent_id, resumes_id, rejected, unknown, skipped"""
_UNFINISHED = "status IN ('running', 'queued')"
_ORPHANED = f"{_UNFINISHED} AND process_id IS NOT NULL AND process_id NOT IN (SELECT id FROM processes)"


class ScheduleRun(Struct, frozen=True, rename="camel"):
    id: int
    name: str
    status: Status
    planned_at: str | None
    started_at: str | None
    finished_at: str | None
    seconds: float | None
    attempts: int
    task_id: int | None
    """The task of its latest attempt."""
    correlation_id: str
    reason: str | None
    total: int | None
    """With the other counts, it covers a batch's records, a drain's items or a dispatch's children."""
    succeeded: int | None
    failed: int | None
    parent_id: int | None
    """The run that it is a step of."""
    resumes_id: int | None
    """The run whose work it goes on with."""
    rejected: int | None
    unknown: int | None
    """Those that may have had their effect. They are not among `failed`."""
    skipped: int | None
    """Those that were left out, since their keys had been sent or are unknown."""

    @property
    def unsuccessful(self) -> int:
        return (self.failed or 0) + (self.rejected or 0) + (self.unknown or 0)

    @property
    def left(self) -> int:
        """How many of its records have no outcome."""
        return (self.total or 0) - (self.succeeded or 0) - self.unsuccessful - (self.skipped or 0)

    @property
    def results(self) -> str:
        """Its counts in words, from `failed` on."""
        others = {"rejected": self.rejected, "unknown": self.unknown, "skipped": self.skipped}
        return f"{self.failed:,} failed" + "".join(f", {n:,} {word}" for word, n in others.items() if n)

    @property
    def planned(self) -> float | None:
        return datetime.fromisoformat(self.planned_at).timestamp() if self.planned_at else None

    @property
    def identity(self) -> str:
        """The time sets it apart from a run with the same id in another store."""
        return f"run {self.name} {self.id} {self.started_at}"

    @property
    def started(self) -> float:
        return datetime.fromisoformat(str(self.started_at)).timestamp()

    @property
    def summary(self) -> str:
        took = "" if self.seconds is None else f" after {span(self.seconds)}"
        verbs = {"timeout": "timed out", "succeeded": "ended" if self.unsuccessful else "succeeded"}
        words = f"run {self.id} {verbs.get(self.status, self.status)}{took}"
        if self.total is not None:
            words += f" ({self.succeeded:,} of {self.total:,} succeeded, {self.results})"
        return f"{words}: {self.reason}" if self.reason else words


class Unfinished(Struct, frozen=True):
    id: int
    name: str
    planned_at: float | None
    running: bool
    process_id: str | None


def correlation_id(id: int) -> str:
    """Returns the correlation id that all tasks of a run share."""
    return f"run-{id}"


def add(
    tx: Tx, name: str, admission: RunAdmission, process_id: str | None, order: Order = PLAIN
) -> ScheduleRun | None:
    """Adds a run. Returns None if that planned time has one already."""
    started = tx.now if admission.status == "running" else None
    row = tx.row(
        f"""INSERT INTO schedule_runs (name, planned_at, status, reason, process_id, started_at,
                for_time, clock, input, resumes_id, parent_id)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING {_COLUMNS}""",
        name,
        admission.planned_at,
        admission.status,
        admission.reason,
        process_id,
        started,
        None if order.parent else order.planned,
        order.clock,
        dumps(order.input) if order.input else None,
        order.resumes,
        order.parent,
    )
    return _run(tx, row) if row else None


def order_of(tx: Tx, run: ScheduleRun) -> Order:
    """What it would take to run just as it did, and to go on with its work."""
    [(clock, input)] = tx.rows("SELECT clock, input FROM schedule_runs WHERE id = ?", run.id)
    return Order(run.planned, clock, input and loads(input), run.id)


def steps_of(tx: Tx, id: int) -> list[ScheduleRun]:
    return [
        _run(tx, row)
        for row in tx.rows(f"SELECT {_COLUMNS} FROM schedule_runs WHERE parent_id = ? ORDER BY id", id)
    ]


def with_those_resumed(tx: Tx, id: int | None) -> list[ScheduleRun]:
    """The run, the one that it goes on with, and so on."""
    chain = []
    while id and (run := get(tx, id)):
        chain.append(run)
        id = run.resumes_id
    return chain


def with_parents(tx: Tx, correlation: str | None) -> list[ScheduleRun]:
    """The run with that correlation id, if it is a run's, and those that it is a step of."""
    chain = []
    id = int(correlation.removeprefix("run-")) if correlation and correlation.startswith("run-") else None
    while id and (run := get(tx, id)):
        chain.append(run)
        id = run.parent_id
    return chain


def is_resumed(tx: Tx, id: int) -> bool:
    sql = "SELECT 1 FROM schedule_runs WHERE id > ? AND resumes_id = ? AND status NOT IN ('skipped', 'cancelled')"
    return bool(tx.value(sql, id, id))


def for_time(tx: Tx, name: str, planned: float) -> list[ScheduleRun]:
    """Oldest first."""
    select = f"SELECT {_COLUMNS} FROM schedule_runs WHERE name = ? AND"
    rows = tx.rows(
        f"{select} planned_at = ? UNION {select} for_time = ? ORDER BY 1", name, planned, name, planned
    )
    return [_run(tx, row) for row in rows]


def made_up_since(tx: Tx, instant: float) -> set[tuple[str, float]]:
    """The tasks and planned times that a run on demand has served, or is serving."""
    sql = "SELECT name, for_time FROM schedule_runs WHERE for_time >= ? "
    sql += "AND status IN ('succeeded', 'running', 'queued')"
    return {(name, time) for name, time in tx.rows(sql, instant)}


def unfinished(tx: Tx) -> list[Unfinished]:
    """Lists the runs that count for `overlap`, oldest first: those queued, and those doing their own work."""
    rows = tx.rows(
        "SELECT id, name, planned_at, status, process_id FROM schedule_runs "
        f"WHERE {_UNFINISHED} AND NOT awaits_work ORDER BY id"
    )
    return [Unfinished(id, name, at, status == "running", owner) for id, name, at, status, owner in rows]


def names(tx: Tx) -> list[str]:
    return tx.column("SELECT DISTINCT name FROM schedule_runs ORDER BY name")


def running_names(tx: Tx) -> list[str]:
    return tx.column(f"SELECT DISTINCT name FROM schedule_runs WHERE {_UNFINISHED} AND status = 'running'")


def note_awaiting_work(tx: Tx, id: int) -> None:
    tx.run("UPDATE schedule_runs SET awaits_work = TRUE WHERE id = ?", id)


def has_awaited_work(tx: Tx, id: int) -> bool:
    """Whether its own script had succeeded, and only what that started was left."""
    return bool(tx.value("SELECT awaits_work FROM schedule_runs WHERE id = ?", id))


def start(tx: Tx, id: int, process_id: str) -> ScheduleRun | None:
    """Starts a queued run. Returns None if it is no longer queued."""
    row = tx.row(
        f"""UPDATE schedule_runs SET status = 'running', process_id = ?, started_at = ?
            WHERE id = ? AND status = 'queued' RETURNING {_COLUMNS}""",
        process_id,
        tx.now,
        id,
    )
    return _run(tx, row) if row else None


def note_attempts(tx: Tx, attempts: Sequence[tuple[int, int]]) -> None:
    """Counts new attempts, each given as a task's id and its run's."""
    tx.run_many("UPDATE schedule_runs SET attempts = attempts + 1, task_id = ? WHERE id = ?", attempts)


def set_counts(tx: Tx, id: int, parts: Sequence[Part]) -> None:
    counts = [
        (part.total, part.succeeded, part.failed, part.rejected, part.unknown, part.left_out.total)
        for part in parts
    ]
    changes = "total = ?, succeeded = ?, failed = ?, rejected = ?, unknown = ?, skipped = ?"
    if counts:
        tx.run(f"UPDATE schedule_runs SET {changes} WHERE id = ?", *map(sum, zip(*counts, strict=True)), id)


def finish(tx: Tx, id: int, status: Status, reason: str | None) -> ScheduleRun:
    [row] = tx.rows(
        f"UPDATE schedule_runs SET status = ?, reason = ?, finished_at = ? WHERE id = ? RETURNING {_COLUMNS}",
        status,
        reason and message(reason),
        tx.now,
        id,
    )
    return _run(tx, row)


def cancel_queued(tx: Tx, name: str, reason: str) -> None:
    """Cancels a task's queued runs, except those that a person asked for."""
    tx.run(
        f"""UPDATE schedule_runs SET status = 'cancelled', reason = ?
            WHERE {_UNFINISHED} AND process_id IS NULL AND name = ?""",
        reason,
        name,
    )


def has_orphans(tx: Tx) -> bool:
    return bool(tx.value(f"SELECT 1 FROM schedule_runs WHERE {_ORPHANED} LIMIT 1"))


def interrupt_orphans(tx: Tx) -> list[ScheduleRun]:
    rows = tx.rows(
        f"""UPDATE schedule_runs SET status = 'interrupted', reason = ?, finished_at = ?
            WHERE {_ORPHANED} RETURNING {_COLUMNS}""",
        "its process died or stopped answering",
        tx.now,
    )
    return [_run(tx, row) for row in rows]


def forget_old(tx: Tx, name: str) -> None:
    forgotten = tx.column(
        f"""DELETE FROM schedule_runs WHERE name = ? AND NOT {_UNFINISHED}
            AND id <= (SELECT id FROM schedule_runs WHERE name = ? ORDER BY id DESC {page(1, RUNS_KEPT)})
            RETURNING id""",
        name,
        name,
    )
    for id in forgotten:
        if lists.get(tx, correlation_id(id)):
            lists.delete(tx, correlation_id(id))


def get(tx: Tx, id: int) -> ScheduleRun | None:
    row = tx.row(f"SELECT {_COLUMNS} FROM schedule_runs WHERE id = ?", id)
    return _so_far(tx, _run(tx, row)) if row else None


def latest(
    tx: Tx,
    name: str | None,
    limit: int | None,
    offset: int = 0,
    *,
    status: Status | None = None,
    started: bool | None = None,
    finished: bool | None = None,
) -> list[ScheduleRun]:
    where, values = conditions(
        {
            "name = ?": name,
            "status = ?": status,
            "(started_at IS NOT NULL) = ?": started,
            "(finished_at IS NOT NULL) = ?": finished,
        }
    )
    rows = tx.rows(
        f"SELECT {_COLUMNS} FROM schedule_runs WHERE {where} ORDER BY id DESC {page(limit, offset)}", *values
    )
    return [_so_far(tx, _run(tx, row)) for row in rows]


def _so_far(tx: Tx, run: ScheduleRun) -> ScheduleRun:
    """A batch that is under way has the counts of its list."""
    if not (run.status == "running" and (counts := lists.counts(tx, run.correlation_id))):
        return run
    return structs.replace(
        run, **{name: n for name, n in structs.asdict(counts).items() if name != "running"}
    )


def _run(tx: Tx, row: Row) -> ScheduleRun:
    id, name, status, planned, started, finished, attempts, task_id, *rest = row
    seconds = None if started is None else round(max((finished or tx.now) - started, 0), 3)
    times = (iso(planned), iso(started), iso(finished), seconds)
    return ScheduleRun(id, name, status, *times, attempts, task_id, correlation_id(id), *rest)
