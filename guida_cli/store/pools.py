"""Pools' status and stop requests, for other processes. A pool's row stays until its queue is worked again."""

from msgspec import Struct

from guida_cli.config.queues import PoolConfig
from guida_cli.store import queues
from guida_cli.store.transaction import Tx, conditions

_ALIVE = "state <> 'stopped' AND process_id IN (SELECT id FROM processes)"


class PoolRow(Struct, frozen=True):
    id: int
    queue: str
    script: str
    concurrency: int
    throttle: float
    processed: int
    failed: int
    retried: int
    throughput: float
    waiting_reason: str | None
    state: str
    process_id: str
    host: str | None
    pid: int | None


class InFlight(Struct, frozen=True, rename="camel"):
    item_id: int
    task_id: int
    key: str | None
    attempts: int
    seconds: float
    channel: str
    process_id: str


def register(tx: Tx, process_id: str, config: PoolConfig) -> int:
    queues.declare(tx, config.queue)
    tx.run("DELETE FROM pools WHERE queue = ? AND state = 'stopped'", config.queue)
    id: int = tx.value(
        "INSERT INTO pools (process_id, queue, script, concurrency, throttle, state) "
        "VALUES (?, ?, ?, ?, ?, 'running') RETURNING id",
        *(process_id, config.queue, config.work, config.concurrency, config.per_minute),
    )
    return id


def may_take(tx: Tx, id: int) -> bool:
    """Whether the pool may check items out. Ask in the checkout's transaction, so none follows a pause or stop."""
    return bool(
        tx.value(
            "SELECT 1 FROM pools JOIN queues ON name = queue WHERE id = ? AND state = 'running' AND NOT paused",
            id,
        )
    )


def is_stopping(tx: Tx, id: int) -> bool:
    return bool(tx.value("SELECT state FROM pools WHERE id = ?", id) != "running")


def count(tx: Tx, id: int, processed: int, failed: int, retried: int) -> None:
    tx.run(
        "UPDATE pools SET processed = processed + ?, failed = failed + ?, retried = retried + ? WHERE id = ?",
        *(processed, failed, retried, id),
    )


def report(tx: Tx, id: int, throughput: float, waiting_reason: str | None) -> None:
    tx.run("UPDATE pools SET throughput = ?, waiting_reason = ? WHERE id = ?", throughput, waiting_reason, id)


def request_stop(tx: Tx, queue: str | None = None, id: int | None = None) -> list[str]:
    """Asks pools to stop, and returns their queues."""
    where, values = conditions({"queue = ?": queue, "id = ?": id})
    told = tx.column(
        f"UPDATE pools SET state = 'stopping' WHERE {_ALIVE} AND {where} RETURNING queue", *values
    )
    return sorted(set(told))


def stopped(tx: Tx, id: int, reason: str | None) -> None:
    tx.run("UPDATE pools SET state = 'stopped', waiting_reason = ? WHERE id = ?", reason, id)


def process_died(tx: Tx, process_id: str) -> None:
    tx.run(
        "UPDATE pools SET state = 'stopped', waiting_reason = 'its process died' "
        "WHERE process_id = ? AND state <> 'stopped'",
        process_id,
    )


def every(tx: Tx) -> list[PoolRow]:
    rows = tx.rows(
        f"""SELECT pools.id, queue, script, concurrency, throttle, processed, failed, retried, throughput,
                waiting_reason, CASE WHEN {_ALIVE} THEN state ELSE 'stopped' END, process_id, host, pid
            FROM pools LEFT JOIN processes p ON p.id = process_id ORDER BY pools.id"""
    )
    return [PoolRow(*row) for row in rows]


def in_flight(tx: Tx, queue: str) -> list[InFlight]:
    rows = tx.rows(
        """SELECT items.id, token, key, attempts, last_attempt_at,
               CASE WHEN tasks.item_id IS NULL THEN 'script' ELSE channel END, items.process_id
           FROM items JOIN tasks ON tasks.id = token WHERE state = 'running' AND queue = ? ORDER BY items.id""",
        queue,
    )
    return [
        InFlight(id, task_id, key, attempts, round(tx.now - since, 3), channel, process_id)
        for id, task_id, key, attempts, since, channel, process_id in rows
    ]
