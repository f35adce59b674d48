"""A scheduled run's one alert, which tells of all its steps, pools and dispatches."""

import shlex
from collections.abc import Sequence

from msgspec import structs

from guida_cli.config.notify import Event
from guida_cli.rules import advice
from guida_cli.rules.schedules.run_status import Part, trouble_of
from guida_cli.store.alerts import alerts
from guida_cli.store.alerts.alerts import Alert
from guida_cli.store.crawls import passes
from guida_cli.store.schedules import queue_marks, run_parts, schedule_runs
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx

_NOT_MISSED = "kind <> 'missed'"


def queue_part(tx: Tx, run: ScheduleRun, queue: str, error: str | None = None) -> Part:
    part = structs.replace(queue_marks.since_mark(tx, run.name, queue, run.started), error=error)
    if (current := passes.current(tx, queue)) and (current.finished_at or 0) >= run.started:
        from guida_cli.operations.crawls import pass_reports

        # Its pages, and not those of passes that were made by hand since the task last ran.
        report = pass_reports.of(current)
        return structs.replace(part, succeeded=min(part.succeeded, report.pages), alerts=report.alerts)
    return part


def note_end(
    tx: Tx, run: ScheduleRun, kind: Event | None, parts: Sequence[Part], process_id: str | None
) -> Alert | None:
    """Raises the alert of that kind, if any, and after a clean run a recovery. A step leaves both to its parent."""
    if run.status == "succeeded" and not run.unsuccessful:
        alerts.recover(tx, "task", run.name, f"run {run.id} has succeeded", _NOT_MISSED)
    if run.parent_id or not kind:
        return None
    untold = (part for part in parts if not (part.error and part.error in run.summary))
    troubles = [words for words in map(trouble_of, untold) if words and words not in run.summary]
    events = [kind, *(event for part in parts for event in advice.events_of(part))]
    steps = [step for part in parts for step in advice.to_mend(part)]
    if run.status == "interrupted":
        events.append("interrupted")
    if not steps and (log := _failed_task(tx, run)):
        steps.append(f"Read the log: `guida tasks show {log}`")
    if run.status != "succeeded" and _has_work_to_resume(tx, run, parts):
        steps.append(
            f"Then go on from where it stopped: `guida schedule run {shlex.quote(run.name)} --resume`"
        )
    text = "; ".join([run.summary, *troubles])
    return alerts.add(tx, events, "task", run.name, text, steps, run_id=run.id, process_id=process_id)


def note_interrupted(tx: Tx, run: ScheduleRun) -> None:
    """For a run whose process has died, and with it all that it knew of its work."""
    parts = _stored_parts(tx, run) if run.started_at else []
    schedule_runs.set_counts(tx, run.id, parts)
    note_end(tx, schedule_runs.get(tx, run.id) or run, "failure", parts, None)


def note_missed(tx: Tx, run: ScheduleRun, days: tuple[str, str]) -> None:
    command = f"guida schedule backfill {shlex.quote(run.name)} --from {days[0]} --to {days[1]}"
    alerts.add(
        tx, ["missed"], "task", run.name, run.summary, [f"To make up for that: `{command}`"], run_id=run.id
    )


def _has_work_to_resume(tx: Tx, run: ScheduleRun, parts: Sequence[Part]) -> bool:
    """A resume does nothing for unknown records, nor for keys that were left out."""
    if run.status != "failed" or schedule_runs.steps_of(tx, run.id):
        return True
    waits = any(part.unknown or part.left_out.total for part in parts)
    return not waits or any(part.left or part.failed or part.error for part in parts)


def _stored_parts(tx: Tx, run: ScheduleRun) -> list[Part]:
    parts = [queue_part(tx, run, queue) for queue in run_parts.names(tx, run.id, "queue")]
    parts += filter(
        None,
        (run_parts.of_list(tx, id) for id in [run.correlation_id, *run_parts.names(tx, run.id, "dispatch")]),
    )
    cut_off = (
        one for one in schedule_runs.steps_of(tx, run.id) if one.status == "interrupted" and one.started_at
    )
    return parts + [part for step in cut_off for part in _stored_parts(tx, step)]


def _failed_task(tx: Tx, run: ScheduleRun) -> int | None:
    failed = [
        step for step in schedule_runs.steps_of(tx, run.id) if step.status != "succeeded" and step.task_id
    ]
    return _failed_task(tx, failed[-1]) if failed else run.task_id
