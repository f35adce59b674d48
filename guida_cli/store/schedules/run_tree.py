"""The tree of a scheduled run: its steps, and the queues and dispatches that it or they answer for.

While a run answers for a queue or a dispatch, that raises no alert of its own, so that a bad night is one message.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from guida_cli.store.schedules import schedule_runs
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx
from guida_cli.store.work import lists, queues

Kind = Literal["queue", "dispatch"]


class RunTree(Struct, frozen=True):
    """Its batch, if it has one, is the list with the run's correlation id."""

    run: ScheduleRun
    queues: Sequence[str]
    dispatches: Sequence[str]
    steps: Sequence["RunTree"] = ()

    def walk(self) -> Iterator["RunTree"]:
        """Yields this run, and then its steps at every depth."""
        yield self
        for step in self.steps:
            yield from step.walk()


def of(tx: Tx, run: ScheduleRun) -> RunTree:
    parts = tx.rows("SELECT kind, name FROM run_parts WHERE run_id = ? ORDER BY name", run.id)
    return RunTree(
        run,
        [name for kind, name in parts if kind == "queue"],
        [name for kind, name in parts if kind == "dispatch"],
        [of(tx, step) for step in schedule_runs.steps_of(tx, run.id)],
    )


def add(tx: Tx, run_id: int, kind: Kind, name: str) -> None:
    tx.run(
        "INSERT INTO run_parts (run_id, kind, name) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        run_id,
        kind,
        name,
    )


def is_answered_for(tx: Tx, kind: Kind, name: str) -> bool:
    return bool(
        tx.value(
            """SELECT 1 FROM schedule_runs r JOIN run_parts p ON p.run_id = r.id
               WHERE r.status IN ('running', 'queued') AND p.kind = ? AND p.name = ? LIMIT 1""",
            kind,
            name,
        )
    )


def unresolved(tx: Tx) -> Counter[tuple[str, str]]:
    """Counts the unknown records of each pool and dispatcher, and of each task that has had to do with them.

    The keys are pairs such as ("pool", "invoices") and ("task", "nightly").
    """
    found = Counter[tuple[str, str]]()
    by_sender = Counter[tuple[str, str]]()
    for queue, number in tx.rows(
        "SELECT queue, COUNT(*) FROM items WHERE state = 'dead' AND fate = 'unknown' GROUP BY queue"
    ):
        owner = lists.of_queue(tx, queue) if queues.is_of_a_list(queue) else None
        by_sender[(owner.kind, owner.name) if owner else ("queue", queue)] += number
    for (kind, name), number in by_sender.items():
        concerned = {("task", task) for task in _tasks_with(tx, kind, name)}
        concerned.add(({"queue": "pool", "dispatch": "dispatcher", "batch": "task"}[kind], name))
        found.update(dict.fromkeys(concerned, number))
    return found


def _tasks_with(tx: Tx, kind: str, name: str) -> list[str]:
    """The tasks whose runs have answered for that queue, dispatcher or batch, and those that had them as steps."""
    runs = {
        "queue": "SELECT run_id FROM run_parts WHERE kind = 'queue' AND name = ?",
        "dispatch": "SELECT run_id FROM run_parts p JOIN dispatches d ON d.id = p.name "
        "WHERE p.kind = 'dispatch' AND d.dispatcher = ?",
        "batch": "SELECT id FROM schedule_runs WHERE name = ?",
    }[kind]
    return tx.column(
        f"""WITH RECURSIVE above (name, parent_id) AS (
                SELECT name, parent_id FROM schedule_runs WHERE id IN ({runs})
                UNION SELECT r.name, r.parent_id FROM schedule_runs r JOIN above a ON r.id = a.parent_id
            ) SELECT DISTINCT name FROM above""",
        name,
    )
