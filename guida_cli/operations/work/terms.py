"""The terms under which a batch's or a dispatch's keys may be sent."""

from datetime import datetime

from guida_cli.config.feeds import ListSource
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.schedules.jobs import jobs_of
from guida_cli.rules.work.repeats import Terms
from guida_cli.store.schedules import schedule_runs
from guida_cli.store.transaction import Tx


def of_list(
    workspace: Workspace, tx: Tx, feed: ListSource, name: str, origin: str | None, *, again: bool
) -> Terms:
    """`name` is the batch's or the dispatcher's, and `origin` the correlation id of whatever starts the list.

    Its day is the planned one of the scheduled run, if there is one, and otherwise today in the zone of its task.
    """
    if not feed.key:
        return Terms(again=again)
    jobs, _ = jobs_of(workspace.schedules)
    runs = schedule_runs.with_parents(tx, origin)
    tasks = [
        *(run.name for run in runs),
        *(one for one, job in jobs.items() if name in (one, job.task.dispatch)),
    ]
    zone = next((jobs[one].zone for one in tasks if one in jobs and jobs[one].task.timezone), None)
    earlier = schedule_runs.with_those_resumed(tx, runs[0].resumes_id) if runs else []
    planned = next((run.planned for run in runs if run.planned), tx.now)
    day = datetime.fromtimestamp(planned, zone).toordinal()
    return Terms(again=again, once=feed.once, day=day, since=earlier[-1].started if earlier else None)
