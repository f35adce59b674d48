"""The workspace's state as metrics for Prometheus."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from guida_cli.operations.dispatch import dispatches
from guida_cli.operations.schedules import schedules
from guida_cli.operations.work import workers
from guida_cli.operations.work.queues import names
from guida_cli.operations.workspace import Workspace
from guida_cli.store.schedules import schedule_runs
from guida_cli.store.work import lanes, pools, queues

Sample = tuple[Sequence[str], float | None]


class Metrics:
    """A collector, as prometheus_client has it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def collect(self) -> Iterator[Metric]:
        for part in (_pools, _queues, _schedules, _dispatches):
            yield from part(self._workspace)


def _queues(workspace: Workspace) -> Iterator[Metric]:
    with workspace.db.read() as tx:
        now = {name: queues.snapshot(tx, name) for name in names(workspace, tx)}
        waited = {name: lanes.longest_wait(tx, name) for name in now}
        running = {name: max((one.seconds for one in pools.in_flight(tx, name)), default=0) for name in now}
    states = ("eligible", "delayed", "held", "in_flight", "done", "dead", "superseded")
    yield _gauge(
        "queue_items{queue,state}",
        "Items in each state.",
        (((name, state), getattr(one.counts, state)) for name, one in now.items() for state in states),
    )
    yield _gauge(
        "queue_unknown{queue}",
        "Dead letters that may have had their effect, and have not been resolved.",
        (([name], one.counts.unknown) for name, one in now.items()),
    )
    yield _gauge("queue_paused{queue}", "1 if paused.", (([name], one.paused) for name, one in now.items()))
    yield _gauge(
        "queue_wait_seconds{queue}",
        "How long the item that is next in line has been due.",
        (([name], seconds) for name, seconds in waited.items()),
    )
    yield _gauge(
        "queue_running_seconds{queue}",
        "How long the oldest item in flight has been running.",
        (([name], seconds) for name, seconds in running.items()),
    )


def _pools(workspace: Workspace) -> Iterator[Metric]:
    found = workers.status(workspace)
    yield _gauge(
        "pool_items_per_second{queue}",
        "Items finished a second, over the last minute.",
        (([pool.queue], pool.throughput / 60) for pool in found),
    )
    attempts = CounterMetricFamily(
        "guida_pool_attempts", "Since the pool started.", labels=["queue", "outcome"]
    )
    for pool in found:
        for outcome, number in {"done": pool.processed, "dead": pool.failed, "retried": pool.retried}.items():
            attempts.add_metric([pool.queue, outcome], number)
    yield attempts
    by_host: dict[tuple[str, ...], int] = {}
    for pool in found:
        for machine in pool.machines:
            busy, idle = machine.active_workers, machine.concurrency - machine.active_workers
            for state, number in (("busy", busy), ("idle", idle)):
                labels = (pool.queue, machine.host, state)
                by_host[labels] = by_host.get(labels, 0) + number
    yield _gauge("pool_workers{queue,host,state}", "Workers on each machine.", by_host.items())


def _schedules(workspace: Workspace) -> Iterator[Metric]:
    found = schedules.status(workspace)
    with workspace.db.read() as tx:
        successes = [
            run for task in found for run in schedule_runs.latest(tx, task.name, 1, status="succeeded")
        ]
    yield _gauge(
        "schedule_health{task,health}",
        "1 for the health that a task has.",
        (
            ((task.name, health), task.health == health)
            for task in found
            for health in get_args(schedules.Health)
        ),
    )
    yield _gauge(
        "schedule_unresolved{task}",
        "The unknown records of its batch, and of the queues and dispatchers that it has run.",
        (([task.name], task.unresolved) for task in found),
    )
    yield _gauge(
        "schedule_last_success_timestamp_seconds{task}",
        "When a task last succeeded.",
        (([run.name], _seconds(run.finished_at)) for run in successes),
    )
    yield _gauge(
        "schedule_next_run_timestamp_seconds{task}",
        "When a task runs next.",
        (([task.name], _seconds(task.next_run_at)) for task in found),
    )


def _dispatches(workspace: Workspace) -> Iterator[Metric]:
    overview = dispatches.overview(workspace, 0)
    busy = [dispatches.status(workspace, one.dispatch_id) for one in overview.dispatchers if one.dispatch_id]
    yield _gauge("dispatch_suspended{}", "1 while all dispatchers are suspended.", [((), overview.suspended)])
    yield _gauge(
        "dispatch_children{dispatcher,state}",
        "The children of each unfinished dispatch.",
        (
            ((one.dispatcher, state), one.left if state == "waiting" else getattr(one, state))
            for one in busy
            for state in ("waiting", "running", "succeeded", "failed", "rejected", "unknown")
        ),
    )
    yield _gauge(
        "dispatch_unresolved{dispatcher}",
        "The unknown records of all its dispatches that have been neither resolved nor redone.",
        (([one.name], one.unresolved) for one in overview.dispatchers),
    )
    yield _gauge(
        "dispatch_pace_ratio{dispatcher}",
        "The pace of each unfinished dispatch, with 1 as configured.",
        (([one.dispatcher], one.percent / 100) for one in busy),
    )


def _gauge(pattern: str, meaning: str, samples: Iterable[Sample]) -> Metric:
    name, _, labels = pattern.removesuffix("}").partition("{")
    family = GaugeMetricFamily(f"guida_{name}", meaning, labels=labels.split(",") if labels else [])
    for values, number in samples:
        if number is not None:
            family.add_metric(values, float(number))
    return family


def _seconds(instant: str | None) -> float | None:
    return datetime.fromisoformat(instant).timestamp() if instant else None
