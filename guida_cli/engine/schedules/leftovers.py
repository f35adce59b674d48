"""What a run that is resumed has left: dispatches and queues to take further, in place of starting anew."""

from msgspec import Struct

from guida_cli.config.schedules import TaskConfig
from guida_cli.scripting.errors import SetupError
from guida_cli.store.dispatch import dispatches
from guida_cli.store.dispatch.dispatches import Dispatch
from guida_cli.store.schedules import run_tree, schedule_runs
from guida_cli.store.transaction import Tx

_ROUNDING = 0.001


class UnfinishedWork(Struct, frozen=True):
    dispatches: list[Dispatch]
    queues: list[str]


def of(tx: Tx, task: TaskConfig, run_id: int) -> UnfinishedWork | None:
    """None if the task's own work must run again. A list that has been handed out is never read a second time."""
    runs = schedule_runs.with_those_resumed(tx, run_id)
    found: dict[str, Dispatch] = {}
    trees = [run_tree.of(tx, run) for run in runs]
    named = [dispatches.get(tx, id) for tree in trees for id in tree.dispatches]
    for one in named:
        if one and one.id not in found and (one.counts.total or one.state != "failed"):
            found[one.id] = one
            named += dispatches.redos_of(tx, one)
    # One that began before the first of these runs had kept its dispatcher busy, and is not theirs.
    began = runs[-1].started if runs else 0.0
    own = [one for one in found.values() if one.started_at >= began - _ROUNDING]
    has_started = any(one.dispatcher == task.dispatch for one in own)
    if task.dispatch and not found and any(run.total for run in runs):
        raise SetupError(
            f"the store cannot tell which dispatch run {runs[-1].id} started, so to go on could send its list twice. "
            f"See `guida dispatch status`, and use `guida dispatch redo` or `resume`"
        )
    if not (has_started or any(schedule_runs.has_awaited_work(tx, run.id) for run in runs)):
        return None
    queues = {queue for tree in trees for queue in tree.queues}
    return UnfinishedWork(list(found.values()), sorted(queues))


def blocking(tx: Tx, dispatcher: str) -> Dispatch | None:
    """The dispatch that keeps a dispatcher busy, if no process is working on it."""
    found = (one for one in dispatches.open_ones(tx) if one.dispatcher == dispatcher and not one.process_id)
    return next(found, None)
