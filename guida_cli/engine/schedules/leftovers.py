"""What a run that is resumed has left: dispatches and queues to take further, in place of starting anew."""

from msgspec import Struct

from guida_cli.config.schedules import TaskConfig
from guida_cli.store.dispatch import dispatches
from guida_cli.store.dispatch.dispatches import Dispatch
from guida_cli.store.schedules import run_parts, schedule_runs
from guida_cli.store.transaction import Tx


class Leftovers(Struct, frozen=True):
    dispatches: list[Dispatch]
    queues: list[str]


def of(tx: Tx, task: TaskConfig, run_id: int) -> Leftovers | None:
    """None if the task's own work must run again. A list that has been handed out is never read a second time."""
    runs = schedule_runs.with_those_resumed(tx, run_id)
    found: dict[str, Dispatch] = {}
    named = [dispatches.get(tx, id) for run in runs for id in run_parts.names(tx, run.id, "dispatch")]
    for one in named:
        if one and one.id not in found and (one.total or one.state != "failed"):
            found[one.id] = one
            named += dispatches.redos_of(tx, one)
    has_started = any(one.dispatcher == task.dispatch for one in found.values())
    if not (has_started or any(schedule_runs.has_awaited_work(tx, run.id) for run in runs)):
        return None
    queues = {queue for run in runs for queue in run_parts.names(tx, run.id, "queue")}
    return Leftovers(list(found.values()), sorted(queues))
