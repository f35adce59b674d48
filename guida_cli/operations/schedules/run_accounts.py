"""A scheduled run's account: how each batch, queue and dispatch in its tree stands.

The process that carries a run out reads it from here, and so does the one that finds the run interrupted.
"""

from msgspec import structs

from guida_cli.rules.schedules.run_status import Part
from guida_cli.store.crawls import passes
from guida_cli.store.schedules import queue_checkpoints
from guida_cli.store.schedules.run_tree import RunTree
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx
from guida_cli.store.work import accounts


def own_parts(tx: Tx, tree: RunTree) -> list[Part]:
    """The run's own work, without that of its steps."""
    # A run may have no batch, and a dispatch that an item promised is missing if that item's attempt failed.
    batch = accounts.of_list(tx, tree.run.correlation_id)
    queues = [_of_queue(tx, tree.run, queue) for queue in tree.queues]
    return list(filter(None, [batch, *queues, *(accounts.of_list(tx, id) for id in tree.dispatches)]))


def of_interrupted(tx: Tx, tree: RunTree) -> list[Part]:
    """The run's own work, and that of the steps that were cut off with it."""
    cut_off = (step for step in tree.steps if step.run.status == "interrupted" and step.run.started_at)
    return own_parts(tx, tree) + [part for step in cut_off for part in of_interrupted(tx, step)]


def _of_queue(tx: Tx, run: ScheduleRun, queue: str) -> Part:
    part = queue_checkpoints.account_since(tx, run.name, queue, run.started)
    if (current := passes.current(tx, queue)) and (current.finished_at or 0) >= run.started:
        from guida_cli.operations.crawls import pass_reports

        # Its pages, and not those of passes that were made by hand since the task last ran.
        report = pass_reports.of(current)
        return structs.replace(part, succeeded=min(part.succeeded, report.pages), alerts=report.alerts)
    return part
