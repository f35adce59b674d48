"""Runs on demand that are not plain ones: at another time, going on with a failed run, and backfills."""

from datetime import date, datetime, time, timedelta
from itertools import islice, takewhile
from typing import Any

from msgspec import structs

from guida_cli.errors import UsageError
from guida_cli.operations.schedules import schedules, scheduling
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.schedules import firing, zones
from guida_cli.rules.schedules.jobs import Job, Order
from guida_cli.store.alerts import alerts
from guida_cli.store.schedules import schedule_runs
from guida_cli.store.schedules import schedules as plans
from guida_cli.store.schedules.schedule_runs import RUNS_KEPT, ScheduleRun
from guida_cli.store.transaction import Tx

_UNFINISHED = ("running", "queued")
_MOST_TIMES = RUNS_KEPT // 2
"""More would push the first of them out of the history before the last had run."""


def for_run(
    workspace: Workspace, job: Job, *, at: str | None, input: dict[str, Any] | None, resume: bool
) -> Order:
    if input and (job.task.drain or job.task.crawl):
        raise UsageError(f"{job.name} takes no input, since each of its items brings its own")
    instant = schedules.instant(job, at)
    if not resume:
        return Order(instant, instant, input)
    runs = [run for run in schedules.history(workspace, job.name, None) if run.started_at]
    runs = [run for run in runs if instant is None or run.planned == instant]
    if not runs:
        raise UsageError(
            f"{job.name} has not run{f' for {at}' if at else ' yet'}, so there is nothing to resume"
        )
    if runs[0].status in ("succeeded", *_UNFINISHED):
        raise UsageError(
            f"there is nothing to resume: {runs[0].summary}. For an earlier time, give --at, "
            f"or use `guida schedule backfill {job.name}`"
        )
    with workspace.db.read() as tx:
        order = _going_on(tx, job, runs[0])
    return structs.replace(order, input=(order.input or {}) | (input or {}))


def times_between(workspace: Workspace, job: Job, first: str, last: str | None) -> list[float]:
    """The task's planned times on those days, up to now."""
    if job.timetable is None:
        raise UsageError(
            f"{job.name} has no schedule; `guida schedule run {job.name} --at TIME` runs it for a time"
        )
    runs = schedules.history(workspace, job.name, None)
    with workspace.db.read() as tx:
        now, anchor = tx.now, scheduling.plan_of(job, plans.plans(tx).get(job.name), tx.now).next_at
    start, end = _bound(job, "--from", first, 0), _bound(job, "--to", last, 1) if last else now
    if end < start:
        raise UsageError(f"--from {first} lies after {f'--to {last}' if last else 'today'}")
    times = takewhile(lambda one: one <= min(end, now), job.timetable.after(start - 0.001, anchor))
    found = list(islice(times, _MOST_TIMES + 1))
    if len(found) > _MOST_TIMES:
        raise UsageError(f"those days have over {_MOST_TIMES} planned times; take fewer at once")
    known = min((run.planned for run in runs if run.planned), default=now)
    if found and len(runs) >= RUNS_KEPT and found[0] < known:
        raise UsageError(
            f"the history of {job.name} reaches back only to {zones.with_offset(known, job.zone)}, so guida cannot "
            "tell which earlier times have succeeded. `guida schedule run --at` runs one in any case"
        )
    return found


def to_make_up(tx: Tx, job: Job, planned: float) -> Order | None:
    """None if that time has succeeded, or is being served. A run of it that failed is taken further."""
    runs = schedule_runs.for_time(tx, job.name, planned)
    if any(run.status in ("succeeded", *_UNFINISHED) for run in runs):
        return None
    failed = [run for run in runs if run.started_at]
    return structs.replace(_going_on(tx, job, failed[-1]) if failed else Order(planned, planned), waits=True)


def owed(workspace: Workspace, job: Job, times: list[float]) -> list[str]:
    with workspace.db.read() as tx:
        return [zones.with_offset(one, job.zone) for one in times if to_make_up(tx, job, one)]


def note_made_up(tx: Tx, job: Job, times: list[float]) -> None:
    """Closes the alerts of missed times that a backfill has covered."""
    ids = [
        run.id for one in times for run in schedule_runs.for_time(tx, job.name, one) if run.status == "missed"
    ]
    which = f"kind = 'missed' AND run_id IN ({', '.join(map(str, [0, *ids]))})"
    alerts.recover(tx, "task", job.name, "a backfill has made up for its missed times", which)


def _going_on(tx: Tx, job: Job, run: ScheduleRun) -> Order:
    order = schedule_runs.order_of(tx, run)
    clock = order.clock or firing.clock_of_run(job.task, run.planned or run.started, run.started)
    return structs.replace(order, clock=clock)


def _bound(job: Job, option: str, text: str, days: int) -> float:
    """The start of a day, or with `days` of 1 its end. A time stands for itself."""
    try:
        day = date.fromisoformat(text.strip())
        return zones.fixed_instant(datetime.combine(day + timedelta(days), time(), job.zone)) - 0.001 * days
    except (ValueError, OverflowError):
        try:
            return zones.parse_instant(text, job.task.timezone)
        except ValueError:
            raise UsageError(f"{option} {text!r:.80} is not a day; write it as 2027-12-24") from None
