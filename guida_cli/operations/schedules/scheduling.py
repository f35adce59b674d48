"""The steps of scheduling. Each runs in one transaction, by its clock, so several schedulers can share a store."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec import structs

from guida_cli.formats.jsontext import dumps
from guida_cli.operations import leases
from guida_cli.operations.alerts import run_alerts
from guida_cli.operations.workspace import SCHEDULES_FILE, Workspace
from guida_cli.rules.schedules import firing
from guida_cli.rules.schedules.jobs import PLAIN, Job, Order
from guida_cli.rules.schedules.timetables import Interval, Once
from guida_cli.store.alerts import alerts
from guida_cli.store.dispatch import dispatches
from guida_cli.store.schedules import schedule_runs, schedules
from guida_cli.store.schedules.schedule_runs import ScheduleRun, Unfinished
from guida_cli.store.schedules.schedules import TaskPlan
from guida_cli.store.transaction import Tx

_JUST_BEFORE = 0.0005


def prepare_tick(workspace: Workspace, jobs: Mapping[str, Job]) -> bool:
    """Returns whether a tick has anything to do. Usually it has not, and then nothing is written."""
    leases.recover(workspace)
    with workspace.db.read() as tx:
        needs_recovery = dispatches.needing_recovery(tx)
    if needs_recovery:
        workspace.db.transact(dispatches.recover)
    with workspace.db.read() as tx:
        if not _new_plans(tx, jobs.values(), None):
            return has_work(tx, jobs)
    with workspace.db.write() as tx:
        # A task that no tick has met yet has been due since the minute in which the file was saved.
        saved = min(tx.now, (workspace.root / SCHEDULES_FILE).stat().st_mtime)
        adopt(tx, jobs.values(), max(saved // 60 * 60 - _JUST_BEFORE, tx.now - firing.LATE_FOR_A_TICK))
        return has_work(tx, jobs)


def plan_of(job: Job, stored: TaskPlan | None, now: float, since: float | None = None) -> TaskPlan:
    """Returns the stored plan, or a new one for the times after `since` if the task's timing has been edited."""
    stored = stored or TaskPlan(job.name)
    timetable, wanted = job.timetable, _planned(job, None, enabled=stored.enabled)
    if (stored.rule, stored.days) == (
        wanted.rule,
        wanted.days,
    ) and stored.as_of - now < firing.CLOCK_CORRECTION:
        return stored
    if timetable is None:
        return wanted
    since, anchor = since or now, None
    if stored.rule == wanted.rule:
        # Only the zone, the days off or the clock changed: keep the interval's phase, and any time that is due.
        anchor = stored.next_at
        since = min(now, (anchor or now) - _JUST_BEFORE)
    elif isinstance(timetable.rule, Once):
        since = 0
    elif isinstance(timetable.rule, Interval):
        since = now
    return structs.replace(wanted, next_at=next(timetable.after(since, anchor), None), as_of=now)


def adopt(tx: Tx, jobs: Iterable[Job], since: float | None = None) -> None:
    schedules.lock(tx)
    schedules.save(tx, _new_plans(tx, jobs, since))


def has_work(tx: Tx, jobs: Mapping[str, Job]) -> bool:
    """Whether `fire` would do anything."""
    is_due = any(name in jobs and jobs[name].timetable for name in schedules.due(tx))
    return is_due or schedule_runs.has_orphans(tx) or alerts.any_unclaimed(tx) or any(_startable(tx, jobs))


def fire(tx: Tx, jobs: Mapping[str, Job], process_id: str, *, ticking: bool = False) -> list[ScheduleRun]:
    """Starts, queues or skips every due time. This process must do the runs that come back as `running`."""
    runs = carry_on(tx, jobs, process_id)
    unfinished = Counter(run.name for run in schedule_runs.unfinished(tx))
    plans, firsts = [], schedules.due(tx)
    made_up = schedule_runs.made_up_since(tx, min(firsts.values())) if firsts else set()
    for name, first in firsts.items():
        if not ((job := jobs.get(name)) and (timetable := job.timetable)):
            continue
        due = firing.Due.between(timetable, first, tx.now)
        if made_up:
            due = structs.replace(due, times=[time for time in due.times if (name, time) not in made_up])
        for admission in firing.decide(job.task, timetable, due, tx.now, unfinished[name], ticking=ticking):
            owner = process_id if admission.status == "running" else None
            if run := schedule_runs.add(tx, name, admission, owner):
                runs.append(run)
                if run.status == "missed":
                    run_alerts.note_missed(
                        tx, run, firing.days_between(first, run.planned or first, timetable)
                    )
        plans.append(_planned(job, next(timetable.after(tx.now, first), None)))
    schedules.save(tx, plans)
    # The first time of a backlog may have run already, and then the next can start at once.
    return runs + carry_on(tx, jobs, process_id)


def carry_on(tx: Tx, names: Collection[str], process_id: str) -> list[ScheduleRun]:
    """Ends the runs of dead processes, and starts queued runs whose turn has come."""
    schedules.lock(tx)
    interrupt_orphans(tx)
    return list(filter(None, [schedule_runs.start(tx, run.id, process_id) for run in _startable(tx, names)]))


def interrupt_orphans(tx: Tx) -> None:
    """Ends the runs of dead processes. Any command may do so, and their alerts wait for one that keeps a log."""
    if schedule_runs.has_orphans(tx):
        # First, while those runs still answer for their dispatches.
        dispatches.recover(tx)
        for run in schedule_runs.interrupt_orphans(tx):
            run_alerts.note_interrupted(tx, run)


def request(tx: Tx, job: Job, process_id: str, order: Order = PLAIN) -> ScheduleRun:
    """Adds a run on demand, under the task's `overlap`."""
    carry_on(tx, (), process_id)
    unfinished = sum(run.name == job.name for run in schedule_runs.unfinished(tx))
    overlap = "queue" if order.waits and job.task.overlap == "skip" else job.task.overlap
    admission = firing.admit(None, overlap, unfinished)
    if order.resumes and schedule_runs.is_resumed(tx, order.resumes):
        admission = firing.RunAdmission(None, "skipped", f"another run has gone on with run {order.resumes}")
    # A time to come is only acted out, and will still have its own run.
    is_past = (order.planned or 0) <= tx.now
    run = schedule_runs.add(
        tx, job.name, admission, process_id, order if is_past else structs.replace(order, planned=None)
    )
    assert run
    return run


def start_in_turn(tx: Tx, id: int, process_id: str) -> ScheduleRun:
    """Starts a queued run on demand, unless a process owns an earlier one."""
    carry_on(tx, (), process_id)
    run = schedule_runs.get(tx, id)
    assert run
    earlier = (other for other in schedule_runs.unfinished(tx) if other.name == run.name and other.id < id)
    if not any(other.process_id for other in earlier):
        run = schedule_runs.start(tx, id, process_id) or run
    return run


def _new_plans(tx: Tx, jobs: Iterable[Job], since: float | None) -> list[TaskPlan]:
    stored = schedules.plans(tx)
    plans = (plan_of(job, stored.get(job.name), tx.now, since) for job in jobs)
    return [plan for plan in plans if plan != stored.get(plan.name, TaskPlan(plan.name))]


def _startable(tx: Tx, names: Collection[str]) -> Iterator[Unfinished]:
    """Yields the queued runs that may start. Each waits for all before it, and for any that a person asked for."""
    runs = schedule_runs.unfinished(tx)
    waiting = {run.name for run in runs if run.planned_at is None}
    for run in runs:
        if run.process_id is None and run.name in names and run.name not in waiting:
            yield run
        waiting.add(run.name)


def _planned(job: Job, next_at: float | None, *, enabled: bool = True) -> TaskPlan:
    task = job.task
    if task.timing_key is None:
        return TaskPlan(job.name, enabled)
    timing = getattr(task, task.timing_key)
    rule = dumps({task.timing_key: float(timing) if task.every else timing})
    return TaskPlan(job.name, enabled, rule, dumps([task.timezone, sorted(task.days_off)]), next_at)
