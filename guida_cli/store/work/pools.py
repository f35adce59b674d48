"""Pools' status and stop requests, for other processes. A queue's last runs keep their rows."""

from msgspec import Struct, json, structs

from guida_cli.config.queues import PoolConfig
from guida_cli.config.validation import convert
from guida_cli.rules.crawls.page_kinds import Rendering
from guida_cli.store.transaction import Row, Tx, conditions, page
from guida_cli.store.work import queues

_RUNS_KEPT = 20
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
    rendering_text: str | None

    @property
    def rendering(self) -> Rendering | None:
        return json.decode(self.rendering_text, type=Rendering) if self.rendering_text else None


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
    tx.run(
        "UPDATE pools SET is_replaced = TRUE WHERE queue = ? AND state = 'stopped' AND NOT is_replaced",
        config.queue,
    )
    tx.run(
        f"""DELETE FROM pools WHERE queue = ? AND is_replaced AND (processed + failed + retried = 0
            OR id <= (SELECT id FROM pools WHERE queue = ? ORDER BY id DESC {page(1, _RUNS_KEPT)}))""",
        config.queue,
        config.queue,
    )
    id: int = tx.value(
        "INSERT INTO pools (process_id, queue, script, concurrency, throttle, state, started_at) "
        "VALUES (?, ?, ?, ?, ?, 'running', ?) RETURNING id",
        process_id,
        config.queue,
        config.work,
        config.concurrency,
        config.per_minute,
        tx.now,
    )
    return id


def reconfigure(tx: Tx, id: int, config: PoolConfig) -> None:
    tx.run(
        "UPDATE pools SET script = ?, concurrency = ?, throttle = ? WHERE id = ?",
        config.work,
        config.concurrency,
        config.per_minute,
        id,
    )


def remember(tx: Tx, config: PoolConfig) -> None:
    """Keeps the config of a pool that a script has started, less its credentials."""
    stored = structs.replace(config, browser=config.browser.without_credentials())
    tx.run(
        "UPDATE queues SET pool = ? WHERE name = ?",
        json.encode(stored, enc_hook=float).decode(),
        config.queue,
    )


def remembered(tx: Tx) -> dict[str, PoolConfig]:
    rows = tx.rows("SELECT name, pool FROM queues WHERE pool IS NOT NULL ORDER BY name")
    return {name: convert(json.decode(text), PoolConfig, f"the pool of {name}") for name, text in rows}


def is_worked(tx: Tx, queue: str) -> bool:
    return bool(tx.value(f"SELECT 1 FROM pools WHERE queue = ? AND {_ALIVE} LIMIT 1", queue))


def runs(tx: Tx, queue: str, limit: int) -> list[Row]:
    """The id, start, end, commits, dead letters, liveness and last reason of the last runs that did anything."""
    return tx.rows(
        f"""SELECT id, started_at, ended_at, processed, failed, {_ALIVE}, waiting_reason FROM pools
            WHERE queue = ? AND started_at IS NOT NULL AND processed + failed + retried > 0 ORDER BY id DESC LIMIT ?""",
        queue,
        limit,
    )


def may_take(tx: Tx, id: int) -> bool:
    """Whether the pool may check items out. Ask in the checkout's transaction, so none follows a pause or stop."""
    sql = "SELECT 1 FROM pools JOIN queues ON name = queue WHERE id = ? AND state = 'running' AND NOT paused"
    return bool(tx.presume([(1,)], sql, id))


def is_stopping(tx: Tx, id: int) -> bool:
    return bool(tx.value("SELECT state FROM pools WHERE id = ?", id) != "running")


def count(tx: Tx, id: int, processed: int, failed: int, retried: int) -> None:
    tx.send(
        "UPDATE pools SET processed = processed + ?, failed = failed + ?, retried = retried + ?, ended_at = ? "
        "WHERE id = ?",
        processed,
        failed,
        retried,
        tx.now,
        id,
    )


def report(tx: Tx, id: int, throughput: float, waiting_reason: str | None) -> None:
    tx.run("UPDATE pools SET throughput = ?, waiting_reason = ? WHERE id = ?", throughput, waiting_reason, id)


def report_rendering(tx: Tx, id: int, rendering: Rendering) -> None:
    tx.run("UPDATE pools SET rendering = ? WHERE id = ?", json.encode(rendering).decode(), id)


def request_stop(tx: Tx, queue: str | None = None, id: int | None = None) -> list[str]:
    """Asks pools to stop, and returns their queues."""
    where, values = conditions({"queue = ?": queue, "id = ?": id})
    told = tx.column(
        f"UPDATE pools SET state = 'stopping' WHERE {_ALIVE} AND {where} RETURNING queue", *values
    )
    return sorted(set(told))


def stopped(tx: Tx, id: int, reason: str | None) -> None:
    tx.run(
        "UPDATE pools SET state = 'stopped', waiting_reason = ?, ended_at = ? WHERE id = ?",
        reason,
        tx.now,
        id,
    )


def process_died(tx: Tx, process_id: str) -> None:
    tx.run(
        "UPDATE pools SET state = 'stopped', waiting_reason = 'its process died' "
        "WHERE process_id = ? AND state <> 'stopped'",
        process_id,
    )


def every(tx: Tx) -> list[PoolRow]:
    rows = tx.rows(
        f"""SELECT pools.id, queue, script, concurrency, throttle, processed, failed, retried, throughput,
                waiting_reason, CASE WHEN {_ALIVE} THEN state ELSE 'stopped' END, process_id, host, pid,
                rendering
            FROM pools LEFT JOIN processes p ON p.id = process_id WHERE NOT is_replaced ORDER BY pools.id"""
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
