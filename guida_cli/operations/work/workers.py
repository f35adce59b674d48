"""Watching and steering pools, from any process."""

from collections.abc import Sequence

from msgspec import Struct

from guida_cli.config.queues import PoolConfig
from guida_cli.errors import UsageError
from guida_cli.operations import leases
from guida_cli.operations.work import queues as queue_operations
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.crawls.page_kinds import Rendering
from guida_cli.rules.text import count
from guida_cli.rules.times import iso, span
from guida_cli.store.transaction import Tx
from guida_cli.store.work import holds, pools, queues
from guida_cli.store.work.pools import InFlight, PoolRow

_COUNT_DUE_UP_TO = 5000


class Machine(Struct, frozen=True, rename="camel"):
    """One process that works a queue."""

    host: str
    pid: int
    concurrency: int
    active_workers: int
    processed: int


class PoolStatus(Struct, frozen=True, rename="camel"):
    """One queue's pool. If several processes work the queue, their figures are added up."""

    queue: str
    script: str
    state: str
    """running, waiting, idle, paused, stopping or stopped."""
    concurrency: int
    active_workers: int
    paused: bool
    processed: int
    failed: int
    retried: int
    throughput: float
    """Items finished a minute, lately."""
    throttle: float
    in_flight_items: int
    remaining: int
    remaining_known: bool
    eligible_remaining: int
    delayed_item_count: int
    held_item_count: int
    held_group_count: int
    next_eligible_at: str | None
    waiting_reason: str | None
    seconds_left: float | None
    active_run_one_count: int
    run_one_task_id: int | None
    in_flight: list[InFlight]
    machines: list[Machine]
    rendering: Rendering | None
    """Only under `render: "auto"`."""


def status(workspace: Workspace) -> list[PoolStatus]:
    leases.tidy(workspace)
    declared = {pool.queue: pool for pool in workspace.config.pools}
    with workspace.db.read() as tx:
        rows: dict[str, list[PoolRow]] = {queue: [] for queue in declared}
        for row in pools.every(tx):
            rows.setdefault(row.queue, []).append(row)
        return [_status(tx, queue, rows[queue], declared.get(queue)) for queue in rows]


def pools_of(workspace: Workspace, names: Sequence[str]) -> Sequence[PoolConfig]:
    """With no queue named, the declared pools, or if there are none, those that scripts have started."""
    if not (names or workspace.config.pools):
        names = list(_remembered(workspace))
    return [pool_of(workspace, name) for name in dict.fromkeys(names)] or workspace.declared_pools()


def pool_of(workspace: Workspace, queue: str, declaring: Workspace | None = None) -> PoolConfig:
    """The declared pool, or else the one that a script last started. `declaring` has read the config anew."""
    declaring = declaring or workspace
    is_declared = any(pool.queue == queue for pool in declaring.config.pools)
    if is_declared or not (pool := _remembered(workspace).get(queue)):
        return declaring.pool(queue)
    if pool.browser.withheld:
        raise UsageError(
            f'the pool that a script started for "{queue}" had a browser.{pool.browser.withheld[0]}, which may hold '
            "credentials and is not stored. Run that script again, or declare the pool in queues.json"
        )
    return pool


def _remembered(workspace: Workspace) -> dict[str, PoolConfig]:
    if not (workspace.state_dir.is_dir() or workspace.database_url):
        return {}
    with workspace.db.read() as tx:
        return pools.remembered(tx)


def steerable(workspace: Workspace, queue: str | None) -> str | None:
    """Refuses a queue that no pool works, unless it is paused. A script may pause one before it starts the pool."""
    if queue is not None and (why := queue_operations.without_a_pool(workspace, queue)):
        with workspace.db.read() as tx:
            if not queues.snapshot(tx, queue, 0).paused:
                raise UsageError(why)
    return queue


def set_paused(workspace: Workspace, queue: str | None, paused: bool) -> list[str]:
    """A pause belongs to the queue, so it holds across restarts. Returns the queues concerned."""
    with workspace.db.read() as tx:
        worked = queue_operations.with_a_pool(workspace, tx)
        if not paused:
            worked |= {name for name in queues.names(tx) if queues.snapshot(tx, name, 0).paused}
    chosen = sorted(worked) if queue is None else [queue_operations.known(workspace, queue)]
    return workspace.db.transact(lambda tx: _set_paused(tx, chosen, paused), alone=True)


def stop(workspace: Workspace, queue: str | None) -> list[str]:
    """Running items finish. A stop ends a pause too. Returns the queues whose pools were running."""
    if queue is not None:
        queue_operations.known(workspace, queue)
    leases.recover(workspace)
    return workspace.db.transact(lambda tx: _set_paused(tx, pools.request_stop(tx, queue), False), alone=True)


def _set_paused(tx: Tx, names: list[str], paused: bool) -> list[str]:
    for name in names:
        queues.set_paused(tx, name, paused)
    return names


def _status(tx: Tx, queue: str, rows: list[PoolRow], declared: PoolConfig | None) -> PoolStatus:
    now = queues.snapshot(tx, queue, _COUNT_DUE_UP_TO)
    counts = now.counts
    alive = [row for row in rows if row.state != "stopped"]
    in_flight = pools.in_flight(tx, queue)
    run_ones = [one.task_id for one in in_flight if one.channel == "manual"]
    active = sum(one.channel == "worker" for one in in_flight)
    throughput = round(sum(row.throughput for row in alive), 1)
    state = _state(alive, now, active)
    if declared and not alive:
        script, concurrency, throttle = declared.work, declared.concurrency, declared.per_minute
    else:
        latest = alive or rows[-1:]
        script, concurrency, throttle = (
            latest[-1].script,
            sum(r.concurrency for r in latest),
            latest[-1].throttle,
        )
    to_work = counts.eligible + counts.delayed + counts.in_flight
    moving = throughput and to_work and state in ("running", "waiting")
    rendering = Rendering.total(row.rendering for row in rows)
    return PoolStatus(
        queue=queue,
        script=script,
        state=state,
        concurrency=concurrency,
        active_workers=active,
        paused=now.paused,
        processed=max(sum(row.processed for row in rows) - (rendering.redone if rendering else 0), 0),
        failed=sum(row.failed for row in rows),
        retried=sum(row.retried for row in rows),
        throughput=throughput,
        throttle=throttle,
        in_flight_items=counts.in_flight,
        remaining=counts.pending,
        remaining_known=now.exact,
        eligible_remaining=counts.eligible,
        delayed_item_count=counts.delayed,
        held_item_count=counts.held,
        held_group_count=len(holds.groups(tx, queue)),
        next_eligible_at=iso(now.next_eligible_at),
        waiting_reason=_waiting_reason(tx, state, alive or rows[-1:], now, busy=active >= concurrency),
        seconds_left=round(to_work / throughput * 60, 1) if moving else None,
        active_run_one_count=len(run_ones),
        run_one_task_id=max(run_ones, default=None),
        in_flight=in_flight,
        machines=[_machine(row, in_flight) for row in alive],
        rendering=rendering,
    )


def _machine(row: PoolRow, in_flight: list[InFlight]) -> Machine:
    assert row.host is not None and row.pid is not None
    active = sum(one.channel == "worker" and one.process_id == row.process_id for one in in_flight)
    return Machine(row.host, row.pid, row.concurrency, active, row.processed)


def _state(alive: list[PoolRow], now: queues.QueueSnapshot, active: int) -> str:
    if not alive:
        return "stopped"
    if all(row.state == "stopping" for row in alive):
        return "stopping"
    if now.paused:
        return "paused"
    if active or now.counts.eligible:
        return "running"
    return "waiting" if now.counts.pending else "idle"


def _waiting_reason(
    tx: Tx, state: str, rows: list[PoolRow], now: queues.QueueSnapshot, *, busy: bool
) -> str | None:
    counts = now.counts
    own_reason = next((row.waiting_reason for row in rows if row.waiting_reason), None)
    if state == "stopping":
        return f"stopping, with {count(counts.in_flight, 'item')} still to finish"
    if now.paused:
        why = f"on hold: {now.hold_reason}" if now.hold_reason else "paused"
        return f"{why}; `guida workers resume {counts.queue}` goes on"
    if state == "stopped":
        off = (
            f"not running: {own_reason.rstrip('.')}"
            if own_reason
            else "not running"
            if counts.pending
            else None
        )
        return "; ".join(filter(None, [off, *_kept_back(tx, now)])) or None
    if counts.eligible or busy:
        return own_reason
    reasons = filter(None, [own_reason if counts.delayed else None, *_kept_back(tx, now)])
    return "; ".join(reasons) or (None if counts.in_flight else "the queue is empty")


def _kept_back(tx: Tx, now: queues.QueueSnapshot) -> list[str]:
    counts = now.counts
    reasons = []
    if now.cooling:
        reasons.append(f"{count(now.cooling, 'item')} in groups that are cooling down")
    if delayed := counts.delayed - now.cooling:
        reasons.append(f"{count(delayed, 'item')} delayed")
    if now.next_eligible_at:
        reasons[-1] += f", next in {span(now.next_eligible_at - tx.now)}"
    if counts.held:
        reasons.append(f"{count(counts.held, 'item')} held: {holds.first_reason(tx, counts.queue)}")
    return reasons
