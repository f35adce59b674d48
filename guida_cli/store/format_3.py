"""The part of the migration to format 3 that makes items of the records of batches and dispatches.

It spells its own SQL out, so that it keeps working when the modules for those tables change.
"""

import json
from collections import defaultdict
from datetime import datetime
from typing import Any

from guida_cli.rules.work import repeats
from guida_cli.store.transaction import Tx

_PREFIX = "\t"
_ITEM = """INSERT INTO items (priority, group_key, queue, enqueued_at, due_at, finished_at, state, fate, number, data,
    record_key, whole, token, last_error, origin, value, had_effect, sent)"""
_DIED = "its process died while it was running"
_UNSEEN = "something that an older guida did not record"


def make_items_of_records(tx: Tx) -> None:
    # No process is at work during an upgrade, so whatever was running has been cut off.
    tx.run("UPDATE keyed_records SET state = 'unknown', error = ? WHERE state = 'running'", _DIED)
    _move_dispatches(tx)
    _move_batches(tx)
    _keep_successes(tx)
    _remember_keys(tx)
    _link_dispatches_to_runs(tx)
    for table in ("dispatch_records", "batch_failures", "keyed_records"):
        tx.run(f"DROP TABLE {table}")
    for column in ("total", "launched", "succeeded", "failed", "unknown"):
        tx.run(f"ALTER TABLE dispatches DROP COLUMN {column}")


def _move_dispatches(tx: Tx) -> None:
    for id, name, config, at, total, succeeded, failed, unknown in tx.rows(
        "SELECT id, dispatcher, config, started_at, total, succeeded, failed, unknown FROM dispatches"
    ):
        mine = "WHERE dispatch_id = ? AND state = 'running'"
        unknown += tx.run(f"UPDATE dispatch_records SET state = 'unknown', error = ? {mine}", _DIED, id)
        tx.run(
            f"""{_ITEM} SELECT 0, '', ?, ?, ?, CASE WHEN state <> 'waiting' THEN CAST(? AS DOUBLE PRECISION) END,
                    CASE state WHEN 'waiting' THEN 'ready' ELSE 'dead' END, NULLIF(state, 'waiting'), number, data,
                    key, NULL, task_id, CASE WHEN state <> 'waiting' THEN error END, origin, NULL, state = 'unknown',
                    CASE state WHEN 'unknown' THEN ? END
                FROM dispatch_records WHERE dispatch_id = ? ORDER BY number""",
            _PREFIX + id,
            at,
            at,
            at,
            _UNSEEN,
            id,
        )
        _add_list(tx, id, "dispatch", name, bool(json.loads(config).get("key")), at, total)
        _count(tx, id, succeeded, failed, unknown)


def _move_batches(tx: Tx) -> None:
    """A keyed record that was cut off has no row among the failures, and its run may have been forgotten."""
    records: defaultdict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    runs: dict[str, tuple[str, float]] = {}
    for run, name, at, number, task_id, error, text in tx.rows(
        """SELECT 'run-' || r.id, r.name, r.started_at, f.number, f.task_id, f.error, f.record
           FROM batch_failures f JOIN schedule_runs r ON r.id = f.run_id"""
    ):
        runs[run] = name, at
        records[run][number] = {"fate": "failed", "task": task_id, "error": error, "whole": text}
    for run, name, at, number, task_id, key, state, error in tx.rows(
        "SELECT run, name, at, number, id, key, state, error FROM keyed_records "
        "WHERE run LIKE ? AND state <> 'succeeded'",
        "run-%",
    ):
        runs.setdefault(run, (name, at))
        records[run].setdefault(number, {"task": task_id, "error": error}).update(fate=state, key=key)
    for run, name, at in tx.rows(
        "SELECT run, MIN(name), MIN(at) FROM keyed_records WHERE run LIKE ? GROUP BY run", "run-%"
    ):
        runs.setdefault(run, (name, at))
    for run, (name, at) in runs.items():
        tx.run_many(
            f"{_ITEM} VALUES (0, '', ?, ?, ?, ?, 'dead', ?, ?, 'null', ?, ?, ?, ?, NULL, NULL, ?, ?)",
            [
                (
                    _PREFIX + run,
                    at,
                    at,
                    at,
                    one["fate"],
                    number,
                    one.get("key"),
                    one.get("whole"),
                    one["task"],
                    one["error"],
                    one["fate"] == "unknown",
                    _UNSEEN if one["fate"] == "unknown" else None,
                )
                for number, one in sorted(records[run].items())
            ],
        )
        run_id = int(run.removeprefix("run-"))
        total, succeeded = tx.row("SELECT total, succeeded FROM schedule_runs WHERE id = ?", run_id) or (0, 0)
        unknown = sum(one["fate"] == "unknown" for one in records[run].values())
        _add_list(tx, run, "batch", name, False, at, max(total or 0, (succeeded or 0) + len(records[run])))
        _count(tx, run, succeeded or 0, len(records[run]) - unknown, unknown)


def _keep_successes(tx: Tx) -> None:
    """For `guida find`, with the failures that have been redone. Their lists count them already."""
    tx.run(
        f"""{_ITEM} SELECT 0, '', l.queue, k.at, k.at, k.at,
                CASE k.state WHEN 'succeeded' THEN 'done' ELSE 'superseded' END, NULLIF(k.state, 'succeeded'),
                k.number, 'null', k.key, NULL, k.id, k.error, NULL, k.value, FALSE, NULL
            FROM keyed_records k JOIN lists l ON l.id = k.run
            WHERE NOT EXISTS (SELECT 1 FROM items i WHERE i.record_key = k.key AND i.token = k.id) ORDER BY k.id"""
    )


def _remember_keys(tx: Tx) -> None:
    """The old store did not say whether a batch's record had an effect, so each counts as sent."""
    after = ""
    while keys := tx.column(
        "SELECT DISTINCT key FROM keyed_records WHERE key > ? ORDER BY key LIMIT 2000", after
    ):
        sent: dict[tuple[str, str], tuple[float, repeats.Days, str]] = {}
        for key, name, run, at in tx.rows(
            "SELECT key, name, run, at FROM keyed_records WHERE key > ? AND key <= ? "
            "AND state = 'succeeded' ORDER BY id",
            after,
            keys[-1],
        ):
            sender = f"{'batch' if run.startswith('run-') else 'dispatch'} {name}"
            _, days, _ = sent.get((sender, key), (0, (), ""))
            sent[sender, key] = at, repeats.with_day(days, _day(at)), run
        tx.run_many(
            "INSERT INTO sent_keys (sender, key, succeeded_at, days, list_id) VALUES (?, ?, ?, ?, ?)",
            [(sender, key, at, json.dumps(days), run) for (sender, key), (at, days, run) in sent.items()],
        )
        after = keys[-1]


def _link_dispatches_to_runs(tx: Tx) -> None:
    """Format 1 did not note them, so a resume of such a run would have started its list anew."""
    by_script = """SELECT r.id AS run_id, d.id FROM dispatches d
        JOIN tasks t
            ON t.id = CAST(CASE WHEN d.correlation_id LIKE 'task-%' THEN SUBSTR(d.correlation_id, 6) END AS BIGINT)
        JOIN schedule_runs r ON r.task_id = t.id AND t.status = 'succeeded'"""
    by_task = """SELECT r.id AS run_id, d.id FROM dispatches d
        JOIN schedule_runs r
            ON r.id = CAST(CASE WHEN d.correlation_id LIKE 'run-%' THEN SUBSTR(d.correlation_id, 5) END AS BIGINT)"""
    tx.run(
        f"UPDATE schedule_runs SET awaits_work = TRUE WHERE id IN (SELECT run_id FROM ({by_script}) AS found)"
    )
    tx.run(
        f"""INSERT INTO run_parts (run_id, kind, name) SELECT run_id, 'dispatch', id
            FROM ({by_script} UNION {by_task}) AS found WHERE TRUE ON CONFLICT DO NOTHING"""
    )


def _add_list(tx: Tx, id: str, kind: str, name: str, is_keyed: bool, at: float, total: int) -> None:
    tx.run(
        "INSERT INTO lists (id, queue, kind, name, is_keyed, terms, total, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        id,
        _PREFIX + id,
        kind,
        name,
        is_keyed,
        json.dumps({"day": _day(at)}),
        total,
        at,
    )


def _count(tx: Tx, id: str, succeeded: int, failed: int, unknown: int) -> None:
    """Records that have gone to a redo have no row, and count as superseded."""
    queue, among = _PREFIX + id, "FROM items WHERE queue = ? AND number IS NOT NULL AND state = ?"
    ready, head = tx.rows(f"SELECT COUNT(*), MIN(id) {among}", queue, "ready")[0]
    dead = tx.value(f"SELECT COUNT(*) {among}", queue, "dead")
    tx.run(
        "INSERT INTO queues (name, ready, done, dead, superseded, unknown) VALUES (?, ?, ?, ?, ?, ?)",
        queue,
        ready,
        succeeded,
        dead,
        failed + unknown - dead,
        unknown,
    )
    if ready:
        tx.run(
            "INSERT INTO lanes (queue, group_key, ready, head_id, head_priority, served_at) VALUES (?, '', ?, ?, 0, 0)",
            queue,
            ready,
            head,
        )


def _day(at: float) -> int:
    return datetime.fromtimestamp(at).toordinal()
